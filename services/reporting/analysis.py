"""From a database to a report's tables."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from ...models.model import Model
from ...models.topics import SeededTopics
from ...schemas.errors import ModelError
from ...streaming.results.periods import Bounds, moment
from ...streaming.results.report import Readings, Span, Windows, read_report, read_setup, read_spans
from ...streaming.results.sql import Ask
from ...streaming.results.timeline import read_timeline
from ...streaming.results.words import Stream
from . import tables
from .corpora import Stems, TopicRows, comparable, origins_of, posted_corpora, survey_corpus
from .tables import COLUMNS, Rows, table
from .trackers import tracker_tables

LARGE_CORPUS = 0.01  # of all posts; a smaller one does not shorten the period
FEWEST_FOR_SPAN = 50  # posts
NOTABLE_ABSENCE = 0.05  # of the period


@dataclass(frozen=True)
class Report:
    tables: dict[str, pa.Table]  # always all of them, though some may be empty
    timeline: Windows | None  # `None` if the period has no posts
    notes: list[str]  # what is missing, and why
    settings: dict[str, Any]  # what it takes to repeat it


def analyse(
    ask: Ask,
    stream: Stream,
    model: Model | None,
    bounds: Bounds,
    balance: bool,
    parties: bool | None,
) -> Report:
    settings = read_setup(ask)
    fitted = settings["model"]
    if model and model.fingerprint not in (fitted, *settings.get("updates", ())):
        raise ModelError(
            "The database was not made with this model. Give the one that it was run with, or none."
        )
    shared, narrowing = _shared_period(read_spans(ask, bounds), bounds)
    readings = read_report(ask, stream, shared)
    if readings is None:
        empty = {name: table(name, []) for name in COLUMNS} | tracker_tables({})
        return Report(empty, None, [_no_posts(ask)], {})

    seeded = (model and model.topics) or SeededTopics.empty()
    if parties is None:  # where there is nothing else to compare
        parties = len(set(origins_of(readings.volume, by_party=False))) < 2
    topics, stems = TopicRows(readings, parties), Stems(readings, seeded)
    corpora = posted_corpora(readings, topics, stems, balance, parties)
    no_survey = _why_no_survey(model, bool(fitted))
    if not no_survey:
        corpora.insert(0, survey_corpus(seeded, topics, stems))
    compared = comparable(corpora)
    similarities = tables.similarities(topics, compared)
    rows: dict[str, Rows] = {
        "corpora": tables.sizes(corpora, compared),
        "volume": tables.volume(readings, corpora, parties),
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
    notes = [*filter(None, [narrowing, no_survey]), *_caveats(readings, topics)]
    since, until = (f"{end:%Y-%m-%dT%H:%M}Z" for end in readings.timeline[:2])
    settings |= {"since": since, "until": until, "balance": balance, "parties": parties}
    found = {name: table(name, rows[name]) for name in COLUMNS}
    found |= tracker_tables(readings.trackers)
    return Report(found, readings.timeline, notes, settings)


def _shared_period(spans: list[Span], bounds: Bounds) -> tuple[Bounds, str | None]:
    """Open ends drawn in to where every large corpus has posts, and a note if that changes them."""
    total = sum(span.posts for span in spans)
    spans = [span for span in spans if span.posts >= max(LARGE_CORPUS * total, FEWEST_FOR_SPAN)]
    if len(spans) < 2:
        return bounds, None
    first, end = min(span.first for span in spans), max(span.end for span in spans)

    def absent(span: Span, minutes: int) -> bool:
        expected = minutes * span.posts / (span.end - span.first)
        return minutes > NOTABLE_ABSENCE * (end - first) and expected >= FEWEST_FOR_SPAN

    late = [span.first for span in spans if not bounds.since and absent(span, span.first - first)]
    early = [span.end for span in spans if not bounds.until and absent(span, end - span.end)]
    if not late and not early:
        return bounds, None
    since, until = max(late, default=first), min(early, default=end)
    if until - since < NOTABLE_ABSENCE * (end - first):
        return bounds, "The corpora share almost no dates, so their differences may be of time."
    return (
        Bounds(moment(since) if late else bounds.since, moment(until) if early else bounds.until),
        "The report keeps to the dates that the corpora share. For all their posts, give --since "
        f"{moment(first):%Y-%m-%dT%H:%M} --until {moment(end):%Y-%m-%dT%H:%M}.",
    )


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
