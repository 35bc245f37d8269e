"""What the HTTP API takes and answers. Every figure is about many people, never one citizen."""

from datetime import datetime
from typing import Literal

from pydantic import ConfigDict, Field

from .alerts import Alert
from .described import Described


class Reply(Described):
    model_config = ConfigDict(frozen=True)


class Fault(Reply):
    """Characters, counted from 0."""

    start: int
    end: int


class Problem(Reply):
    detail: str
    """The cause and the remedy, on one line."""
    fault: Fault | None = None
    """Where in a query the cause is."""


class Party(Reply):
    name: str
    position: float
    """Its politicians' place on the scale."""
    colour: str


class Axis(Reply):
    """A further one, beside left and right."""

    name: str
    poles: tuple[str, str]
    """Its negative end, and its positive."""
    parties: dict[str, float]
    """Each one's place on it."""


class Outcome(Reply):
    outcome: str
    """Kept, duplicate, notice, skipped or rejected."""
    reason: str | None
    count: int


class Status(Reply):
    """The run, and the health of its feed."""

    title: str
    notice: str | None
    source: str
    """The source line of a published chart."""
    may_edit: bool = False
    """Whether whoever asked is an editor."""
    input: Literal["live", "files", "stopped"]
    parties: list[Party]
    """From left to right; empty if the run has no model."""
    axes: list[Axis]
    estimates_parties: bool
    """Whether the model says whom people sound like. It takes three parties or more."""
    edition: int | None
    """Of the lexicon that everyone is scored by."""
    platforms: list[str]
    first: datetime | None
    """When the stream began. Stray dates do not count."""
    now: datetime | None
    """How far the stream has got, in event time."""
    stray_posts: int
    """Posts dated far outside the stream."""
    lag_seconds: float | None
    """How far the newest posts are behind the wall clock; only on live input."""
    waiting_records: int | None
    """On the Kafka topic, not yet scored."""
    idle_seconds: float | None
    """Since a record last arrived."""
    records_per_second: float | None
    """Over the last ten seconds."""
    undelivered_alerts: int
    outcomes: list[Outcome]
    """What became of every record in the database."""


class TimeRange(Reply):
    since: datetime
    until: datetime
    """The end of the last window, which may still be open."""
    width_minutes: int


class Outage(Reply):
    since: datetime
    until: datetime
    reason: str


class Window(Reply):
    start: datetime
    posts: int | None
    """Null if nothing was observed."""
    posts_per_minute: float | None
    """Over the whole minutes that were observed; null if they are under a third of the window."""
    observed: float
    """The share of the window that was observed. Below 1, it is still open or had an outage."""


class Topic(Reply):
    topic: int
    label: str
    known: bool
    """Seeded, rather than discovered."""
    words: list[str]
    born_at: datetime | None
    posts: int


class Salience(Topic):
    """A topic in one period. Shares are of the posts that have a topic. A known topic is a policy
    area, and also counts those of its posts that have a story."""

    areas: dict[str, float]
    """The areas that hold a tenth or more of a story's posts, with their shares, largest first."""
    share: float | None
    """Of citizens' posts."""
    politician_share: float | None
    earlier_share: float | None
    """Of citizens' posts before `recent_since`."""
    recent_share: float | None
    shares: list[float | None]
    """Of citizens' posts in each window, or in the `share_minutes` that hold it; null where
    there are too few to tell."""


class Narrowing(Reply):
    """How `q`, `tracker`, `side` and `platform` were applied."""

    reading: str | None
    """The query as it was understood."""
    stream_posts: int
    """All posts in the part of the period that could be looked at."""
    since: datetime | None
    """Posts from before then are no longer stored one by one, and could not be looked at."""
    too_few: bool
    """Fewer than ten citizens posted this, perhaps none, so only politicians' posts count."""


