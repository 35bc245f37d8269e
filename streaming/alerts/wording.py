"""From what the rules found to alerts that a person can read."""

import hashlib
import unicodedata
from collections.abc import Mapping, Sequence

from ...schemas.alerts import Alert, Kind
from ...schemas.times import from_microseconds
from ..clock import HOUR, MINUTE
from ..results.cells import EVERYTHING
from .episodes import Event, Fired
from .judge import Judge

_HARMLESS = ("L", "M", "N", "So")  # letters, their marks, digits and pictures
_SPEAKERS = {
    "same": " The same people are speaking differently.",
    "different": " Different people are speaking.",
    "both": " Different people are speaking, and those who were there before have moved too.",
    None: "",
}


def alerts_for(
    events: Sequence[Event],
    judge: Judge,
    labels: Mapping[int, str],
    terms: Mapping[Fired, Sequence[str]],
) -> list[Alert]:
    """One for each event. The judge's state keeps those that are firing, or are to be sent."""
    state = judge.state
    firing = {(a.rule, state.subjects.get(a.id, a.topic)): a for a in state.firing}
    alerts = []
    for event in events:
        key = event.rule, None if event.topic == EVERYTHING else event.topic
        if isinstance(event, Fired):
            alert = _fired(event, judge, labels, terms.get(event, ()))
            alert = state.notifications.fire(alert, event.at, event.finding.z, judge.settings)
            firing[key] = alert
            if alert.tracker:
                state.subjects[alert.id] = event.topic
        elif key not in firing:  # it was kept back, and its rule has gone
            continue
        else:
            ended = {"state": "resolved", "resolved_at": from_microseconds(event.at)}
            alert = firing.pop(key).model_copy(update=ended)
            state.subjects.pop(alert.id, None)
            state.notifications.resolve(alert, judge.settings)
        alerts.append(alert)
    state.firing = [*firing.values()]
    return alerts


def inert(text: str) -> str:
    """Text that no chat or mail program reads as markup, a link, a command or a mention.

    >>> inert("<!channel> @here *dam*, [flood](evil.example) café 🌊")
    'channel here dam, flood evil example café 🌊'
    """
    kept = (
        letter if letter in ",'-" or unicodedata.category(letter).startswith(_HARMLESS) else " "
        for letter in text
    )
    return text if text.isalnum() else " ".join("".join(kept).split()).replace(" ,", ",")


def _fired(event: Fired, judge: Judge, labels: Mapping[int, str], terms: Sequence[str]) -> Alert:
    finding, kind = event.finding, judge.rules[event.rule].kind
    terms = tuple(dict.fromkeys(filter(None, map(inert, terms))))
    label = labels[event.topic] if event.topic > EVERYTHING else None
    tracker = judge.trackers[event.topic].name if event.topic < EVERYTHING else None
    title, message = _describe(event, kind, inert(label or tracker or ""), judge)
    # The figures are part of the id, so that two monitors can share a receiver.
    identity = f"{event.rule} {event.topic} {event.at} {finding.authors} {finding.baseline:.6g}"
    return Alert(
        id="alert_" + hashlib.sha256(identity.encode()).hexdigest()[:20],
        rule=event.rule,
        kind=kind,
        started_at=from_microseconds(event.started_at),
        fired_at=from_microseconds(event.at),
        topic=None if label is None else event.topic,
        topic_label=None if label is None else inert(label),
        value=round(finding.value, 4),
        baseline=round(finding.baseline, 4),
        authors=finding.authors,
        terms=terms,
        title=title,
        tracker=tracker,
        edition=event.edition,
        speakers=event.speakers,
        message=message + (f" Terms: {', '.join(terms)}." if terms else ""),
    )


def _pole(judge: Judge, positive: bool) -> str:
    pole = inert(judge.poles[positive])
    return f"the {pole} side" if judge.axis else f"the {pole}"


def _describe(event: Fired, kind: Kind, label: str, judge: Judge) -> tuple[str, str]:
    value, baseline = event.finding.value, event.finding.baseline
    start, end = from_microseconds(event.started_at), from_microseconds(event.at)
    when = f"from {start:%H:%M} to {end:%H:%M} UTC on {end:%Y-%m-%d}"
    span = judge.settings.baseline_windows * judge.width
    tracker = judge.trackers.get(event.topic)
    origin = max(judge.state.origin or 0, (tracker and tracker.since) or 0)
    afresh = judge.state.afresh or 0
    if not tracker and kind not in ("volume_spike", "silence") and afresh <= event.started_at:
        origin = max(origin, afresh)
    before = f"the {min(span, event.started_at - origin) // MINUTE} minutes before"
    if baseline:
        relation = "of" if kind == "volume_spike" else "expected from"
        against = f"{value / baseline:,.1f} times the {_figure(baseline)} {relation}"
    else:
        against = "against none in"
    rise = f"{_figure(value)} posts a minute {when}, {against} {before}."
    match kind:
        case "volume_spike":
            return "Volume spike", rise
        case "topic_surge":
            return f"Topic surge: {label}", rise
        case "new_topic":
            return f"New topic: {label}", rise
        case "growing_story":
            hours = _figure((event.at - event.started_at) / HOUR)
            return (
                f"Growing story: {label}",
                f"{event.finding.authors:,} people have posted on it in the {hours} hours to "
                f"{end:%H:%M} UTC on {end:%Y-%m-%d}, each counted once in a window.",
            )
        case "ideology_shift":
            return (
                f"Shift to {_pole(judge, value >= baseline)}" + (f": {label}" if label else ""),
                f"Citizens average {value:+z.2f} {when}, against {baseline:+z.2f} in {before}."
                + _SPEAKERS[event.speakers],
            )
        case "copies":
            return (
                "Pasted posts",
                f"{event.finding.authors:,} people, or {value:.1%} of the citizens, posted a text "
                f"that others had just posted {when}, against {baseline:.1%} in {before}.",
            )
        case "tracker_surge":
            return f"Tracker surge: {label}", rise
        case "tracker_appears":
            people = f"{event.finding.authors:,} people used it {when}"
            return f"First seen: {label}", f"{people}, after next to no post before."
        case "tracker_crossing":
            return (
                f"Crossed to {_pole(judge, value >= 0)}: {label}",
                f"Citizens average {value:+z.2f} {when}, against {baseline:+z.2f} when they "
                "were last clearly on the other side.",
            )
        case "silence":
            return "Silence", f"No posts {when}, against {_figure(baseline)} a minute in {before}."
        case "lag":
            return (
                "Falling behind",
                f"Posts are scored {value:,.0f} seconds late at {end:%H:%M} UTC on {end:%Y-%m-%d}, "
                f"against {baseline:,.0f} at best.",
            )


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"
