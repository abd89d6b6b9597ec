"""Answers that share no code with the package."""

import math
from itertools import combinations

import mpmath
import numpy as np


def exact_delta(eps, mu):
    with mpmath.workdps(80):
        eps, mu = mpmath.mpf(eps), mpmath.mpf(mu)
        return mpmath.ncdf(mu / 2 - eps / mu) - mpmath.exp(eps) * mpmath.ncdf(-mu / 2 - eps / mu)


ATTRIBUTES = [
    "components_",
    "explained_variance_",
    "explained_variance_ratio_",
    "singular_values_",
    "mean_",
    "noise_variance_",
    "n_components_",
    "n_samples_",
    "n_features_in_",
]


def close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-7, atol=1e-9)


# A deviation estimated from this many draws is 10% off about once in 100,000 times.
FEWEST_DRAWS = 1000


def kendall_by_definition(X, xi=lambda length: 1.0):
    """The Kendall matrix by a loop over pairs. math.hypot neither over- nor underflows."""
    total = np.zeros((X.shape[1],) * 2)
    for x, y in combinations(X.tolist(), 2):
        scale = 2.0 if max(map(abs, x + y)) > 1e307 else 1.0
        difference = [b / scale - a / scale for a, b in zip(x, y, strict=True)]
        if largest := max(map(abs, difference)):
            direction = np.array([entry / largest for entry in difference])
            norm = math.hypot(*direction)
            sign = xi(norm / math.sqrt(2) * largest * scale) * direction / norm
            total += np.outer(sign, sign)
    return total / math.comb(len(X), 2)


def has_unit_scale(draws):
    """Whether draws have mean 0 and deviation 1, tightly enough to reject a scale 20% off."""
    draws = np.ravel(draws)
    assert len(draws) >= FEWEST_DRAWS
    return abs(draws.std() - 1) < 0.1 and abs(draws.mean()) < 0.15
