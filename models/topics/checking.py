"""What a checked sample says about the classifier: how sure to be, and how to correct shares."""

import numpy as np

from ...schemas.arrays import Array, Bools, Floats, Ints

# The slope and intercept for posts with an area, and for those without. These suit English
# headlines, legislators' posts and members of Congress's, under both starter and other seeds.
USUAL_CALIBRATION = np.array([[0.5, -0.15], [0.5, 0.9]])
SURE = 0.999  # the classifier's own probabilities are exact only this far
# A period's shares are taken to differ from the sample's as much as those of this many posts would.
SPREAD = 50


def calibrated(probabilities: Array, is_none: Bools, calibration: Floats) -> Array:
    """Platt's (1999) scaling: a straight line from the classifier's log odds to the true ones.

    >>> calibrated(np.array([0.5, 0.9]), np.zeros(2, bool), np.array([[0.5, 0]] * 2)).round(2)
    array([0.5 , 0.75], dtype=float32)
    """
    slope, intercept = calibration.astype(np.float32).take(is_none, axis=0).T
    return np.asarray(1 / (1 + np.exp(-slope * _log_odds(probabilities) - intercept)), np.float32)


def fit_calibration(probabilities: Array, is_none: Bools, right: Bools) -> Floats:
    """From the uncalibrated probabilities of checked posts. Few posts leave it near the usual."""
    from scipy.optimize import minimize

    def loss(line: Floats, usual: Floats, posts: Bools) -> float:
        odds = line[0] * _log_odds(probabilities[posts]).astype(float) + line[1]
        misfit = np.logaddexp(0, np.where(right[posts], -odds, odds)).sum()
        return float(misfit + [8, 1] @ (line - usual) ** 2)

    parts, rising = zip(USUAL_CALIBRATION, (~is_none, is_none), strict=True), [(0, None), (-9, 9)]
    return np.array([minimize(loss, part[0], part, bounds=rising).x for part in parts])


def correction(confusions: Ints) -> Floats:
    """The matrix that turns the posts given each topic into an estimate of those that are on it.

    `confusions` counts checked posts by true topic and by given topic. Inverting its rates
    (Hopkins and King, 2010) has no bias, but is wild unless the sample is huge. This is the best
    linear estimate for the sample's size, and tends to that inverse. Its columns add up to 1.

    >>> (correction(np.array([[8000, 2000], [0, 10000]])) @ [40, 60]).round()
    array([50., 50.])
    """
    counts = confusions + np.eye(len(confusions))  # a topic that nobody checked stays as it is
    size, true = counts.sum(), counts.sum(axis=1) / counts.sum()
    rates = (counts / counts.sum(axis=1, keepdims=True)).T
    given = rates @ true
    # Covariances: of a period's true shares, and of what the sample leaves unknown of the rates.
    spread = (np.diag(true) - np.outer(true, true)) / SPREAD
    noise = (np.diag(given) - rates @ np.diag(true) @ rates.T) / size
    gain = spread @ rates.T @ np.linalg.pinv(rates @ spread @ rates.T + noise, hermitian=True)
    return np.asarray(gain + (true - gain @ given)[:, None])


def _log_odds(probabilities: Array) -> Array:
    bounded = probabilities.clip(1 - SURE, SURE)
    return np.asarray(np.log(bounded / (1 - bounded)))
