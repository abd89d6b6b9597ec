import math
import os
import signal
import uuid

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.pipeline import make_pipeline

from skdppca import GDPPCA, BudgetAccountant, PrivatePCA, PrivateScree, PrivateStandardScaler
from skdppca._analysis.locating import MAGNITUDE_EDGES
from skdppca._mechanisms.robust import directions
from skdppca._tables import Reading, dask_parts, dask_rows, open_table
from skdppca._tables.persons import Persons
from skdppca.datasets import make_spiked
from skdppca.metrics import sin_theta
from tests.support.estimators import SEARCH, VARIANCES, assert_same_fit, configured, each
from tests.support.tap import tapped


@pytest.fixture
def _locally():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(autouse=True)
def _as_if_large(request, monkeypatch):
    """A small table would be read once and kept."""
    if "reads" not in request.fixturenames:
        monkeypatch.setattr(dask_rows.DaskRows, "kept_if_small", lambda rows: rows)


def rows_of(table):
    return open_table(table, {}, Reading()).rows


@pytest.mark.processes
def test_a_table_sorted_by_cluster(client, monkeypatch):
    X, truth = make_spiked(400_000, 10, random_state=0)
    X = X[np.argsort(X @ truth[0] > 0, kind="stable")]
    table = da.from_array(X, chunks=(40_000, 6)).persist()
    returned, total = [], dask_rows.DaskRows._total
    monkeypatch.setattr(
        dask_rows.DaskRows, "_total", lambda *args: returned.append(total(*args)) or returned[-1]
    )
    pca = GDPPCA(n_components=2, verbose=1, random_state=0).fit(table)
    assert sin_theta(pca.components_, truth) < 0.03
    np.testing.assert_allclose(pca.explained_variance_, [10, 5], rtol=0.03)
    # No rows come back. The largest sum is the first histogram of each column.
    assert max(result.size for result in returned) == 10 * (len(MAGNITUDE_EDGES) + 1)


@pytest.mark.usually
@pytest.mark.processes
def test_a_pipeline_on_a_dataframe(client, X):
    frame = pd.DataFrame(X + 50, columns=list("abcd")).round().astype({"a": "Int64"})
    table = dd.from_pandas(frame, npartitions=3)
    pipeline = make_pipeline(PrivateStandardScaler(4), PrivateScree(4, directions="identity"))
    scores = pipeline.fit_transform(table)
    assert isinstance(scores, da.Array)
    assert list(pipeline.feature_names_in_) == list("abcd")
    np.testing.assert_allclose(scores.compute(), pipeline.transform(frame))
    np.testing.assert_allclose(pipeline[1].explained_variance_, 1, atol=0.15)
    assert pipeline.score(table) == pytest.approx(pipeline.score(frame))


@pytest.mark.processes
def test_a_worker_killed_in_mid_fit_changes_nothing(client, tmp_path, monkeypatch):
    X, _ = make_spiked(30_000, 5, random_state=0)
    trigger = tmp_path / "trigger"

    def die_once(block):
        try:
            trigger.rename(tmp_path / uuid.uuid4().hex)
        except FileNotFoundError:
            return block
        os.kill(os.getpid(), signal.SIGKILL)

    table = da.from_array(X, chunks=(6000, -1))
    expected = GDPPCA(random_state=0).fit(table)

    def kendall_after_arming(rows, *args):
        trigger.touch()
        return kendall(rows.map(die_once, rows.d), *args)

    kendall, accountant = directions.kendall, BudgetAccountant(2, 1e-6)
    monkeypatch.setattr(directions, "kendall", kendall_after_arming)
    with tapped() as calls:
        fitted = GDPPCA(accountant=accountant, random_state=0).fit(table)
    assert not trigger.exists()
    assert_same_fit(expected, fitted)
    assert (len(accountant), [call.name for call in calls].count("directions")) == (1, 1)


@pytest.mark.usefixtures("_locally")
@each(
    [
        GDPPCA(g="wins"),
        PrivateScree(method="huber"),
        PrivateScree(method="pmwm", split_mode=True),
        SEARCH,
    ]
)
def test_methods_on_ragged_chunks(estimator, X):
    table = da.from_array(np.tile(X, (2, 1)) + 1e6, chunks=((1, 0, 3000, 4000, 2998, 1), 4))
    fitted = configured(estimator, eps=4.0).fit(table)
    variances = getattr(fitted, "best_estimator_", fitted).explained_variance_
    np.testing.assert_allclose(variances, VARIANCES, rtol=0.15)


