"""A report as one HTML page, with its tables inside as downloads."""

import base64
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import combinations, cycle
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from markupsafe import Markup

from ...streaming.export import csv_bytes
from ...streaming.results.periods import Bounds
from ...streaming.results.report import Windows
from ...streaming.results.selection import FEWEST_PEOPLE
from .analysis import Report
from .corpora import MIN_POSTS, ROLES
from .pages import figure, render, write_page
from .plots import Estimate, Line, heat_map, intervals, lines, shares
from .svg import COLOURS, GREY, LEFT, RIGHT
from .tables import EVERYONE, MIN_OBSERVATIONS
from .trackers import TrackerFigures

Row = dict[str, Any]

NEW_TOPICS = 12  # on the page; the tables have them all
KNOWN_TOPICS = 40
PANELS = 12
WORD_LISTS = 20
SIDE_WORDS = 7
PAIRS_ACROSS = 11
INK = "#1b1f24"
PLATFORM_COLOURS = (INK, *COLOURS[2:6], COLOURS[7], GREY)  # not those of the left and the right
AGAINST_EVERYONE = {-1: "Further left", 0: "No clear difference", 1: "Further right"}
LARGEST_DOWNLOAD = 1_500_000  # bytes


def write_report(report: Report, title: str, path: Path) -> None:
    files = {name: csv_bytes(table) for name, table in report.tables.items() if len(table)}
    timeline = report.timeline
    html = render(
        "report.html",
        title=title,
        notes=report.notes,
        settings=report.settings,
        timeline=timeline,
        figures=timeline and Figures(report, timeline),
        trackers=timeline and TrackerFigures(report.tables, timeline),
        window=timeline and _spoken(timeline.width // timedelta(minutes=1)),
        hours=timeline and Bounds(timeline.since, timeline.until).widened(timedelta(hours=1)),
        files={
            name: base64.b64encode(file).decode() if len(file) <= LARGEST_DOWNLOAD else None
            for name, file in files.items()
        },
        min_people=FEWEST_PEOPLE,
        min_posts=MIN_POSTS,
        min_observations=MIN_OBSERVATIONS,
    )
    write_page(html, path)


def _spoken(minutes: int) -> str:
    size, unit = next(u for u in ((1440, "day"), (60, "hour"), (1, "minute")) if minutes >= u[0])
    return f"{minutes // size} {unit}{'s' * (minutes > size)}"


class Figures:
    def __init__(self, report: Report, timeline: Windows) -> None:
        self._timeline = timeline
        self.rows = {name: table.to_pylist() for name, table in report.tables.items()}
        self.posted = [row for row in self.rows["corpora"] if row["role"] != "survey"]
        self.compared = [row["corpus"] for row in self.rows["corpora"] if row["compared"]]
        self.letters = dict(zip(self.compared, ascii_uppercase, strict=False))
        topics = {row["topic"]: row for row in self.rows["salience"] if row["compared"]}.values()
        self.known = _labels([row for row in topics if row["known"]][:KNOWN_TOPICS])
        self.new = _labels([row for row in topics if not row["known"]][:NEW_TOPICS])
        self.shown = _labels(row for row in topics if row["topic"] in self.known | self.new)
        self.new_have_shares = all(row["salience"] is not None for row in topics)
        self.topics_compared = len(topics)
        sizes: Counter[int] = Counter()
        for row in self.rows["salience"]:
            sizes[row["topic"]] += row["posts"] * (row["corpus"] != "Survey")
        largest = sorted(self.shown, key=lambda topic: -sizes[topic])[:WORD_LISTS]
        self._largest = {topic: self.shown[topic] for topic in largest}
        self.placed = [row for row in self.rows["leanings"] if row["topic"] in self.shown]
        self._everyone = [row for row in self.rows["leanings"] if row["topic"] is None]
        # Each plot is of people throughout, or of posts where too many cannot be counted.
        self.leanings_per_post = any(
            row["ideology"] is None for row in self.placed + self._everyone
        )
        uncounted = [row["left_share"] is None for row in self.rows["make_up"]]
        self.make_up_per_post = sum(uncounted) > len(uncounted) / 2
        self.make_up_has_blanks = any(uncounted) and not self.make_up_per_post

    def volume(self) -> Iterator[tuple[str, Markup]]:
        """A plot for each role, since their volumes are far apart."""
        starts, width = self._timeline.starts, self._timeline.width
        unit, minutes = ("hour", 60) if width >= timedelta(hours=1) else ("minute", 1)
        rates = {
            (row["corpus"], row["start"]): row["posts"] * minutes / row["minutes"]
            for row in self.rows["volume"]
        }
        heard = {start for _, start in rates}
        names = sorted(map(_series, self.posted))
        platforms = dict(zip(dict.fromkeys(names), cycle(PLATFORM_COLOURS)))
        for (role,), corpora in _grouped(self.posted, "role").items():
            series = []
            for corpus in corpora:
                own = [start for name, start in rates if name == corpus["corpus"]]
                covered = {start for start in heard if min(own) <= start <= max(own)}
                values = [
                    rates.get((corpus["corpus"], s), 0) if s in covered else None for s in starts
                ]
                series.append(Line(_series(corpus), values))
            title = f"Posts per {unit}"
            yield ROLES[role], lines(starts, series, title, colours=platforms, height=170)

    def salience(self, topics: dict[int, str]) -> Markup:
        cells = {(row["topic"], row["corpus"]): row["salience"] for row in self.rows["salience"]}
        most = max(share or 0 for (topic, _), share in cells.items() if topic in self.shown)
        values = [[cells.get((topic, name)) for name in self.compared] for topic in topics]
        headings = [*map(_heading, self.compared)]
        return heat_map([*topics.values()], headings, values, "Salience", kind="percent", most=most)

    def correlations(self) -> Iterator[tuple[Row, Markup]]:
        for rows in _grouped(self.rows["correlations"], "scope").values():
            cells = {(row["second"], row["first"]): row["rho"] for row in rows}
            down, across = (
                sorted(set(names), key=self.compared.index) for names in zip(*cells, strict=True)
            )
            values = [[cells.get((row, column)) for column in across] for row in down]
            yield rows[0], heat_map(down, [*map(_heading, across)], values, "Spearman's ρ", most=1)

    def similarity(self) -> Iterator[Markup]:
        cells = {
            (r["topic"], r["first"], r["second"]): r["cosine"] for r in self.rows["similarity"]
        }
        means = {
            topic: sum(row["cosine"] for row in rows) / len(rows)
            for (topic,), rows in _grouped(self.rows["similarity"], "topic").items()
        }
        topics = sorted((topic for topic in self.shown if topic in means), key=lambda t: -means[t])
        pairs = [*combinations(self.compared, 2)]
        for start in range(0, len(pairs), PAIRS_ACROSS):
            block = pairs[start : start + PAIRS_ACROSS]
            headings = ["–".join(self.letters[name] for name in pair) for pair in block]
            values = [[cells.get((topic, *pair)) for pair in block] for topic in topics]
            yield heat_map([self.shown[t] for t in topics], headings, values, "Cosines", most=1)

    def regression(self) -> tuple[list[Row], list[tuple[str, str]]]:
        """Rows and columns: a term down, and a model across, headed by the corpus that it adds."""
        terms: dict[str, Row] = defaultdict(dict)
        headings = {}
        for (model,), rows in _grouped(self.rows["regression"], "model").items():
            key = f"model {model}"
            headings[key] = "Controls" if model == 1 else rows[-1]["term"]
            for row in rows:
                term = "In the pair" if row["term"] == headings[key] else row["term"].capitalize()
                stars = "*" * sum(row["p"] < level for level in (0.05, 0.01, 0.001))
                estimate, se = (figure(row[name], "z.3f") for name in ("estimate", "se"))
                terms[term][key] = f"{estimate}{stars}\n({se})"
            terms["R²"][key] = figure(rows[0]["r_squared"])
            terms["N"][key] = figure(rows[0]["observations"])
        order = sorted(terms, key=lambda term: term in ("R²", "N"))
        rows = [{"term": term, **dict.fromkeys(headings, ""), **terms[term]} for term in order]
        return rows, [("term", ""), *headings.items()]

    def leanings(self) -> Markup:
        """Against all citizens, since zero is an estimate whose error no interval holds."""
        mean, se, title = "ideology", "se", "Mean score"
        if self.leanings_per_post:
            mean, se, title = "ideology_per_post", "se_per_post", "Mean score per post"
        (everyone,) = self._everyone
        estimates = []
        for row in sorted([everyone, *self.placed], key=lambda row: row[mean]):
            low, high = (row[mean] + sign * 1.96 * row[se] for sign in (-1, 1))
            side = (low > everyone[mean]) - (high < everyone[mean])
            name = self.shown.get(row["topic"], EVERYONE)
            group = EVERYONE if row is everyone else AGAINST_EVERYONE[side]
            estimates.append(Estimate(name, row[mean], low, high, group))
        colours = dict(zip(AGAINST_EVERYONE.values(), (LEFT, GREY, RIGHT), strict=True))
        return intervals(estimates, f"{title}, left to right", colours={EVERYONE: INK} | colours)

    def make_up(self) -> Iterator[tuple[str, Markup]]:
        """The topics with the most people."""
        windows = _grouped(self.rows["make_up"], "topic")
        first, last = self.rows["make_up"][0]["start"], self.rows["make_up"][-1]["start"]
        starts = [start for start in self._timeline.starts if first <= start <= last]
        size = "scored_posts" if self.leanings_per_post else "people"
        share = "left_share_per_post" if self.make_up_per_post else "left_share"
        largest = sorted(self.rows["leanings"], key=lambda row: -(row[size] or 0))
        for row in [row for row in largest if (row["topic"],) in windows][:PANELS]:
            left = {window["start"]: window[share] for window in windows[row["topic"],]}
            label = row["topic_label"]
            yield label, shares(starts, [*map(left.get, starts)], label)

    def corpus_words(self) -> list[Row]:
        groups = _grouped(self.rows["corpus_words"], "corpus")
        return [{"name": corpus, "words": _listed(rows)} for (corpus,), rows in groups.items()]

    def topic_words(self) -> list[Row]:
        groups = _grouped(self.rows["topic_words"], "topic")
        return [
            {"name": label, "words": _listed(groups[topic,])}
            for topic, label in self._largest.items()
            if (topic,) in groups
        ]

    def side_words(self, speakers: str) -> list[Row]:
        groups = _grouped(self.rows["side_words"], "speakers", "topic", "side")
        rows = [
            {"name": label}
            | {
                side: _listed(groups.get((speakers, topic, side), [])[:SIDE_WORDS])
                for side in ("left", "right")
            }
            for topic, label in self._largest.items()
        ]
        return [row for row in rows if row["left"] or row["right"]]


def _grouped(rows: Iterable[Row], *by: str) -> dict[tuple[Any, ...], list[Row]]:
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row[name] for name in by), []).append(row)
    return groups


def _labels(rows: Iterable[Row]) -> dict[int, str]:
    """Topics that share a label are told apart by their ids."""
    return {
        row["topic"]: label if len(twins) == 1 else f"#{row['topic']} {label}"
        for (label,), twins in _grouped(rows, "topic_label").items()
        for row in twins
    }


def _series(corpus: Row) -> str:
    return " on ".join(filter(None, (corpus["party"], corpus["platform"])))


def _listed(rows: list[Row]) -> str:
    return ", ".join(row["word"] for row in rows)


def _heading(corpus: str) -> str:
    return corpus.replace(" on ", "\n", 1).replace(" politicians", "")
