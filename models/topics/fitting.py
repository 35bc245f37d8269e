"""From labelled answers and politicians' posts to seeded topics."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import NamedTuple

import numpy as np

from ...schemas.arrays import Array, Indices, Keys
from ...schemas.errors import FitError
from ...schemas.settings.topics import TopicSettings
from ..compiled.hashing import KeyTable
from ..labels import label_key, spelt_alike
from ..text import Analyzer, Tokens
from ..text.stemming import by_language
from ..text.tokens import Bags
from . import paper
from .checking import USUAL_CALIBRATION
from .seeded import NO_AREA, SeededTopics
from .starter import starter_seeds
from .words import bags_of_words

MOST_TOPICS = 500  # the classifier keeps a weight for every stem and topic
MOST_POSTS = 200_000  # a larger corpus is thinned evenly, to bound the time of a fit
POSTS_PER_STEM = 25_000  # a stem must be in one of this many posts, and in two at least


class _Stems(NamedTuple):
    """One vocabulary for seeds and posts, and both as bags of its words."""

    keys: Keys
    words: Array
    posts: Bags
    seeds: Bags
    starter: Bags


class _Labelled(NamedTuple):
    texts: list[str]
    topics: Indices  # per text: its place in `labels`, or the place after them for `NO_AREA`
    labels: tuple[str, ...]


def fit_topics(
    seed_texts: Sequence[str],
    seed_labels: Sequence[str],
    politicians: Tokens | None,
    analyzer: Analyzer,
    names: Sequence[str] = (),
    settings: TopicSettings | None = None,
    method: str | None = None,
) -> SeededTopics:
    """Learn the known topics from labelled answers, helped by the politicians' unlabelled posts.

    `names` are those of parties and candidates. Answers without a label are passed over, and
    those labelled `none` are examples of no topic.

    >>> texts, labels = ["rents and housing", "hospital queues"], ["Housing", "Health"]
    >>> fit_topics(texts, labels, None, Analyzer()).labels
    ('Housing', 'Health')
    """
    settings, exact = settings or TopicSettings(), method == "paper"
    own = _labelled(seed_texts, seed_labels)
    starter = _labelled(*(starter_seeds(analyzer.settings.language) or ([], [])))
    is_starter = bool(own.labels) and (own.texts, own.labels) == (starter.texts, starter.labels)
    if exact or not own.labels or set(starter.texts) <= set(own.texts):  # nothing to borrow
        starter = _labelled([], [])
    seeds, topics = _in_each_language(own, analyzer)
    starter_tokens, starter_topics = _in_each_language(starter, analyzer)
    posts = politicians or analyzer.analyze([])
    posts = posts.filter(np.arange(len(posts)) % (len(posts) // MOST_POSTS + 1) == 0)
    ignored = np.union1d(
        _name_keys(names, posts, seeds, analyzer), analyzer.analyze(settings.ignore).keys
    )
    stems = _joined(posts, seeds, starter_tokens, ignored, settings, exact)

    labels, counts = own.labels, _seed_counts(stems, topics, own.labels)
    sizes = np.bincount(own.topics, minlength=len(labels))[: len(labels)]
    background = np.bincount(stems.posts.words, minlength=len(stems.keys))
    kept = counts.any(axis=1) | (background >= max(2, len(posts) / POSTS_PER_STEM))

    learned: dict[str, Array] = {}
    if exact:
        places = np.where(kept, np.cumsum(kept) - 1, -1).astype(np.int32)
        learned = paper.fit(counts[kept], sizes, stems.posts.through(places), settings)._asdict()
    elif labels:
        from .training import Seeds, train  # SciPy is slow to import, and only a fit needs it

        kept[stems.seeds.words] = kept[stems.starter.words] = True
        lent = Seeds(stems.starter, starter_topics, len(starter.labels)) if starter.texts else None
        lessons = Seeds(stems.seeds, topics, len(labels))
        learned = asdict(train(lessons, lent, stems.posts, kept, settings.seed))
    return SeededTopics(
        method="paper" if exact else "anchored",
        labels=labels,
        sizes=sizes,
        keys=stems.keys[kept],
        words=tuple(stems.words[kept]),
        counts=counts[kept],
        background=background[kept],
        names=ignored,
        learned=learned,
        starter=is_starter,
        calibration=None if exact else USUAL_CALIBRATION,
    )


def _in_each_language(seeds: _Labelled, analyzer: Analyzer) -> tuple[Tokens, Indices]:
    """Seeds are too short to show their language, so each is read in all of the model's."""
    first, *further = languages = by_language(analyzer.settings)
    tokens = Analyzer(first).analyze(seeds.texts * len(languages))
    reading = np.repeat(np.arange(len(languages)), len(seeds.texts))
    for number, settings in enumerate(further if seeds.texts else (), 1):
        tokens = tokens.replacing(reading == number, Analyzer(settings).analyze(seeds.texts))
    return tokens, np.tile(seeds.topics, len(languages))


