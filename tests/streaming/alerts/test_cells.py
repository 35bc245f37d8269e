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
    unscored, copied = chance.random((2, count)) < 0.2
    people = defaultdict(list)
    for row in range(count):
        for subject in {-1, topics[row]}:
            people[times[row] // 10, subject, authors[row]].append(row)
    expected = defaultdict(lambda: np.zeros(8))
    for (window, subject, author), rows in people.items():
        scores = [x[row] for row in rows if not unscored[row] and author != 7]
        scores = [] if copied[rows].all() else scores
        posts, last, citizen = min(len(rows), 5), (scores or [0])[-1], author != 7
        copier = citizen and copied[rows].any()
        expected[window, subject] += (
            posts,
            posts**2,
            1,
            bool(scores),
            last,
            last**2,
            citizen,
            copier,
        )
    expected = np.array([[*key, *sums] for key, sums in sorted(expected.items())])

    columns = {"created_at": pa.array(times, TIME), "topic": topics, "author": authors}
    columns |= {"standing": pa.array(x, mask=unscored), "politician": (authors == 7) - 1}
    columns |= {"serial": np.arange(count), "copied": copied, "model_terms": np.ones(count)}
    columns |= {"area": np.full(count, -1)}
    with duckdb.connect() as database:
        cells = measure_rows(database, pa.table(columns), -2, 9, 10)

    counts = [0, 1, 2, 3, 4, 5, 8, 9]
    assert np.array_equal(cells[:, counts], expected[:, counts])
    assert cells[:, 6:8] / [UNIT, UNIT**2] == pytest.approx(expected[:, 6:8], rel=2e-3, abs=0.02)
