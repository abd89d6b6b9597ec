"""The scree's bars allow for what is clipped, and tuning its constants pays."""

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from skdppca import (
    GDPPCA,
    PrivateGridSearch,
    PrivateLinearRegression,
    PrivatePCA,
    PrivateScree,
    UtilityWarning,
)
from skdppca.datasets import make_spiked
from skdppca.metrics import sin_theta
from tests.support.estimators import METHODS
from tests.support.rates import (
    SILENTLY_WRONG,
    assert_rate_at_most,
    assert_seldom_over,
    has_warned,
    is_off,
)

GRID = [1, 4, 16, 64, 256, 1024]


@pytest.mark.parametrize(
    ("method", "n", "fits"), [*((each, 10_000, 50) for each in METHODS), ("clipped", 50_000, 200)]
)
def test_lognormal_variances_are_covered_or_warned_of(method, n, fits, rng):
    silent = []
    for _ in range(fits):
        X = rng.lognormal(0, 1.5, (n, 2)) * [2, 1]
        scree = PrivateScree(method=method, directions="identity", monotone=False).fit(X)
        errors = np.abs(scree.explained_variance_ - X.var(axis=0))
        silent.append(
            (errors > 1.96 * scree.explained_variance_std_).any() and not has_warned(scree)
        )
    assert_rate_at_most(silent, 0.1)


@pytest.mark.parametrize(("n", "k"), [(1200, 2), (1500, 1), (1500, 2), (5000, 1)])
def test_so_are_those_of_a_table_too_small_to_show_its_tail(n, k, rng):
    ratios, silent = [], []
    for _ in range(120):
        fitted = GDPPCA(n_components=k).fit(X := rng.lognormal(size=(n, 4)) * [3, 2, 1, 1])
        exact, error = fitted.transform(X)[:, 0].var(), 1.96 * fitted.explained_variance_std_[0]
        ratios.append(fitted.explained_variance_[0] / exact)
        silent.append(abs(ratios[-1] - 1) * exact > error and not has_warned(fitted))
    assert_rate_at_most(silent, 0.1)
    assert np.median(ratios) > 0.35


@pytest.mark.parametrize("n", [1000, 1500], ids=["no histograms", "histograms"])
def test_and_those_of_a_mild_tail_that_its_count_cannot_rule_out(n, rng):
    def is_silently_missed():
        X = rng.lognormal(0, 0.5, (n, 4)) * [3, 2, 1, 1]
        fitted = GDPPCA(n_components=2).fit(X)
        errors = np.abs(fitted.explained_variance_ - fitted.transform(X).var(axis=0))
        return (errors > 1.96 * fitted.explained_variance_std_).any() and not has_warned(fitted)

    assert_rate_at_most((is_silently_missed() for _ in range(200)), 0.1)


@pytest.mark.parametrize(("n", "share"), [(3200, 0.05), (5500, 0.03)])
def test_a_distant_group_does_not_pass_for_a_mild_tail(n, share, rng):
    def is_silently_low():
        X = rng.normal(size=(n, 3)) * [3, 2, 1] * np.where(rng.random((n, 1)) < share, 30, 1)
        fitted = GDPPCA(n_components=2).fit(X)
        is_low = fitted.explained_variance_ < fitted.transform(X).var(axis=0) / 2
        return is_low.any() and not has_warned(fitted)

    assert_rate_at_most((is_silently_low() for _ in range(100)), 0.1)


def test_a_table_too_small_for_a_histogram_of_each_score_gets_its_variance(rng):
    tables = (rng.normal(10, 1, (1000, 3)) * [1, 0.3, 0.3] for _ in range(100))
    variances = (GDPPCA(n_components=1).fit(X).explained_variance_ for X in tables)
    assert_rate_at_most((is_off(variance, 1) for variance in variances), SILENTLY_WRONG)


def test_such_a_table_gets_a_variance_that_is_far_below_the_first(rng):
    tables = (rng.normal(size=(1200, 3)) * [1, 0.15, 0.05] for _ in range(100))
    ratios = [GDPPCA(n_components=2).fit(X).explained_variance_[1] / 0.15**2 for X in tables]
    assert_rate_at_most(np.abs(np.array(ratios) - 1) > 0.3, 0.15)


def test_a_tail_that_the_count_refutes_does_not_raise_the_clip(rng):
    """Two groups with different scales have a flat histogram, as a long tail has."""

    def error():
        X = rng.normal(size=(8000, 3)) * [3, 2, 1] * rng.choice([1, 5], (8000, 1), p=[0.7, 0.3])
        fitted = GDPPCA(n_components=2).fit(X)
        return np.abs(fitted.explained_variance_ / fitted.transform(X).var(axis=0) - 1)

    assert_seldom_over((error() for _ in range(60)), 0.3)


