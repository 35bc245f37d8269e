"""The corpora to compare: the survey, and each role on each platform."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple, SupportsIndex

import numpy as np
import pyarrow as pa
from scipy import sparse

from ...models.comparisons import balancing_weights
from ...models.topics import SeededTopics
from ...schemas.arrays import Array, Bools, Floats, Ints, numbers
from ...streaming.results.report import Readings
from ...streaming.results.topics import StoredTopic
from ...streaming.store.breakdowns import BREAKDOWNS

SURVEY = "survey"
ROLES = {SURVEY: "Survey", "politician": "Politicians", "audience": "Audience", "public": "Public"}
MIN_POSTS = 10  # for a new topic, a corpus, or its words on a topic to be compared
NEW_TOPIC_SHARES = 0.001, 0.005  # of a corpus's posts
MOST_CORPORA = 12


class TopicRows:
    """The topics as they stand after their merges. A topic's place here is its row in a corpus."""

    def __init__(self, readings: Readings, by_party: bool) -> None:
        self.all = [topic for topic in readings.topics if topic.topic == topic.current]
        rows = {topic.topic: row for row, topic in enumerate(self.all)}
        # The last entry serves posts without a topic.
        self._rows = np.full(max((t.topic for t in readings.topics), default=0) + 2, -1)
        for topic in readings.topics:
            self._rows[topic.topic] = rows[topic.current]
        self._areas = {topic.label: row for row, topic in enumerate(self.all) if topic.known}
        self._correction = readings.correction
        self.known: Bools = np.array([topic.known for topic in self.all], bool)
        self.posts = self.totals(readings.volume, np.ones(len(readings.volume))).astype(np.int64)
        # Each corpus has the same say in which topics matter, whatever its size.
        cells = _Cells(readings.volume, by_party)
        own = np.array([self.totals(readings.volume, cells.weights(o)) for o in cells.origins])
        shares = own * (own >= MIN_POSTS) / np.maximum(own.sum(axis=1, keepdims=True), 1)
        # As in the paper, new topics smaller than the smallest known one are not compared. The
        # bounds keep that from hiding a large story, or letting in hundreds of slivers.
        smallest = min(self.posts[self.known], default=0) / max(self.posts.sum(), 1)
        large = shares.max(axis=0) >= np.clip(smallest, *NEW_TOPIC_SHARES)
        residual = np.array([topic.residual for topic in self.all], bool)
        wanted = self.known | (large & ~residual)
        order = np.lexsort((-self.posts, -shares.mean(axis=0), ~self.known))
        self.compared: Ints = order[wanted[order]]  # known ones first, each kind by size
        # Discovered topics come and go, so corpora that were streamed in turn had different ones.
        self.open_to_all: Bools = self.known | (not readings.in_turn)

    def __getitem__(self, row: SupportsIndex) -> StoredTopic:
        return self.all[row]

    def summing(self, cells: pa.Table, weights: Array) -> sparse.csr_array:
        """A matrix that adds up weighted cells by topic. A story's count for their area too."""
        topics = self._rows[numbers(cells["topic"].fill_null(-1))]
        areas = np.array([self._areas.get(label, -1) for label in cells["area"].to_pylist()], int)
        rows = np.stack((topics, np.where(areas == topics, -1, areas)))
        wanted = (rows >= 0) & (weights > 0)
        kept, shape = np.nonzero(wanted)[1], (len(self.all), len(cells))
        return sparse.csr_array((weights[kept], (rows[wanted], kept)), shape, float)

    def totals(self, volume: pa.Table, weights: Array) -> Floats:
        return np.asarray(self.summing(volume, weights) @ numbers(volume["posts"]))

    def corrected(self, volume: pa.Table, weights: Array) -> Floats:
        ids, everything = [topic.topic for topic in self.all], weights @ numbers(volume["posts"])
        return self._correction(ids, self.totals(volume, weights), everything)


class Origin(NamedTuple):
    role: str
    platform: str | None
    party: str | None = None  # of politicians, where each party is a corpus


@dataclass(frozen=True)
class Corpus:
    name: str
    origin: Origin
    size: int  # all its posts, also those without a topic
    with_topic: int
    effective: float  # the same, weighted
    posts: Ints  # by topic
    weighted: Floats  # by topic; balancing, or a checked sample, makes it differ from `posts`
    words: sparse.csr_array  # weighted uses, by topic and stem
    all_words: Floats  # the same by stem alone, with each post once
    balanced: bool = False

    @property
    def is_survey(self) -> bool:
        return self.origin.role == SURVEY


