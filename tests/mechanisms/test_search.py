"""Later releases must catch a scale that the search took from its own noise."""

import numpy as np
import pytest

from skdppca import PrivateCovariance, PrivatePCA, PrivateStandardScaler, UtilityWarning
from skdppca._mechanisms.common import search


@pytest.fixture
def _false_first_scale(monkeypatch):
    """Noise does this to a column of zeros about once in 500 fits."""
    searched = search._searched

    def with_a_false_scale(*arguments):
        scales = searched(*arguments)
        return scales.updated([0], type(scales).of(np.zeros(1), 50.0, np.array([200.0]), 0.3))

    monkeypatch.setattr(search, "_searched", with_a_false_scale)


@pytest.mark.usefixtures("_false_first_scale")
@pytest.mark.parametrize("n", [10_000, 200_000])
@pytest.mark.parametrize("estimator", [PrivatePCA(2), PrivateCovariance(), PrivateStandardScaler()])
def test_a_scale_that_the_releases_refute_is_warned_of(estimator, n, rng):
    X = rng.normal(size=(n, 5))
    X[:, 0] = rng.random(n) < 0.003
    with pytest.warns(UtilityWarning, match=r"scale of columns \[0\] could not be found"):
        estimator.fit(X)
