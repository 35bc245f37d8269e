"""From a topic and a position on the scale to the words of a post."""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...schemas.arrays import Array, Floats, Ints

_PHRASES = tomllib.loads(Path(__file__).with_name("phrases.toml").read_text(encoding="utf-8"))

# Topics are numbered: the known ones, then the chatter, the story and the rumour.
THEMES = [*_PHRASES["topics"].values(), *(_PHRASES[n] for n in ("chatter", "story", "rumour"))]
TOPICS: list[str] = [
    *_PHRASES["topics"],
    "Everyday chatter",
    *(theme["name"] for theme in THEMES[-2:]),
]
CHATTER, STORY, RUMOUR = range(len(TOPICS) - 3, len(TOPICS))
CANDIDATES: list[str] = _PHRASES["candidates"]["names"]

PARTISANSHIP = 2.0  # log-odds of a right-wing phrase, per unit of the scale


def weights(name: str) -> Floats:
    """One of the topics' numbers, such as `lean`."""
    return np.array([theme.get(name, 0) for theme in THEMES], float)


def write_posts(chance: np.random.Generator, topic: Ints, position: Floats) -> pa.Array:
    openings = [
        _framed(theme.get("frames", _PHRASES["frames"]), _split(theme["subjects"]))
        for theme in THEMES
    ]
    stances = [
        _split(theme.get(side) or theme["asides"]) for theme in THEMES for side in ("left", "right")
    ]
    slogans = [_split(text) for text in _PHRASES["slogans"].values()]
    right = chance.logistic(size=(2, len(topic))) < PARTISANSHIP * position
    slogan_rate = np.where(topic < CHATTER, 0.55, np.where(topic == STORY, 0.15, 0))
    return pc.binary_join_element_wise(
        _pick(chance, openings, topic),
        _pick(chance, stances, 2 * topic + right[0], rate=0.8),
        _pick(chance, slogans, right[1].astype(int), rate=slogan_rate),
        _signatures(chance, len(topic)),
        " ",
        null_handling="skip",
    )


def _signatures(chance: np.random.Generator, count: int) -> pa.Array:
    mood, hobby, street, town, sign = (
        _pick(chance, [words.split()], np.zeros(count, np.int64))
        for words in _PHRASES["signature"].values()
    )
    return pc.binary_join_element_wise(
        "(", mood, " ", hobby, ", ", street, ", ", town, ") ", sign, ""
    )


def write_mentions(chance: np.random.Generator, candidate: Ints) -> pa.Array:
    """A few words to each of these candidates; null for -1."""
    mentions = [_framed(_PHRASES["candidates"]["frames"], [name]) for name in CANDIDATES]
    return _pick(chance, mentions, candidate, rate=candidate >= 0)


def write_answers(chance: np.random.Generator, topic: Ints) -> pa.Array:
    """Answers to a survey's question about the most important problem."""
    answers = [
        _framed(_PHRASES["answers"], _split(theme["subjects"]))
        + _split(theme["left"])
        + _split(theme["right"])
        for theme in THEMES[:CHATTER]
    ]
    return _pick(chance, answers, topic)


def _split(phrases: str) -> list[str]:
    return re.split(r" \| |\n", phrases.strip())


def _framed(frames: str, subjects: Sequence[str]) -> list[str]:
    return [frame.format(subject) for frame in _split(frames) for subject in subjects]


def _pick(
    chance: np.random.Generator, lists: list[list[str]], which: Ints, rate: float | Array = 1
) -> pa.Array:
    """For each of `which`, a phrase from that list; or null, in all but a share `rate`."""
    sizes = np.array([len(phrases) for phrases in lists])
    picked = (sizes.cumsum() - sizes)[which] + chance.integers(sizes[which])
    silent = chance.random(len(which)) >= rate
    return pa.array([phrase for phrases in lists for phrase in phrases]).take(
        pa.array(picked, mask=silent)
    )
