import numpy as np
from hustings.models.compiled import lanes
from numba import njit

CHANCE = np.random.default_rng(0)


@njit
def arithmetic(left, right, results):
    a, b = lanes.load(left, 0), lanes.load(right, 0)
    lanes.store(results, 0, a * b + a - 3)
    lanes.store(results, 1, lanes.maximum(a, b))
    lanes.store(results, 2, lanes.where(a > b, a, 7))
    return lanes.largest(a), lanes.first_least(a), lanes.bits(a == b)


def test_operators_work_as_numpy_does():
    for dtype in (np.int32, np.float32):
        for a, b in CHANCE.integers(-3, 4, (20, 2, 8)).astype(dtype):
            results = np.empty((3, 8), dtype)
            equal = np.packbits(a == b, bitorder="little")[0]
            assert arithmetic(a, b, results) == (a.max(), a.argmin(), equal)
            assert (results == [a * b + a - 3, np.maximum(a, b), np.where(a > b, a, 7)]).all()


@njit
def indexed(table, rows, columns, sums):
    chosen = lanes.load(rows, 0)
    for column, values in enumerate(lanes.gather_columns(table, chosen)):
        lanes.store(columns, column, values)
    added = lanes.gather(sums, chosen) + lanes.widened(chosen >> 1, np.float64)
    lanes.scatter(sums, chosen, added)
    return lanes.summed(added)


def test_rows_are_gathered_and_scattered():
    table, rows = CHANCE.random((50, 4), np.float32), CHANCE.permutation(50)[:8].astype(np.int32)
    columns, sums, expected = np.empty((4, 8), np.float32), np.ones(50), np.ones(50)
    expected[rows] += rows >> 1
    assert indexed(table, rows, columns, sums) == expected[rows].sum()
    assert (columns == table[rows].T).all()
    assert (sums == expected).all()


def test_bytes_are_compared_64_at_a_time():
    first_blank = njit(lambda data: lanes.lowest(lanes.bits(lanes.load(data, 1) == 32)))
    for place in (0, 31, 63, 64):
        assert first_blank(np.frombuffer(b" " + b"\xe9" * place + b" " * 64, np.uint8)) == place


def test_a_folded_product_has_all_128_bits():
    fold = njit(lambda left, right: lanes.folded_product(left, right))
    for left, right in CHANCE.integers(0, 2**64, (5, 2), np.uint64):
        high, low = divmod(int(left) * int(right), 2**64)
        assert fold(left, right) == high ^ low
