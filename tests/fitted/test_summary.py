import math

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

from skdppca import (
    GDPPCA,
    PrivateGridSearch,
    PrivateOneHotEncoder,
    PrivatePCA,
    PrivateStandardScaler,
    UtilityWarning,
    variable_summary,
)
from tests.support.tables import survey


def from_the_scores(frame, scores):
    """Squared correlations for numbers, and eta squared for categories."""
    rows = []
    for _, column in frame.items():
        if column.dtype.kind == "f":
            rows.append([np.corrcoef(column, each)[0, 1] ** 2 for each in scores.T])
        else:
            between = pd.DataFrame(scores).groupby(column.to_numpy()).transform("mean")
            rows.append(between.var() / scores.var(axis=0, ddof=1))
    return np.array(rows)


@pytest.mark.parametrize(("eps", "tolerance"), [(math.inf, 1e-10), (2.0, 0.06)])
@pytest.mark.parametrize("standardize", [True, False])
def test_cos2_is_what_the_scores_show(eps, tolerance, standardize, rng):
    errors = []
    for _ in range(1 if eps == math.inf else 25):
        frame = survey(20_000, rng)
        frame = frame if standardize else frame.select_dtypes("number")
        pca = PrivatePCA(2, eps=eps, standardize=standardize).fit(frame)
        summary = variable_summary(pca)
        assert list(summary.names) == list(frame)
        np.testing.assert_allclose(summary.contributions.sum(axis=0), 1)
        errors.append(np.abs(summary.cos2 - from_the_scores(frame, pca.transform(frame))).max())
    assert np.median(errors) < tolerance


@pytest.mark.usually
def test_robust_fits_searches_and_encoders(X, rng):
    frame = pd.DataFrame(X @ rng.normal(size=(4, 4)) + 0.3 * X, columns=[*"abcd"])
    search = PrivateGridSearch(
        make_pipeline(PrivateStandardScaler(), PrivatePCA(2)), {"privatepca__whiten": [True]}, 8
    )
    text = survey(5000, rng).select_dtypes(exclude="number")
    for fitted, table in [
        (GDPPCA(8, n_components=2), frame),
        (search, frame),
        (make_pipeline(PrivateOneHotEncoder(8), PrivatePCA(2, eps=8)), text),
    ]:
        summary = variable_summary(fitted.fit(table))
        assert list(summary.names) == list(table)
        expected = from_the_scores(table, fitted.transform(table))
        np.testing.assert_allclose(summary.cos2, expected, atol=0.2)


@pytest.mark.usually
def test_a_fit_that_lacks_the_columns_variances_says_so(rng):
    X = rng.normal(size=(100, 2100))
    with pytest.warns(UtilityWarning, match="each column's own variance"):
        assert variable_summary(PrivatePCA(1).fit(X)).cos2.max() <= 1
    with pytest.raises(ValueError, match="scree=None"):
        variable_summary(GDPPCA(scree=None).fit(X[:, :3]))


def test_against_prince(rng):
    prince, frame = pytest.importorskip("prince"), survey(500, rng)
    numbers, settings = frame.select_dtypes("number"), {"n_components": 3, "engine": "scipy"}
    for standardize in True, False:
        ours = variable_summary(PrivatePCA(3, eps=math.inf, standardize=standardize).fit(numbers))
        theirs = prince.PCA(rescale_with_std=standardize, **settings).fit(numbers)
        np.testing.assert_allclose(ours.contributions, theirs.column_contributions_, atol=1e-9)
        np.testing.assert_allclose(ours.cos2, theirs.column_cosine_similarities_, atol=1e-9)
    ours = variable_summary(PrivatePCA(3, eps=math.inf, standardize=True).fit(frame))
    theirs = prince.FAMD(**settings).fit(frame).column_contributions_
    theirs = theirs.groupby(lambda name: name.partition("_")[0]).sum()
    np.testing.assert_allclose(ours.contributions, theirs.loc[ours.names], atol=1e-9)


def test_labels_that_are_not_text_keep_their_names(X):
    for labels, names in [
        (range(2019, 2023), ["2019", "2020", "2021", "2022"]),
        (
            pd.MultiIndex.from_product([["pay", "age"], [1, 2]]),
            ["pay_1", "pay_2", "age_1", "age_2"],
        ),
    ]:
        for fitted in PrivatePCA(2), make_pipeline(PrivateStandardScaler(), PrivatePCA(2)):
            assert (
                list(variable_summary(fitted.fit(pd.DataFrame(X, columns=labels))).names) == names
            )
