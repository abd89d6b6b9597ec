"""The privacy tests have teeth: each of these faults fails one."""

import numpy as np
import pytest

from skdppca import GDPPCA, PrivatePCA, PrivateScree
from skdppca._mechanisms.classical import closing
from skdppca._mechanisms.common import weights
from skdppca._statistics import bounds, means
from skdppca._tables import Rows, persons
from skdppca._tables.array import ArrayRows
from skdppca._tables.dask_rows import DaskRows
from skdppca.privacy import Budget
from skdppca.privacy._samplers import gaussian
from tests.privacy import test_disjoint, test_neighbours, test_persons, test_releases, test_rounding
from tests.privacy.test_no_free_bits import (
    test_wild_sums_change_nothing_once_the_releases_are_fixed as no_free_bits,
)


def fails(test, *args, **kwargs):
    with pytest.raises(AssertionError):
        test(*args, **kwargs)


def change_sides(monkeypatch, change):
    split = Budget.split

    def faulty(budget, rows, *args):
        (first, one), (second, other) = split(budget, rows, *args)
        return list(zip(change(rows, first, second), (one, other), strict=True))

    monkeypatch.setattr(Budget, "split", faulty)


def test_a_search_that_trains_on_all_rows(monkeypatch):
    change_sides(monkeypatch, lambda rows, first, second: (rows, second))
    fails(test_disjoint.check_sides, "search")


def test_a_split_mode_that_uses_one_half_twice(monkeypatch):
    change_sides(monkeypatch, lambda rows, first, second: (first, first))
    fails(test_disjoint.check_sides, "pmwm")


@pytest.mark.parametrize(
    ("kind", "wrap"), [(ArrayRows, np.asarray), (DaskRows, test_disjoint.on_dask)]
)
def test_sides_that_overlap(kind, wrap, monkeypatch):
    split = kind.split
    monkeypatch.setattr(kind, "split", lambda *args: [split(*args)[0], split(*args)[1]])
    fails(test_disjoint.test_a_split_is_a_partition_of_whole_persons, wrap, by_person=False)


def test_noise_that_keeps_its_low_bits(monkeypatch, X):
    def naive(values, scale, randomness):
        return values + scale * randomness.normal(len(values))

    monkeypatch.setattr(gaussian, "_rounded_sums", naive)
    fails(test_releases.test_every_gaussian_release_lies_on_its_grid, GDPPCA(), X)


def test_a_weight_that_is_not_capped(monkeypatch, X):
    monkeypatch.setattr(persons, "_weights", lambda logs: np.exp2(np.minimum(logs, 1.0)))
    fails(test_persons.test_a_replaced_person, GDPPCA(), False, X)


def test_a_threshold_on_all_of_a_persons_rows(monkeypatch, X):
    monkeypatch.setattr(ArrayRows, "one_row_each", lambda rows, *args, **kwargs: rows)
    scree = PrivateScree(method="pmwm", bounds=(0, 99), directions="identity", center=False)
    fails(test_persons.test_a_replaced_person, scree, True, X)


def test_a_persons_sum_that_is_not_clipped_again(monkeypatch):
    monkeypatch.setattr(bounds.Box, "confined", lambda box, total: total)
    fails(test_neighbours.test_a_persons_rounding_is_clipped_away)


def test_a_far_rows_check_with_no_noise_and_no_charge(monkeypatch):
    def exact(squares, budget, *, total, **_):
        return bool(means.mean_in_box(squares, 0, 1e9).value[0] < 2 * total)

    monkeypatch.setattr(closing, "add_little", exact)
    for case in "PrivatePCA", "PrivatePCA, wide":
        fails(no_free_bits, case, monkeypatch)


def test_a_warning_of_trimmed_weights_from_the_exact_value(monkeypatch):
    def exact(capped, budget):
        excess = means.mean_in_box(capped.log_weights().map(np.exp2, 1), 0, 99)
        budget.part(0.02).gaussian("trimmed weight", excess)
        return bool(excess.value[0] < 1.3)

    monkeypatch.setattr(weights, "_little_is_trimmed", exact)
    fails(no_free_bits, "GDPPCA, weights", monkeypatch)


@pytest.mark.parametrize(
    ("estimator", "d"), [(PrivatePCA(), 17), (GDPPCA(n_rounds=2), 17), (PrivatePCA(2), 260)]
)
def test_a_product_of_all_rows_at_once(estimator, d, monkeypatch):
    monkeypatch.setattr(Rows, "product", staticmethod(np.matmul))
    check = test_rounding.test_a_persons_rows_are_mapped_to_the_same_bits_alone_as_among_others
    fails(check, estimator, d, monkeypatch)
