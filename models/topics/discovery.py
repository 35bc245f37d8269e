"""New topics, found as the stream goes by."""

from typing import NamedTuple

import numpy as np

from ...schemas.arrays import Array, Indices, Ints, Keys
from ...schemas.settings.topics import TopicSettings
from .clusters import Memory
from .profiles import Profiles
from .seating import Posts, Rules, Scratch, seat
from .seeded import SeededTopics
from .topic import Assignments, Speller, Topic, label_from
from .upkeep import find_heirs, hand_over, wind_clock
from .words import Bags

OTHER_LABEL = "No clear topic"
EVERYDAY_WORDS = 200_000  # the politicians' language weighs at most as much as this many words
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

    The id after the known topics' is for posts that fit nowhere, and new topics get the next ones.
    """

    def __init__(self, seeded: SeededTopics, settings: TopicSettings) -> None:
        self._settings, self._scratch, other = settings, Scratch.empty(), len(seeded.labels)
        # These have one more row, the last, for every word that the model does not know.
        in_posts, in_seeds = np.append(seeded.background, 0), np.append(seeded.counts.sum(1), 0)
        self._expected = in_posts * min(1.0, EVERYDAY_WORDS / max(1, in_posts.sum()))
        # A word that seeds often use is what its topic is about, even if politicians avoid it.
        self._usual = np.maximum(
            in_posts / (in_posts.sum() + UNSEEN_WORDS),
            (in_seeds - 2) / (2 * in_seeds.sum() + 1),
        )
        self._memory = Memory.empty(other + 1)
        self._rules = Rules(
            alpha=settings.alpha,
            tightness=float(np.exp(settings.tightness)),
            growth=2 ** (1 / settings.half_life),
            unseen=UNSEEN_WORDS + float(self._expected.sum()),
            other=other,
        )
        self._ended: list[_Sketch] = []
        wind_clock(self._memory, settings)

    def assign(
        self, bags: Bags, keys: Keys, rows: Indices, created_at: Ints, found: Assignments
    ) -> None:
        """Complete `found`, which starts as the verdict of the known topics.

        `keys` are the stems that the bags refer to, and `rows` their rows in the seeded
        vocabulary, or -1.
        """
        expected, usual = self._expected[rows], self._usual[rows]
        posts = Posts(bags, created_at, keys, expected, usual, np.zeros(len(keys), np.int32))
        fixed, done = (self._memory, self._scratch, self._rules, posts), 0
        while (done := seat(*fixed, done, found)) < len(created_at):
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
        profiles = Profiles.of(self._memory, (self._settings.min_posts + 6) // 7)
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
