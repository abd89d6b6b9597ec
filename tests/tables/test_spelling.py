"""No cell decides the spelling, the type or the order of another's level or id."""

import datetime
import decimal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skdppca import PrivateOneHotEncoder
from skdppca._tables import Reading, open_table
from skdppca._tables.persons import read_persons

BIG, DAY = 2**53, datetime.datetime(2020, 1, 2)
AGES = pd.cut([5, 30, 70], [0, 18, 65, 100])
VALUES = {
    "integers": [-12, 9, 10, BIG, BIG + 1],
    "floats": [0.1, 2.0, -0.0, 1e300],
    "flags": [True, False],
    "text": ["b", "10", "9", "", "a\0", "a", "nan"],
    "times": [DAY, DAY.replace(hour=3), DAY.replace(microsecond=5)],
    "zoned times": [DAY.replace(hour=hour, tzinfo=datetime.UTC) for hour in (0, 3)],
    "dates": [DAY.date(), datetime.date(1999, 9, 9)],
    "durations": [datetime.timedelta(days=1), datetime.timedelta(seconds=1.5)],
    "decimals": [decimal.Decimal("1.50"), decimal.Decimal("2.00")],
    "intervals": list(AGES),
    "mixed": [0, "0", 10, "9", 2.5, True, (1, 2), "a", DAY],
}
NULLABLE = {"integers": "Int64", "floats": "Float32", "flags": "boolean", "text": "string"}


def objects(cells):
    return np.fromiter(cells, object, len(cells))


def arrow(cells, kind):
    return pa.array(cells, pa.array(VALUES[kind]).type)


def categorical(cells, kind):
    levels = AGES.categories if kind == "intervals" else pd.Index(VALUES[kind])
    codes = [-1 if cell is None else VALUES[kind].index(cell) for cell in cells]
    return pd.Categorical.from_codes(codes, levels)


# Each makes a column whose dtype is declared, so that it does not follow the cells.
ANY_KIND = {
    "list": lambda cells, kind: cells,
    "objects": lambda cells, kind: objects(cells),
    "pandas objects": lambda cells, kind: pd.Series(cells, dtype=object),
    "categorical": lambda cells, kind: pd.Series(categorical(cells, kind)),
    "bare categorical": categorical,
}
IN_ARROW = {
    "arrow": lambda cells, kind: pa.chunked_array([arrow(cells, kind)]),
    "dictionary": lambda cells, kind: pa.chunked_array([arrow(cells, kind).dictionary_encode()]),
    "pandas arrow": lambda cells, kind: pd.Series(
        pd.arrays.ArrowExtensionArray(arrow(cells, kind))
    ),
    "polars": lambda cells, kind: pl.from_arrow(arrow(cells, kind)),
}
FORMS = {
    **ANY_KIND,
    **IN_ARROW,
    "nullable": lambda cells, kind: pd.Series(cells, dtype=NULLABLE[kind]),
    "dask": lambda cells, kind: dd.from_pandas(pd.Series(categorical(cells, kind)), npartitions=2),
}
CASES = [
    (form, kind)
    for form in FORMS
    for kind in VALUES
    if not (form in IN_ARROW and kind in ("intervals", "mixed"))
    and not (form == "nullable" and kind not in NULLABLE)
]


def as_table(column):
    if isinstance(column, pa.ChunkedArray):
        return pa.table({"a": column})
    if isinstance(column, pd.Categorical):
        return pd.DataFrame({"a": column})
    if isinstance(column, list):
        return [[cell] for cell in column]
    return column.to_frame("a") if hasattr(column, "to_frame") else column[:, None]


def spellings(column):
    with dask.config.set(scheduler="synchronous"):
        rows = open_table(as_table(column), {}, Reading(missing=True, text="all")).rows
        places = rows.sum(lambda chunk: chunk.values[:, 0].astype(int).tolist())
    return [repr(rows.vocabularies[0][place]) for place in places]


def order(column):
    """How each two rows' ids compare."""
    ranks = read_persons(column.compute() if isinstance(column, dd.Series) else column, len(column))
    return np.sign(ranks[:, None] - ranks)


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize(("form", "kind"), CASES)
@settings(max_examples=10)
@given(data=st.data())
def test_one_cell_changes_no_other(form, kind, data):
    values = st.sampled_from(VALUES[kind])
    cells = data.draw(st.lists(values, min_size=3, max_size=7))
    at = data.draw(st.integers(0, len(cells) - 1))
    others, column = np.arange(len(cells)) != at, FORMS[form](cells, kind)
    for cell in None, data.draw(values):
        changed = FORMS[form]([*cells[:at], cell, *cells[at + 1 :]], kind)
        assert (
            objects(spellings(changed))[others].tolist()
            == objects(spellings(column))[others].tolist()
        )
    assert (order(changed) == order(column))[np.ix_(others, others)].all()


def test_an_id_spelled_as_text_keeps_everyones_place():
    ids = [0, -3, 10, 9, 100]
    assert read_persons(["0", *ids[1:]], 5).tolist() == read_persons(np.array(ids), 5).tolist()


def test_a_missing_age_shows_in_no_level():
    ages = np.r_[np.nan, np.resize([5, 30], 2000)]
    fitted = PrivateOneHotEncoder().fit(pd.DataFrame({"age": pd.cut(ages, [0, 18, 65, 100])}))
    assert fitted.categories_[0].tolist() == ["(0, 18]", "(18, 65]"]
