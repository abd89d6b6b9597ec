import math
import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn import metrics
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

from skdppca import (
    BudgetAccountant,
    PrivateGridSearch,
    PrivateKMeans,
    PrivateLinearRegression,
    PrivateLogisticRegression,
    PrivateOneHotEncoder,
    PrivatePCA,
    PrivateStandardScaler,
    UtilityWarning,
    evaluate,
    load,
    privacy_spent,
    rotate,
    save,
)
from tests.support.rates import UNCOVERED, assert_rate_at_most

N = 4000


def table(rng, kind, n=N):
    X = rng.normal(size=(n, 3)) * [2, 1, 0.5]
    signal = X[:, 0] / 2 + X[:, 1]
    targets = {
        "two classes": np.where(rng.random(n) < expit(signal - 1), "yes", "no"),
        "three classes": np.digitize(signal + rng.normal(size=n), [-1, 1]),
        "regression": 50 + 9 * (signal + rng.normal(size=n)),
    }
    return X, targets.get(kind)


MODELS = {
    "two classes": PrivateLogisticRegression,
    "three classes": PrivateLogisticRegression,
    "regression": PrivateLinearRegression,
    "clusters": lambda: PrivateKMeans(3),
    "components": lambda: PrivatePCA(1),
}


def trained(rng, kind):
    return MODELS[kind]().fit(*table(rng, kind, 6000))


def exact_scores(kind, model, X, y, weights=None):
    given = {"sample_weight": weights}
    if kind == "regression":
        rmse = metrics.root_mean_squared_error(y, model.predict(X), **given)
        return {"r2": model.score(X, y, **given), "rmse": rmse}
    if kind == "clusters":
        return {"inertia": np.average(model.transform(X).min(axis=1) ** 2, weights=weights)}
    if kind == "components":
        held, whole = (
            np.average(np.sum(x**2, axis=1), weights=weights)
            for x in (model.transform(X), X - model.mean_)
        )
        return {"explained_variance_ratio": held / whole}
    chances = model.predict_proba(X)
    scores = {
        "accuracy": model.score(X, y, **given),
        "log_loss": metrics.log_loss(y, chances, **given),
    }
    if kind == "two classes":
        scores["roc_auc"] = metrics.roc_auc_score(y, chances[:, 1], **given)
    return scores


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", MODELS)
def test_without_noise_the_scores_are_scikit_learns(kind, weighted, rng):
    model, (X, y) = trained(rng, kind), table(rng, kind)
    weights = rng.uniform(0.2, 3, N) if weighted else None
    result = evaluate(model, X, y, eps=math.inf, weights=weights)
    assert result.scores == pytest.approx(exact_scores(kind, model, X, y, weights))
    assert not any(result.scores_std.values())
    assert hasattr(result, "confusion_matrix") == ("classes" in kind)
    if "classes" in kind:
        weights = weights / weights.mean() if weighted else None
        counts = metrics.confusion_matrix(y, model.predict(X), sample_weight=weights)
        np.testing.assert_allclose(result.confusion_matrix, counts)


@pytest.mark.parametrize("kind", MODELS)
def test_the_scores_are_close_and_their_bars_cover(kind, rng):
    model, tables = trained(rng, kind), [table(rng, kind) for _ in range(60)]
    exact = pd.DataFrame([exact_scores(kind, model, X, y) for X, y in tables])
    results = [evaluate(model, X, y) for X, y in tables]
    for name, values in exact.items():
        errors = np.abs([each.scores[name] for each in results] - values)
        bars = np.array([each.scores_std[name] for each in results])
        assert_rate_at_most(errors > 1.96 * bars, UNCOVERED)
        limit = {"accuracy": 0.01, "roc_auc": 0.015, "r2": 0.03}.get(name, 0.04 * values.mean())
        assert np.median(errors) < limit
        assert np.median(bars) < 2 * limit


def test_the_log_loss_of_a_very_sure_model_has_a_bar_for_a_few_mistakes(rng):
    model, (X, y) = trained(rng, "two classes"), table(rng, "two classes")
    X[:1000] *= 100
    y[:1000] = model.predict(X[:1000])
    y[:8] = np.where(y[:8] == "yes", "no", "yes")
    exact = metrics.log_loss(y, model.predict_proba(X))
    results = [evaluate(model, X, y) for _ in range(55)]
    missed = (abs(x.scores["log_loss"] - exact) > 1.96 * x.scores_std["log_loss"] for x in results)
    assert_rate_at_most(missed, UNCOVERED)


