"""Which alerts are sent together, and when. One event sets off many rules, and is one message.

Times are the posts' own, so a replay sends what a live run sent.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from ...schemas.alerts import Alert
from ...schemas.settings.alerts import DEFAULT_RULES, AlertSettings
from ..clock import MINUTE

STREAM = ""  # in place of a tracker's name: the subject of the rules that watch everything
ALONE = ("silence", "lag")
RISING = ("new_topic", "topic_surge")
ESCALATION = 2  # evidence this many times the last notification's does not wait
LISTED = 20  # titles


class Held(NamedTuple):
    urgent: bool
    z: float
    alert: Alert


@dataclass
class Bundle:
    id: str
    due: int  # microseconds
    held: list[Held] = field(default_factory=list)


@dataclass
class Notifications:
    waiting: dict[str, Bundle] = field(default_factory=dict)  # by tracker, or `STREAM`
    sent_at: int = 0  # the last one about the `STREAM`
    sent_z: float = 0
    ready: list[Alert] = field(default_factory=list)

    def fire(self, alert: Alert, at: int, z: float, settings: AlertSettings) -> Alert:
        """Returns the alert with the id of its notification."""
        rule = settings.rules[alert.rule]
        if rule.kind != "lag":  # that one goes by the wall clock
            self._release(at - 1)
        # Someone who wrote a rule, or named its topics, is waiting for that very alert.
        chosen = alert.rule not in DEFAULT_RULES or bool(getattr(rule, "topics", None))
        if not settings.group_minutes or rule.kind in ALONE or rule.send_resolved or chosen:
            self.ready.append(alert := alert.model_copy(update={"notification": alert.id}))
            return alert
        urgent = rule.kind != "growing_story"
        pause = settings.group_minutes if urgent else settings.digest_minutes
        at_once = alert.tracker or (urgent and z >= ESCALATION * self.sent_z)
        due = at if at_once else max(at, self.sent_at + round(pause * MINUTE))
        bundle = self.waiting.setdefault(alert.tracker or STREAM, Bundle(alert.id, due))
        bundle.due = min(bundle.due, due)
        alert = alert.model_copy(update={"notification": bundle.id})
        bundle.held.append(Held(urgent, z, alert))
        return alert

    def resolve(self, alert: Alert, settings: AlertSettings) -> None:
        if (rule := settings.rules.get(alert.rule)) and rule.send_resolved:
            self.ready.append(alert)

    def take(self, judged: int | None) -> list[Alert]:
        """Those that are due once the windows up to this time are judged; with `None`, all."""
        self._release(judged)
        ready, self.ready = self.ready, []
        return ready

    def go_back(self, moment: int) -> None:
        self.sent_at = min(self.sent_at, moment)
        for bundle in self.waiting.values():
            bundle.due = min(bundle.due, moment)

    def _release(self, until: int | None) -> None:
        for subject, bundle in sorted(self.waiting.items(), key=lambda entry: entry[1].due):
            if until is None or bundle.due <= until:
                del self.waiting[subject]
                held = sorted(bundle.held, key=lambda entry: entry[:2], reverse=True)
                self.ready.append(_together([entry.alert for entry in held]))
                if subject == STREAM:
                    self.sent_at = bundle.due if until is not None else self.sent_at
                    self.sent_z = held[0].z * held[0].urgent


def _together(alerts: list[Alert]) -> Alert:
    """The first, and the titles of the rest."""
    first, *rest = alerts
    told = {alert.topic for alert in alerts if alert.kind in RISING}
    rest = [alert for alert in rest if alert.kind != "growing_story" or alert.topic not in told]
    if not rest:
        return first
    titles = [alert.title for alert in rest[:LISTED]]
    titles += [f"and {len(rest) - LISTED} more"] * (len(rest) > LISTED)
    # A spike or a shift of the whole stream does not say what it is about.
    about = next((alert.topic_label for alert in alerts if alert.kind in RISING), None)
    title = f"{first.title} ({about})" if about and first.topic is None else first.title
    message = f"{first.message} Also: {'; '.join(titles)}."
    return first.model_copy(update={"title": title, "message": message})
