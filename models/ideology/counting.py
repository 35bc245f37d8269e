"""From politicians' posts to a vocabulary and a sparse table of counts."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc
from scipy.sparse import csr_array

from ...schemas.arrays import Array, Floats
from ..hashing import KeyTable, first_appearances
from ..text.tokens import Tokens
from .terms import Vocabulary, grams


@dataclass(frozen=True)
class Counts:
    vocabulary: Vocabulary
    terms: list[str]
    by_post: csr_array


def count_terms(
    tokens: Tokens, authors: Array, lengths: list[int], min_authors: int, once_per_post: bool
) -> Counts:
    """Find the terms that at least `min_authors` authors use, and count them in each post."""
    writers = np.repeat(authors, tokens.lengths)
    keys, terms = [], []
    for length in lengths:
        firsts, found = grams(tokens, length)
        numbers = KeyTable().add(found)
        examples = first_appearances(numbers, 0)
        shape = (len(examples), authors.max(initial=0) + 1)
        users = csr_array((np.ones(len(numbers), bool), (numbers, writers[firsts])), shape)
        shared = examples[np.diff(users.indptr) >= min_authors]
        words = [tokens.words.take(tokens.stems[firsts[shared] + step]) for step in range(length)]
        keys.append(found[shared])
        terms += pc.binary_join_element_wise(*words, " ").to_pylist()
    vocabulary = Vocabulary(np.concatenate(keys), max(lengths), once_per_post)
    offsets, matched = vocabulary.match(tokens)
    by_post = csr_array((np.ones(len(matched)), matched, offsets), (len(tokens), len(terms)))
    return Counts(vocabulary, terms, by_post)


def totals(rows: csr_array, groups: Array, size: int, scale: Floats | None = None) -> csr_array:
    """The sum of each group's rows, each multiplied by its `scale`."""
    scale = np.ones(len(groups)) if scale is None else scale
    return csr_array((scale, (groups, np.arange(len(groups)))), (size, len(groups))) @ rows
