"""Which terms are suddenly used far more than usual. A *term* is a word, or two words side by side.

Each term's uses are counted in a table of fixed size, where the least used give way. Its *run* is
a CUSUM test (Page, 1954): the score gains 1 with each use, and leaks at a few times the rate that
the term had before the run. So it climbs only in a surge, whether that takes minutes or a day.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from ...schemas.arrays import Array, Bytes, Indices, Ints, Keys
from ..compiled.hashing import gram_key
from ..compiled.kernels import inline
from ..compiled.lanes import WIDTH, bits, first_least, load, lowest, prefetch
from ..text.tokens import BREAK, CUT, EMOJI, HASHTAG, PART, REPEAT

TERMS = 1 << 17  # fixed, so that memory does not grow with the stream
PINNED = 1 << 30  # added to the uses of a watched term, so that it never gives way
LONGEST_POST = 64  # tokens; the rest are not read, which bounds a post's cost
LONGEST_HISTORY = 330_000  # posts; then all counts are halved, so that usual rates can change
AHEAD = np.uint64(20)  # tokens, for the processor to fetch their places

# Rates are in uses per post.
COMMON = 1 / 150  # a term that is usually commoner than this points to no story
# Two words are counted as a pair if the rarer is within these rates. Below, it can stand alone.
RAREST_IN_PAIR, COMMONEST_IN_PAIR = 1 / 2500, 1 / 25
UNCOUNTED = 4  # the uses that a pair is taken to have had before that, at the least
LEAK = 3.0  # times a term's usual rate, so that its ordinary swings never add up
# The least leaks. Without them, the scattered uses of a new term would add up to a surge.
SLOWEST_WORD, SLOWEST_PAIR = 1 / 8000, 1 / 3000
PEOPLE = 5  # a person counts again in a run only when this many have counted

RUN = np.dtype(
    [
        ("last", np.uint32),  # the number of the post that last used the term, wrapping round
        ("score", np.float32),
        ("usual", np.float32),  # the term's rate before the run
        ("voices", np.uint16),  # a bit for each person who has counted lately
        ("watch", np.uint16),  # its place among the watched terms, or 0
    ]
)
USE = np.dtype(
    [
        ("first", np.uint64),  # the key of a stem
        ("second", np.uint64),  # 0 for a single word
        ("term", np.uint32),
        ("uses", np.int32),  # of the word, or of the rarer in a pair
        ("tagged", np.bool_),  # it stands in a hashtag
    ],
    align=True,
)


class Terms(NamedTuple):
    tags: Indices  # per term: the bits of its key that its place does not tell
    uses: Indices
    runs: Array  # of `RUN`

    @classmethod
    def empty(cls) -> Self:
        return cls(np.zeros(TERMS, np.int32), np.zeros(TERMS, np.int32), np.zeros(TERMS, RUN))

    def halve(self) -> None:
        self.uses[:] = self.uses & PINNED | (self.uses & PINNED - 1) >> 1


class Stems(NamedTuple):
    """A batch's `Tokens`, as kernels take them."""

    offsets: Ints
    stems: Indices
    flags: Bytes
    keys: Keys  # 0 for an ignored stem


