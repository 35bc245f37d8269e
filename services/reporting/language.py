"""The words in which each corpus, and each side, talks about a topic."""

import operator
from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from ...models.comparisons import cosines, keyness, regress
from ...schemas.arrays import Array, Floats, Ints
from .corpora import MIN_POSTS, Corpus, Stems, Topics
from .tables import Rows

TOP_WORDS = 10
MIN_USES = 3
MIN_Z = 3.29  # for a word to count as one side's: p < 0.001, since many words are tried
MIN_OBSERVATIONS = 20


class Similarity(NamedTuple):
    row: int  # the topic's
    first: Corpus
    second: Corpus
    words: float  # in both together
    cosine: float


def similarities(topics: Topics, corpora: list[Corpus]) -> list[Similarity]:
    """A cosine from a handful of posts is low whatever their words, so it is left out."""
    found = []
    for first, second in combinations(corpora, 2):
        values = cosines(first.words, second.words)
        words = first.words.sum(axis=1) + second.words.sum(axis=1)
        enough = (np.minimum(first.posts, second.posts) >= MIN_POSTS) & ~np.isnan(values)
        rows = topics.compared[enough[topics.compared]]
        found += [Similarity(row, first, second, words[row], values[row]) for row in rows]
    return found


def similarity(topics: Topics, cells: list[Similarity]) -> Rows:
    for row, first, second, *figures in cells:
        yield topics[row].topic, topics[row].label, first.name, second.name, *figures


def regression(topics: Topics, corpora: list[Corpus], cells: list[Similarity]) -> Rows:
    """The first model has the controls alone. Each further one asks about one corpus."""
    if len(cells) < MIN_OBSERVATIONS:
        return
    posted = np.array([not cell.first.is_survey for cell in cells])
    same_role, same_platform = np.array(
        [[*map(operator.eq, c.first.origin, c.second.origin)] for c in cells]
    ).T
    controls: dict[str, Any] = {
        "Survey": ~posted,
        "Words (logged)": np.log([cell.words for cell in cells]),
        "Same platform": same_platform & posted,
        "Same role": same_role,
        "New topic": [not topics[cell.row].known for cell in cells],
    }
    questions = [
        {corpus.name: [corpus is cell.first or corpus is cell.second for cell in cells]}
        for corpus in corpora
        if not corpus.is_survey
    ]
    model = 0
    for question in [{}, *questions]:
        fit = regress([cell.cosine for cell in cells], controls | question)
        if fit and question.keys() <= fit.coefficients.keys():
            model += 1
            for term, coefficient in fit.coefficients.items():
                yield model, term, *coefficient, *fit[1:]


def topic_words(topics: Topics, stems: Stems, cells: pa.Table) -> Rows:
    """What sets each topic's posts apart from all the others."""
    uses = topics.summing(cells, np.ones(len(cells))) @ stems.uses
    overall = uses.sum(axis=0)
    for row in topics.compared:
        for word in _against_the_rest(uses, row, overall, stems.words):
            yield topics[row].topic, topics[row].label, *word


def corpus_words(corpora: list[Corpus], stems: Stems) -> Rows:
    if not corpora:
        return
    uses = sparse.csr_array(np.stack([corpus.words.sum(axis=0) for corpus in corpora]))
    for row, corpus in enumerate(corpora):
        for word in _against_the_rest(uses, row, uses.sum(axis=0), stems.words):
            yield corpus.name, *word


def side_words(topics: Topics, stems: Stems, cells: pa.Table) -> Rows:
    roles, sides = (np.array(cells[name].to_pylist(), object) for name in ("role", "side"))
    by_politicians = roles == "politician"
    for speakers, theirs in (("citizens", ~by_politicians), ("politicians", by_politicians)):
        left, right = (
            topics.summing(cells, theirs & (sides == side)) @ stems.uses
            for side in ("left", "right")
        )
        both = left + right
        for row in topics.compared:
            used, together = _entries(both, row)
            on_left = left[row].toarray()[used]
            scores = keyness(on_left, together - on_left)
            for side, uses, z in (
                ("left", on_left, scores),
                ("right", together - on_left, -scores),
            ):
                for word in _best(used, uses, z, stems.words, MIN_Z):
                    yield topics[row].topic, topics[row].label, speakers, side, *word


def _against_the_rest(
    uses: sparse.csr_array, row: int, overall: Floats, words: Sequence[str]
) -> Rows:
    used, own = _entries(uses, row)
    # Words that this row never uses cannot be its own, so they are pooled into one.
    rest = np.maximum(np.append(overall[used] - own, overall.sum() - overall[used].sum()), 0)
    return _best(used, own, keyness(np.append(own, 0), rest)[:-1], words, 0)


def _entries(uses: sparse.csr_array, row: int) -> tuple[Ints, Floats]:
    stretch = slice(*uses.indptr[row : row + 2])
    return uses.indices[stretch], uses.data[stretch]


def _best(stems: Ints, uses: Array, z: Floats, words: Sequence[str], least: float) -> Rows:
    """By score, and by use where there was nothing to compare with."""
    wanted = np.flatnonzero((uses >= MIN_USES) & (z >= least))
    best = wanted[np.lexsort((stems[wanted], -uses[wanted], -z[wanted]))][:TOP_WORDS]
    for rank, place in enumerate(best, 1):
        yield rank, words[stems[place]], round(uses[place]), z[place]
