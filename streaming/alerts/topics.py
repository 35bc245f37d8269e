"""What the rules need to know about topics."""

from collections.abc import Sequence

import numpy as np

from ...schemas.arrays import Bools, Ints
from .reading import Ask

_TOPICS = """
    SELECT
        topic, coalesce(labels.label, topics.label) AS label, known, born_at IS NOT NULL AS born,
        merged_into AS heir, epoch_us(merged_at) AS merged_at
    FROM internal.topics LEFT JOIN internal.labels USING (topic)
"""
_RELATED = """
    WHERE current IN (
        SELECT current FROM internal.topics
        WHERE (topic = current AND NOT retired) OR topic IN (SELECT unnest('{recent}'::INTEGER[]))
    )
"""


class Topics:
    """All that there have been, or only the live and the `recent` with those that they merged."""

    def __init__(self, ask: Ask, recent: Sequence[int] | None = None) -> None:
        statement = _TOPICS if recent is None else _TOPICS + _RELATED.format(recent=[*recent])
        rows = {row["topic"]: row for row in ask(statement).to_pylist()}
        self.labels: dict[int, str] = {topic: row["label"] for topic, row in rows.items()}
        self._discovered = [topic for topic, row in rows.items() if row["born"]]
        # The topic of the posts that fit nowhere is neither known nor discovered.
        self._subjects = [topic for topic, row in rows.items() if row["known"] or row["born"]]
        self._merges = {
            topic: (row["heir"], row["merged_at"])
            for topic, row in rows.items()
            if row["heir"] is not None
        }

    def discovered(self, topics: Ints) -> Bools:
        return np.isin(topics, self._discovered)

    def watched(self, topics: Ints, wanted: Sequence[int | str] = ()) -> Bools:
        """Which of these are among the `wanted` ids and labels, or else are about something."""
        return np.isin(topics, self.named(wanted) if wanted else self._subjects)

    def named(self, wanted: Sequence[int | str]) -> list[int]:
        names = {str(name).strip().casefold() for name in wanted}
        return [id for id, label in self.labels.items() if names & {str(id), label.casefold()}]

    def inheritance(self) -> Ints:
        """Rows of a topic, one that it has absorbed, directly or not, and since when."""
        rows = []
        for absorbed in self._merges:
            heir, since = absorbed, -(2**62)
            while heir in self._merges:
                heir, at = self._merges[heir]
                rows.append((heir, absorbed, since := max(since, at)))
        return np.array(rows, np.int64).reshape(-1, 3)
