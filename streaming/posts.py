"""From admitted posts to their rows: role, party, topic and position."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..models.model import Model
from ..models.text import Tokens
from ..models.topics import Assignments
from ..schemas.arrays import Array, Bools, nullable, numbers
from .stages import NOBODY
from .store.citizens import Standing, text_scores
from .store.database import Store, append
from .store.setup import party_names
from .store.tally import Minutes

PUBLIC, AUDIENCE, POLITICIAN = range(3)

_CARRIED = ["key", "id", "revision", "author", "politician", "platform", "created_at"]


@dataclass(frozen=True)
class Scored:
    """A batch's new posts, as the hooks see them."""

    posts: pa.Table  # as they are stored
    tokens: Tokens
    names: pa.ChunkedArray  # the authors', under `--identities keep`
    by_citizen: Bools
    standing: Standing  # of the citizens among them


class StoredPosts:
    def __init__(self, store: Store, model: Model | None, min_terms: int) -> None:
        self._store, self._model, self._min_terms = store, model, min_terms
        self._serial: int = store.facts["posts"]
        self.minutes = Minutes(store)
        names = party_names(model) if model else []
        parties = (
            [names.index(name) if name else -1 for name in model.roster.party] if model else []
        )
        positions = model.roster.ideology if model else np.zeros(0)
        # By politician; the last entry serves `NOBODY`.
        self._parties = np.array([*parties, -1], np.int16)
        self._sides = np.sign(np.nan_to_num([*positions, 0])).astype(np.int8)

    def build(self, posts: pa.Table, tokens: Tokens, topics: Assignments) -> pa.Table:
        serial, self._serial = self._serial, self._serial + len(posts)
        politician, addressed = numbers(posts["politician"]), numbers(posts["addressed"])
        terms, weight = numbers(posts["terms"]), numbers(posts["weight"])
        ideology, _ = text_scores(self._model, terms, weight, np.ones(len(posts), np.int64))
        roles = np.select(
            [politician != NOBODY, addressed != NOBODY], [POLITICIAN, AUDIENCE], PUBLIC
        )
        return pa.table(
            {name: posts[name] for name in _CARRIED}
            | {
                "serial": serial + np.arange(len(posts)),
                "role": roles.astype(np.int8),
                "party": self._parties[np.where(politician != NOBODY, politician, addressed)],
                "topic": topics.topic,
                "probability": topics.probability,
                "language": tokens.languages,
                "words": tokens.lengths.astype(np.int32),
                "terms": terms.astype(np.int32),
                "weight": weight,
                "ideology": nullable(ideology.astype(np.float32)),
            }
        )

    def write(self, batches: list[Scored]) -> list[pa.Table]:
        """Store the batches' rows, and return them as one table, or as none."""
        if not batches:
            return []
        rows = pa.concat_tables(scored.posts for scored in batches)
        append(self._store.personal, "posts", rows)
        self._store.remember(posts=self._serial)
        return [rows]

    def sides(self, scored: Scored) -> Array:
        """-1 or 1 where a post's author is known to be left or right of centre; otherwise 0."""
        sides: Array = self._sides[numbers(scored.posts["politician"])]
        standing = scored.standing
        known = standing.terms >= self._min_terms
        sides[scored.by_citizen] = np.sign(np.where(known, standing.ideology, 0))
        return sides
