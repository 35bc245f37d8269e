from collections import defaultdict

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from hustings.schemas.batches import TIME
from hustings.streaming.results.cells import UNIT, measure_rows


def test_cells_agree_with_a_count_person_by_person():
    chance, count = np.random.default_rng(0), 3000
    times, topics = chance.integers(-20, 90, count), chance.integers(-1, 6, count)
    authors, x = chance.zipf(1.3, count) % 90, chance.normal(size=count)
    unscored = chance.random(count) < 0.2
    people = defaultdict(list)
    for row in range(count):
        for subject in {-1, topics[row]}:
            people[times[row] // 10, subject, authors[row]].append(row)
    expected = defaultdict(lambda: np.zeros(6))
    for (window, subject, author), rows in people.items():
        scores = [x[row] for row in rows if not unscored[row] and author != 7]
        posts, mean = min(len(rows), 5), np.mean(scores or [0])
        expected[window, subject] += posts, posts**2, 1, bool(scores), mean, mean**2
    expected = np.array([[*key, *sums] for key, sums in sorted(expected.items())])

    columns = {"created_at": pa.array(times, TIME), "topic": topics, "author": authors}
    columns |= {"ideology": pa.array(x, mask=unscored), "politician": (authors == 7) - 1}
    with duckdb.connect() as database:
        cells = measure_rows(database, pa.table(columns), -2, 9, 10)

    assert np.array_equal(cells[:, :6], expected[:, :6])
    assert cells[:, 6:] / [UNIT, UNIT**2] == pytest.approx(expected[:, 6:], rel=2e-3, abs=0.02)
