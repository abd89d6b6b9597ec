"""The classifier's labels: their order, their types, and lists that do not match them."""

import json
import pickle
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.special import expit, softmax
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import accuracy_score, get_scorer
from sklearn.multiclass import OneVsRestClassifier

from skdppca import (
    BudgetAccountant,
    PrivateGridSearch,
    PrivateLogisticRegression,
    load,
    save,
    write_report,
)
from skdppca.exceptions import UtilityWarning

STORED = Path(__file__).parents[1] / "stored" / "listed_classes"  # by the release at 7e02b5d
STORED_RESULTS = json.loads((STORED / "results.json").read_text())
DAYS = pd.Series(pd.to_datetime(["2020-01-01", "2021-06-01"]))


def yes_or_no(X):
    return np.where(X[:, 0] > 0, "yes", "no")


def copies(model, folder):
    save(model, folder / "model.json")
    return model, load(folder / "model.json"), pickle.loads(pickle.dumps(model))


@pytest.mark.usually
@pytest.mark.parametrize("searched", [False, True])
def test_classes_in_any_order_suit_scikit_learns_tools(X, searched):
    def model(classes):
        own = PrivateLogisticRegression(3, classes=classes)
        return PrivateGridSearch(own, {"bounds": [None]}, eps=3) if searched else own

    y = yes_or_no(X)
    fitted = model(["yes", "no"]).fit(X, y)
    assert fitted.classes_.tolist() == ["no", "yes"]
    assert get_scorer("roc_auc")(fitted, X, y) > 0.95
    assert CalibratedClassifierCV(model(["yes", "no"]), cv=2).fit(X, y).score(X, y) > 0.9
    three = X[:, :3].argmax(axis=1)
    assert OneVsRestClassifier(model([1, 0])).fit(X, three).score(X, three) > 0.85


@pytest.mark.parametrize("form", ["json", "pickle"])
@pytest.mark.parametrize("name", STORED_RESULTS)
def test_stored_classes_come_sorted_with_the_same_predictions(name, form, tmp_path):
    path, case = STORED / f"{name}.{form}", STORED_RESULTS[name]
    stored = load(path) if form == "json" else pickle.loads(path.read_bytes())
    rows, order = np.array(case["rows"]), np.argsort(case["classes"])
    chances = np.array(case["predict_proba"])[:, order]
    for model in copies(stored, tmp_path):
        assert model.classes_.tolist() == sorted(case["classes"]) != case["classes"]
        assert accuracy_score(case["predict"], model.predict(rows)) == 1
        np.testing.assert_allclose(model.predict_proba(rows), chances, atol=1e-12)
        logits = model.decision_function(rows)
        if len(order) == 2:
            np.testing.assert_allclose(expit(logits), chances[:, 1])
        else:
            np.testing.assert_allclose(softmax(logits, axis=1), chances)
        if hasattr(last := getattr(model, "best_estimator_", model), "coef_"):
            np.testing.assert_allclose((rows @ last.coef_.T + last.intercept_).squeeze(), logits)
    formula = json.loads((tmp_path / "model.json").read_text())["prediction"]
    assert formula["classes"] == sorted(case["classes"])
    by_formula = (rows - formula["offset"]) @ formula["matrix"] + formula["intercept"]
    np.testing.assert_allclose(by_formula.squeeze(), logits, atol=1e-9)


def test_the_report_of_a_stored_model_names_the_right_class(tmp_path):
    write_report(load(STORED / "two.json"), tmp_path / "report.html")
    assert "“yes” rises most with x0" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.usually
@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize(
    "labels",
    [
        np.array([200, 3], np.uint8),
        np.array([2**63 + 1, 3], np.uint64),
        np.array([2**63, 0], np.uint64),
        np.array([2**63 + 1, -1], object),
        np.array([2**70 + 1, 2**70], object),
        np.array(["a", 1], object),
    ],
    ids=str,
)
def test_labels_come_back_as_they_were(X, labels, listed, tmp_path):
    y = labels[(X[:, 0] > 0).astype(int)]
    fitted = PrivateLogisticRegression(3, classes=labels if listed else None).fit(X, y)
    for model in copies(fitted, tmp_path):
        assert model.classes_.tolist() == labels[::-1].tolist()
        assert model.classes_.dtype.kind in ("O" if labels.dtype == object else "iu")
        assert model.score(X, y) == pytest.approx(np.mean(model.predict(X) == y))
        assert model.score(X, y) > 0.9


