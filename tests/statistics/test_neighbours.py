"""Each sensitivity is reached by a worst-case neighbour, and no hostile one passes it."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from skdppca._results import Subspace, Variances
from skdppca._statistics import (
    baselines,
    counts,
    judging,
    levels,
    means,
    missing,
    moments,
    offsets,
    predicting,
    scatter,
    votes,
)
from skdppca._statistics.signs import Sign, Tabulated, Winsorized, tabulate
from skdppca._statistics.transforms import squared_scores
from skdppca._tables import Weighing
from skdppca._tables.array import ArrayRows
from skdppca._tables.persons import Persons
from tests.support.neighbours import distance, hostile_tables, movement, points

SIGNS = {
    "sph": Sign(),
    "wins": Winsorized(2.0),
    "step": Tabulated.from_values(tabulate(lambda s: 3.0 * (s > 1)), 3.0),
}
AXES, ZERO = np.eye(3), np.zeros(3)


def kendall(sign, block_size):
    return lambda rows: scatter.kendall(rows, sign, block_size, np.random.default_rng(0))


def overflow(values):
    return values * 1e306


def residuals(rows):
    return squared_scores(rows, ZERO, np.array([[0.6, 0.8, 0.0]]), precise=False)


def model_along(axis):
    variances = Variances(np.full(1, 9.0), np.zeros(1), np.ones(1), 1.0, np.array([9.0, 1.0]))
    return Subspace(ZERO, AXES[[axis]], variances)


def with_nan_if_positive(rows):
    return rows.map(lambda x: np.where(x > 0, np.nan, x), 3)


def utility_along_first_axis(rows):
    return baselines.restricted(baselines.quadratic_utility(rows, ZERO, 2.0), AXES[:1])


def group_sums(rows):
    return predicting.group_sums(rows, np.zeros((2, 2)), 2.0)


FAR = 1e3 * AXES[0], 1e3 * AXES[1]
# Each statistic, and the two values of one row that move it most when all others are zero.
STATISTICS = {
    **{
        f"kendall {name} {block_size}": (kendall(sign, block_size), *FAR)
        for name, sign in SIGNS.items()
        for block_size in (None, 2, 7, 140)
    },
    **{
        f"spatial {name}": (lambda rows, sign=sign: scatter.spatial_sign(rows, sign, ZERO), *FAR)
        for name, sign in SIGNS.items()
    },
    "level shares": (lambda rows: levels.level_shares(rows, 1), *FAR),
    "second moment": (lambda rows: moments.second_moment(rows, 5.0), *FAR),
    "spared moment": (lambda rows: moments.second_moment(rows, 5.0, spares_last=True), *FAR),
    "overflowed spared moment": (
        lambda rows: moments.second_moment(rows.map(overflow, 3), 5.0, spares_last=True),
        *FAR,
    ),
    "overflowed moment": (lambda rows: moments.second_moment(rows.map(overflow, 3), 5.0), *FAR),
    "overflowed offset": (
        lambda rows: means.mean_offset(rows.map(overflow, 3), ZERO, 2.0),
        FAR[0],
        -FAR[0],
    ),
    "half octaves": (lambda rows: moments.half_octaves(rows, 2.0, 30), *FAR),
    "unit norms": (
        lambda rows: moments.half_octaves(moments.person_norms(rows), 0.1, 30),
        FAR[0],
        AXES[0],
    ),
    "mean offset": (lambda rows: means.mean_offset(rows, ZERO, 2.0), FAR[0], -FAR[0]),
    "orthant": (lambda rows: means.mean_in_orthant(rows, 9.0, 2.0), *FAR),
    "overflowed orthant": (
        lambda rows: means.mean_in_orthant(rows.map(overflow, 3), np.inf, 2.0),
        *FAR,
    ),
    "votes": (
        lambda rows: votes.score_advantages(
            rows.beside([votes.row_scores(rows, model_along(axis), 1.0) for axis in (0, 1)]), 4.0
        ),
        *FAR,
    ),
    "logistic gradient": (
        lambda rows: predicting.mean_gradient(rows, np.zeros((1, 1)), 2.0),
        np.array([1e3, 1e9, 0]),
        np.array([1e3, -1e9, 1e9]),
    ),
    "logistic gradient of shortened rows": (
        lambda rows: predicting.mean_gradient(rows, np.zeros((1, 1)), 2.0, 4.0),
        np.array([1e3, 1e9, 0]),
        np.array([1e3, -1e9, 1e9]),
    ),
    "softmax gradient": (
        lambda rows: predicting.mean_gradient(rows, np.array([[1e-4, -1e-4]]), 2.0),
        np.array([1e3, 0, 1]),
        np.array([1e3, 1, 0]),
    ),
    "one cluster": (lambda rows: predicting.cluster_sums(rows, AXES[:1], 2.0), FAR[0], -FAR[0]),
    "two clusters": (lambda rows: predicting.cluster_sums(rows, AXES[:2], 2.0), *FAR),
    "one group": (group_sums, [1e3, 0, 1], [-1e3, 0, 1]),
    "two groups": (group_sums, [1e3, 0, 0], [0, 1e3, 1]),
    "overflowed groups": (lambda rows: group_sums(rows.map(overflow, 3)), FAR[0], -FAR[0]),
    "rows": (lambda rows: baselines.clipped_rows(rows, ZERO, 2.0), FAR[0], -FAR[0]),
    "utility": (utility_along_first_axis, *FAR),
    "paired": (lambda rows: baselines.paired_scatter(rows, Sign()), *FAR),
    "gradient": (
        lambda rows: baselines.geodesic_gradient(rows, AXES[:1]),
        [1, 1e-9, 0],
        [1, -1e-9, 0],
    ),
    "cells": (
        lambda rows: counts.cell_counts(
            rows.map(lambda x: x * [1, 1, 0], 3), 1, np.tile([-9, 0, 9], (2, 1))
        ),
        [1, 1, 0],
        [-1, 1, 0],
    ),
    "labels by bins": (
        lambda rows: counts.counts_by_label(rows.columns([0, 1]), 2, np.zeros(1)),
        [1, 1, 0],
        [-1, 0, 0],
    ),
    "verdicts": (
        lambda rows: counts.group_sizes(judging.judged(rows.columns([0, 2]), 2).columns([0]), 3),
        [9, 0, 0],
        [-9, 0, 0],
    ),
    "present": (
        lambda rows: means.total_weight(rows.where(lambda x: x[:, 0] > 0)),
        AXES[0],
        -AXES[0],
    ),
    "cube": (lambda rows: means.mean_in_box(rows, 0, 1), ZERO, np.full(3, 9)),
    "interval": (lambda rows: means.clipped_means(rows, 1.0, -2.0, 5.0)[0], FAR[0], -FAR[0]),
    "column histogram": (
        lambda rows: next(counts.octave_counts(rows, -3, 3)),
        FAR[0],
        ZERO,
    ),
    "residual": (
        lambda rows: means.mean_in_orthant(residuals(rows), 9.0, 2.0),
        [600, 800, 0],
        [0, 0, 1e3],
    ),
    "half-octave shares": (
        lambda rows: counts.bin_shares(rows, counts.half_octave_edges(range(-4, 4))),
        np.ones(3),
        ZERO,
    ),
    "bin shares": (lambda rows: counts.bin_shares(rows, np.array([-0.5, 0.5])), np.ones(3), ZERO),
    "bin shares, own edges": (
        lambda rows: counts.bin_shares(rows, np.array([[-0.5, 0.5], [0.5, 0.5], [0.5, np.inf]])),
        np.ones(3),
        ZERO,
    ),
    "missing": (lambda rows: missing.missing_shares(with_nan_if_positive(rows)), np.ones(3), ZERO),
    "incomplete": (
        lambda rows: missing.incomplete_share(with_nan_if_positive(rows)),
        AXES[0],
        ZERO,
    ),
    "bins": (
        lambda rows: counts.value_counts(rows),
        np.ones(3),
        -np.ones(3),
    ),
}


@pytest.mark.parametrize("name", STATISTICS)
def test_worst_case_reaches_the_sensitivity(name):
    statistic, first, second = STATISTICS[name]
    assert 1 - 1e-5 < movement(statistic, np.zeros((300, 3)), first, second) <= 1


@pytest.mark.parametrize("name", STATISTICS)
@given(X=hostile_tables(), first=points, second=points, beside=st.booleans())
def test_no_neighbour_passes_the_sensitivity(name, X, first, second, beside):
    second = np.nextafter(X[0], 1) if beside else second
    assert movement(STATISTICS[name][0], X, first, second) <= 1


@pytest.mark.parametrize("no_group", [-1, 2, 0.5, 1e300, np.inf, np.nan])
def test_a_row_counts_in_the_group_that_it_names_or_in_none(no_group):
    X = np.array([[1, 0, 0], [1, 1, 1], [5, 101, 1], [3, 3, no_group]])
    sums = predicting.group_sums(ArrayRows.of(X), np.array([[0.0, 0], [5, 1]]), 8.0)
    np.testing.assert_allclose(sums.value, [[1 / 8, 0, 1], [-4 / 8, 1, 2]])


BY_PERSON = [name for name in STATISTICS if name not in ("rows", "paired", "gradient")]


def person_movement(statistic, X, weights, *versions):
    """The same for a person who is each of `versions`, (rows, weights), among others."""
    results = []
    for rows, own in versions:
        table, persons = np.vstack([X, rows]), np.r_[1 + np.arange(len(X)) // 3, [0] * len(rows)]
        units = Persons.of(None, len(table), persons, np.r_[weights, own])
        with np.errstate(all="ignore"):
            results.append(statistic(ArrayRows.of(table).arranged(units)))
    assert results[0].sensitivity == results[1].sensitivity
    return distance(*results)


@pytest.mark.parametrize("name", BY_PERSON)
def test_a_person_with_many_rows_reaches_the_sensitivity_and_no_more(name):
    statistic, first, second = STATISTICS[name]
    many = np.tile(second, (100_000, 1)), np.full(100_000, 1e300)
    moved = person_movement(statistic, np.zeros((900, 3)), np.ones(900), ([first], [7]), many)
    # A weighted block is divided by its size, not by its size less 1.
    assert (0.49 if name.startswith("kendall") else 1 - 1e-5) < moved <= 1


weights = st.sampled_from([0, 1e-320, 0.01, 0.3, 1, 1e300, 1.7e308])
persons = st.lists(st.tuples(points, weights), min_size=1, max_size=3).flatmap(
    lambda rows: st.sampled_from([1, 700]).map(lambda times: tuple(zip(*rows * times, strict=True)))
)


@pytest.mark.parametrize("name", BY_PERSON)
@settings(max_examples=30)
@given(X=hostile_tables(), others=st.lists(weights, min_size=1), first=persons, second=persons)
def test_no_person_passes_the_sensitivity(name, X, others, first, second):
    moved = person_movement(STATISTICS[name][0], X, np.resize(others, len(X)), first, second)
    assert moved <= 1


@pytest.mark.parametrize("block_size", [None, 5, 32])
@pytest.mark.parametrize("mean_weight", [1e-3, 0.2])
def test_weighted_kendall_holds_when_blocks_outweigh_their_floor(block_size, mean_weight):
    """The divisor then follows the person's weight, which moves the other pairs' part too."""
    X = np.resize([ZERO, AXES[2]], (300, 3)).repeat(3, axis=0)

    def statistic(rows):
        return kendall(Sign(), block_size)(rows.weighed(Weighing(mean_weight)))

    moved = [
        person_movement(statistic, X, np.ones(900), ([FAR[0] * 1e6], [w]), ([FAR[1] * 1e6], [1]))
        for w in (0, 0.5, 1)
    ]
    assert 0.75 < max(moved) <= 1


def test_a_persons_rounding_is_clipped_away():
    """Summing 400,000 rows carries the total outside its set, by rounding alone."""
    excess = []
    for n in range(400_000, 400_008):
        units = Persons.of(None, n + 1, np.r_[0, [1] * n], np.r_[0, [1.0] * n])
        excess.append(
            means.total_weight(ArrayRows.of(np.ones((n + 1, 1))).arranged(units)).value - 1
        )
    assert -1e-9 < min(excess) <= max(excess) <= 0


CENTRES = {"near": np.array([0.5, 0, -0.2]), "far": np.array([1e9, 0, -3e12])}


def wide_statistics(centre):
    affine = offsets.Affine(centre, np.array([1, 2, 0.5]))
    view = offsets.View(affine, np.array([[0.6], [0.8], [0]]), np.full(1, 3), np.full(1, 1e-6))
    return {
        "mean": lambda rows: offsets.mean_of_offsets(rows, affine, 2.0),
        "squares": lambda rows: offsets.mean_of_squares(rows, affine, 2.0),
        "cross": lambda rows: offsets.cross_moment(rows, view, 2.0, 0.5, 1e-3),
        "float32": lambda rows: offsets.cross_moment(
            rows, replace(view, quick=True), 2.0, 0.5, 1e-3
        ),
    }


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("name", "first", "second"),
    [("mean", FAR[0], -FAR[0]), ("squares", *FAR), ("cross", [600, 400, 1e3], [600, 400, -1e3])],
)
def test_a_wide_statistic_reaches_its_sensitivity(name, first, second, form):
    tables = (ArrayRows.of(form(np.vstack([row, np.zeros((99, 3))]))) for row in (first, second))
    results = (wide_statistics(ZERO)[name](rows.as_stored()) for rows in tables)
    assert 1 - 1e-4 < distance(*results) <= 1


@pytest.mark.parametrize("name", ["mean", "squares", "cross", "float32"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("centre", CENTRES)
@given(X=hostile_tables(), first=points, second=points, at_centre=st.booleans())
def test_no_neighbour_passes_a_wide_sensitivity(name, form, centre, X, first, second, at_centre):
    """Rows at a far centre make a sparse row's norm, and its products, cancel."""
    shift, results = CENTRES[centre] * at_centre, []
    for row in first, second * [1, np.nan, 1]:
        with np.errstate(all="ignore"):
            rows = ArrayRows.of(form(np.vstack([row, X]) + shift)).as_stored()
            results.append(wide_statistics(CENTRES[centre])[name](rows))
    assert distance(*results) <= 1


