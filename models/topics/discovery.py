"""New topics, found as the stream goes by."""

from typing import NamedTuple

import numpy as np

from ...schemas.arrays import Array, Floats, Ints, Keys
from ...schemas.settings.topics import TopicSettings
from .clusters import Memory
from .profiles import Profiles
from .seating import Posts, Rules, seat
from .topic import Assignments, Speller, Topic, label_from
from .upkeep import find_heirs, hand_over, wind_clock
from .words import Bags

OTHER_LABEL = "No clear topic"
UNSEEN_WORDS = 4000.0  # so that at the very start, a word that two posts share is still evidence


class _Sketch(NamedTuple):
    """A topic whose words are not yet spelt out."""

    id: int
    born_at: int
    top_keys: Keys
    merged_into: int | None = None
    retired: bool = False


class Discovery:
    """The Dirichlet process and its upkeep.

    `other` is the id for posts that fit nowhere, and new topics get the ids after it. `everyday`
    is the number of words of everyday language that are known beforehand.
    """

    def __init__(self, settings: TopicSettings, other: int, everyday: float) -> None:
        self._settings = settings
        self._memory = Memory.empty(other + 1)
        self._rules = Rules(
            alpha=settings.alpha,
            tightness=float(np.exp(settings.tightness)),
            growth=2 ** (1 / settings.half_life),
            unseen=UNSEEN_WORDS + everyday,
            other=other,
        )
        self._ended: list[_Sketch] = []
        wind_clock(self._memory, settings)

    def assign(
        self, bags: Bags, keys: Keys, expected: Floats, created_at: Ints, found: Assignments
    ) -> None:
        """Complete `found`, which starts as the verdict of the known topics."""
        posts = Posts(bags, created_at, keys, expected, np.zeros(len(keys), np.int32))
        done = 0
        while (done := seat(self._memory, self._rules, posts, done, found)) < len(created_at):
            self._upkeep()

    def state(self) -> dict[str, Array]:
        return self._memory.numbers()

    def forget_ended(self) -> None:
        self._ended = []

    def describe(self, spell: Speller) -> list[Topic]:
        """The live topics, and those that ended since the last call."""
        profiles = Profiles.of(self._memory)
        live = [self._sketch(profiles, place) for place in range(len(profiles.clusters))]
        sketches, self._ended = sorted(self._ended + live), []
        spelt = iter(spell(np.array([s.top_keys for s in sketches], np.uint64).ravel()))
        topics = [Topic(self._rules.other, OTHER_LABEL, False, None, ())]
        for topic, born_at, keys, merged_into, retired in sketches:
            words = tuple(filter(None, [next(spelt) for _ in keys]))
            label = label_from(words, topic)
            topics.append(Topic(topic, label, False, born_at, words, merged_into, retired))
        return topics

    def _upkeep(self) -> None:
        profiles = Profiles.of(self._memory)
        heirs = find_heirs(self._memory, profiles, self._settings)
        for place in np.flatnonzero(heirs[profiles.clusters] != profiles.clusters).tolist():
            heir = int(self._memory.clusters["id"][heirs[profiles.clusters[place]]]) or None
            ended = self._sketch(profiles, place)._replace(merged_into=heir, retired=heir is None)
            self._ended.append(ended)
        hand_over(self._memory, heirs)
        wind_clock(self._memory, self._settings)

    def _sketch(self, profiles: Profiles, place: int) -> _Sketch:
        cluster = self._memory.clusters[profiles.clusters[place]]
        return _Sketch(int(cluster["id"]), int(cluster["born_at"]), profiles.top_keys[place].copy())
