"""Tables on which a fit can go badly wrong. Each must give the right value, or a warning."""

import itertools
import math

import numpy as np
import pytest

from skdppca import (
    BudgetAccountant,
    PrivateCovariance,
    PrivateImputer,
    PrivatePCA,
    PrivateScoreHistogram,
    PrivateStandardScaler,
    UtilityWarning,
    utility_curve,
    write_report,
)
from tests.support.rates import (
    SILENTLY_WRONG,
    UNCOVERED,
    assert_holds_for,
    assert_rate_at_most,
    assert_right_or_warned,
    assert_seldom_over,
    is_off,
)


def first_variance(X):
    return np.linalg.eigvalsh(np.cov(X.T))[-1]


def correlated(rng, n, d, correlation=0.6):
    shared = math.sqrt(correlation) * rng.normal(size=(n, 1))
    return shared + math.sqrt(1 - correlation) * rng.normal(size=(n, d))


def test_scores_of_long_tails_vary_as_reported_or_are_warned_of(rng):
    assert_holds_for(
        (np.exp(1.5 * correlated(rng, 6000, 10)) for _ in range(40)),
        PrivatePCA(3, standardize=True),
        lambda fit, X: is_off(fit.transform(X).var(axis=0), fit.explained_variance_),
    )


@pytest.fixture(
    scope="module",
    params=itertools.product([PrivateCovariance, PrivateStandardScaler], [1, 1e-4]),
    ids=lambda case: f"{case[0].__name__}-{case[1]}",
)
def variances_of_one_in_a_hundred(request):
    """Each fit's variances over the exact ones."""
    (kind, unit), rng, X = request.param, np.random.default_rng(0), np.zeros((200_000, 3))
    X[:2000] = unit * rng.gamma(2, 8, (2000, 1)) * rng.gamma(4, 0.25, (2000, 3))
    fits = [kind(random_state=seed).fit(X) for seed in range(30)]
    return [x.var_ if hasattr(x, "var_") else np.diag(x.covariance_) for x in fits] / X.var(axis=0)


def test_what_one_person_in_a_hundred_has_is_measured(variances_of_one_in_a_hundred):
    assert_rate_at_most((is_off(each, 1) for each in variances_of_one_in_a_hundred), SILENTLY_WRONG)


@pytest.mark.usually
def test_sparse_counts_get_no_wild_scale(rng):
    rates = rng.gamma(0.1, 3, (12_000, 4)) @ rng.gamma(0.2, 1, (4, 300))
    X = rng.poisson(0.3 * rates * rng.gamma(0.5, 2, rates.shape))
    with pytest.warns(UtilityWarning, match="clipped away|Do not trust"):
        assert PrivatePCA(3).fit(X).explained_variance_[0] < 2 * first_variance(X)


def test_a_cap_on_rows_that_changes_the_answer_is_told(rng):
    persons = np.r_[np.arange(11_400), np.arange(11_400, 12_000).repeat(60)]
    X = rng.normal(size=(len(persons), 4)) * np.where(persons[:, None] < 11_400, [3, 2, 1, 1], 1)
    fits = [PrivatePCA(1).fit(X, persons=persons) for _ in range(24)]
    assert_right_or_warned(fits, lambda fit: is_off(fit.explained_variance_, first_variance(X)))
    few = np.r_[np.arange(11_400), np.arange(11_400, 11_520).repeat(300)]
    fits = [PrivatePCA(1).fit(X, persons=few) for _ in range(24)]
    assert_right_or_warned(fits, lambda fit: is_off(fit.explained_variance_, first_variance(X)))


def test_columns_that_are_never_asked_together_are_named_and_get_wide_bars(rng):
    X = correlated(rng, 20_000, 5)
    X[:10_000, 0] = X[10_000:, 1] = np.nan
    with pytest.warns(UtilityWarning, match=r"\(0, 1\).* never observed together"):
        fitted = PrivateCovariance().fit(X)
    assert abs(fitted.covariance_[0, 1] - 0.6) < 2 * fitted.covariance_std_[0, 1]


def test_a_column_that_is_seldom_seen_keeps_its_correlations(rng):
    X = correlated(rng, 200_000, 4)
    X[rng.random(len(X)) > 0.008, 0] = np.nan
    fits = [PrivateCovariance(10).fit(X) for _ in range(24)]
    assert_seldom_over((np.abs(fit.correlation_[0, 1:] - 0.6) for fit in fits), 0.1)
    assert_seldom_over((fit.covariance_std_[0, 0] for fit in fits), 0.3)


def test_a_column_that_is_seldom_seen_is_filled_with_its_mean(rng):
    X = rng.normal(100, 10, (20_000, 3))
    X[rng.random(len(X)) > 0.1, 0] = np.nan
    np.testing.assert_allclose(PrivateImputer().fit(X).statistics_, 100, atol=3)


@pytest.mark.usually
def test_an_empty_column_is_named_and_harms_no_other(rng):
    X = np.c_[np.full(5000, np.nan), correlated(rng, 5000, 4, 2 / 3)]
    with pytest.warns(UtilityWarning, match=r"columns \[0\]"):
        fitted = PrivatePCA(2, standardize=True).fit(X)
    assert fitted.explained_variance_[0] == pytest.approx(3, rel=0.1)


def test_bars_on_standardized_variances_cover(rng):
    z = []
    for _ in range(120):
        X = correlated(rng, 5000, 6) * rng.uniform(1, 100, 6)
        fitted = PrivatePCA(2, standardize=True).fit(X)
        exact = np.linalg.eigvalsh(np.corrcoef(X.T))[::-1][:2]
        z.append((fitted.explained_variance_ - exact) / fitted.explained_variance_std_)
    for of_one_variance in np.transpose(z):
        assert_rate_at_most(np.abs(of_one_variance) > 1.96, 0.05)
    assert np.std(z) > 0.4


