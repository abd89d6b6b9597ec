"""A ColumnTransformer of our estimators goes wherever a Pipeline does."""

import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdppca import (
    GDPPCA,
    BudgetAccountant,
    PrivateGridSearch,
    PrivateImputer,
    PrivateLinearRegression,
    PrivateLogisticRegression,
    PrivateOneHotEncoder,
    PrivatePCA,
    PrivateStandardScaler,
    load,
    privacy_spent,
    save,
    write_report,
)
from tests.support.tables import survey

NUMBERS = make_pipeline(PrivateStandardScaler(), PrivateImputer(fill_value=0))
SPLITS = {
    "names": make_column_transformer(
        (NUMBERS, ["rooms", "debt"]), (PrivateOneHotEncoder(), ["school"])
    ),
    "dtypes": make_column_transformer(
        (NUMBERS, make_column_selector(dtype_include="number")),
        (PrivateOneHotEncoder(), make_column_selector(dtype_exclude="number")),
    ),
    "all kinds": ColumnTransformer(
        [
            ("slice", "passthrough", slice("rooms", "debt")),
            ("places", PrivateOneHotEncoder(), [0, -2]),
            ("none", PrivateStandardScaler(), []),
            ("dropped", "drop", ["weight"]),
        ],
        remainder=PrivateStandardScaler(),
        verbose_feature_names_out=False,
    ),
}


@pytest.fixture
def frame(rng):
    return survey(12_000, rng)


def copies(fitted, folder):
    save(fitted, folder / "model.json")
    return load(folder / "model.json"), pickle.loads(pickle.dumps(fitted))


@pytest.mark.parametrize("output", ["default", "pandas"])
@pytest.mark.parametrize("name", SPLITS)
def test_it_is_saved_and_loaded(name, output, frame, tmp_path):
    X = frame.drop(columns="income")
    fitted = (
        make_pipeline(clone(SPLITS[name]), GDPPCA(n_components=2))
        .set_output(transform=output)
        .fit(X)
    )
    for again in copies(fitted, tmp_path):
        np.testing.assert_array_equal(again.transform(X), fitted.transform(X))
        assert type(again[0].transform(X)) is type(fitted[0].transform(X))
        assert list(again[0].get_feature_names_out()) == list(fitted[0].get_feature_names_out())
        assert privacy_spent(again) == privacy_spent(fitted)
        write_report(again, tmp_path / "report.html")


def test_arrays_and_polars_frames_are_saved_too(frame, tmp_path):
    for X, split in [
        (
            frame[["rooms", "debt"]].to_numpy(),
            make_column_transformer((NUMBERS, [1]), remainder="passthrough"),
        ),
        (pl.from_pandas(frame), SPLITS["names"]),
    ]:
        fitted = clone(split).fit(X)
        np.testing.assert_array_equal(copies(fitted, tmp_path)[0].transform(X), fitted.transform(X))
    with pytest.raises(ValueError, match="use PrivateStandardScaler"):
        save(make_column_transformer((StandardScaler(), ["debt"])).fit(frame), tmp_path / "x.json")


@pytest.mark.parametrize("name", SPLITS)
def test_without_noise_a_search_refits_what_the_pipeline_would(name, frame, tmp_path):
    y = frame.pop("income")
    pipeline = make_pipeline(clone(SPLITS[name]), PrivateLinearRegression())
    grid = {"privatelinearregression__alpha": [100, 0]}
    search = PrivateGridSearch(pipeline, grid, eps=math.inf).fit(frame, y)
    exact = {key: math.inf for key in pipeline.get_params() if key.endswith("__eps")}
    expected = pipeline.set_params(**exact).fit(frame, y).predict(frame)
    for again in search, *copies(search, tmp_path):
        np.testing.assert_allclose(again.predict(frame), expected, rtol=1e-6)


