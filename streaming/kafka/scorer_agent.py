"""The scorer's agent: `terms` in, with its offsets in the database's own transaction."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

import msgspec

from ...schemas.errors import BrokerError
from ...schemas.pinned.aiokafka_fetches import Record, Run
from ..clock import NEVER
from ..scorer import FILE_COMMIT_SECONDS, MOST_PENDING, Backlog, Commit, Scorer
from ..store.database import run as run_sql
from . import terms
from .agent import SESSION_SECONDS, Agent
from .cluster import UnreachableError
from .lag import Lag, Sightings
from .ledger import Ledger, offsets_in, source_name
from .outputs import Outputs
from .session import RETRY_SECONDS, Session
from .status import Report, Setup, scorer_group, text_group

log = logging.getLogger(__name__)


def await_vacancy(session: Session) -> None:
    """A scorer that was killed stays in its group until the broker misses it."""
    group, deadline = scorer_group(session.settings), time.monotonic() + SESSION_SECONDS + 2
    while (members := session.cluster.members(group)) and not session.ending:
        if time.monotonic() > deadline:
            raise _taken(group, f" (at {members[0]})")
        time.sleep(RETRY_SECONDS)


def _taken(group: str, where: str = "") -> BrokerError:
    return BrokerError(
        f"Another scorer{where} is already in the group {group}. Stop it, or give this one its "
        "own --prefix."
    )


class ScorerAgent:
    def __init__(self, session: Session, scorer: Scorer) -> None:
        self._session, self._scorer = session, scorer
        self._posts, self._terms = map(session.cluster.ensure, ("posts", "terms"))
        if self._terms.partitions > 1:
            raise BrokerError(
                f"The topic {self._terms.name} has {self._terms.partitions} partitions. It needs "
                "one, which keeps its order the same for every restart: create it again."
            )
        self._setup = terms.describe(
            scorer.given_model, scorer.settings, scorer.identity, self._posts
        )
        self._position = offsets_in(scorer.positions, self._terms).get(0, 0)
        group = scorer_group(session.settings)
        self.agent = Agent(session, group, self._terms, self._handle, lambda: self._position)
        self._sightings, self._lag = Sightings(), Lag(0, 0.0)
        self._committed_at, self._covered_at_commit = 0.0, 0
        self._queries: tuple[object, bytes] = None, b""  # the trackers', and as they are reported
        self._warned, self._next = False, threading.Lock()
        with scorer.store.cursor() as cursor:
            counts = run_sql(cursor, "SELECT outcome, count FROM ingest").to_pylist()
            self._gaps = len(run_sql(cursor, "FROM gaps WHERE lost IS DISTINCT FROM 0"))
        self._outcomes: Counter[str] = Counter()
        for row in counts:
            self._outcomes[row["outcome"]] += row["count"]

    @contextmanager
    def running(self) -> Iterator[None]:
        """Score until the block ends, and then commit what was taken."""
        session, scorer = self._session, self._scorer
        with scorer.exclusive():
            self._ledger = Ledger(session, scorer, self._posts)
            scorer.subscribe(in_commit=Outputs(session, scorer).write, after_commit=self._count)
            scorer.behind(Backlog(*self._lag, settled=None))
        with closing(self._ledger), self.agent:
            with session.watching(self._look):
                yield
            self.agent.drain()
            if session.failure is None:
                scorer.commit()
                self._report()

    def commit_if_due(self) -> None:
        """Far behind, speed matters more than delay, and large commits cost less per post."""
        with self._scorer.exclusive():
            taken = sum(self._ledger.covered.values()) - self._covered_at_commit
            recent = time.monotonic() - self._committed_at < FILE_COMMIT_SECONDS
            if not (recent and taken < MOST_PENDING <= self._lag.records):
                self._scorer.commit_if_due()

    @contextmanager
    def _in_turn(self) -> Iterator[None]:
        """Locks are not fair, so a busy agent would keep the lag from being measured."""
        with ExitStack() as held:
            with self._next:
                held.enter_context(self._scorer.exclusive())
            yield

    def _handle(self, runs: list[Run]) -> None:
        for run in runs:
            for record in run.records:
                with self._in_turn():
                    self._take(record)
                    self._position = record.offset + 1
                    self._ledger.note({source_name(self._terms, 0): str(self._position)})
                    self.commit_if_due()

    def _take(self, record: Record) -> None:
        """A record that is passed over leaves a hole, which the ledger fills from `posts`."""
        try:
            theirs = msgspec.json.decode(record.key or b"", type=Setup)
            terms.check(msgspec.structs.replace(theirs, input=self._setup.input), self._setup)
            batch, spans = terms.decode(record.value or b"", self._scorer.identity.cipher)
        except (ValueError, BrokerError):
            if not self._warned:
                log.warning(
                    "Passing over records of %s that are damaged, or come from another release, "
                    "model or key. Their posts are read again, so none is lost.",
                    self._terms.name,
                )
            self._warned = True
        else:
            self._ledger.take(batch, spans)

    def _count(self, commit: Commit) -> None:
        self._committed_at = time.monotonic()
        self._covered_at_commit = sum(offsets_in(self._scorer.positions, self._posts).values())
        for (outcome, _), count in commit.receipt.passed.items():
            self._outcomes[outcome] += count
        for gap in commit.receipt.gaps:
            if gap.lost != 0:
                self._gaps += 1
                log.warning("Gap in %s: %s (%s records).", gap.source, gap.reason, gap.lost or "?")

    def _look(self) -> None:
        try:
            self._check()
            self._survey()
        except UnreachableError:
            self._scorer.behind(Backlog(*self._lag, settled=NEVER))  # let the silence show
            raise
        self._report()

    def _check(self) -> None:
        cluster, group = self._session.cluster, self.agent.group
        if self.agent.assigned == set() and len(cluster.members(group)) > 1:
            raise _taken(group)  # the two started at the same moment
        self._posts = cluster.confirm("posts", self._posts)
        cluster.confirm("terms", self._terms)

    def _survey(self) -> None:
        """Measure the lag, and fill the holes that no later batch will reveal."""
        cluster, scorer, ledger = self._session.cluster, self._scorer, self._ledger
        seen, clock = time.monotonic(), scorer.clock.now()
        starts, ends = cluster.starts(self._posts), cluster.ends(self._posts)
        # In this order: whatever the agents have committed is on `terms` before its end is read.
        sent = cluster.committed(text_group(cluster.settings, self._setup), "posts")
        (first,), (last,) = cluster.starts(self._terms), cluster.ends(self._terms)
        with self._in_turn():
            if max(self._position, first) >= last and not self._session.ending:
                for partition, (start, end) in enumerate(zip(starts, ends, strict=True)):
                    offset, _ = sent.get(partition, (0, ""))
                    ledger.catch_up(partition, max(start, min(offset, end)))
            covered = dict(enumerate(starts)) | ledger.covered
            self._lag = self._sightings.measure(seen, ends, covered, clock)
            scorer.behind(Backlog(*self._lag, self._sightings.settled))

    def _report(self) -> None:
        """Commit the durable offset to the group too, for `status` and for other lag monitors."""
        with self._in_turn():
            positions = self._scorer.positions
            covered = sum(offsets_in(positions, self._posts).values())
            outcomes = dict(self._outcomes)
        if (queries := self._scorer.queries) is not self._queries[0]:
            self._queries = queries, terms.seal_queries(queries, self._scorer.identity.cipher)
        figures = covered, self._lag.seconds, outcomes, self._gaps
        report = Report(self._setup, time.time(), *figures, self._queries[1])
        offset = offsets_in(positions, self._terms).get(0, 0)
        self.agent.commit({0: offset}, msgspec.json.encode(report).decode())
