"""Probabilities and shares, put right by a checked sample."""

import numpy as np
import pytest
from hustings.models.topics.checking import calibrated, correction, fit_calibration
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

RATES = np.array([[0.6, 0.1, 0.3], [0.05, 0.7, 0.25], [0.15, 0.05, 0.8]])  # by true topic


def test_calibration_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    stated, is_none = random.uniform(0.05, 0.99, 20_000), np.zeros(20_000, bool)
    right = random.random(len(stated)) < expit(0.3 * logit(stated) - 1)
    peer = LogisticRegression(C=1e6).fit(logit(stated)[:, None], right)
    found = calibrated(stated, is_none, fit_calibration(stated, is_none, right))
    assert found == pytest.approx(peer.predict_proba(logit(stated)[:, None])[:, 1], abs=0.002)


@pytest.mark.parametrize("shares", [[0.1, 0.3, 0.6], [0.5, 0.1, 0.4]], ids=["as sampled", "later"])
def test_corrected_shares_are_closer_to_the_truth(shares):
    random, given = np.random.default_rng(1), shares @ RATES
    samples = random.multinomial(1000, (RATES * [[0.1], [0.3], [0.6]]).ravel(), 50)
    corrected = np.array([correction(sample.reshape(3, 3)) @ given for sample in samples])
    assert corrected.sum(axis=1) == pytest.approx(1)
    assert np.abs(corrected - shares).mean() < 0.75 * np.abs(given - shares).mean()


def test_a_faultless_classifier_is_left_alone():
    assert correction(np.diag([300, 0, 5, 80])) == pytest.approx(np.eye(4))