@pytest.mark.usually
def test_tied_chances_count_as_ties(rng):
    X = rng.random((N, 1)) < 0.4
    y = rng.random(N) < np.where(X[:, 0], 0.8, 0.25)
    model, exact = PrivateLogisticRegression().fit(X, y), metrics.roc_auc_score(y, X[:, 0])
    errors = [evaluate(model, X, y).scores["roc_auc"] - exact for _ in range(20)]
    assert abs(np.mean(errors)) < 0.012


@pytest.mark.usually
def test_a_missing_label_is_left_out_and_an_unknown_one_is_wrong(rng):
    model, (X, y) = trained(rng, "two classes"), table(rng, "two classes", 20_000)
    y = y.astype(object)
    y[:8000], y[8000:11_000] = None, "Yes"
    with pytest.warns(UtilityWarning, match="About 2.% of the rows have a label that is none"):
        result = evaluate(model, X, y)
    assert result.scores["accuracy"] == pytest.approx(model.score(X, y), abs=0.01)
    assert result.confusion_matrix.sum() == pytest.approx(9000, abs=150)


@pytest.mark.parametrize("form", [sparse.csr_array, lambda X: da.from_array(X, 1500), np.float32])
@pytest.mark.parametrize("kind", ["two classes", "regression", "components"])
def test_containers_and_persons(kind, form, rng):
    model, (X, y) = trained(rng, kind), table(rng, kind)
    result = evaluate(model, form(X), y, eps=math.inf, persons=np.arange(N) // 2)
    assert result.scores == pytest.approx(exact_scores(kind, model, X, y), rel=1e-4)
    assert (result.privacy_.unit, result.n_samples_) == ("person", N // 2)


def test_searches_pipelines_and_rotations_are_opened(rng):
    X, y = table(rng, "regression", 20_000)
    steps = make_pipeline(PrivateStandardScaler(), PrivatePCA(), PrivateLinearRegression())
    search = PrivateGridSearch(steps, {"privatepca__n_components": [2, 3]}).fit(X, y)
    rotated = make_pipeline(rotate(PrivatePCA(2).fit(X)), PrivateLinearRegression()).fit(X, y)
    for model in search, rotated:
        assert evaluate(model, X, y, eps=math.inf).scores["r2"] == pytest.approx(model.score(X, y))


def test_it_is_counted_stored_and_holds_no_model(rng, tmp_path):
    model, (X, y) = trained(rng, "two classes"), table(rng, "two classes")
    people = BudgetAccountant(1, 1e-6)
    PrivateLogisticRegression(accountant=people.partition("training")).fit(X, y)
    result = evaluate(model, X, pd.Series(y, name="ill"), accountant=people.partition("test"))
    assert people.spent().eps == pytest.approx(1)
    assert privacy_spent([model, result]).mu == pytest.approx(2**0.5 * model.privacy_.mu)
    save(result, tmp_path / "scores.json")
    pickled = pickle.dumps(result.set_params(accountant=None))
    assert (b"Logistic" in pickled, b"yes" in pickled) == (False, False)
    for again in load(tmp_path / "scores.json"), pickle.loads(pickled):
        assert (again.scores, again.scores_std) == (result.scores, result.scores_std)
        assert again.privacy_ == result.privacy_
        np.testing.assert_array_equal(again.confusion_matrix, result.confusion_matrix)


class Subclass(PrivateLogisticRegression):
    pass


def test_what_is_refused_costs_nothing(rng):
    model, (X, y) = trained(rng, "two classes"), table(rng, "two classes")
    scaled = make_pipeline(StandardScaler(), PrivateLogisticRegression())
    accountant = BudgetAccountant(1, 1e-6)
    for arguments, cause in [
        *(
            ((x.fit(X, y), X, y), "each row on its own")
            for x in (LogisticRegression(), Subclass(), scaled)
        ),
        ((PrivateStandardScaler().fit(X), X), "a predictor or a PCA"),
        ((model, X), "needs y"),
        ((model, X, y[1:]), "one entry for each"),
        ((model, X[:, :2], y), "features"),
        ((model, X * np.inf, y), "infinity"),
    ]:
        with pytest.raises(ValueError, match=cause):
            evaluate(*arguments, accountant=accountant)
    with pytest.raises(NotFittedError):
        evaluate(PrivateLogisticRegression(), X, y, accountant=accountant)
    assert len(accountant) == 0


@pytest.mark.parametrize("kind", MODELS)
def test_wild_rows_and_tiny_tables_give_finite_scores(kind, rng, tmp_path):
    model, (X, y) = trained(rng, kind), table(rng, kind)
    X[:2] = [[1e308], [-1e308]]
    for n in 2, 30, N:
        result = evaluate(model, X[:n], None if y is None else y[:n])
        assert np.isfinite([*result.scores.values(), *result.scores_std.values()]).all()
        assert n == N or result._fit.shortfalls
        save(result, tmp_path / "scores.json")


def test_one_persons_level_is_not_refused(rng):
    X, y = np.array([["secret"], *[["a"], ["b"]] * 2000]), rng.random(4001) < 0.5
    encoder = PrivateOneHotEncoder(handle_unknown="error")
    model = make_pipeline(encoder, PrivateLogisticRegression()).fit(X, y)
    assert evaluate(model, X, y).scores["accuracy"] == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize(
    "frame_of",
    [
        lambda x, flags: pl.DataFrame({"x": x, "flag": pl.Series(flags, dtype=pl.Boolean)}),
        lambda x, flags: pd.DataFrame({"x": x, "flag": pd.array(flags, "boolean")}),
        lambda x, flags: pd.DataFrame({"x": x, "flag": pd.Categorical(pd.array(flags, "Int8"))}),
    ],
    ids=["polars", "nullable", "categorical"],
)
def test_one_persons_null_does_not_change_how_the_others_are_rounded(frame_of, rng):
    x, flags = rng.normal(size=N).astype(np.float32), (rng.random(N) < 0.5).tolist()
    y, frame = 1e9 + x.astype(float) + rng.normal(size=N), frame_of(x, flags)
    split = ColumnTransformer([("x", PrivateStandardScaler(), [0])], remainder="passthrough")
    model = make_pipeline(split, PrivateLinearRegression()).fit(frame, y)
    whole, with_null = (
        evaluate(model, each, y, eps=math.inf) for each in (frame, frame_of(x, [None, *flags[1:]]))
    )
    assert whole.scores["rmse"] == pytest.approx(with_null.scores["rmse"], rel=1e-3)
    assert whole._fit.layout == with_null._fit.layout


def dictionary(cells):
    return pa.array(cells, pa.int64()).dictionary_encode()


ZERO_FILL = SimpleImputer(strategy="constant", fill_value=0, keep_empty_features=True)
NULLABLE_TABLES = {
    "Arrow": lambda cells: pa.table({"a": pa.array(cells, pa.int64())}),
    "Arrow dictionary": lambda cells: pa.table({"a": dictionary(cells)}),
    "polars": lambda cells: pl.DataFrame({"a": cells}),
    "categorical": lambda cells: pd.DataFrame({"a": pd.Categorical(cells)}),
    "nullable categorical": lambda x: pd.DataFrame({"a": pd.Categorical(pd.array(x, "Int64"))}),
    "pandas dictionary": lambda x: pd.DataFrame(
        {"a": pd.arrays.ArrowExtensionArray(dictionary(x))}
    ),
    "Dask": lambda cells: dd.from_pandas(pd.DataFrame({"a": pd.array(cells, "Int64")}), 2),
}


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize(
    ("steps", "kind"),
    [
        *(([ZERO_FILL], kind) for kind in NULLABLE_TABLES),
        ([make_union("passthrough"), ZERO_FILL], "nullable categorical"),
    ],
)
def test_one_person_cannot_change_what_scikit_learns_steps_make_of_the_others(steps, kind):
    X = pd.DataFrame({"a": [0.0, 1.0] * 50})
    model = clone(make_pipeline(*steps, PrivateLogisticRegression(math.inf))).fit(X, X["a"] > 0)
    for others in [0, 1, *[None] * 97], [0, 1, *[0] * 97]:
        y = np.array([False, *map(bool, others)])
        for first in 0, 1, None, 2**53 + 1:
            result = evaluate(model, NULLABLE_TABLES[kind]([first, *others]), y, eps=math.inf)
            assert result.scores["accuracy"] == pytest.approx(0.99 if first else 1)


@pytest.mark.parametrize(
    ("table", "levels", "others"),
    [
        (lambda x: [[each] for each in x], [2**53 + 1, 2**53 + 3], [np.nan, 0.5, 2**63]),
        (lambda x: pd.DataFrame({"a": pd.Categorical(x)}), [2**53 + 1, 2**53 + 3], ["x", None]),
        (lambda x: pd.DataFrame({"a": pd.array(x, "string")}), ["a", "b"], [None]),
        (lambda x: [[each] for each in x], [1, 2], [pd.NA]),
        (lambda x: pd.DataFrame({"a": pd.Categorical(x)}), [*np.float32([0.1, 0.9])], ["x"]),
        (lambda x: list(np.float32(x)[:, None]), [*np.float32([0.1, 0.9])], [0.5]),
        (lambda x: pd.DataFrame({"a": x}, dtype=object), ["a", "b"], [pd.NA, None]),
        (lambda x: np.array(x, object)[:, None], ["a", "b"], [pd.NA]),
        (lambda x: da.from_array(np.array(x, object)[:, None], 50), ["a", "b"], [pd.NA]),
    ],
    ids=[
        *("lists", "categorical", "text", "null in a list", "float32 levels", "float32 rows"),
        *("object column", "object array", "Dask object array"),
    ],
)
def test_nor_how_they_pass_on_the_others_levels(table, levels, others):
    cells, y = levels * 50, [0, 1] * 50
    fill = SimpleImputer(strategy="constant", fill_value=levels[0], keep_empty_features=True)
    encoder = PrivateOneHotEncoder(categories=[levels])
    model = make_pipeline(fill, encoder, PrivateLogisticRegression(math.inf)).fit(table(cells), y)
    for first in levels[0], *others:
        result = evaluate(model, table([first, *cells[1:]]), y, eps=math.inf)
        assert result.scores["accuracy"] >= 0.99


@pytest.mark.parametrize(
    "step", [make_union("passthrough"), ColumnTransformer([], remainder="passthrough")]
)
@pytest.mark.parametrize("first", ["a", None])
def test_a_step_that_gives_polars_frames_takes_text_only_from_one(step, first):
    cells, y = ["a", "b"] * 50, [0, 1] * 50
    model = make_pipeline(
        clone(step).set_output(transform="polars"),
        PrivateOneHotEncoder(categories=[["a", "b"]]),
        PrivateLogisticRegression(math.inf),
    ).fit(pl.DataFrame({"a": cells}), y)
    held_out = {"a": [first, *cells[1:]]}
    assert evaluate(model, pl.DataFrame(held_out), y, eps=math.inf).scores["accuracy"] >= 0.99
    with pytest.raises(ValueError, match="Pass X as a polars frame"):
        evaluate(model, pd.DataFrame(held_out), y, eps=math.inf)


@pytest.mark.parametrize("levels", [pd.array([0.1, 0.2], "Float32"), pd.array([2**60, 2**60 + 1])])
@pytest.mark.parametrize("in_branch", [False, True])
def test_our_encoder_sees_levels_as_they_were_given(levels, in_branch):
    y = np.arange(N) % 2
    X, first = pd.DataFrame({"code": levels[y]}), PrivateOneHotEncoder()
    first = ColumnTransformer([("codes", first, ["code"])]) if in_branch else first
    model = make_pipeline(first, PrivateLogisticRegression()).fit(X, y)
    assert evaluate(model, X, y, eps=math.inf).scores["accuracy"] == 1


@pytest.mark.filterwarnings("error:X does not have valid feature names")
@pytest.mark.parametrize("form", [lambda x: x, lambda x: dd.from_pandas(x, npartitions=2)])
def test_steps_may_pass_frames_on(form, rng):
    X = pd.DataFrame(rng.normal(size=(N, 3)) * [3, 2, 1], columns=list("abc"))
    steps = make_pipeline(rotate(PrivatePCA(2).fit(X)), PrivateLinearRegression())
    model = steps.set_output(transform="pandas").fit(X, X["a"])
    result = evaluate(model, form(X), X["a"].to_numpy(), eps=math.inf)
    assert result.scores["r2"] == pytest.approx(model.score(X, X["a"]))


@pytest.mark.parametrize(
    "column",
    [pd.array([None, *range(N - 1)], "Float64"), pd.arrays.SparseArray(np.arange(N) % 9 == 0)],
    ids=["nullable", "sparse"],
)
def test_a_column_of_any_numeric_dtype_may_pass_through(column, rng):
    frame = pd.DataFrame({"x": rng.normal(size=N), "other": column})
    plain = frame.assign(other=column.to_numpy(float, na_value=np.nan))
    split = ColumnTransformer([("x", PrivateStandardScaler(), [0])], remainder="passthrough")
    model = make_pipeline(split, PrivateLinearRegression()).fit(plain, y := frame["x"])
    found = evaluate(model, frame, y, eps=math.inf).scores["r2"]
    assert found == pytest.approx(model.score(plain, y))
