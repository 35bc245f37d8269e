"""Which posts match which queries. One pass over the tokens serves 64 queries or so."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pyarrow.compute as pc

from ...schemas.arrays import Array, Bools, Bytes, Indices, Ints, Keys, grown, numbers
from ..compiled.hashing import KeyTable
from ..compiled.kernels import bare, inline
from .query import Account, Language, Logic, Node, Phrase, Query, Word, leaves
from .stemming import WordStemmer
from .tokens import BREAK, HASHTAG, PART, Tokens

REMEMBERED_STEMS = 1_000_000

# A word of a phrase that has several. The last holds the bit that the phrase sets, and others -1.
_STEP = np.dtype([("key", np.uint64), ("needs", np.int32), ("bit", np.int32)])
_OPENING = np.uint64(1 << 63)  # in each 64 bits: such a phrase may begin here


@dataclass(frozen=True)
class _Any:
    """Phrases that are joined by OR, and share this bit."""

    bit: int


_Plan = _Any | Account | Language | tuple[str, list["_Plan"]]


class Matcher:
    """Not safe to share between threads: it remembers which stems begin with its prefixes.

    >>> from hustings.models.text import Analyzer
    >>> from hustings.models.text.query import QueryReader
    >>> reader = QueryReader()
    >>> matcher = Matcher([reader.read("steal NOT base*")], reader.stemmer)
    >>> matcher(Analyzer().analyze(["#StopTheSteal", "Stealing bases", "stolen"]))[0].tolist()
    [True, False, False]
    """

    def __init__(self, queries: Sequence[Query], stemmer: WordStemmer) -> None:
        self._stemmer = stemmer
        found = dict.fromkeys(leaf for query in queries for leaf in leaves(query.tree))
        self.accounts = [leaf for leaf in found if isinstance(leaf, Account)]
        self._bits: dict[frozenset[Phrase], int] = {}
        self._plans = [self._plan(query.tree) for query in queries]
        self._examined, self._wanted = KeyTable(), KeyTable()
        # The bits that a wanted stem sets as a word, and as a hashtag. Row 0 is for other stems.
        self._marks: Keys = np.zeros((1, len(self._bits) // 63 + 1, 2), np.uint64)
        self._prefixes: list[tuple[Word, int]] = []
        steps: list[tuple[int, int, int]] = []
        for phrases, bit in self._bits.items():
            for first, *further in (phrase.words for phrase in phrases):
                self._want(first.keys, first.hashtag, bit | 63 if further else bit)
                if first.start:
                    self._prefixes.append((first, bit))
                for at, word in enumerate([first, *further] if further else ()):
                    last = at == len(further)
                    steps.append((word.keys[0], HASHTAG * word.hashtag, bit if last else -1))
        self._steps = np.array(steps, _STEP)

    def __len__(self) -> int:
        return len(self._plans)

    def __call__(self, tokens: Tokens, named: Mapping[Account, Bools] | None = None) -> list[Bools]:
        """For each query, the posts that match. `named` has the posts of each of `accounts`."""
        if self._prefixes:
            self._examine(tokens)
        marks = np.zeros((self._marks.shape[1], len(tokens)), np.uint64)
        columns: tuple[Array, ...] = tokens.offsets, tokens.stems, tokens.flags, tokens.keys
        offsets, stems, flags, keys = map(_read_only, columns)
        rows = self._wanted.find(keys) + 1
        _find(offsets, stems, flags, keys, rows, self._marks, self._steps, marks)
        by_post = marks.view(np.uint8).reshape(len(marks), len(tokens), 8)
        used = range(max(self._bits.values(), default=0) // 8 + 1)
        octets = [by_post[octet // 8, :, octet % 8].copy() for octet in used]
        return [_evaluate(plan, octets, tokens, named or {}) for plan in self._plans]

    def _plan(self, node: Node) -> _Plan:
        if phrases := _alternatives(node):
            whole, rest = divmod(len(self._bits), 63)
            return _Any(self._bits.setdefault(phrases, 64 * whole + rest))
        if isinstance(node, Logic):
            return node.operator, [*map(self._plan, node.parts)]
        assert not isinstance(node, Phrase)
        return node

    def _want(self, keys: Iterable[int], hashtag: bool, bit: int) -> None:
        rows = self._wanted.add(np.fromiter(keys, np.uint64)) + 1
        self._marks = grown(self._marks, len(self._wanted) + 1)
        self._marks[rows, bit // 64, int(hashtag) :] |= np.uint64(1 << bit % 64)

    def _examine(self, tokens: Tokens) -> None:
        """Prefixes are held against stems: a batch's one spelling of a stem is a matter of luck."""
        if len(self._examined) > REMEMBERED_STEMS:
            self._examined.clear()
        _, new = self._examined.meet(tokens.keys)
        words = tokens.words.take(new)
        likely = "|".join({_likely(word) for word, _ in self._prefixes})
        chosen = numbers(pc.match_substring_regex(words, likely))
        stems, keys = self._stemmer.stem(words.filter(chosen)), tokens.keys[new[chosen]]
        for word, bit in self._prefixes if len(keys) else ():
            if word.inside:
                fitting = self._stemmer.holding(stems, word.start)
            else:
                fitting = numbers(pc.starts_with(stems, word.start))
            if fitting.any():
                self._want(keys[fitting], word.hashtag, bit)


