"""The plain Python loop against which speed is stated."""

import itertools
import re
import time

import Stemmer
from hustings.models.text import Analyzer


def yardstick(texts):
    """Posts per second of CPU time. The texts are already in memory, and nothing is stored."""
    words = re.compile(r"[#@]?\w+(?:'\w+)?")
    stop_words = frozenset(Analyzer().settings.stop_words)
    stemmer = Stemmer.Stemmer("english")
    started = time.process_time()
    for text in texts:
        stems = stemmer.stemWords([w for w in words.findall(text.lower()) if w not in stop_words])
        [f"{first} {second}" for first, second in itertools.pairwise(stems)]
    return len(texts) / (time.process_time() - started)
