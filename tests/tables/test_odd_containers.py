"""Containers and arguments that scikit-learn's users bring along."""

import math

import dask.array as da
import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from skdppca import (
    GDPPCA,
    PrivateOneHotEncoder,
    PrivatePCA,
    PrivateScoreHistogram,
    PrivateStandardScaler,
    UtilityWarning,
)
from skdppca.baselines import ExponentialPCA, InputPerturbationPCA
from skdppca.plot import ScreeDisplay
from tests.support.estimators import TRANSFORMERS, assert_same_fit, configured, each

ON_DASK = [each for each in TRANSFORMERS if not isinstance(each, InputPerturbationPCA)]


@pytest.mark.parametrize(
    "query",
    [
        lambda frame: frame[list("abc")].fillna(0),
        lambda frame: frame[frame.d > 0][list("abc")],
        lambda frame: frame.sort_values("a")[list("abc")],
    ],
    ids=["columns", "filter", "sort"],
)
def test_a_dask_frame_from_parquet(query, tmp_path):
    frame = pd.DataFrame(
        np.random.default_rng(0).normal(size=(3000, 12)), columns=list("abcdefghijkl")
    )
    dd.from_pandas(frame, npartitions=6).to_parquet(tmp_path)
    pca = PrivatePCA(2)
    scores = pca.fit_transform(query(dd.read_parquet(tmp_path)))
    assert isinstance(scores, da.Array)
    np.testing.assert_allclose(scores.compute(), pca.transform(query(frame)))


@each(ON_DASK)
def test_pandas_output_keeps_a_dask_frames_index(estimator, X):
    frame = pd.DataFrame(X[:600], columns=list("abcd"), index=np.arange(600) * 2 + 7)
    fitted = configured(estimator).set_output(transform="pandas").fit(frame)
    pd.testing.assert_frame_equal(
        fitted.transform(dd.from_pandas(frame, npartitions=2)), fitted.transform(frame)
    )


@pytest.mark.parametrize(
    ("kind", "name"),
    [(PrivatePCA, "bounds"), (PrivateStandardScaler, "bounds"), (GDPPCA, "center")],
)
def test_a_series_is_matched_by_name(kind, name, X):
    frame, ends = pd.DataFrame(X, columns=list("abcd")), pd.Series([9.0, 6, 3, 2], list("abcd"))

    def fit(ends):
        return kind(random_state=0, **{name: (-ends, ends) if name == "bounds" else ends}).fit(
            frame
        )

    assert_same_fit(fit(ends.to_numpy()), fit(ends[::-1]))
    with pytest.raises(ValueError, match=r"does not have: \['z'\]"):
        fit(ends.rename({"a": "z"}))


@pytest.mark.parametrize(
    "form", [lambda y: pd.Series(y, dtype="Float32"), lambda y: pl.Series(y, dtype=pl.Float32)]
)
def test_float32_labels(form, X):
    fitted = PrivateScoreHistogram(math.inf, groups=[0.1, 0.2], frame=[(-99, 99)] * 2)
    assert fitted.fit(X, form([0.1, 0.2] * 2500)).counts_.sum(axis=(1, 2)).tolist() == [2500, 2500]


def test_labels_that_one_row_could_make_others_misread(X):
    def counts(y, groups):
        fitted = PrivateScoreHistogram(math.inf, groups=groups, frame=[(-99, 99)] * 2)
        return fitted.fit(X[:4], y).counts_.sum(axis=(1, 2)).tolist()

    text = np.array(["a", np.nan, np.nan, "b"], np.dtypes.StringDType(na_object=np.nan))
    assert counts(text, ["a", "b", None]) == [1, 1, 2]
    assert counts(pd.Series(["a\0x", "a", "a", "a"], dtype=object), ["a"]) == [3]
    parts = [pd.Series([2**53, 2**53]), pd.Series([2**53, np.nan])]
    with pytest.raises(ValueError, match="declared as int64"):
        counts(
            dd.from_map(lambda part: part, parts, meta=parts[0], enforce_metadata=False), [2**53]
        )


def test_the_scaler_takes_copy_and_keeps_sparse_containers_sparse(X):
    X = X * (X > 1)
    scaler = PrivateStandardScaler(with_mean=False, copy=False, random_state=0).fit(X)
    expected = scaler.transform(X, copy=True)
    frame = scaler.transform(pd.DataFrame(X).astype(pd.SparseDtype(float, 0)))
    lazy = scaler.transform(da.from_array(X, (2000, 4)).map_blocks(sparse.csr_matrix)).compute()
    for output in frame, lazy:
        np.testing.assert_allclose(output.toarray(), expected)


def test_a_constant_column_with_bounds_keeps_its_unit(X):
    assert (
        PrivateStandardScaler(math.inf, bounds=(-30, 77)).fit(X * [1, 0, 1, 1] + 0.1).scale_[1] == 1
    )


def test_a_warning_names_few_columns():
    with pytest.warns(UtilityWarning, match=r"\] and [\d,]+ more") as caught:
        PrivateStandardScaler(0.01).fit(np.zeros((20, 5000)))
    assert max(len(str(each.message)) for each in caught) < 400


def test_the_exponential_mechanism_states_its_limit():
    with pytest.raises(ValueError, match="limit"):
        ExponentialPCA().fit(np.zeros((1000, 1000)))


def test_no_variance_is_left_beyond_the_rows():
    X = np.random.default_rng(0).normal(size=(3, 100))
    assert GDPPCA(math.inf, g="identity", n_components=3).fit(X).noise_variance_ == 0


def test_a_scree_takes_matplotlibs_options_and_leaves_other_artists_their_legend(X):
    ax = plt.subplots()[1]
    ax.bar([1], [1])
    ax.plot([1, 2], label="exact")
    display = ScreeDisplay.from_estimator(GDPPCA().fit(X), ax, c="red", ms=9, label="private")
    assert (display.line_.get_color(), display.line_.get_markersize()) == ("red", 9)
    display.plot(ax, fmt="s--")
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["exact", "private"]


@pytest.mark.parametrize("kind", [int, str])
@pytest.mark.parametrize(
    "wrap",
    [
        pa.table,
        pa.record_batch,
        lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    ],
)
def test_a_null_in_an_arrow_dictionary_is_a_gap(kind, wrap):
    column = pa.array([kind(5), None, None, kind(2)]).dictionary_encode()
    scaler = PrivateStandardScaler(np.inf, with_std=False)
    np.testing.assert_array_equal(
        scaler.fit_transform(wrap({"a": column}))[:, 0], [1.5, np.nan, np.nan, -1.5]
    )


def test_a_null_in_a_record_batch_changes_no_other_level():
    batch = pa.record_batch({"a": [2**53 + 1] * 3 + [None]})
    assert PrivateOneHotEncoder(np.inf).fit(batch).categories_[0].tolist() == [2**53 + 1, None]
