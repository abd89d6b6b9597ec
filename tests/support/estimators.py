"""The estimators under test, and comparisons of their fits."""

import dataclasses
import re

import numpy as np
import pytest
from sklearn.base import clone

from skdppca import (
    GDPPCA,
    PrivateCovariance,
    PrivateGridSearch,
    PrivateGroupMeans,
    PrivateImputer,
    PrivatePCA,
    PrivateQuantileTransformer,
    PrivateScoreHistogram,
    PrivateScree,
    PrivateStandardScaler,
)
from skdppca._estimators.walk import children, is_idle
from skdppca.baselines import (
    AnalyzeGaussPCA,
    ExponentialPCA,
    GeodesicDescentPCA,
    InputPerturbationPCA,
    SpikedCovariancePCA,
)

VARIANCES = np.array([9, 4, 1, 0.25])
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
    PrivateQuantileTransformer(),
    SEARCH,
]
ESTIMATORS = [*TRANSFORMERS, PrivateCovariance(), PrivateScoreHistogram(), PrivateGroupMeans()]
BY_PERSON = [each for each in ESTIMATORS if "baselines" not in type(each).__module__]


def each(estimators):
    names = [re.sub(r"\s|0x\w+", "", repr(estimator)) for estimator in estimators]
    return pytest.mark.parametrize("estimator", estimators, ids=names)


def configured(estimator, **params):
    return clone(estimator).set_params(**{"random_state": 0, **params})


def fitted_arrays(estimator):
    """Every numeric attribute, and every number in the private record."""
    estimator = getattr(estimator, "best_estimator_", estimator)
    if is_idle(estimator):
        return {}
    if steps := children(estimator):
        return {
            f"{name}.{key}": x for name, step in steps for key, x in fitted_arrays(step).items()
        }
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
