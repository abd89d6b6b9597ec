"""Kinds of table that users really have. Each gets the right answer, and only a needed warning."""

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

from benchmarks.common import variance_lost
from benchmarks.trust import with_a_far_group
from skdppca import (
    PrivateCovariance,
    PrivateLinearRegression,
    PrivateOneHotEncoder,
    PrivatePCA,
    PrivateQuantileTransformer,
    PrivateStandardScaler,
)
from skdppca._analysis import sizes
from tests.support.rates import (
    NEEDLESS_WARNINGS,
    SILENTLY_WRONG,
    UNCOVERED,
    assert_rate_at_most,
    assert_right_and_quiet,
    assert_right_or_warned,
    assert_seldom_over,
    has_warned,
    is_off,
)


@pytest.mark.parametrize("standardize", [True, False])
def test_a_strong_factor_keeps_its_variance_in_a_small_table(standardize, rng):
    """Long rows point along it, so the clip takes a quarter of it, and little of the others."""
    ratios = []
    for _ in range(80):
        X = rng.normal(size=(1200, 30)) + rng.normal(size=(1200, 1))
        exact = np.linalg.eigvalsh((np.corrcoef if standardize else np.cov)(X.T))[-1]
        ratios.append(PrivatePCA(1, standardize=standardize).fit(X).explained_variance_[0] / exact)
    assert np.mean(ratios) == pytest.approx(1, abs=0.13)


def skewed_answers(rng, n):
    """To 25 items on five scales, which pile up at the highest of six answers."""
    traits = (rng.normal(size=(n, 5)) * [1.3, 1, 0.9, 0.6, 0.5]).repeat(5, axis=1)
    return np.round(4.8 + traits + rng.normal(size=(n, 25))).clip(1, 6)


def test_a_rough_first_centre_costs_a_questionnaire_little(rng):
    lost = []
    for _ in range(80):
        X = skewed_answers(rng, 2000)
        pca = PrivatePCA(3, standardize=True).fit(X)
        lost.append(variance_lost(pca.components_, np.corrcoef(X.T)))
    assert np.mean(lost) < 0.042


def test_the_clip_does_not_hold_the_mean_at_the_first_centre(rng):
    errors = []
    for _ in range(100):
        X = skewed_answers(rng, 1000)
        offsets = (PrivatePCA(3, standardize=True).fit(X).mean_ - X.mean(axis=0)) / X.std(axis=0)
        errors.append(np.sqrt(np.mean(offsets**2)))
    assert np.mean(errors) < 0.19


def test_a_table_of_mostly_zeros_gets_no_needless_noise(rng):
    """The room that is kept for its other values must not pass for a hidden tail."""
    errors = []
    for _ in range(60):
        X = rng.normal(size=(50_000, 5)) + rng.normal(size=(50_000, 1))
        X *= np.linspace(3, 0.7, 5) * (rng.random(X.shape) < 0.12)
        exact = np.linalg.eigvalsh(np.cov(X.T))[-1]
        errors.append(abs(PrivatePCA(2).fit(X).explained_variance_[0] / exact - 1))
    assert_seldom_over(errors, 0.06)


def test_a_column_that_is_mostly_one_round_number_is_not_taken_for_a_constant(rng):
    lost = []
    for _ in range(60):
        X = 1000 + (factors(rng, 1000, 5) + 3) * (rng.random((1000, 1)) < 0.3)
        lost.append(variance_lost(PrivatePCA(1).fit(X).components_, np.cov(X.T)))
    assert_seldom_over(lost, 0.1)


def factors(rng, n, d):
    return rng.normal(size=(n, 2)) @ rng.uniform(0.4, 1, (2, d)) + rng.normal(size=(n, d))


def answers(rng, n=4000, d=8):
    return np.clip(np.round(3 + factors(rng, n, d) / 1.5), 1, 5)


def codes_of(fitted):
    return {each.code for each in fitted._fit.shortfalls}


