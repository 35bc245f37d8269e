"""The rules on a stored night."""

import logging
from collections.abc import Collection, Sequence

import numpy as np

from ...schemas.alerts import Alert
from ...schemas.arrays import Ints, numbers
from ...schemas.errors import SettingsError
from ...schemas.settings.alerts import AlertSettings, Copies
from ..clock import HOUR, MINUTE
from ..results.cells import EVERYTHING, POSITIONS, TOPIC, WINDOW, no_cells
from ..results.gauge import (
    SLICE,
    Gauge,
    Rescaling,
    format_1_until,
    is_rescoring,
    read_tracked,
    row_rescalings,
    stored_cells,
)
from ..results.parties import find_axis
from ..results.sql import Ask
from ..results.timeline import feed_start, oldest_post, read_clock, read_gaps, read_timeline
from ..results.topics import Topics
from ..results.words import hourly_uses, read_fillers, spelt
from ..store import words
from .episodes import Event, Fired
from .history import keys_of
from .judge import Judge
from .speakers import with_speakers
from .terms import chosen_terms, rising
from .tracker_rules import Pasts
from .wording import alerts_for

log = logging.getLogger(__name__)


def replay(ask: Ask, settings: AlertSettings) -> list[Alert]:
    """The alerts that these settings raise, each in its last state, in order of firing."""
    now, last_posts = read_clock(ask)
    if now is None:
        return []
    judge, timeline = Judge(settings, axis=find_axis(ask, settings.axis)), read_timeline(ask)
    minutes, posts = timeline.minutes * MINUTE, timeline.posts
    stored, rescalings = stored_cells(ask, settings.window_minutes, judge.axis)
    first_row = oldest_post(ask)
    end = judge.due(now, last_posts)
    if first_row is None and len(stored):
        end = min(end, int(stored[-1, WINDOW]) + 1)
    judge.begin(_beginning(ask, judge, stored, first_row, minutes))
    judge.state.format_1_until = format_1_until(ask)

    topics, outages = Topics(ask), read_gaps(ask)
    cuts = minutes[np.flatnonzero(np.diff(posts.cumsum() // SLICE))] // judge.width
    end_of_format_1, rescalings = _scales(ask, judge, stored, rescalings)
    if mixed := is_rescoring(ask) and not len(stored):
        log.warning("Posts are being rescored, so the back-test leaves out shifts and crossings.")
    edges = {*cuts.tolist(), judge.seam, *(rescaling.window for rescaling in rescalings)}
    trackers, pasts = read_tracked(ask), Pasts(settings)
    events: list[Event] = []
    for until in [*sorted(edge for edge in edges if judge.since < edge < end), end]:
        while rescalings and rescalings[0].window <= judge.since:
            judge.hold(rescalings[0].edition)
            judge.rescale(rescalings.pop(0).baseline)
        if until > judge.since:
            gauge = Gauge(ask, judge.width, axis=judge.axis)
            if end_of_format_1 is not None and judge.since <= end_of_format_1 and not judge.axis:
                gauge = Gauge(ask, judge.width, own_words=True)
            cells = _cells(gauge, judge, until, stored, trackers)
            cells[:, POSITIONS] *= not mixed
            known = pasts.of(ask, trackers, judge.subjects(cells), judge.baseline_start)
            events += judge.advance(cells, until, topics, outages, known)
    events = with_speakers(ask, events, judge)
    fired = [event for event in events if isinstance(event, Fired) and event.finding.authors]
    fired = [event for event in fired if event.topic not in judge.trackers]
    fired = [event for event in fired if not isinstance(judge.rules[event.rule], Copies)]
    risen = spelt(ask, _hourly_terms(ask, judge, fired), "number")
    terms = chosen_terms(risen, read_fillers(ask), topics)
    latest = {alert.id: alert for alert in alerts_for(events, judge, topics.labels, terms)}
    return [*latest.values()]


def _scales(
    ask: Ask, judge: Judge, stored: Ints, of_stored: list[Rescaling]
) -> tuple[int | None, list[Rescaling]]:
    """The window in which rows of format 1 end, and every change of scale, in order."""
    end_of_format_1, of_rows = row_rescalings(ask, judge.width)
    if not len(stored):
        return end_of_format_1, sorted(of_rows, key=lambda rescaling: rescaling.window)
    after, edition = int(stored[-1, WINDOW]) + 1, of_rows[-1].edition
    if of_stored and of_stored[-1].edition != edition:  # later windows come from the rows
        of_stored = [*of_stored, Rescaling(after, edition, no_cells())]
    return end_of_format_1, sorted(of_stored, key=lambda rescaling: rescaling.window)


def _beginning(ask: Ask, judge: Judge, stored: Ints, first_row: int | None, minutes: Ints) -> int:
    """Where the stream began, or else where the record of it does."""
    if len(stored):
        return int(stored[0, WINDOW]) * judge.width
    if first_row is None:
        if len(minutes):
            raise SettingsError(
                "This database keeps no posts, so it can be back-tested only with the "
                "alerts.window_minutes and alerts.axis of its run, once a window has closed."
            )
        return 0
    if minutes[0] < (kept := first_row // HOUR * HOUR):
        log.warning("The oldest posts have expired, so the back-test starts later than the run.")
        return -(-kept // judge.width) * judge.width
    return feed_start(ask, ask) or first_row


def _cells(gauge: Gauge, judge: Judge, until: int, stored: Ints, trackers: Collection[int]) -> Ints:
    """What the run stored because its rows would not last, and otherwise sums of the rows."""
    stored = stored[(stored[:, WINDOW] >= judge.since) & (stored[:, WINDOW] < until)]
    fresh = gauge.cells(judge.since, until, trackers)
    if not len(stored):
        return fresh
    # A tracker that was added later has no stored cells.
    whole = np.where(fresh[:, TOPIC] < EVERYTHING, fresh[:, TOPIC], EVERYTHING)
    known = np.isin(keys_of(whole, fresh[:, WINDOW]), keys_of(stored[:, TOPIC], stored[:, WINDOW]))
    cells = np.concatenate((stored, fresh[~known]))
    return cells[np.argsort(cells[:, WINDOW], kind="stable")]


def _hourly_terms(ask: Ask, judge: Judge, alerts: Sequence[Fired]) -> dict[Fired, Ints]:
    """Text is not stored, so these compare the alert's hour with the one before."""
    hours: dict[int, list[Fired]] = {}
    for alert in alerts:
        hours.setdefault((alert.at - 1) // HOUR * HOUR, []).append(alert)
    if not hours:
        return {}
    rows = hourly_uses(ask, [*hours, *(hour - HOUR for hour in hours)])
    order, terms = np.argsort(times := numbers(rows["hour"])), {}
    times, rows = times[order], rows.combine_chunks()
    for hour, theirs in hours.items():
        first, last = times.searchsorted([hour - HOUR, hour + HOUR])
        entries = words.unpacked(rows.take(order[first:last]))
        moments, topics, areas, sides, stems, uses = map(numbers, entries.columns)
        stems, places = np.unique(stems, return_inverse=True)
        for alert in theirs:
            side = judge.side(alert)
            subject = (topics == alert.topic) | (areas == alert.topic) | (alert.topic == EVERYTHING)
            own = (moments == hour) & subject & ((sides == side) | (not side))
            usual = (moments < hour) & (subject | (not side))
            now, before = (np.bincount(places, uses * some, len(stems)) for some in (own, usual))
            exposure = max(now.sum(), 1) / max(before.sum(), 1)
            terms[alert] = stems[rising(now, before, exposure)]
    return terms
