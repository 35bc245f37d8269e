from collections import defaultdict

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from hustings.schemas.batches import TIME
from hustings.streaming.clock import MINUTE
from hustings.streaming.results.cells import UNIT
from hustings.streaming.results.gauge import Gauge
from hustings.streaming.results.sql import asking
from hustings.streaming.store.database import run

COUNT, TRACKERS = 3000, [-10, -13]
CHANCE = np.random.default_rng(0)
MINUTES = CHANCE.integers(-25, 95, COUNT)
TOPICS, AREAS = CHANCE.integers(-1, 6, COUNT), CHANCE.integers(-1, 3, COUNT)
AUTHORS, X = CHANCE.zipf(1.3, COUNT) % 90, CHANCE.normal(size=COUNT).astype(np.float32)
UNSCORED, COPIED = CHANCE.random((2, COUNT)) < 0.2
MATCHED = {tracker: CHANCE.random(COUNT) < 0.3 for tracker in (-10, -11, -13)}
KEYS, POLITICIAN = CHANCE.integers(0, 2**64, 90, np.uint64), 7


@pytest.fixture(scope="module")
def ask():
    """The rows are in no order, and their serials have gaps."""
    serials, position = 3 * np.arange(COUNT), pa.array(X, mask=UNSCORED)
    posts = {"serial": serials, "created_at": pa.array(MINUTES * MINUTE, TIME), "copied": COPIED}
    posts |= {"topic": TOPICS.astype(np.int32), "area": AREAS.astype(np.int32)}
    posts |= {"author": KEYS[AUTHORS], "politician": (AUTHORS == POLITICIAN) - 1}
    posts |= {"standing": position, "ideology": position, "model_terms": np.ones(COUNT)}
    owners, rows = np.nonzero([*MATCHED.values()])
    matches = {"tracker": np.array([*MATCHED], np.int32)[owners], "minute": MINUTES[rows]}
    with duckdb.connect() as database:
        database.execute("CREATE SCHEMA internal")
        for name, given in {"posts": posts, "matches": matches | {"serial": serials[rows]}}.items():
            create = f"CREATE TABLE internal.{name} AS FROM given ORDER BY hash(serial)"
            run(database, create, given=given)
        yield asking(database)


def counted_person_by_person(position, first_placed=0):
    people = defaultdict(list)
    for row in np.flatnonzero((MINUTES >= -20) & (MINUTES < 90)):
        theirs = [tracker for tracker in TRACKERS if MATCHED[tracker][row]]
        for subject in {-1, TOPICS[row], AREAS[row], *theirs}:
            people[MINUTES[row] // 10, subject, AUTHORS[row]].append(row)
    expected = defaultdict(lambda: np.zeros(8, int))
    for (window, subject, author), rows in people.items():
        citizen, posts = author != POLITICIAN, min(len(rows), 5)
        scores = [float(X[row]) for row in rows if not UNSCORED[row] and row >= first_placed]
        scored = bool(scores) and citizen and not COPIED[rows].all()
        x, copier = int(position(scores) * UNIT) if scored else 0, citizen and COPIED[rows].any()
        expected[window, subject] += posts, posts**2, 1, scored, x, x**2, citizen, copier
    return np.array([[*key, *sums] for key, sums in sorted(expected.items())])


def last(scores):
    return scores[-1]


@pytest.mark.parametrize("most_rows", [10**6, 100])
def test_cells_agree_with_a_count_person_by_person(ask, monkeypatch, most_rows):
    for name in ("SLICE", "MOST_ROWS"):
        monkeypatch.setattr(f"hustings.streaming.results.gauge.{name}", most_rows)
    gauge, expected = Gauge(ask, 10 * MINUTE), counted_person_by_person(last)
    assert np.array_equal(gauge.cells(-2, 9, TRACKERS), expected)
    assert np.array_equal(gauge.tracker_cells(-2, 9, TRACKERS), expected[expected[:, 1] < -1])
    assert np.array_equal(gauge.tracker_cells(-2, 9, [-13]), expected[expected[:, 1] == -13])


def test_rows_of_format_1_are_placed_by_their_mean(ask):
    found = Gauge(ask, 10 * MINUTE, own_words=True).cells(-2, 9, TRACKERS)
    assert np.array_equal(found, counted_person_by_person(np.mean))


def test_rows_on_an_earlier_scale_have_no_position(ask):
    found = Gauge(ask, 10 * MINUTE, rescored_from=3 * 2000).cells(-2, 9, TRACKERS)
    assert np.array_equal(found, counted_person_by_person(last, first_placed=2000))
