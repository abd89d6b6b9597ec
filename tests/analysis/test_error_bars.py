"""Warnings, error bars, rotations and planning."""

import math
import re
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import Pipeline, make_pipeline

from benchmarks.common import variance_lost
from benchmarks.trust import gaussian, grid_case
from skdppca import (
    GDPPCA,
    BudgetAccountant,
    PrivatePCA,
    PrivateStandardScaler,
    UtilityWarning,
    utility_curve,
)
from skdppca.datasets import make_spiked
from skdppca.plot import UtilityCurveDisplay

both = pytest.mark.parametrize("kind", [GDPPCA, PrivatePCA])


@pytest.mark.usually
def test_the_mean_of_columns_in_mixed_units():
    rng, n = np.random.default_rng(0), 10_000
    X = np.column_stack(
        [
            rng.normal(45, 15, n),
            rng.lognormal(10.7, 0.6, n),
            rng.normal(1.7, 0.1, n),
            rng.random(n) < 0.3,
            rng.integers(2000, 2020, n),
        ]
    )
    means = np.array([GDPPCA(random_state=seed).fit(X).mean_ for seed in range(11)])
    assert np.quantile(np.abs((means - X.mean(axis=0)) / X.std(axis=0)).max(axis=1), 0.8) < 0.25


@pytest.mark.usually
@pytest.mark.parametrize("k", [None, 2, 0.9])
def test_components_are_in_order_of_variance_when_that_is_clear(k, X):
    X = X.copy()
    X[:500, 2] += 100
    fits = [GDPPCA(n_components=k, random_state=seed).fit(X) for seed in range(7)]
    errors = [
        np.abs(f.explained_variance_ / f.transform(X).var(axis=0) - 1)[:2].max() for f in fits
    ]
    assert np.median(errors) < 0.3
    pca = fits[0]
    assert pca.components_[0, 2] > 0.9
    low, high = pca.component_intervals()
    assert (high - low)[0, 2] < (high - low)[0].max()  # A turn moves the other entries.


def test_warnings_tell_bad_fits_from_good_ones():
    shapes = [
        (300, 5, 0.3),
        (300, 10, 1),
        (1000, 50, 1),
        (3000, 5, 1),
        (8000, 10, 1),
        (3000, 20, 3),
    ]
    cases = [(*shape, spectrum) for shape in shapes for spectrum in ("two spikes", "power law")] * 4
    results = [each for seed, case in enumerate(cases) for each in grid_case(seed, *case)]
    bad, good = ([warned for each, warned in results if each == kind] for kind in ("bad", "good"))
    assert min(len(bad), len(good)) > 20
    assert np.mean(bad) > 0.85
    assert np.mean(good) < 0.15


@both
def test_a_warning_names_the_components_and_a_remedy(kind):
    X = np.random.default_rng(0).normal(size=(6000, 60)) * np.r_[12, np.ones(59)]
    with pytest.warns(UtilityWarning) as caught:
        [kind(n_components=3, eps=0.7).fit(X) for _ in range(7)]
    pattern = r"component\(s\) 2 to 3:.*rows.*eps=\d"
    assert sum(bool(re.search(pattern, str(each.message))) for each in caught) > 3


@both
def test_a_hopeless_shape_is_said_before_the_charge_and_a_paid_result_is_kept(kind):
    pca = kind(eps=0.5, accountant=BudgetAccountant(5, 1e-6))
    with warnings.catch_warnings():
        warnings.simplefilter("error", UtilityWarning)
        with pytest.raises(UtilityWarning, match="comes before the charge"):
            pca.fit(make_spiked(300, 40)[0])
        assert (len(pca.accountant), hasattr(pca, "components_")) == (0, False)
        with pytest.raises(UtilityWarning):
            pca.fit(make_spiked(1500, 40)[0])
    assert (len(pca.accountant), pca.components_.shape) == (1, (40, 40))


