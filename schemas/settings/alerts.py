"""The `[alerts]` table."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from .section import Section

WEEK = 7 * 24 * 60  # minutes


class BaseRule(Section):
    enabled: bool = True
    """`false` turns the rule off."""
    pending_minutes: float = Field(default=0, ge=0, le=WEEK)
    """How long the condition must go on holding before the rule fires."""
    cooldown_minutes: float = Field(default=120, ge=0, le=WEEK)
    """How long the rule keeps quiet about the same subject after it fires, unless the change
    doubles."""
    send_resolved: bool = False
    """Also notify when the alert ends."""


class Comparison(BaseRule):
    min_authors: int = Field(default=20, ge=2)
    """The people that the change must rest on."""
    min_z: float = Field(default=5, ge=0)
    """How many standard errors the change must lie from the baseline."""


class VolumeSpike(Comparison):
    """Many more posts than in the baseline."""

    kind: Literal["volume_spike"] = "volume_spike"
    ratio: float = Field(default=2, gt=1)
    """Posts a minute, as a multiple of the baseline's."""


class TopicSurge(Comparison):
    """A topic outgrows both its baseline and the rest of the stream."""

    kind: Literal["topic_surge"] = "topic_surge"
    ratio: float = Field(default=3, gt=1)
    """The topic's posts, as a multiple of those expected."""
    min_share: float = Field(default=0.02, ge=0, le=1)
    """The topic's share of all posts."""
    topics: tuple[int | str, ...] = ()
    """The ids or labels of the topics to watch; all by default."""


class NewTopic(Comparison):
    """A topic that was discovered within the baseline's span takes off."""

    kind: Literal["new_topic"] = "new_topic"
    min_share: float = Field(default=0.05, ge=0, le=1)
    """The topic's share of all posts."""


class GrowingStory(BaseRule):
    """A story gathers people over hours, and no other rule has fired for it."""

    kind: Literal["growing_story"] = "growing_story"
    min_authors: int = Field(default=25, ge=2)
    """The recent people that it needs, each counted once in a window."""
    min_share: float = Field(default=0.003, ge=0, le=1)
    """Their share of all recent people."""
    hours: float = Field(default=4, gt=0, le=WEEK / 60)
    """After this long, someone counts half as much towards being recent."""
    pending_minutes: float = Field(default=0, ge=0, le=0)
    """It has taken its time already, and cannot be pending."""


class IdeologyShift(Comparison):
    """The mean position of the citizens who post moves left or right."""

    kind: Literal["ideology_shift"] = "ideology_shift"
    size: float = Field(default=0.15, gt=0)
    """The move, in standard deviations between people."""
    by_topic: bool = False
    """Watch for any topic that moves further than the others, rather than the whole stream."""
    topics: tuple[int | str, ...] = ()
    """The ids or labels of the only topics to watch."""


class Copies(Comparison):
    """Many more of the people than usual post a text that others have just posted."""

    kind: Literal["copies"] = "copies"
    ratio: float = Field(default=3, gt=1)
    """The people who do so, as a multiple of those expected."""
    min_share: float = Field(default=0.01, ge=0, le=1)
    """Their share of all citizens who posted."""


class TrackerRule(Comparison):
    trackers: tuple[str, ...] = ()
    """The names of the trackers to watch; all by default."""


class TrackerSurge(TrackerRule):
    """A tracker outgrows both its baseline and the rest of the stream."""

    kind: Literal["tracker_surge"] = "tracker_surge"
    ratio: float = Field(default=3, gt=1)
    """The tracker's posts, as a multiple of those expected."""
    min_share: float = Field(default=0, ge=0, le=1)
    """The tracker's share of all posts."""


class TrackerAppears(TrackerRule):
    """People take up something that next to no post has ever said."""

    kind: Literal["tracker_appears"] = "tracker_appears"
    min_authors: int = Field(default=5, ge=2)
    """The people who must use it. Fewer posts than this must have done so before."""
    min_z: float = Field(default=3, ge=0)
    """How many standard errors their number must lie from its earlier pace."""


class TrackerCrossing(TrackerRule):
    """A tracker's people were last clearly on one side, and are now clearly on the other."""

    kind: Literal["tracker_crossing"] = "tracker_crossing"
    size: float = Field(default=0.25, gt=0)
    """How far from the centre their mean must lie, in standard deviations between people."""
    min_z: float = Field(default=4, ge=0)
    """How many standard errors it must lie from the centre."""
    pending_minutes: float = Field(default=0, ge=0, le=0)
    """A crossing is a moment, and cannot be pending."""
    cooldown_minutes: float = Field(default=0, ge=0, le=WEEK)
    """How long the rule keeps quiet about the same tracker after it fires."""