class Stems:
    """The stems of the posts, and then those that only the survey has."""

    def __init__(self, readings: Readings, seeded: SeededTopics) -> None:
        matrix = readings.words
        extra = np.flatnonzero(~np.isin(seeded.keys, matrix.keys))
        self._keys = np.concatenate((matrix.keys, seeded.keys[extra]))
        self.words: list[str] = matrix.words.to_pylist() + [seeded.words[row] for row in extra]
        self._names = seeded.names
        self.uses = self.placed(matrix.uses, matrix.keys)

    def placed(self, uses: sparse.csr_array, keys: Array) -> sparse.csr_array:
        """The same counts with a column for each of `words`, and no names."""
        order = np.argsort(self._keys)
        kept = np.flatnonzero(~np.isin(keys, self._names))
        columns = order[np.searchsorted(self._keys, keys[kept], sorter=order)]
        shape = len(keys), len(self._keys)
        return uses @ sparse.csr_array((np.ones(len(kept)), (kept, columns)), shape)


def survey_corpus(seeded: SeededTopics, topics: TopicRows, stems: Stems) -> Corpus:
    cells = pa.table({"topic": np.arange(len(seeded.labels)), "posts": seeded.sizes})
    cells = cells.append_column("area", pa.nulls(len(cells)))
    everything = np.ones(len(cells))
    sizes = topics.totals(cells, everything)
    words = stems.placed(sparse.csr_array(seeded.counts.T), seeded.keys)
    words = topics.summing(cells, everything) @ words
    size = int(sizes.sum())
    posts = size, size, size, sizes.astype(int), sizes
    return Corpus("Survey", Origin(SURVEY, None), *posts, words, words.sum(axis=0))


def posted_corpora(
    readings: Readings, topics: TopicRows, stems: Stems, balance: bool, by_party: bool
) -> list[Corpus]:
    volume = readings.volume.group_by([*BREAKDOWNS], use_threads=False)
    volume = volume.aggregate([("posts", "sum"), ("excess", "sum")])
    volume = volume.rename_columns({"posts_sum": "posts"})
    capped = 1 - numbers(volume["excess_sum"]) / numbers(volume["posts"])
    posted, spoken = _Cells(volume, by_party), _Cells(readings.words.cells, by_party)
    origins = sorted(
        posted.origins, key=lambda o: ([*ROLES].index(o.role), o.platform or "", o.party or "")
    )
    corpora, topical = [], numbers(volume["posts"]) * has_topic(volume)
    for origin in origins:
        parties = _party_weights(volume, origin) if balance and origin.role == "audience" else None
        own, weights = posted.weights(origin), posted.weights(origin, parties) * capped
        said = spoken.weights(origin, parties)
        corpora.append(
            Corpus(
                _name(origin, several=len({other.platform for other in origins}) > 1),
                origin,
                int(own @ numbers(volume["posts"])),
                int(own @ topical),
                float(weights @ topical),
                topics.totals(volume, own).astype(np.int64),
                topics.corrected(volume, weights),
                topics.summing(readings.words.cells, said) @ stems.uses,
                said * has_topic(readings.words.cells) @ stems.uses,
                parties is not None,
            )
        )
    return corpora


def has_topic(cells: pa.Table) -> Bools:
    return numbers(cells["topic"].fill_null(-1)) >= 0


def comparable(corpora: list[Corpus]) -> list[Corpus]:
    """The survey and the largest corpora, in the order given."""
    ranked = sorted(corpora, key=lambda corpus: (not corpus.is_survey, -corpus.with_topic))
    kept = {c.origin for c in ranked[:MOST_CORPORA] if c.is_survey or c.with_topic >= MIN_POSTS}
    return [corpus for corpus in corpora if corpus.origin in kept]


def origins_of(cells: pa.Table, by_party: bool) -> list[Origin]:
    return [
        Origin(role, platform, party if by_party and role == "politician" else None)
        for role, platform, party in zip(
            *(cells[name].to_pylist() for name in Origin._fields), strict=True
        )
    ]


class _Cells:
    def __init__(self, cells: pa.Table, by_party: bool) -> None:
        self._parties = cells["party"].to_pylist()
        self.origins: dict[Origin, list[int]] = {}
        for row, origin in enumerate(origins_of(cells, by_party)):
            self.origins.setdefault(origin, []).append(row)

    def weights(self, origin: Origin, parties: dict[str | None, float] | None = None) -> Floats:
        weights, rows = np.zeros(len(self._parties)), self.origins.get(origin, [])
        weights[rows] = [parties.get(self._parties[row], 0) for row in rows] if parties else 1
        return weights


def _party_weights(volume: pa.Table, audience: Origin) -> dict[str | None, float] | None:
    posts: Counter[tuple[str, str | None]] = Counter()
    for cell in volume.to_pylist():
        if cell["platform"] == audience.platform and cell["topic"] is not None:
            posts[cell["role"], cell["party"]] += cell["posts"]
    parties = [party for role, party in posts if role == "audience"]
    have, wanted = (
        [posts[role, party] for party in parties] for role in ("audience", "politician")
    )
    weights = balancing_weights(have, wanted) if sum(wanted) >= MIN_POSTS else None
    return None if weights is None else dict(zip(parties, weights.tolist(), strict=True))


def _name(origin: Origin, several: bool) -> str:
    who = f"{origin.party} politicians" if origin.party else ROLES[origin.role]
    return f"{who} on {origin.platform or 'no named platform'}" if several else who
