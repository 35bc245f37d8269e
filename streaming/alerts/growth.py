"""Stories that grow over hours, too slowly for any window to stand out from its baseline."""

from collections.abc import Collection
from dataclasses import dataclass, field

from ...schemas.arrays import Ints
from ...schemas.settings.alerts import GrowingStory
from ..clock import HOUR, MINUTE
from ..results.cells import AUTHORS, EVERYTHING, TOPIC, WINDOW
from .history import History
from .rules import Finding, Verdict

FADED = 1  # person; a story that has come down to this may be news again
# People. Until so many have posted, the sampler takes everyday phrases for stories.
OPENING = 10_000


@dataclass(slots=True)
class Tally:
    """Times are the starts of windows, in microseconds."""

    first: int
    last: int
    recent: float = 0  # people at `last`, who count for less the longer ago they posted
    people: int = 0
    told: bool = False

    def recent_at(self, moment: int, rule: GrowingStory) -> float:
        return float(self.recent * 0.5 ** ((moment - self.last) / (rule.hours * HOUR)))


@dataclass
class Growth:
    """One rule's state."""

    counted: int = 0  # the tallies reach to this time
    heard: int = 0  # people
    opening: int = 0  # the last story that was found within the `OPENING`
    tallies: dict[int, Tally] = field(default_factory=dict)  # by story, and of `EVERYTHING`

    def advance(
        self, rule: GrowingStory, cells: Ints, history: History, told: Collection[tuple[int, int]]
    ) -> Verdict:
        """`told` has the topic and the window of each alert that other rules have just raised."""
        frame, topics, ids = history.frame, history.topics, cells[:, TOPIC]
        settled = (frame.origin + frame.baseline) * frame.width  # until then, everything is new
        news = {id for id, topic in topics.all.items() if (topic.born_at or 0) >= settled}
        wanted = (ids == EVERYTHING) | (topics.discovered(ids) & topics.watched(ids))
        cells, findings = cells[wanted & (cells[:, WINDOW] * frame.width >= self.counted)], []
        # In each window, `EVERYTHING` comes before the stories.
        for window, story, people in zip(*cells.T[[WINDOW, TOPIC, AUTHORS]].tolist(), strict=True):
            tally, now = self.tallies.get(story), window * frame.width
            if story == EVERYTHING:
                self.heard += people
            elif self.heard < OPENING:
                self.opening = max(self.opening, story)
            if tally is None or (recent := tally.recent_at(now, rule)) < FADED:
                stale = story not in news or story <= self.opening
                tally = self.tallies[story] = Tally(now, now, told=stale)
                recent = 0
            tally.recent, tally.last, tally.people = recent + people, now, tally.people + people
            tally.told = tally.told or (story, window) in told
            if tally.told or tally.recent < rule.min_authors:
                continue
            if tally.recent >= rule.min_share * self.tallies[EVERYTHING].recent:
                tally.told, pace = True, tally.people * MINUTE / (now + frame.width - tally.first)
                figures = pace, 0, tally.people, tally.recent**0.5
                findings.append(Finding(window, story, tally.first // frame.width, *figures))
        self.counted = max(self.counted, frame.until * frame.width)
        self.tallies = {
            story: tally
            for story, tally in self.tallies.items()
            if tally.recent_at(self.counted, rule) >= FADED
        }
        return Verdict(findings, lambda *_: False)