@pytest.mark.usually
def test_a_group_that_is_mostly_noise_is_named(rng):
    groups = np.where(np.arange(20_000) < 60, "few", "many")
    with pytest.warns(UtilityWarning, match=r"groups \['few'\]"):
        PrivateScoreHistogram(groups=["few", "many"]).fit(rng.normal(size=(20_000, 2)), groups)


@pytest.mark.usually
@pytest.mark.parametrize("frame", ["auto", (-4, 6)])
def test_a_histogram_takes_a_single_column_of_scores(rng, frame, tmp_path):
    groups = rng.integers(2, size=20_000)
    X = rng.normal(size=(20_000, 1)) + 2 * groups[:, None]
    fitted = PrivateScoreHistogram(groups=[0, 1], frame=frame).fit(X, groups)
    assert (fitted.counts_.shape, fitted.sample(7).shape) == ((2, 15), (7, 1))
    np.testing.assert_allclose(fitted.group_means_, [[0], [2]], atol=0.1)
    write_report(fitted, tmp_path / "report.html")
    assert "Mean of x0" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.usually
def test_components_of_a_noisy_covariance_raise_their_warning(rng):
    released = PrivateCovariance(0.3).fit(rng.normal(size=(1500, 20)))
    with pytest.warns(UtilityWarning, match="Do not trust|mostly noise"):
        PrivatePCA.from_covariance(released, 3)


def test_a_utility_curve_asks_for_n_components(rng):
    with pytest.raises(ValueError, match="Set n_components"):
        utility_curve(PrivatePCA(), rng.normal(size=(500, 4)), [0.001])


def test_a_matrix_that_will_not_fit_in_memory_costs_nothing(rng, monkeypatch):
    monkeypatch.setattr("skdppca._estimators.parameters._MATRICES_AT_ONCE", 10**15)
    accountant, X = BudgetAccountant(1, 1e-6), rng.normal(size=(3000, 4))
    with pytest.raises(MemoryError):
        PrivateCovariance(accountant=accountant).fit(X)
    PrivateStandardScaler(accountant=accountant).fit(X)


def test_a_rare_flag_has_a_mean_and_a_constant_keeps_its_value(rng):
    X = np.column_stack([np.arange(20_000) < 110, np.full(20_000, 7), rng.normal(size=(20_000, 3))])
    means = np.array([PrivateCovariance().fit(X).location_[:2] for _ in range(50)])
    assert_rate_at_most(means[:, 1] != 7, SILENTLY_WRONG)
    assert_rate_at_most((is_off(mean, 0.0055, 2) for mean in means[:, 0]), SILENTLY_WRONG)


def test_the_mean_of_a_very_rare_flag_is_right_or_warned_of(rng):
    X = np.column_stack([np.arange(50_000) < 50, rng.normal(size=(50_000, 10))])
    fits = (PrivateCovariance().fit(X) for _ in range(40))
    assert_right_or_warned(fits, lambda fit: is_off(fit.location_[0], 0.001, 2))


@pytest.mark.parametrize("deviations", [(100, 9, 1, 1), (1000, 30, 1, 0.3)], ids=str)
def test_a_direction_far_smaller_than_the_first_is_right_and_its_bar_covers(deviations, rng):
    errors, bars = [], []
    for _ in range(50):
        X = rng.normal(size=(50_000, 4)) * deviations @ np.linalg.qr(rng.normal(size=(4, 4)))[0]
        pca, exact = PrivatePCA(3, eps=4).fit(X), np.linalg.eigvalsh(np.cov(X.T))[1]
        errors.append(abs(pca.explained_variance_[2] / exact - 1))
        bars.append(1.96 * pca.explained_variance_std_[2] / exact)
    assert_seldom_over(errors, 0.05)
    assert_rate_at_most(np.greater(errors, bars), UNCOVERED)


def prices(rng, n, d):
    """Columns that are nearly the same, as a price is from day to day."""
    return 50 + np.cumsum(rng.normal(size=(n, d)) * [10, *[1] * (d - 1)], axis=1)


def test_the_first_rounds_clip_does_not_inflate_the_largest_direction(rng):
    errors, bars = [], []
    for _ in range(50):
        X = prices(rng, 6000, 4)
        fit, exact = PrivateCovariance().fit(X), X[:, 0].var()
        errors.append(abs(fit.covariance_[0, 0] / exact - 1))
        bars.append(1.96 * fit.covariance_std_[0, 0] / exact)
    assert_seldom_over(errors, 0.08)
    assert_rate_at_most(np.greater(errors, bars), UNCOVERED)


@pytest.mark.usually
def test_a_column_that_is_a_sum_of_others_does_not_use_up_the_budget(rng):
    X = rng.normal(size=(8000, 16)) + rng.normal(size=(8000, 1))
    X[:, -1] = X[:, 0] + X[:, 1]
    report = PrivateCovariance().fit(X).privacy_
    *_, last = (each for each in report.releases if each.name == "covariance")
    assert (last.mu / report.mu) ** 2 > 1 / 3


def test_a_small_steep_table_gets_the_rounds_that_it_needs(rng):
    assert_holds_for(
        (prices(rng, 3000, 4) for _ in range(60)),
        PrivatePCA(3),
        lambda fit, X: is_off(fit.explained_variance_, np.linalg.eigvalsh(np.cov(X.T))[:0:-1]),
        quietly=True,
    )
