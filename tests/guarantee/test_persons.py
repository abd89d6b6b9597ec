"""A person's rows, however many and however heavy, reach a fit only through bounded statistics."""

import pickle

import dask
import dask.array as da
import numpy as np
import pytest

from skdppca import GDPPCA, BudgetAccountant, PrivateScoreHistogram, privacy_spent
from tests.support.estimators import BY_PERSON, configured, each
from tests.support.replay import VARIANTS, assert_neighbours, fit_and_listen

PERSONS = 500
GROUPED = PrivateScoreHistogram(groups=[0, 1])
CASES = [*BY_PERSON, *(each for each in VARIANTS if "baselines" not in each.__module__), GROUPED]


def panel(X):
    rng = np.random.default_rng(0)
    persons = rng.permutation(np.arange(PERSONS).repeat(rng.integers(1, 6, PERSONS)))
    return X[: len(persons)], persons, rng.lognormal(size=len(persons))


def replaced(table, rows, weight):
    """Person 7 has these rows instead, at the end of the table."""
    X, persons, weights = (column[table[1] != 7] for column in table)
    return (
        np.vstack([X, rows]),
        np.r_[persons, [7] * len(rows)],
        np.r_[weights, [weight] * len(rows)],
    )


def hostile(table):
    wild = np.random.default_rng(1).choice([-1e308, -40, 0, 1e-300, 40, 1e9], (3000, 4))
    yield replaced(table, wild, 1.0)
    yield replaced(table, np.tile([0, 40, 0, 0], (5000, 1)), 1e308)
    yield replaced(table, [[40, 0, 0, 0]], 1e300)
    yield replaced(table, [[1e308] * 4], 0.0)


def listen(estimator, table, weighted, replay=None, wrap=np.asarray):
    X, persons, weights = table
    given = {"y": X[:, 2] > 0, "persons": persons, "weights": weights if weighted else None}
    return fit_and_listen(estimator, wrap(X), replay, **given)


@each(CASES)
@pytest.mark.parametrize("weighted", [False, True])
def test_a_replaced_person(estimator, weighted, X):
    table = panel(X)
    run = listen(estimator, table, weighted)
    assert (run.fitted.privacy_.unit, run.fitted._fit.layout.n) == ("person", PERSONS)
    for neighbour in hostile(table):
        other = listen(estimator, neighbour, weighted, run.calls)
        assert_neighbours(run, other)
        assert pickle.dumps(other.fitted._fit) == pickle.dumps(run.fitted._fit)


@each(CASES)
def test_a_replaced_weight(estimator, X):
    X, weights = X[:800], np.resize([1.0, 0, 9], 800)
    run = fit_and_listen(estimator, X, y=X[:, 2] > 0, weights=weights)
    assert run.fitted.privacy_.unit == "row"
    for weight, row in (1e300, [0, -40, 0, 0]), (0, [1e308] * 4), (1e-320, X[0]):
        table, changed = np.vstack([row, X[1:]]), np.r_[weight, weights[1:]]
        other = fit_and_listen(estimator, table, run.calls, y=table[:, 2] > 0, weights=changed)
        assert_neighbours(run, other)


@each([GDPPCA(), GDPPCA(block_size=16), GROUPED])
def test_a_person_spread_over_dask_partitions(estimator, X):
    def wrap(table):
        return da.from_array(table, chunks=(-(-len(table) // 3), -1))

    table = panel(X)
    with dask.config.set(scheduler="synchronous"):
        run = listen(estimator, table, True, wrap=wrap)
        for neighbour in hostile(table):
            assert_neighbours(run, listen(estimator, neighbour, True, run.calls, wrap))


@each(BY_PERSON)
def test_no_id_is_kept(estimator, X):
    X, persons, weights = panel(X)
    ids = [f"patient-{person}" for person in persons]
    assert b"patient" not in pickle.dumps(
        configured(estimator).fit(X, persons=ids, weights=weights)
    )


def test_a_progress_bar_does_not_count_rows(capsys):
    totals = []
    for rows in 1, 60_000:
        persons = np.r_[np.arange(50), [0] * rows]
        GDPPCA(verbose=1, center=False).fit(np.zeros((len(persons), 100)), persons=persons)
        totals.append({part.split(" ")[0] for part in capsys.readouterr().err.split("| ")})
    assert "1/1" in totals[0]
    assert {t for t in totals[0] if "/" in t} == {t for t in totals[1] if "/" in t}


@pytest.mark.parametrize("on_disk", [False, True])
def test_an_accountant_of_persons_refuses_a_fit_of_rows(on_disk, X, tmp_path):
    path, persons = tmp_path / "ledger" if on_disk else None, np.arange(len(X)) // 2
    accountant = BudgetAccountant(3, 1e-6, path, unit="person")
    pca = GDPPCA(accountant=accountant)
    with pytest.raises(ValueError, match="without persons"):
        pca.fit(X, weights=np.ones(len(X)))
    assert len(accountant) == 0
    assert privacy_spent(pca.fit(X, persons=persons)).unit == accountant.spent().unit == "person"
    if on_disk:
        assert len(BudgetAccountant(3, 1e-6, path, unit="person")) == 1
        with pytest.raises(ValueError, match="has unit='person'"):
            BudgetAccountant(3, 1e-6, path)
    by_row = BudgetAccountant(3, 1e-6)
    pca.set_params(accountant=by_row).fit(X, persons=persons)
    assert (len(by_row), by_row.spent().unit) == (1, "row")
