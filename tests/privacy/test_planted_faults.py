"""The privacy tests have teeth: each of these faults fails one."""

import numpy as np
import pytest

from skdppca import GDPPCA, PrivateScree
from skdppca._rows import _units
from skdppca._rows._array import ArrayRows
from skdppca._rows._dask import DaskRows
from skdppca._statistics import bounds
from skdppca.privacy import Budget
from skdppca.privacy._samplers import gaussian
from tests.privacy import test_disjoint, test_neighbours, test_persons, test_releases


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
    monkeypatch.setattr(_units, "_weights", lambda logs: np.exp2(np.minimum(logs, 1.0)))
    fails(test_persons.test_a_replaced_person, GDPPCA(), False, X)


def test_a_threshold_on_all_of_a_persons_rows(monkeypatch, X):
    monkeypatch.setattr(ArrayRows, "one_row_each", lambda rows, *args, **kwargs: rows)
    scree = PrivateScree(method="pmwm", bounds=(0, 99), directions="identity", center=False)
    fails(test_persons.test_a_replaced_person, scree, True, X)


def test_a_persons_sum_that_is_not_clipped_again(monkeypatch):
    monkeypatch.setattr(bounds.Box, "confined", lambda box, total: total)
    fails(test_neighbours.test_a_persons_rounding_is_clipped_away)
