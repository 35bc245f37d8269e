"""What is behind a figure: the words of each side, shared wording, and typical posts."""

import html
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from ...models.comparisons import keyness
from ...models.text.tokens import BREAK, EMOJI, HASHTAG, PART, QUOTED, Tokens
from ...schemas import api
from ...schemas.alerts import Alert
from ...schemas.arrays import Array, Bools, Floats, Ints, numbers
from ...schemas.batches import NO_ONE
from ..identity import Cipher
from ..store.blocks import Block, read_blocks
from ..store.database import run
from ..store.files import Connection
from ..store.texts import read_text
from ..store.trackers import named, read_trackers
from .leanings import sample_for
from .overview import keeps_text
from .periods import Bounds, Period, minutes
from .selection import FEWEST_PEOPLE, SIDES, WITHIN, Selection, side_sql
from .sql import asking
from .topics import Topics

MOST_POSTS = 50_000  # of citizens, and again of politicians; more are sampled
LISTED = 12  # words of each side, and runs of words
QUOTED_POSTS = 8
LEAST_KEYNESS = 2.6  # standard errors: 1 in 100 by chance
SHORTEST_RUN, LONGEST_RUN = 2, 12  # words
ALIKE = 0.5  # of its words: a post or a run that shares so many with an earlier one adds nothing

_SIZES = """
    SELECT count(*) FILTER (politician < 0), count(*) FILTER (politician >= 0)
    FROM internal.posts WHERE {where}
"""
_SAMPLED = """
    {where} AND if(politician < 0, author <= internal.last_sampled({citizens}),
        key <= internal.last_sampled({politicians}))
"""
_IN_TOPIC = "(topic IN {ids} OR area IN {ids})"
_TRACKED = """
    politician < 0 AND internal.within(created_at, {since}, {until})
    AND serial IN (SELECT serial FROM internal.matches WHERE tracker = {tracker:d})
"""
_BYLINE = """
    SELECT politicians.author, politicians.party, created_at, platforms.name AS platform
    FROM internal.posts
    LEFT JOIN internal.politicians USING (politician)
    LEFT JOIN internal.platforms USING (platform)
    WHERE serial = {serial:d}
"""


@dataclass(frozen=True)
class Evidence:
    """`kept` is for editors only."""

    reply: api.Evidence
    kept: list[api.Quotation] | None

    def shown(self, to_editor: bool) -> api.Evidence:
        return self.reply.model_copy(update={"citizens": self.kept if to_editor else None})


def period_of_alert(alert: Alert) -> Period:
    """The minutes that it was raised on."""
    since, until = math.floor(minutes(alert.started_at)), math.ceil(minutes(alert.fired_at))
    return Period(since, until, max(until - since, 1))


def read_evidence(
    cursor: Connection,
    cipher: Cipher,
    period: Period,
    selection: Selection | None,
    topic: int | None,
) -> Evidence:
    kept, where = keeps_text(asking(cursor)), period.fill(WITHIN)
    if selection:
        where += f" AND {selection.where}"
    if topic is not None:
        topics = Topics(asking(cursor))
        ids = [id for id in topics.all if topics.current(id) == topics.current(topic)]
        where += f" AND {_IN_TOPIC.format(ids=[topic, *ids])}"
    sample, share = _sampled(cursor, cipher, where)
    reply = api.Evidence(period=period.reply(), sample=share)
    if sample is None:
        return Evidence(reply, [] if kept else None)
    reply = reply.model_copy(
        update={
            "words": sample.words_by_side(),
            "wording": sample.shared_wording(),
            "politicians": [*_quotations(cursor, cipher, sample, ~sample.by_citizen)],
        }
    )
    if not kept:
        return Evidence(reply, None)
    enough = len(np.unique(sample.people[sample.by_person])) >= FEWEST_PEOPLE
    return Evidence(reply, [*_quotations(cursor, cipher, sample, sample.by_citizen & enough)])


