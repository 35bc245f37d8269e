"""The default sampler: a post's topic is its story, or else its area."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Array, Bools, Bytes, Floats, Indices, Ints, Keys
from ...schemas.settings.text import TextSettings
from ...schemas.settings.topics import TopicSettings
from ..compiled.hashing import KeyTable
from ..text import Analyzer
from . import clusters, stories, watchlist
from .classifier import AreaClassifier
from .merging import Profiles, find_heirs, merge_into_heirs, schedule_upkeep
from .phrases import Phrases
from .seeded import SeededTopics
from .surges import Stems
from .topic import TOP_WORDS, UNASSIGNED, Assignments, Found, Posts, Speller, Topic, listed
from .words import bags_of_words

OTHER_LABEL = "No clear topic"
UPKEEP_EVERY = 8192  # posts; upkeep passes over whole tables, so it is kept rare

# A story that was under way when the stream opened never surges in it. So the first posts are
# clustered too, and a word that marks a cluster is taken to have been this many times rarer.
OPENING, OPENING_SURGE = 4096, 60
# A word marks clusters with this many uses in them, either of these shares of its own uses and of
# their posts, and no more than this rate in the stream.
MARK_USES, MARK_SHARES, MARK_RATE = 8, ((0.4, 0.5), (0.55, 0.12)), 0.2
EVERYDAY = 3  # times its share of the politicians' words; a word that is rarer marks nothing
PASTED = 7  # if most of a cluster's posts share this many words, it is one pasted text


class _Sketch(NamedTuple):
    """A story whose words are not yet spelt out."""

    topic: Topic
    lead: list[int]  # keys
    words: list[int]


class _Batch(NamedTuple):
    stems: Stems
    voices: Bytes
    created_at: Ints
    found: Found
    texts: pa.ChunkedArray | None
    languages: Array


class DiscoverySampler:
    """The id after the known topics' is for posts with neither. Stories get the next ones."""

    def __init__(
        self, seeded: SeededTopics, settings: TopicSettings, text: TextSettings | None
    ) -> None:
        self._settings, self._other = settings, len(seeded.labels)
        self._areas, self._phrases = AreaClassifier(seeded, settings, text), Phrases(text)
        self._ignored = KeyTable()
        if settings.ignore:
            self._ignored.add(Analyzer(text).analyze(settings.ignore).keys)
        self._next_id = np.array([self._other + 1])
        self._finder = (
            _Surges(settings, self._next_id, seeded, self._phrases)
            if settings.min_posts > 1
            else _Clusters(settings, self._next_id)
        )

    def assign(self, posts: Posts) -> Assignments:
        tokens, found = posts.tokens, Found.nothing(len(posts.tokens))
        usable = self._ignored.find(tokens.keys) < 0
        has_words = np.diff(bags_of_words(tokens, usable, self._settings.min_words).offsets) > 0
        stems = Stems(tokens.offsets, tokens.stems, tokens.flags, tokens.keys * usable)
        wanted = np.flatnonzero(has_words & ~tokens.foreign).astype(np.int32)
        voices, created_at = np.array(posts.voices), np.array(posts.created_at)
        batch = _Batch(stems, voices, created_at, found, posts.texts, tokens.languages)
        self._finder.find(batch, wanted)
        self._phrases.vote(found, posts.texts, tokens.languages)
        areas = posts.areas or self._areas.assign(tokens)
        topics = np.where(found.story > 0, found.story, areas.topic)
        probabilities = np.where(found.story > 0, found.probability, areas.probability)
        return Assignments(np.where(has_words, topics, UNASSIGNED), probabilities * has_words)

    def reserve_id(self) -> int:
        self._next_id += 1
        return int(self._next_id[0]) - 1

    def state(self) -> dict[str, Array]:
        return {"next_id": self._next_id} | self._finder.state() | self._phrases.state()

    def restore(self, state: Mapping[str, Array]) -> None:
        """Stories begin afresh if the state is of format 1, or of another kind of search."""
        self._next_id[0] = state["next_id"][0] if "next_id" in state else state["clock"].flat[5]
        if self._finder.restore(state):
            self._phrases.restore(state)

    def describe(self, spell: Speller) -> list[Topic]:
        sketches = sorted(self._finder.sketches(), key=lambda sketch: sketch.topic.id)
        keys = [key for _, lead, words in sketches for key in (*lead, *words)]
        spelt = dict(zip(keys, spell(np.array(keys, np.uint64)), strict=True))
        phrases, topics = self._phrases.labels(), [Topic(self._other, OTHER_LABEL, False, None, ())]
        for topic, lead, words in sketches:
            shown = tuple(filter(None, map(spelt.get, words)))
            label = phrases.get(topic.id) or " ".join(filter(None, map(spelt.get, lead)))
            topics.append(replace(topic, label=label or listed(shown, topic.id), top_words=shown))
        self._phrases.keep(self._finder.ids())
        return self._areas.describe() + topics