def mean_by_covariance(X, y):
    return PrivateCovariance().fit(X).location_[0] / X[:, 0].mean()


@pytest.mark.parametrize(
    ("ratio", "repeats"),
    [
        (lambda X, y: PrivateStandardScaler().fit(X).mean_[0] / X[:, 0].mean(), 101),
        (lambda X, y: 1000 * PrivateLinearRegression().fit(X, y).coef_[0], 101),
        (mean_by_covariance, 501),  # It is an eighth low, and so nearer to the limit.
    ],
)
def test_a_cost_that_few_have_keeps_its_mean_and_its_slope(ratio, repeats, rng):
    def table(n=20_000):
        cost = (rng.random(n) < 0.09) * rng.lognormal(7, 1.3, n)
        X = np.column_stack([cost, rng.normal(size=(n, 3))])
        return X, cost / 1000 + X[:, 1] + rng.normal(size=n)

    assert np.median([ratio(*table()) for _ in range(repeats)]) == pytest.approx(1, abs=0.15)


def test_a_skewed_column_keeps_its_variance_in_a_small_table(rng):
    """Its tail holds a third of the variance, in bins that are too thin to show."""
    ratios = []
    for _ in range(41):
        X = np.column_stack([rng.exponential(100, 3000), rng.normal(size=(3000, 5))])
        ratios.append(PrivatePCA(1).fit(X).explained_variance_[0] / X[:, 0].var())
    assert np.median(ratios) == pytest.approx(1, abs=0.15)
    assert_rate_at_most((is_off(each, 1) for each in ratios), SILENTLY_WRONG)


@pytest.mark.parametrize(
    "kind", [PrivatePCA, PrivateCovariance, PrivateStandardScaler, PrivateQuantileTransformer]
)
@pytest.mark.parametrize("coded", [False, True])
def test_codes_outside_the_bounds_are_warned_of(kind, coded, rng):
    X = answers(rng)
    X[rng.random(X.shape) < 0.05] = 99 if coded else np.nan
    told = [("OUTSIDE_BOUNDS" in codes_of(kind(bounds=(1, 5)).fit(X))) for _ in range(25)]
    assert_rate_at_most(np.not_equal(told, coded), SILENTLY_WRONG)


@pytest.mark.parametrize("blank", [False, True])
@pytest.mark.parametrize("standardize", [False, True])
def test_bounded_answers_and_blank_rows_draw_no_warning(blank, standardize, rng):
    X = answers(rng, 8000)
    X[: 4000 * blank] = np.nan
    fits = (PrivatePCA(1, standardize=standardize).fit(X) for _ in range(30))
    assert_rate_at_most(map(has_warned, fits), NEEDLESS_WARNINGS)


def test_an_encoders_empty_columns_draw_no_warning_and_get_no_weight(rng):
    X = pd.DataFrame(answers(rng, d=3)).map("level {:.0f}".format).add_prefix("x")
    levels = [sorted(set(X[name])) for name in X]
    encoder, pca = PrivateOneHotEncoder(categories=levels), PrivatePCA(1, standardize=True)
    is_empty = ~np.asarray(encoder.fit_transform(X)).any(axis=0)
    assert is_empty.sum() == 3
    fits = [make_pipeline(encoder, PrivatePCA(**pca.get_params())).fit(X)[-1] for _ in range(30)]
    assert_right_and_quiet(fits, lambda fit: np.abs(fit.components_[0, is_empty]).max() > 0.01)


@pytest.mark.parametrize("weights", [None, np.full(12_000, 3)], ids=["plain", "weighted"])
def test_levels_that_nobody_has_stay_out_of_the_components(weights, rng):
    X = pd.DataFrame(answers(rng, 12_000, 3)).map("level {:.0f}".format).add_prefix("x")
    fits = (PrivatePCA(2, eps=2, standardize=True).fit(X, weights=weights) for _ in range(30))
    assert_seldom_over((np.abs(fit.components_[:, 5::6]) for fit in fits), 0.01)


