"""Invented posts with known topics, and a way to stream them."""

import numpy as np
from hustings.models.text import Analyzer, Spellings
from hustings.models.topics import fit_topics
from hustings.schemas.settings.text import TextSettings

PLAIN = TextSettings(language="none")
KNOWN = ("farms", "health", "taxes")


def vocabulary(theme, size=20):
    return [f"{theme}{number}" for number in range(size)]


def write(random, themes, topical=4, everyday=6):
    """A text per theme: some of its own words among everyday ones. `None` gives chatter."""
    texts = []
    for theme in themes:
        words = [f"the{n}" for n in random.zipf(1.3, everyday + topical * (not theme)) % 3000]
        if theme:
            words += [f"{theme}{n}" for n in random.choice(20, topical, replace=False)]
        texts.append(" ".join(random.permutation(words)))
    return texts


def mixture(random, size, shares):
    """Themes drawn with these shares; the rest is chatter."""
    return random.choice([*shares, None], size, p=[*shares.values(), 1 - sum(shares.values())])


def seeded_topics(method=None, settings=None):
    """The seeds hold only the first half of each theme's words. Politicians use them all."""
    random = np.random.default_rng(0)
    labels = [theme for theme in KNOWN for _ in range(40)]
    seeds = [" ".join(random.choice(vocabulary(theme, 10), 2, replace=False)) for theme in labels]
    posts = write(random, mixture(random, 3000, dict.fromkeys(KNOWN, 0.15)))
    analyzer = Analyzer(PLAIN)
    return fit_topics(seeds, labels, analyzer.analyze(posts), analyzer, [], settings, method)


def stream(sampler, texts, text=PLAIN, authors=None):
    """Each text's topic as first given, its topic after merges, and every topic by id."""
    tokens, spellings = Analyzer(text).analyze(texts), Spellings()
    spellings.observe(tokens)
    given = sampler.assign(tokens, np.arange(len(texts)), None, authors, texts).topic
    topics = {topic.id: topic for topic in sampler.describe(spellings.spell)}
    return given, after_merges(given, topics), topics


def after_merges(given, topics):
    current = np.append(np.arange(max(topics, default=0) + 1), -1)
    for topic in topics:
        while topics[current[topic]].merged_into is not None:
            current[topic] = topics[current[topic]].merged_into
    return current[given]