def _evaluate(
    plan: _Plan, octets: list[Bytes], tokens: Tokens, named: Mapping[Account, Bools]
) -> Bools:
    """No closure: one that calls itself would hold the tokens until the next garbage collection."""
    match plan:
        case _Any(bit):
            return np.asarray(octets[bit // 8] & 1 << bit % 8, np.bool_)
        case Account():
            return named[plan]
        case Language(number):  # a foreign post is stemmed as the first language
            return np.asarray(np.maximum(tokens.languages, 0) == number)
    operator, parts = plan
    found = [_evaluate(part, octets, tokens, named) for part in parts]
    if operator == "NOT":
        return ~found[0]
    return reduce(np.logical_or if operator == "OR" else np.logical_and, found)


def _alternatives(node: Node) -> frozenset[Phrase]:
    """Its phrases, if it is one, or nothing but some that are joined by OR."""
    if isinstance(node, Phrase):
        return frozenset([node])
    if isinstance(node, Logic) and node.operator == "OR":
        parts = [*map(_alternatives, node.parts)]
        return frozenset[Phrase]().union(*parts) if all(parts) else frozenset()
    return frozenset()


def _likely(word: Word) -> str:
    """A pattern that spares the stemmer most words. It may change their accents and endings."""
    opening = word.start[: min(len(word.start) - 1, 3)]
    letters = "".join(f"(?:{re.escape(letter)}|[^[:ascii:]])" for letter in opening)
    return letters if word.inside else f"^{letters}"


def _read_only(array: Array) -> Array:
    """So that one compiled version serves tokens from the analyzer, Kafka and the store."""
    view = array.view()
    view.flags.writeable = False
    return view


@bare
def _find(
    offsets: Ints,
    stems: Indices,
    flags: Bytes,
    keys: Keys,
    rows: Indices,
    stem_marks: Keys,
    steps: Array,
    marks: Keys,
) -> None:
    """Few tokens are wanted, so only those look for their post."""
    post = 0
    for token in range(max(offsets[0], 0), offsets[-1]):
        row = rows[np.uint32(stems[token])]
        if row:
            while offsets[np.uint64(post + 1)] <= token:
                post += 1
            end = offsets[post + 1]
            for part in range(len(marks)):
                bits = stem_marks[row, part, np.uint8(flags[token] & HASHTAG != 0)]
                if bits & _OPENING:
                    bits |= _phrases_at(token, end, stems, flags, keys, steps, part)
                marks[part, post] |= bits


@inline
def _phrases_at(
    first: int, end: int, stems: Indices, flags: Bytes, keys: Keys, steps: Array, part: int
) -> np.uint64:
    """The bits, among these 64, of the phrases that begin at this token."""
    bits, at, fits = np.uint64(0), first, True
    for step in steps:
        fits = fits and at < end and keys[stems[at]] == step.key
        fits = fits and flags[at] & step.needs == step.needs
        if fits and at > first and flags[at] & BREAK:
            fits = False
        if step.bit >= 0:
            if fits and step.bit // 64 == part:
                bits |= np.uint64(1) << np.uint64(step.bit % 64)
            at, fits = first, True
        elif fits:
            whole = flags[at] & HASHTAG != 0
            at += 1
            while whole and at < end and flags[at] & PART:  # the words cut out of it
                at += 1
    return bits
