"""Everything that `fit` learns, frozen."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from ..schemas.arrays import Floats
from ..schemas.errors import ModelError
from ..schemas.files import replacing
from ..schemas.settings.text import TextSettings
from . import archive, layout
from .ideology.axes import Axis, Spectrum
from .ideology.editions import Edition
from .ideology.explanation import Explanation, explain
from .ideology.lexicon import Lexicon
from .ideology.network import Network, NetworkAxis
from .ideology.roster import Roster
from .ideology.usage import Usage
from .text import Analyzer
from .topics import SeededTopics


@dataclass(frozen=True, repr=False)
class Model:
    """Made by `fit`. Without posts it has no lexicon; without follows, no network."""

    text: TextSettings
    roster: Roster
    lexicon: Lexicon | None = None
    network: Network | None = None
    topics: SeededTopics | None = None
    network_share: float = 0.86  # λ
    method: str = "guided"
    usage: Usage | None = None  # without it, a run cannot renew the lexicon
    spectrum: Spectrum | None = None  # with three parties or more, or further axes
    network_axes: tuple[NetworkAxis, ...] = ()

    @cached_property
    def fingerprint(self) -> str:
        """A digest of all that the model holds, by which a database knows it."""
        return archive.digest(self._contents())

    @cached_property
    def text_fingerprint(self) -> str:
        """The same for models that turn a text into the same stems."""
        return self._digest("text")

    @cached_property
    def lexicon_fingerprint(self) -> str:
        return self._digest("lexicon")

    @cached_property
    def topics_fingerprint(self) -> str:
        return self._digest("topics")

    @property
    def axes(self) -> tuple[Axis, ...]:
        """Those beyond the first that words give."""
        return self.spectrum.axes if self.spectrum else ()

    def with_edition(self, edition: Edition | None) -> Self:
        if edition is None:
            return self
        return replace(self, lexicon=edition.lexicon, spectrum=edition.spectrum or self.spectrum)

    def blend(
        self, ideology: Floats, se: Floats, network: Floats, network_se: Floats
    ) -> tuple[Floats, Floats]:
        """The paper's equation 3, and its error. With one estimate missing, it is the other."""
        share = np.where(np.isnan(ideology), 1.0, self.network_share * ~np.isnan(network))
        neither = np.where(np.isnan(ideology) & np.isnan(network), np.nan, 0.0)
        ideology, se, network, network_se = np.nan_to_num([ideology, se, network, network_se])
        return (
            share * network + (1 - share) * ideology + neither,
            np.hypot(share * network_se, (1 - share) * se) + neither,
        )

    def explain(self, *texts: str) -> Explanation:
        """Score the texts as one author's posts, with the terms that moved the score."""
        if self.lexicon is None:
            raise ModelError("This model was fitted from follows alone. Fit it with posts too.")
        tokens = Analyzer(self.text).analyze(texts)
        return explain(self.lexicon, self.roster, tokens, self.spectrum)

    def politicians_table(self) -> pa.Table:
        """Each politician's position; with follows, also the network's and the blend."""
        roster = self.roster
        table = roster.table().append_column("posts", pa.array(roster.posts))
        for name, values in self._further_positions().items():
            table = table.append_column(name, pa.array(values, from_pandas=True))
        if self.network is None:
            return table.drop_columns(["network", "network_se"])
        blend = self.blend(roster.ideology, roster.se, roster.network, roster.network_se)
        for name, values in zip(("blend", "blend_se"), blend, strict=True):
            table = table.append_column(name, pa.array(values, from_pandas=True))
        return table

    def _further_positions(self) -> dict[str, Floats]:
        columns: dict[str, Floats] = {}
        for axis in self.axes:
            columns |= {axis.name: axis.left_out, f"{axis.name}_se": axis.left_out_se}
        return columns | {f"{axis.name}_network": axis.positions for axis in self.network_axes}

    def terms_table(self) -> pa.Table:
        """Each term's weight θ and popularity p, from left to right."""
        lexicon = self.lexicon
        schema = pa.schema({"term": pa.string(), "weight": "float64", "popularity": "float64"})
        if lexicon is None:
            return schema.empty_table()
        columns = [lexicon.terms, lexicon.weights, lexicon.popularity]
        table = pa.table(columns, schema=schema)
        if lexicon.languages is not None:
            spoken = pa.array(self.text.languages).take(lexicon.languages)
            table = table.append_column("language", spoken)
        return table.sort_by("weight")

    def save(self, path: Path | str) -> None:
        with replacing(Path(path)) as file:
            file.write(self.to_bytes())

    def to_bytes(self) -> bytes:
        loaded: bytes = vars(self).get("file", b"")
        return loaded or archive.to_bytes(self._contents() | {"fingerprint": self.fingerprint})

    @classmethod
    def load(cls, path: Path | str, data: bytes | None = None) -> Self:
        """From a file, or from the `data` that was stored there."""
        contents = archive.read(Path(path), data := data or archive.bytes_of(Path(path)))
        try:
            model: Self = layout.Record(cls, "", **layout.MODEL).read(contents)
            # Databases know the model by this, so a later release must not work it out anew.
            vars(model)["fingerprint"] = contents["fingerprint"]
        except (KeyError, TypeError, ValueError):
            raise archive.damaged(Path(path)) from None
        if contents["hustings_model"] == archive.VERSION:  # a run stores it, and need not remake it
            vars(model)["file"] = data
        return model

    def _contents(self) -> archive.Contents:
        return layout.Record(Model, "", **layout.MODEL).write(self)

    def _digest(self, part: str) -> str:
        return archive.digest(layout.Record(Model, "", **{part: layout.MODEL[part]}).write(self))
