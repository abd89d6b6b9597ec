"""The scales of columns that are hard to find are right, or are warned of."""

import numpy as np
import pytest

from skdppca import PrivateCovariance, PrivatePCA, PrivateStandardScaler, UtilityWarning
from skdppca._analysis import locating
from skdppca._analysis.columns import Columns, with_mean_squares
from skdppca._analysis.known import Known
from skdppca._mechanisms.common import columns, search, tails
from skdppca._mechanisms.common.search import searched
from skdppca._tables.array import ArrayRows
from skdppca.privacy import Budget, Noisy, Randomness
from tests.support.rates import (
    SILENTLY_WRONG,
    assert_rate_at_most,
    assert_right_and_quiet,
    assert_right_or_warned,
    is_off,
)
from tests.support.tables import standardized_flags


@pytest.fixture
def _false_first_scale(monkeypatch):
    """Noise does this to a column of zeros about once in 500 fits."""
    searched = columns.searched

    def with_a_false_scale(*arguments):
        scales = searched(*arguments)
        return scales.updated([0], type(scales).of(np.zeros(1), 50.0, np.array([200.0]), 0.3))

    monkeypatch.setattr(columns, "searched", with_a_false_scale)


@pytest.mark.usefixtures("_false_first_scale")
@pytest.mark.parametrize("n", [10_000, 200_000])
@pytest.mark.parametrize("estimator", [PrivatePCA(2), PrivateCovariance(), PrivateStandardScaler()])
def test_a_scale_that_the_releases_refute_is_warned_of(estimator, n, rng):
    X = rng.normal(size=(n, 5))
    X[:, 0] = rng.random(n) < 0.003
    with pytest.warns(UtilityWarning, match=r"scale of columns \[0\] could not be found"):
        estimator.fit(X)


def fits_of_a_rare_value(estimator, rng, n, share, unit):
    """The fits, and a test of whether one has the first column's variance or mean wrong."""
    X = rng.normal(size=(n, 5))
    X[:, 0] = unit * (np.arange(n) < share * n)

    def is_wrong(fit):
        found = (
            (fit.var_, fit.mean_) if hasattr(fit, "var_") else (fit.covariance_[0], fit.location_)
        )
        return is_off(np.array(found)[:, 0], [X[:, 0].var(), X[:, 0].mean()], 2)

    return [estimator().fit(X) for _ in range(40)], is_wrong


@pytest.mark.parametrize("unit", [1, 250, -0.004])
@pytest.mark.parametrize(
    ("estimator", "n", "share"),
    [
        (PrivateCovariance, 8000, 0.015),
        (PrivateCovariance, 25_000, 0.006),
        (PrivateStandardScaler, 8000, 0.015),
        (PrivateStandardScaler, 25_000, 0.006),
    ],
)
def test_a_value_that_few_have_is_measured_in_any_unit(estimator, n, share, unit, rng):
    assert_right_and_quiet(*fits_of_a_rare_value(estimator, rng, n, share, unit))


@pytest.mark.parametrize("estimator", [PrivateCovariance, PrivateStandardScaler])
def test_a_value_too_rare_to_size_is_right_or_warned_of(estimator, rng):
    assert_right_or_warned(*fits_of_a_rare_value(estimator, rng, 5000, 0.008, 250))


def test_a_variance_that_an_earlier_clip_cut_off_is_taken_from_the_main_release():
    earlier = Columns.of(np.zeros(2), 0.0, 1.0, 0.01)
    variances = with_mean_squares(earlier, np.ones(2), Noisy(np.array([20.0, 1.0]), 0.5)).scale ** 2
    np.testing.assert_allclose(variances, [20, 1], rtol=0.01)


@pytest.mark.parametrize(("square", "is_measured"), [(1.2, True), (3.8, False)])
def test_a_column_whose_cells_all_lie_at_their_caps_stays_unmeasured(square, is_measured):
    lost = Columns.of(np.zeros(1), 1.0, 1.0, 1.0, extent=2.0)
    released = Noisy(np.array([square]), np.array([0.1]))
    assert with_mean_squares(lost, np.ones(1), released).is_measured[0] == is_measured


