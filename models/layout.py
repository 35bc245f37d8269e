"""Every field of the model file, by name. To rename or reshape one takes a migration.

A field that is `None` is not written, and one that a file lacks gets its class's default. So a new
part, if older models do well without it, needs only a default and its name here.
"""

from collections.abc import Callable
from typing import Any, Protocol

from ..schemas.settings.text import TextSettings
from .archive import Contents
from .ideology.axes import Axis, PartyOdds, Spectrum
from .ideology.editions import Edition
from .ideology.lexicon import Lexicon
from .ideology.network import Network, NetworkAxis
from .ideology.roster import Roster
from .ideology.scale import Scale
from .ideology.usage import Usage
from .topics.seeded import SeededTopics


class Field(Protocol):
    """How a value is laid out under its dotted name."""

    def write(self, value: Any, name: str) -> Contents: ...

    def read(self, contents: Contents, name: str) -> Any: ...


class Value:
    """An array, or something that JSON can hold."""

    def __init__(
        self,
        load: Callable[[Any], Any] = lambda value: value,
        dump: Callable[[Any], Any] = lambda value: value,
    ) -> None:
        self._load, self._dump = load, dump

    def write(self, value: Any, name: str) -> Contents:
        return {name: self._dump(value)}

    def read(self, contents: Contents, name: str) -> Any:
        return self._load(contents[name])


class Record:
    """A dataclass: its `plain` values, and the fields that are laid out in other ways."""

    def __init__(self, kind: Callable[..., Any], plain: str, **others: Field) -> None:
        self.kind = kind
        self.fields: dict[str, Field] = {**dict.fromkeys(plain.split(), Value()), **others}

    def write(self, value: Any, name: str = "") -> Contents:
        contents: Contents = {}
        for key, field in self.fields.items():
            if (inner := getattr(value, key)) is not None:
                contents |= field.write(inner, _joined(name, key))
        return contents

    def read(self, contents: Contents, name: str = "") -> Any:
        stored = [key for key in _inside(contents, name) if key in self.fields]
        return self.kind(
            **{key: self.fields[key].read(contents, _joined(name, key)) for key in stored}
        )


class Mapped:
    """A dictionary, whose keys hold no dots."""

    def __init__(self, entry: Field) -> None:
        self.entry = entry

    def write(self, value: Any, name: str) -> Contents:
        parts = (self.entry.write(value[key], f"{name}.{key}") for key in value)
        return {key: inner for part in parts for key, inner in part.items()}

    def read(self, contents: Contents, name: str) -> Any:
        return {key: self.entry.read(contents, f"{name}.{key}") for key in _inside(contents, name)}


class Listed(Mapped):
    """A tuple, each entry under its number."""

    def write(self, value: Any, name: str) -> Contents:
        return super().write(dict(enumerate(value)), name)

    def read(self, contents: Contents, name: str) -> Any:
        entries = super().read(contents, name)
        return tuple(entries[key] for key in sorted(entries, key=int))


def _joined(name: str, key: str) -> str:
    return f"{name}.{key}" if name else key


def _inside(contents: Contents, name: str) -> set[str]:
    prefix = _joined(name, "")
    return {key[len(prefix) :].partition(".")[0] for key in contents if key.startswith(prefix)}


TEXT = Value(TextSettings.model_validate, lambda settings: settings.model_dump(mode="json"))
ROSTER = Record(
    Roster,
    "authors party accounts owners order posts guides ideology se left_out network network_se "
    "names handles hidden_parties",
)
LEXICON = Record(
    Lexicon,
    "keys terms weights popularity longest once_per_post prior clustering left_stretch "
    "right_stretch sharpness doubt languages",
    scale=Record(Scale, "grid log_total mean variance"),
)
USAGE = Record(Usage, "offsets terms size min_authors until", lengths=Value(tuple))
SPECTRUM = Record(
    Spectrum,
    "keys longest once_per_post weights",
    axes=Listed(
        Record(
            Axis,
            "name order coefficients errors reliability left_out left_out_se",
            poles=Value(tuple),
        )
    ),
    parties=Record(PartyOdds, "coefficients prior unmixing left_out", names=Value(tuple)),
)
EDITION = Record(Edition, "held_out citizens agreement", lexicon=LEXICON, spectrum=SPECTRUM)
NETWORK = Record(Network, "weights placed variance")
TOPICS = Record(
    SeededTopics,
    "method sizes keys counts background names starter calibration confusions",
    labels=Value(tuple),
    words=Value(tuple),
    learned=Mapped(Value()),
)
MODEL: dict[str, Field] = {
    "text": TEXT,
    "roster": ROSTER,
    "lexicon": LEXICON,
    "network": NETWORK,
    "topics": TOPICS,
    "usage": USAGE,
    "spectrum": SPECTRUM,
    "network_axes": Listed(Record(NetworkAxis, "name positions", network=NETWORK)),
    "network_share": Value(),
    "method": Value(),
}