@inline
def count_terms(
    terms: Terms, batch: Stems, post: int, history: int, words: Array, rare: Array
) -> tuple[int, int]:
    """Count a post's terms. Lists its `words`, and its `rare` terms, and returns how many of each.

    A term is rare if it is watched, or has been used before but is not common.
    """
    uses, first = terms.uses, batch.offsets[post]
    common = np.int32(COMMON * history)
    least, most = np.int32(max(RAREST_IN_PAIR * history, 4)), np.int32(COMMONEST_IN_PAIR * history)
    listed, rares, before, before_uses = np.uint64(0), np.uint64(0), np.uint64(0), np.int32(0)
    for at in range(
        np.uint64(first), np.uint64(min(batch.offsets[post + 1], first + LONGEST_POST))
    ):
        later = batch.stems[min(at + AHEAD, np.uint64(len(batch.stems) - 1))]
        rivals = _rivals(batch.keys[np.uint32(later)])[0]
        prefetch(terms.tags, rivals)
        prefetch(uses, rivals)
        flags, key = batch.flags[at], batch.keys[np.uint32(batch.stems[at])]
        if flags & (CUT | EMOJI) or key == 0:
            before_uses = np.int32(0)
            continue
        term, is_new, tagged = (
            place_of(terms, key),
            flags & REPEAT == 0,
            flags & (HASHTAG | PART) != 0,
        )
        uses[term] = count = uses[term] + is_new
        used = np.int32(count & PINNED - 1)
        words[listed].first, words[listed].uses, words[listed].tagged = key, used, tagged
        _list(rare[rares], key, np.uint64(0), term, used, tagged)
        prefetch(terms.runs, term)
        listed += np.uint64(is_new)
        rares += np.uint64(is_new & _is_rare(count, common))

        rarer = min(used, before_uses)
        if (flags & (BREAK | HASHTAG) == 0) & (rarer >= least) & (rarer <= most) & is_new:
            term = place_of(terms, gram_key(min(before, key), max(before, key)))
            uses[term] = count = uses[term] + 1
            _list(rare[rares], before, key, term, rarer, tagged)
            prefetch(terms.runs, term)
            rares += np.uint64(_is_rare(count, common))
        before, before_uses = key, np.int32(used * (flags & HASHTAG == 0))
    return int(listed), int(rares)


@inline
def _list(use: Any, first: Any, second: Any, term: Any, uses: Any, tagged: bool) -> None:
    use.first, use.second, use.term, use.uses, use.tagged = first, second, term, uses, tagged


@inline
def _is_rare(count: int, common: Any) -> bool:
    return bool((count > 1) & (count <= common) | (count >= PINNED))


@inline
def _rivals(key: np.uint64) -> tuple[np.uint64, np.int32]:
    """The first of the places that a term may take, and its tag."""
    return key % np.uint64(TERMS // WIDTH) * np.uint64(WIDTH), np.int32(key >> np.uint64(33))


@inline
def uses_of(terms: Terms, key: np.uint64) -> int:
    first, tag = _rivals(key)
    found = bits(load(terms.tags, first) == tag)
    return int(terms.uses[first + np.uint64(lowest(found))] & PINNED - 1) if found else 0


@inline
def place_of(terms: Terms, key: np.uint64) -> np.uint64:
    """A new term takes the place of the least used of its rivals."""
    first, tag = _rivals(key)
    found = bits(load(terms.tags, first) == tag)
    if found:
        return first + np.uint64(lowest(found))
    term = first + np.uint64(first_least(load(terms.uses, first)))
    if terms.uses[term] < PINNED:
        terms.tags[term], terms.uses[term] = tag, 0
    return term


@inline
def leak_of(usual: Any, is_pair: Any) -> Any:
    return np.maximum(LEAK * usual, SLOWEST_WORD + is_pair * (SLOWEST_PAIR - SLOWEST_WORD))


@inline
def elapse(run: Any, now: int, leak: float) -> None:
    run.score -= leak * np.uint32(now - run.last)
    run.last = now


@inline
def advance(run: Any, use: Any, uses: int, now: int, history: int, voice: Any) -> tuple[bool, bool]:
    """Move a run on by one use, without a branch. Returns whether it began anew, and counted.

    `voice` is the author's bit, or 0 if the use must not count. A person counts again only when
    `PEOPLE` have, so any run of twice as many uses is by that many or more.
    """
    is_pair = use.second != 0
    elapse(run, now, leak_of(run.usual, is_pair))
    is_over = (run.score <= 0) | (uses == 2)  # the place was another term's until its first use
    # Near either bound a pair may have gone uncounted until lately, and would seem new.
    is_edge = (use.uses < 2 * RAREST_IN_PAIR * history) | (
        use.uses > COMMONEST_IN_PAIR * history / 2
    )
    uncounted = is_pair * (UNCOUNTED + is_edge * (use.uses // 2))
    usual = np.float32(uses + uncounted) * np.float32(1 / history)
    heard = run.voices * (not is_over)
    counts = voice & ~heard != 0
    others = heard = heard | voice
    for _ in range(PEOPLE - 1):
        others &= others - 1
    run.usual, run.voices = usual if is_over else run.usual, heard * (others == 0)
    run.score = run.score * np.float32(not is_over) + np.float32(counts)
    return is_over, counts
