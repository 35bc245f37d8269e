"""The `scores` and `rejects` topics. They are written before the commit, so at least once."""

from concurrent.futures import ThreadPoolExecutor

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...schemas.arrays import Array, numbers
from ...schemas.batches import NO_ONE
from ..export import iso_times
from ..identity import pseudonyms
from ..posts import Scored
from ..results.sql import asking
from ..results.topics import read_labels
from ..scorer import Commit, Scorer
from ..stages import NOBODY
from ..store.files import open_duckdb
from ..store.removal import take_retractions
from .session import Session

DECIMALS = 4


class Outputs:
    def __init__(self, session: Session, scorer: Scorer) -> None:
        self._session, self._mode = session, scorer.identity.mode
        self._scorer = scorer
        self._encoder = open_duckdb(threads=1)
        session.open("rejects")
        if session.settings.scores:
            scorer.store.remember(retracting=True)
        if scorer.store.facts.get("retracting"):  # also what it sent before `scores` was turned off
            session.open("scores")

    def write(self, commit: Commit) -> None:
        rejects = [msgspec.json.encode(reject._asdict()) for reject in commit.receipt.rejects]
        self._session.send("rejects", rejects)
        if commit.batches and self._session.settings.scores:
            self._send_scores(commit)
        if keys := pseudonyms(take_retractions(commit.store)):
            flags = pa.repeat(True, len(keys))
            self._session.send("scores", self._json_rows({"key": keys, "retracted": flags}))

    def _send_scores(self, commit: Commit) -> None:
        labels = read_labels(asking(commit.store.durable))

        def encode(scored: Scored) -> list[bytes]:
            return self._json_rows(self._scores(scored, labels))

        with ThreadPoolExecutor(1) as encoder:  # works on while Kafka takes the last batch
            for records in encoder.map(encode, commit.batches):
                self._session.send("scores", records)

    def _json_rows(self, columns: dict[str, pa.Array]) -> list[bytes]:
        rows = self._encoder.from_arrow(pa.table(columns)).set_alias("row").select("to_json(row)")
        records: list[bytes] = rows.to_arrow_table()[0].cast(pa.binary()).to_numpy().tolist()
        return records

    def _scores(self, scored: Scored, labels: pa.Table) -> dict[str, pa.Array]:
        """The fields of `schemas.results.Score`."""
        posts = scored.posts
        topics, times = shown_topics(posts, labels), posts["created_at"].combine_chunks()
        ids, names = (labels[name].combine_chunks() for name in ("assigned", "topic_label"))
        label_rows, area_rows = pc.index_in(topics, ids), pc.index_in(posts["area"], ids)
        anonymous = self._mode == "none"
        standing = np.full((2, len(posts)), np.nan)
        if not anonymous:
            standing[:, scored.by_citizen] = scored.standing.ideology, scored.standing.se
        return {
            "key": pseudonyms(numbers(posts["key"])),
            "id": posts["id"].combine_chunks(),
            "author": pa.nulls(len(posts)) if anonymous else self._authors(scored),
            "created_at": _iso(pc.floor_temporal(times, unit="minute") if anonymous else times),
            "topic": pa.array(numbers(topics), mask=numbers(topics) < 0),
            "topic_label": pa.DictionaryArray.from_arrays(label_rows, names),
            "area": pa.DictionaryArray.from_arrays(area_rows.combine_chunks(), names),
            "terms": posts["terms"].combine_chunks(),
            "ideology": _rounded(numbers(posts["ideology"])),
            "author_ideology": _rounded(standing[0]),
            "author_se": _rounded(standing[1]),
            "edition": pa.repeat(pa.scalar(scored.edition, pa.int32()), len(posts)),
        }

    def _authors(self, scored: Scored) -> pa.Array:
        posts = scored.posts
        if self._mode == "keep":
            names = scored.names.combine_chunks()
        else:
            names = pseudonyms(numbers(posts["author"]))
        if (unsigned := numbers(posts["author"]) == NO_ONE).any():
            names = pc.if_else(unsigned, None, names)
        politicians = numbers(posts["politician"])
        if (politicians == NOBODY).all():
            return names
        rows = pa.array(politicians, mask=politicians == NOBODY)
        listed = self._scorer.model.roster.authors if self._scorer.model else []
        return pc.coalesce(pa.array(listed, pa.string()).take(rows), names)


def shown_topics(posts: pa.Table, labels: pa.Table) -> pa.Array:
    """The ids that they were given, but for a hidden story's: those are as in the `posts` view."""
    topics, ids = posts["topic"], labels["assigned"]
    hidden = pc.is_in(topics, ids.filter(labels["hidden"]))
    fallback = pc.if_else(pc.greater_equal(posts["area"], 0), posts["area"], topics)
    present = labels["topic"].take(pc.index_in(fallback, ids))
    return pc.if_else(hidden, present, topics).combine_chunks()


def _rounded(values: Array) -> pa.Array:
    return pa.array(values.astype(np.float64).round(DECIMALS), mask=~np.isfinite(values))


def _iso(times: pa.Array) -> pa.Array:
    distinct = times.dictionary_encode()  # many posts share each second
    return iso_times(distinct.dictionary).take(distinct.indices)
