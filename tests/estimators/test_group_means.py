"""The means of a score histogram's groups are those of the rows, wherever the bins fall."""

import math

import numpy as np
import pytest

from skdppca import PrivateScoreHistogram
from tests.support.rates import UNCOVERED


def tied(rng, n=20_000):
    """Most scores share one value, as with counts of rare events."""
    groups = rng.integers(2, size=n)
    return np.log1p(rng.poisson((0.2 + 0.2 * groups)[:, None] * rng.gamma(1, 1, (n, 2)))), groups


def normal(rng, n=8000):
    groups = rng.choice(2, n, p=[0.9, 0.1])
    return rng.normal(size=(n, 2)) + groups[:, None], groups


def exact_means(X, groups, weights=None):
    weights = np.ones(len(X)) if weights is None else weights
    return np.array([np.average(X, 0, weights * (groups == group)) for group in (0, 1)])


@pytest.mark.usually
@pytest.mark.parametrize("table", [tied, normal])
@pytest.mark.parametrize("frame", ["auto", ((-5, 6), (-6, 5))])
def test_the_bars_cover_and_are_no_wider_than_they_need_be(rng, table, frame):
    z = []
    for _ in range(200):
        X, groups = table(rng)
        fitted = PrivateScoreHistogram(groups=[0, 1], frame=frame).fit(X, groups)
        z.append((fitted.group_means_ - exact_means(X, groups)) / fitted.group_means_std_)
    assert np.mean(np.abs(z) < 1.96) > 1 - UNCOVERED
    assert np.sqrt(np.mean(np.square(z))) > 0.3


def test_without_noise_they_are_exact(rng):
    X, groups = tied(rng)
    weights = rng.uniform(1, 3, len(X))
    fitted = PrivateScoreHistogram(math.inf, groups=[0, 1], bins=2, frame=((0, 5), (0, 4)))
    fitted.fit(X, groups, weights=weights)
    np.testing.assert_allclose(fitted.group_means_, exact_means(X, groups, weights))


def test_a_group_outside_the_frame_has_a_wide_bar(rng):
    X, groups = normal(rng)
    X[groups == 1] += 8
    frame = (-4, 4), (-4, 4)
    fits = [PrivateScoreHistogram(groups=[0, 1], frame=frame).fit(X, groups) for _ in range(11)]
    errors = np.abs([each.group_means_ - exact_means(X, groups) for each in fits])
    bars = np.array([each.group_means_std_ for each in fits])
    assert (np.median(errors / bars, axis=0)[1] < 4).all()
    assert (np.median(bars, axis=0)[0] < 0.3).all()
