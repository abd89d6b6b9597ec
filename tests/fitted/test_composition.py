import math

import numpy as np
import pytest
from joblib import Memory
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler

from skdppca import GDPPCA, PrivateScree, PrivateStandardScaler, privacy_spent, split_budget
from skdppca.plot import ScreeDisplay
from skdppca.privacy import mu_from_eps


def test_a_split_budget_composes_to_the_whole(X):
    first, second, third = split_budget(1, 1e-6, [1, 2, 1])
    pipeline = make_pipeline(
        PrivateStandardScaler(*first), GDPPCA(*second, random_state=0), PrivateScree(*third)
    )
    X[:2] = [[1e308], [-1e308]]
    report = privacy_spent(pipeline.fit(X / [1, 1, 1, 1e5]))
    assert 0.999 < report.eps <= 1
    assert (report.delta, report.seeded) == (1e-6, True)
    assert (pipeline[1].privacy_.mu / report.mu) ** 2 == pytest.approx(0.5)
    assert "gdppca: directions" in [release.name for release in report.releases]
    assert privacy_spent(pipeline, delta=1e-9).eps > 1.2
    assert privacy_spent(pipeline[1]) == pipeline[1].privacy_


def test_nested_containers_and_row_wise_steps(X):
    columns = ColumnTransformer(
        [("a", PrivateStandardScaler(), [0, 1]), ("b", "drop", [2]), ("none", GDPPCA(), [])],
        remainder="passthrough",
    )
    union = FeatureUnion([("c", GDPPCA(delta=1e-7)), ("d", "passthrough")])
    imputer = SimpleImputer(strategy="constant", keep_empty_features=True)
    report = privacy_spent(make_pipeline(imputer, columns, Normalizer(), union, None).fit(X))
    assert report.mu == pytest.approx(math.hypot(mu_from_eps(1, 1e-6), mu_from_eps(1, 1e-7)))
    assert report.delta == 1e-6


class Subclass(GDPPCA):
    pass


@pytest.mark.parametrize(
    ("step", "named"),
    [
        (StandardScaler(), "standardscaler: StandardScaler"),
        (FunctionTransformer(np.sort), "FunctionTransformer"),
        (SimpleImputer(), "SimpleImputer"),
        (GridSearchCV(GDPPCA(), {"g": ["sph"]}, cv=2), "GridSearchCV"),
        (GDPPCA(math.inf), "eps=inf"),
        (Subclass(), "Subclass"),
        (ColumnTransformer([("a", "drop", [0])], remainder=StandardScaler()), "remainder"),
        (ColumnTransformer([("a", GDPPCA(), lambda X: X.std(axis=0) > 1)]), "chooses its columns"),
        (FeatureUnion([("a", GDPPCA())], transformer_weights={"a": 2}), "transformer_weights"),
    ],
)
def test_any_other_step_voids_the_guarantee_and_is_named(step, named, X):
    report = privacy_spent(make_pipeline(step, GDPPCA()).fit(X))
    assert report.eps == report.mu == math.inf
    assert named in str(report)


def test_a_branch_with_no_output_still_counts(X):
    silent = make_pipeline("passthrough", GDPPCA(2, n_components=0))
    columns = ColumnTransformer([("a", silent, [0, 1]), ("b", PrivateStandardScaler(0.1), [3])])
    assert privacy_spent(columns.fit(X)).eps > 2


@pytest.mark.parametrize("cutoff", [-9, 4])
def test_an_output_format_that_follows_the_density_is_a_leak(cutoff, X):
    table = sparse.csr_array(X * (cutoff < X))
    columns = ColumnTransformer([("a", PrivateStandardScaler(with_mean=False), [0, 1])])
    assert privacy_spent(columns.fit(table)).eps == math.inf
    assert privacy_spent(columns.set_params(sparse_threshold=0).fit(table)).eps == 1


@pytest.mark.parametrize("nested", [False, True])
def test_a_cache_voids_the_guarantee_and_the_caption(nested, X, tmp_path):
    pipeline = make_pipeline(PrivateStandardScaler(), GDPPCA(), memory=str(tmp_path))
    pipeline = (make_pipeline(pipeline) if nested else pipeline).fit(X)
    assert privacy_spent(pipeline).eps == math.inf
    assert "memory" in str(privacy_spent(pipeline))
    assert ScreeDisplay.from_estimator(pipeline).ax_.get_title("right") == "not private"
    assert privacy_spent(make_pipeline(GDPPCA(), memory=Memory(None)).fit(X)).eps == 1


def test_a_step_that_stands_twice_has_lost_a_report(X):
    scaler = PrivateStandardScaler()
    assert "second fit" in str(privacy_spent(make_pipeline(scaler, scaler).fit(X)))


def test_an_unfitted_step_is_an_error():
    with pytest.raises(NotFittedError):
        privacy_spent(make_pipeline(GDPPCA()))


@pytest.mark.parametrize("weights", [[], [1, 0], [1, -1], [np.nan], [1, 1e-30], 3])
def test_bad_weights(weights):
    with pytest.raises(ValueError, match=r"^weights must be"):
        split_budget(1, 1e-6, weights)
