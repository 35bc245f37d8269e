"""Ties the rules and the outbox to a scorer, and delivers to each destination on its own thread."""

import logging
import math
import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from ...schemas.alerts import Alert
from ...schemas.errors import StoreError
from ...schemas.settings import Settings
from ...streaming.alerts.watch import Watch, rows_last
from ...streaming.results.parties import find_axis
from ...streaming.results.sql import asking
from ...streaming.scorer import Commit, Scorer
from ...streaming.store.alerts import Letter, Outbox
from .channels import Channel, DeliveryError, open_channels, reason

FIRST_WAIT_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 60.0
PATIENCE = 4  # failures, after which a letter no longer holds up those behind it

log = logging.getLogger(__name__)


class Courier:
    """Sends letters in order, and tries again with growing pauses. It never gives one up."""

    def __init__(self, name: str, send: Channel, accept: Callable[[Letter], None]) -> None:
        self._name, self._send, self._accept = name, send, accept
        self._letters: dict[int, Letter] = {}
        self._failures: Counter[int] = Counter()
        self._changed = threading.Condition()
        self._pause = 0.0
        self._barred_until = 0.0  # by the receiver's own wish
        self._stopped = False
        threading.Thread(target=self._work, name=f"alerts to {name}", daemon=True).start()

    def take(self, letters: Iterable[Letter]) -> None:
        with self._changed:
            self._letters |= {x.serial: x for x in letters if x.destination == self._name}
            self._changed.notify_all()

    def redirect(self, send: Channel | None) -> None:
        """Begin afresh with this destination. With none, the letters wait for one."""
        with self._changed:
            self._send = send or self._send
            self._pause, self._barred_until = 0.0, 0.0 if send else math.inf
            self._changed.notify_all()

    def hurry(self) -> None:
        """Cut a long pause short."""
        with self._changed:
            self._pause = 0.0
            self._changed.notify_all()

    def stop(self, seconds: float) -> int:
        """Wait this long at most for the letters to go. Returns how many are left."""
        end = time.monotonic() + seconds
        with self._changed:
            try:
                self._changed.wait_for(
                    lambda: not self._letters or self._barred_until > end, seconds
                )
            finally:
                self._stopped = True
                self._changed.notify_all()
            return len(self._letters)

    def _work(self) -> None:
        while letters := self._due():
            refused: set[str] = set()
            for letter in letters:
                # An alert's end must not overtake its beginning.
                if self._stopped or self._barred > 0:
                    break
                if letter.alert.id in refused or self._delivered(letter):
                    continue
                refused.add(letter.alert.id)
                if self._failures[letter.serial] <= PATIENCE:
                    break
            longer = min(max(2 * self._pause, FIRST_WAIT_SECONDS), LONGEST_WAIT_SECONDS)
            self._pause = longer if refused else 0.0

    @property
    def _barred(self) -> float:
        return self._barred_until - time.monotonic()

    def _due(self) -> list[Letter]:
        with self._changed:
            pause = self._pause * random.uniform(0.75, 1)
            self._changed.wait_for(lambda: self._stopped or not self._pause, pause)
            while not self._stopped and (self._barred > 0 or not self._letters):
                self._changed.wait(self._barred if 0 < self._barred < math.inf else None)
            return [] if self._stopped else [*self._letters.values()]

    def _delivered(self, letter: Letter) -> bool:
        send = self._send
        try:
            send(letter.alert)
        except Exception as error:
            self._failures[letter.serial] += 1
            wait = error.wait if isinstance(error, DeliveryError) else 0
            with self._changed:
                if send is self._send:
                    self._barred_until = max(self._barred_until, time.monotonic() + wait)
                    self._changed.notify_all()
            if wait == math.inf:
                log.warning("Cannot alert %s: %s. Correct its address.", self._name, reason(error))
            elif not self._pause:
                log.warning("Cannot alert %s: %s. Trying again.", self._name, reason(error))
            return False
        self._accept(letter)
        with self._changed:
            del self._letters[letter.serial], self._failures[letter.serial]
            self._changed.notify_all()
        return True


class Alerting:
    """A run's alerts."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer, self._settings = scorer, scorer.settings.alerts
        self._addressed: list[str] = []  # those that get new alerts
        self._configured: set[str] = set()  # those that the settings name
        self._couriers: dict[str, Courier] = {}
        self._written: list[Letter] = []
        with scorer.exclusive():
            self._watch, self._outbox = Watch(scorer), Outbox(scorer.store)
            self._unsubscribe = scorer.subscribe(in_commit=self._write, after_commit=self._dispatch)

    def add_channel(self, name: str, send: Channel) -> None:
        """Deliver to one more destination, beginning with what earlier runs left for that name.

        `send` is called on a thread of its own, and again after each time that it raises.
        """
        with self._scorer.exclusive():
            if name in self._couriers:
                self._couriers[name].redirect(send)
            else:
                self._couriers[name] = Courier(name, send, self._outbox.accept)
                self._couriers[name].take(self._outbox.left_over)
            self._addressed = [*dict.fromkeys([*self._addressed, name])]

    def check(self, settings: Settings) -> dict[str, Channel]:
        """Refuse wrong rules or destinations."""
        rows_last(self._scorer.settings.store, settings.alerts)
        with self._scorer.store.cursor() as cursor:
            find_axis(asking(cursor), settings.alerts.axis)
        return open_channels(settings.alerts)

    def configure(self, settings: Settings) -> None:
        """Take these rules and destinations. Wrong ones change nothing."""
        channels = self.check(settings)
        with self._scorer.exclusive():
            self._settings = settings.alerts
            self._watch.configure(settings.alerts)
            for name in self._configured - channels.keys():
                self._couriers[name].redirect(None)
                self._addressed.remove(name)
            for name, send in channels.items():
                self.add_channel(name, send)
            self._configured = set(channels)

    def close(self) -> None:
        deadline = time.monotonic() + self._settings.drain_seconds
        left = Counter(letter.destination for letter in self._outbox.left_over)
        for courier in self._couriers.values():
            courier.hurry()
        for name, courier in self._couriers.items():
            left[name] = courier.stop(deadline - time.monotonic())
        for name, count in (+left).items():
            log.warning("Alerts not delivered to %s: %d. The next run sends them.", name, count)
        # After a failure nothing can be written, and the next run sends some alerts again.
        with suppress(StoreError), self._scorer.exclusive():
            self._unsubscribe()
            if self._outbox.is_stale:
                with self._scorer.store.transaction():
                    self._outbox.write()
        self._watch.close()  # only now can no commit begin another review

    def _write(self, commit: Commit) -> None:
        self._written += self._outbox.write(self._watch(commit), self._addressed)

    def _dispatch(self, commit: Commit) -> None:
        self._watch.committed()
        if self._written:
            letters, self._written = self._written, []
            for courier in self._couriers.values():
                courier.take(letters)


@contextmanager
def alerting(
    scorer: Scorer, on_alert: Callable[[Alert], object] | None = None
) -> Iterator[Alerting]:
    """Apply the rules at each commit and deliver in the background.

    On the way out it tries, for `drain_seconds` at most, to deliver what is pending.
    """
    alerts = Alerting(scorer)
    try:
        alerts.configure(scorer.settings)
        if on_alert:
            alerts.add_channel("callback", on_alert)
        yield alerts
    finally:
        alerts.close()