@pytest.mark.usefixtures("_locally")
@each([GDPPCA(g="identity"), GDPPCA(block_size=None), PrivateStandardScaler()])
def test_noiseless_fits_match_those_in_memory(estimator, X):
    estimator, X = configured(estimator, eps=math.inf), np.vstack([X, X + 1])
    in_memory = configured(estimator).fit(X)
    assert_same_fit(in_memory, estimator.fit(da.from_array(X, chunks=(1500, 3))), rtol=1e-9)


@pytest.mark.usefixtures("_locally")
def test_the_shuffle_is_a_uniform_permutation(monkeypatch):
    monkeypatch.setattr(dask_rows, "_FEWEST_PERSONS", 1)
    monkeypatch.setattr(dask_parts, "_FAN", 2)
    rows = rows_of(da.arange(12.0, chunks=2)[:, None])
    places = np.zeros((12, 12))
    for seed in range(100):
        parts = rows.shuffled(np.random.default_rng(seed)).parts
        order = np.vstack(dask.compute(*(part.persons.table for part in parts))).ravel().astype(int)
        places[order, np.arange(12)] += 1
    assert (places.sum(axis=1) == 100).all()
    assert stats.chisquare(places.ravel()).pvalue > 1e-6


def test_partition_lengths_do_not_shape_the_shuffle():
    def pile_sizes(chunks):
        rows = rows_of(da.zeros((10_000, 1), chunks=(chunks, 1)))
        shuffles = (rows.shuffled(np.random.default_rng(seed)) for seed in range(100))
        return np.array([[part.n for part in shuffled.parts] for shuffled in shuffles])

    first, second = pile_sizes((5000, 2501, 2499)), pile_sizes((1, 9999))
    assert first.shape == second.shape
    assert stats.ks_2samp(first[:, 0], second[:, 0]).pvalue > 1e-6


@pytest.mark.usefixtures("_locally")
def test_transform_is_lazy_and_bad_input_spends_nothing(X):
    pca = GDPPCA(n_components=2, accountant=BudgetAccountant(5, 1e-6)).fit(X)
    X[-1, 2] = np.nan
    table = da.from_array(X.astype("float32"), chunks=(1000, 2))
    scores = pca.transform(table)
    assert (scores.shape, scores.dtype) == ((5000, 2), "float32")
    text = dd.from_pandas(pd.DataFrame({"a": [1, 2], "b": ["x", "y"]}))
    for use, cause in [
        (scores.compute, "NaN"),
        (lambda: pca.fit(table), r"NaN.*\[2\]"),
        (lambda: pca.fit(table[:1]), "1 sample"),
        (lambda: pca.fit(text), "text.*'b'"),
    ]:
        with pytest.raises(ValueError, match=cause):
            use()
    assert len(pca.accountant) == 1


@pytest.mark.parametrize(("n", "reads"), [(30_000, 2), (250_000, 4)])
def test_how_often_a_frame_is_read(n, reads, rng):
    calls, X = [], rng.normal(size=(n, 20))

    def read(part):
        calls.append(1)
        return pd.DataFrame(part)

    frame = dd.from_delayed([dask.delayed(read)(x) for x in np.split(X, 5)], pd.DataFrame(X[:0]))
    with dask.config.set(scheduler="synchronous"):
        pca = PrivatePCA(20).fit(frame)
    assert len(calls) == 5 * reads
    np.testing.assert_allclose(pca.explained_variance_, 1, atol=0.25)


def test_persons_with_many_rows_are_not_kept_in_memory():
    """Few persons can hold a table of any size."""
    table = da.zeros((1000, 2), chunks=250)
    plain = open_table(table, {}, Reading()).rows
    by_person = plain.arranged(Persons.of(None, 1000, np.arange(1000) // 100, None))
    assert plain.sample_if_cheaper(5, np.random.default_rng()).n == 5
    assert by_person.sample_if_cheaper(5, np.random.default_rng()) is by_person
