"""What each corpus talks about, how much, and from which side."""

from datetime import datetime
from itertools import combinations
from typing import Any

from ...models.comparisons import spearman
from ...schemas.times import MINUTE
from .corpora import Corpus, Origin, Topics
from .reading import Readings
from .tables import Rows

LEANING_FIGURES = (
    *("scored_authors", "ideology", "se", "left_share"),
    *("scored_posts", "ideology_per_post", "se_per_post", "left_share_per_post"),
)
EVERYONE = "All citizens"
MIN_PEOPLE = 10  # a smaller group's position says too little, and too much about each member


def sizes(corpora: list[Corpus], compared: list[Corpus]) -> Rows:
    for corpus in corpora:
        counts = corpus.size, corpus.posts.sum(), corpus.weighted.sum()
        used = any(corpus is other for other in compared)
        yield corpus.name, *corpus.origin, *counts, corpus.balanced, used


def volume(readings: Readings, corpora: list[Corpus]) -> Rows:
    """The first and last windows may be covered only in part, as `minutes` says."""
    names = {corpus.origin: corpus.name for corpus in corpora}
    since, until, width, _ = readings.timeline
    sums = readings.volume.group_by(["start", "role", "platform"]).aggregate([("posts", "sum")])
    rows = []
    for cell in sums.to_pylist():
        start: datetime = cell["start"]
        minutes = (min(start + width, until) - max(start, since)) // MINUTE
        name = names[Origin(cell["role"], cell["platform"])]
        rows.append((start, max(minutes, 1), name, cell["posts_sum"]))
    return sorted(rows)


def salience(topics: Topics, corpora: list[Corpus]) -> Rows:
    others = sorted(set(topics.posts.nonzero()[0]) - set(topics.compared))
    totals = [(corpus.weighted.sum(), corpus.weighted[topics.known].sum()) for corpus in corpora]
    for place, row in enumerate([*topics.compared, *others]):
        topic = topics[row]
        about = topic.topic, topic.label, topic.known, place < len(topics.compared)
        for corpus, (total, known) in zip(corpora, totals, strict=True):
            if total and (topic.known or not corpus.is_survey):
                posts = corpus.weighted[row]
                among_known = posts / known if topic.known and known else None
                share = posts / total if topics.open_to_all[row] else None
                yield *about, corpus.name, corpus.posts[row], share, among_known


def correlations(topics: Topics, corpora: list[Corpus]) -> Rows:
    """Over the known topics, which are all that a survey has, and over all topics."""
    known = topics.known[topics.compared]
    scopes = {"known": topics.compared[known]}
    if topics.open_to_all.all() and not known.all():
        scopes["all"] = topics.compared
    for scope, rows in scopes.items():
        for first, second in combinations(corpora, 2):
            # Rounded, so that the order in which weights were added up cannot break a tie.
            found = spearman(first.weighted[rows].round(6), second.weighted[rows].round(6))
            if found and (scope == "known" or not first.is_survey):
                yield first.name, second.name, scope, len(rows), *found


def leanings(topics: Topics, cells: list[dict[str, Any]], *leading: str) -> Rows:
    labels = {None: EVERYONE} | {topics[row].topic: topics[row].label for row in topics.compared}
    for cell in cells:
        # Distinct people are not known for a window whose posts were let go in several parts.
        evidence = cell["scored_authors"] or cell["scored_posts"]
        if cell["topic"] in labels and evidence >= MIN_PEOPLE:
            figures = (cell[name] for name in LEANING_FIGURES)
            yield *(cell[name] for name in leading), cell["topic"], labels[cell["topic"]], *figures