@pytest.mark.parametrize("labels", [[2, 0, 1], [10, 11, 12], ["a", "b", "c"]])
@pytest.mark.parametrize("taken_by", ["encoder", "remainder", "categories"])
def test_a_search_finds_coded_levels_whatever_the_columns_labels(labels, taken_by, rng):
    codes, numbers = rng.integers(3, size=3000), rng.normal(size=(2, 3000))
    X = pd.DataFrame(dict(zip(labels, [codes, *numbers], strict=True)))
    y = (codes == 1) + numbers[0]
    if taken_by == "encoder":
        split = make_column_transformer((PrivateOneHotEncoder(), [0]), remainder="passthrough")
    elif taken_by == "remainder":
        split = make_column_transformer(("passthrough", [1, 2]), remainder=PrivateOneHotEncoder())
    else:
        pca = PrivatePCA(standardize=True, categories={labels[0]: [0, 1, 2]})
        split = make_column_transformer((pca, [1, 0]))
    grid = {"privatelinearregression__alpha": [0]}
    search = PrivateGridSearch(make_pipeline(split, PrivateLinearRegression()), grid, eps=math.inf)
    assert search.fit(X, y).score(X, y) == pytest.approx(1)


@pytest.mark.usually
def test_a_search_tunes_a_branch_within_one_budget(frame, tmp_path):
    y, accountant = np.where(frame["height"] > 170, "tall", "short"), BudgetAccountant(2, 1e-6)
    numbers = PrivatePCA(standardize=True, accountant=accountant)
    split = make_column_transformer(
        (numbers, ["income", "rooms", "debt", "height"]), (PrivateOneHotEncoder(), ["school"])
    )
    grid = {"columntransformer__privatepca__n_components": [1, 3]}
    search = PrivateGridSearch(make_pipeline(split, PrivateLogisticRegression()), grid, eps=2)
    assert search.fit(frame, y).best_index_ == 1
    assert search.score(frame, y) > 0.93
    assert privacy_spent(search.best_estimator_).eps == pytest.approx(accountant.spent().eps)
    assert math.hypot(*(each.mu for each in search.privacy_.releases)) <= search.privacy_.mu
    write_report(search, tmp_path / "report.html")


@pytest.mark.parametrize(
    ("branches", "cause"),
    [
        ([("a", "passthrough", ["sex"])], "must give numbers"),
        ([("a", PrivateStandardScaler(), ["sex"])], "same columns for categories"),
        ([("a", StandardScaler(), ["debt"])], "estimator must be"),
        ([("a", PrivateStandardScaler(), ["nowhere"])], "does not have"),
        ([("a", PrivateStandardScaler(), lambda X: ["debt"])], "a list of columns"),
        ([("a", PrivateStandardScaler(), ["debt"])] * 2, "not unique"),
    ],
)
def test_a_search_refuses_before_the_charge(branches, cause, frame):
    accountant = BudgetAccountant(1, 1e-6)
    pipeline = make_pipeline(ColumnTransformer(branches), GDPPCA())
    with pytest.raises(ValueError, match=cause):
        PrivateGridSearch(pipeline, {"gdppca__g": ["sph"]}, accountant=accountant).fit(frame)
    assert len(accountant) == 0


@pytest.mark.filterwarnings("ignore::skdppca.UtilityWarning")
def test_one_persons_level_does_not_decide_what_a_selector_takes(rng):
    frame = pd.DataFrame(rng.normal(size=(3000, 2)), columns=["a", "b"])
    selector = make_column_selector(dtype_include=[pd.CategoricalDtype(["u", "v"])])
    branches = (PrivateOneHotEncoder(), selector), (PrivateStandardScaler(), ["a", "b"])
    steps = make_pipeline(make_column_transformer(*branches), PrivatePCA(2))
    for first in "u", "rare":
        table = frame.assign(kind=pd.Categorical([first, "v", *["u", "v"] * 1499]))
        search = PrivateGridSearch(steps, {"privatepca__n_components": [1, 2]}).fit(table)
        assert search.best_estimator_[0].transformers_[0][2] == ["kind"]
        assert privacy_spent(clone(steps).fit(table)).eps == math.inf
