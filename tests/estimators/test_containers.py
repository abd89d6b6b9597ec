"""Our estimators within searches, lists and scikit-learn's wrappers."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.feature_selection import SelectFromModel
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from skdppca import (
    BudgetAccountant,
    PrivateCovariance,
    PrivateGridSearch,
    PrivateImputer,
    PrivateKMeans,
    PrivateLinearRegression,
    PrivateLogisticRegression,
    PrivateOneHotEncoder,
    PrivatePCA,
    PrivateStandardScaler,
    privacy_spent,
    utility_curve,
)
from skdppca._estimators import base

PREDICTORS = [PrivateLinearRegression(), PrivateLogisticRegression(), PrivateKMeans(2)]


@pytest.fixture
def X(rng):
    """No direction stands out, so "mle" keeps none."""
    return rng.normal(size=(3000, 4))


def before(predictor):
    return Pipeline([("pca", PrivatePCA(2)), ("model", predictor)])


@pytest.mark.parametrize("predictor", PREDICTORS)
@pytest.mark.parametrize("none", [0, "mle"])
def test_a_candidate_with_no_component_loses(X, predictor, none):
    search = PrivateGridSearch(before(predictor), {"pca__n_components": [none, 4]}, eps=8)
    assert search.fit(X, X.sum(axis=1) > 0).best_params_ == {"pca__n_components": 4}
    assert len(search.predict(X)) == len(X)


def test_a_search_in_which_none_can_win_spends_nothing(X):
    accountant = BudgetAccountant(5, 1e-6)
    search = PrivateGridSearch(
        before(PrivateKMeans(2)), {"pca__n_components": [0]}, accountant=accountant
    )
    with pytest.raises(ValueError, match="keeps no component"):
        search.fit(X)
    assert accountant.spent().eps == 0


def test_a_search_transforms_only_if_its_estimator_does():
    assert not hasattr(PrivateGridSearch(PrivateLinearRegression(), {}), "fit_transform")
    assert hasattr(PrivateGridSearch(PrivatePCA(), {}), "fit_transform")


@pytest.mark.parametrize("model", [*PREDICTORS, PrivatePCA(), PrivateStandardScaler()])
def test_sample_weight_gets_advice(X, model):
    with pytest.raises(TypeError, match=r"not sample_weight.*as weights="):
        model.fit(X, X[:, 0] > 0, sample_weight=np.ones(len(X)))


def test_frozen_and_listed_steps_cost_what_they_spent(X):
    pipeline = make_pipeline(PrivateStandardScaler(), PrivatePCA(2)).fit(X)
    scaler, pca = pipeline
    wholes = [FrozenEstimator(pipeline), [scaler, pca], (FrozenEstimator(scaler), [pca])]
    for whole in *wholes, pipeline.steps, make_pipeline(FrozenEstimator(scaler), pca):
        report = privacy_spent(whole)
        assert (report.eps, report.unprotected) == (privacy_spent(pipeline).eps, ())
    exact = StandardScaler().fit(X)
    for whole in FrozenEstimator(exact), [exact, pca]:
        assert privacy_spent(whole).eps == np.inf


def searched():
    pipeline = make_pipeline(PrivateStandardScaler(), before(PrivateLinearRegression()))
    return PrivateGridSearch(pipeline, {"pipeline__pca__n_components": [1, 2]})


@pytest.mark.parametrize(
    "make",
    [
        lambda X: searched(),
        lambda X: searched().fit(X, X[:, 0]).best_estimator_,
        lambda X: make_pipeline(PrivateImputer(), searched()),
        lambda X: searched().set_params(estimator=searched().estimator.fit(X, X[:, 0])),
        lambda X: make_pipeline(
            PrivateImputer(), searched().set_params(estimator=searched().estimator.fit(X, X[:, 0]))
        ),
    ],
    ids=["search", "winner", "step", "fitted template", "step with a fitted template"],
)
def test_a_utility_curve_spends_each_eps_once(X, make, monkeypatch):
    model, costs, cost_of = make(X), [], base._cost
    monkeypatch.setattr(base, "_cost", lambda *x: costs.append(cost_of(*x)) or costs[-1])
    utility_curve(model, X, [0.5], y=X[:, 0], n_repeats=1)
    private = [report for _, report in costs if report.eps < np.inf]
    assert privacy_spent(private).eps == pytest.approx(0.5)


@pytest.mark.parametrize("estimator", [PrivateKMeans(2), PrivatePCA(2), PrivateCovariance()])
def test_a_routed_sample_weight_repeats_rows_in_the_score(estimator, X):
    counts = np.arange(len(X)) % 3
    with config_context(enable_metadata_routing=True):
        last = clone(estimator).set_params(random_state=0).set_score_request(sample_weight=True)
        model = make_pipeline(last).fit(X)
        weighted = model.score(X, sample_weight=counts)
    assert weighted == pytest.approx(last.score(X.repeat(counts, axis=0)))


def test_columns_can_be_selected_after_the_encoder(X):
    text = pd.DataFrame(np.where(X[:, :2] > 0, "up", "down"), columns=["a", "b"])
    selector = SelectFromModel(PrivateLinearRegression(np.inf))
    model = make_pipeline(PrivateOneHotEncoder(random_state=0), selector).fit(text, X[:, 0])
    assert set(model.get_feature_names_out()) == {"a_down", "a_up"}
