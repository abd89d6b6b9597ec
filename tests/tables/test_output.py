"""Columns whose labels are not text keep them, and are checked by them."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from skdppca import (
    GDPPCA,
    PrivateCovariance,
    PrivateImputer,
    PrivateKMeans,
    PrivateLinearRegression,
    PrivateLogisticRegression,
    PrivateOneHotEncoder,
    PrivatePCA,
    PrivateQuantileTransformer,
    PrivateStandardScaler,
    load,
    save,
)
from skdppca._estimators.state import fit_of
from tests.support.estimators import SEARCH, configured, each

DATES = pd.to_datetime(["2020-01-01", "2021-01-01"])
REFUSAL = "should match those that were passed during fit"


@each(
    [
        *(PrivatePCA(2), PrivateCovariance(), GDPPCA(), PrivateStandardScaler(), PrivateImputer()),
        *(PrivateOneHotEncoder(), PrivateQuantileTransformer(), PrivateKMeans(2), SEARCH),
        *(PrivateLinearRegression(), PrivateLogisticRegression(classes=[False, True])),
    ]
)
def test_reordered_years_are_refused(estimator, X):
    table = pd.DataFrame(X[:400], columns=range(2019, 2023))
    fitted = configured(estimator).fit(table, X[:400, 0] > 0)
    name = next(x for x in ("transform", "predict", "mahalanobis") if hasattr(fitted, x))
    method = getattr(fitted, name)
    assert not hasattr(fitted, "feature_names_in_")
    np.testing.assert_allclose(method(table), method(X[:400]))
    for other in table.iloc[:, ::-1], dd.from_pandas(table.iloc[:, ::-1], npartitions=2):
        with pytest.raises(ValueError, match=REFUSAL):
            method(other)


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (range(2019, 2023), "2019,2020,2021,2022"),
        (range(4), "x0,x1,x2,x3"),
        ([3, 2, 1, 0], "3,2,1,0"),
        ([0.5, 1.5, 2.5, np.nan], "0.5,1.5,2.5,nan"),
        (pd.interval_range(0, 4), "(0, 1],(1, 2],(2, 3],(3, 4]"),
        (pd.MultiIndex.from_product([["pay", "rent"], [1, ""]]), "pay_1,pay,rent_1,rent"),
        (
            pd.MultiIndex.from_product([["a", "b"], DATES]),
            ",".join(f"{letter}_{date}" for letter in "ab" for date in DATES),
        ),
    ],
)
def test_labels_survive_a_file_and_a_pickle(labels, names, X, tmp_path):
    table = pd.DataFrame(X[:400], columns=labels)
    pca = PrivatePCA(2, random_state=0).fit(table)
    save(pca, tmp_path / "model.json")
    for each_copy in pca, load(tmp_path / "model.json"), pickle.loads(pickle.dumps(pca)):
        assert ",".join(fit_of(each_copy).layout.display_names) == names
        assert ",".join(each_copy.encoded_feature_names_) == names
        np.testing.assert_array_equal(each_copy.transform(table), pca.transform(table))
        with pytest.raises(ValueError, match=REFUSAL):
            each_copy.transform(table.iloc[:, [1, 0, 2, 3]])


def test_other_labels_are_refused_and_none_are_not(X, recwarn):
    years = pd.DataFrame(X, columns=range(2019, 2023))
    tables = years, pd.DataFrame(X), X
    fits = [PrivatePCA(2, random_state=0).fit(table) for table in tables]
    recwarn.clear()
    for pca in fits:
        for table in tables:
            np.testing.assert_allclose(pca.transform(table), fits[0].transform(X))
    assert not recwarn.list
    for other in years.set_axis(range(2020, 2024), axis=1), pa.table(years.iloc[:, ::-1]):
        with pytest.raises(ValueError, match=REFUSAL):
            fits[0].transform(other)


def test_levels_are_named_after_such_labels(X):
    table = pd.DataFrame({2019: X[:, 0], 2020: X[:, 1] > 0})
    fitted = PrivateCovariance(categories={2020: [0, 1]}, random_state=0).fit(table)
    assert list(fitted.encoded_feature_names_) == ["2019", "2020_0", "2020_1", "2020_infrequent"]