def read_tracker_words(
    cursor: Connection, cipher: Cipher, names: Sequence[str], bounds: Bounds
) -> list[dict[str, Any]]:
    """The words that each side's citizens use in these trackers' posts."""
    trackers, rows = read_trackers(cursor), []
    for tracker in (named(trackers, name) for name in names):
        sample, _ = _sampled(cursor, cipher, bounds.fill(_TRACKED, tracker=tracker.tracker))
        words = sample.words_by_side() if sample else []
        rows += [{"tracker": tracker.name, **word.model_dump()} for word in words]
    return rows


def _sampled(cursor: Connection, cipher: Cipher, where: str) -> tuple["_Sample | None", float]:
    """These posts, or those of a share of their citizens; and that share."""
    sizes = run(cursor, _SIZES.format(where=where)).columns
    share, politicians = (sample_for(size[0].as_py(), MOST_POSTS) for size in sizes)
    where = _SAMPLED.format(where=where, citizens=share, politicians=politicians)
    if not (blocks := [*read_blocks(cursor, cipher, "terms", where, "author, politician")]):
        return None, share
    return _Sample(Block.joined(blocks), run(cursor, side_sql(where))), share


class _Sample:
    def __init__(self, block: Block, sided: pa.Table) -> None:
        assert block.tokens is not None
        self.posts, self.tokens = block.posts, block.tokens
        self.by_citizen: Bools = numbers(self.posts["politician"]) < 0
        self.by_person: Bools = self.by_citizen & (numbers(self.posts["author"]) != NO_ONE)
        self.people: Ints = np.unique(numbers(self.posts["author"]), return_inverse=True)[1]
        self.sides = np.zeros(len(self.posts), np.int8)
        _, here, there = np.intersect1d(block.serials, numbers(sided["serial"]), True, True)
        self.sides[here] = numbers(sided["side"])[there]
        self._post_of = np.repeat(np.arange(len(self.posts)), self.tokens.lengths)  # each token's
        self._own: Bools = self.tokens.flags & (PART | QUOTED) == 0
        self._used = _incidence(self._post_of[self._own], self.tokens.stems[self._own], self.tokens)

    def words_by_side(self) -> list[api.SideWord]:
        """Those that most surely set one side's people apart. A person counts once for a word."""
        users, sizes = {}, {}
        for side, sign in SIDES.items():
            posts = np.flatnonzero(self.by_citizen & (self.sides == sign))
            users[side], sizes[side] = self._users(posts), len(np.unique(self.people[posts]))
        tokens, listed = self.tokens, []
        tags = np.bincount(tokens.stems, self._own & (tokens.flags & HASHTAG > 0), len(tokens.keys))
        is_tag = 2 * tags > np.bincount(tokens.stems, self._own, len(tokens.keys))
        for side, other in (("left", "right"), ("right", "left")):
            # Where the other side is all but absent, the commonest words stand in.
            compared = sizes[other] >= FEWEST_PEOPLE
            strength = keyness(users[side], users[other]) if compared else users[side]
            clear = np.flatnonzero((users[side] >= FEWEST_PEOPLE) & (strength >= LEAST_KEYNESS))
            listed += [
                api.SideWord(
                    side=side,
                    word="#" * int(is_tag[stem]) + tokens.words[stem].as_py(),
                    share=users[side][stem] / sizes[side],
                    other_share=_rate(users[other][stem], sizes[other]),
                )
                for stem in clear[np.argsort(-strength[clear], kind="stable")[:LISTED]].tolist()
            ]
        return listed

    def shared_wording(self) -> list[api.Wording]:
        """The runs of words that most citizens used, a long one before its own parts."""
        chosen: list[tuple[Array, int]] = []
        for start, length, people in sorted(self._runs(), key=lambda r: -r[2] * (r[1] - 1.5)):
            stems = self.tokens.stems[start : start + length]
            if all(np.isin(stems, earlier).mean() <= ALIKE for earlier, _ in chosen):
                chosen.append((stems, people))
                if len(chosen) == LISTED:
                    break
        return [
            api.Wording(text=" ".join(self.tokens.words.take(stems).to_pylist()), people=people)
            for stems, people in sorted(chosen, key=lambda pair: -pair[1])
        ]

    def _runs(self) -> Iterator[tuple[int, int, int]]:
        """A place, a length and the people. Runs grow a word at a time while enough share them."""
        tokens, posts = self.tokens, self._post_of
        plain = self._own & (tokens.flags & (HASHTAG | EMOJI) == 0) & self.by_person[posts]
        joins = np.append(plain & (tokens.flags & BREAK == 0), False)
        joins[tokens.offsets] = False
        starts = np.flatnonzero(plain)
        runs = tokens.stems[starts].astype(np.int64)
        for length in range(SHORTEST_RUN, LONGEST_RUN + 1):
            grown = joins[starts + length - 1]
            starts = starts[grown]
            longer = runs[grown] * len(tokens.keys) + tokens.stems[starts + length - 1]
            _, firsts, runs = np.unique(longer, True, True)
            uses = np.unique(runs * len(self.posts) + self.people[posts[starts]])
            people = np.bincount(uses // len(self.posts), minlength=len(firsts))
            shared = people >= FEWEST_PEOPLE
            for best in np.argsort(-people, kind="stable")[: min(shared.sum(), 10 * LISTED)]:
                yield starts[firsts[best]], length, people[best]
            starts, runs = starts[shared[runs]], runs[shared[runs]]

    def typical(self, among: Bools) -> Iterator[int]:
        """Posts nearest the middle of their side's, by turns, and each unlike those before it."""
        among = among & ~numbers(self.posts["repost"]) & (self._used.sum(axis=1) > 0)
        ranks = np.full(len(among), np.inf)
        for sign in (-1, 1, 0):
            posts = np.flatnonzero(among & (self.sides == sign))
            used = self._used[posts]
            nearness = used @ np.sqrt(self._users(posts)) / np.sqrt(used.sum(axis=1))
            late = 0 if sign else QUOTED_POSTS  # those with no side come after the first of each
            ranks[posts[np.argsort(-nearness, kind="stable")]] = late + np.arange(len(posts))
        shown: list[tuple[int, Array]] = []
        for post in np.argsort(ranks, kind="stable")[: min(among.sum(), 25 * QUOTED_POSTS)]:
            stems = self._used.indices[slice(*self._used.indptr[post : post + 2])]
            if all(
                person != self.people[post] and np.isin(stems, earlier).mean() <= ALIKE
                for person, earlier in shown
            ):
                shown.append((self.people[post], stems))
                yield int(post)

    def _users(self, posts: Ints) -> Floats:
        """For each stem, how many of these posts' authors used it."""
        used = self._used[posts].tocoo()
        return np.asarray(_incidence(self.people[posts][used.row], used.col, self.tokens).sum(0))


def _incidence(rows: Array, stems: Array, tokens: Tokens) -> sparse.csr_array:
    shape = len(tokens), len(tokens.keys)
    return sparse.csr_array((np.ones(len(rows)), (rows, stems)), shape).sign()


def _rate(users: float, people: int) -> float | None:
    return users / people if users >= FEWEST_PEOPLE else None


def _quotations(
    cursor: Connection, cipher: Cipher, sample: _Sample, among: Bools
) -> Iterator[api.Quotation]:
    sides: dict[Any, str] = {sign: side for side, sign in SIDES.items()}
    for post in islice(sample.typical(among), QUOTED_POSTS):
        serial = sample.posts["serial"][post].as_py()
        if text := read_text(cursor, cipher, serial):
            (byline,) = run(cursor, _BYLINE.format(serial=serial)).to_pylist()
            own_words = html.unescape(text).partition(" QT @")[0]
            yield api.Quotation(**byline, side=sides.get(sample.sides[post]), text=own_words)
