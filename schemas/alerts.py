"""An alert, as receivers, the API and the `alerts` view have it."""

from datetime import datetime
from typing import Literal

from pydantic import ConfigDict

from .described import Described

Kind = Literal[
    "volume_spike",
    "topic_surge",
    "new_topic",
    "growing_story",
    "ideology_shift",
    "copies",
    "tracker_surge",
    "tracker_appears",
    "tracker_crossing",
    "silence",
    "lag",
]
Speakers = Literal["same", "different", "both"]


class Alert(Described):
    """What changed, by how much, against what baseline, and the terms behind it."""

    model_config = ConfigDict(frozen=True)

    id: str
    """The same in every delivery, and when the alert is resolved."""
    rule: str
    """The rule's name in the settings."""
    kind: Kind | Literal["test"]
    state: Literal["firing", "resolved"] = "firing"
    started_at: datetime
    """Where the evidence begins. Times are the posts' own, except for lag."""
    fired_at: datetime
    """Where the evidence ends."""
    resolved_at: datetime | None = None
    topic: int | None = None
    """Empty if the alert is about the whole stream."""
    topic_label: str | None = None
    value: float
    """Posts a minute, counting five at most per account and window. For a shift or a crossing, the
    people's mean position; for copies, the share of people who posted one; for lag, seconds."""
    baseline: float
    """What was expected, in the same unit."""
    authors: int = 0
    """The people behind `value`, each counted once per window."""
    terms: tuple[str, ...] = ()
    """Words that rose against the baseline, strongest first."""
    title: str
    """What changed, in a few words of plain text."""
    message: str
    """By how much and against what, in plain text."""
    tracker: str | None = None
    """The name of the tracker that it is about."""
    notification: str | None = None
    """The same for alerts that are sent as one. The strongest stands for them all."""
    edition: int | None = None
    """Of the lexicon that was in force. A shift's `value` and `baseline` are both on its scale."""
    speakers: Speakers | None = None
    """Whether a shift comes from the `same` people speaking differently, from `different` people,
    or from `both`. Empty if too few posted both before it and in it to tell."""

    @property
    def delivery_id(self) -> str:
        """Receivers drop repeats by this: delivery is at least once."""
        return f"{self.id}-{self.state}"
