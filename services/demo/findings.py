"""What the pipeline found, set against what was simulated."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from ...models.model import Model
from ...streaming.store.files import Connection, open_duckdb
from ..querying import query
from .simulation import Election, Scenario
from .wording import CANDIDATES, CHATTER, RUMOUR, STORY, TOPICS

SHIFT_MINUTES = 30  # compared on either side of the shift

_VOICE = "SELECT share FROM share_of_voice('1 day') WHERE tracker = ?"
_RIGHT = "SELECT right_share FROM tracker_windows('1 day') WHERE tracker = ?"


@dataclass(frozen=True)
class Placement:
    people: int
    correlation: float
    same_side: float  # the share who are on their true side of the centre


@dataclass(frozen=True)
class Story:
    """The discovered topic that holds most of the story's posts."""

    label: str
    delay: timedelta  # from the story's first post to the topic's
    precision: float
    recall: float


@dataclass(frozen=True)
class Movement:
    """The change in the mean position of the people who posted."""

    true: float
    found: float


@dataclass(frozen=True)
class Share:
    true: float
    found: float


@dataclass(frozen=True)
class Findings:
    """`story` and `shift` are `None` if they were not found, or not yet streamed."""

    posts: int
    until: datetime
    politicians: Placement  # each by a lexicon that was fitted without them
    citizens: Placement  # those with enough evidence to count
    topic_accuracy: float  # among posts on known topics
    chatter_kept_out: float  # of known topics
    story: Story | None
    shift: Movement | None
    alerts: list[tuple[datetime, str]]  # when each fired, and its title
    voice: Share | None  # the second candidate's
    rumour: Share | None  # of the people who spread it, those on the right


def compare(election: Election, model: Model, db: Path) -> Findings:
    with open_duckdb() as tables:
        tables.register("truth", election.truth)
        tables.register("post_truth", election.post_truth)
        tables.register("politicians", model.politicians_table())
        tables.register("posts", query("SELECT author, created_at, topic, area FROM posts", db))
        for view in ("topics", "citizens"):
            tables.register(view, query(f"FROM {view}", db))
        tables.execute(Path(__file__).with_name("findings.sql").read_text(encoding="utf-8"))

        posts, until = _row(tables, "SELECT count(*), max(created_at) FROM streamed")
        story = _row(tables, "FROM story(?)", TOPICS[STORY])
        accuracy, kept_out = _row(tables, "FROM accuracy(?, ?)", TOPICS[CHATTER], TOPICS[CHATTER:])
        alerts = query("SELECT fired_at, title FROM alerts", db).to_pydict()
        return Findings(
            posts,
            until,
            Placement(*_row(tables, "FROM placement('politician')")),
            Placement(*_row(tables, "FROM placement('citizen')")),
            accuracy,
            kept_out,
            Story(*story) if story else None,
            _movement(tables, election.scenario, db, until),
            [*zip(*alerts.values(), strict=True)],
            _share(tables, "true_voice(?)", CANDIDATES[1], _VOICE, db),
            _share(tables, "true_right(?)", TOPICS[RUMOUR], _RIGHT, db),
        )


def _movement(tables: Connection, scenario: Scenario, db: Path, until: datetime) -> Movement | None:
    if not scenario.shift or until < scenario.time(scenario.shift.at + SHIFT_MINUTES - 1):
        return None
    start, shift, end = (scenario.time(scenario.shift.at + SHIFT_MINUTES * n) for n in (-1, 0, 1))
    windows = [f"{SHIFT_MINUTES} minutes", start, end]
    before, after = query("SELECT ideology FROM windows(?, ?, ?)", db, windows)[0].to_pylist()
    if before is None or after is None:  # sealed windows may have no mean of people
        return None
    (true,) = _row(tables, "SELECT true_mean($2, $3) - true_mean($1, $2)", start, shift, end)
    return Movement(true, after - before)


def _share(tables: Connection, truth: str, tracker: str, sql: str, db: Path) -> Share | None:
    found = query(sql, db, [tracker])[0].to_pylist()
    if not found or found[0] is None:
        return None
    return Share(_row(tables, f"SELECT {truth}", tracker)[0], found[0])


def _row(tables: Connection, sql: str, *parameters: Any) -> tuple[Any, ...]:
    return tables.execute(sql, parameters).fetchone() or ()
