"""The tables of a report. docs/report.md describes their columns."""

from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from ...schemas.batches import TIME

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


def table(name: str, rows: Rows) -> pa.Table:
    schema = pa.schema(COLUMNS[name])
    columns = [*zip(*rows, strict=True)] or [()] * len(schema)
    return pa.table([*map(list, columns)], schema=schema)
