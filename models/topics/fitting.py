"""From labelled answers and politicians' posts to seeded topics."""

from collections.abc import Sequence

import numpy as np

from ...schemas.arrays import Array, Indices
from ...schemas.errors import FitError
from ...schemas.settings.topics import TopicSettings
from ..text import Analyzer, Tokens
from . import paper
from .names import name_keys
from .seeded import SeededTopics
from .words import bags_of_words

MOST_TOPICS = 500
MOST_POSTS = 200_000  # a larger corpus is thinned evenly, to bound the time of a fit
POSTS_PER_STEM = 25_000  # a stem must be in one of this many posts, and in two at least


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
    settings = settings or TopicSettings()
    texts, labels, topics = _labelled(seed_texts, seed_labels)
    seeds, posts = analyzer.analyze(texts), politicians or analyzer.analyze([])
    posts = posts.filter(np.arange(len(posts)) % (len(posts) // MOST_POSTS + 1) == 0)
    ignored = np.union1d(
        name_keys(names, posts, seeds, analyzer), analyzer.analyze(settings.ignore).keys
    )

    keys, first, rows = np.unique(
        np.concatenate((posts.keys, seeds.keys)), return_index=True, return_inverse=True
    )
    words = np.array(posts.words.to_pylist() + seeds.words.to_pylist(), object)[first]
    post_rows, seed_rows = np.split(rows.astype(np.int32), [len(posts.keys)])
    usable, exact = ~np.isin(keys, ignored), method == "paper"
    seed_bags = bags_of_words(seeds, usable[seed_rows], 1, repeats=True, signs=not exact)
    post_bags = bags_of_words(
        posts, usable[post_rows], settings.min_words, repeats=exact, signs=not exact
    )
    seed_bags, post_bags = seed_bags.through(seed_rows), post_bags.through(post_rows)

    counts = np.zeros((len(keys), len(labels)), np.int32)
    np.add.at(counts, (seed_bags.words, np.repeat(topics, np.diff(seed_bags.offsets))), 1)
    if not counts.any(axis=0).all():
        raise FitError(
            f"The seeds of the topic {labels[counts.any(axis=0).argmin()]!r} hold only stop words, "
            "numbers or names. Give it answers with other words, or remove it."
        )
    background = np.bincount(post_bags.words, minlength=len(keys))
    kept = counts.any(axis=1) | (background >= max(2, len(posts) / POSTS_PER_STEM))
    places = np.where(kept, np.cumsum(kept) - 1, -1).astype(np.int32)
    sizes = np.bincount(topics, minlength=len(labels))

    learned: dict[str, Array] = {}
    if exact:
        learned = paper.fit(counts[kept], sizes, post_bags.through(places), settings)._asdict()
    elif labels:
        from .anchoring import anchor  # SciPy is slow to import, and only a fit needs it

        learned = anchor(seed_bags, topics, post_bags, kept, settings.seed)._asdict()
    return SeededTopics(
        method="paper" if exact else "anchored",
        labels=labels,
        sizes=sizes,
        keys=keys[kept],
        words=tuple(words[kept]),
        counts=counts[kept],
        background=background[kept],
        names=ignored,
        learned=learned,
    )


def _labelled(
    texts: Sequence[str], labels: Sequence[str]
) -> tuple[list[str], tuple[str, ...], Indices]:
    """The answers that have a label, the distinct labels, and each answer's place among those."""
    pairs = zip(texts, labels, strict=True)
    coded = [(text or "", label.strip()) for text, label in pairs if label and label.strip()]
    if len(texts) and not coded:
        raise FitError("No seed has a topic. Fill in the `topic` column, or use --seeds none.")
    distinct, topics = np.unique(np.array([label for _, label in coded], str), return_inverse=True)
    if len(distinct) > MOST_TOPICS:
        raise FitError(
            f"The seeds name {len(distinct):,} topics, and the limit is {MOST_TOPICS}. "
            "Check that `topic` holds the labels and `text` the answers."
        )
    return [text for text, _ in coded], tuple(distinct.tolist()), topics.astype(np.int32)
