"""An invented election whose truth is known. Its parties, accounts and posts are all fiction.

Times are minutes from its start.
"""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...schemas.arrays import Array, Bools, Floats, Ints
from ...schemas.batches import TIME
from ...streaming.clock import DAY, MINUTE, SECOND
from .wording import (
    CANDIDATES,
    CHATTER,
    RUMOUR,
    STORY,
    TOPICS,
    weights,
    write_answers,
    write_mentions,
    write_posts,
)

POLLS_CLOSE = 120


class Surge(NamedTuple):
    """Citizens post `factor` times as much about a topic."""

    topic: str
    at: int
    factor: float = 5
    minutes: int = 30


class Shift(NamedTuple):
    """One side grows louder, so that the average post comes from about `by` further right."""

    at: int
    by: float = 0.5
    topic: str | None = None  # all of them, if none is named


LATE_SHIFT = Shift(145, by=0.7)


@dataclass(frozen=True)
class Scenario:
    """By default, the demo's night."""

    seed: int = 0
    start: datetime = datetime(2025, 3, 15, 20, tzinfo=UTC)
    minutes: int = 180
    posts_per_minute: float = 400
    citizens: int = 8000
    rhythm: Literal["night", "day", "flat"] = "night"
    story_at: int | None = 90
    surge: Surge | None = None
    shift: Shift | None = LATE_SHIFT
    rumour_at: int | None = 45
    candidates: float = 0.12  # the share of posts on known topics that name one

    @classmethod
    def steady_day(cls, **changes: Any) -> "Scenario":
        """A day with its usual rhythm, in which nothing happens but `changes`."""
        start = datetime(2025, 3, 14, tzinfo=UTC)
        calm = cls(0, start, 1440, posts_per_minute=150, rhythm="day", story_at=None, shift=None)
        return replace(replace(calm, rumour_at=None, candidates=0), **changes)

    def time(self, minute: float) -> datetime:
        return self.start + timedelta(minutes=minute)

    def loudness(self) -> Floats:
        """Each minute's volume, as a multiple of the usual."""
        minute = np.arange(self.minutes, dtype=float)
        if self.rhythm == "day":
            hour = self.start.hour + (self.start.minute + minute) / 60
            return 1 + 0.7 * np.cos((hour - 17) / 24 * 2 * np.pi)
        if self.rhythm == "night":
            build_up = 0.75 + 0.35 * np.minimum(minute / POLLS_CLOSE, 1)
            return build_up + 0.04 * np.sin(minute / 4) + 1.8 * self.burst(POLLS_CLOSE, 12)
        return np.ones(self.minutes)

    def burst(self, at: int, half_life: float) -> Floats:
        """Zero before `at`; then it climbs towards 1 within minutes, and fades."""
        age = np.maximum(np.arange(self.minutes) - at + 1.0, 0)
        return np.asarray((1 - 0.4**age) * 0.5 ** (age / half_life))


PARTIES = {"Lantern": -1.3, "Meadow": -0.45, "Compass": 0.45, "Keystone": 1.3}
PLATFORMS = ("chirper", "agora")
MEMBERS = 12  # of each party
POLITICIANS = MEMBERS * len(PARTIES)
SPEECHES = 150  # by each politician, in the month before
ANSWERS = 1500
FOLLOWERS = 1500
POLITICIANS_SHARE = 0.04  # of the night's posts
REPOSTS, REPLIES, MENTIONS = 0.08, 0.14, 0.1  # shares of citizens' posts


@dataclass(frozen=True)
class Election:
    """The tables that `fit` and `run` take, and the truth behind them."""

    scenario: Scenario
    politicians: pa.Table
    speeches: pa.Table
    seeds: pa.Table
    follows: pa.Table
    posts: pa.Table  # in order of time; no two share a time
    truth: pa.Table  # author, role, party (a citizen's closest), ideology
    post_truth: pa.Table  # for each post: created_at, role, topic, candidate, author's ideology

    order = tuple(PARTIES)


