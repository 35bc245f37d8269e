"""The database's one writer: it scores citizens, assigns topics and commits."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import pyarrow as pa

from ..models.accounts import lots
from ..models.model import Model
from ..models.succession import successor
from ..models.text import Tokens
from ..models.text.query import Query
from ..models.topics.topic import Posts
from ..schemas.arrays import Bools, Bytes, Keys, numbers
from ..schemas.batches import NO_ONE, PostBatch, Receipt
from ..schemas.errors import InputError, StoreError
from ..schemas.settings import Settings
from ..schemas.settings.trackers import TrackerSettings
from .admission import Admission
from .areas import Areas
from .clock import EventClock
from .editions import Editions
from .identity import key_path
from .posts import Scored, StoredPosts
from .results.periods import Bounds, Moment
from .stages import NOBODY, TermsBatch, TextStage
from .store import Store, forgetting, roster
from .store.citizens import Citizens
from .store.database import BULK_POSTS
from .store.editions import first_and_present, store_update
from .store.edits import edit_topics, undo_edit
from .store.receipts import Receipts
from .store.removal import remove_accounts, remove_posts
from .store.retention import Retention
from .store.setup import prepare
from .store.topics import StoredTopics
from .store.words import WordCounts
from .trackers import Trackers

MOST_PENDING = 245_760  # posts: two of DuckDB's row groups, which bypass its log
FILE_COMMIT_SECONDS = 2.0
IDLE_COMMIT_SECONDS = 1.0
POSTED = "POST /api/posts"  # the input that `submit` stands for


class Backlog(NamedTuple):
    """What a runner knows to be waiting for the scorer."""

    records: int
    seconds: float  # that the oldest has waited
    settled: int | None  # the event time up to which nothing waits; `None` if there is none yet


@dataclass(frozen=True)
class Commit:
    """What a transaction holds."""

    store: Store
    batches: list[Scored]
    receipt: Receipt  # `passed` counts every record, whatever became of it
    now: int | None  # the event clock, in microseconds; `None` before it has started
    live: bool
    final: bool  # the input has ended
    backlog: Backlog | None
    returned_to: int | None  # where the clock went back to, if stray dates had led it on
    provisional: bool = False  # an edition that knows these posts will soon rescore them


Hook = Callable[[Commit], object]


class _Subscriber(NamedTuple):
    in_commit: Hook | None
    after_commit: Hook | None


class Scorer:
    """Takes batches with `add`, and makes them durable with `commit`. Any thread may call it.

    After a failure memory is ahead of the database, so the scorer refuses further work: open a
    new one.
    """

    def __init__(
        self, db: Path, model: Model | None, settings: Settings, *, live: bool = False
    ) -> None:
        self.given_model, self.live = model, live
        self.outcomes: Counter[tuple[str, str]] = Counter()  # committed since it was opened
        files = (db, key_path(settings.store, db.resolve()))
        self._made = [path for path in files if path and not path.exists()]
        self.store = Store(db, settings.store)
        try:
            self.settings, self.identity = prepare(self.store, model, settings)
            self._restore()
            if "trackers" in settings.model_fields_set:
                self._trackers.save(settings.trackers, True, self.model)
        except BaseException:
            self.store.close()
            self._leave_nothing()
            raise
        self._lock = threading.RLock()
        self._failure: BaseException | None = None
        self._subscribers: list[_Subscriber] = []
        self._backlog: Backlog | None = None
        self._open_ended = live
        self._own_stage: TextStage | None = None
        self._pending: list[Scored] = []
        self._pending_records = 0
        self._unannounced: Commit | None = None
        self._begun_at, self._commits_took = time.monotonic(), deque([0.0, 0.0], 2)

    def _restore(self) -> None:
        """Each part holds its tables' hot state in memory, and writes it at a commit."""
        store, settings = self.store, self.settings
        first, model = first_and_present(store, self.given_model)
        self.model = model
        settings.exempt(model.roster.accounts if model else ())
        self.clock = EventClock(store.facts, live=self.live)
        self._receipts = Receipts(store)
        self.positions = self._receipts.positions  # of each source, at the last commit
        self._admission = Admission(store, settings.store.duplicate_horizon)
        cipher = self.identity.cipher
        self._posts = StoredPosts(store, model, settings, cipher)
        self._citizens = Citizens(store, model)
        self._editions = Editions(store, model, settings, cipher, self._posts, self._citizens)
        self._areas = Areas(store, first, model, settings)
        self._topics = StoredTopics(store, first, settings, cipher)
        self._words = WordCounts(store, self._topics.spellings)
        self._trackers = Trackers(store, cipher)
        self._retention = Retention(store, settings.store, self._citizens, self.clock)
        if len(people := forgetting.listed(store)):  # a backup has been restored
            with store.transaction():
                forgetting.blank_rejects(store)
            self._forget(people)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self.close()
        if failure and not self.outcomes and not self._unannounced:
            self._leave_nothing()

    def _leave_nothing(self) -> None:
        """A new database that holds no record would only tie a retry to these settings."""
        for path in self._made if self.store.is_new else ():
            path.unlink(missing_ok=True)

    def text_stage(self, last: TextStage | None = None) -> TextStage:
        """A stage for the model and edition in force: the `last` one, if its model still is."""
        weigher = self._editions.weigher
        if last is None or last.model is not weigher.model:
            last = TextStage(weigher.model, self.settings, self.identity)
        last.weigher, last.matches.queries = weigher, self.queries
        return last

    @property
    def queries(self) -> Sequence[Query]:
        """The trackers', for text stages. It matches a batch itself if its stage had others."""
        return self._trackers.queries

    def subscribe(
        self, *, in_commit: Hook | None = None, after_commit: Hook | None = None
    ) -> Callable[[], None]:
        """Hear of each commit, until the function that this returns is called.

        `in_commit` runs inside the transaction: what it writes commits with the posts, and if it
        raises, nothing does. `after_commit` runs once the commit is durable.
        """
        with self.exclusive():
            self._subscribers.append(subscriber := _Subscriber(in_commit, after_commit))
        return partial(self._subscribers.remove, subscriber)

    def set_live(self, live: bool) -> None:
        """For a pipe, which shows only as it goes whether it is live."""
        self.live = self.clock.live = live
        self._open_ended |= live

    def listen(self, source: str, *, if_used_before: bool = False) -> None:
        """Say that an input is open whose posts are lost while no run listens to it."""
        with self.exclusive():
            if not if_used_before or source in self.store.facts.get("listened", ()):
                self._receipts.listen(source)
                if self._receipts.pending.gaps:
                    self.commit()

    def behind(self, backlog: Backlog) -> None:
        """Say what is waiting. Later commits report it, and close no window that it may fill."""
        self._backlog = backlog

    def add(self, batch: TermsBatch) -> None:
        with self.exclusive():
            receipt, pending = batch.receipt, self._receipts.pending
            pending.merge(receipt)
            self._pending_records += len(batch.posts) + len(batch.notices) + len(receipt.rejects)
            if not len(batch.posts) and not len(batch.notices):
                return
            made_with = batch.model or self.given_model
            if self.model and made_with and made_with is not self.model:
                batch = batch.under(self.model, made_with, self.identity)
            if batch.edition is not (weigher := self._editions.weigher).edition:
                batch = replace(batch, posts=weigher(batch.posts, batch.tokens))
            admitted = self._admission(batch)
            pending.passed += admitted.outcomes
            if admitted.follows:
                times, places = admitted.posts["created_at"], admitted.follows["after_posts"]
                self._citizens.follow(
                    admitted.follows, self.clock.at(numbers(times), numbers(places))
                )
            if admitted.wanted.any():
                posts = _filtered(admitted.posts, admitted.wanted)
                self._score(
                    posts,
                    batch.tokens.filter(admitted.wanted),
                    _filtered(batch.originals, admitted.wanted),
                )

    def _score(self, posts: pa.Table, tokens: Tokens, originals: pa.Table) -> None:
        times = numbers(posts["created_at"])
        self.clock.observe(times)
        self._retention.observe(times)
        standing = self._citizens.add(_filtered(posts, numbers(posts["politician"]) == NOBODY))
        verdict = self._areas.verdict(posts, tokens)
        batch = Posts(tokens, times, verdict, _voices(posts, originals["text"]), originals["text"])
        topics = self._topics.sampler.assign(batch)
        areas = self._areas.of(verdict, topics.topic)
        scored = self._posts.build(posts, tokens, topics, areas, standing, originals)
        self._words.add(scored.posts, self._posts.sides(scored.posts), batch)
        self._trackers.add(posts, tokens)
        self._pending.append(scored)

    def commit_if_due(self) -> None:
        """Call this after each batch, and a few times a second while there are none."""
        if not self.live:
            wait = FILE_COMMIT_SECONDS + self._commits_took[-1]
        elif self._pending_records or self._editions.unfinished:
            # While commits are slow they come less often, so that they leave time for scoring.
            usual = min(self._commits_took)
            wait = max(self.settings.store.commit_seconds, usual + min(usual, FILE_COMMIT_SECONDS))
        else:
            wait = IDLE_COMMIT_SECONDS
        with self.exclusive():
            if self.store.settled:
                self._announce()
            due = time.monotonic() - self._begun_at >= wait and self.store.settled
            if not self._open_ended and (rung := self._editions.rung(self._posts.serial)):
                self._renew(rung)
            elif due or self._pending_records >= MOST_PENDING:
                # Scoring needs no database, so it goes on while a large commit reaches the disk.
                self._begin_commit(wait=self._pending_records < BULK_POSTS)

    def commit(self, *, final: bool = False) -> Commit:
        """Write posts, state, aggregates and source positions in one transaction."""
        with self.exclusive():
            if final:
                self._renew(self._posts.serial)
            return self._begin_commit(final=final)

    def _renew(self, before: int) -> None:
        """Commit, then learn an edition from the posts before this serial, and rescore by it."""
        if self._editions.may_learn(before):
            self._begin_commit()
            self._editions.learn(before)
        while self._editions.unfinished:
            self._begin_commit()

    def _begin_commit(self, *, wait: bool = True, final: bool = False) -> Commit:
        self._announce()
        self._begun_at = time.monotonic()
        if not final and (self._pending_records or not self._editions.unfinished):
            self.store.expect(self._pending_records)
        batches, self._pending, self._pending_records = self._pending, [], 0
        with self.store.transaction(wait=wait):
            commit = self._write(batches, final)
        self._unannounced = commit
        self._commits_took.append(time.monotonic() - self._begun_at)
        if wait:
            self._announce()
            self.store.checkpoint_if_due()
        return commit

    def _write(self, batches: list[Scored], final: bool) -> Commit:
        """The six steps of a commit."""
        store = self.store
        if final:
            self.clock.end()
        if batches or final:
            store.remember(**self.clock.facts())
        returned_to, self.clock.returned_to = self.clock.returned_to, None

        # 1. The new posts, their matches and links, the word counts, and the sampler's state.
        added = self._posts.write(batches)
        self._trackers.write(added)
        self._citizens.write_links()
        if added:
            self._words.write()
        if added or not store.facts["posts"]:
            self._areas.write()
            self._topics.write()

        # 2. Deletions and edits.
        removals = self._admission.write()
        removed = remove_posts(store, removals, self.settings.store.duplicate_horizon)
        removed += remove_accounts(store, removals)
        self._citizens.take_out(removals, removed)

        # 3. A new edition's rescoring, the citizens who changed, and the per-minute sums.
        self._editions.write(self._now(), self._open_ended and not final)
        self._citizens.write()
        self._posts.minutes.count(added, removed)
        self._trackers.stored.take_out(removed)

        # 4. The account of records, and each source's position.
        receipt = self._receipts.write()

        # 5. Whatever subscribers write: alert state, the outbox, Kafka's outputs.
        about = self._now(), self.live, final, self._backlog, returned_to
        commit = Commit(store, batches, receipt, *about, self._editions.awaited and not final)
        for subscriber in self._subscribers:
            if subscriber.in_commit:
                subscriber.in_commit(commit)

        # 6. Expiry, and the erasing of deleted posts' terms.
        self._retention.apply(commit.now)
        self._posts.terms.purge(now=final or removals.forgets)
        return commit

    def _now(self) -> int | None:
        now = self.clock.now()
        if now is None or self._backlog is None:
            return now
        return self._backlog.settled and min(now, self._backlog.settled)

    def _announce(self) -> None:
        """Once the last commit is durable, count it and tell the subscribers."""
        if commit := self._unannounced:
            self.store.settle()
            self._unannounced = None
            self.outcomes += commit.receipt.passed
            self.positions = self._receipts.positions
            for subscriber in self._subscribers:
                if subscriber.after_commit:
                    subscriber.after_commit(commit)
            self._open_ended |= commit.final  # whatever follows the input is posted live
            if self._open_ended and not commit.final:
                self._editions.learn_if_due(commit.now)

    def submit(self, batch: PostBatch) -> Counter[tuple[str, str]]:
        """Score a batch from outside the source; returns its outcomes once they are durable."""
        with self.exclusive():
            self._own_stage = self.text_stage(self._own_stage)
            self._receipts.listen(POSTED)
            earlier = self._receipts.pending
            before = earlier.passed + Counter(("rejected", r.reason) for r in earlier.rejects)
            self.add(self._own_stage(batch))
            return self.commit().receipt.passed - before

    def forget(self, author: str) -> int:
        """Remove a person at once, and keep their later posts out. Returns the posts removed."""
        with self.exclusive():
            self.commit()
            posts = forgetting.enlist(self.store, self.identity, author)
            self._forget(forgetting.listed(self.store), author)
            self.commit()
            return posts

    def _forget(self, people: Keys, *names: str) -> None:
        self._admission.forget(people, names)
        self.store.remember(bytes_of_forgotten=self.store.keeps_people)

    def update(self, path: str) -> int:
        """Go on with the model in this file. Returns the number of the edition in force."""
        if self.model is None:
            raise InputError("This database was started without a model. Choose another --db.")
        given = Model.load(path)
        with self._lock:  # not `exclusive`, since a model that is refused must not stop the run
            model = successor(self.model, given)
            with self.exclusive():
                return self._go_on_with(model, given.fingerprint)

    def _go_on_with(self, model: Model, fingerprint: str) -> int:
        store = self.store
        self.commit()
        while self._editions.rescoring:
            self._begin_commit()
        with store.transaction():
            store_update(store, model, fingerprint)
            roster.describe(store, model)
            before, after = roster.refile(store, model, self.identity)
            self._posts.adopt(model)
            self._posts.minutes.count([after], [before])
            accounts = roster.account_table(model, self.identity)
            self._citizens.adopt(model, numbers(accounts["author"]))
            self._editions.start_over(model, self._now())
            self._citizens.write()
            self._trackers.stored.refile(before, after)
            parts = self._topics, self._posts, self._words
            self._areas.adopt(model, *parts, self.identity.cipher)
        self.model = model
        self.settings.exempt(model.roster.accounts)
        if not self.live:
            self._renew(self._posts.serial)
        self.commit()
        return int(store.facts["edition"])

    def edit_topics(
        self, action: str, topic: int, other: int | None = None, label: str | None = None
    ) -> dict[str, Any]:
        with self.exclusive():
            return edit_topics(self.store, action, topic, other, label)

    def undo_edit(self, edit: int | None = None) -> dict[str, Any]:
        with self.exclusive():
            return undo_edit(self.store, edit)

    def track(self, name: str, query: str, group: str | None = None) -> dict[str, Any]:
        """Save a tracker, or change it. Returns its row of the view `trackers`."""
        self.save_trackers({name: TrackerSettings(query=query, group=group)})
        with self.exclusive():
            return self._trackers.describe(name)

    def save_trackers(
        self, wanted: Mapping[str, TrackerSettings], configured: bool = False
    ) -> None:
        """Scoring goes on while the past is searched. See `Trackers.prepare`."""
        with closing(self.store.cursor()) as cursor:
            change = self._trackers.prepare(cursor, wanted, configured, self.model)
        with self.exclusive():
            self.commit()
            self._trackers.apply(change)

    def tracker_words(self, names: list[str], since: Moment, until: Moment) -> list[dict[str, Any]]:
        """For another process, which may lack the key. Scoring goes on meanwhile."""
        from .results.evidence import read_tracker_words

        with closing(self.store.cursor()) as cursor:
            return read_tracker_words(cursor, self.identity.cipher, names, Bounds.of(since, until))

    def untrack(self, name: str) -> None:
        with self.exclusive():
            self.commit()
            self._trackers.remove(name)

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Hold off other threads, for instance around a `store.transaction` of one's own."""
        with self._lock:
            if self._failure is not None:
                raise StoreError(f"The run has stopped: {self._failure}") from self._failure
            try:
                yield
            except InputError:  # a refused request, which has changed nothing
                raise
            except BaseException as error:
                self._failure = error
                raise

    def close(self) -> None:
        """Let go of the database. What was added since the last commit is dropped."""
        with self._lock:
            try:
                if self._failure is None and not self._pending:
                    self._retention.close()
            finally:
                self._editions.close()
                self._failure = self._failure or StoreError("the database is closed.")
                self.store.close()


def _voices(posts: pa.Table, texts: pa.ChunkedArray) -> Bytes:
    """For stories and spellings. Without an author, each distinct text is a voice."""
    voices: Bytes = numbers(posts["lot"])
    if (unsigned := numbers(posts["author"]) == NO_ONE).any():
        voices = voices.copy()
        voices[unsigned] = lots(texts.filter(unsigned))
    return voices


def _filtered(rows: pa.Table, wanted: Bools) -> pa.Table:
    return rows if wanted.all() else rows.filter(wanted)
