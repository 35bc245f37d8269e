"""What the demo says in the terminal."""

import shlex
import threading
from collections.abc import Iterator
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from ..demo import Election, Findings, Scenario, Spectator
from ..demo.night import DATABASE, MODEL, TITLE
from ..demo.wording import CANDIDATES, CHATTER, RUMOUR, STORY, TOPICS
from ..running import Summary


class Commentary(Spectator):
    def __init__(self, speed: float, stop: threading.Event) -> None:
        self._console = Console(highlight=False, markup=False)
        self._speed, self._stop = speed, stop
        self._scenario, self._url = Scenario(), ""

    def simulated(self, election: Election) -> None:
        self._scenario = election.scenario
        self._say("A simulated election night: every party, account and post is invented.", "bold")
        self._say(
            f"Fitting {len(election.speeches):,} posts by {len(election.politicians)} politicians "
            f"of {', '.join(election.order)}."
        )

    def found(self, findings: Findings) -> None:
        self._say(
            f"\nStreamed {findings.posts:,} posts, from {self._scenario.start:%H:%M} to "
            f"{findings.until:%H:%M} UTC.\n"
        )
        table = Table(
            "", "Simulated", "Found", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False
        )
        table.columns[0].style = "bold"
        for row in self._rows(findings):
            table.add_row(*row)
        self._console.print(table)
        if findings.alerts:
            self._say("\nAlerts", "bold")
        for fired_at, title in findings.alerts:
            self._say(f"{fired_at:%H:%M}  {title}")

    def _rows(self, findings: Findings) -> Iterator[tuple[str, str, str]]:
        scenario = self._scenario
        for name, placed, which in (
            ("Politicians", findings.politicians, "left out in turn"),
            ("Citizens", findings.citizens, "scored"),
        ):
            found = f"r = {placed.correlation:.3f}; {placed.same_side:.0%} on their true side"
            yield name, f"{placed.people:,} {which}", found
        yield "Topics", f"{CHATTER} known topics", f"{findings.topic_accuracy:.1%} of posts right"
        yield "Chatter", "on none of them", f"{findings.chatter_kept_out:.1%} kept out of them"
        if scenario.story_at and (broke := scenario.time(scenario.story_at)) < findings.until:
            found = "no topic of its own"
            if story := findings.story:
                found = (
                    f'"{story.label}"\nafter {story.delay.total_seconds():.0f} s; '
                    f"precision {story.precision:.1%}, recall {story.recall:.1%}"
                )
            yield "Story", f"{TOPICS[STORY]}\nat {broke:%H:%M}", found
        if scenario.shift and (shift := findings.shift):
            planted = f"{shift.true:+.2f} at {scenario.time(scenario.shift.at):%H:%M}"
            yield "Shift", planted, f"{shift.found:+.2f}, or {shift.found / shift.true:.0%} of it"
        if voice := findings.voice:
            whose = f"{CANDIDATES[1]} {voice.true:.1%} against {CANDIDATES[0]}"
            yield "Share of voice", whose, f"{voice.found:.1%}"
        if rumour := findings.rumour:
            spread = f"{TOPICS[RUMOUR]}\n{rumour.true:.0%} on the right"
            yield "Rumour", spread, f"{rumour.found:.0%} on the right"

    def serving(self, url: str) -> None:
        self._url = url
        self._say(f"\nDashboard: {url}", "bold")
        self._say(
            f"The rest of the night plays at {self._speed:g} times its pace. Ctrl-C stops it."
        )

    def ended(self, summary: Summary) -> None:
        if not self._stop.is_set():
            self._say(f"\nThe night is over. {self._url} stays up until Ctrl-C.")

    def next_steps(self, out: Path | None, served: bool) -> None:
        if out:
            db, model = (shlex.quote(str(out / name)) for name in (DATABASE, MODEL))
            self._say(f"\nThe files are in {out.resolve()}. Try:")
            title = shlex.quote(TITLE)
            self._say(
                f"  hustings report --db {db} --model {model} --title {title} --out report.html"
            )
        elif not served:
            self._say("\nAdd --serve to watch the dashboard, or --out FOLDER to keep the files.")

    def _say(self, text: str, style: str | None = None) -> None:
        self._console.print(text, style=style, soft_wrap=True, emoji=False)
