"""Ties the rules, the outbox and the couriers to a scorer."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from ...schemas.alerts import Alert
from ...schemas.errors import StoreError
from ...streaming.alerts.outbox import Letter, Outbox
from ...streaming.alerts.watch import Watch
from ...streaming.scorer import Commit, Scorer
from .channels import Channel, open_channels
from .courier import Courier

log = logging.getLogger(__name__)


class Alerting:
    """A run's alerts."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        self._couriers: dict[str, Courier] = {}
        self._written: list[Letter] = []
        with scorer.exclusive():
            self._watch, self._outbox = Watch(scorer), Outbox(scorer.store)
            scorer.hooks.append(self._write)
            scorer.listeners.append(self._dispatch)

    def add_channel(self, name: str, send: Channel) -> None:
        """Deliver to one more destination, beginning with what earlier runs left for that name.

        `send` is called on a thread of its own, and again after each time that it raises.
        """
        with self._scorer.exclusive():
            self._couriers[name] = Courier(name, send, self._outbox.accept)
            self._couriers[name].take(self._outbox.left_over)

    def close(self) -> None:
        deadline = time.monotonic() + self._scorer.settings.alerts.drain_seconds
        left = Counter(letter.destination for letter in self._outbox.left_over)
        for courier in self._couriers.values():
            courier.hurry()
        for name, courier in self._couriers.items():
            left[name] = courier.stop(deadline - time.monotonic())
        for name, count in (+left).items():
            log.warning("Alerts not delivered to %s: %d. The next run sends them.", name, count)
        # After a failure nothing can be written, and the next run sends some alerts again.
        with suppress(StoreError), self._scorer.exclusive():
            self._scorer.hooks.remove(self._write)
            if self._outbox.is_stale:
                with self._scorer.store.transaction():
                    self._outbox.write()

    def _write(self, commit: Commit) -> None:
        self._written += self._outbox.write(self._watch(commit), self._couriers)

    def _dispatch(self, commit: Commit) -> None:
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
    channels = open_channels(scorer.settings.alerts) | ({"callback": on_alert} if on_alert else {})
    alerts = Alerting(scorer)
    try:
        for name, send in channels.items():
            alerts.add_channel(name, send)
        yield alerts
    finally:
        alerts.close()
