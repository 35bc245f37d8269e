import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hustings.models.comparisons import (
    balancing_weights,
    cosines,
    false_discovery_rates,
    keyness,
    regress,
    spearman,
)
from scipy import sparse, stats
from scipy.spatial import distance

seeds = pytest.mark.parametrize("seed", range(10))


@seeds
def test_cosines_match_scipy(seed):
    first, second = np.random.default_rng(seed).poisson(0.7, (2, 6, 40))
    expected = [1 - distance.cosine(a, b) for a, b in zip(first, second, strict=True)]
    assert cosines(sparse.csr_array(first), sparse.csr_array(second)) == pytest.approx(expected)


def test_cosines_of_huge_counts_do_not_overflow():
    counts = sparse.csr_array(np.array([[2_000_000_000, 1]], np.int32))
    assert cosines(counts, counts) == pytest.approx([1])


@seeds
def test_regression_matches_statsmodels(seed):
    chance = np.random.default_rng(seed)
    x = pd.DataFrame({"size": chance.normal(size=50), "flag": chance.integers(2, size=50)})
    y = 0.3 * x["size"] + chance.normal(size=50) * (1 + 2 * x["flag"])
    expected = sm.OLS(y, sm.add_constant(x)).fit(cov_type="HC1", use_t=True)

    found = regress(y, {**x, "opposite": 1 - x["flag"], "never": np.zeros(50)})

    assert [*found.coefficients] == ["constant", "size", "flag"]
    assert np.array([*found.coefficients.values()]) == pytest.approx(
        np.c_[expected.params, expected.bse, expected.pvalues]
    )
    assert found[1:] == pytest.approx((50, expected.rsquared, expected.rsquared_adj))


@pytest.mark.parametrize("outcome", [[], [1], [1, 3], [2, 2, 2, 2], [0, 0, 0], [1, 2, 3, 4]])
def test_a_perfect_fit_has_no_regression(outcome):
    assert regress(outcome, {"x": range(len(outcome))}) is None


@seeds
def test_keyness_matches_scipys_likelihood_ratio(seed):
    first, second = np.random.default_rng(seed).poisson([[3], [9]], (2, 15)).astype(float)
    first[0], second[0], first[1], second[1] = 0, 5, 5, 0
    for a, b, found in zip(first, second, keyness(first, second), strict=True):
        counts = [[a, first.sum() - a], [b, second.sum() - b]]
        expected = stats.chi2_contingency(counts, False, "log-likelihood").statistic
        assert found**2 == pytest.approx(expected, abs=1e-9)
        assert found * (a / first.sum() - b / second.sum()) >= 0


def test_keyness_with_nothing_to_compare():
    assert keyness(np.array([3.0, 1]), np.zeros(2)).tolist() == [0, 0]
    assert keyness(np.array([3.0]), np.array([5.0])).tolist() == [0]


def test_weights_give_what_stratified_samples_give_on_average():
    audience, politicians, on_topic = np.array([[900, 300, 50], [40, 120, 0], [90, 240, 50]])
    chance = np.random.default_rng(0)
    samples = chance.hypergeometric(on_topic, audience - on_topic, politicians, (4000, 3))
    weights = balancing_weights(audience, politicians)
    assert weights @ on_topic / (weights @ audience) == pytest.approx(
        samples.sum(axis=1).mean() / politicians.sum(), abs=0.002
    )
    each = np.repeat(weights, audience)
    assert each.sum() == pytest.approx(each.sum() ** 2 / (each**2).sum())


def test_an_audience_with_no_politicians_cannot_be_balanced():
    assert balancing_weights([5, 0], [0, 5]) is None
    assert balancing_weights([], []) is None


@seeds
def test_rank_correlations_and_false_discovery_rates_are_scipys(seed):
    x, noise = np.random.default_rng(seed).integers(0, 9, (2, 5 + seed))  # with ties
    for y in (x + noise, noise, -x):
        assert spearman(x, y) == pytest.approx(tuple(stats.spearmanr(x, y)), abs=1e-9)
    assert false_discovery_rates(x / 9) == pytest.approx(stats.false_discovery_control(x / 9))
