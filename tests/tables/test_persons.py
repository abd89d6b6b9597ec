"""An id in several columns: a person is the combination of the values."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from skdppca import BudgetAccountant, PrivatePCA
from skdppca._tables.persons import read_persons
from tests.support.estimators import assert_same_fit

BIG = 2**53
FORMS = {
    "pandas": lambda ids: ids,
    "one name twice": lambda ids: ids.set_axis(["id", "id"], axis=1),
    "MultiIndex": pd.MultiIndex.from_frame,
    "polars": pl.from_pandas,
    "arrow": lambda ids: pa.Table.from_pandas(ids, preserve_index=False),
    "arrow with an index": lambda ids: pa.Table.from_pandas(ids, preserve_index=True),
    "record batch": pa.RecordBatch.from_pandas,
    "objects": lambda ids: ids.to_numpy(object),
    "lists": lambda ids: ids.to_numpy(object).tolist(),
    "dask": lambda ids: dd.from_pandas(ids, npartitions=3),
}
NUMERIC_FORMS = {"array": np.asarray, "dask array": lambda ids: da.from_array(ids.values, (700, 1))}


@pytest.mark.parametrize("form", [*FORMS, *NUMERIC_FORMS])
def test_two_columns_fit_as_one_id_does(form, X, rng):
    ids = rng.permutation(len(X)) // 2
    parts = pd.DataFrame({"home": BIG + ids // 12, "member": ids % 12})
    given = (FORMS | NUMERIC_FORMS)[form](parts)
    fits = [PrivatePCA(2, random_state=0).fit(X, persons=each) for each in (ids, given)]
    assert fits[1].n_samples_ == len(X) // 2
    assert_same_fit(*fits)


@pytest.mark.parametrize("form", FORMS)
def test_a_null_in_any_column_spends_nothing(form, X):
    accountant, rows = BudgetAccountant(9, 1e-6), np.arange(len(X))
    ids = pd.DataFrame({"home": rows // 2, "member": np.where(rows == 7, np.nan, 1.0)})
    with pytest.raises(ValueError, match=r"null \(missing\) id in 1 row"):
        PrivatePCA(accountant=accountant).fit(X, persons=FORMS[form](ids))
    assert len(accountant) == 0


@pytest.mark.parametrize("shape", [(10, 0), (2, 10), (9, 2), (10, 2, 2)])
def test_ids_of_another_shape_are_refused(shape):
    with pytest.raises(ValueError, match="one entry for each of the 10 rows"):
        read_persons(np.zeros(shape), 10)


def test_columns_are_neither_joined_as_text_nor_given_one_dtype():
    texts = [["1", "11"], ["11", "1"], ["a_b", "c"], ["a", "b_c"], ["", "111"]]
    assert len(set(read_persons(texts, 5))) == 5
    assert len(set(read_persons(pd.DataFrame({"a": [BIG, BIG + 1], "b": 0.5}), 2))) == 2


@pytest.mark.parametrize("form", ["pandas", "objects", "lists"])
@pytest.mark.parametrize("odd", [[0.5, 1], ["x", 2.5], [-1, "1"], [2**70, (1, 2)]])
def test_one_id_changes_neither_the_groups_nor_the_order_of_the_others(form, odd):
    others = [[BIG + 1, 1], [BIG, 1], [9, 10], [10, 9], [9, 9], [BIG, 1]]
    ranks = read_persons(FORMS[form](pd.DataFrame([odd, *others], dtype=object)), 7)[1:]
    assert np.unique(ranks, return_inverse=True)[1].tolist() == [4, 3, 1, 2, 0, 3]


def test_a_partition_may_not_turn_the_second_column_into_floats(X):
    ids = pd.DataFrame({"home": 0, "member": BIG + np.arange(len(X))})
    parts = map(dask.delayed, [ids[:-1], ids[-1:].assign(member=0.5)])
    with pytest.raises(ValueError, match="declared as int64"):
        PrivatePCA().fit(X, persons=dd.from_delayed(list(parts), meta=ids[:0], verify_meta=False))


def test_a_multiindex_is_no_weight(X):
    with pytest.raises(ValueError, match="weights must be real numbers"):
        PrivatePCA().fit(X, weights=pd.MultiIndex.from_arrays(X.T[:2]))