def simulate(scenario: Scenario | None = None) -> Election:
    """The same scenario always gives the same election.

    >>> election = simulate(Scenario(minutes=10, story_at=None, shift=None))
    >>> election.politicians.num_rows, election.posts.column_names[:4]
    (48, ['id', 'author', 'created_at', 'text'])
    """
    scenario = scenario or Scenario()
    # What comes before the night has its own random numbers, so one model suits every scenario
    # with the same seed.
    before, during, naming = np.random.default_rng(scenario.seed).spawn(3)
    positions = _politicians_positions(before)
    start = int(scenario.start.timestamp()) * SECOND
    positions = np.concatenate((positions, _citizens_positions(during, scenario.citizens)))
    truth = _accounts(positions)
    handles = truth["author"].combine_chunks()
    speeches = _speeches(before, handles, positions, start)
    answered = before.choice(len(TOPICS), ANSWERS, p=_shares(weights("survey")))
    seeds = pa.table({"text": write_answers(before, answered), "topic": _named(TOPICS, answered)})
    follows = _follows(before, handles, positions[:POLITICIANS])

    times, author, topic = _activity(during, scenario, positions)
    posts = _posts(during, handles, positions, start + times, author, topic)
    candidate = _candidates(naming, scenario, times, positions[author], topic)
    texts = pc.binary_join_element_wise(
        posts["text"], write_mentions(naming, candidate), " ", null_handling="skip"
    )
    posts = posts.set_column(posts.column_names.index("text"), "text", texts)
    post_truth = truth.select(["role", "ideology"]).take(author)
    post_truth = post_truth.append_column("created_at", posts["created_at"])
    post_truth = post_truth.append_column("topic", _named(TOPICS, topic))
    named = pa.array(CANDIDATES).take(pa.array(candidate, mask=candidate < 0))
    post_truth = post_truth.append_column("candidate", named)
    politicians = truth.select(["author", "party"]).slice(0, POLITICIANS)
    return Election(scenario, politicians, speeches, seeds, follows, posts, truth, post_truth)


def _politicians_positions(chance: np.random.Generator) -> Floats:
    positions = chance.normal(np.repeat([*PARTIES.values()], MEMBERS), 0.22)
    return np.asarray((positions - positions.mean()) / positions.std())


def _citizens_positions(chance: np.random.Generator, count: int) -> Floats:
    return chance.normal(chance.choice([-0.75, 0.7], count), 0.5)


def _accounts(positions: Floats) -> pa.Table:
    """Politicians first, party by party."""
    citizen = np.arange(len(positions)) >= POLITICIANS
    party = np.abs(positions[:, None] - [*PARTIES.values()]).argmin(axis=1)
    party[:POLITICIANS] = np.arange(POLITICIANS) // MEMBERS
    handles = [f"sim_{name.lower()}_{n + 1:02}" for name in PARTIES for n in range(MEMBERS)]
    handles += [f"sim_citizen_{n + 1:05}" for n in range(citizen.sum())]
    return pa.table(
        {
            "author": handles,
            "role": _named(["politician", "citizen"], citizen),
            "party": _named([*PARTIES], party),
            "ideology": positions.round(4),
        }
    )


