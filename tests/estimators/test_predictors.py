import json
import math
import pickle
import tracemalloc

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.cluster import KMeans
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline

from skdppca import (
    BudgetAccountant,
    PrivateCovariance,
    PrivateGridSearch,
    PrivateKMeans,
    PrivateLinearRegression,
    PrivateLogisticRegression,
    PrivatePCA,
    PrivateStandardScaler,
    UtilityWarning,
    load,
    privacy_spent,
    save,
    write_report,
)
from tests.support.formulas import by_formula
from tests.support.rates import (
    SILENTLY_WRONG,
    assert_rate_at_most,
    assert_right_or_warned,
    assert_seldom_over,
    is_off,
)

SLOPES = np.array([1.0, -0.1, 0.0, 20.0])


def columns(rng, n):
    return (rng.normal(size=(n, 4)) + rng.normal(size=(n, 1))) * [1, 10, 100, 0.1] + 5


def survey(rng, n=10_000):
    frame = pd.DataFrame({"job": rng.choice(["a", "b", "c"], n), "age": rng.normal(40, 10, n)})
    signal = (frame["age"] - 40) / 10 + 2 * (frame["job"] == "b")
    return frame.assign(pay=rng.normal(size=n)), signal + rng.normal(size=n) / 2


def test_least_squares_without_noise_is_scikit_learns(rng):
    X = columns(rng, 300)
    X, y = np.c_[X, X[:, 0] - X[:, 1], np.ones(300)], X @ SLOPES + rng.normal(size=300)
    y[::5] = np.nan
    ours, kept = PrivateLinearRegression(math.inf).fit(X, y), ~np.isnan(y)
    theirs = LinearRegression().fit(X[kept], y[kept])
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-7)
    assert ours.intercept_ == pytest.approx(theirs.intercept_)


@pytest.mark.usually
def test_intervals_cover_and_are_not_too_wide(rng):
    z = []
    for _ in range(40):
        X = columns(rng, 8000)
        model = PrivateLinearRegression().fit(X, X @ SLOPES + 2 * rng.normal(size=8000))
        low, high = model.coef_intervals()
        z.append((model.coef_ - SLOPES) / (high - low) * 2)
    assert np.mean(np.abs(z) < 1) > 0.86
    assert np.std(z) > 0.25


@pytest.mark.usually
def test_rows_with_no_target_are_left_out(rng):
    X = columns(rng, 20_000)
    y = np.where(X[:, 0] > 5, np.nan, X @ SLOPES + rng.normal(size=20_000))
    assert PrivateLinearRegression().fit(X, y).score(X, X @ SLOPES) > 0.97
    labels = np.where(X[:, 0] > 5, None, np.where(X[:, 3] > 5, "yes", "no"))
    model = PrivateLogisticRegression().fit(X, labels)
    assert model.classes_.tolist() == ["no", "yes"]
    assert model.score(X, np.where(X[:, 3] > 5, "yes", "no")) > 0.93


def test_a_regression_from_a_covariance_costs_nothing(rng):
    frame, y = survey(rng)
    accountant = BudgetAccountant(1, 1e-6)
    covariance = PrivateCovariance(accountant=accountant).fit(frame.assign(pay=y))
    model = PrivateLinearRegression.from_covariance(covariance, "pay")
    assert (model.privacy_, len(accountant)) == (covariance.privacy_, 1)
    others = [PrivateCovariance().fit(frame.assign(pay=y)) for _ in range(30)]
    fits = [PrivateLinearRegression.from_covariance(each, "pay") for each in others]
    assert_seldom_over([1 - each.score(frame[["job", "age"]], y) for each in fits], 0.15)
    with pytest.raises(ValueError, match="numeric column"):
        PrivateLinearRegression.from_covariance(covariance, "job")


@pytest.mark.usually
def test_a_gap_is_filled_from_the_other_cells(rng):
    X = rng.normal(size=(20_000, 1)) + rng.normal(size=(20_000, 2)) / 10
    model = PrivateLinearRegression().fit(X, X[:, 0] + rng.normal(size=20_000) / 3)
    assert model.predict([[np.nan, 2.0]]) == pytest.approx(2, abs=0.15)


@pytest.mark.usually
@pytest.mark.parametrize("eps", [1.0, math.inf])
def test_chances_are_those_of_the_model(rng, eps):
    X = columns(rng, 20_000)
    chances = expit((X - 5) @ SLOPES / 2 - 2)
    fits = [PrivateLogisticRegression(eps).fit(X, rng.random(20_000) < chances) for _ in range(11)]
    assert fits[0].classes_.dtype == bool
    assert np.median([np.abs(f.predict_proba(X)[:, 1] - chances).mean() for f in fits]) < 0.02


