"""The line of log odds that a histogram of scores by label gives."""

import numpy as np
import pytest
from scipy.special import expit

from skdppca._analysis.calibration import EDGES, log_odds_line
from skdppca.privacy import Noisy
from tests.support.rates import assert_seldom_over

NOISE = 16.0  # people, as at eps=1


def loss_over_guessing(scores, labels, rng):
    bins = np.searchsorted(EDGES, scores)
    counts = np.array([np.bincount(bins[labels == x], minlength=len(EDGES) + 1) for x in (0, 1)])
    slope, intercept = log_odds_line(
        Noisy(rng.normal(counts, NOISE), NOISE), Noisy(0.5, 0.01), usual_slope=1.0
    )
    return np.logaddexp(0, (slope * scores + intercept) * (1 - 2 * labels)).mean() / np.log(2)


@pytest.fixture
def scores(rng):
    return rng.normal(size=3000)


@pytest.fixture
def labels(scores, rng):
    return 1 * (rng.random(len(scores)) < expit(2 * scores))


def test_an_ordinary_score_keeps_its_gain(scores, labels, rng):
    best = np.logaddexp(0, 2 * scores * (1 - 2 * labels)).mean() / np.log(2)
    assert_seldom_over((loss_over_guessing(scores, labels, rng) for _ in range(100)), 1.05 * best)


@pytest.mark.parametrize("distance", [10, 30, 1e80])
def test_far_people_whom_the_score_gets_wrong_do_not_outweigh_its_gain(
    distance, scores, labels, rng
):
    scores[:200] = distance
    assert_seldom_over((loss_over_guessing(scores, labels, rng) for _ in range(100)), 1.03)
