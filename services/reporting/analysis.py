"""From a database to a report's tables."""

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa

from ...models.model import Model
from ...models.topics import SeededTopics
from ...schemas.errors import ModelError
from ...streaming.results.periods import Bounds, moment
from ...streaming.results.report import Readings, Windows, model_fingerprint, read_report
from ...streaming.results.sql import Ask
from ...streaming.results.timeline import read_timeline
from ...streaming.results.words import Stream
from . import tables
from .corpora import Stems, TopicRows, comparable, posted_corpora, survey_corpus
from .tables import COLUMNS, Rows, table


@dataclass(frozen=True)
class Report:
    tables: dict[str, pa.Table]  # always all of them, though some may be empty
    timeline: Windows | None  # `None` if the period has no posts
    notes: list[str]  # what is missing, and why


def analyse(ask: Ask, stream: Stream, model: Model | None, bounds: Bounds, balance: bool) -> Report:
    fitted = model_fingerprint(ask)
    if model and model.fingerprint != fitted:
        raise ModelError(
            "The database was not made with this model. Give the one that it was run with, or none."
        )
    readings = read_report(ask, stream, bounds)
    if readings is None:
        return Report({name: table(name, []) for name in COLUMNS}, None, [_no_posts(ask)])

    seeded = (model and model.topics) or SeededTopics.empty()
    topics, stems = TopicRows(readings), Stems(readings, seeded)
    corpora = posted_corpora(readings, topics, stems, balance)
    no_survey = _why_no_survey(model, bool(fitted))
    if not no_survey:
        corpora.insert(0, survey_corpus(seeded, topics, stems))
    compared = comparable(corpora)
    similarities = tables.similarities(topics, compared)
    rows: dict[str, Rows] = {
        "corpora": tables.sizes(corpora, compared),
        "volume": tables.volume(readings, corpora),
        "salience": tables.salience(topics, corpora),
        "correlations": tables.correlations(topics, compared),
        "topic_words": tables.topic_words(topics, stems, readings.words.cells),
        "corpus_words": tables.corpus_words(compared, stems),
        "similarity": tables.similarity(topics, similarities),
        "regression": tables.regression(topics, compared, similarities),
        "leanings": tables.leanings(topics, readings.leanings),
        "make_up": tables.leanings(topics, readings.make_up, "start"),
        "side_words": tables.side_words(topics, stems, readings.words.cells),
    }
    notes = [*filter(None, [no_survey]), *_caveats(readings, topics)]
    return Report({name: table(name, rows[name]) for name in COLUMNS}, readings.timeline, notes)


def _caveats(readings: Readings, topics: TopicRows) -> Iterator[str]:
    if readings.gaps:
        yield f"Posts were lost in this period (gaps on record: {readings.gaps:,})."
    if readings.unsealed:
        yield (
            "Left and right cover at most part of this period. Under --identities none, they are "
            "stored an hour or two late, or at a clean stop."
        )
    if not topics.open_to_all[topics.compared].all():
        yield (
            "The corpora were streamed one after another, so their shares of discovered topics "
            "cannot be compared, and are left out. Stream them together, in order of time."
        )


def _why_no_survey(model: Model | None, fitted: bool) -> str | None:
    if not fitted:
        return "The run had no model, so there is no survey, no politician and no left or right."
    if model is None:
        return "Without --model there is no survey, and politicians' names count as words."
    if not model.topics or not model.topics.labels:
        return "The model has no seeds, so there is no survey and no known topic."
    if model.topics.starter:
        return (
            "The model has the starter seeds, which are nobody's answers, so there is no survey. "
            "Fit with --seeds to compare with one."
        )
    return None


def _no_posts(ask: Ask) -> str:
    minutes = read_timeline(ask).minutes.tolist()
    if not minutes:
        return "The database has no posts yet."
    first, last = moment(minutes[0]), moment(minutes[-1])
    return (
        f"The period has no posts. The database has posts from {first:%Y-%m-%d %H:%M} to "
        f"{last:%Y-%m-%d %H:%M} UTC."
    )
