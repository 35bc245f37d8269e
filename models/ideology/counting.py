"""From politicians' posts to a vocabulary and sparse tables of counts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from ...schemas.arrays import Array, Keys
from ..compiled.hashing import KeyTable
from ..text.tokens import Tokens
from .terms import Vocabulary, grams, spelt


@dataclass(frozen=True)
class Corpus:
    """Posts, and which of `size` authors wrote each."""

    tokens: Tokens
    authors: Array
    size: int
    until: int = 0  # the last post's time, in microseconds

    def of(self, wanted: Array) -> "Corpus":
        """Only the posts of the wanted authors, who keep their numbers."""
        kept = wanted[self.authors]
        return replace(self, tokens=self.tokens.filter(kept), authors=self.authors[kept])

    def sums(self, per_post: Array | None = None) -> Array:
        """Each author's total of something; without an argument, their number of posts."""
        return np.bincount(self.authors, per_post, self.size)

    def shared_terms(
        self, lengths: Sequence[int], min_authors: float
    ) -> tuple[Keys, list[str], Array]:
        """Keys, spellings and languages of the terms that enough authors use, commonest first."""
        tokens, writers = self.tokens, np.repeat(self.authors, self.tokens.lengths)
        keys, users, spellings, languages = [], [], [], []
        for length in sorted(set(lengths)):
            firsts, found = grams(tokens, length)
            numbers, examples = KeyTable().meet(found)
            uses = (np.ones(len(numbers), np.bool_), (numbers, writers[firsts]))
            authors = np.diff(csr_array(uses, (len(examples), self.size)).indptr)
            shared = examples[authors >= min_authors]
            keys.append(found[shared])
            users.append(authors[authors >= min_authors])
            spellings += spelt(tokens, firsts[shared], length).to_pylist()
            languages.append(tokens.languages_at(firsts[shared]))
        order = np.lexsort((np.concatenate(keys), -np.concatenate(users)))
        terms = [spellings[term] for term in order]
        return np.concatenate(keys)[order], terms, np.concatenate(languages)[order]

    def count(self, vocabulary: Vocabulary) -> tuple[csr_array, csr_array]:
        """The tables of posts × terms and of authors × terms."""
        offsets, terms = vocabulary.match(self.tokens)
        posts = len(self.tokens)
        by_post = csr_array((np.ones(len(terms)), terms, offsets), (posts, len(vocabulary.keys)))
        wrote = csr_array((np.ones(posts), (self.authors, np.arange(posts))), (self.size, posts))
        by_author = wrote @ by_post
        by_author.sort_indices()  # so that sums do not depend on the order of the posts
        return by_post, by_author