@pytest.mark.usually
@both
@pytest.mark.parametrize("spectrum", ["two spikes", "flat"])
def test_intervals_cover_and_errors_are_right(kind, spectrum):
    X, covered, estimated, true = gaussian(3000, 8, spectrum, 0), [], [], []
    exact = kind(n_components=2, eps=math.inf).fit(X)
    for seed in range(60):
        pca = kind(n_components=2, random_state=seed).fit(X)
        cosines, (low, high) = (
            np.sum(pca.components_ * exact.components_, axis=1),
            pca.component_intervals(),
        )
        aligned = exact.components_ * np.sign(cosines)[:, None]
        covered.append((low <= aligned) & (aligned <= high))
        estimated.append(pca.component_errors())
        true.append(np.sqrt(1 - cosines**2))
    assert 0.84 < np.mean(covered) < 0.997
    assert 0.65 < np.mean(estimated) / np.mean(true) < 1.5
    assert np.ptp(pca.component_intervals(0.5), axis=0).sum() < (high - low).sum()
    assert not exact.component_errors().any()
    np.testing.assert_array_equal(exact.component_intervals(), [exact.components_] * 2)


def test_factors_of_a_questionnaire():
    rng = np.random.default_rng(0)
    pattern = np.kron(np.eye(4), np.full(5, 0.8))
    X = np.rint(rng.normal(size=(3000, 4)) @ pattern + rng.normal(3.5, 1, (3000, 20))).clip(1, 6)
    fits = [PrivatePCA("mle", eps=2, bounds=(1, 6), random_state=seed).fit(X) for seed in range(9)]
    assert np.median([each.n_components_ for each in fits]) == 4
    pca = PrivatePCA(4, eps=2, bounds=(1, 6), random_state=0).fit(X)
    plain, rotated = pca.scaled_loadings(), pca.scaled_loadings("varimax")
    np.testing.assert_allclose(plain, pca.components_.T * pca.explained_variance_**0.5)
    np.testing.assert_allclose(rotated @ rotated.T, plain @ plain.T, atol=1e-10)
    factors = rotated.argmax(axis=1).reshape(4, 5)
    assert (sorted(factors[:, 0]), np.ptp(factors, axis=1).max()) == ([0, 1, 2, 3], 0)
    with pytest.raises(ValueError, match="rotation must be"):
        pca.scaled_loadings("quartimax")


@pytest.mark.usually
def test_the_utility_curve_predicts_real_fits_and_charges_nothing():
    X, accountant = make_spiked(4000, 10, random_state=0)[0], BudgetAccountant(1, 1e-6)
    pca = PrivatePCA(2, accountant=accountant)
    curve = utility_curve(pca, X, [0.5, 4], n_repeats=31, random_state=0)
    real = [PrivatePCA(2, eps=0.5, random_state=seed).fit(X).components_ for seed in range(31)]
    real_loss = np.median([variance_lost(each, np.cov(X.T)) for each in real])
    assert 0.4 < (1 - np.median(curve.variance_kept[0])) / real_loss < 2.5
    assert np.median(curve.sin_theta[1]) < np.median(curve.sin_theta[0]) / 1.5
    assert (len(accountant), pca.eps, hasattr(pca, "components_")) == (0, 1, False)
    larger = utility_curve(pca, X, [0.5], n_samples=40_000, n_repeats=3, random_state=0)
    assert larger.sin_theta.max() < np.median(curve.sin_theta[0]) / 2


def test_the_utility_curve_of_pipelines_and_mixed_data(X):
    accountant = BudgetAccountant(1, 1e-6)
    pipeline = make_pipeline(PrivateStandardScaler(accountant=accountant), GDPPCA(n_components=1))
    display = UtilityCurveDisplay.from_estimator(
        pipeline, X @ np.tri(4), [3, 0.5], n_repeats=3, name="$a"
    )
    assert (list(display.line_.get_xdata()), len(accountant)) == ([0.5, 3], 0)
    assert 0.9 < display.variance_kept.min() <= display.variance_kept.max() < 1.1
    frame = pd.DataFrame(
        {"a": X[:, 0], "b": np.select([X[:, 0] > 8, X[:, 0] > 0], ["rare", "up"], "down")}
    )
    assert (
        utility_curve(PrivatePCA(1, standardize=True), frame, [2], n_repeats=2).variance_kept.min()
        > 0.85
    )
    with pytest.raises(ValueError, match="estimator must be"):
        utility_curve(PrivateStandardScaler(), X, [1])


def test_the_utility_curve_takes_a_subclass_of_pipeline(X):
    steps = [("scale", PrivateStandardScaler()), ("pca", PrivatePCA(2))]
    plain, subclassed = (
        utility_curve(kind(steps), X, [1], n_repeats=1, random_state=0).variance_kept
        for kind in (Pipeline, type("Subclass", (Pipeline,), {}))
    )
    np.testing.assert_array_equal(subclassed, plain)
