"""Errors that a user can act on. Each message names the cause and the remedy, on one line.

HustingsError
├── SettingsError   an option or the settings file is wrong
├── InputError      a file or feed cannot be read
├── FitError        the data cannot support a model
├── ModelError      a model file cannot be used
├── StoreError      the database cannot be opened, written or queried
│   └── StoreBusyError
└── BrokerError     Kafka is unreachable or set up wrongly
"""


class HustingsError(Exception):
    """The base of every expected failure."""


class SettingsError(HustingsError):
    """An option or the settings file is wrong."""


class InputError(HustingsError):
    """A file or feed cannot be read."""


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
