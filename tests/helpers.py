"""The estimators under test, and oracles that share no code with the package."""

import dataclasses
import math
import re
from itertools import combinations

import numpy as np
import pytest
from sklearn.base import clone

from skdppca import (
    GDPPCA,
    PrivateCovariance,
    PrivateGridSearch,
    PrivateImputer,
    PrivatePCA,
    PrivateScoreHistogram,
    PrivateScree,
    PrivateStandardScaler,
)
from skdppca.baselines import (
    AnalyzeGaussPCA,
    ExponentialPCA,
    GeodesicDescentPCA,
    InputPerturbationPCA,
    SpikedCovariancePCA,
)

VARIANCES = np.array([9, 4, 1, 0.25])
# A deviation estimated from this many draws is 10% off about once in 100,000 times.
FEWEST_DRAWS = 1000
METHODS = ["adaptive", "clipped", "huber", "pmwm"]

PROJECTIONS = [
    PrivatePCA(),
    GDPPCA(),
    GDPPCA(g="wins"),
    GDPPCA(statistic="spatial_sign"),
    GDPPCA(n_rounds=3),
    AnalyzeGaussPCA(),
    GeodesicDescentPCA(),
    *(PrivateScree(method=method) for method in METHODS),
]
# Too noisy for the accuracy that is asked of the others.
WEAK = [InputPerturbationPCA(), ExponentialPCA()]
SPIKED = SpikedCovariancePCA(eigenvalues=(9, 0.25))
SEARCH = PrivateGridSearch(GDPPCA(), {"g": ["sph", "wins"]})
TRANSFORMERS = [
    *PROJECTIONS,
    *WEAK,
    PrivatePCA(2, standardize=True),
    PrivateStandardScaler(),
    PrivateImputer(),
    SEARCH,
]
ESTIMATORS = [*TRANSFORMERS, PrivateCovariance(), PrivateScoreHistogram()]
BY_PERSON = [each for each in ESTIMATORS if "baselines" not in type(each).__module__]


def each(estimators):
    names = [re.sub(r"\s|0x\w+", "", repr(estimator)) for estimator in estimators]
    return pytest.mark.parametrize("estimator", estimators, ids=names)


def configured(estimator, **params):
    return clone(estimator).set_params(**{"random_state": 0, **params})


def fitted_arrays(estimator):
    """Every numeric attribute, and every number in the private record."""
    estimator = getattr(estimator, "best_estimator_", estimator)
    values = {name: value for name, value in vars(estimator).items() if name.endswith("_")}
    values |= fields_of(estimator._fit.values, "record")
    return {
        name: np.asarray(value, dtype=float)
        for name, value in values.items()
        if isinstance(value, np.ndarray | float | int) and np.asarray(value).dtype.kind in "fiu"
    }


def fields_of(record, name):
    if not dataclasses.is_dataclass(record):
        return {name: record}
    parts = (fields_of(value, f"{name}.{field}") for field, value in vars(record).items())
    return {name: value for part in parts for name, value in part.items()}


def assert_same_fit(first, second, rtol=0.0):
    first, second = fitted_arrays(first), fitted_arrays(second)
    assert first
    assert first.keys() == second.keys()
    for name, value in first.items():
        atol = rtol * np.abs(value).max(initial=0, where=np.isfinite(value))
        np.testing.assert_allclose(second[name], value, rtol=0, atol=atol, err_msg=name)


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