class _Surges:
    """Stories from terms in sudden demand. Most posts belong to none."""

    def __init__(
        self, settings: TopicSettings, next_id: Ints, seeded: SeededTopics, phrases: Phrases
    ) -> None:
        self._settings, self._next_id = settings, next_id
        self._seeded, self._phrases = seeded, phrases
        self._capitals = np.zeros(1 << 15, np.int64)  # by a stem's hash: above 0 for a name
        self._memory, self._scratch = watchlist.Memory.empty(), stories.Scratch.empty()
        self._rules = watchlist.Rules(settings.min_posts, settings.surge, settings.typicality)
        self._opening: _Clusters | None = _Clusters(settings, None)
        self._ended: list[_Sketch] = []

    def find(self, batch: _Batch, posts: Indices) -> None:
        memory, (stems, voices, created_at, found, _, _) = self._memory, batch
        while len(posts):
            done = int(memory.clock["posts"][0])
            every = UPKEEP_EVERY if done >= OPENING else 256 if done >= 512 else 32
            now, posts = np.split(posts, [every - done % every])
            fixed = memory, self._scratch, self._rules, stems
            stories.assign_posts(*fixed, now, voices, created_at, self._next_id, found)
            if self._opening:
                self._opening.find(batch._replace(found=Found.nothing(len(voices))), now)
                if batch.texts is not None:
                    keys, signs = self._phrases.capitals(
                        batch.texts.take(now), batch.languages[now]
                    )
                    np.add.at(self._capitals, keys % len(self._capitals), signs)
            if (done + len(now)) % every == 0:
                self._upkeep(done + len(now))
            if done + len(now) == 2 * OPENING:
                self._phrases.vote(found, batch.texts, batch.languages)
                names = [
                    id for id, label in self._phrases.labels().items() if label != label.lower()
                ]
                watchlist.doubt_guesses(memory, names)

    def _upkeep(self, done: int) -> None:
        ended = watchlist.end_stories(self._memory, self._settings.most_stories)
        self._ended += self._sketch(ended)
        watchlist.clear_up(self._memory, ended)
        if self._opening:
            keys, rates = self._opening.marks()
            new = ~self._are_everyday(keys, rates / self._opening.words_per_post())
            watchlist.propose(self._memory, keys[new], rates[new] / OPENING_SURGE)
            self._opening = self._opening if done < OPENING else None

    def _are_everyday(self, keys: Keys, shares: Floats) -> Bools:
        """Whether words are the seeds', or are no names and about as common among politicians."""
        seeded, table = self._seeded, KeyTable()
        known = np.flatnonzero(np.isin(seeded.keys, keys))
        table.add(seeded.keys[known])
        rows = table.find(keys)  # -1 takes the 0 that is appended
        in_seeds = np.append(seeded.counts[known].sum(axis=1), 0)[rows] > 1
        usual = np.append(seeded.background[known], 0)[rows] / (seeded.background.sum() + 1)
        is_name = self._capitals[keys % len(self._capitals)] > 0
        everyday: Bools = in_seeds | ((shares < EVERYDAY * usual) & ~is_name)
        return everyday

    def ids(self) -> Ints:
        return self._memory.stories["id"]

    def sketches(self) -> list[_Sketch]:
        ended, self._ended = self._ended, []
        return ended + self._sketch(np.flatnonzero(self.ids()))

    def _sketch(self, places: Ints) -> list[_Sketch]:
        words = self._memory.words.reshape(-1, watchlist.WORDS)[places]
        telling = watchlist.telling_words(self._memory, places)
        best = np.argsort(-telling, kind="stable")[:, :TOP_WORDS]
        columns = (
            self._memory.stories[places][_DESCRIBED],
            np.take_along_axis(words * (telling > 0), best, 1),
        )
        return [
            _Sketch(
                Topic(
                    id,
                    "",
                    False,
                    born_at,
                    (),
                    heir or None,
                    not (lead or heir),
                    at if heir else None,
                ),
                [first, second],
                top,
            )
            for (id, lead, born_at, heir, at, first, second), top in zip(
                *(column.tolist() for column in columns), strict=True
            )
        ]

    def state(self) -> dict[str, Array]:
        opening = self._opening.state() if self._opening else {}
        return _named("stories", self._memory.arrays() | {"capitals": self._capitals}) | opening

    def restore(self, state: Mapping[str, Array]) -> bool:
        if not _filled(
            _named("stories", self._memory.arrays() | {"capitals": self._capitals}), state
        ):
            return False
        if self._opening and not self._opening.restore(state):
            self._opening = None
        return True


_DESCRIBED = ["id", "lead", "born_at", "heir", "merged_at", "first", "second"]


