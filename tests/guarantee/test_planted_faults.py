"""The privacy tests have teeth: each of these faults fails the test that is named with it."""

import importlib

import numpy as np
import pytest

from skdppca import GDPPCA, PrivatePCA, PrivateScree
from skdppca._mechanisms.common import closing, columns, weights
from skdppca._statistics import bounds, counts, means, missing, moments, transforms
from skdppca._tables import Rows, persons
from skdppca._tables.array import ArrayRows
from skdppca._tables.dask_rows import DaskRows
from skdppca.privacy import Budget, Noisy
from skdppca.privacy._samplers import gaussian
from tests.support.sides import check_sides, on_dask

WILD_SUMS = "guarantee.test_no_free_bits:test_wild_sums_change_nothing_once_the_releases_are_fixed"
REPLACED_PERSON = "guarantee.test_persons:test_a_replaced_person"
REPLACED_ROW = "guarantee.test_branches:test_a_replaced_row"
HEAVY_PERSON = "guarantee.test_branches:test_a_replaced_person_with_many_heavy_rows"


def fails(test, *args, **kwargs):
    """`test` is a function, or the name of one of the suite's tests."""
    if isinstance(test, str):
        module, name = test.split(":")
        test = getattr(importlib.import_module(f"tests.{module}"), name)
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
    fails(check_sides, "search", rows=20)


def test_a_split_mode_that_uses_one_half_twice(monkeypatch):
    change_sides(monkeypatch, lambda rows, first, second: (first, first))
    fails(check_sides, "pmwm")


@pytest.mark.parametrize(("kind", "wrap"), [(ArrayRows, np.asarray), (DaskRows, on_dask)])
def test_sides_that_overlap(kind, wrap, monkeypatch):
    split = kind.split
    monkeypatch.setattr(kind, "split", lambda *args: [split(*args)[0], split(*args)[1]])
    fails("guarantee.test_disjoint:test_a_split_is_a_partition_of_whole_persons", wrap, False)


def test_noise_that_keeps_its_low_bits(monkeypatch, X):
    def naive(values, scale, randomness):
        return values + scale * randomness.normal(len(values))

    monkeypatch.setattr(gaussian, "_rounded_sums", naive)
    fails("guarantee.test_releases:test_every_gaussian_release_lies_on_its_grid", GDPPCA(), X)


def test_a_weight_that_is_not_capped(monkeypatch, X):
    monkeypatch.setattr(persons, "_weights", lambda logs: np.exp2(np.minimum(logs, 1.0)))
    fails(REPLACED_PERSON, GDPPCA(), False, X)


def test_a_threshold_on_all_of_a_persons_rows(monkeypatch, X):
    monkeypatch.setattr(ArrayRows, "one_row_each", lambda rows, *args, **kwargs: rows)
    scree = PrivateScree(method="pmwm", bounds=(0, 99), directions="identity", center=False)
    fails(REPLACED_PERSON, scree, True, X)


def test_a_persons_sum_that_is_not_clipped_again(monkeypatch):
    monkeypatch.setattr(bounds.Box, "confined", lambda box, total: total)
    fails("statistics.test_neighbours:test_a_persons_rounding_is_clipped_away")


@pytest.mark.parametrize("case", ["PrivatePCA", "PrivatePCA, wide"])
def test_a_closing_check_with_no_noise_and_no_charge(case, monkeypatch):
    def exact(squares, *args, **kwargs):
        return means.mean_in_box(squares, 0, 1e9).value.sum() / 1e3

    monkeypatch.setattr(closing, "far_count", exact)
    fails(WILD_SUMS, case)


def test_a_check_of_public_rows_that_pays_and_then_reads_the_exact_shares(monkeypatch):
    def exact(sample, public, observed, budget):
        table = transforms.rescaled(sample, public.centre, public.scale)
        shares = counts.bin_shares(table, columns.PUBLIC_EDGES)
        budget.gaussian("public rows check", shares)
        return np.abs(shares.value - public.shares).max(axis=1) < 0.4

    monkeypatch.setattr(columns, "_is_like", exact)
    fails(WILD_SUMS, "PrivatePCA, public rows")


@pytest.mark.parametrize(
    ("bound", "branch"),
    [
        (counts._BetweenEdges, "public rows"),
        (counts.Bins, "ties"),
        (missing._Missing, "wide, gaps"),
    ],
)
def test_a_sensitivity_that_counts_one_column(bound, branch, monkeypatch):
    diameter = bound.diameter
    monkeypatch.setattr(bound, "diameter", lambda self, d: diameter(self, 1))
    fails(REPLACED_ROW, branch, monkeypatch)


def test_second_moments_that_clip_each_row_and_not_the_person(monkeypatch):
    monkeypatch.setattr(moments, "_frobenius", lambda vectors, starts: np.ones(len(starts)))
    fails(HEAVY_PERSON, "gaps", monkeypatch)


def test_a_warning_of_trimmed_weights_from_the_exact_value(monkeypatch):
    def exact(capped, budget):
        excess = means.mean_in_box(transforms.exponentials(capped.log_weights()), 0, 99)
        budget.part(0.02).gaussian("trimmed weight", excess)
        return Noisy(excess.value[0], 0.3)

    monkeypatch.setattr(weights, "_excess", exact)
    fails(WILD_SUMS, "GDPPCA, weights")


@pytest.mark.parametrize(
    ("estimator", "d"), [(PrivatePCA(), 17), (GDPPCA(n_rounds=2), 17), (PrivatePCA(2), 260)]
)
def test_a_product_of_all_rows_at_once(estimator, d, monkeypatch):
    monkeypatch.setattr(Rows, "product", staticmethod(np.matmul))
    name = "test_a_persons_rows_are_mapped_to_the_same_bits_alone_as_among_others"
    fails(f"statistics.test_rounding:{name}", estimator, d, monkeypatch)


def test_a_transform_that_changes_its_chunk(monkeypatch):
    def in_place(rows, centre=0.0, scale=1.0):
        return rows.map_cells(lambda x: np.divide(np.subtract(x, centre, out=x), scale, out=x))

    monkeypatch.setattr(transforms, "rescaled", in_place)
    with pytest.raises(ValueError, match="read-only"):
        fails(
            "guarantee.test_layers:test_only_audited_code_runs_on_rows", "PrivatePCA", monkeypatch
        )


def test_a_mechanism_that_runs_its_own_function_on_rows(monkeypatch):
    monkeypatch.setattr(transforms, "powers", lambda rows, _: rows.map_cells(lambda x: x * x))
    fails(
        "guarantee.test_layers:test_only_audited_code_runs_on_rows",
        "PrivateStandardScaler",
        monkeypatch,
    )


def test_a_pipeline_step_that_centres_its_output_at_the_exact_mean(monkeypatch):
    through, audit = transforms.through, importlib.import_module("tests.guarantee.test_audit")

    def centred(rows, levels, function, *args, **kwargs):
        return through(rows, levels, lambda x: function(x) - function(x).mean(0), *args, **kwargs)

    def one_pair(case, given, fitted):
        yield [given, given | {"X": np.vstack([[1e9, 0], given["X"][1:]])}]

    monkeypatch.setattr(transforms, "through", centred)
    monkeypatch.setattr(audit, "neighbourhoods", one_pair)
    moved = [moved for _, moved in audit.audited.__wrapped__("search, pipeline").values()]
    assert max(moved) > 10
