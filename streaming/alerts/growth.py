"""Stories that grow over hours, too slowly for any window to stand out from its baseline."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from ...models.compiled.kernels import bare
from ...schemas.arrays import Array, Bools, Ints
from ...schemas.settings.alerts import GrowingStory
from ..clock import HOUR, MINUTE
from ..results.cells import AUTHORS, EVERYTHING, TOPIC, WINDOW
from .history import History, keys_of
from .rules import Finding, Verdict

FADED = 1  # person; a story that has come down to this may be news again
# People. Until so many have posted, the sampler takes everyday phrases for stories.
OPENING = 10_000


class Tally(Struct):
    """Times are the starts of windows, in microseconds."""

    first: int
    last: int
    recent: float = 0  # people at `last`, who count for less the longer ago they posted
    people: int = 0
    told: bool = False


_TALLY = np.dtype(
    [("first", "i8"), ("last", "i8"), ("recent", "f8"), ("people", "i8"), ("told", "?")]
)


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
        frame, topics = history.frame, history.topics
        settled = (frame.afresh + frame.baseline) * frame.width  # until then, everything is new
        if self.counted <= (start := frame.afresh * frame.width):
            self.counted, self.heard, self.tallies = start, 0, {}
        cells = cells[cells[:, WINDOW].searchsorted(-(-self.counted // frame.width)) :]
        ids = cells[:, TOPIC]
        rows = np.flatnonzero((ids == EVERYTHING) | (topics.discovered(ids) & topics.watched(ids)))
        windows, ids, people = (cells[rows, column] for column in (WINDOW, TOPIC, AUTHORS))
        # In each window, `EVERYTHING` comes before the stories.
        heard = self.heard + np.cumsum(people * (ids == EVERYTHING))
        opening = np.maximum(np.maximum.accumulate(ids * (heard < OPENING)), self.opening)
        news = [id for id, topic in topics.all.items() if (topic.born_at or 0) >= settled]
        stale = ~np.isin(ids, news) | (ids <= opening)
        raised = keys_of(*np.array([*told], np.int64).reshape(-1, 2).T)
        known = np.isin(keys_of(ids, windows), raised, kind="sort") if told else stale & False

        stories = np.union1d(ids, [EVERYTHING, *self.tallies])
        tallies = np.zeros(len(stories), _TALLY)
        tallies[stories.searchsorted([*self.tallies])] = [*map(astuple, self.tallies.values())]
        found, times = np.zeros(len(ids), _TALLY), windows * frame.width
        limits = rule.hours * HOUR, rule.min_authors, rule.min_share
        _tally(tallies, stories.searchsorted(ids), times, people, stale, known, *limits, found)
        if len(ids):
            self.heard, self.opening = int(heard[-1]), int(opening[-1])
        self.counted = max(self.counted, frame.until * frame.width)
        left = tallies["recent"] * 0.5 ** ((self.counted - tallies["last"]) / limits[0]) >= FADED
        kept = zip(stories[left].tolist(), tallies[left].tolist(), strict=True)
        self.tallies = {story: Tally(*tally) for story, tally in kept}

        findings = []
        for row in np.flatnonzero(found["told"]).tolist():
            first, now, recent, gathered, _ = found[row].tolist()
            figures = gathered * MINUTE / (now + frame.width - first), 0, gathered, recent**0.5
            findings.append(
                Finding(now // frame.width, int(ids[row]), first // frame.width, *figures)
            )
        return Verdict(findings, lambda *_: False)


@bare
def _tally(
    tallies: Array,
    places: Ints,
    times: Ints,
    people: Ints,
    stale: Bools,
    known: Bools,
    half_life: float,
    min_authors: int,
    min_share: float,
    found: Array,
) -> None:
    """The first tally is of everything. `found` gets a story's where it has grown enough."""
    for row, place in enumerate(places):
        tally, now = tallies[place], times[row]
        recent = tally.recent * 0.5 ** ((now - tally.last) / half_life) if tally.recent else 0.0
        if recent < FADED:
            tally.first, tally.people, tally.told, recent = now, 0, stale[row], 0.0
        tally.recent, tally.last = recent + people[row], now
        tally.people += people[row]
        tally.told |= known[row]
        if not tally.told and tally.recent >= max(min_authors, min_share * tallies[0].recent):
            tally.told = True
            found[row] = tally
