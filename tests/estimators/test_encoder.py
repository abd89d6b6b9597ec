"""Unknown levels, and the way back from indicators to levels."""

import math
import pickle
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from skdppca import (
    BudgetAccountant,
    PrivateGridSearch,
    PrivateOneHotEncoder,
    PrivatePCA,
    load,
    save,
)
from tests.support.estimators import configured, each

STRICT = [
    PrivateOneHotEncoder(handle_unknown="error"),
    PrivatePCA(2, standardize=True, handle_unknown="error"),
]
SEARCHES = [
    PrivateGridSearch(STRICT[1], {"n_components": [1, 2]}),
    PrivateGridSearch(make_pipeline(STRICT[0], PrivatePCA()), {"privatepca__n_components": [1, 2]}),
]


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"vote": rng.choice(["Yes", "No"], 4000), "home": rng.choice(["Flat", "House"], 4000)}
    )
    table.loc[0, "vote"], table.loc[1, "vote"] = "Spoilt", None
    return table


@each(STRICT)
def test_unknown_levels_are_refused_on_request(estimator, table, tmp_path):
    fitted, new = configured(estimator).fit(table), table[1:].replace("Yes", "yes")
    save(fitted, tmp_path / "model.json")
    for rows in new, pl.from_pandas(new), pa.table(new), dd.from_pandas(new, npartitions=2):
        for model in fitted, load(tmp_path / "model.json"):
            with pytest.raises(ValueError, match=r"'vote' has the unknown levels \['yes'\]"):
                np.asarray(model.transform(rows))
    with pytest.raises(ValueError, match=r"\['Spoilt'\].*too rare"):
        fitted.transform(table)
    with_a_gap = fitted.transform(table[1:])
    fitted.set_params(handle_unknown="infrequent")
    np.testing.assert_array_equal(with_a_gap, fitted.transform(table[1:]))
    assert len(fitted.transform(new)) == len(new)


@each([*STRICT, *SEARCHES])
def test_fit_transform_pools_its_own_rare_levels(estimator, table):
    fitted = configured(estimator).set_output(transform="pandas")
    assert fitted.fit_transform(table).index.equals(table.index)
    with pytest.raises(ValueError, match="unknown levels"):
        fitted.transform(table)


@each(STRICT)
def test_a_bad_handle_unknown_spends_nothing(estimator, table):
    accountant = BudgetAccountant(9, 1e-6)
    with pytest.raises(ValueError, match="handle_unknown must be one of 'infrequent', 'error'"):
        configured(estimator, handle_unknown="ignore", accountant=accountant).fit(table)
    assert len(accountant) == 0


@pytest.mark.parametrize("name", ["encoder", "mixed"])
def test_stored_models_pool_unknown_levels(name):
    path = Path(__file__).parents[1] / "stored" / "66ac50d" / f"{name}.json"
    for model in load(path), pickle.loads(path.with_suffix(".pickle").read_bytes()):
        assert clone(model).handle_unknown == "infrequent"


def test_inverse_transform_gives_the_levels_back(table):
    encoder = PrivateOneHotEncoder(categories=[["Yes", "No", None], ["Flat", "House"]]).fit(table)
    expected = table.to_numpy(object, copy=True)
    expected[:2, 0] = "infrequent", None
    encoded, lazy = encoder.transform(table), encoder.transform(dd.from_pandas(table, 2))
    for form in encoded, sparse.csr_array(encoded), pd.DataFrame(encoded), lazy:
        assert np.asarray(encoder.inverse_transform(form)).tolist() == expected.tolist()
    soft = [[0.2, 0.7, 0, 0.1, 0, -0.1, -0.2]]
    assert encoder.inverse_transform(soft).tolist() == [["No", "infrequent"]]
    with pytest.raises(ValueError, match="3 columns, but 7 are expected"):
        encoder.inverse_transform(encoded[:, :3])


def test_a_pipeline_leads_back_to_levels(table):
    steps = make_pipeline(PrivateOneHotEncoder(math.inf), PrivatePCA(2, eps=math.inf))
    back = steps.inverse_transform(steps.fit_transform(table[2:]))
    assert back.tolist() == table[2:].to_numpy().tolist()