def test_a_few_far_people_in_a_long_wide_table_are_kept_or_warned_of():
    X, direction = with_a_far_group(200_000, 100, 200)
    fits = (PrivatePCA(1).fit(X) for _ in range(24))
    assert_right_or_warned(fits, lambda fit: abs(fit.components_[0] @ direction) < 0.9)


def is_silently_uncovered(X, weights, **parameters):
    fit = PrivatePCA(1, **parameters).fit(X, weights=weights)
    error = fit.explained_variance_[0] - np.linalg.eigvalsh(np.cov(X.T, aweights=weights))[-1]
    return abs(error) > 1.96 * fit.explained_variance_std_[0] and not has_warned(fit)


def test_a_few_heavy_weights_are_covered_or_warned_of(rng):
    tables = (rng.normal(0, [3, 2, 1.4, 1, 1, 1], (12_000, 6)) for _ in range(60))
    weights = np.where(np.arange(12_000) < 120, 60.0, 1.0)
    assert_rate_at_most((is_silently_uncovered(X, weights) for X in tables), UNCOVERED)


def test_bars_allow_for_the_long_tail_of_weights_that_is_trimmed(rng):
    samples = ((factors(rng, 4000, 40), rng.lognormal(0, 1.8, 4000)) for _ in range(120))
    assert_rate_at_most((is_silently_uncovered(*each, eps=30) for each in samples), UNCOVERED)


def test_public_rows_in_other_units_are_set_aside(rng):
    def lost():
        X = factors(rng, 1100, 10) * rng.uniform(0.5, 2, 10) + 2
        fit = PrivatePCA(1, standardize=True, public_rows=3 * X[:100]).fit(X[100:])
        return variance_lost(fit.components_, np.corrcoef(X.T))

    assert_seldom_over((lost() for _ in range(40)), 0.04)


@pytest.mark.parametrize("value", [1.0, -7.25, 2015.0, 0.1 + 0.2])
def test_a_constant_keeps_its_value(value, rng):
    X = np.column_stack([np.full(5000, value), rng.normal(size=(5000, 3))])
    means = (PrivateStandardScaler().fit(X).mean_[0] for _ in range(25))
    assert_seldom_over((abs(mean / value - 1) for mean in means), 1e-15)


@pytest.mark.parametrize("whiten", [False, True])
def test_a_negligible_component_is_doubted_only_if_it_is_whitened(whiten, rng):
    X = rng.normal(size=(6000, 60)) * np.r_[300, np.ones(59)]
    fits = (PrivatePCA(2, whiten=whiten).fit(X) for _ in range(24))
    assert_rate_at_most(
        (("NOISY_COMPONENTS" in codes_of(x)) != whiten for x in fits), SILENTLY_WRONG
    )


@pytest.mark.parametrize("standardize", [False, True])
def test_no_mix_of_extreme_columns_raises_after_the_charge(standardize, rng):
    for _ in range(40):
        z = rng.normal(size=(rng.choice([40, 300]), 4))
        shapes = np.array(
            [z, 1 + 1e-13 * z, z > 2, np.exp(3 * z) / 1e9, np.where(z > -1.5, 1, z / 9)]
        )
        units = rng.choice([1, 1e-300, 1e9, 1e150, 1e300], 4)
        X = shapes[rng.integers(5, size=4), :, range(4)].T * units
        fitted = PrivatePCA(eps=rng.choice([30, 1000]), standardize=standardize).fit(X)
        assert np.isfinite(fitted.components_).all()


def test_noise_past_the_bounds_is_never_taken_for_a_tail(rng, monkeypatch):
    # With so low a threshold, noise would show as a tail in most fits.
    monkeypatch.setattr(sizes, "shown_counts", lambda z, *_, **__: z * (z > 2.5))
    X = rng.binomial(4, 0.5, (10_000, 6))
    fits = [PrivateCovariance(bounds=(0, 4)).fit(X) for _ in range(35)]
    assert_rate_at_most((is_off(np.diag(each.covariance_), 1.0) for each in fits), 0.01)