def test_a_narrow_column_on_the_edge_of_a_bin_gets_its_own_scale(rng):
    X = 1e4 + 22 * rng.normal(size=(30_000, 8))
    fits = (PrivateCovariance(2).fit(X) for _ in range(40))
    assert_right_and_quiet(fits, lambda fit: is_off(np.diag(fit.covariance_), 22**2, 1.2))


@pytest.mark.parametrize("place", [-0.35, 0.2])
def test_a_zoom_overrules_a_belief_that_is_far_too_wide(place):
    """The first histogram gives such a belief of about one far, narrow column in a hundred."""
    prior = locating.Belief(*np.array([[0.0], [0.15], [np.log(1 / 1.6)], [0.35]]))
    shares = np.eye(len(locating.ZOOM_EDGES) + 1)[[locating.ZOOM_EDGES.searchsorted(place)]]
    found = locating.from_zoom(Noisy(shares, np.array([0.028])), prior)
    assert found.bin_width[0] < prior.bin_width[0] / 3
    assert 0.1 < found.centre[0] * np.sign(place) < 0.5  # That half of the middle bin.


def test_uneven_flags_with_any_two_values_are_measured(rng):
    errors = []
    for _ in range(60):
        X = ((rng.random((1000, 6)) < 0.22) + rng.normal(size=6)) * 10 ** rng.uniform(-2, 4)
        errors.append(is_off(PrivatePCA(1, standardize=True).fit(X).scale_[0], X[:, 0].std()))
    assert_rate_at_most(errors, SILENTLY_WRONG)


def test_a_small_table_of_standardized_flags_gets_their_scales(rng):
    tables = (standardized_flags(1000, 8, 0.25, rng) for _ in range(60))
    fits = (PrivatePCA(2, standardize=True).fit(X) for X in tables)
    assert_rate_at_most((fit.scale_.min() < 0.1 for fit in fits), SILENTLY_WRONG)


def test_a_tie_that_noise_hid_at_first_is_not_followed_without_end(rng):
    tables = (standardized_flags(450, 8, 0.25, rng) for _ in range(900))
    assert_rate_at_most((PrivateStandardScaler().fit(X).scale_.min() < 1e-4 for X in tables), 0.003)


@pytest.mark.parametrize(
    ("tie", "bounds"), [(np.pi, None), (-1e9 / 7, None), (0.0, (-100, 0)), (-1 / 3, (-100, 0))]
)
def test_a_column_that_is_mostly_one_value_is_measured_wherever_that_lies(tie, bounds, rng):
    X = tie - (rng.random((4000, 4)) < 0.15) * rng.uniform(1, 3, (4000, 4))
    fits = (PrivateStandardScaler(bounds=bounds).fit(X) for _ in range(40))
    assert_right_and_quiet(fits, lambda fit: is_off(fit.var_, X.var(axis=0)))


@pytest.mark.parametrize("value", [np.pi, 0.1, 2020.0, -1e9 / 7, 1e-7 / 3])
def test_a_constant_column_keeps_its_value_to_the_last_bit(value, rng):
    X = np.column_stack([np.full(600, value), rng.normal(size=(600, 3))])
    means = (PrivateStandardScaler().fit(X).mean_[0] for _ in range(60))
    assert_rate_at_most((mean != value for mean in means), SILENTLY_WRONG)


@pytest.mark.parametrize(("z", "is_believed"), [(5.6, False), (12.0, True)])
def test_a_lone_bin_far_past_the_bulk_needs_more_than_noise_gives(z, is_believed):
    counts = np.zeros((1, 200))
    counts[0, 129] = z
    bulk, bounds = Columns.of(np.zeros(1), 0.1, 1.0, 0.1), np.array([[-np.inf], [np.inf]])
    found = tails.from_tails(
        bulk, np.ones(1, bool), bounds, np.full(1, 3.0), 1e5, Noisy(counts, 1.0)
    )
    assert (found.scale[0] > 1) == is_believed


