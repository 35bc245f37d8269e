"""Errors that a user can act on. Each message names the cause and the remedy, on one line.

HustingsError
├── SettingsError   an option or the settings file is wrong
├── InputError      a file or feed cannot be read
│   └── QueryError
├── FitError        the data cannot support a model
├── ModelError      a model file cannot be used
├── StoreError      the database cannot be opened, written or queried
│   └── StoreBusyError
└── BrokerError     Kafka is unreachable or set up wrongly
"""

import unicodedata


class HustingsError(Exception):
    """The base of every expected failure."""


class SettingsError(HustingsError):
    """An option or the settings file is wrong."""


class InputError(HustingsError):
    """A file or feed cannot be read."""


class QueryError(InputError):
    """A search or tracker's query is wrong from `start` up to `end`. The message points there."""

    def __init__(self, problem: str, query: str, start: int, end: int) -> None:
        super().__init__(problem, query, start, end)
        self.problem, self.query, self.start, self.end = problem, query, start, end

    def __str__(self) -> str:
        shown = "".join(letter if letter.isprintable() else " " for letter in self.query)
        first = max(self.start - 40, 0)
        before, fault = shown[first : self.start], shown[self.start : self.end][:40]
        marks = " " * _columns(before) + "^" * max(_columns(fault), 1)
        return f"{self.problem}\n  {shown[first : self.start + 50]}\n  {marks}"


def _columns(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text)


class FitError(HustingsError):
    """The data cannot support a model."""


class ModelError(HustingsError):
    """A model file cannot be used."""


class StoreError(HustingsError):
    """The database cannot be opened, written or queried."""


class StoreBusyError(StoreError):
    """Another process has the database open."""


class BrokerError(HustingsError):
    """Kafka is unreachable or set up wrongly."""
