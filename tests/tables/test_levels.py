"""A cell matches the level that has its value, however either is spelled."""

import datetime
import math
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from skdppca import PrivateCovariance, PrivateLinearRegression, PrivateOneHotEncoder, PrivatePCA
from skdppca._tables.levels import places_among
from tests.support.estimators import assert_same_fit, configured, each

DAYS = [datetime.timedelta(days=1), datetime.timedelta(days=-2, seconds=1.5)]
FORMS = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "arrow": pa.table,
    "dask": lambda frame: dd.from_pandas(frame, npartitions=2),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("cells", "listed"),
    [
        ([1, 2], ["1", "2"]),
        (["1", "02"], [1, 2]),
        ([1.0, 2.5], ["1.0", "2.5"]),
        ([2**53 + 1, 2**53], [str(2**53 + 1), str(2**53)]),
        ([True, False], ["True", "false"]),
        ([" yes", "no\t"], ["yes", "no"]),
        (["yes", "no"], ["yes ", " no"]),
        ([1, 2], pa.array([1, 2])),
        (np.float32([0.1, 0.2]), pa.array([0.1, 0.2], pa.float32())),
        (["a", None], pa.chunked_array([["a", None]])),
        (pd.to_timedelta(DAYS).as_unit("ns"), list(pd.to_timedelta(DAYS))),
        (pd.to_timedelta(DAYS).as_unit("ms"), np.array(DAYS, "m8[ns]")),
        (pd.to_timedelta(DAYS), ["1 days 00:00:00", "-2 days +00:00:01.500000"]),
        ([Decimal("1.50"), Decimal("2.00")], [1.5, 2]),
    ],
)
def test_a_listed_level_matches_cells_of_its_value(cells, listed, form):
    table = FORMS[form](pd.DataFrame({"c": cells}))
    encoded = PrivateOneHotEncoder(categories=[listed]).fit_transform(table)
    assert np.asarray(encoded).tolist() == [[1, 0, 0], [0, 1, 0]]


def test_other_values_stay_apart():
    kept = ("1.1", "007", "yes", "a", "a ", "")
    cells = ["1.10", "7", "Yes", None, "9" * 5000, "nan", "a ", "a", " a "]
    assert places_among(kept, cells).tolist()[:8] == [6, 6, 6, 6, 6, 6, 4, 3]
    assert places_among((1, "1", None), ["1", 1, "x", "9" * 5000, None]).tolist() == [1, 0, 3, 3, 2]


def test_a_stored_duration_in_nanoseconds_still_matches():
    assert places_among((0, 86_400 * 10**9), ["1 day, 0:00:00", "0:00:00"]).tolist() == [1, 0]


@each([PrivatePCA(2, standardize=True), PrivateCovariance(), PrivateLinearRegression()])
def test_codes_listed_as_text_give_the_same_fit(estimator, X):
    table = pd.DataFrame({"x": X[:, 0], "c": 1 + (X[:, 1] > 0)})
    fits = [
        configured(estimator, categories={"c": levels}).fit(table, X[:, 2])
        for levels in ([1, 2], ["1", "2"])
    ]
    assert_same_fit(*fits)


@pytest.mark.parametrize("cells", [[True, False, np.nan], [Decimal("1.50"), Decimal(2), None]])
def test_objects_score_alike_in_pandas_and_in_dask(cells, X):
    table = pd.DataFrame({"x": X[:60, 0], "c": pd.Series(cells * 20, dtype=object)})
    lazy = dd.from_pandas(table, npartitions=2)
    for fitted_on in table, lazy:
        pca = PrivatePCA(2, eps=math.inf, standardize=True, handle_unknown="error").fit(fitted_on)
        np.testing.assert_allclose(pca.transform(lazy).compute(), pca.transform(table))
