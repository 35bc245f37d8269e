"""From labelled answers and politicians' posts to seeded topics."""

from collections.abc import Sequence

import numpy as np

from ...schemas.settings.topics import TopicSettings
from ..text import Analyzer, Tokens
from .seeded import SeededTopics


def fit_topics(
    seed_texts: Sequence[str],
    seed_labels: Sequence[str],
    politicians: Tokens | None,
    analyzer: Analyzer,
    names: Sequence[str],
    settings: TopicSettings,
    method: str | None = None,
) -> SeededTopics:
    """Count the seeds' stems by topic, and the politicians' as the background."""
    labels, topics = np.unique(np.array(seed_labels, str), return_inverse=True)
    seeds = analyzer.analyze(seed_texts)
    posts = analyzer.analyze([]) if politicians is None else politicians
    keys, first, rows = np.unique(
        np.concatenate((seeds.keys, posts.keys)), return_index=True, return_inverse=True
    )
    words = np.array(seeds.words.to_pylist() + posts.words.to_pylist(), object)[first]
    counts = np.zeros((len(keys), len(labels)), np.int32)
    np.add.at(counts, (rows[seeds.stems], np.repeat(topics, seeds.lengths)), 1)
    background = np.bincount(rows[len(seeds.keys) + posts.stems], minlength=len(keys))
    ignored = analyzer.analyze(names).keys
    kept = ((background >= 3) | counts.any(axis=1)) & ~np.isin(keys, ignored)
    return SeededTopics(
        method=method or "anchored",
        labels=tuple(labels.tolist()),
        sizes=np.bincount(topics, minlength=len(labels)),
        keys=keys[kept],
        words=tuple(words[kept]),
        counts=counts[kept],
        background=background[kept].astype(np.float32),
        names=ignored,
    )