class Activity(Reply):
    """How much was posted in a period, and about what. These are counts, never samples."""

    period: TimeRange
    topic: int | None
    """The topic that `posts` and `windows` are about: the one asked for, or what it has merged
    into. Null for all posts."""
    narrowing: Narrowing | None
    posts: int
    politician_posts: int
    coverage: float | None
    """The share of all posts with a term of the lexicon."""
    copy_share: float | None
    """Of `posts`, those that paste what others wrote. Their authors have no say in a side."""
    lost_posts: int
    """Posts that the feed said it had withheld."""
    windows: list[Window]
    outages: list[Outage]
    recent_since: datetime
    share_minutes: int
    """The width of the windows of `shares`: a multiple of the period's, where posts are few."""
    topics: list[Salience]
    """The topics of the four lists below, and the one asked for."""
    largest: list[int]
    agenda: list[int]
    """The largest among citizens or politicians; empty if too few politicians posted."""
    rising: list[int]
    """Whose share has grown by a quarter or more, and by more than chance would explain."""
    newborn: list[int]
    """Discovered in the second half of the period; the most active first."""


class Leaning(Reply):
    """The citizens who posted, each counted once and at their present score.

    Where their rows have expired or were never stored, people may be uncountable. Then only
    `scored_posts` and the figures per post are given.
    """

    people: int | None
    """Those with enough evidence to be scored."""
    ideology: float | None
    """Their estimated mean. Left is negative; politicians have a standard deviation of 1."""
    low: float | None
    """With `high`, a 95% interval for the mean."""
    high: float | None
    left_share: float | None
    """An estimate of the share left of 0, corrected for those whose side is misread."""
    left_share_low: float | None
    """With `left_share_high`, a 95% interval. It covers the lexicon's own doubt too."""
    left_share_high: float | None
    scored_posts: int
    """The posts of the scored people."""
    ideology_per_post: float
    """The mean with each person weighted by their posts, so one busy account can move it."""
    low_per_post: float
    """With `high_per_post`, a 95% interval for it, or a wider one."""
    high_per_post: float
    left_share_per_post: float
    """The share of those posts by people left of 0."""


class WindowLeaning(Leaning):
    start: datetime


class TopicLeaning(Leaning):
    topic: int


class Bin(Reply):
    low: float
    """The outermost bins, at -3 and 3, also hold everyone beyond them."""
    high: float
    share: float | None
    """Of the scored people; null if they cannot be counted."""
    share_of_posts: float
    """Of their posts."""


class Ideology(Reply):
    """Which side was posting. A group of fewer than ten scored people is left out."""

    period: TimeRange
    """Its windows are wider than the view's where people are few."""
    topic: int | None
    sample: float
    """The share of people that the figures come from. Below 1, `people` is an estimate."""
    overall: Leaning | None
    distribution: list[Bin]
    previous: Leaning | None
    """The period of the same length just before."""
    previous_distribution: list[Bin]
    windows: list[WindowLeaning]
    topics: list[TopicLeaning]
    """The fifty largest, and the one asked for."""


class Alerts(Reply):
    period: TimeRange
    alerts: list[Alert]
    """The latest 500 that were firing in the period, newest first."""


class NewTopicEdit(Described):
    model_config = ConfigDict(
        extra="forbid",
        defer_build=False,  # or Pydantic warns at the first request
        json_schema_extra={"examples": [{"action": "merge", "topic": 41, "into": 37}]},
    )

    action: Literal["rename", "merge", "hide"]
    topic: int
    into: int | None = None
    """For a merge: the story that lives on."""
    label: str | None = None
    """For a rename."""


class TopicEdit(Described):
    """A row of the view `edits`."""

    edit: int
    action: Literal["rename", "merge", "hide"]
    topic: int
    topic_label: str
    merged_into: int | None
    merged_into_label: str | None
    undone: bool

    def told(self) -> str:
        what = {
            "rename": f"topic {self.topic} renamed “{self.topic_label}”",
            "merge": f"“{self.topic_label}” merged into “{self.merged_into_label}”",
            "hide": f"“{self.topic_label}” hidden",
        }
        return f"{'Undid edit' if self.undone else 'Edit'} {self.edit}: {what[self.action]}."


