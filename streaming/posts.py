"""From admitted posts to their rows: role, party, topic and position."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..models.ideology.groups import reliability
from ..models.model import Model
from ..models.text import Tokens
from ..models.text.copies import FREE, Fingerprints
from ..models.topics import Assignments
from ..schemas.arrays import Array, Bools, Indices, nullable, numbers
from ..schemas.batches import NO_ONE
from ..schemas.settings import Settings
from .identity import Cipher
from .stages import NOBODY
from .store.blocks import Block
from .store.citizens import Standing, text_scores
from .store.database import Store, append, update_posts
from .store.excess import Excess
from .store.profiles import packed_standing
from .store.removal import bury
from .store.roster import AUDIENCE, POLITICIAN, PUBLIC, party_numbers
from .store.tally import Minutes
from .store.terms import StoredTerms, recent_copies
from .store.texts import StoredTexts

_CARRIED = ["key", "id", "revision", "author", "politician", "platform", "created_at"]


@dataclass(frozen=True)
class Scored:
    """A batch's new posts, as the hooks see them."""

    posts: pa.Table  # as they are stored
    tokens: Tokens
    names: pa.ChunkedArray  # the authors', under `--identities keep`
    by_citizen: Bools
    standing: Standing  # of the citizens among them
    terms: Block  # what is kept of their words
    edition: int | None  # of the lexicon that scored them


class StoredPosts:
    def __init__(
        self, store: Store, model: Model | None, settings: Settings, cipher: Cipher
    ) -> None:
        self._store, self._min_terms = store, settings.ideology.min_terms
        self.terms = StoredTerms(store, cipher, settings.store.terms_horizon)
        self._texts = StoredTexts(store, cipher, bool(settings.store.keep_text))
        self._copies = recent_copies(store, cipher)
        self._excess = Excess(store)
        self._horizon = settings.store.duplicate_horizon
        self.serial: int = store.facts["posts"]
        self.minutes = Minutes(store)
        self.adopt(model)

    def adopt(self, model: Model | None) -> None:
        self._model, self._parties = model, party_numbers(self._store, model)
        positions = model.roster.ideology if model else np.zeros(0)
        self._sides = np.sign(np.nan_to_num([*positions, 0])).astype(np.int8)  # the last: `NOBODY`

    def build(
        self,
        posts: pa.Table,
        tokens: Tokens,
        topics: Assignments,
        areas: Indices,
        standing: Standing,
        originals: pa.Table,
    ) -> Scored:
        serials = self.serial + np.arange(len(posts))
        excess = self._excess.find(posts.select(["author", "created_at"]), self.serial)
        self.serial += len(posts)
        earlier = self._copies.find(Fingerprints.in_table(posts), numbers(posts["author"]), serials)
        politician, addressed = numbers(posts["politician"]), numbers(posts["addressed"])
        signed = numbers(posts["author"]) != NO_ONE
        roles = np.select(
            [politician != NOBODY, addressed != NOBODY], [POLITICIAN, AUDIENCE], PUBLIC
        )
        rows = pa.table(
            {name: posts[name] for name in _CARRIED}
            | {
                "serial": serials,
                "role": roles.astype(np.int8),
                "party": self._parties[np.where(politician != NOBODY, politician, addressed)],
                "topic": topics.topic,
                "area": areas,
                "probability": topics.probability,
                "language": tokens.languages,
                "words": tokens.lengths.astype(np.int32),
                "model_terms": numbers(posts["model_terms"]).astype(np.int32),
                "copied": (earlier == FREE) & (politician == NOBODY) & signed,
                "excess": excess & (politician == NOBODY),
            }
            | self._scores(posts, standing)
        )
        self._texts.add(originals, serials, politician != NOBODY)
        kept = pa.table(
            {"serial": serials, "earlier": earlier}
            | {name: posts[name] for name in ("lot", "repost", "named")}
        )
        return Scored(
            rows,
            tokens,
            posts["name"],
            politician == NOBODY,
            standing,
            Block(kept, tokens),
            self._store.facts.get("edition"),
        )

    def _scores(self, posts: pa.Table, standing: Standing) -> dict[str, Array | pa.Array]:
        """The columns that an edition changes."""
        terms, weight = numbers(posts["terms"]), numbers(posts["weight"])
        ideology, _ = text_scores(self._model, terms, weight, np.ones(len(posts), np.int64))
        by_citizen = numbers(posts["politician"]) == NOBODY
        stood, terms_so_far = np.full(len(posts), np.nan, np.float32), np.maximum(standing.terms, 1)
        estimate = standing.ideology / reliability(
            terms_so_far, self._store.facts.get("correction")
        )
        stood[by_citizen] = np.where(standing.terms >= self._min_terms, estimate, np.nan)
        further = {"profile": posts["profile"]} if "profile" in posts.column_names else {}
        if standing.axes is not None:
            further["axis_standing"] = packed_standing(standing.axes, by_citizen, ~np.isnan(stood))
        return further | {
            "terms": terms.astype(np.int32),
            "weight": weight,
            "ideology": nullable(ideology.astype(np.float32)),
            "standing": nullable(stood),
        }

    def rescore(self, parts: Iterable[tuple[pa.Table, Standing]]) -> None:
        """Give stored posts this evidence. Small parts stay in the processor's cache."""
        scores = [pa.table({"serial": part[0]["serial"]} | self._scores(*part)) for part in parts]
        if scores:
            update_posts(self._store.personal, pa.concat_tables(scores))

    def write(self, batches: list[Scored]) -> list[pa.Table]:
        """Store the batches' rows, and return them as one table, or as none."""
        if not batches:
            return []
        rows = pa.concat_tables(scored.posts for scored in batches)
        append(self._store.personal, "posts", rows)
        self._store.remember(posts=self.serial)
        self.terms.write([scored.terms for scored in batches])
        self._texts.write()
        if not self._store.keeps_people:
            bury(self._store, rows, self._horizon)
        return [rows]

    def sides(self, rows: pa.Table) -> Array:
        """-1 or 1 where a post's author is known to be left or right of centre; otherwise 0."""
        citizens = np.sign(numbers(rows["standing"].fill_null(0))).astype(np.int8)
        return np.asarray(self._sides[numbers(rows["politician"])] + citizens)
