"""The robust methods' centre, and the walk that finds it in a small table."""

import numpy as np
import pytest

from skdppca import GDPPCA, UtilityWarning
from skdppca._analysis.columns import Columns
from skdppca._analysis.known import Known
from skdppca._mechanisms.common.walk import walked
from skdppca._mechanisms.robust import centre
from skdppca._tables.array import ArrayRows
from skdppca.datasets import make_spiked
from skdppca.privacy import Budget, Randomness
from tests.support.rates import assert_rate_at_most, assert_seldom_over
from tests.support.tables import standardized_flags


def error_of_mean(X):
    """The root mean square, in each column's standard deviations."""
    offsets = X - GDPPCA(n_components=1).fit(X).mean_
    errors = offsets.mean(axis=0) / offsets.std(axis=0)
    return np.sqrt(np.mean(errors**2))


@pytest.mark.usually
def test_a_centre_out_of_reach_is_said_aloud():
    X, _ = make_spiked(600, 40, random_state=0)
    with pytest.warns(UtilityWarning) as caught:
        GDPPCA(random_state=0).fit(X + 1e12)
    assert any("public center" in str(warning.message) for warning in caught)


@pytest.mark.parametrize("moved", [2000, 2500, 3000])
def test_the_mean_of_two_far_clusters(moved, X):
    X[:moved] += 1e6
    means = np.array([GDPPCA(random_state=seed).fit(X).mean_ for seed in range(15)])
    assert np.quantile(np.abs(means / X.mean(axis=0) - 1), 0.9) < 0.1


def test_each_mean_of_a_small_table_is_right_in_its_own_unit(rng):
    units = np.logspace(0, 4, 10)
    tables = (units * rng.normal(2, 1, (2100, 10)) for _ in range(60))
    errors = (np.abs(GDPPCA(n_components=1).fit(X).mean_ / units - 2) for X in tables)
    assert_seldom_over(errors, 1.0)


def test_the_mean_is_not_drawn_to_a_value_that_most_rows_share(rng):
    def error():
        X = 1e4 * rng.lognormal(0, 0.3, (3500, 4)) * (rng.random((3500, 1)) < 0.15)
        return np.linalg.norm((GDPPCA(n_components=1).fit(X).mean_ - X.mean(axis=0)) / X.std())

    assert_seldom_over((error() for _ in range(60)), 0.2)


def test_standardized_flags_do_not_spoil_the_mean(rng):
    def is_far():
        X = standardized_flags(6000, 15, 0.3, rng) + 0.3
        return np.std(GDPPCA(n_components=1).fit(X).mean_ - 0.3) > 0.07

    assert_rate_at_most((is_far() for _ in range(200)), 0.005)


@pytest.mark.parametrize("tie", [0, -1e7 / 3])
def test_nor_is_it_where_the_other_rows_are_too_few_to_show_in_each_column(tie, rng):
    def table():
        return tie + 1e4 * rng.lognormal(0, 0.3, (2200, 4)) * (rng.random((2200, 1)) < 0.12)

    # The tie lies 0.35 standard deviations from the mean.
    assert_seldom_over((error_of_mean(table()) for _ in range(60)), 0.25)


def test_a_walk_that_runs_out_of_budget_does_not_claim_to_have_arrived(rng):
    def is_false_claim(seed):
        rows = ArrayRows.of(rng.normal(1e4, 1, (1000, 10)))
        origin, budget = Columns.of(np.zeros(10), 0.0, 1.0, 0.0), Budget(0.08, Randomness(seed, ""))
        return walked(rows, rows, Known.nothing(10), origin, budget)[1]

    assert_rate_at_most(map(is_false_claim, range(200)), 0.05)


def test_columns_that_are_all_too_far_for_the_zoom_still_get_their_mean(rng):
    tables = (1e13 + rng.normal(size=(1800, 8)) for _ in range(500))
    assert_rate_at_most((error_of_mean(X) > 0.4 for X in tables), 0.01)


def test_a_fullest_bin_that_is_only_noise_is_no_start(monkeypatch, rng):
    def with_a_false_bin(*args):
        values, cleared = commonest_values(*args)
        return np.r_[1e200, values[1:]], np.r_[True, cleared[1:]]

    commonest_values = centre.commonest_values
    monkeypatch.setattr(centre, "commonest_values", with_a_false_bin)
    tables = (rng.normal(100, 1, (1400, 10)) for _ in range(30))
    assert_seldom_over(map(error_of_mean, tables), 0.4)
