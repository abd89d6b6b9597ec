"""What a table's container and dtypes say: its index, its fill values, or that it is no table."""

import math
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from skdppca import (
    GDPPCA,
    BudgetAccountant,
    PrivateCovariance,
    PrivateImputer,
    PrivateKMeans,
    PrivateLinearRegression,
    PrivateOneHotEncoder,
    PrivatePCA,
    PrivateQuantileTransformer,
    PrivateStandardScaler,
)
from tests.support.estimators import SEARCH, assert_same_fit, configured, each

WITH_GAPS = [
    *(PrivatePCA(2), PrivateCovariance(), PrivateLinearRegression()),
    *(PrivateStandardScaler(), PrivateImputer(), PrivateQuantileTransformer()),
]
ALL = [*WITH_GAPS, GDPPCA(), PrivateOneHotEncoder(), PrivateKMeans(2), SEARCH]


@pytest.fixture
def frame(X):
    return pd.DataFrame(X[:600], columns=list("abcd"))


@each(ALL)
def test_bad_tables_spend_nothing(estimator, frame):
    accountant = BudgetAccountant(9, 1e-6)
    columns = [frame[name].to_numpy() for name in frame]
    for table, cause in [
        (frame.set_axis(list("abca"), axis=1), r"more than one column named \['a'\]"),
        (frame.set_axis([7, 7, 8, 9], axis=1), r"more than one column named \[7\]"),
        (dd.from_pandas(frame, npartitions=2)[["a", "a"]], "more than one column named"),
        (pa.table(columns, names=list("abca")), "unique column names"),
        ("survey.csv", "not a path.*read_csv.*read_parquet"),
        (Path("survey.parquet"), "not a path.*read_csv.*read_parquet"),
        (pl.from_pandas(frame).lazy(), r"collect\(\)"),
    ]:
        with pytest.raises(ValueError, match=cause):
            configured(estimator, accountant=accountant).fit(table, columns[0])
    assert len(accountant) == 0


def test_the_advice_for_a_duckdb_relation_works(frame):
    relation = pytest.importorskip("duckdb").from_df(frame)
    pca = PrivatePCA(2, random_state=0).fit(frame)
    for method in pca.fit, pca.transform:
        with pytest.raises(ValueError, match=r"DuckDB.*to_arrow_table\(\).*read_parquet"):
            method(relation)
    np.testing.assert_allclose(pca.transform(relation.to_arrow_table()), pca.transform(frame))


@each(ALL)
def test_a_pandas_index_in_arrow_is_no_column(estimator, frame):
    sampled = frame.sample(500, random_state=0)
    fitted = configured(estimator).fit(pa.Table.from_pandas(sampled), sampled["a"].to_numpy())
    assert fitted.feature_names_in_.tolist() == list("abcd")


@pytest.mark.parametrize("name", [None, "id"])
@pytest.mark.parametrize("convert", [pa.Table.from_pandas, pa.RecordBatch.from_pandas])
def test_an_index_in_arrow_is_the_index_of_the_output(convert, name, frame):
    sampled = frame.sample(500, random_state=0).rename_axis(name)
    pca = PrivatePCA(2, public_rows=convert(sampled[:50].copy()), random_state=0)
    scores = pca.set_output(transform="pandas").fit_transform(convert(sampled))
    pd.testing.assert_frame_equal(scores, pca.fit_transform(sampled))


def test_a_pandas_index_in_polars_is_no_column(frame):
    sampled = frame.sample(500, random_state=0)
    table = pl.from_arrow(pa.Table.from_pandas(sampled))
    assert "__index_level_0__" in table.columns
    assert_same_fit(*(PrivatePCA(2, random_state=0).fit(x) for x in (table, sampled)), rtol=1e-9)


@each(WITH_GAPS)
def test_what_a_sparse_frame_leaves_out_is_a_gap(estimator, frame):
    gaps = frame.mask(frame > 1)
    tables = gaps, gaps.astype(pd.SparseDtype(float))
    assert_same_fit(*(configured(estimator).fit(x, frame["a"]) for x in tables), rtol=1e-9)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "dtype", [pd.SparseDtype(float), pd.SparseDtype(int, np.nan), pd.SparseDtype(float, 1.0)]
)
def test_any_fill_value_beside_any_other_column(dtype):
    cells = [3, dtype.fill_value, 5, dtype.fill_value]
    table = pd.DataFrame(
        {"a": pd.arrays.SparseArray(cells, dtype=dtype), "b": pd.array([1, None, 3, 4], "Int64")}
    )
    scaler = PrivateStandardScaler(math.inf, with_mean=False, with_std=False)
    np.testing.assert_array_equal(scaler.fit_transform(table).T, [cells, [1, np.nan, 3, 4]])
    np.testing.assert_array_equal(scaler.fit_transform(table[["a"]]).T, [cells])