def test_several_classes_with_text_and_gaps(rng):
    frame, signal = survey(rng)
    y = np.digitize(signal, [-0.3, 1.3])
    exact = LogisticRegression().fit(dummies := pd.get_dummies(frame), y).score(dummies, y)
    frame.loc[::7, "pay"] = np.nan
    assert PrivateLogisticRegression().fit(frame, y).score(frame, y) > exact - 0.02


def test_one_persons_label_is_not_shown(rng):
    X = columns(rng, 5000)
    y = np.where(X[:, 0] > 5, "high", "low").astype(object)
    y[0] = "secret"
    assert b"secret" not in pickle.dumps(PrivateLogisticRegression().fit(X, y))


def test_a_rare_class_is_warned_of(rng):
    X = columns(rng, 3000)
    fits = (PrivateLogisticRegression().fit(X, np.arange(3000) < 15) for _ in range(30))
    assert_rate_at_most(
        ("too few people" not in str(x._fit.shortfalls) for x in fits), SILENTLY_WRONG
    )
    with pytest.warns(UtilityWarning, match="Only 1 class"):
        PrivateLogisticRegression().fit(X, np.where(np.arange(3000) < 15, "ill", "well"))


@pytest.mark.parametrize(
    ("kind", "y", "cause"),
    [
        (PrivateLinearRegression, np.zeros(99), "one entry for each"),
        (PrivateLinearRegression, np.r_[np.inf, np.zeros(99)], "infinity"),
        (PrivateLinearRegression, ["a"] * 100, "real numbers"),
        (PrivateLogisticRegression, np.linspace(0, 1, 100), "continuous"),
        (PrivateLogisticRegression, None, "requires y"),
    ],
)
def test_a_bad_target_costs_nothing(rng, kind, y, cause):
    accountant = BudgetAccountant(1, 1e-6)
    with pytest.raises(ValueError, match=cause):
        kind(accountant=accountant).fit(columns(rng, 100), y)
    assert len(accountant) == 0


@pytest.mark.usually
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_clusters_in_any_units(rng, unit):
    groups = rng.choice(4, 8000, p=[0.4, 0.3, 0.2, 0.1])
    X = (rng.normal(size=(8000, 4)) + 6 * np.eye(4)[groups] + 100) * unit
    fits = [PrivateKMeans(4).fit(X) for _ in range(3)]
    best = sorted(fits, key=lambda fit: fit.score(X))[1]
    assert -best.score(X) < 1.05 * KMeans(4, n_init=3).fit(X).inertia_
    np.testing.assert_allclose(np.sort(best.cluster_sizes_), [800, 1600, 2400, 3200], atol=200)


def test_too_many_clusters_are_warned_of(rng):
    X = rng.normal(size=(1500, 5))
    fits, exact = (PrivateKMeans(30).fit(X) for _ in range(30)), KMeans(30).fit(X).inertia_
    assert_right_or_warned(fits, lambda fit: is_off(-fit.score(X), exact))


