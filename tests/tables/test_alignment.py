"""Ids, weights, labels and the index stay with their rows, or the fit is refused."""

import contextlib
import math
import warnings

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

from skdppca import (
    BudgetAccountant,
    PrivacyWarning,
    PrivatePCA,
    PrivateScoreHistogram,
    PrivateStandardScaler,
    UtilityWarning,
)
from skdppca._tables import Reading, open_table
from skdppca._tables.dask_rows import DaskRows
from tests.support.estimators import assert_same_fit

N, PERSONS, COLUMNS = 3000, 1000, ["own_id", "own_weight", "x"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Twelve files. Each row repeats its id and weight, and has columns that no fit reads."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("parquet")
    ids, weights = rng.permutation(N) % PERSONS, rng.integers(1, 5, N) * 1.0
    frame = pd.DataFrame(rng.normal(size=(N, 9)), columns=list("xabcdefgh")).assign(
        id=ids, own_id=ids * 1.0, weight=weights, own_weight=weights, tie=rng.integers(9, size=N)
    )
    dd.from_pandas(frame, npartitions=12).to_parquet(folder)
    return folder


@pytest.fixture(autouse=True)
def _locally(monkeypatch):
    # As for a large table, which is read again for each pass.
    monkeypatch.setattr(DaskRows, "kept_if_small", lambda rows: rows)
    with dask.config.set({"scheduler": "synchronous", "dataframe.shuffle.method": "tasks"}):
        yield


@pytest.fixture(params=["threads", pytest.param("distributed", marks=pytest.mark.processes)])
def _scheduler(request, _locally):
    chosen = request.param if request.param == "threads" else request.getfixturevalue("client")
    method = "disk" if request.param == "threads" else "p2p"
    with dask.config.set({"scheduler": chosen, "dataframe.shuffle.method": method}):
        yield


def joined(d, **options):
    other = pd.DataFrame({"id": np.arange(PERSONS)[::-1], "region": np.arange(PERSONS) % 7})
    return d.merge(dd.from_pandas(other, npartitions=5), on="id", **options)


REORDERINGS = {
    "join": lambda d: joined(d, broadcast=False),
    "join by tasks": lambda d: joined(d, broadcast=False, shuffle_method="tasks"),
    "broadcast join": lambda d: joined(d, broadcast=True),
    "shuffle": lambda d: d.shuffle("tie"),
    "sort with ties": lambda d: d.sort_values("tie"),
    "drop_duplicates": lambda d: d.drop_duplicates(["id", "weight"]),
    "group-by": lambda d: d.groupby(["id", "weight"]).mean(split_out=4).reset_index(),
    "sample": lambda d: d.sample(frac=1.0, random_state=0),
}
each_reordering = pytest.mark.parametrize("query", REORDERINGS.values(), ids=REORDERINGS)


def assert_each_row_has_its_own(X, d):
    """On every pass, a person's rows hold one id, and share the person's weight as they say."""
    table = open_table(X, {"persons": d["id"], "weights": d["weight"]}, Reading())
    assert table.layout.n == PERSONS

    def faults(chunk):
        ids, weights = chunk.values[:, 0], chunk.values[:, 1] / chunk.weights
        firsts = chunk.starts.repeat(np.diff(chunk.starts, append=len(ids)))
        return np.sum((ids != ids[firsts]) | ~np.isclose(weights, weights[firsts]))

    rows = table.rows.arranged(table.persons)
    assert [rows.sum(faults) for _ in range(2)] == [0, 0]


@pytest.mark.usefixtures("_scheduler")
@each_reordering
def test_ids_and_weights_stay_with_their_rows(query, folder):
    d = query(dd.read_parquet(folder))
    assert_each_row_has_its_own(d[COLUMNS], d)


@pytest.mark.usefixtures("_scheduler")
def test_also_after_a_step_of_a_pipeline_or_once_persisted(folder):
    d = REORDERINGS["join by tasks"](dd.read_parquet(folder))
    idle = PrivateStandardScaler(with_mean=False, with_std=False).fit(d[COLUMNS])
    assert_each_row_has_its_own(idle.transform(d[COLUMNS]), d)
    d = REORDERINGS["shuffle"](dd.read_parquet(folder)).persist()
    assert_each_row_has_its_own(d[COLUMNS], d.compute())
    assert_each_row_has_its_own(d[COLUMNS].to_dask_array(), d)


@pytest.mark.usefixtures("_scheduler")
@each_reordering
def test_a_persisted_frame_takes_ids_in_memory_until_it_is_reordered(query, folder):
    d = query(dd.read_parquet(folder)).persist()
    beside = {name: d[name].compute() for name in ("id", "weight")}
    assert_each_row_has_its_own(d[COLUMNS], beside)
    assert_each_row_has_its_own(d[COLUMNS].to_dask_array(), beside)
    for again in d.shuffle("x"), d.sample(frac=1.0), joined(d, broadcast=True):
        for X in again[COLUMNS], again[COLUMNS].to_dask_array():
            with pytest.raises(ValueError, match="cannot be matched"):
                open_table(X, {"persons": beside["id"]}, Reading())


@pytest.mark.usefixtures("_scheduler")
def test_two_columns_of_ids_stay_with_their_rows(folder):
    d = REORDERINGS["join"](dd.read_parquet(folder))
    d = d.assign(home=d["id"] // 4, member=(d["id"] % 4).astype(str))
    assert_each_row_has_its_own(d[COLUMNS], {"id": d[["home", "member"]], "weight": d["weight"]})


def test_a_joined_frame_gives_the_answer_of_pandas(folder):
    d = REORDERINGS["join by tasks"](dd.read_parquet(folder))

    def fitted(d, eps):
        steps = PrivateStandardScaler(eps, random_state=0), PrivatePCA(2, eps=eps, random_state=1)
        names = "privatestandardscaler", "privatepca"
        given = {f"{name}__persons": d["id"] for name in names}
        given |= {f"{name}__weights": d["weight"] ** 2 for name in names}
        return make_pipeline(*steps).fit(d[COLUMNS], **given)

    frame = d.compute()
    for ours, theirs in zip(fitted(d, math.inf), fitted(frame, math.inf), strict=True):
        np.testing.assert_allclose(ours.mean_, theirs.mean_, atol=1e-9)
    np.testing.assert_allclose(ours.components_, theirs.components_, atol=1e-9)
    np.testing.assert_allclose(fitted(d, 10)[0].mean_[1], fitted(frame, math.inf)[0].mean_[1], 0.05)


@pytest.mark.usefixtures("_scheduler")
def test_labels_and_the_index_stay_with_their_rows(folder):
    d = dd.read_parquet(folder).shuffle("tie")
    histogram = PrivateScoreHistogram(math.inf, bins=(1, 2), frame=[(0, N), (0, 5)], groups=[1, 4])
    counts = histogram.fit(d[COLUMNS], d["weight"]).counts_[:, 0]
    assert (counts > 0).tolist() == [[True, False], [False, True]]
    frame = dd.read_parquet(folder).compute()
    pca = PrivatePCA(2).set_output(transform="pandas").fit(frame[COLUMNS])
    pd.testing.assert_frame_equal(
        pca.transform(d[COLUMNS]).sort_index(), pca.transform(frame[COLUMNS])
    )


@pytest.mark.usefixtures("_scheduler")
@each_reordering
def test_what_cannot_be_aligned_spends_nothing(query, folder):
    source, accountant = dd.read_parquet(folder), BudgetAccountant(9, 1e-6)
    d = query(source)
    for X, given in [
        (d[COLUMNS], {"persons": np.arange(N)}),
        (d[COLUMNS], {"weights": source["weight"]}),
        (np.zeros((N, 2)), {"persons": d["id"]}),
        (source[COLUMNS], {"persons": d["id"]}),
    ]:
        with pytest.raises(ValueError, match=r"cannot be matched.*d\.persist\(\)"):
            PrivatePCA(accountant=accountant).fit(X, **given)
    assert len(accountant) == 0


def test_a_source_that_changes_its_order_spends_nothing(X):
    rng, accountant = np.random.default_rng(0), BudgetAccountant(9, 1e-6)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(id=np.arange(len(X)) // 2)
    query = dask.delayed(lambda: frame.iloc[rng.permutation(len(frame))])
    d = dd.from_delayed([query()], meta=frame[:0])
    with pytest.raises(ValueError, match="another order"):
        PrivatePCA(accountant=accountant).fit(d[list("abcd")], persons=d["id"])
    assert len(accountant) == 0


def test_arrays_are_matched_by_position_however_they_are_cut(X):
    order, ids = np.random.default_rng(0).permutation(len(X)), np.arange(len(X)) // 3
    table = da.from_array(np.column_stack([X, ids]), (2700, 3))[order]
    fits = [
        PrivatePCA(random_state=0).fit(table[:, :4].rechunk(1900), persons=persons)
        for persons in (ids[order], table[:, 4], table[:, 4:])
    ]
    assert_same_fit(fits[0], fits[1])
    assert_same_fit(fits[0], fits[2])


@pytest.mark.parametrize("wrap", [lambda X: X, lambda X: dd.from_pandas(X, npartitions=2)])
@pytest.mark.parametrize(
    ("name", "kind"), [("persons", PrivacyWarning), ("weights", UtilityWarning)]
)
def test_a_series_in_another_order_is_matched_by_position_and_warned_of(wrap, name, kind, X):
    frame, column = wrap(pd.DataFrame(X)), pd.Series(np.arange(len(X)) // 2 + 5000)

    def fit(column, warns):
        expecting = pytest.warns(kind, match=f"index of {name}.*position")
        with warnings.catch_warnings(), expecting if warns else contextlib.nullcontext():
            warnings.filterwarnings("always" if warns else "error", "The index")
            return PrivateStandardScaler(random_state=0).fit(frame, **{name: column})

    assert_same_fit(fit(column[::-1], True), fit(column[::-1].to_numpy(), False))
    fit(column, False)
    fit(column.set_axis(column.index + 1), False)
