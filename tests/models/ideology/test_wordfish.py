import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hustings.models.ideology.guided import term_weights
from hustings.models.ideology.wordfish import wordfish
from hustings.schemas.errors import FitError
from scipy.optimize import minimize
from scipy.sparse import csr_array, random_array

from tests.reference import reference


def published(name):
    folder = reference(f"data/wordfish/{name}")
    counts = pd.read_csv(folder / "counts.csv", index_col=0, keep_default_na=False).T
    positions = pd.read_csv(folder / "published_positions.csv", index_col=0).loc[counts.index]
    return counts, positions, folder


def r(a, b):
    return abs(np.corrcoef(a, b)[0, 1])


def test_the_irish_budget_matches_quanteda():
    counts, expected, folder = published("irish_budget")
    fit = wordfish(csr_array(counts.to_numpy()))
    assert r(fit.positions, expected.reference) >= 0.999
    assert fit.se == pytest.approx(expected.reference_se.to_numpy(), rel=0.2)
    terms = pd.read_csv(folder / "published_terms.csv", index_col=0, keep_default_na=False)
    assert r(pd.Series(fit.weights, counts.columns)[terms.index], terms.beta) > 0.99


def test_an_almost_separable_table_matches_quanteda():
    counts, expected, _ = published("lbg")
    assert r(wordfish(csr_array(counts.to_numpy())).positions, expected.reference) >= 0.998


def test_running_longer_changes_nothing():
    counts = csr_array(published("irish_budget")[0].to_numpy())
    longer = wordfish(counts, tolerance=0, sweeps=400)
    assert longer.positions == pytest.approx(wordfish(counts).positions, abs=1e-4)


def test_the_weights_are_those_of_a_direct_maximisation():
    chance = np.random.default_rng(0)
    truth, leanings = np.linspace(-1, 1, 6), chance.normal(size=12)
    counts = chance.poisson(np.exp(chance.normal(2, 0.5, (6, 1)) + np.outer(truth, leanings)))
    shares = counts.sum(axis=1) / counts.sum()

    def loss(values):
        x, activity, weights, popularity = np.split(values, [6, 12, 24])
        x = (x - shares @ x) / np.sqrt(shares @ (x - shares @ x) ** 2)
        logs = activity[:, None] + popularity + np.outer(x, weights)
        return (np.exp(logs) - counts * logs).sum() + weights @ weights / 3**2 / 2

    best = minimize(loss, np.concatenate([truth, np.ones(6), leanings, np.ones(12)])).x
    assert r(wordfish(csr_array(counts)).weights, best[12:24]) > 1 - 1e-7


@pytest.mark.parametrize(
    "counts", [np.eye(4) * 5, np.kron(np.eye(2), np.full((3, 4), 1000)), [[1, 0], [0, 1]]]
)
def test_separable_tables_give_the_same_finite_values_each_time(counts):
    first, second = wordfish(csr_array(counts)), wordfish(csr_array(counts))
    for name in ("positions", "se", "weights", "popularity"):
        assert np.isfinite(getattr(first, name)).all()
        assert getattr(first, name).tolist() == getattr(second, name).tolist()


def test_documents_that_are_all_alike_are_refused():
    with pytest.raises(FitError, match="same words"):
        wordfish(csr_array([[1, 2, 3], [2, 4, 6], [1, 2, 3]]))


def test_memory_follows_the_counts_and_not_the_table():
    counts = random_array((5000, 20_000), density=0.003, format="csr", rng=0).ceil()
    tracemalloc.start()
    wordfish(counts, sweeps=2)
    term_weights(counts, np.tile([-1.0, 1.0], 2500), np.zeros(20_000), least=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * counts.nnz < 8 * 5000 * 20_000 / 10
