"""Rounding cannot carry a statistic past its sensitivity, however the table is cut."""

from dataclasses import replace

import dask
import dask.array as da
import numpy as np
import pytest

from skdppca import GDPPCA, PrivatePCA, PrivateScree
from skdppca._statistics import bounds, means, transforms
from skdppca._statistics.rounding import allowance
from skdppca._tables import dask_rows
from skdppca._tables.array import ArrayRows
from skdppca._tables.threads import tree_sum
from tests.support.estimators import BY_PERSON, assert_same_fit, configured, each
from tests.support.neighbours import movement
from tests.support.replay import assert_neighbours, fit_and_listen


@pytest.fixture(autouse=True)
def _locally():
    with dask.config.set(scheduler="synchronous"):
        yield


def cancelling_cases(count):
    """Huge rows across a public direction: their scores are rounding error alone."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        direction, across = np.linalg.qr(rng.normal(size=(8, 2)))[0].T
        scree = PrivateScree(method="clipped", clip=1.0, directions=[direction], center=False)
        yield scree, np.tile(across * 3e16, (400, 1))


def test_partition_lengths_move_no_statistic():
    for scree, X in cancelling_cases(6):
        run = fit_and_listen(scree, da.from_array(X, (4, -1)))
        assert_neighbours(run, fit_and_listen(scree, da.from_array(X, (7, -1)), run.calls))


def test_a_person_who_shifts_the_others_rows_does_not_move_their_terms():
    for scree, X in cancelling_cases(40):
        run = fit_and_listen(scree, X, persons=np.arange(400))
        more = np.r_[0, 0, 0, np.arange(400)]
        assert_neighbours(run, fit_and_listen(scree, X[more], run.calls, persons=more))


def by_place(values, matrix):
    """A planted fault: a product that rounds the last rows in another order, as BLAS does."""
    tail = len(values) % 4
    flipped = values[:, ::-1].copy() @ matrix[::-1].copy()
    return np.vstack([(values @ matrix)[: len(values) - tail], flipped[len(values) - tail :]])


def test_a_product_that_depends_on_a_rows_place_is_caught(monkeypatch):
    monkeypatch.setattr(transforms, "row_products", by_place)
    with pytest.raises(AssertionError):
        test_a_person_who_shifts_the_others_rows_does_not_move_their_terms()


@each([GDPPCA(block_size=16), PrivatePCA(2)])
@pytest.mark.parametrize("by_person", [False, True])
def test_a_seeded_fit_does_not_depend_on_the_partitions(estimator, by_person, X, monkeypatch):
    monkeypatch.setattr(dask_rows, "_FEWEST_PERSONS", 1500)
    given = {"persons": np.arange(len(X)) % 3100} if by_person else {}
    first, second = (
        configured(estimator).fit(da.from_array(X, (chunks, -1)), **given)
        for chunks in (5000, (1, 0, 1499, 2000, 1497, 3))
    )
    assert_same_fit(first, second)


@pytest.mark.parametrize("k", [1, 3, 40])
def test_a_rows_scores_do_not_depend_on_the_rows_beside_it(k):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(203, 40))
    pca = PrivatePCA(k, eps=np.inf).fit(X)
    X[rng.random(X.shape) < 0.02] = np.nan
    for method in pca.transform, pca.score_samples:
        assert (method(X) == np.concatenate([method(X[at : at + 1]) for at in range(203)])).all()


def test_without_the_allowance_rounding_passes_the_sensitivity(monkeypatch):
    def largest_movement():
        tables = np.random.default_rng(0).uniform(0.5, 1, (30, 3000, 1))
        return max(
            movement(lambda rows: means.mean_in_box(rows, 0, 1), X, [0], [1]) for X in tables
        )

    assert 1 - 1e-5 < largest_movement() < 1
    monkeypatch.setattr(bounds, "allowance", lambda rows: 0)
    assert largest_movement() > 1


@pytest.mark.parametrize(
    ("n", "d", "least", "most"),
    [(10**3, 10, 0, 1e-7), (10**6, 10, 0, 1e-5), (10**9, 1, 2e-4, 1e-3), (10**14, 10, 20, 30)],
)
def test_the_allowance_is_small_and_keeps_growing_with_n(n, d, least, most):
    assert least < allowance(ArrayRows.of(np.broadcast_to(0.0, (n, d)))) < most


class Additions(int):
    """Counts the most additions that any one term has met."""

    def __add__(self, other):
        return Additions(max(self, other).real + 1)


@pytest.mark.parametrize("count", [1, 63, 64, 65, 4096, 70_001])
def test_a_sum_keeps_its_order_and_its_depth_is_bounded(count):
    assert tree_sum([at] for at in range(count)) == list(range(count))
    assert tree_sum(Additions(0) for _ in range(count)) <= 64 * 3


@pytest.mark.parametrize(
    ("estimator", "d"),
    [*((each, 17) for each in [*BY_PERSON, GDPPCA(n_rounds=2)]), (PrivatePCA(2), 260)],
    ids=str,
)
def test_a_persons_rows_are_mapped_to_the_same_bits_alone_as_among_others(
    estimator, d, monkeypatch
):
    rng, checked = np.random.default_rng(0), []
    X = (
        rng.normal(size=(3000, d))
        * np.geomspace(30, 1, d)
        @ np.linalg.qr(rng.normal(size=(d, d)))[0]
    )

    def checking(method):
        def checked_sum(rows, *args):
            # Pairs mix persons, and are taken only where a shuffle has fixed their places.
            if rows.places_vary and rows.n > 9 and len(rows.chunk(0, 1).values):
                together, alone = rows.chunk(0, 9), [rows.chunk(at, at + 1) for at in range(9)]
                checked.append(together.values)
                if isinstance(together.values, np.ndarray):
                    np.testing.assert_array_equal(
                        together.values, np.vstack([x.values for x in alone])
                    )
            return method(rows, *args)

        return checked_sum

    for name in "sum", "sum_over_pairs":
        monkeypatch.setattr(ArrayRows, name, checking(getattr(ArrayRows, name)))
    configured(estimator, eps=5).fit(X, persons=np.r_[np.arange(2000), np.arange(1000) * 2])
    assert checked


def test_a_neighbour_with_another_id_moves_no_sum_past_its_sensitivity():
    """Tied rows are an exact tie only if each is rounded alike, wherever it stands."""
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(2, 17)) * np.geomspace(30, 1, 17))[np.arange(1007) // 1000]
    X[:300] += rng.normal(size=(300, 1)) * 300
    estimator = GDPPCA(n_rounds=2, n_components=2, center=False, scree=None)
    run = fit_and_listen(estimator, X, persons=list(range(1007)))
    assert_neighbours(run, fit_and_listen(estimator, X, run.calls, persons=["0", *range(1, 1007)]))
    other = fit_and_listen(estimator, X, run.calls, persons=[5000, *range(1, 1007)])
    assert_neighbours(run, other)


def test_the_allowance_counts_every_span_where_persons_can_shift():
    rows = ArrayRows.of(np.broadcast_to(0.0, (10**7, 10)))
    assert 50 * allowance(rows) < allowance(replace(rows, places_vary=True)) < 1e-3
