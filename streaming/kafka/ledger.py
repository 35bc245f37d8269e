"""Counts each record of `posts` once, by keeping track of the offsets that have been covered."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from aiokafka import TopicPartition

from ...schemas.batches import Gap, PostBatch, Receipt
from ...schemas.pinned.aiokafka_fetches import Run
from ...schemas.times import from_microseconds
from ..scorer import Scorer
from ..stages import TermsBatch
from .cluster import Topic
from .session import Session
from .terms import Span, analyse


class Ledger:
    """Passes a batch to the scorer if it begins where the last one ended.

    Otherwise an agent has sent records again, perhaps cut differently, or a batch has gone
    missing. Then the ledger reads what is still uncounted from `posts` itself. Its methods must
    be called inside `scorer.exclusive()`.
    """

    def __init__(self, session: Session, scorer: Scorer, posts: Topic) -> None:
        self._session, self._scorer, self._posts = session, scorer, posts
        self._stage = scorer.text_stage()
        self._empty = self._stage(PostBatch())
        self._consumer: Any = None
        self.covered = offsets_in(scorer.positions, posts)
        self._inherited = self._partitions_at_first(scorer.positions)
        cluster = session.cluster
        bounds = zip(cluster.starts(posts), cluster.ends(posts), strict=True)
        for partition, (start, end) in enumerate(bounds):
            if partition not in self.covered and start == 0:
                self._add(self._nothing(), [Span(partition, 0, 0)])  # so that a loss is noticed
            elif self.covered.get(partition, 0) > end:
                self._lose(Span(partition, end, end), "Kafka lost the end of its log", None)

    def _partitions_at_first(self, positions: Mapping[str, str]) -> int:
        """How many partitions are older than the database, so that an early expiry is no loss."""
        posts = self._posts
        if (name := f"kafka-partitions:{posts.name}@{posts.id}") in positions:
            return int(positions[name])
        count = max(self.covered, default=posts.partitions - 1) + 1
        read_before = any(source.startswith(f"kafka:{posts.name}@") for source in positions)
        if read_before and not self.covered:
            count = 0
            gap = self._gap(posts.name, "the topic was deleted and made again", None, self._first())
            self._scorer.add(self._nothing(Receipt(gaps=[gap])))
        self.note({name: str(count)})
        return count

    def _first(self) -> Run | None:
        """The run that begins with the topic's earliest record, if it has any."""
        cluster, posts = self._session.cluster, self._posts
        bounds = enumerate(zip(cluster.starts(posts), cluster.ends(posts), strict=True))
        spans = [Span(partition, start, end) for partition, (start, end) in bounds if start < end]
        firsts = (self._session.wait(self._fetch(span)) for span in spans)
        runs = [run for run in firsts if run.records]
        return min(runs, key=lambda run: run.records[0].timestamp, default=None)

    def close(self) -> None:
        if self._consumer:
            self._session.finish(self._consumer.stop())

    def take(self, batch: TermsBatch, spans: list[Span]) -> None:
        for span in spans:
            self.catch_up(span.partition, span.start)
        repeated = [span for span in spans if span.start < self.covered[span.partition]]
        fresh = [span for span in spans if span.end > self.covered[span.partition]]
        if not repeated or (fresh and self._expired(fresh)):
            # If this is the only copy that is left, posts that it repeats count as duplicates.
            self._add(batch, fresh)
        else:
            for span in fresh:
                self.catch_up(span.partition, span.end)

    def catch_up(self, partition: int, end: int) -> None:
        """Cover a partition up to this offset."""
        known = partition in self.covered or partition >= self._inherited
        start = self.covered.get(partition, 0)
        for run in self._read(Span(partition, start, end)):
            if known and run.start > start:
                self._lose(Span(partition, start, run.start), "expired in Kafka", run)
            batch = analyse([run], self._stage, self._scorer.settings)
            self._add(batch, [Span(partition, run.start, run.end)])
            self._scorer.commit_if_due()
            known, start = True, run.end
        self.covered.setdefault(partition, 0)

    def note(self, positions: dict[str, str]) -> None:
        """Have these committed with what was taken so far."""
        self._scorer.add(self._nothing(Receipt(positions=positions)))

    def _add(self, batch: TermsBatch, spans: list[Span]) -> None:
        for span in spans:
            self.covered[span.partition] = span.end
            batch.receipt.positions[source_name(self._posts, span.partition)] = str(span.end)
        self._scorer.add(batch)

    def _lose(self, span: Span, reason: str, after: Run | None) -> None:
        source = f"{self._posts.name}, partition {span.partition}"
        gap = self._gap(source, reason, span.end - span.start or None, after)
        self._add(self._nothing(Receipt(gaps=[gap])), [span])

    def _gap(self, source: str, reason: str, lost: int | None, after: Run | None) -> Gap:
        """It runs from the latest post before it to the first record after it."""
        end = datetime.now(UTC)
        if after and after.records and after.records[0].timestamp > 0:
            end = min(end, datetime.fromtimestamp(after.records[0].timestamp // 1000, UTC))
        reached = self._scorer.clock.reached
        start = end if reached is None else min(end, from_microseconds(reached))
        return Gap(source, reason, start, end, lost)

    def _nothing(self, receipt: Receipt | None = None) -> TermsBatch:
        return replace(self._empty, receipt=receipt or Receipt())

    def _expired(self, spans: list[Span]) -> bool:
        return any(
            self._session.wait(self._oldest(span.partition)) > self.covered[span.partition]
            for span in spans
        )

    def _read(self, span: Span) -> Iterator[Run]:
        """Runs up to the span's end. One starts late where records have expired."""
        start = span.start
        while start < span.end:
            run = self._session.wait(self._fetch(span._replace(start=start)))
            yield run
            start = run.end

    async def _fetch(self, span: Span) -> Run:
        while (start := max(span.start, await self._oldest(span.partition))) < span.end:
            partition = TopicPartition(self._posts.name, span.partition)
            self._consumer.assign([partition])
            self._consumer.seek(partition, start)
            for run in (await self._consumer.getmany(timeout_ms=2000)).get(partition, ()):
                self._consumer.pause(partition)
                if span.start <= run.start < span.end:
                    return run.between(run.start, min(run.end, span.end))  # type: ignore[no-any-return]
        return Run(span.partition, span.end, span.end, [])

    async def _oldest(self, number: int) -> int:
        if not self._consumer:
            self._consumer = self._session.new_consumer()
            await self._session.persist(self._consumer.start)
        partition = TopicPartition(self._posts.name, number)
        oldest = await self._session.persist(lambda: self._consumer.beginning_offsets([partition]))
        return int(oldest[partition])


def source_name(topic: Topic, partition: int | str) -> str:
    return f"kafka:{topic.name}@{topic.id}/{partition}"


def offsets_in(positions: Mapping[str, str], topic: Topic) -> dict[int, int]:
    """Per partition, a topic's offset among the database's positions."""
    prefix = source_name(topic, "")
    return {
        int(name.removeprefix(prefix)): int(offset)
        for name, offset in positions.items()
        if name.startswith(prefix)
    }
