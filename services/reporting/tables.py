"""The tables of a report: their columns, which docs/report.md describes, and their rows."""

import operator
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from ...models.comparisons import cosines, keyness, regress, spearman
from ...schemas.arrays import Array, Floats, Ints
from ...schemas.batches import TIME
from ...streaming.results.report import Readings
from ...streaming.results.selection import FEWEST_PEOPLE
from .corpora import MIN_POSTS, Corpus, Stems, TopicRows, has_topic, origins_of

Rows = Iterable[Sequence[Any]]

_TEXT, _COUNT, _REAL, _FLAG = pa.string(), pa.int64(), pa.float64(), pa.bool_()
_TOPIC = {"topic": _COUNT, "topic_label": _TEXT}
_PAIR = {"first": _TEXT, "second": _TEXT}
_WORD = {"rank": _COUNT, "word": _TEXT, "uses": _COUNT, "z": _REAL}
_LEANING = {
    **{"people": _COUNT, "ideology": _REAL, "se": _REAL, "left_share": _REAL},
    **{"scored_posts": _COUNT, "ideology_per_post": _REAL, "se_per_post": _REAL},
    "left_share_per_post": _REAL,
}

COLUMNS = {
    "corpora": {
        **{"corpus": _TEXT, "role": _TEXT, "platform": _TEXT, "posts": _COUNT},
        **{"with_topic": _COUNT, "effective": _REAL, "balanced": _FLAG, "compared": _FLAG},
        "party": _TEXT,
    },
    "volume": {"start": TIME, "minutes": _COUNT, "corpus": _TEXT, "posts": _COUNT},
    "salience": {
        **_TOPIC,
        **{"known": _FLAG, "compared": _FLAG, "corpus": _TEXT, "posts": _COUNT},
        **{"salience": _REAL, "among_known": _REAL},
    },
    "correlations": {**_PAIR, "scope": _TEXT, "topics": _COUNT, "rho": _REAL, "p": _REAL},
    "topic_words": _TOPIC | _WORD,
    "corpus_words": {"corpus": _TEXT, **_WORD},
    "similarity": {**_TOPIC, **_PAIR, "words": _REAL, "cosine": _REAL},
    "regression": {
        **{"model": _COUNT, "term": _TEXT, "estimate": _REAL, "se": _REAL, "p": _REAL},
        **{"observations": _COUNT, "r_squared": _REAL, "adjusted_r_squared": _REAL},
    },
    "leanings": _TOPIC | _LEANING,
    "make_up": {"start": TIME, **_TOPIC, **_LEANING},
    "side_words": {**_TOPIC, "speakers": _TEXT, "side": _TEXT, **_WORD},
}
LEANING_FIGURES = (
    *("scored_authors", "ideology", "se", "left_share"),
    *("scored_posts", "ideology_per_post", "se_per_post", "left_share_per_post"),
)
EVERYONE = "All citizens"
TOP_WORDS = 10
MIN_USES = 3
MIN_Z = 3.29  # for a word to count as one side's: p < 0.001, since many words are tried
MIN_OBSERVATIONS = 20


def table(name: str, rows: Rows) -> pa.Table:
    schema = pa.schema(COLUMNS[name])
    columns = [*zip(*rows, strict=True)] or [()] * len(schema)
    return pa.table([*map(list, columns)], schema=schema)


def sizes(corpora: list[Corpus], compared: list[Corpus]) -> Rows:
    for corpus in corpora:
        counts = corpus.size, corpus.with_topic, corpus.effective
        used = any(corpus is other for other in compared)
        role, platform, party = corpus.origin
        yield corpus.name, role, platform, *counts, corpus.balanced, used, party


def volume(readings: Readings, corpora: list[Corpus], by_party: bool) -> Rows:
    """The first and last windows may be covered only in part, as `minutes` says."""
    names = {corpus.origin: corpus.name for corpus in corpora}
    since, until, width, _ = readings.timeline
    cells, sums = readings.volume, Counter[tuple[datetime, str]]()
    origins = origins_of(cells, by_party)
    for start, origin, posts in zip(
        cells["start"].to_pylist(), origins, cells["posts"].to_pylist(), strict=True
    ):
        sums[start, names[origin]] += posts
    for (start, name), posts in sorted(sums.items()):
        minutes = (min(start + width, until) - max(start, since)) // timedelta(minutes=1)
        yield start, max(minutes, 1), name, posts