def test_a_far_group_that_barely_shows_keeps_its_variance(rng):
    off = []
    for _ in range(100):
        X = rng.normal(size=(2000, 4)) + 40 * (rng.random((2000, 1)) < 0.15)
        fitted = GDPPCA(n_components=2).fit(X)
        off.append(is_off(fitted.explained_variance_[0], fitted.transform(X)[:, 0].var(), 2))
    assert_rate_at_most(off, SILENTLY_WRONG)


def test_two_groups_of_unlike_spread_do_not_pass_for_a_long_tail(rng):
    off = []
    for _ in range(80):
        X = rng.normal(size=(5000, 2)) * np.where(rng.random((5000, 1)) < 0.5, [5, 1], [1, 2.5])
        fitted = GDPPCA(n_components=2).fit(X)
        off.append(is_off(fitted.explained_variance_[0], X[:, 0].var(), 1.3))
    assert_rate_at_most(off, SILENTLY_WRONG)


@pytest.mark.parametrize("shift", [30, 1e9])
def test_a_small_table_far_from_the_origin_gets_its_centre(shift, rng):
    X = rng.normal(size=(1500, 10))
    means = (GDPPCA(n_components=1).fit(X + shift).mean_ for _ in range(40))
    assert_seldom_over((np.linalg.norm(mean - shift) for mean in means), 1)


@pytest.mark.usually
@pytest.mark.parametrize(("method", "constant"), [("clipped", "clip"), ("huber", "tau")])
def test_a_constant_that_is_too_low_is_warned_of(method, constant, X):
    with pytest.warns(UtilityWarning, match=f"the given {constant} cuts off"):
        PrivateScree(method=method, n_components=2, **{constant: 2.0}).fit(X)


@pytest.mark.parametrize(
    ("method", "constant", "promise"), [("clipped", "clip", 0.08), ("huber", "tau", 0.16)]
)
def test_a_private_search_ends_near_the_variance(method, constant, promise, rng):
    off = []
    search = PrivateGridSearch(PrivateScree(method=method, n_components=2), {constant: GRID})
    for _ in range(80):
        X = rng.standard_t(6, (8000, 4)) * [1.5, 1, 0.5, 0.5]
        best = search.fit(X).best_estimator_
        off.append(is_off(best.explained_variance_, best.transform(X).var(axis=0), 1.22))
    assert_rate_at_most(off, promise)


def test_cross_validation_judges_the_variances_and_not_the_directions(X):
    search = GridSearchCV(
        PrivateScree(method="clipped", n_components=2), {"clip": [1, 64, 1e5]}, cv=3
    )
    assert search.fit(X).best_params_ == {"clip": 64}
    best = search.best_estimator_
    ratios = np.mean(best.transform(X) ** 2, axis=0) / best.explained_variance_
    assert best.score(X) == pytest.approx(-np.sum(ratios - 1 - np.log(ratios)))


def test_a_search_that_cannot_tell_takes_the_safest_and_says_so(X):
    search = PrivateGridSearch(GDPPCA(g="wins", n_components=2), {"radius": [3.0, 3.5, "auto"]})
    fits = [search.fit(X)._fit for _ in range(40)]
    undecided = [x.values.index for x in fits if "took the safest" in str(x.shortfalls)]
    assert set(undecided) == {2}
    assert_rate_at_most((x.values.index != 2 for x in fits), 0.08)


def test_a_search_keeps_the_components_that_a_predictor_needs(rng):
    X = rng.normal(size=(12_000, 6)) * np.linspace(3, 1, 6)
    y, pipeline = (
        X[:, 3] + rng.normal(size=12_000) / 2,
        make_pipeline(PrivatePCA(), PrivateLinearRegression()),
    )
    search = PrivateGridSearch(pipeline, {"privatepca__n_components": [1, 2, 5]})
    assert_rate_at_most((search.fit(X, y).best_index_ != 2 for _ in range(30)), 0.06)


@pytest.mark.usually
@pytest.mark.parametrize("g", [np.sqrt, np.log1p, np.square])
def test_a_function_gets_nearly_the_best_radius(g):
    def error(radius):
        tables = (make_spiked(4000, 10, random_state=seed) for seed in range(12))
        fits = (
            (GDPPCA(g=g, n_components=2, radius=radius, block_size=16).fit(X), V) for X, V in tables
        )
        return np.mean([sin_theta(fit.components_, V) for fit, V in fits])

    assert error("auto") < 1.5 * min(error(float(g(length))) for length in (2.0, 4.0, 8.0))
