"""From labelled answers and politicians' posts to seeded topics."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import NamedTuple

import numpy as np

from ...schemas.arrays import Array, Indices, Keys
from ...schemas.errors import FitError
from ...schemas.settings.topics import TopicSettings
from ..compiled.hashing import KeyTable
from ..labels import spelt_alike
from ..text import Analyzer, Tokens
from ..text.tokens import Bags
from . import paper
from .seeded import SeededTopics
from .words import bags_of_words

MOST_TOPICS = 500
MOST_POSTS = 200_000  # a larger corpus is thinned evenly, to bound the time of a fit
POSTS_PER_STEM = 25_000  # a stem must be in one of this many posts, and in two at least


class _Stems(NamedTuple):
    """One vocabulary for seeds and posts, and both as bags of its words."""

    keys: Keys
    words: Array
    seeds: Bags
    posts: Bags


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

    `names` are those of parties and candidates. Answers without a label are passed over.

    >>> texts, labels = ["rents and housing", "hospital queues"], ["Housing", "Health"]
    >>> fit_topics(texts, labels, None, Analyzer()).labels
    ('Health', 'Housing')
    """
    settings, exact = settings or TopicSettings(), method == "paper"
    texts, labels, topics = _labelled(seed_texts, seed_labels)
    seeds, posts = analyzer.analyze(texts), politicians or analyzer.analyze([])
    posts = posts.filter(np.arange(len(posts)) % (len(posts) // MOST_POSTS + 1) == 0)
    ignored = np.union1d(
        _name_keys(names, posts, seeds, analyzer), analyzer.analyze(settings.ignore).keys
    )
    stems = _joined(seeds, posts, ignored, settings.min_words, exact)

    counts = _seed_counts(stems, topics, labels)
    sizes = np.bincount(topics, minlength=len(labels))
    background = np.bincount(stems.posts.words, minlength=len(stems.keys))
    kept = counts.any(axis=1) | (background >= max(2, len(posts) / POSTS_PER_STEM))

    learned: dict[str, Array] = {}
    if exact:
        places = np.where(kept, np.cumsum(kept) - 1, -1).astype(np.int32)
        learned = paper.fit(counts[kept], sizes, stems.posts.through(places), settings)._asdict()
    elif labels:
        from .training import anchor  # SciPy is slow to import, and only a fit needs it

        learned = asdict(anchor(stems.seeds, topics, stems.posts, kept, settings.seed))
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
    )


def _joined(seeds: Tokens, posts: Tokens, ignored: Keys, min_words: int, exact: bool) -> _Stems:
    """The paper's `exact` recipe counts a post's repeated words, but no emoji or whole hashtags."""
    keys, first, rows = np.unique(
        np.concatenate((posts.keys, seeds.keys)), return_index=True, return_inverse=True
    )
    words = np.array(posts.words.to_pylist() + seeds.words.to_pylist(), object)[first]
    post_rows, seed_rows = np.split(rows.astype(np.int32), [len(posts.keys)])
    usable = ~np.isin(keys, ignored)
    seed_bags = bags_of_words(seeds, usable[seed_rows], 1, repeats=True, signs=not exact)
    post_bags = bags_of_words(posts, usable[post_rows], min_words, repeats=exact, signs=not exact)
    return _Stems(keys, words, seed_bags.through(seed_rows), post_bags.through(post_rows))


def _seed_counts(stems: _Stems, topics: Indices, labels: Sequence[str]) -> Indices:
    """Each stem's uses in the seeds of each topic."""
    counts = np.zeros((len(stems.keys), len(labels)), np.int32)
    np.add.at(counts, (stems.seeds.words, np.repeat(topics, np.diff(stems.seeds.offsets))), 1)
    if not (worded := counts.any(axis=0)).all():
        raise FitError(
            f"The seeds of the topic {labels[int(worded.argmin())]!r} hold only stop words, "
            "numbers or names. Give it answers with other words, or remove it."
        )
    return counts


def _labelled(
    texts: Sequence[str], labels: Sequence[str]
) -> tuple[list[str], tuple[str, ...], Indices]:
    """The answers that have a label, the distinct labels, and each answer's place among those."""
    pairs = zip(texts, labels, strict=True)
    coded = [(text or "", label.strip()) for text, label in pairs if label and label.strip()]
    if len(texts) and not coded:
        raise FitError("No seed has a topic. Fill in the `topic` column, or use --seeds none.")
    spelt = np.array(spelt_alike([label for _, label in coded]), str)
    distinct, topics = np.unique(spelt, return_inverse=True)
    if len(distinct) > MOST_TOPICS:
        raise FitError(
            f"The seeds name {len(distinct):,} topics, and the limit is {MOST_TOPICS}. "
            "Check that `topic` holds the labels and `text` the answers."
        )
    return [text for text, _ in coded], tuple(distinct.tolist()), topics.astype(np.int32)


RARELY = 0.1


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
