"""New topics, found as the stream goes by."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...schemas.arrays import Array, Ints
from ...schemas.settings.text import TextSettings
from ...schemas.settings.topics import TopicSettings
from ..text import Tokens
from .classifier import AreaClassifier
from .clusters import ENTRY, LONGEST_POST, Batch, Memory, Rules, Scratch, assign_posts, locate
from .merging import Profiles, find_heirs, merge_into_heirs, schedule_upkeep
from .seeded import SeededTopics
from .topic import Assignments, Speller, Topic, label_from, times_of
from .words import TopicWords, bags_of_words

OTHER_LABEL = "No clear topic"
EVERYDAY_WORDS = 200_000  # the politicians' language weighs at most as much as this many words
PHRASE_LEAD = 8  # in the vote on which word follows another


class _Sketch(NamedTuple):
    """A topic whose words are not yet spelt out."""

    topic: Topic
    keys: list[int]  # of its top words
    followers: list[int]  # per word: the key of the one that usually comes next, or 0


class DiscoverySampler:
    """The Dirichlet process and its upkeep.

    The id after the known topics' is for posts that fit nowhere, and new topics get the next ones.
    """

    def __init__(
        self, seeded: SeededTopics, settings: TopicSettings, text: TextSettings | None
    ) -> None:
        self._settings, self._scratch, other = settings, Scratch.empty(), len(seeded.labels)
        self._words = TopicWords(seeded, settings, text)
        self._areas = AreaClassifier(seeded, settings, text)
        # These have one more row, the last, for every word that the model does not know.
        in_posts, in_seeds = np.append(seeded.background, 0), np.append(seeded.counts.sum(1), 0)
        self._expected = in_posts * min(1.0, EVERYDAY_WORDS / max(1, in_posts.sum()))
        # A word that seeds often use is what its topic is about, even if politicians avoid it.
        self._usual = np.maximum(
            in_posts / (in_posts.sum() + 1),
            (in_seeds - 2) / (2 * in_seeds.sum() + 1),
        )
        self._memory = Memory.empty(other + 1)
        self._rules = Rules(
            alpha=settings.alpha,
            tightness=np.exp(settings.tightness * np.arange(LONGEST_POST + 1)),
            typicality=settings.typicality,
            growth=2 ** (1 / settings.half_life),
            known_words=float(self._expected.sum()),
            other=other,
        )
        self._ended: list[_Sketch] = []
        schedule_upkeep(self._memory, settings)

    def assign(
        self, tokens: Tokens, created_at: Ints, areas: Assignments | None = None
    ) -> Assignments:
        created_at, rows = times_of(len(tokens), created_at), self._words.rows(tokens)
        found = Assignments(*map(np.array, areas or self._areas.assign(tokens)))
        bags = bags_of_words(tokens, self._words.usable(tokens), self._settings.min_words)
        entries = np.zeros(len(tokens.keys), ENTRY)
        entries["key"] = tokens.keys
        entries["expected"], entries["usual"] = self._expected[rows], self._usual[rows]
        locate(self._memory.keys, entries)
        posts = Batch(bags, created_at, entries)
        fixed, done = (self._memory, self._scratch, self._rules, posts), 0
        while (done := assign_posts(*fixed, done, found)) < len(created_at):
            self._upkeep(int(created_at[done]))
        return found

    def state(self) -> dict[str, Array]:
        return self._memory.numbers()

    def restore(self, state: Mapping[str, Array]) -> None:
        for name, array in self.state().items():
            array[...] = state[name].reshape(array.shape)
        self._ended = []

    def describe(self, spell: Speller) -> list[Topic]:
        profiles = Profiles.of(self._memory)
        live = self._sketch(profiles, profiles.clusters)
        sketches, self._ended = sorted(self._ended + live, key=lambda s: s.topic.id), []
        spelt = spell(np.array([key for sketch in sketches for key in sketch.keys], np.uint64))
        topics, start = [Topic(self._rules.other, OTHER_LABEL, False, None, ())], 0
        for topic, keys, followers in sketches:
            words = dict(zip(keys, spelt[start : (start := start + len(keys))], strict=True))
            shown = tuple(filter(None, words.values()))
            after = {words[a]: words.get(b) for a, b in zip(keys, followers, strict=True)}
            topics.append(replace(topic, label=label_from(shown, topic.id, after), top_words=shown))
        return self._areas.describe() + topics

    def _upkeep(self, now: int) -> None:
        memory, settings = self._memory, self._settings
        # Words used once or twice do not tell topics of many posts from their twins.
        profiles = Profiles.of(memory, least=1 + settings.min_posts // 8)
        heirs = find_heirs(memory, profiles, settings)
        ending = profiles.clusters[heirs[profiles.clusters] != profiles.clusters]
        heir_ids = memory.clusters["id"][heirs[ending]].tolist()
        sketches = self._sketch(profiles, ending)
        for sketch, heir in zip(sketches, heir_ids, strict=True):
            merged = replace(sketch.topic, merged_into=heir, merged_at=now)
            ended = merged if heir else replace(sketch.topic, retired=True)
            self._ended.append(sketch._replace(topic=ended))
        merge_into_heirs(memory, heirs)
        schedule_upkeep(memory, settings)

    def _sketch(self, profiles: Profiles, indices: Ints) -> list[_Sketch]:
        top_rows = profiles.top_rows(self._memory, indices)
        clusters, keys = self._memory.clusters[indices], self._memory.keys
        leaders, leads = np.moveaxis(self._memory.followers[top_rows], -1, 0)
        columns = (
            clusters["id"],
            clusters["born_at"],
            (top_rows >= 0).sum(axis=1),
            keys[top_rows],
            np.where(leads >= PHRASE_LEAD, keys[leaders], 0),
        )
        return [
            _Sketch(Topic(topic, "", False, born_at, ()), top_keys[:size], followers[:size])
            for topic, born_at, size, top_keys, followers in zip(
                *(column.tolist() for column in columns), strict=True
            )
        ]
