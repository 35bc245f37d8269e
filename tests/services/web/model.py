"""A model that tells apart the subjects of `support.stream`."""

import functools
import random

from hustings.services import fit

from tests.support import POLITICIANS, SUBJECTS, post, sentence


@functools.cache
def topical_model():
    """Its politicians seldom use the subjects' words, so those words stand out."""
    chance, subjects = random.Random(1), set(" ".join(SUBJECTS.values()).split())

    def speech(party):
        words = sentence(chance, party).split()
        return " ".join(word for word in words if word not in subjects or chance.random() < 0.02)

    speeches = [
        post(f"{member['author']}-{n}", member["author"], speech(member["party"]))
        for member in POLITICIANS
        for n in range(60)
    ]
    seeds = [
        {"topic": topic, "text": " ".join(chance.sample(words.split(), 4))}
        for topic, words in SUBJECTS.items()
        for _ in range(40)
    ]
    return fit(speeches, POLITICIANS, "Left,Right", seeds=seeds)