def salience(topics: TopicRows, corpora: list[Corpus]) -> Rows:
    others = sorted(set(topics.posts.nonzero()[0]) - set(topics.compared))
    totals = [(corpus.effective, corpus.weighted[topics.known].sum()) for corpus in corpora]
    for place, row in enumerate([*topics.compared, *others]):
        topic = topics[row]
        about = topic.topic, topic.label, topic.known, place < len(topics.compared)
        for corpus, (total, known) in zip(corpora, totals, strict=True):
            if total and (topic.known or not corpus.is_survey):
                posts = corpus.weighted[row]
                among_known = posts / known if topic.known and known else None
                share = posts / total if topics.open_to_all[row] else None
                yield *about, corpus.name, corpus.posts[row], share, among_known


def correlations(topics: TopicRows, corpora: list[Corpus]) -> Rows:
    """Over the known topics, which are all that a survey has, and over all topics."""
    known = topics.known[topics.compared]
    scopes = {"known": topics.compared[known]}
    if topics.open_to_all.all() and not known.all():
        scopes["all"] = topics.compared
    for scope, rows in scopes.items():
        for first, second in combinations(corpora, 2):
            # Rounded, so that the order in which weights were added up cannot break a tie.
            x, y = first.weighted[rows].round(6), second.weighted[rows].round(6)
            if len(x) > 2 and np.ptp(x) and np.ptp(y) and (scope == "known" or not first.is_survey):
                yield first.name, second.name, scope, len(rows), *spearman(x, y)


def leanings(topics: TopicRows, cells: list[dict[str, Any]], *leading: str) -> Rows:
    labels = {None: EVERYONE} | {topics[row].topic: topics[row].label for row in topics.compared}
    for cell in cells:
        # Distinct people are not known for a window whose posts were let go in several parts.
        evidence = cell["scored_authors"] or cell["scored_posts"]
        if cell["topic"] in labels and evidence >= FEWEST_PEOPLE:
            figures = (cell[name] for name in LEANING_FIGURES)
            yield *(cell[name] for name in leading), cell["topic"], labels[cell["topic"]], *figures


class Similarity(NamedTuple):
    row: int  # the topic's
    first: Corpus
    second: Corpus
    words: float  # in both together
    cosine: float


def similarities(topics: TopicRows, corpora: list[Corpus]) -> list[Similarity]:
    """A cosine from a handful of posts is low whatever their words, so it is left out."""
    found = []
    for first, second in combinations(corpora, 2):
        values = cosines(first.words, second.words)
        words = first.words.sum(axis=1) + second.words.sum(axis=1)
        enough = (np.minimum(first.posts, second.posts) >= MIN_POSTS) & ~np.isnan(values)
        rows = topics.compared[enough[topics.compared]]
        found += [Similarity(row, first, second, words[row], values[row]) for row in rows]
    return found


def similarity(topics: TopicRows, cells: list[Similarity]) -> Rows:
    for row, first, second, *figures in cells:
        yield topics[row].topic, topics[row].label, first.name, second.name, *figures


def regression(topics: TopicRows, corpora: list[Corpus], cells: list[Similarity]) -> Rows:
    """The first model has the controls alone. Each further one asks about one corpus."""
    if len(cells) < MIN_OBSERVATIONS:
        return
    posted = np.array([not cell.first.is_survey for cell in cells])
    same_role, same_platform = np.array(
        [[*map(operator.eq, c.first.origin[:2], c.second.origin[:2])] for c in cells]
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


def topic_words(topics: TopicRows, stems: Stems, cells: pa.Table) -> Rows:
    """What sets each topic's posts apart from all the others."""
    uses = topics.summing(cells, np.ones(len(cells))) @ stems.uses
    overall = has_topic(cells).astype(float) @ stems.uses
    for row in topics.compared:
        for word in _against_the_rest(uses, row, overall, stems.words):
            yield topics[row].topic, topics[row].label, *word


def corpus_words(corpora: list[Corpus], stems: Stems) -> Rows:
    if not corpora:
        return
    uses = sparse.csr_array(np.stack([corpus.all_words for corpus in corpora]))
    for row, corpus in enumerate(corpora):
        for word in _against_the_rest(uses, row, uses.sum(axis=0), stems.words):
            yield corpus.name, *word


def side_words(topics: TopicRows, stems: Stems, cells: pa.Table) -> Rows:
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
