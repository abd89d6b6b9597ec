"""The rare branches of the classical fits, for neighbours with gaps, many rows or heavy weights."""

import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from skdppca import PrivateCovariance, PrivatePCA, PrivateQuantileTransformer, PrivateStandardScaler
from skdppca._mechanisms.common import samples
from skdppca._tables.reading import Table
from tests.support.replay import assert_neighbours, fit_and_listen
from tests.support.tap import movement

N, SAMPLED = 2400, 500


def normal(d, *, shift=0.0, gaps=0.0, zeros=0.0):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(N, d)) + rng.normal(size=(N, 1)) + shift) * (rng.random((N, d)) >= zeros)
    return np.where(rng.random((N, d)) < gaps, np.nan, X)


def with_flag_and_text(X):
    columns = {"a": X[:, 0], "flag": X[:, 1] > 0, "listed": np.sign(X[:, 2])}
    return pd.DataFrame(columns | {"text": np.where(X[:, 3] > 9, "rare", "usual")})


# An estimator, its table, the form in which it gets that, and releases that it must make.
BRANCHES = {
    "far": (PrivatePCA(), normal(3, shift=1e8), np.asarray, {"column scales"}),
    "bounds": (PrivatePCA(bounds=(-1, 1)), normal(3), np.asarray, {"cells outside bounds"}),
    "gaps": (PrivateCovariance(), normal(4, gaps=0.3), np.asarray, {"missing pairs"}),
    "zeros": (PrivateStandardScaler(), normal(3, zeros=0.8), sparse.csr_array, {"column tails"}),
    "public rows": (
        PrivatePCA(public_rows=normal(3)[:99] + np.array([0, 0, 99])),
        normal(3),
        np.asarray,
        {"public rows check", "column magnitudes"},
    ),
    "mixed": (
        PrivateCovariance(categories={"listed": [-1, 1]}),
        normal(4),
        with_flag_and_text,
        {"flag shares", "level shares", "levels"},
    ),
    "ties": (
        PrivateQuantileTransformer(),
        np.maximum(normal(2, gaps=0.1), 0.1234567),
        np.asarray,
        {"quantiles", "fullest bins"},
    ),
    "a tie in the search": (
        PrivateStandardScaler(),
        normal(3, gaps=0.1, zeros=0.8) + np.pi,
        np.asarray,
        {"hashed values", "fullest bins"},
    ),
    "long": (PrivatePCA(), normal(3), np.asarray, {"column tails"}),
    "long, gaps": (PrivateStandardScaler(), normal(3, gaps=0.3), np.asarray, {"column tails"}),
    "wide, gaps": (
        PrivatePCA(1),
        normal(100, gaps=0.3),
        np.asarray,
        {"missing cells", "scores clip"},
    ),
    "very wide, sparse, gaps": (
        PrivatePCA(1, standardize=True),
        normal(130, gaps=0.3, zeros=0.5)[:600],
        sparse.csr_array,
        {"missing cells", "centre"},
    ),
}


def take(branch, monkeypatch):
    if "long" in branch:  # Otherwise these would need over 100,000 rows.
        monkeypatch.setattr(samples, "_FEWEST_PEOPLE", SAMPLED * samples.FINEST)
        monkeypatch.setattr(samples, "_FEWEST_NOISES", 0)
        monkeypatch.setattr(samples, "_CHEAP_CELLS", 0)
        monkeypatch.setattr(samples, "COARSE", 2 * samples.FINEST)
    return BRANCHES[branch]


def hostile_rows(d):
    return np.array([[np.nan] * d, [1e308] * d, np.resize([np.nan, -1e9, 0], d)])


@pytest.mark.parametrize("branch", BRANCHES)
def test_a_replaced_row(branch, monkeypatch):
    estimator, X, form, names = take(branch, monkeypatch)
    run = fit_and_listen(estimator, form(X))
    assert names <= {call.name for call in run.calls}
    for row in hostile_rows(X.shape[1]):
        other = fit_and_listen(estimator, form(np.vstack([row, X[1:]])), run.calls)
        assert_neighbours(run, other)
        assert pickle.dumps(other.fitted._fit) == pickle.dumps(run.fitted._fit)


@pytest.mark.parametrize("branch", BRANCHES)
def test_a_replaced_person_with_many_heavy_rows(branch, monkeypatch):
    estimator, X, form, names = take(branch, monkeypatch)
    persons, weights = np.arange(len(X)) * 3 // 4, np.resize([1.0, 0.8], len(X))
    run = fit_and_listen(estimator, form(X), persons=persons, weights=weights)
    assert names <= {call.name for call in run.calls}
    kept, own = persons > 0, np.tile(hostile_rows(X.shape[1]), (300, 1))
    for weight in 1e300, 0.0:
        other = fit_and_listen(
            estimator,
            form(np.vstack([X[kept], own])),
            run.calls,
            persons=np.r_[persons[kept], [0] * len(own)],
            weights=np.r_[weights[kept], [weight] * len(own)],
        )
        assert_neighbours(run, other)


def always_marked(table, *, missing_allowed):
    return table.rows.with_missing()


@pytest.mark.parametrize("branch", BRANCHES)
def test_whether_any_cell_is_missing_changes_no_bit(branch, monkeypatch):
    """Missing cells are marked only if there is one, which a single person can decide."""
    estimator, X, form, _ = take(branch, monkeypatch)
    run, complete = fit_and_listen(estimator, form(X)), form(np.nan_to_num(X))
    unmarked = fit_and_listen(estimator, complete, run.calls)
    monkeypatch.setattr(Table, "checked_rows", always_marked)
    marked = fit_and_listen(estimator, complete, run.calls)
    for call, twin in zip(unmarked.calls, marked.calls, strict=True):
        assert movement(call, twin) == 0, call.name


@pytest.mark.parametrize("d", [12, 70], ids=["dense", "low rank"])
def test_one_gap_in_a_reordered_dask_frame(d):
    def frame(X):
        table = pd.DataFrame(X).add_prefix("x").assign(key=np.arange(len(X))[::-1])
        return dd.from_pandas(table, npartitions=2).set_index("key")

    X = normal(d)[:600]
    with dask.config.set(scheduler="synchronous"):
        run = fit_and_listen(PrivatePCA(1), frame(X))
        assert ("scores clip" in {call.name for call in run.calls}) == (d > 12)
        X[0, 5] = np.nan
        assert_neighbours(run, fit_and_listen(PrivatePCA(1), frame(X), run.calls))