def _speeches(
    chance: np.random.Generator, handles: pa.Array, positions: Floats, start: int
) -> pa.Table:
    count = POLITICIANS * SPEECHES
    author = chance.permutation(count) % POLITICIANS
    topic = chance.choice(len(TOPICS), count, p=_shares(weights("politicians")))
    times = start - np.sort(chance.integers(1, 30 * DAY // SECOND, count))[::-1] * SECOND
    texts = write_posts(chance, topic, positions[author])
    return _table("sim-speech", handles.take(author), times, texts)


def _follows(chance: np.random.Generator, handles: pa.Array, politicians: Floats) -> pa.Table:
    """Barberá's model: people follow those who are popular, and those who are close to them."""
    distance = _citizens_positions(chance, FOLLOWERS)[:, None] - politicians
    odds = chance.normal(-0.3, 0.5, POLITICIANS) - 1.5 * distance**2
    follower, followed = np.nonzero(chance.logistic(size=odds.shape) < odds)
    followers = [f"sim_follower_{n + 1:04}" for n in range(FOLLOWERS)]
    return pa.table({"follower": _named(followers, follower), "followed": handles.take(followed)})


def _activity(
    chance: np.random.Generator, scenario: Scenario, positions: Floats
) -> tuple[Ints, Ints, Ints]:
    """Each post's time since the start, author and topic."""
    rates = _rates(scenario)
    cells = np.repeat(np.arange(rates.size), chance.poisson(rates).ravel())
    minute, by_politician, topic = np.unravel_index(cells, rates.shape)
    tilt = weights("lean")[topic] / (1 + by_politician)
    if shift := scenario.shift:
        shifted = (minute >= shift.at) & (by_politician == 0)
        if shift.topic:
            shifted &= topic == TOPICS.index(shift.topic)
        tilt += shifted * shift.by / positions[POLITICIANS:].var()

    keenness = chance.lognormal(0, 0.9, len(positions))
    is_politician = np.arange(len(positions)) < POLITICIANS
    author = np.zeros(len(cells), np.int64)
    for role in (0, 1):
        for value in np.unique(tilt[by_politician == role]):
            rows = (by_politician == role) & (tilt == value)
            odds = (is_politician == role) * keenness * np.exp(value * positions)
            author[rows] = chance.choice(len(positions), rows.sum(), p=_shares(odds))

    times = minute * MINUTE + chance.integers(MINUTE - len(cells), size=len(cells))
    order = np.argsort(times, kind="stable")
    return times[order] + np.arange(len(cells)), author[order], topic[order]


def _rates(scenario: Scenario) -> Floats:
    """Expected posts by minute, role (citizens, politicians) and topic."""
    agendas = np.stack([_shares(weights("public")), _shares(weights("politicians"))])
    rates: Floats = scenario.loudness()[:, None, None] * agendas
    if scenario.story_at is not None:
        rates[:, 0, STORY] = 0.35 * scenario.burst(scenario.story_at, 35)
        rates[:, 1, STORY] = 0.2 * scenario.burst(scenario.story_at + 10, 35)
    if scenario.rumour_at is not None:
        rates[:, 0, RUMOUR] = 0.08 * scenario.burst(scenario.rumour_at, 15)
    if surge := scenario.surge:
        rates[surge.at : surge.at + surge.minutes, 0, TOPICS.index(surge.topic)] *= surge.factor
    roles = np.array([[1 - POLITICIANS_SHARE], [POLITICIANS_SHARE]])
    rates *= roles * scenario.posts_per_minute
    return rates


def _candidates(
    chance: np.random.Generator, scenario: Scenario, times: Ints, positions: Floats, topic: Ints
) -> Ints:
    """Whom each post names, or -1. People name their own side's, and the second gains all night."""
    odds = 0.8 * positions + 1.4 * (times / (scenario.minutes * MINUTE) - 0.4)
    second = chance.logistic(size=len(times)) < odds
    named = (chance.random(len(times)) < scenario.candidates) & (topic < CHATTER)
    return np.where(named, second.astype(np.int64), -1)


def _posts(
    chance: np.random.Generator,
    handles: pa.Array,
    positions: Floats,
    times: Ints,
    author: Ints,
    topic: Ints,
) -> pa.Table:
    draw = np.where(
        (author < POLITICIANS) | np.isin(topic, (CHATTER, RUMOUR)), 1, chance.random(len(author))
    )
    kind = np.searchsorted(np.cumsum([REPOSTS, REPLIES, MENTIONS]), draw)
    reposts, replies, mentions = (kind == number for number in range(3))
    # People repost those they agree with, and answer anyone.
    aim = chance.normal(positions[author], np.where(reposts, 0.35, 1.0))
    ranked = np.argsort(positions[:POLITICIANS])
    other = ranked[np.searchsorted(positions[ranked], aim).clip(max=POLITICIANS - 1)]

    def others(rows: Bools, before: str = "", after: str = "") -> pa.Array:
        named = handles.take(pa.array(other, mask=~rows))
        return pc.binary_join_element_wise(before, named, after, "")

    texts = pc.binary_join_element_wise(
        others(reposts, "RT @", ":"),
        others(replies, "@"),
        write_posts(chance, topic, positions[np.where(reposts, other, author)]),
        others(mentions, "@"),
        " ",
        null_handling="skip",
    )
    second_platform = chance.logistic(size=len(author)) < np.cos(2.0 * topic) / 2 - 0.5
    offsets = np.concatenate(([0], mentions.cumsum())).astype(np.int32)
    mentioned = pa.ListArray.from_arrays(
        offsets, others(mentions).drop_null(), mask=pa.array(~mentions)
    )
    return (
        _table("sim", handles.take(author), times, texts)
        .append_column("platform", _named(PLATFORMS, second_platform))
        .append_column("repost_of", others(reposts))
        .append_column("reply_to", others(replies))
        .append_column("mentions", mentioned)
    )


def _table(prefix: str, authors: pa.Array, times: Ints, texts: pa.Array) -> pa.Table:
    # An id is made from the post's time and place, so different days can share a database.
    parts = (pa.array(part).cast(pa.string()) for part in (times // SECOND, np.arange(len(times))))
    ids = pc.binary_join_element_wise(prefix, *parts, "-")
    return pa.table(
        {"id": ids, "author": authors, "created_at": pa.array(times, TIME), "text": texts}
    )


def _named(names: list[str] | tuple[str, ...], numbers: Array) -> pa.Array:
    return pa.array(names).take(numbers.astype(np.int64))


def _shares(weights: Floats) -> Floats:
    return np.asarray(weights / weights.sum())
