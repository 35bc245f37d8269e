"""Fit a model from files or tables."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..models.ideology.counting import count_terms, totals
from ..models.ideology.lexicon import Lexicon
from ..models.ideology.roster import Roster
from ..models.ideology.scale import Scale
from ..models.model import Model
from ..models.text import Analyzer
from ..models.topics import fit_topics, starter_seeds
from ..schemas.settings import Settings
from ..streaming.sources import read_posts, read_table


def fit(
    posts: Any,
    politicians: Any,
    order: str | Sequence[str],
    *,
    seeds: Any = None,
    follows: Any = None,
    language: str | None = None,
    method: str | None = None,
    settings: Settings | None = None,
    out: Path | str | None = None,
) -> Model:
    settings = (settings or Settings()).updated(
        text={"language": language}, ideology={"method": method}
    )
    parties = order.split(",") if isinstance(order, str) else list(order)
    listed = read_table(politicians, ("author", "party")).to_pydict()
    authors, size = listed["author"], len(listed["author"])
    ideology, se, nothing = np.full((3, size), np.nan)
    owners = np.arange(size, dtype=np.int32)
    roster = Roster(
        authors, listed["party"], authors, owners, parties, ideology, se, nothing, nothing
    )
    table: pa.Table = read_posts(posts, settings.input)
    writers = roster.find(table["author"])
    analyzer = Analyzer(settings.text)
    tokens = analyzer.analyze(table["text"].filter(writers >= 0))
    counts = count_terms(tokens, writers[writers >= 0], [1, 2], max(2, size // 100), True)
    matrix = totals(counts.by_post, writers[writers >= 0], size)
    guides = np.array([party in parties for party in roster.party]) & (matrix.sum(axis=1) > 0)
    x = np.array([parties.index(party) for party in np.array(roster.party)[guides]], float)
    x, guiding = (x - x.mean()) / x.std(), matrix[guides]
    documents = Scale.tabulate(np.log(guiding.sum(axis=1)), x, 10.0)
    weights, _ = documents.maximise(guiding.sum(axis=0), guiding.T @ x, 4.0)
    popularity = documents.intercept(guiding.sum(axis=0) + 0.01, weights)
    scale = Scale.tabulate(popularity, weights, 10.0)
    lexicon = Lexicon(
        counts.vocabulary.keys, counts.terms, weights, popularity, scale, 2, True, 1.0
    )
    sums = [np.bincount(writers[writers >= 0], a, size) for a in lexicon.evidence(tokens)]
    ideology[:], se[:] = lexicon.score(sums[1], sums[2], sums[0])
    if seeds is None:
        texts, labels = starter_seeds(analyzer.settings.language) or ([], [])
    elif seeds == "none":
        texts, labels = [], []
    else:
        texts, labels = read_table(seeds, ("text", "topic")).to_pydict().values()
    topics = fit_topics(texts, labels, tokens, analyzer, parties, settings.topics, method)
    model = Model(analyzer.settings, roster, lexicon, None, topics)
    if out is not None:
        model.save(out)
    return model