def test_noise_seldom_gives_a_rare_column_a_scale_that_is_far_too_small_or_large(rng):
    values = (rng.random(20_000) < 0.1) * rng.lognormal(1, 1, 20_000)
    edges, std = locating.MAGNITUDE_EDGES, np.full(1, 0.04)
    shares = np.bincount(edges.searchsorted(values), minlength=len(edges) + 1) / len(values)

    def is_false():
        released = Noisy(rng.normal(shares, std)[None], std)
        found = locating.from_magnitudes(released, np.full(1, np.inf))
        return not found.is_zero[0] and is_off(np.exp(found.belief.log_scale), values.std(), 100)

    assert_rate_at_most((is_false() for _ in range(2000)), 0.015)


def test_heavy_noise_seldom_gives_a_column_an_absurd_scale(rng):
    edges, std = locating.MAGNITUDE_EDGES, np.full(8, 0.2)
    values = rng.normal(size=20_000)
    shares = np.bincount(edges.searchsorted(values), minlength=len(edges) + 1) / len(values)

    def is_absurd():
        released = Noisy(rng.normal(shares, std[:, None]), std)
        found = locating.from_magnitudes(released, np.full(8, np.inf))
        return np.abs(found.belief.log_scale).max() > np.log(1e15)

    assert_rate_at_most((is_absurd() for _ in range(500)), 0.01)


def test_endless_zooms_beside_a_nearly_empty_column_do_not_exhaust_the_budget(monkeypatch, rng):
    def narrower(shares, prior):
        return prior._replace(log_scale=prior.log_scale - 1, centre_error=prior.centre_error / 3)

    monkeypatch.setattr(locating, "from_zoom", narrower)
    X = rng.normal(5, 1, (400_000, 2))
    X[:, 1] = np.where(np.arange(len(X)) < 20, np.e, np.nan)
    assert PrivateStandardScaler(eps=10).fit(X).mean_[0] == pytest.approx(5, abs=1)


def test_a_zoom_that_leaves_a_scale_in_doubt_is_not_the_last(rng):
    """With most of a column in one bin, a wide flag can fit as well as a narrow bell."""

    def has_a_lost_column(seed):
        rows = ArrayRows.of(rng.normal(10, 1.4, (2000, 25)))
        bounds, budget = Known.nothing(25).bounds, Budget(0.115, Randomness(seed, ""))
        return not searched(rows, bounds, np.ones(25), budget).is_measured.all()

    assert_rate_at_most(map(has_a_lost_column, range(150)), 0.03)


@pytest.mark.parametrize("share", [0.25, 0.35, 0.5])
def test_numbers_that_are_all_0_or_1_get_the_scale_of_a_flag(share, rng):
    X = 1.0 * (rng.random((1000, 10)) < share)
    budgets = (Budget(0.19, Randomness(seed, "")) for seed in range(20))
    found = [searched(ArrayRows.of(X), Known.nothing(10).bounds, np.ones(10), x) for x in budgets]
    assert np.median([each.scale / X.std(axis=0) for each in found]) == pytest.approx(1, abs=0.22)


def test_small_counts_do_not_pass_for_flags(rng):
    X = rng.poisson(1.1, (5000, 20)).astype(float)
    edges, std = locating.MAGNITUDE_EDGES, np.full(20, 0.1)
    counts = [np.bincount(edges.searchsorted(x), minlength=len(edges) + 1) for x in X.T]
    releases = (Noisy(rng.normal(np.array(counts) / len(X), std[0]), std) for _ in range(40))
    found = [locating.from_magnitudes(each, np.full(20, np.inf)).belief for each in releases]
    assert np.median([np.exp(each.log_scale) for each in found]) > 0.75 * X.std()


def test_noise_seldom_gives_one_of_many_columns_a_far_tail(rng):
    """For a column far from 0, the next bin lies thousands of its deviations away."""
    edges, std = locating.MAGNITUDE_EDGES, np.full(1000, 0.08)
    shares = 1.0 * (np.arange(len(edges) + 1) == edges.searchsorted(1e4))

    def has_one():
        released = Noisy(rng.normal(shares, std[:, None]), std)
        return locating.from_magnitudes(released, np.full(1000, np.inf)).reach.max() > 1e4

    assert_rate_at_most((has_one() for _ in range(150)), 0.002)