class Silence(BaseRule):
    """Whole windows pass without a post."""

    kind: Literal["silence"] = "silence"
    min_posts: float = Field(default=20, gt=0)
    """The posts that should have come, at the baseline's pace."""
    thin_minutes: float = Field(default=1440, ge=0, le=WEEK)
    """How long a stream of under one post a minute must also be silent, since it may well be
    quiet all night."""
    cooldown_minutes: float = Field(default=15, ge=0, le=WEEK)
    """How long the rule keeps quiet after it fires."""
    send_resolved: bool = True
    """Also notify when posts are back."""


class Lag(BaseRule):
    """A live run falls behind its feed."""

    kind: Literal["lag"] = "lag"
    seconds: float = Field(default=120, gt=0)
    """How much further behind than at its best the run may fall."""
    pending_minutes: float = Field(default=1, ge=0, le=WEEK)
    """How long it must stay behind."""
    cooldown_minutes: float = Field(default=15, ge=0, le=WEEK)
    """How long the rule keeps quiet after it fires."""
    send_resolved: bool = True
    """Also notify when it has caught up."""


Rule = (
    VolumeSpike
    | TopicSurge
    | NewTopic
    | GrowingStory
    | IdeologyShift
    | Copies
    | TrackerSurge
    | TrackerAppears
    | TrackerCrossing
    | Silence
    | Lag
)

DEFAULT_RULES: dict[str, dict[str, Any]] = {
    "volume_spike": {"kind": "volume_spike"},
    "topic_surge": {"kind": "topic_surge"},
    "new_topic": {"kind": "new_topic"},
    "growing_story": {"kind": "growing_story"},
    "ideology_shift": {"kind": "ideology_shift", "min_z": 4},  # one test a window, not one a topic
    "topic_shift": {"kind": "ideology_shift", "by_topic": True},
    "copies": {"kind": "copies"},
    "tracker_surge": {"kind": "tracker_surge"},
    "tracker_appears": {"kind": "tracker_appears"},
    "tracker_crossing": {"kind": "tracker_crossing"},
    "silence": {"kind": "silence"},
    "lag": {"kind": "lag"},
}


class AlertSettings(Section):
    """When alerts fire and where they go."""

    webhooks: tuple[SecretStr, ...] = ()
    """URLs that get each alert as signed JSON. The secret is in `HUSTINGS_WEBHOOK_SECRET`."""
    notify: tuple[SecretStr, ...] = ()
    """Apprise URLs, for Slack, e-mail and other services."""
    axis: str | None = None
    """A further axis of the model, for shifts and crossings to watch in place of left and right."""
    window_minutes: int = Field(default=5, ge=1, le=1440)
    """Rules look at the stream once per window of this width."""
    baseline_windows: int = Field(default=12, ge=2, le=2016)
    """How many earlier windows make the baseline."""
    lateness_seconds: float = Field(default=15, ge=0, le=86_400)
    """How long after its end a window is looked at. A live run waits longer if posts come late."""
    group_minutes: float = Field(default=15, ge=0, le=WEEK)
    """Alerts that come this soon after a notification are sent together when the time is up. With
    0, every alert is sent by itself."""
    digest_minutes: float = Field(default=180, ge=0, le=WEEK)
    """The same for growing stories, which go sooner if another notification does."""
    timeout_seconds: float = Field(default=10, gt=0, le=3600)
    """How long a destination may take to accept an alert."""
    drain_seconds: float = Field(default=15, ge=0, le=86_400)
    """How long a run that has ended goes on trying to deliver. The next run sends the rest."""
    rules: dict[str, Annotated[Rule, Field(discriminator="kind")]] = Field(
        default={}, validate_default=True
    )
    """`[alerts.rules.NAME]` changes a default rule, or with a `kind` adds one. See alerts.md."""

    @field_validator("webhooks", "notify", mode="before")
    @classmethod
    def _one_or_many(cls, urls: Any) -> Any:
        return [urls] if isinstance(urls, str) else urls

    @field_validator("rules", mode="before")
    @classmethod
    def _with_defaults(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        rules = DEFAULT_RULES | given
        for name, rule in given.items():
            if isinstance(rule, dict):
                rules[name] = DEFAULT_RULES.get(name, {}) | rule
                if "kind" not in rules[name]:
                    known = ", ".join(DEFAULT_RULES)
                    raise ValueError(f"{name} needs a `kind`, or one of the names {known}")
        return rules

    @model_validator(mode="after")
    def _pending_within_baseline(self) -> Self:
        for name, rule in self.rules.items():
            span = self.window_minutes * self.baseline_windows
            if isinstance(rule, Comparison) and rule.pending_minutes > span / 2:
                raise ValueError(f"{name} cannot be pending for more than half of the baseline")
        return self
