"""The settings file: one TOML table per section, all optional."""

import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationError

from ..errors import SettingsError
from .alerts import AlertSettings
from .ideology import IdeologySettings
from .input import InputSettings
from .kafka import KafkaSettings
from .section import Section
from .server import ServerSettings
from .store import StoreSettings
from .text import TextSettings
from .topics import TopicSettings
from .trackers import TrackerTable

PLAINER = {
    "extra_forbidden": "no such setting",
    "tuple_type": "write a list, in square brackets",
    "model_type": "write a table, as a [heading] with its keys below",
}


class Settings(Section):
    """Every setting of Hustings.

    >>> Settings().updated(store={"identities": "keep"}).store.identities
    'keep'
    """

    text: TextSettings = Field(default_factory=TextSettings)
    ideology: IdeologySettings = Field(default_factory=IdeologySettings)
    topics: TopicSettings = Field(default_factory=TopicSettings)
    input: InputSettings = Field(default_factory=InputSettings)
    store: StoreSettings = Field(default_factory=StoreSettings)
    trackers: TrackerTable = Field(default_factory=dict)
    alerts: AlertSettings = Field(default_factory=AlertSettings)
    server: ServerSettings = Field(default_factory=ServerSettings)
    kafka: KafkaSettings = Field(default_factory=KafkaSettings)

    @classmethod
    def load(cls, path: Path | str | None) -> Self:
        """Read a TOML file; `None` gives the defaults."""
        if path is None:
            return cls()
        try:
            tables = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise SettingsError(f"Cannot read {path}: {error.strerror}. Check --config.") from None
        except ValueError as error:
            raise SettingsError(f"{path} is not TOML saved as UTF-8: {error}.") from None
        return cls._checked(tables, f"{path}: ")

    def updated(self, **sections: dict[str, Any]) -> Self:
        """A copy with some keys replaced. `None` stands for an option that was not given."""
        tables = self.model_dump(exclude_unset=True)
        for name, options in sections.items():
            if given := {key: value for key, value in options.items() if value is not None}:
                tables[name] = tables.get(name, {}) | given
        return self._checked(tables, "")

    def exempting(self, politicians: Iterable[str]) -> Self:
        """A copy whose keywords drop no post by these accounts, since editions learn from them."""
        copy = self.model_copy(deep=True)
        copy.exempt(politicians)
        return copy

    def exempt(self, politicians: Iterable[str]) -> None:
        """The same in place, for sources that are already being read."""
        if self.input.keywords:
            self.input.exempt[:] = sorted({*self.input.exempt, *politicians})

    @classmethod
    def _checked(cls, tables: dict[str, Any], origin: str) -> Self:
        try:
            return cls.model_validate(tables)
        except ValidationError as error:
            problems = "; ".join(map(_worded, error.errors()))
            raise SettingsError(f"{origin}{problems}. See docs/settings.md.") from None


def _worded(problem: Mapping[str, Any]) -> str:
    """In TOML's terms, and without the value, which may be a secret."""
    advice = PLAINER.get(problem["type"], problem["msg"].removeprefix("Value error, "))
    return f"{'.'.join(map(str, problem['loc']))}: {advice}"
