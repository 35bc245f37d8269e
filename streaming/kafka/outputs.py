"""The `scores` and `rejects` topics. They are written before the commit, so at least once."""

from concurrent.futures import ThreadPoolExecutor

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...schemas.arrays import Array, numbers, with_columns
from ...schemas.batches import NO_ONE
from ..export import iso_times
from ..identity import pseudonyms
from ..posts import Scored
from ..results.sql import asking
from ..results.topics import read_labels
from ..scorer import Commit, Scorer
from ..sources.parts import BATCH_POSTS
from ..stages import NOBODY
from ..store.files import open_duckdb
from ..store.removal import take_retractions
from .session import Session

DECIMALS = 4

_STORED = ["key", "id", "author", "politician", "created_at", "topic", "area", "terms", "ideology"]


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
        """They are sent on another thread, so that scoring can go on. The commit waits for it."""
        store, wanted = commit.store, commit.batches and self._session.settings.scores
        labels = read_labels(asking(store.durable)) if wanted else None
        retracted = pseudonyms(take_retractions(store))
        sender = ThreadPoolExecutor(1, "outputs")  # its own, as commits may follow the agent's end
        store.finish_after(sender.submit(self._send, commit, labels, retracted))
        sender.shutdown(wait=False)

    def _send(self, commit: Commit, labels: pa.Table | None, retracted: pa.Array) -> None:
        send = self._session.send
        send("rejects", [msgspec.json.encode(one._asdict()) for one in commit.receipt.rejects])
        if labels is not None:
            posts = pa.concat_tables(map(self._published, commit.batches)).combine_chunks()
            for part in posts.to_batches(BATCH_POSTS):
                send("scores", self._json_rows(self._scores(part, labels)))
        if retracted:
            flags = pa.repeat(True, len(retracted))
            send("scores", self._json_rows({"key": retracted, "retracted": flags}))

    def _json_rows(self, columns: dict[str, pa.Array]) -> list[bytes]:
        rows = self._encoder.from_arrow(pa.table(columns)).set_alias("row").select("to_json(row)")
        records: list[bytes] = rows.to_arrow_table()[0].cast(pa.binary()).to_numpy().tolist()
        return records

    def _published(self, scored: Scored) -> pa.Table:
        standing = np.full((2, len(scored.posts)), np.nan)
        if self._mode != "none":
            standing[:, scored.by_citizen] = scored.standing.ideology, scored.standing.se
        edition = pa.repeat(pa.scalar(scored.edition, pa.int32()), len(scored.posts))
        added = {"name": scored.names, "stood": standing[0], "se": standing[1], "edition": edition}
        return with_columns(scored.posts.select(_STORED), added)

    def _scores(self, posts: pa.RecordBatch, labels: pa.Table) -> dict[str, pa.Array]:
        """The fields of `schemas.results.Score`."""
        topics, times = shown_topics(posts, labels), posts["created_at"]
        ids, names = (labels[name].combine_chunks() for name in ("assigned", "topic_label"))
        anonymous = self._mode == "none"
        return {
            "key": pseudonyms(numbers(posts["key"])),
            "id": posts["id"],
            "author": pa.nulls(len(posts)) if anonymous else self._authors(posts),
            "created_at": _iso(pc.floor_temporal(times, unit="minute") if anonymous else times),
            "topic": pa.array(topics, mask=topics < 0),
            "topic_label": pa.DictionaryArray.from_arrays(pc.index_in(topics, ids), names),
            "area": pa.DictionaryArray.from_arrays(pc.index_in(posts["area"], ids), names),
            "terms": posts["terms"],
            "ideology": _rounded(numbers(posts["ideology"])),
            "author_ideology": _rounded(numbers(posts["stood"])),
            "author_se": _rounded(numbers(posts["se"])),
            "edition": posts["edition"],
        }

    def _authors(self, posts: pa.RecordBatch) -> pa.Array:
        names = posts["name"] if self._mode == "keep" else pseudonyms(numbers(posts["author"]))
        if (unsigned := numbers(posts["author"]) == NO_ONE).any():
            names = pc.if_else(unsigned, None, names)
        politicians = numbers(posts["politician"])
        if (politicians == NOBODY).all():
            return names
        rows = pa.array(politicians, mask=politicians == NOBODY)
        listed = self._scorer.model.roster.authors if self._scorer.model else []
        return pc.coalesce(pa.array(listed, pa.string()).take(rows), names)


def shown_topics(posts: pa.RecordBatch, labels: pa.Table) -> Array:
    """The ids that they were given, but for a hidden story's: those are as in the `posts` view."""
    topics, ids = posts["topic"], labels["assigned"]
    hidden = pc.is_in(topics, ids.filter(labels["hidden"]))
    fallback = pc.if_else(pc.greater_equal(posts["area"], 0), posts["area"], topics)
    present = labels["topic"].take(pc.index_in(fallback, ids))
    return numbers(pc.if_else(hidden, present, topics))


def _rounded(values: Array) -> pa.Array:
    return pa.array(values.astype(np.float64).round(DECIMALS), mask=~np.isfinite(values))


def _iso(times: pa.Array) -> pa.Array:
    distinct = times.dictionary_encode()  # many posts share each second
    return iso_times(distinct.dictionary).take(distinct.indices)
