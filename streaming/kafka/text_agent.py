"""The text agent: `posts` in, `terms` out. It holds no state, so any number can share the work."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

import msgspec

from ...models.model import Model
from ...schemas.batches import Reject
from ...schemas.pinned.aiokafka_fetches import Run
from ...schemas.settings import Settings
from ..identity import Identity
from ..sources.parts import BATCH_POSTS
from ..stages import TermsBatch, TextStage
from . import terms
from .agent import Agent
from .session import Session
from .status import last_report, text_group

if TYPE_CHECKING:
    from ..scorer import Scorer

GATHER_BYTES = 2_000_000


class TextAgent:
    def __init__(
        self, session: Session, model: Model | None, settings: Settings, identity: Identity
    ) -> None:
        self._session, self._settings = session, settings
        self.records = 0  # that it has passed on
        self._posts = session.cluster.ensure("posts")
        session.open("terms")
        self._setup = terms.describe(model, settings, identity, self._posts)
        self._stage = TextStage(model, settings, identity)
        self._cipher, self._reported = identity.cipher, b""
        group = text_group(settings.kafka, self._setup)
        self.agent = Agent(session, group, self._posts, self._handle, gather_bytes=GATHER_BYTES)

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Work for a scorer in another process, for as long as the two agree."""
        self._check()
        with self.agent, self._session.watching(self._check):
            yield

    @contextmanager
    def beside(self, scorer: "Scorer") -> Iterator[None]:
        """Work for a scorer in this process."""

        def follow(*_: object) -> None:
            self._stage.matches.queries = scorer.queries

        follow()
        scorer.subscribe(after_commit=follow)
        with self.agent:
            yield

    def _check(self) -> None:
        self._session.cluster.confirm("posts", self._posts)
        if report := last_report(self._session.cluster):
            terms.check(self._setup, report.setup)
            if report.queries != self._reported:
                self._reported = report.queries
                self._stage.matches.queries = terms.open_queries(
                    report.queries, self._cipher, self._stage.matches.text
                )

    def _handle(self, runs: list[Run]) -> None:
        """Offsets are committed only once Kafka has the batch, so a failure loses nothing."""
        self._session.send("terms", list(self._encoded(runs)), msgspec.json.encode(self._setup))
        self.agent.commit({run.partition: run.end for run in runs})
        self.records += sum(len(run.records) for run in runs)

    def _encoded(self, runs: list[Run]) -> Iterator[bytes]:
        """One record, or as many as it takes for each to fit the topic."""
        count = sum(len(run.records) for run in runs)
        if count <= BATCH_POSTS:
            spans = [terms.Span(run.partition, run.start, run.end) for run in runs]
            record = terms.encode(
                terms.analyse(runs, self._stage, self._settings), spans, self._cipher
            )
            if len(record) <= self._session.room["terms"]:
                yield record
                return
            if count <= 1:
                yield terms.encode(self._too_large(runs), spans, self._cipher)
                return
        for half in _halves(runs):
            yield from self._encoded(half)

    def _too_large(self, runs: list[Run]) -> TermsBatch:
        batch = terms.analyse(
            [replace(run, records=[]) for run in runs], self._stage, self._settings
        )
        batch.receipt.rejects += [
            Reject(
                "the post is too large for the terms topic",
                terms.place_of(self._posts.name, run.partition, record.offset),
            )
            for run in runs
            for record in run.records
        ]
        return batch


def _halves(runs: list[Run]) -> tuple[list[Run], list[Run]]:
    if len(runs) > 1:
        return runs[: len(runs) // 2], runs[len(runs) // 2 :]
    (run,) = runs
    middle = run.records[len(run.records) // 2].offset
    return [run.between(run.start, middle)], [run.between(middle, run.end)]
