"""A rotation holds a fit, and so does its clone. Neither may carry one past a guarantee."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline, make_pipeline, make_union

from skdppca import (
    BudgetAccountant,
    PrivateGridSearch,
    PrivateLinearRegression,
    PrivatePCA,
    PrivateStandardScaler,
    rotate,
    save,
)


@pytest.fixture
def exact(X):
    return PrivatePCA(2, eps=math.inf).fit(X)


def test_a_search_takes_no_fitted_step_and_leaves_it_as_it_was(exact, X):
    exact.accountant = accountant = BudgetAccountant(1, 1e-6)
    for held in rotate(exact), FrozenEstimator(exact):
        pipeline = Pipeline([("first", held), ("last", PrivateLinearRegression())])
        with pytest.raises(ValueError, match="estimator must be"):
            PrivateGridSearch(pipeline, {"first": ["passthrough"]}).fit(X, X[:, 0])
    assert exact.accountant is accountant


def test_an_earlier_fit_of_a_branch_is_not_stored(exact, X, tmp_path):
    branches = [("unused", rotate(exact), []), ("used", exact, [0, 1])]
    split = ColumnTransformer(branches, remainder=exact)
    exact.set_params(eps=1.0)
    factors = rotate(make_pipeline(split, PrivatePCA(2)).fit(X))
    save(factors, tmp_path / "model.json")
    assert repr(float(exact.mean_[0])) not in (tmp_path / "model.json").read_text()
    assert exact.mean_.tobytes() not in pickle.dumps(factors)


def test_a_later_fit_of_its_source_leaves_its_guarantee_alone(exact, X):
    joined = make_pipeline(make_union(exact), PrivatePCA(1)).fit(X)
    rotations = rotate(FrozenEstimator(exact)), rotate(joined)
    exact.set_params(eps=0.5).fit(X)
    np.testing.assert_array_equal([each.privacy_.eps for each in rotations], math.inf)


def test_a_step_that_was_fitted_twice_is_refused(X):
    scaler = PrivateStandardScaler()
    with pytest.raises(ValueError, match="second fit"):
        rotate(Pipeline([("a", scaler), ("b", scaler), ("c", PrivatePCA(2))]).fit(X))


def test_as_a_step_that_is_fitted_it_refuses_nobodys_level(X):
    frame = pd.DataFrame({"x": X[:, 0], "kind": ["secret", "a", *["a", "b"] * 2499]})
    factors = rotate(PrivatePCA(2, standardize=True, handle_unknown="error").fit(frame))
    assert np.isfinite(factors.fit_transform(frame)).all()
    with pytest.raises(ValueError, match="secret"):
        factors.transform(frame)


def test_a_clone_has_settings_of_its_own(exact, X):
    factors = rotate(exact).set_output(transform="default")
    assert isinstance(clone(factors).set_output(transform="pandas").transform(X), pd.DataFrame)
    assert isinstance(factors.transform(X), np.ndarray)
