"""The rules inside a run's transactions."""

from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace

from msgspec import json

from ...schemas.alerts import Alert
from ...schemas.errors import SettingsError
from ...schemas.settings.alerts import AlertSettings
from ...schemas.settings.store import StoreSettings
from ..clock import DAY, HOUR, MINUTE, SECOND, wall_time
from ..results.cells import no_cells, widened
from ..results.parties import find_axis
from ..results.sql import asking
from ..results.timeline import feed_start
from ..scorer import Commit, Scorer
from ..store import Store
from ..store.alerts import StoredAlerts, snapshot
from .arrival import LagMeter, Patience
from .episodes import REOPENED
from .judge import Judge, State
from .recent import RecentPosts
from .review import Review, gauge_for
from .tracker_rules import Pasts
from .wording import alerts_for

MANY_POSTS = 200_000  # in a review's windows and their baseline: it would hold up a live commit


class Aside:
    """A review on a thread of its own, which sees the database as its commit left it.

    The judge is its own until it is done, so the commits that pass meanwhile are `missed`.
    """

    def __init__(self, review: Review) -> None:
        self.review = review
        self.missed: list[Commit] = []
        self._alerts: Future[list[Alert]] | None = None

    def alerts(self, store: Store) -> Future[list[Alert]]:
        """The first call starts it, and must come before another transaction has ended."""
        if self._alerts is None:
            cursor, thread = snapshot(store), ThreadPoolExecutor(1, "alerts")
            self._alerts = thread.submit(self.review, asking(cursor), asking(cursor))
            self._alerts.add_done_callback(lambda _: cursor.close())
            thread.shutdown(wait=False)
        return self._alerts

    def wait(self) -> None:
        wait([self._alerts] if self._alerts else [])

    def all_missed(self) -> Commit:
        returns = [commit.returned_to for commit in self.missed if commit.returned_to is not None]
        batches = [batch for commit in self.missed for batch in commit.batches]
        return replace(self.missed[-1], batches=batches, returned_to=min(returns, default=None))


