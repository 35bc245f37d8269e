"""Each author's score in each period, and whether it has changed."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..models.accounts import account_keys
from ..models.ideology.change import LeftOutEvidence, changes
from ..models.model import Model
from ..models.text import Analyzer
from ..schemas.arrays import nullable, numbers
from ..schemas.errors import InputError, ModelError, SettingsError
from ..schemas.settings import Settings
from ..streaming.export import write_table
from ..streaming.sources import read_posts
from ..streaming.sources.parts import BATCH_POSTS
from .destinations import check_destination, check_table_destination
from .fit_inputs import by_id_or_handle

_WIDTH = re.compile(r"\s*([1-9]\d{0,3})?\s*(hour|day|week|month|quarter|year)s?\s*", re.IGNORECASE)


def author_scores(
    posts: Any,
    model: Model | Path | str,
    width: str = "1 month",
    *,
    settings: Settings | None = None,
    out: Path | str | None = None,
) -> pa.Table:
    """A row for each author and period with a term. Politicians are scored as citizens are.

    Args:
        posts: Paths, or a table in memory.
        width: Whole hours, days, weeks, months, quarters or years, by the calendar in UTC.
        out: A CSV, JSON Lines or Parquet file to write as well.
    """
    if not (parts := _WIDTH.fullmatch(width)):
        raise SettingsError(f"--width: cannot read {width!r}. Write, say, '2 weeks' or '1 month'.")
    if out is not None:
        check_destination(out, posts, model)
        check_table_destination(out, None)
    model = model if isinstance(model, Model) else Model.load(model)
    lexicon, roster = model.lexicon, model.roster
    if lexicon is None:
        raise ModelError("This model was fitted from follows alone. Fit it with posts too.")
    table = read_posts(posts, (settings or Settings()).input)
    politicians = by_id_or_handle(roster.find, table["author"], table["handle"])
    if model.method != "paper" and model.usage is None and (politicians >= 0).any():
        raise ModelError("This model is too old to score its own politicians fairly. Fit it again.")
    analyzer, evidence = Analyzer(model.text), LeftOutEvidence(lexicon, model.usage, roster)
    terms, weight = np.zeros((2, len(table)), np.int64)
    for start in range(0, len(table), BATCH_POSTS):
        some = slice(start, start + BATCH_POSTS)
        tokens = analyzer.analyze(table["text"][some], table["lang"][some])
        terms[some], weight[some] = evidence(tokens, politicians[some])
    table = table.select(["author", "created_at"])
    used = (terms > 0) & numbers(pc.not_equal(table["author"], ""))
    if not used.any():
        raise InputError(f"None of the {len(table):,} posts holds a term of the lexicon.")

    listed = pa.array(politicians[used], mask=politicians[used] < 0)
    table, terms, weight = table.filter(used), terms[used], weight[used]
    names = pc.coalesce(pa.array(roster.authors).take(listed), table["author"])
    starts = pc.floor_temporal(table["created_at"], int(parts[1] or 1), parts[2].lower())
    _, authors = np.unique(account_keys(names), return_inverse=True)
    periods = np.unique(numbers(starts))
    pairs = authors * len(periods) + periods.searchsorted(numbers(starts))
    _, first, cells = np.unique(pairs, return_index=True, return_inverse=True)
    count, all_terms, all_weight = (np.bincount(cells, values) for values in (None, terms, weight))
    ideology, se = lexicon.score(all_terms, all_weight, count)
    tested = changes(cells, authors[first], terms, weight)
    found = pa.table(
        {
            "author": names.take(first),
            "party": pa.array(roster.party, pa.string()).take(listed.take(first)),
            "start": starts.take(first),
            "posts": count,
            "terms": all_terms.astype(np.int64),
            "ideology": ideology,
            "se": se,
        }
        | {name: nullable(values) for name, values in tested._asdict().items()}
    ).sort_by([("author", "ascending"), ("start", "ascending")])
    if out is not None:
        write_table(found, out, private=True)
    return found
