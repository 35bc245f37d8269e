"""What the alert rules see of a window: sums over people, so that no one account weighs much.

A *cell* is a row of whole numbers for one window and topic or tracker. Whole numbers add up
exactly, so results do not depend on how the windows were batched.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from ...models.compiled.hashing import GOLDEN_RATIO, KeyTable
from ...models.compiled.kernels import bare
from ...models.compiled.lanes import prefetch
from ...models.compiled.sorting import counting_order
from ...schemas.arrays import Array, Indices, Ints, numbers
from ..clock import NEVER
from ..store.trackers import Matches

# The columns of a cell. `X` is where a person stood after their last post in the cell. `CITIZENS`
# are those whose posts were checked for copies, and `COPIERS` those of them who posted one.
WINDOW, TOPIC, POSTS, POSTS_SQUARED, AUTHORS, SCORED, X, X_SQUARED, CITIZENS, COPIERS = range(10)
COLUMNS = 10
VOLUME = slice(WINDOW, AUTHORS + 1)
POSITIONS = slice(SCORED, X_SQUARED + 1)  # the columns that an edition changes
EVERYTHING = -1  # in place of a topic
MOST_POSTS = 5  # that count for one account in a cell
UNIT = 4096  # of `X`, per unit of the scale

WROTE, CHECKED, PASTED = 1, 2, 4  # a citizen's `deeds` in a post, as bits
_PERSON = np.dtype(
    [
        *((name, np.int32) for name in ("number", "row", "window")),
        *((name, np.int8) for name in ("posts", "deeds")),
        ("scores", np.int32),
        ("sum", np.float64),
    ],
    align=True,
)


def measure(posts: pa.Table, width: int, matches: Matches, topics: bool, averaged: bool) -> Ints:
    """The cells of these trackers' `matches`, and with `topics` all others, in order.

    Posts without a topic count only towards `EVERYTHING`, and politicians' only as volume. A person
    stands at their last `position` that is not NaN, or else at their `averaged` ones.
    """
    windows = numbers(posts["created_at"]) // width
    first = int(windows.min())
    windows -= first
    keys = windows.view(np.uint64) * GOLDEN_RATIO + numbers(posts["author"])
    people = KeyTable(len(posts)).add(keys)  # someone who posts in two windows is two
    given = map(numbers, posts.select(["serial", "position", "deeds"]).columns)
    # One compiled version serves, whether or not Arrow lends its own buffer.
    serials, positions, deeds = (np.require(column, requirements="W") for column in given)
    columns = people, windows, serials, positions, deeds
    places, persons = np.zeros(len(posts), np.int32), np.empty(len(posts), _PERSON)
    cell_of, parts = np.zeros(windows.max() + 1, np.int32), [no_cells()]
    for subjects, rows in (matches, *(_topics_of(posts) if topics else ())):
        if len(rows):
            most = len(cell_of) * (int(subjects[-1]) - int(subjects[0]) + 1)
            cells = np.zeros((min(len(rows), most), COLUMNS), np.int64)
            scratch = places, persons, cell_of
            made = _add_up(subjects, rows, *columns, averaged, *scratch, cells)
            parts.append(cells[:made])
    cells = np.concatenate(parts)
    cells[:, WINDOW] += first
    return cells.take(counting_order(cells[:, WINDOW]), axis=0)


def all_rows(posts: pa.Table, subject: int) -> Matches:
    return Matches(np.full(len(posts), subject, np.int32), np.arange(len(posts), dtype=np.int32))


def _topics_of(posts: pa.Table) -> Iterator[Matches]:
    """Each post counts for everything, for its story, and for its area, in order of subject."""
    yield all_rows(posts, EVERYTHING)
    topics, areas = numbers(posts["topic"]), numbers(posts["area"])
    told, filed = np.flatnonzero((topics >= 0) & (topics != areas)), np.flatnonzero(areas >= 0)
    subjects = np.concatenate((topics.take(told), areas.take(filed)))
    yield Matches.of(subjects, np.concatenate((told, filed), dtype=np.int32))


@bare
def _add_up(
    subjects: Indices,
    rows: Indices,
    people: Indices,
    windows: Ints,
    serials: Ints,
    positions: Array,
    deeds: Array,
    averaged: bool,
    places: Indices,
    persons: Array,
    cell_of: Indices,
    cells: Ints,
) -> int:
    """A subject at a time: its posts by person, then those by window. Returns how many cells.

    `places` and `cell_of` may hold anything: an entry counts only if its target points back.
    """
    made = present = 0
    for entry in range(len(rows)):
        row = np.uint32(rows[entry])
        if entry + 24 < len(rows):  # a busy window does not fit in the cache
            far, near, soon = rows[entry + 24], rows[entry + 12], rows[entry + 6]
            prefetch(people, far)
            prefetch(positions, far)
            prefetch(windows, far)
            prefetch(places, people[np.uint32(near)])
            prefetch(persons, places[np.uint32(people[np.uint32(soon)])])
        place = places[np.uint32(people[row])]
        if place >= present or persons[np.uint32(place)].number != people[row]:
            place = places[np.uint32(people[row])] = present
            new, present = persons[np.uint32(place)], present + 1
            new.number, new.row, new.window = people[row], row, windows[row]
            new.posts = new.deeds = new.scores = new.sum = 0
        person, position = persons[np.uint32(place)], positions[row]
        person.posts += person.posts < MOST_POSTS
        person.deeds |= deeds[row]
        if not np.isnan(position):
            if averaged:
                person.sum, person.scores = person.sum + position, person.scores + 1
            elif not person.scores or serials[row] > serials[np.uint32(person.row)]:
                person.row, person.sum, person.scores = row, position, 1
        if entry + 1 < len(rows) and subjects[entry + 1] == subjects[entry]:
            continue
        first = made
        for person in persons[:present]:
            window = person.window
            at = cell_of[np.uint64(window)]
            if not first <= at < made or cells[np.uint32(at), WINDOW] != window:
                at = cell_of[window] = made
                cells[at, WINDOW], cells[at, TOPIC], made = window, subjects[entry], made + 1
            cell, posts = cells[np.uint32(at)], np.int64(person.posts)
            scored = (person.deeds & WROTE != 0) & (person.scores > 0)
            x = np.int64(person.sum / max(person.scores, 1) * UNIT) * scored
            cell[POSTS] += posts
            cell[POSTS_SQUARED] += posts * posts
            cell[AUTHORS] += 1
            cell[SCORED] += scored
            cell[X] += x
            cell[X_SQUARED] += x * x
            cell[CITIZENS] += person.deeds & CHECKED != 0
            cell[COPIERS] += person.deeds & PASTED != 0
        present = 0
    return made


def added(parts: Sequence[Ints]) -> Ints:
    """One cell for each window and subject, in order."""
    cells = np.concatenate((no_cells(), *parts))
    cells = cells[np.lexsort((cells[:, TOPIC], cells[:, WINDOW]))]
    firsts = np.flatnonzero(np.diff(cells[:, :POSTS], axis=0, prepend=NEVER).any(axis=1))
    return np.hstack((cells[firsts, :POSTS], np.add.reduceat(cells[:, POSTS:], firsts)))


def widened(cells: Ints) -> Ints:
    """Format 1 had fewer columns."""
    return np.pad(cells, ((0, 0), (0, COLUMNS - cells.shape[1])))


def no_cells() -> Ints:
    return np.zeros((0, COLUMNS), np.int64)
