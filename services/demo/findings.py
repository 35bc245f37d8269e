"""What the pipeline found, set against what was simulated."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import duckdb

from ..querying import query
from .simulation import Election
from .wording import CHATTER, STORY, TOPICS

SHIFT_MINUTES = 30  # compared on either side of the shift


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
    se: float


@dataclass(frozen=True)
class Findings:
    """`story` and `shift` are `None` if they were not found, or not yet streamed."""

    posts: int
    until: datetime
    politicians: Placement
    citizens: Placement
    topic_accuracy: float  # among posts on known topics
    chatter_kept_out: float  # of known topics
    story: Story | None
    shift: Movement | None
    alerts: list[tuple[datetime, str]]  # when each fired, and its title


def compare(election: Election, db: Path) -> Findings:
    with duckdb.connect() as tables:
        tables.register("truth", election.truth)
        tables.register("post_truth", election.post_truth)
        tables.register("posts", query("SELECT author, created_at, topic FROM posts", db))
        for view in ("topics", "citizens", "politicians"):
            tables.register(view, query(f"FROM {view}", db))
        tables.execute(Path(__file__).with_name("findings.sql").read_text(encoding="utf-8"))

        def row(sql: str, *parameters: Any) -> tuple[Any, ...]:
            return tables.execute(sql, parameters).fetchone() or ()

        posts, until = row("SELECT count(*), max(created_at) FROM streamed")
        story = row("FROM story(?)", TOPICS[STORY])
        shift, scenario = None, election.scenario
        if scenario.shift and until >= scenario.time(scenario.shift.at + SHIFT_MINUTES - 1):
            edges = [scenario.time(scenario.shift.at + SHIFT_MINUTES * n) for n in (-1, 0, 1)]
            sql = "SELECT ideology, se FROM windows(?, ?, ?)"
            windows = query(sql, db, [f"{SHIFT_MINUTES} minutes", *map(str, edges[::2])])
            (before, after), errors = windows.to_pydict().values()
            (true,) = row("SELECT true_mean($2, $3) - true_mean($1, $2)", *edges)
            if None not in (before, after):  # sealed windows may have no mean of people
                shift = Movement(true, after - before, sum(error**2 for error in errors) ** 0.5)
        accuracy, kept_out = row("FROM accuracy(?, ?)", TOPICS[CHATTER], TOPICS[STORY])
        alerts = query("SELECT fired_at, title FROM alerts", db).to_pydict()
        return Findings(
            posts,
            until,
            Placement(*row("FROM placement('politician')")),
            Placement(*row("FROM placement('citizen')")),
            accuracy,
            kept_out,
            Story(*story) if story else None,
            shift,
            [*zip(*alerts.values(), strict=True)],
        )