class _Clusters:
    """Stories from a Dirichlet process. Every post belongs to one.

    Without a `next_id` its clusters are no stories, and it only `marks` words.
    """

    def __init__(self, settings: TopicSettings, next_id: Ints | None) -> None:
        self._settings, self._are_stories = settings, next_id is not None
        self._next_id = np.ones(1, np.int64) if next_id is None else next_id
        self._memory, self._scratch = clusters.Memory.empty(), clusters.Scratch.empty()
        tightness = np.exp(settings.tightness * np.arange(clusters.LONGEST_POST + 1))
        self._rules = clusters.Rules(settings.alpha, tightness, 2 ** (1 / settings.half_life))
        self._ended: list[_Sketch] = []
        schedule_upkeep(self._memory, settings)

    def find(self, batch: _Batch, posts: Indices) -> None:
        clock, (stems, voices, created_at, found, _, _) = self._memory.clock[0], batch
        while len(posts):
            if clock["posts"] == clock["next_upkeep"]:
                self._upkeep(int(created_at[posts[0]]))
            now, posts = np.split(posts, [clock["next_upkeep"] - clock["posts"]])
            fixed = self._memory, self._scratch, self._rules, stems
            clusters.assign_posts(*fixed, now, voices, created_at, self._next_id, found)

    def _upkeep(self, now: int) -> None:
        memory, profiles = self._memory, Profiles.of(self._memory)
        heirs = find_heirs(memory, profiles, self._settings)
        ending = profiles.clusters[
            (heirs[profiles.clusters] != profiles.clusters) & self._are_stories
        ]
        heir_ids = memory.clusters["id"][heirs[ending]].tolist()
        for sketch, heir in zip(self._sketch(profiles, ending), heir_ids, strict=True):
            merged = replace(sketch.topic, merged_into=heir, merged_at=now)
            ended = merged if heir else replace(sketch.topic, retired=True)
            self._ended.append(sketch._replace(topic=ended))
        merge_into_heirs(memory, heirs)
        schedule_upkeep(memory, self._settings)

    def words_per_post(self) -> float:
        return float(self._memory.clock["words"][0] / self._memory.clock["posts"][0])

    def marks(self) -> tuple[Keys, Floats]:
        """The words that mark a cluster, and their rates."""
        memory = self._memory
        rates = memory.uses / memory.clock["posts"]
        rows = np.flatnonzero((memory.uses >= MARK_USES) & (rates < MARK_RATE))
        counts, holders = np.divmod(memory.slots[rows], clusters.ONE_USE)
        uses, posts = memory.uses[rows], memory.clusters["posts"][holders]
        size, beyond_chance = len(memory.clusters), counts >= 4 + 3 * rates[rows, None] * posts
        # One word alone is no subject, and many that always go together are one pasted text.
        company = np.bincount(holders[beyond_chance], minlength=size)
        shared = np.bincount(holders[counts >= 0.7 * posts], minlength=size)
        counts *= beyond_chance & ((company > 1) & (shared < PASTED))[holders]
        marks = np.zeros(len(rows), np.bool_)
        for own, cover in MARK_SHARES:
            held = (counts * (counts >= cover * posts)).sum(axis=1)
            marks |= held >= np.maximum(own * uses, MARK_USES)
        rows = rows[marks]
        return memory.keys[rows], rates[rows]

    def ids(self) -> Ints:
        return self._memory.clusters["id"]

    def sketches(self) -> list[_Sketch]:
        ended, self._ended, profiles = self._ended, [], Profiles.of(self._memory)
        return ended + self._sketch(profiles, profiles.clusters)

    def _sketch(self, profiles: Profiles, indices: Ints) -> list[_Sketch]:
        rows, chosen = profiles.top_rows(self._memory, indices), self._memory.clusters[indices]
        columns = chosen["id"], chosen["born_at"], self._memory.keys[rows] * (rows >= 0)
        return [
            _Sketch(Topic(id, "", False, born_at, ()), [], words)
            for id, born_at, words in zip(*(column.tolist() for column in columns), strict=True)
        ]

    def state(self) -> dict[str, Array]:
        return _named("clusters", self._memory._asdict() | {"next_id": self._next_id})

    def restore(self, state: Mapping[str, Array]) -> bool:
        return _filled(self.state(), state)


def _named(prefix: str, arrays: dict[str, Array]) -> dict[str, Array]:
    """The same memory, not a copy, as plain numbers."""
    return {
        f"{prefix}.{name}": array.reshape(-1).view(np.int64) if array.dtype.names else array
        for name, array in arrays.items()
    }


def _filled(arrays: dict[str, Array], state: Mapping[str, Array]) -> bool:
    if not arrays.keys() <= state.keys():
        return False
    for name, array in arrays.items():
        array[...] = state[name]
    return True
