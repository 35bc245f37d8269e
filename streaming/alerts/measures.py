"""What the rules see of a window: sums over people, so that no one account weighs much.

A *cell* is a row of whole numbers for one window and topic. Whole numbers add up exactly, so
results do not depend on how the windows were batched.
"""

import zlib

import numpy as np

from ...models.compiled.kernels import bare
from ...schemas.arrays import Array, Indices, Ints, Keys, numbers
from .reading import Ask

# The columns of a cell. `X` is a person's mean position over their posts in the cell.
WINDOW, TOPIC, POSTS, POSTS_SQUARED, AUTHORS, SCORED, X, X_SQUARED = range(8)
COLUMNS = 8
EVERYTHING = -1  # in place of a topic
MOST_POSTS = 5  # that count for one account in a cell
UNIT = 4096  # of `X`, per unit of the scale

_POSTS = """
    SELECT created_at, topic, author, ideology, politician < 0 AND ideology IS NOT NULL AS scored
    FROM internal.posts
    WHERE created_at >= make_timestamptz({since:d}) AND created_at < make_timestamptz({until:d})
"""


def measure(ask: Ask, since: int, until: int, width: int) -> Ints:
    """The cells of the windows from `since` up to `until`, counted in `width` microseconds."""
    posts = ask(_POSTS.format(since=since * width, until=until * width))
    windows = numbers(posts["created_at"]) // width
    positions = np.where(numbers(posts["scored"]), numbers(posts["ideology"]), np.nan)
    return cells_of(windows, numbers(posts["topic"]), numbers(posts["author"]), positions)


def cells_of(windows: Ints, topics: Indices, authors: Keys, positions: Array) -> Ints:
    """Posts without a topic count only towards `EVERYTHING`; those with a NaN only as volume."""
    in_order = bool((windows[1:] >= windows[:-1]).all())
    order = slice(None) if in_order else np.argsort(windows, kind="stable")
    windows, topics, authors = windows[order], topics[order], authors[order]
    topics.flags.writeable = authors.flags.writeable = False  # one compiled version serves all
    bounds = np.flatnonzero(np.concatenate(([True], windows[1:] != windows[:-1], [True])))
    if not len(windows):
        return no_cells()
    busiest = int(np.diff(bounds).max())
    places = np.full(max(int(topics.max()), 0) + 2, -1)
    cells = np.empty(
        (min(len(windows), len(bounds) * len(places)) + len(bounds), COLUMNS), np.int64
    )
    slots, people = np.empty(4 * busiest, np.int32), np.empty((busiest, 3), np.int64)
    filled = _sum(bounds, windows, topics, authors, positions[order], slots, people, places, cells)
    return cells[:filled]


def no_cells() -> Ints:
    return np.zeros((0, COLUMNS), np.int64)


def packed(cells: Ints) -> bytes:
    return zlib.compress(cells.astype("<i8").tobytes(), 1)


def unpacked(blob: bytes) -> Ints:
    return np.frombuffer(zlib.decompress(blob), "<i8").reshape(-1, COLUMNS)


@bare
def _sum(
    bounds: Ints,
    windows: Ints,
    topics: Indices,
    authors: Keys,
    positions: Array,
    slots: Indices,
    people: Ints,
    places: Ints,
    cells: Ints,
) -> int:
    """Each window twice, whole and by topic. A person's sums gather at their first post."""
    filled = 0
    for turn in range(2 * (len(bounds) - 1)):
        first, last, by_topic = bounds[turn // 2], bounds[turn // 2 + 1], turn % 2
        mask = 1
        while mask < 2 * (last - first) - 1:
            mask = 2 * mask + 1
        for slot in range(mask + 1):
            slots[slot] = -1
        for post in range(first, last):
            people[post - first, 0] = people[post - first, 1] = people[post - first, 2] = 0
            if by_topic and topics[post] < 0:
                continue
            slot = (np.int64(authors[post]) + by_topic * topics[post] * 0x9E3779B1) & mask
            while slots[slot] >= 0 and (
                authors[slots[slot]] != authors[post]
                or (by_topic and topics[slots[slot]] != topics[post])
            ):
                slot = (slot + 1) & mask
            if slots[slot] < 0:
                slots[slot] = post
            person = slots[slot] - first
            people[person, 0] += 1
            if not np.isnan(positions[post]):
                people[person, 1] += 1
                people[person, 2] += np.int64(positions[post] * UNIT)

        opened = filled
        for person in range(last - first):
            posts, scored = min(people[person, 0], MOST_POSTS), people[person, 1]
            if not posts:
                continue
            topic = topics[first + person] if by_topic else EVERYTHING
            if places[topic] < opened:
                places[topic] = filled
                for column in range(COLUMNS):
                    cells[filled, column] = 0
                cells[filled, WINDOW], cells[filled, TOPIC] = windows[first], topic
                filled += 1
            cell = places[topic]
            x = people[person, 2] if scored < 2 else np.int64(people[person, 2] / scored)
            cells[cell, POSTS] += posts
            cells[cell, POSTS_SQUARED] += posts * posts
            cells[cell, AUTHORS] += 1
            cells[cell, SCORED] += scored > 0
            cells[cell, X] += x
            cells[cell, X_SQUARED] += x * x
    return filled
