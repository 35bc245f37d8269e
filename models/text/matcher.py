"""Which posts match which queries. One pass over the tokens serves any number of queries."""

import re
from collections.abc import Sequence
from functools import reduce

import numpy as np
import pyarrow.compute as pc

from ...schemas.arrays import Array, Bools, Bytes, Indices, Ints, Keys, numbers
from ..compiled.hashing import KeyTable
from ..compiled.kernels import bare
from .query import Account, Language, Logic, Node, Phrase, Query, Word, leaves
from .stemming import WordStemmer
from .tokens import BREAK, HASHTAG, PART, Tokens

REMEMBERED_STEMS = 1_000_000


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
        self._trees, self._stemmer = [query.tree for query in queries], stemmer
        found = dict.fromkeys(leaf for tree in self._trees for leaf in leaves(tree))
        self._phrases = [leaf for leaf in found if isinstance(leaf, Phrase)]
        self.accounts = [leaf for leaf in found if isinstance(leaf, Account)]
        self._languages = [leaf for leaf in found if isinstance(leaf, Language)]
        # A slot is one word of one phrase.
        self._words = [word for phrase in self._phrases for word in phrase.words]
        self._bounds = np.cumsum([0, *(len(phrase.words) for phrase in self._phrases)])
        self._needs = np.array([HASHTAG * word.hashtag for word in self._words], np.uint8)
        self._starts = [(slot, word) for slot, word in enumerate(self._words) if word.start]
        self._slots: dict[int, set[int]] = {}  # that each stem fits
        for slot, word in enumerate(self._words):
            for key in word.keys:
                self._slots.setdefault(key, set()).add(slot)
        self._examined, self._wanted = KeyTable(), KeyTable()
        self._index()

    def __len__(self) -> int:
        return len(self._trees)

    def __call__(self, tokens: Tokens, named: dict[Account, Bools] | None = None) -> list[Bools]:
        """For each query, the posts that match. `named` has the posts of each of `accounts`."""
        if self._starts:
            self._examine(tokens)
        found = np.zeros((len(self._phrases), len(tokens)), np.bool_)
        kinds = self._kinds.take(self._wanted.find(tokens.keys))
        columns: tuple[Array, ...] = tokens.offsets, tokens.stems, tokens.flags
        offsets, stems, flags = map(_read_only, columns)
        phrases = self._firsts, self._begun, self._bounds, self._fits, self._needs
        _find(offsets, stems, flags, kinds, *phrases, found)
        known: dict[Node, Bools] = dict(zip(self._phrases, found, strict=True))
        known.update((named or {}).items())
        for leaf in self._languages:  # a foreign post is stemmed as the first language
            known[leaf] = np.maximum(tokens.languages, 0) == leaf.number
        return [_evaluate(tree, known) for tree in self._trees]

    def _examine(self, tokens: Tokens) -> None:
        """Prefixes are held against stems: a batch's one spelling of a stem is a matter of luck."""
        if len(self._examined) > REMEMBERED_STEMS:
            self._examined.clear()
        _, new = self._examined.meet(tokens.keys)
        words = tokens.words.take(new)
        likely = "|".join({_likely(word) for _, word in self._starts})
        chosen = numbers(pc.match_substring_regex(words, likely))
        stems, keys = self._stemmer.stem(words.filter(chosen)), tokens.keys[new[chosen]]
        changed = False
        for slot, word in self._starts if len(keys) else ():
            if word.inside:
                fitting = self._stemmer.holding(stems, word.start)
            else:
                fitting = numbers(pc.starts_with(stems, word.start))
            for key in keys[fitting].tolist():
                self._slots.setdefault(key, set()).add(slot)
                changed = True
        if changed:
            self._index()

    def _index(self) -> None:
        """Stems that fit the same slots are of one kind. Kind 0 fits none, and serves -1."""
        keys: Keys = np.fromiter(self._slots, np.uint64, len(self._slots))
        self._wanted.add(keys)
        numbered = {frozenset[int](): 0}
        kinds = [numbered.setdefault(frozenset(s), len(numbered)) for s in self._slots.values()]
        self._kinds = np.array([*kinds, 0], np.int32)
        self._fits = np.zeros((len(numbered), len(self._words)), np.bool_)
        for slots, kind in numbered.items():
            self._fits[kind, [*slots]] = True
        # The phrases that each kind can begin.
        owners, begun = self._fits[:, self._bounds[:-1]].nonzero()
        self._firsts, self._begun = owners.searchsorted(np.arange(len(numbered) + 1)), begun.copy()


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


def _evaluate(node: Node, known: dict[Node, Bools]) -> Bools:
    if not isinstance(node, Logic):
        return known[node]
    parts = [_evaluate(part, known) for part in node.parts]
    if node.operator == "NOT":
        return ~parts[0]
    return reduce(np.logical_or if node.operator == "OR" else np.logical_and, parts)


@bare
def _find(
    offsets: Ints,
    stems: Indices,
    flags: Bytes,
    kinds: Indices,
    firsts: Ints,
    begun: Ints,
    bounds: Ints,
    fits: Bools,
    needs: Bytes,
    found: Bools,
) -> None:
    for post in range(len(offsets) - 1):
        end = offsets[post + 1]
        for token in range(offsets[post], end):
            kind = kinds[np.uint32(stems[np.uint64(token)])]
            if kind == 0:
                continue
            for place in range(firsts[kind], firsts[kind + 1]):
                phrase = begun[place]
                at, slot = token, bounds[phrase]
                while fits[kinds[stems[at]], slot] and flags[at] & needs[slot] == needs[slot]:
                    slot += 1
                    if slot == bounds[phrase + 1]:
                        found[phrase, post] = True
                        break
                    whole = flags[at] & HASHTAG != 0
                    at += 1
                    while whole and at < end and flags[at] & PART:  # the words cut out of it
                        at += 1
                    if at == end or flags[at] & BREAK:
                        break