@pytest.mark.parametrize("size", [1e-45, 1e-30, 1.0, 1e25, 1e45])
def test_float32_scores_never_hide_part_of_a_residual(size, rng, monkeypatch):
    """For rows near the span of the basis, the residual is a small difference of large squares."""
    basis = np.linalg.qr(rng.normal(size=(400, 16)))[0]
    view = offsets.View(offsets.Affine(np.zeros(400), np.ones(400)), basis, np.ones(16), quick=True)
    X = size * (rng.normal(size=(300, 16)) @ basis.T + 1e-3 * rng.normal(size=(300, 400)))

    def bounded():
        with np.errstate(all="ignore"):
            _, scores, bounds = view.split(X, np.matmul)
        return (np.sum((X - scores @ basis.T) ** 2, axis=1) <= bounds).all()

    assert bounded()
    monkeypatch.setattr(offsets, "float32_slack", lambda d, p: 1e-8)  # that of float64
    assert bounded() == (not 1e-20 < size < 1e30)


def test_entries_that_share_a_cell_are_added_before_the_clip():
    def mean(sign):
        X = sparse.csr_array((np.full(400, sign), np.zeros(400, int), [0, 400, 400]), (2, 3))
        return wide_statistics(ZERO)["mean"](ArrayRows.of(X).as_stored())

    assert 1 - 1e-4 < distance(mean(1.0), mean(-1.0)) <= 1
