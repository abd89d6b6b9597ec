"""A column is a number only if its dtype says so."""

import math
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone

from skdppca import (
    GDPPCA,
    BudgetAccountant,
    PrivateImputer,
    PrivateLinearRegression,
    PrivateOneHotEncoder,
    PrivatePCA,
    PrivateStandardScaler,
)
from skdppca.exceptions import NonNumericError, UtilityWarning
from tests.support.estimators import assert_same_fit, configured

N = 40
DATES, OTHER = "hold dates or times", "hold neither numbers nor text"
REFUSED = {
    "date64": ([0, 86_400_000], pa.date64(), DATES),
    "time": ([1, 2], pa.time32("s"), DATES),
    "duration": ([1, 2], pa.duration("s"), DATES),
    "large binary": ([b"1", b"2"], pa.large_binary(), OTHER),
    "fixed binary": ([b"1", b"2"], pa.binary(1), OTHER),
    "list": ([[1], [2]], pa.list_(pa.int8()), OTHER),
    "fixed list": ([[1], [2]], pa.list_(pa.int8(), 1), OTHER),
    "struct": ([{"a": 1}, {"a": 2}], pa.struct({"a": pa.int8()}), OTHER),
    "map": ([[("a", 1)], [("a", 2)]], pa.map_(pa.string(), pa.int8()), OTHER),
    "extension": ([1, 0], pa.bool8(), OTHER),
}
FORMS = {
    "arrow": lambda table: table,
    "pandas": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "dask": lambda table: dd.from_pandas(FORMS["pandas"](table), npartitions=2),
    "polars": pl.from_arrow,
}
# polars has one dtype for all bytes, which is read as text.
CASES = [(a, b) for a in FORMS for b in REFUSED if not (a == "polars" and "binary" in b)]
CENTS = [Decimal(number) / 100 for number in range(N)]


def table_of(cells, dtype):
    return pa.table({"x": np.arange(N) / 2, "odd": pa.array(cells * (N // len(cells)), dtype)})


def assert_refused(table, cause):
    accountant = BudgetAccountant(9, 1e-6)
    for estimator in (
        PrivatePCA(),
        PrivatePCA(standardize=True),
        GDPPCA(),
        PrivateLinearRegression(),
    ):
        with pytest.raises(NonNumericError, match=cause):
            configured(estimator, accountant=accountant).fit(table, np.arange(N))
    assert len(accountant) == 0


def means(table):
    return PrivateStandardScaler(math.inf).fit(table).mean_


@pytest.mark.parametrize(("form", "kind"), CASES)
def test_other_dtypes_are_refused_by_name(form, kind):
    cells, dtype, cause = REFUSED[kind]
    assert_refused(FORMS[form](table_of(cells, dtype)), rf"\['odd'\] {cause}")


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        (pd.period_range("2020", periods=N, freq="D"), DATES),
        (pd.interval_range(0, N), OTHER),
        (np.arange(N) + 1j, OTHER),
    ],
)
def test_so_are_those_of_pandas(column, cause):
    assert_refused(pd.DataFrame({"x": 1.0, "odd": column}), rf"\['odd'\] {cause}")


def test_so_is_an_array_of_records():
    assert_refused(np.zeros((N, 2), "f8,f8"), OTHER)


@pytest.mark.parametrize(("form", "kind"), CASES)
def test_transform_refuses_them_too(form, kind):
    cells, dtype, cause = REFUSED[kind]
    scaler = PrivateStandardScaler(math.inf).fit(table_of([1.0, 2.0], None).to_pandas())
    with pytest.raises(NonNumericError, match=rf"\['odd'\] {cause}"):
        scaler.transform(FORMS[form](table_of(cells, dtype)))


@pytest.mark.parametrize("form", ["arrow", "pandas", "polars"])
def test_a_column_of_nulls_is_missing_cells(form):
    scaler = PrivateStandardScaler(math.inf).fit(table_of([1.0, 2.0], None).to_pandas())
    assert np.isnan(scaler.transform(FORMS[form](table_of([None], None)))[:, 1]).all()


@pytest.mark.parametrize("kind", ["date64", "large binary", "list", "struct"])
def test_they_may_be_asked_for_as_levels(kind):
    encoded = PrivateOneHotEncoder(math.inf).fit_transform(table_of(*REFUSED[kind][:2]).drop(["x"]))
    assert encoded.sum(axis=0).tolist() == [N / 2, N / 2, 0]


@pytest.mark.parametrize("dtype", [np.float16, np.longdouble, ">f8", pd.SparseDtype(int)])
def test_rare_numeric_dtypes_are_numbers(dtype):
    assert means(pd.DataFrame({"a": range(5)}).astype(dtype)) == pytest.approx([2])


@pytest.mark.parametrize(
    ("form", "dtype"),
    [
        *((form, dtype(9, 2)) for form in FORMS for dtype in (pa.decimal32, pa.decimal128)),
        ("arrow", pa.decimal256(50, 2)),
    ],
)
def test_a_decimal_dtype_is_a_number(form, dtype):
    table = FORMS[form](table_of([*CENTS[:-1], None], dtype))
    assert means(table)[1] == pytest.approx(0.19)
    assert PrivatePCA(eps=math.inf, standardize=True).fit(table).components_.shape[1] == 2


@pytest.mark.parametrize("form", [list, np.array, pd.DataFrame])
def test_decimal_cells_are_numbers_where_text_is_no_category(form):
    cells = [[cell] for cell in (*CENTS, None, Decimal("NaN"))]
    assert means(form(cells)) == pytest.approx([0.195])


@pytest.mark.parametrize("estimator", [PrivatePCA(random_state=0), PrivateImputer(random_state=0)])
def test_decimal_objects_fit_and_transform_as_floats_do(estimator, X):
    floats = pd.DataFrame(X.round(2), columns=list("abcd"))
    floats.loc[0, "b"] = np.nan
    table = floats.assign(b=[None, *map(Decimal, map(str, floats["b"][1:]))])
    fits = [clone(estimator).fit(each) for each in (floats, table)]
    assert_same_fit(*fits)
    np.testing.assert_array_equal(fits[0].transform(table), fits[0].transform(floats))


def test_one_cell_can_get_objects_refused_but_not_read_in_another_way():
    accountant = BudgetAccountant(9, 1e-6)
    for cells in ["1", *CENTS[1:]], [CENTS[1], *"1" * 39]:
        with pytest.raises(NonNumericError, match=r"\['cost'\]"):
            PrivatePCA(accountant=accountant).fit(pd.DataFrame({"x": np.arange(N), "cost": cells}))
    assert len(accountant) == 0


def test_decimal_objects_among_categories_get_advice_that_works(X):
    table = pd.DataFrame({"x": X[:, 0], "cost": [Decimal(f"{x:.4f}") for x in X[:, 1] + 50]})
    pca = PrivatePCA(standardize=True, random_state=0)
    with pytest.warns(UtilityWarning, match=r"\['cost'\].*Decimal.*astype\(float\)"):
        pca.fit(table)
    assert pca.fit(table.astype(float)).mean_[1] == pytest.approx(50, abs=0.5)
