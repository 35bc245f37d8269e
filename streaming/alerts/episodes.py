"""From findings to events: for each subject, a rule is pending, firing, resolved or cooling."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ...schemas.alerts import Speakers
from ...schemas.settings.alerts import BaseRule
from ..clock import LEAP, MINUTE
from .rules import Finding, Verdict
from .tracker_rules import Side

ESCALATION = 2  # a change this many times the last one does not wait for the cool-down
REOPENED = 15 * MINUTE  # before the latest posts: late ones can have so much judged again


@dataclass
class Episode:
    """A condition that has been met and still holds. Times are in microseconds."""

    met_at: int
    held_until: int
    fired_at: int | None = None  # `None` while it is pending


class Fired(NamedTuple):
    rule: str
    topic: int
    at: int
    started_at: int
    finding: Finding
    edition: int | None = None
    speakers: Speakers | None = None


class Resolved(NamedTuple):
    rule: str
    topic: int
    at: int
    fired_at: int


Event = Fired | Resolved


@dataclass
class Episodes:
    """One rule's state, by topic."""

    open: dict[int, Episode] = field(default_factory=dict)
    cooling: dict[int, tuple[int, float]] = field(default_factory=dict)  # until when; the change
    sides: dict[int, Side] = field(default_factory=dict)

    def advance(
        self, name: str, rule: BaseRule, verdict: Verdict, until: int, width: int
    ) -> list[Event]:
        """Go through the windows, of `width` microseconds, that come before the window `until`."""
        events: list[Event] = []

        def follow(topic: int, window: int) -> None:
            episode = self.open[topic]
            for following in range(episode.held_until // width, window):
                episode.held_until = (following + 1) * width
                if not verdict.holds(topic, following):
                    events.extend(self._end(name, topic))
                    return

        for finding in verdict.findings:
            topic, at = finding.topic, (finding.window + 1) * width
            if topic in self.open:
                follow(topic, finding.window + 1)
            episode = self.open.setdefault(topic, Episode(at, at))
            if episode.fired_at is not None or at < episode.met_at + rule.pending_minutes * MINUTE:
                continue
            change = abs(finding.value - finding.baseline)
            quiet_until, last_change = self.cooling.get(topic, (at, 0.0))
            cooldown = round(rule.cooldown_minutes * MINUTE)
            again = topic in self.cooling and at <= quiet_until - cooldown  # a reopened window
            if (at >= quiet_until or change >= ESCALATION * last_change) and not again:
                episode.fired_at = at
                self.cooling[topic] = at + cooldown, change
                events.append(Fired(name, topic, at, finding.since * width, finding))
        for topic in [*self.open]:
            follow(topic, until)
        past = (until - 1) * width - REOPENED
        self.cooling = {topic: quiet for topic, quiet in self.cooling.items() if quiet[0] > past}
        return events

    def go_back(self, moment: int) -> None:
        for episode in self.open.values():
            episode.held_until = min(episode.held_until, moment)
        self.open = {t: e for t, e in self.open.items() if e.fired_at or e.met_at <= moment}
        self.cooling = {t: quiet for t, quiet in self.cooling.items() if quiet[0] < moment + LEAP}

    def abandon(self, name: str) -> list[Event]:
        """End everything, because the rule is no longer in force."""
        return [event for topic in [*self.open] for event in self._end(name, topic)]

    def _end(self, name: str, topic: int) -> list[Event]:
        episode = self.open.pop(topic)
        if episode.fired_at is None:
            return []
        return [Resolved(name, topic, episode.held_until, episode.fired_at)]