class NewTracker(Described):
    model_config = ConfigDict(
        extra="forbid",
        defer_build=False,  # or Pydantic warns at the first request
        json_schema_extra={"examples": [{"name": "Fraud", "query": "fraud OR rigged"}]},
    )

    name: str
    query: str
    group: str | None = None
    """Trackers of one group are compared for their share of voice."""
    replace: bool = False
    """Whether it may take the place of one of the same name."""


class Tracker(Reply):
    name: str
    query: str
    group: str | None
    since: datetime | None
    """It covers no post from before then."""
    too_few: bool
    """Under ten citizens match, or none. Only politicians' posts count, and it has no `voice`."""
    posts: int
    stream_share: float | None
    """Of all posts that it could look at, whatever the filters."""
    voice: float | None
    """Among those of its group that have one, while all of them were tracked. A post may count
    for several."""
    windows: list[int | None]
    """Its posts in each window; null before `since`."""
    voices: list[float | None]
    """`voice` in each window; null where the group has too few posts."""
    leaning: Leaning | None


class Trackers(Reply):
    period: TimeRange
    """Its windows are wider than the view's where posts are few."""
    sample: float
    trackers: list[Tracker]


class SideWord(Reply):
    side: Literal["left", "right"]
    word: str
    share: float
    """Of that side's people, those who used it."""
    other_share: float | None
    """The same for the other side; null if they are fewer than ten."""


class Wording(Reply):
    text: str
    """A run of words, without the common ones, each in one of its forms."""
    people: int
    """Of those in the sample."""


class Quotation(Reply):
    text: str
    created_at: datetime
    platform: str | None
    side: Literal["left", "right"] | None
    author: str | None
    """Null for a citizen."""
    party: str | None


class Evidence(Reply):
    """What is behind a figure. A word is shown only if ten or more citizens used it."""

    period: TimeRange
    sample: float = 1
    """The share of citizens whose posts were read."""
    unavailable: str | None = None
    """Why nothing could be read."""
    words: list[SideWord] = []
    """Those that most surely set each side apart."""
    wording: list[Wording] = []
    politicians: list[Quotation] = []
    """The most typical of each side, by turns."""
    citizens: list[Quotation] | None = None
    """Only for an editor, and only if the run keeps text."""


class Text(Described):
    text: str = Field(max_length=100_000)


class Term(Reply):
    term: str
    uses: int
    weight: float
    moved: float
    """Its part of the score. The parts add up to `ideology`."""


class PartyShare(Reply):
    party: str
    share: float
    low: float | None
    high: float | None
    """The 95% interval; null where people can no longer be told apart."""


class Cell(Reply):
    """From `x` on left and right, and from `y` on a further axis."""

    x: float
    y: float
    share: float


class Parties(Reply):
    """Whom the people who posted sound like, not how they vote. Empty for fewer than ten."""

    period: TimeRange
    sample: float
    """The share of people who were looked at."""
    people: int | None
    shares: list[PartyShare]
    """The largest first."""
    cell: float
    """The width and height of a map's cells."""
    maps: dict[str, list[Cell]]
    """For each further axis."""


class Score(Reply):
    """Without a term of the lexicon, a text has no score."""

    ideology: float | None
    se: float | None
    closest_party: str | None
    parties: dict[str, float]
    """The probability of each, if the model has three or more."""
    axes: dict[str, tuple[float, float]]
    """The position on each further one, and its standard error."""
    terms: list[Term]
    """Strongest first."""


class Refusal(Reply):
    place: str
    reason: str


class Acknowledgement(Reply):
    """Sent once the posts are durable."""

    kept: int
    outcomes: list[Outcome]
    rejects: list[Refusal]
    """The first hundred."""


class Embed(Reply):
    address: str
    """Relative to the dashboard. It opens this one view, and needs no token."""
    sites: list[str]
    """Those that may show it in a frame."""


class Health(Reply):
    status: Literal["ok"] = "ok"