OTHER_TYPES = {
    "dates": DAYS,
    "zoned": DAYS.dt.tz_localize("UTC"),
    "periods": DAYS.dt.to_period("M"),
    "durations": DAYS - DAYS[0],
    "intervals": pd.Series(pd.interval_range(0, 2)),
    "bins": pd.cut(pd.Series([1, 2]), 2),
    "bytes": np.array([b"a", b"b"]),
    "NumPy durations": np.array([1, 2], "m8[D]"),
    "polars": pl.Series(DAYS).dt.date(),
    "Arrow": pa.array([b"a", b"b"], pa.large_binary()),
    "Arrow dictionary": pa.array(DAYS).dictionary_encode(),
}


@pytest.mark.parametrize("name", OTHER_TYPES)
def test_labels_that_could_not_come_back_are_refused_before_the_charge(X, name):
    labels, places = OTHER_TYPES[name], (X[:, 0] > 0).astype(int)
    y = labels.take(places) if hasattr(labels, "take") else labels[places]
    accountant = BudgetAccountant(1, 1e-6)
    for classes in None, labels:
        with pytest.raises(ValueError, match="text, numbers or booleans"):
            PrivateLogisticRegression(classes=classes, accountant=accountant).fit(X, y)
    assert len(accountant) == 0


@pytest.mark.parametrize("form", ["frame", "Dask"])
def test_dates_are_refused_in_other_containers(X, form):
    table = pd.DataFrame(X).assign(day=DAYS[(X[:, 0] > 0).astype(int)].to_numpy())
    table = dd.from_pandas(table, 2) if form == "Dask" else table
    y = table["day"] if form == "Dask" else table[["day"]]
    with pytest.raises(ValueError, match="text, numbers or booleans"):
        PrivateLogisticRegression().fit(table.drop(columns="day"), y)


@pytest.mark.usually
def test_objects_are_named_by_their_text_and_can_be_scored(X):
    """Their dtype does not tell what they are, and no one label may decide on a refusal."""
    y = DAYS.dt.date.to_numpy()[(X[:, 0] > 0).astype(int)]
    model = PrivateLogisticRegression(3).fit(X, y)
    assert model.classes_.tolist() == ["2020-01-01", "2021-06-01"]
    assert model.score(X, y) > 0.9


def test_the_score_weighs_rows_and_leaves_out_those_with_no_label(X):
    model = PrivateLogisticRegression(3).fit(X, yes_or_no(X))
    rows, y = np.tile([9.0, 0, 0, 0], (4, 1)), ["yes", "no", "other", None]
    assert model.score(rows, y, sample_weight=[5, 2, 1, 9]) == 5 / 8
    assert model.score(da.from_array(rows), dd.from_pandas(pd.Series(y), 2)) == 1 / 3


@pytest.mark.usually
@pytest.mark.parametrize(
    ("classes", "labels", "most"),
    [(["Yes", "No"], ["no", "yes"], 0.6), (["no", "yes"], [0, 1], 0.6), ([1, 2], [0, 1], 0.85)],
)
def test_a_list_that_misses_the_labels_gives_no_certainty(X, classes, labels, most):
    y = np.array(labels)[(X[:, 0] > 0).astype(int)]
    with pytest.warns(UtilityWarning, match="not in classes"):
        model = PrivateLogisticRegression(classes=classes, random_state=0).fit(X, y)
    assert model.predict_proba(X).max() < most


@pytest.mark.usually
def test_a_list_that_lacks_a_class_warns_and_still_tells_the_others_apart(X):
    y = np.array(["a", "b", "c"])[np.digitize(X[:, 0], [-1.3, 1.3])]
    with pytest.warns(UtilityWarning, match=r"About [234]\d% of the rows .* not in classes"):
        model = PrivateLogisticRegression(3, classes=["a", "b"], random_state=0).fit(X, y)
    assert model.score(X[y != "c"], y[y != "c"]) > 0.9


@pytest.mark.usually
@pytest.mark.filterwarnings("error::skdppca.exceptions.UtilityWarning")
def test_missing_labels_are_not_blamed_on_the_list(X):
    y = np.where(X[:, 1] > 1, None, yes_or_no(X))
    model = PrivateLogisticRegression(3, classes=["yes", "no"], random_state=0).fit(X, y)
    assert model.score(X, y) > 0.9


@pytest.mark.usually
def test_one_vs_rest_takes_a_class_of_four_rows(X):
    y = np.where(np.arange(len(X)) < 4, 2, X[:, 0] > 0)
    model = OneVsRestClassifier(PrivateLogisticRegression(random_state=0)).fit(X, y)
    assert model.score(X, y) > 0.85
