import duckdb
import numpy as np
import pyarrow as pa
import pytest
from hustings.streaming.alerts.measures import UNIT, cells_of, packed, unpacked

REFERENCE = """
    WITH people AS (
        SELECT w, CASE WHEN grouping(topic) THEN -1 ELSE topic END AS subject,
            least(count(*), 5) AS posts, avg(x) AS x
        FROM posts
        GROUP BY GROUPING SETS ((w, author), (w, topic, author))
        HAVING grouping(topic) OR topic >= 0
    )
    SELECT w, subject, sum(posts), sum(posts * posts), count(*), count(x),
        coalesce(sum(x), 0), coalesce(sum(x * x), 0)
    FROM people GROUP BY ALL ORDER BY ALL
"""


@pytest.mark.parametrize("count", [1, 2, 7, 5000])
@pytest.mark.parametrize("in_order", [True, False])
def test_cells_agree_with_sql(count, in_order):
    chance = np.random.default_rng(count)
    windows = chance.integers(-2, 9, count)
    windows = np.sort(windows) if in_order else windows
    topics = chance.integers(-1, 6, count).astype(np.int32)
    authors = chance.integers(0, 2**64, 90, np.uint64)[chance.zipf(1.3, count) % 90]
    x = np.where(chance.random(count) < 0.2, np.nan, chance.normal(size=count)).astype(np.float32)
    with duckdb.connect() as database:
        columns = {"w": windows, "topic": topics, "author": authors}
        database.register("posts", pa.table(columns | {"x": pa.array(x, mask=np.isnan(x))}))
        expected = np.array(database.sql(REFERENCE).fetchall(), float)

    cells = cells_of(windows, topics, authors, x)

    assert (np.diff(cells[:, 0]) >= 0).all()
    assert np.array_equal(unpacked(packed(cells)), cells)
    cells = cells[np.lexsort((cells[:, 1], cells[:, 0]))]
    assert np.array_equal(cells[:, :6], expected[:, :6])
    assert cells[:, 6:] / [UNIT, UNIT**2] == pytest.approx(expected[:, 6:], rel=2e-3, abs=0.02)
