"""When a run renews its lexicon, and how everybody is then rescored.

A new edition scores new posts at once. The earlier ones follow in slices, a commit for each, so
that ingest never waits long. Citizens' sums always equal those of their posts' rows, so a deletion
or a crash can come at any point.
"""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..models.ideology import editions
from ..models.ideology.editions import Edition
from ..models.ideology.lexicon import Lexicon
from ..models.ideology.scale import UNIT
from ..models.model import Model
from ..schemas.arrays import Floats, Ints, numbers, with_columns
from ..schemas.settings import Settings
from .clock import MINUTE
from .identity import Cipher
from .posts import StoredPosts
from .processor import make_way, usable_cores
from .results.sql import asking
from .store import Store
from .store import editions as stored
from .store.citizens import Citizens, Standing
from .store.files import Connection
from .store.terms import (
    MOST_SAMPLED,
    count_terms,
    first_with_terms,
    read_samples,
    read_terms,
    without_terms,
)
from .weighing import Weigher

MIN_POSTS = 1_000  # for any edition, and between live ones
# A file is read in seconds, so its editions come at fixed counts of posts, and not many.
FIRST_ON_FILES, FILE_GROWTH = 50_000, 100
LIVE_GROWTH = 2
LIVE_SLICE, FILE_SLICE = 150_000, 1_000_000  # posts rescored in one commit
RESPITE = 3  # times as long as a live edition took, before the next is begun

_RESCORED = "author, politician, terms, weight, profile"

log = logging.getLogger(__name__)


class Attempt(NamedTuple):
    """An edition learned from the posts before the serial `before`, if they gave a fit one."""

    edition: Edition | None
    before: int
    rows: int  # of posts, as a way to notice deletions


