"""Delivery to one destination, on a thread of its own, so that it can hold up nothing else."""

import logging
import random
import threading
from collections import Counter
from collections.abc import Callable, Iterable

from ...streaming.alerts.outbox import Letter
from .channels import Channel, reason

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
        self._stopped = False
        threading.Thread(target=self._work, name=f"alerts to {name}", daemon=True).start()

    def take(self, letters: Iterable[Letter]) -> None:
        with self._changed:
            self._letters |= {x.serial: x for x in letters if x.destination == self._name}
            self._changed.notify_all()

    def hurry(self) -> None:
        """Cut a long pause short."""
        with self._changed:
            self._pause = 0.0
            self._changed.notify_all()

    def stop(self, seconds: float) -> int:
        """Wait this long at most for the letters to go. Returns how many are left."""
        with self._changed:
            try:
                self._changed.wait_for(lambda: not self._letters, seconds)
            finally:
                self._stopped = True
                self._changed.notify_all()
            return len(self._letters)

    def _work(self) -> None:
        while letters := self._due():
            refused: set[str] = set()
            for letter in letters:
                # An alert's end must not overtake its beginning.
                if self._stopped or letter.alert.id in refused or self._delivered(letter):
                    continue
                refused.add(letter.alert.id)
                if self._failures[letter.serial] <= PATIENCE:
                    break
            longer = min(max(2 * self._pause, FIRST_WAIT_SECONDS), LONGEST_WAIT_SECONDS)
            self._pause = longer if refused else 0.0

    def _due(self) -> list[Letter]:
        with self._changed:
            pause = self._pause * random.uniform(0.75, 1)
            self._changed.wait_for(lambda: self._stopped or not self._pause, pause)
            self._changed.wait_for(lambda: self._stopped or self._letters)
            return [] if self._stopped else [*self._letters.values()]

    def _delivered(self, letter: Letter) -> bool:
        try:
            self._send(letter.alert)
        except Exception as error:
            self._failures[letter.serial] += 1
            if not self._pause:
                log.warning("Cannot alert %s: %s. Trying again.", self._name, reason(error))
            return False
        self._accept(letter)
        with self._changed:
            del self._letters[letter.serial], self._failures[letter.serial]
            self._changed.notify_all()
        return True
