"""What is behind a figure: the words of each side, shared wording, and typical posts."""

import html
import math
from collections.abc import Iterable, Iterator, Sequence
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
from ..store.blocks import Block, read_whole_blocks
from ..store.database import run
from ..store.files import Connection
from ..store.texts import read_text
from ..store.trackers import named, read_trackers
from .overview import keeps_text
from .periods import Bounds, Period, minutes
from .sample import sample_for
from .scores import Scores
from .searches import picked
from .selection import FEWEST_PEOPLE, SIDES, WITHIN, Selection
from .sql import asking
from .topics import Merges

MOST_POSTS = 50_000  # of citizens, and again of politicians; more are sampled
LISTED = 12  # words of each side, and runs of words
QUOTED_POSTS = 8
LEAST_KEYNESS = 2.6  # standard errors: 1 in 100 by chance
SHORTEST_RUN, LONGEST_RUN = 2, 12  # words
ALIKE = 0.5  # of its words: a post or a run that shares so many with an earlier one adds nothing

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
    scores: Scores,
    period: Period,
    selection: Selection | None,
    topic: int | None,
) -> Evidence:
    kept, where = keeps_text(asking(cursor)), period.fill(WITHIN)
    if topic is not None:
        where += f" AND {_IN_TOPIC.format(ids=Merges(asking(cursor)).parts(topic))}"
    sample, share = _sampled(cursor, cipher, selection or Selection(), where, scores)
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
        where = bounds.fill(_TRACKED, tracker=tracker.tracker)
        sample, _ = _sampled(cursor, cipher, Selection(), where)
        words = sample.words_by_side() if sample else []
        rows += [{"tracker": tracker.name, **word.model_dump()} for word in words]
    return rows


def _sampled(
    cursor: Connection,
    cipher: Cipher,
    selection: Selection,
    where: str,
    scores: Scores | None = None,
) -> tuple["_Sample | None", float]:
    """These posts, or those of a share of their citizens; and that share."""
    share, politicians = (
        sample_for(selection.size(cursor, f"{where} AND {whose}", MOST_POSTS), MOST_POSTS)
        for whose in ("politician < 0", "politician >= 0")
    )
    where = _SAMPLED.format(where=where, citizens=share, politicians=politicians)
    rows = pa.concat_batches(selection.rows(cursor, "author, politician", where)).sort_by("serial")
    if not len(serials := numbers(rows["serial"])):
        return None, share
    if selection.excerpt and selection.excerpt.share >= share:
        blocks = [*_with_terms(rows, selection.excerpt.blocks)]
    else:
        stored = read_whole_blocks(cursor, cipher, "terms", serials[0], serials[-1])
        blocks = [Block.joined([block]) for block in _with_terms(rows, stored)]
    if not blocks:
        return None, share
    block = Block.joined(sorted(blocks, key=lambda block: block.serials[0]))
    scores = scores or Scores(only=numbers(block.posts["author"]))
    return _Sample(block, scores.sides(cursor)(block.posts)), share


def _with_terms(rows: pa.RecordBatch, blocks: Iterable[Block]) -> Iterator[Block]:
    """Those of these posts that the blocks hold."""
    serials = numbers(rows["serial"])
    for block in blocks:
        stored = block.serials
        near = np.arange(*serials.searchsorted([stored[0], stored[-1] + 1]))
        places = stored.searchsorted(serials[near])
        if (held := stored[places] == serials[near]).any():
            yield picked(block, places[held], pa.table(rows.take(near[held])))


class _Sample:
    def __init__(self, block: Block, sides: Array) -> None:
        assert block.tokens is not None
        self.posts, self.tokens, self.sides = block.posts, block.tokens, sides
        self.by_citizen: Bools = numbers(self.posts["politician"]) < 0
        self.by_person: Bools = self.by_citizen & (numbers(self.posts["author"]) != NO_ONE)
        self.people: Ints = np.unique(numbers(self.posts["author"]), return_inverse=True)[1]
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
            # A word that everyone uses is more of the terser side's words, yet tells nothing.
            ahead = users[side] * sizes[other] > users[other] * sizes[side] if compared else True
            clear = np.flatnonzero(
                (users[side] >= FEWEST_PEOPLE) & (strength >= LEAST_KEYNESS) & ahead
            )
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
        chosen: list[tuple[list[int], int]] = []
        for start, length, people in sorted(self._runs(), key=lambda r: -r[2] * (r[1] - 1.5)):
            stems = self.tokens.stems[start : start + length].tolist()
            if all(_unlike(stems, earlier) for earlier, _ in chosen):
                chosen.append((stems, people))
                if len(chosen) == LISTED:
                    break
        return [  # Python 3.13.0 crashes if this reuses the name `stems` (CPython issue 128396)
            api.Wording(text=" ".join(self.tokens.words.take(run).to_pylist()), people=people)
            for run, people in sorted(chosen, key=lambda pair: -pair[1])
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
            uses = np.sort(runs * len(self.posts) + self.people[posts[starts]])
            uses = uses[np.diff(uses, prepend=-1) > 0]  # many times as fast as `np.unique`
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
        shown: list[tuple[int, list[int]]] = []
        for post in np.argsort(ranks, kind="stable")[: min(among.sum(), 25 * QUOTED_POSTS)]:
            stems = self._used.indices[slice(*self._used.indptr[post : post + 2])].tolist()
            if all(
                person != self.people[post] and _unlike(stems, earlier) for person, earlier in shown
            ):
                shown.append((self.people[post], stems))
                yield int(post)

    def _users(self, posts: Ints) -> Floats:
        """For each stem, how many of these posts' authors used it."""
        used = self._used[posts].tocoo()
        return np.asarray(_incidence(self.people[posts][used.row], used.col, self.tokens).sum(0))


def _unlike(stems: list[int], earlier: list[int]) -> bool:
    return sum(stem in earlier for stem in stems) <= ALIKE * len(stems)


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