def searches(X, mu, seeds):
    rows, bounds = ArrayRows.of(X), Known.nothing(X.shape[1]).bounds
    budgets = (Budget(mu, Randomness(seed, "")) for seed in seeds)
    return [searched(rows, bounds, np.ones(X.shape[1]), budget) for budget in budgets]


def seeds_from(rng, count):
    return rng.integers(2**31, size=count).tolist()


@pytest.mark.parametrize("decades", [0, 4])
def test_a_noisy_search_seldom_settles_on_a_false_scale(decades, rng):
    X = (rng.normal(size=(2000, 300)) + rng.normal(size=300)) * np.logspace(0, decades, 300)
    found = searches(X, 0.2, seeds_from(rng, 100))
    assert_rate_at_most(((each.scale > 8 * X.std(axis=0)).any() for each in found), 0.08)


def test_a_doubtful_magnitude_is_looked_at_again_and_spares_the_zooms(monkeypatch, rng):
    X, zoomed, first = rng.normal(size=(2000, 300)), search._zoomed, []

    def listening(sample, belief, *others):
        first.append(belief.magnitude)
        return zoomed(sample, belief, *others)

    monkeypatch.setattr(search, "_zoomed", listening)
    searches(X, 0.2, seeds_from(rng, 30))
    assert np.mean(np.array(first) > 30) < 0.001


@pytest.mark.usually
def test_a_false_magnitude_leaves_no_false_extent(monkeypatch, rng):
    histograms, far_bin = search._histograms, locating.MAGNITUDE_EDGES.searchsorted(1e6)

    def with_a_false_bin(name, *others):
        released = histograms(name, *others)
        released.estimate[0, far_bin % released.estimate.shape[1]] += "magnitudes" in name
        return released

    monkeypatch.setattr(search, "_histograms", with_a_false_bin)
    for found in searches(rng.normal(size=(5000, 5)), 0.5, seeds_from(rng, 5)):
        assert found.scale[0] == pytest.approx(1, abs=0.5)
        assert found.extent[0] < 5


def test_one_narrow_column_does_not_keep_the_others_zooming(rng):
    """They would use up the budget, and the last, noisy zooms would lose them."""
    X = np.clip(np.round(1.2 * rng.normal(size=(2100, 300)) + 3), 1, 5)
    found = searches(X, 0.2, seeds_from(rng, 40))
    assert_rate_at_most((np.sum(~each.is_measured) > 3 for each in found), 0.02)


def after_a_variance(variance, std):
    before = Columns.of(np.zeros(1), 0.3, 1.0, 0.4)
    with np.errstate(invalid="ignore"):  # as in a fit
        return with_mean_squares(before, before.scale, Noisy(np.array([variance]), std))


def test_only_a_precise_variance_refutes_a_scale():
    assert not after_a_variance(0.0, 0.05).varies.any()
    assert after_a_variance(-0.35, 0.25).scale == pytest.approx([0.5], abs=0.05)


@pytest.mark.parametrize("n", [1000, 20_000])
def test_a_scale_so_small_that_its_cells_are_capped_is_named(n, monkeypatch, rng):
    def with_a_tiny_scale(*arguments):
        return searched(*arguments).updated([0], Columns.of(np.zeros(1), 1e-3, 1e-3, 0.3))

    monkeypatch.setattr(columns, "searched", with_a_tiny_scale)
    monkeypatch.setattr(columns, "with_tails", lambda sample, found, *others: found)
    with pytest.warns(UtilityWarning) as caught:
        PrivateStandardScaler().fit(rng.normal(size=(n, 5)))
    assert any("scale of columns [0]" in str(each.message) for each in caught)


@pytest.mark.xfail(strict=True, reason="True scales leave such variances too, and far more often.")
def test_a_scale_whose_variance_is_then_lost_in_noise_is_in_doubt():
    """The true scale may be any amount smaller."""
    overstated = Columns.of(np.zeros(1), 1e6, 1e6, 0.5)
    refined = with_mean_squares(overstated, overstated.scale, Noisy(np.zeros(1), 0.2))
    assert refined.unmeasured(constant_too=True).all()
