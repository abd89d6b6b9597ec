"""The scales of columns that are mostly or wholly 0 are right, or are warned of."""

import numpy as np
import pytest

from skdppca import PrivateCovariance, PrivatePCA, PrivateStandardScaler, UtilityWarning
from skdppca._analysis.covariance import reconciled
from skdppca._mechanisms.common import search
from skdppca._results import Scatter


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


def first_column_over_truth(estimator, rng, n, share, unit):
    """Its variance and its mean, over the exact ones, in those of 30 fits that do not warn."""
    X = rng.normal(size=(n, 5))
    X[:, 0] = unit * (np.arange(n) < share * n)
    fits = [fit for fit in (estimator().fit(X) for _ in range(30)) if not fit._fit.shortfalls]
    found = [
        (fit.var_[0], fit.mean_[0])
        if hasattr(fit, "var_")
        else (fit.covariance_[0, 0], fit.location_[0])
        for fit in fits
    ]
    return np.reshape(found, (-1, 2)) / [X[:, 0].var(), X[:, 0].mean()]


@pytest.mark.parametrize("unit", [1, 250, -0.004])
@pytest.mark.parametrize(("n", "share"), [(8000, 0.015), (25_000, 0.006)])
@pytest.mark.parametrize("estimator", [PrivateCovariance, PrivateStandardScaler])
def test_a_value_that_few_have_is_measured_in_any_unit(estimator, n, share, unit, rng):
    ratios = first_column_over_truth(estimator, rng, n, share, unit)
    assert len(ratios) >= 15
    np.testing.assert_allclose(np.median(ratios, axis=0), 1, atol=0.35)


@pytest.mark.parametrize("estimator", [PrivateCovariance, PrivateStandardScaler])
def test_a_value_too_rare_to_size_is_not_passed_off_as_a_flag(estimator, rng):
    ratios = first_column_over_truth(estimator, rng, 5000, 0.008, 250)
    assert (ratios[:, 0] < 0.1).sum() <= 6


def test_a_variance_that_an_earlier_clip_cut_off_is_taken_from_the_main_release():
    main = Scatter(np.diag([20.0, 1.0]), 0.01, 2)
    _, variances = reconciled(main, np.ones(2), np.full(2, 0.02), doubt=0.1)
    np.testing.assert_allclose(variances, [20, 1], rtol=0.01)


def test_a_narrow_column_on_the_edge_of_a_bin_gets_its_own_scale(rng):
    X = 1e4 + 22 * rng.normal(size=(30_000, 8))
    variances = np.array([np.diag(PrivateCovariance(2).fit(X).covariance_) for _ in range(25)])
    assert (np.abs(variances / 22**2 - 1) > 0.2).sum() <= 3