def _joined(
    posts: Tokens,
    seeds: Tokens,
    starter: Tokens,
    ignored: Keys,
    settings: TopicSettings,
    exact: bool,
) -> _Stems:
    """The paper's `exact` recipe counts a post's repeated words, but no emoji or whole hashtags."""
    parts = posts, seeds, starter
    keys, first, rows = np.unique(
        np.concatenate([part.keys for part in parts]), return_index=True, return_inverse=True
    )
    words = np.array([word for part in parts for word in part.words.to_pylist()], object)[first]
    usable, ends = ~np.isin(keys, ignored), np.cumsum([len(part.keys) for part in parts])
    bags = []
    for part, own in zip(parts, np.split(rows.astype(np.int32), ends[:-1]), strict=True):
        least, repeats = (settings.min_words, exact) if part is posts else (1, True)
        found = bags_of_words(part, usable[own], least, repeats=repeats, signs=not exact)
        bags.append(found.through(own))
    return _Stems(keys, words, *bags)


def _seed_counts(stems: _Stems, topics: Indices, labels: Sequence[str]) -> Indices:
    """Each stem's uses in the seeds of each topic."""
    counts = np.zeros((len(stems.keys), len(labels) + 1), np.int32)
    np.add.at(counts, (stems.seeds.words, np.repeat(topics, np.diff(stems.seeds.offsets))), 1)
    if not (worded := counts[:, :-1].any(axis=0)).all():
        raise FitError(
            f"The seeds of the topic {labels[int(worded.argmin())]!r} hold only stop words, "
            "numbers or names. Give it answers with other words, or remove it."
        )
    return counts[:, :-1]


def _labelled(texts: Sequence[str], labels: Sequence[str]) -> _Labelled:
    pairs = zip(texts, labels, strict=True)
    coded = [(text or "", label.strip()) for text, label in pairs if label and label.strip()]
    spelt = spelt_alike([label for _, label in coded])
    # In the order of their first seeds, so that adding seeds at the end changes no id.
    distinct = tuple(label for label in dict.fromkeys(spelt) if label_key(label) != NO_AREA)
    if len(texts) and not distinct:
        raise FitError("No seed has a topic. Fill in the `topic` column, or use --seeds none.")
    if len(distinct) > MOST_TOPICS:
        raise FitError(
            f"The seeds name {len(distinct):,} topics, and the limit is {MOST_TOPICS}. "
            "Check that `topic` holds the labels and `text` the answers."
        )
    places = {label: place for place, label in enumerate(distinct)}
    topics = np.array([places.get(label, len(distinct)) for label in spelt], np.int32)
    return _Labelled([text for text, _ in coded], topics, distinct)


RARELY = 0.1  # a word with under this share of its uses in a name is an everyday word too


def _name_keys(names: Sequence[str], posts: Tokens, seeds: Tokens, analyzer: Analyzer) -> Keys:
    """The stems of these names, less those that are everyday words too.

    "Green" is part of a name only now and then, and topics need it. So a word of a longer name is
    kept if the seeds or the posts use it, and rarely next to another word of that name.
    """
    named = analyzer.analyze([name.replace("_", " ") for name in names])
    size = len(named.keys)
    table = KeyTable()
    table.add(named.keys)
    groups = np.split(named.stems.astype(np.int64), named.offsets[1:-1])
    pairs = [first * size + second for group in groups for first in group for second in group]

    uses, in_names = np.zeros(size), np.zeros(size)
    for tokens in (posts, seeds):
        stems = table.find(tokens.keys)[tokens.stems].astype(np.int64)
        uses += np.bincount(stems[stems >= 0], minlength=size)
        at = np.flatnonzero((stems[:-1] >= 0) & (stems[1:] >= 0) & (stems[:-1] != stems[1:]))
        at = at[np.isin(stems[at] * size + stems[at + 1], pairs)]
        in_names += np.bincount(stems[np.union1d(at, at + 1)], minlength=size)

    is_name = in_names >= RARELY * uses
    is_name[named.stems[np.repeat(named.lengths == 1, named.lengths)]] = True
    return named.keys[is_name]