class Watch:
    """Call it from a hook. It stores alerts and its own state, and returns the notifications."""

    def __init__(self, scorer: Scorer) -> None:
        self._store, self._clock = scorer.store, scorer.clock
        self._rows_last = rows_last(scorer.settings.store, scorer.settings.alerts)
        # Only `durable` sees the sums of this transaction, and only `personal` its posts.
        self._ask, self._ask_people = asking(self._store.durable), asking(self._store.personal)
        self._stored = stored = StoredAlerts(self._store)
        state = json.decode(stored.state, type=State, dec_hook=_alert) if stored.state else None
        cells = no_cells() if stored.cells is None else widened(stored.cells)
        settings = scorer.settings.alerts
        self._judge = judge = Judge(settings, state, cells, find_axis(self._ask, settings.axis))
        judge.state.format_1_until = self._store.facts.get("format_1_until")
        self._recent, self._pasts = RecentPosts(judge.width), Pasts(settings)
        if judge.rules:
            due = judge.due(self._clock.reached or 0)
            self._recent.recall(self._store, scorer.identity.cipher, judge.placed, due)
        self._lag, self._patience = LagMeter(), Patience()
        self._aside: Aside | None = None

    def __call__(self, commit: Commit) -> list[Alert]:
        alerts: list[Alert] = []
        if aside := self._aside:
            aside.missed.append(commit)
            found = aside.alerts(self._store)
            if commit.live and not (commit.final or found.done()):
                return []
            alerts, commit, self._aside = found.result(), aside.all_missed(), None
            for write in aside.review.writes:
                write()
        judge, state = self._judge, self._judge.state
        if not (judge.rules or state.episodes or state.notifications.waiting or aside):
            return []
        wall = wall_time()
        self._hear(commit, wall)
        until = max(self._due(commit), judge.since)
        waiting = commit.provisional and self._rows_last
        changed = self._follow_editions(waiting) or aside is not None
        rescales = not (
            state.origin is None or state.measured or waiting or self._store.facts.get("to_rescore")
        )
        if not (state.measured or rescales):
            waiting |= bool(state.put_off or state.fired or state.resolved)
        # What a file's windows raise waits for the next edition, so they are measured only then.
        if waiting and not commit.live and self._recent.has_room(judge.since):
            if commit.provisional and until > judge.since:
                changed, state.put_off = True, (state.edition, until * judge.width)
        elif rescales or until > judge.since:
            parts = judge, self._recent, self._pasts, dict(self._store.facts)
            archive = None if self._rows_last else self._stored
            review = Review(*parts, archive, until, rescales, waiting)
            if commit.live and not commit.final and self._is_long(review, wall):
                self._aside = Aside(review)
            else:
                alerts, changed = alerts + review(self._ask, self._ask_people), True
                for write in review.writes:
                    write()
        self._recent.tidy(judge.placed, until)
        if commit.live and (lag := self._lag.read(commit, wall)):
            alerts += alerts_for(judge.lagging(wall, *lag), judge, {}, {})
        judged = judge.placed * judge.width if waiting else state.judged
        due = state.notifications.take(None if commit.final else judged)
        if changed or alerts or due:
            self._stored.write(alerts, json.encode(state, enc_hook=Alert.model_dump), judge.cells)
        return due

    def committed(self) -> None:
        """Call this after each commit. A review must not see an update that follows its own."""
        if self._aside:
            self._aside.alerts(self._store)

    def configure(self, settings: AlertSettings) -> None:
        """Apply other rules from the next commit on."""
        if self._aside:
            wait([self._aside.alerts(self._store)])
        earlier = self._judge
        axis = find_axis(asking(self._store.durable), settings.axis)  # after any checkpoint
        self._judge, self._pasts = (
            Judge(settings, earlier.state, earlier.cells, axis),
            Pasts(settings),
        )
        if self._judge.width != earlier.width:
            self._recent = RecentPosts(self._judge.width)

    def close(self) -> None:
        """What a review has found since the last commit is found again by the next run."""
        if self._aside:
            self._aside.wait()

    def _hear(self, commit: Commit, wall: int) -> None:
        judge, reached = self._judge, self._clock.reached or 0
        self._recent.add(commit.batches)
        if commit.returned_to is not None:
            judge.go_back(commit.returned_to)
        if commit.live and (late := self._patience.hear(commit, judge, reached, wall)) is not None:
            judge.reopen(late)

    def _is_long(self, review: Review, wall: int) -> bool:
        """Whether it is worth a thread, and its rows will outlast this commit."""
        judge = self._judge
        gauge = gauge_for(self._ask_people, judge, review.facts)
        first = judge.compared_with(judge.placed)
        lasting = self._rows_last or judge.since * judge.width > wall - REOPENED
        return lasting and gauge.count(first, review.until) >= MANY_POSTS

    def _due(self, commit: Commit) -> int:
        judge = self._judge
        if commit.now is None:
            return judge.since
        if judge.state.origin is None:
            judge.begin(feed_start(self._ask_people, self._ask, commit.live) or commit.now)
        if commit.live and not commit.final:
            return self._patience.due(judge, commit.now, self._clock.reached or 0)
        return judge.due(commit.now, self._clock.recent.tolist() if commit.final else None)

    def _follow_editions(self, waiting: bool) -> bool:
        """Have the shifts wait for a new scale. Returns whether there is one."""
        state, edition = self._judge.state, self._store.facts.get("edition")
        if state.origin is None:
            return False
        of_format_1 = not state.measured and state.held is None  # which measured otherwise
        if (switched := state.edition != edition or of_format_1) or waiting:
            self._judge.hold(edition)
        return switched


def rows_last(store: StoreSettings, alerts: AlertSettings) -> bool:
    """Whether the posts' rows stay for good. They must at least outlast their window."""
    kept = (
        HOUR if store.identities == "none" else store.retention_days and store.retention_days * DAY
    )
    if kept and alerts.window_minutes * MINUTE + alerts.lateness_seconds * SECOND > kept + MINUTE:
        raise SettingsError(
            f"Posts are kept for {kept / MINUTE:.0f} minutes, which is less than an alert window "
            "and its lateness. Lower alerts.window_minutes or alerts.lateness_seconds."
        )
    return not kept


def _alert(kind: type[Alert], fields: object) -> Alert:
    return kind.model_validate(fields)