@pytest.mark.usually
@pytest.mark.parametrize("form", [sparse.csr_array, lambda X: da.from_array(X, 2500)])
@pytest.mark.parametrize("kind", [PrivateLinearRegression, PrivateLogisticRegression])
def test_containers_persons_and_weights(rng, kind, form):
    X = columns(rng, 10_000)
    y = X @ SLOPES if kind is PrivateLinearRegression else X[:, 0] > 5
    given = {"persons": rng.permutation(10_000) // 2, "weights": rng.uniform(1, 2, 10_000)}
    assert kind(2.0).fit(form(X), y, **given).score(form(X), y) > 0.92


@pytest.mark.parametrize("first", [[], [PrivatePCA(4, standardize=True)]], ids=["alone", "PCA"])
@pytest.mark.parametrize("kind", [PrivateLinearRegression, PrivateLogisticRegression])
def test_a_saved_formula_gives_the_predictions(rng, first, kind, tmp_path):
    frame, y = survey(rng)
    model = make_pipeline(*first, kind()).fit(
        frame, y if kind is PrivateLinearRegression else y > 0
    )
    save(model, path := tmp_path / "model.json")
    np.testing.assert_array_equal(load(path).predict(frame), model.predict(frame))
    formula = json.loads(path.read_text())["prediction"]
    x = [frame[name] for name in formula["columns"]]
    for category in formula["categories"]:
        cells = frame[category["column"]]
        x += [*(cells == level for level in category["levels"]), ~cells.isin(category["levels"])]
    values = by_formula(np.array(x, float).T, formula)
    expected = getattr(model, "decision_function", model.predict)(frame)
    np.testing.assert_allclose(values[:, 0], expected, atol=1e-9)
    write_report(model, tmp_path / "report.html")
    assert "Coefficients" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.usually
@pytest.mark.parametrize("kind", [PrivateLinearRegression, PrivateLogisticRegression])
def test_a_search_tunes_a_whole_pipeline_within_one_budget(rng, kind, tmp_path):
    X = rng.normal(size=(30_000, 10)) * np.linspace(10, 1, 10)
    y = X[:, 5] + rng.normal(size=30_000)
    y = y if kind is PrivateLinearRegression else np.where(y > 0, "yes", "no")
    accountant = BudgetAccountant(1, 1e-6)
    pipeline, grid = make_pipeline(PrivatePCA(), kind()), {"privatepca__n_components": [1, 3, 8]}
    search = PrivateGridSearch(pipeline, grid, accountant=accountant).fit(X, y)
    assert search.best_params_ == {"privatepca__n_components": 8}
    assert search.score(X, y) > 0.88
    assert privacy_spent(search.best_estimator_).eps == pytest.approx(1)
    assert math.hypot(*(each.mu for each in search.privacy_.releases)) <= search.privacy_.mu
    save(search, tmp_path / "model.json")
    for again in load(tmp_path / "model.json"), pickle.loads(pickle.dumps(search)):
        np.testing.assert_array_equal(again.predict(X), search.predict(X))
    write_report(search, tmp_path / "report.html")


def test_a_search_takes_categories(rng):
    frame, y = survey(rng, 30_000)
    search = PrivateGridSearch(PrivateLinearRegression(), {"alpha": [100, "auto"]}).fit(frame, y)
    assert search.best_params_ == {"alpha": "auto"}
    pca = PrivatePCA(standardize=True)
    search = PrivateGridSearch(pca, {"n_components": [0, 4]}).fit(frame.assign(pay=y))
    assert search.transform(frame).shape == (30_000, 4)


def test_a_search_fits_shared_steps_once_and_reports_clusters(rng, tmp_path):
    X = rng.normal(size=(20_000, 3)) + 8 * np.eye(3)[rng.integers(3, size=20_000)]
    pipeline = make_pipeline(PrivateStandardScaler(), PrivateKMeans())
    search = PrivateGridSearch(pipeline, {"privatekmeans__n_clusters": [1, 3]}).fit(X)
    assert len(np.unique(search.predict(X))) == 3
    write_report(search, tmp_path / "report.html")
    assert "Sizes and centres" in (tmp_path / "report.html").read_text("utf-8")


def test_a_search_refuses_likelihoods_that_do_not_compare(rng):
    pipeline = make_pipeline(PrivateStandardScaler(), PrivatePCA(1))
    with pytest.raises(ValueError, match="last step alone"):
        PrivateGridSearch(pipeline, {"privatestandardscaler__with_std": [True, False]}).fit(
            columns(rng, 1000)
        )


def test_no_label_decides_how_a_class_is_spelled(X):
    noon = pd.Timestamp("2020-01-01 12:00", tz="UTC")
    y = np.array([noon, noon + pd.Timedelta(days=1)] * (len(X) // 2), object)
    usual = PrivateLogisticRegression(3).fit(X, y).classes_
    y[0] = noon.tz_convert("Asia/Tokyo")
    assert list(PrivateLogisticRegression(3).fit(X, y).classes_) == list(usual)


def test_k_means_never_holds_rows_times_clusters():
    X = np.random.default_rng(0).uniform(size=(60_000, 2))
    model = PrivateKMeans(300, random_state=0)
    tracemalloc.start()
    model.fit(X).predict(X), model.score(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) * 300 * 8 / 3


def test_k_means_of_huge_values_is_right_or_warns():
    X = np.random.default_rng(0).normal([[10, 10], [20, 20]] * 5000) * 1e200
    assert_right_or_warned(
        (PrivateKMeans(2).fit(X) for _ in range(30)),
        lambda fit: is_off(np.sort(fit.cluster_centers_, axis=0), [[1e201], [2e201]], 1.05),
    )