class Editions:
    def __init__(
        self,
        store: Store,
        model: Model | None,
        settings: Settings,
        cipher: Cipher,
        posts: StoredPosts,
        citizens: Citizens,
    ) -> None:
        self._store, self._model, self._cipher = store, model, cipher
        self._posts, self._citizens = posts, citizens
        self._interval = settings.ideology.edition_minutes * MINUTE
        self._horizon = settings.store.terms_horizon
        self._renews = bool(model and model.usage) and not store.facts["frozen"]
        self.weigher = Weigher(model, stored.stored_edition(asking(store.durable)))
        self._learner = ThreadPoolExecutor(1, "edition", make_way)
        self._learning: Future[Attempt] | None = None
        self._learned: Attempt | None = None
        self._begun = self._rest_until = 0.0
        self.awaited = False
        self._scores_before: Floats | None = None

    @property
    def rescoring(self) -> bool:
        return self._store.facts.get("to_rescore") is not None

    @property
    def unfinished(self) -> bool:
        """Whether the next commit has an edition to adopt, or posts to rescore."""
        return self.rescoring or bool(self._learned or (self._learning and self._learning.done()))

    # When

    def rung(self, posts: int) -> int | None:
        """On files: the count of posts at which an edition is due, if so many have passed it."""
        rung = following = FIRST_ON_FILES
        while following <= posts:
            rung, following = (
                following,
                following + min((FILE_GROWTH - 1) * following, self._horizon),
            )
        return rung if self._tried < rung <= posts and self.may_learn(rung) else None

    @property
    def _tried(self) -> int:
        return int(self._store.facts.get("tried_before", 0))

    def may_learn(self, before: int) -> bool:
        """A few posts more than a million change nothing, and a restart should not wait for it."""
        few = self._tried > MOST_SAMPLED and before < self._tried + MIN_POSTS
        return self._renews and before >= MIN_POSTS and not few

    def learn(self, before: int) -> None:
        """Learn from the posts before this serial, here and now. The next commit adopts it."""
        if self._learning:  # it saw fewer posts
            self._learning.exception()
            self._learning = None
        attempted = self._tried, self._store.facts.get("tried_rows")
        with _spreading() as spread:
            self._learned = self._attempt(self._store.personal, before, attempted, spread)

    def learn_if_due(self, now: int | None) -> None:
        """On live input: learn on another thread, once there are enough posts or it is time."""
        facts = self._store.facts
        posts, waited = facts["posts"], (now or 0) - (facts.get("tried_at") or 0)
        ready = self._renews and not (self._learning or self.rescoring)
        due = posts >= LIVE_GROWTH * self._tried or waited >= self._interval
        if (
            ready
            and due
            and posts >= self._tried + MIN_POSTS
            and time.monotonic() > self._rest_until
        ):
            self._begun, cursor = time.monotonic(), self._store.cursor()
            self._learning = self._learner.submit(self._attempt, cursor, posts, None, map)
            self._learning.add_done_callback(lambda _: cursor.close())

    def _attempt(
        self, connection: Connection, before: int, attempted: object, spread: Callable[..., Any]
    ) -> Attempt:
        model, rows = self._model, count_terms(connection, before)
        assert model and model.lexicon and model.usage
        if rows < MIN_POSTS or (before, rows) == attempted:
            return Attempt(None, before, rows)
        politicians, citizens = read_samples(connection, self._cipher, before, model.usage.until)
        citizens, fitted = (
            citizens._replace(spread=spread),
            (model.lexicon, model.usage, model.roster),
        )
        return Attempt(editions.learn(*fitted, politicians, citizens, model.spectrum), before, rows)

    # In a commit

    def write(self, now: int | None, live: bool) -> None:
        """Adopt what has been learned, and rescore a slice."""
        # In a long file the edition in force may be days old, and the next is seconds away.
        self.awaited = self._renews and self._tried > 0 and not (live or self.unfinished)
        if self._learning and self._learning.done():
            learning, self._learning = self._learning, None
            if failure := learning.exception():  # the edition in force is still sound
                log.error("No edition could be learned: %s", failure, exc_info=failure)
            self._learned = (
                Attempt(None, self._store.facts["posts"], 0) if failure else learning.result()
            )
            self._rest_until = time.monotonic() + RESPITE * (time.monotonic() - self._begun)
        if attempt := self._learned:
            self._learned = None
            self._store.remember(tried_before=attempt.before, tried_rows=attempt.rows, tried_at=now)
            if attempt.edition and not _same(attempt.edition, self.weigher.edition):
                self._adopt(attempt.edition, now)
        if self.rescoring:
            self._rescore(LIVE_SLICE if live else FILE_SLICE)

    def start_over(self, model: Model, now: int | None) -> None:
        """Go back to a model's own lexicon, because that model is new."""
        previous, scale = self._lexicon, self._model and self._model.lexicon
        self._model, self._learning, self._learned = model, None, None
        self._renews = bool(model.usage) and not self._store.facts["frozen"]
        self._store.remember(tried_before=0, tried_at=None)
        self._adopt(None, now, previous)
        if not model.lexicon:
            self._store.remember(to_rescore=None)
        elif scale:  # posts whose terms are gone keep their place, on the new lexicon's curve
            ends = np.array([-1.0, 0.0, 1.0])
            old, new = scale.rate_at(ends), model.lexicon.rate_at(ends)
            stretch = np.ptp(new) / np.ptp(old)

            def converted(terms: Ints, weight: Ints) -> Ints:
                shift = (new[1] - stretch * old[1]) * UNIT * terms
                return np.asarray(np.rint(stretch * weight + shift), np.int64)

            self._citizens.convert_sealed(converted)
            for posts in without_terms(self._store.personal, _RESCORED, FILE_SLICE):
                terms = numbers(posts["terms"]).astype(np.int64)
                moved = with_columns(posts, {"weight": converted(terms, numbers(posts["weight"]))})
                self._posts.rescore([self._moved(posts, moved)])

    @property
    def _lexicon(self) -> Lexicon | None:
        return self._model.with_edition(self.weigher.edition).lexicon if self._model else None

    def _adopt(self, edition: Edition | None, now: int | None, old: Lexicon | None = None) -> None:
        assert self._model
        old, self.weigher = old or self._lexicon, Weigher(self._model, edition)
        stored.store_edition(self._store, edition)
        stored.record_edition(self._store, self._model, edition, old, now)
        posts = self._store.facts["posts"]
        first, facts = first_with_terms(self._store.personal, posts), self._store.facts
        self._store.remember(to_rescore=[first, posts])
        if first:  # older posts keep an earlier scale, and no alert may compare across that
            reaches = [reach for reach in facts.get("rescored_from", ()) if reach[1] < first]
            self._store.remember(rescored_from=[*reaches, [facts["edition"], first]])
        self._citizens.break_off_rescoring()
        self._scores_before = self._citizens.some_scores()
        log.info("Edition %d of the lexicon is in force.", self._store.facts["edition"])

    def _rescore(self, most: int) -> None:
        store = self._store
        (first, known), end = store.facts["to_rescore"], store.facts["posts"]
        most += end - known  # posts that came meanwhile have a `standing` from both editions
        where = f"serial >= {first} AND serial < {min(first + most, end)}"
        if first_with_terms(store.personal, end) > first:  # the horizon has overtaken it
            self._citizens.break_off_rescoring()
        found = read_terms(store.personal, self._cipher, where, _RESCORED)
        with _spreading() as spread:
            pairs = spread(lambda block: (block[0], self.weigher(*block)), found)
            self._posts.rescore(starmap(self._moved, pairs))
        store.remember(to_rescore=[first + most, end] if first + most < end else None)
        if not self.rescoring:
            self._citizens.break_off_rescoring()
            if (before := self._scores_before) is not None:
                stored.record_moves(store, before, self._citizens.some_scores()[: len(before)])

    def _moved(self, old: pa.Table, new: pa.Table) -> tuple[pa.Table, Standing]:
        return new, self._citizens.rescore(old, new)

    def close(self) -> None:
        self._learner.shutdown()


@contextmanager
def _spreading() -> Iterator[Callable[..., Any]]:
    """A `map` that uses all cores."""
    with ThreadPoolExecutor(cores := usable_cores()) as pool:
        yield pool.map if cores > 1 else map


def _same(edition: Edition, other: Edition | None) -> bool:
    return other is not None and stored.fingerprint(edition) == stored.fingerprint(other)
