"""A page names what it is about, in the reader's units, and claims only what its bars support."""

import math
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline

from skdppca import (
    PrivateCovariance,
    PrivateGroupMeans,
    PrivateKMeans,
    PrivateLinearRegression,
    PrivateLogisticRegression,
    PrivateOneHotEncoder,
    PrivatePCA,
    PrivateQuantileTransformer,
    PrivateScoreHistogram,
    PrivateStandardScaler,
    evaluate,
    load,
    reliability,
    rotate,
    save,
    write_report,
)
from skdppca._analysis.shortfalls import Code
from skdppca.plot._common import short_labels
from skdppca.plot._report import groups
from skdppca.plot._report.wording import PLAIN_WORDS
from tests.support.pages import Page
from tests.support.rates import assert_rate_at_most
from tests.support.tables import questionnaire, survey

EXACT = {"eps": math.inf}


def number_after(name, text):
    return float(re.search(rf"{re.escape(name)} (-?[\d,.]+)", text)[1].replace(",", ""))


@pytest.mark.parametrize(
    ("model", "column", "words"),
    [
        (PrivateLinearRegression(), "height", "The prediction of Körpergröße rises"),
        (PrivateLogisticRegression(), "sex", "The chance that Geschlecht is “m” rises"),
        (PrivateGroupMeans(), "sex", "among the groups by Geschlecht"),
        (PrivateScoreHistogram(groups=["f", "m"]), "sex", "among the groups by Geschlecht"),
    ],
)
def test_the_target_or_the_grouping_is_named(model, column, words, rng, tmp_path):
    frame, labels = survey(9000, rng), {"height": "Körpergröße", "sex": "Geschlecht"}
    save(model.fit(frame[["weight", "rooms"]], frame[column]), tmp_path / "model.json")
    page = Page(load(tmp_path / "model.json"), tmp_path, labels=labels | {"weight": "Gewicht"})
    assert words in page.findings
    assert "Gewicht" in page.findings


def test_a_title_and_labels_stay_text(X, tmp_path):
    script, pca = "</title><script>alert(1)</script>", PrivatePCA(2).fit(X)
    page = Page(pca, tmp_path, title=script, labels={"x0": script})
    assert page.text.startswith(script)
    assert (script in page.findings, "script" in page.tags) == (True, False)
    for option in {"title": 7}, {"labels": ["a"]}, {"evaluation": pca}:
        with pytest.raises(ValueError, match=f"{next(iter(option))} must be"):
            write_report(pca, tmp_path / "other.html", **option)


def test_figures_after_a_scaler_are_in_the_original_units(rng, tmp_path):
    frame = survey(2000, rng)
    y = 1197 * frame["income"] + 500 * (frame["sex"] == "m") + 4000
    split = make_column_transformer(
        (PrivateStandardScaler(**EXACT), ["income"]), (PrivateOneHotEncoder(**EXACT), ["sex"])
    )
    for first, X in (PrivateStandardScaler(**EXACT), frame[["income"]]), (split, frame):
        model = make_pipeline(first, PrivateLinearRegression(**EXACT)).fit(X, y)
        table = Page(model, tmp_path).between("Column Coefficient", "Columns")
        assert number_after("income", table) == pytest.approx(1197, abs=3)
        assert number_after("Intercept", table) == pytest.approx(4250, abs=150)

    clusters = make_pipeline(PrivateStandardScaler(**EXACT), PrivateKMeans(1, **EXACT))
    text = Page(clusters.fit(frame[["height"]]), tmp_path).text
    assert number_after("0 2,000", text) == pytest.approx(frame["height"].mean(), abs=0.1)
    ranked = make_pipeline(PrivateQuantileTransformer(), PrivateLinearRegression())
    text = Page(ranked.fit(frame[["income"]], y), tmp_path).text
    assert ("income (rank)" in text, "is not in its original units" in text) == (True, True)


def test_the_largest_are_shown_and_the_rest_are_counted(rng, tmp_path):
    X = pd.DataFrame(rng.normal(size=(1500, 130))).add_prefix("c")
    X["c129"] += 9 * (far := rng.random(1500) < 0.5)
    text = Page(PrivateLinearRegression(**EXACT).fit(X, X["c128"] * 5 + X["c0"]), tmp_path).text
    assert number_after("c128", text.partition("Intercept")[2]) == pytest.approx(5)
    assert "(100 of 131 are shown). The 31 smallest are left out." in text
    text = Page(PrivateKMeans(2, **EXACT).fit(X), tmp_path).text
    assert ("c129" in text, "10 of 130 columns with the largest" in text) == (True, True)
    labels = np.where(far, 11, rng.integers(11, size=1500))
    page = Page(PrivateLogisticRegression(**EXACT).fit(X[["c129"]], labels), tmp_path)
    assert ("“11”" in page.findings, "10 of 12 classes with the largest" in page.text) == (
        True,
        True,
    )


def test_a_group_is_called_the_highest_only_if_the_bars_say_so(rng):
    def claim(true):
        errors = np.full((len(true), 1), 0.1)
        values = rng.normal(np.array(true)[:, None], errors)
        means = groups._Means(None, list("abcdef"), np.ones(6), ["x"], values, errors)
        return "".join(groups._findings(means, 0))

    assert_rate_at_most(("highest" in claim([0, 0, 0, 1, 1, 1]) for _ in range(300)), 0.01)
    assert_rate_at_most(("no two differ" not in claim([0] * 6) for _ in range(300)), 0.02)
    assert "“f” lies highest." in claim([0, 0, 0, 0, 0, 9]).replace(" and", ".")


@pytest.mark.usually
def test_a_column_is_not_called_the_strongest_beside_unclear_ones_that_may_be(rng, tmp_path):
    X = rng.normal(size=(8000, 3))
    y = X.sum(axis=1) + rng.normal(size=8000)
    assert "may matter more" not in Page(PrivateLinearRegression().fit(X, y), tmp_path).text
    X[:, 2] = X[:, 1] + rng.normal(size=8000) / 100
    y = X[:, 0] / 2 + X[:, 1] + rng.normal(size=8000)
    assert "may matter more" in Page(PrivateLinearRegression().fit(X, y), tmp_path).text


@pytest.mark.usually
def test_nor_is_a_small_loading_beside_large_ones_that_are_unclear(X, tmp_path):
    pca = PrivatePCA(1).fit(X)
    assert "may matter more" not in Page(pca, tmp_path).text
    pca.components_, margins = np.array([[0.9, 0.3, 0.3, 0.1]]), np.array([1.0, 1.0, 0.1, 1.0])
    pca.component_intervals = lambda: (pca.components_ - margins, pca.components_ + margins)
    assert "most with x2. Others may matter more" in Page(pca, tmp_path).text


def test_a_classifier_has_intervals_that_cover(rng, tmp_path):
    slopes, missed = np.array([1.0, -0.5, 0.0]), []
    for n in [1500, 12_000] * 28:
        X = rng.normal(size=(n, 3)) + rng.normal(size=(n, 1)) / 2
        model = PrivateLogisticRegression().fit(X, rng.logistic(size=n) < X @ slopes)
        released = model._fit.values
        missed.append(np.abs(model.coef_ - slopes) > 1.96 * released.logit_errors / released.scales)
    for column in np.vstack(missed).T:
        assert_rate_at_most(column, 0.12)
    assert re.search(r"x0 [\d.]+ [\d.]+ to [\d.]+", Page(model, tmp_path).text)


def test_warnings_are_in_plain_words_with_the_remedies_apart(rng, tmp_path):
    assert PLAIN_WORDS.keys() == {code.name for code in Code}
    assert not re.search(r"[_=\[(]|[a-z][A-Z]", " ".join(PLAIN_WORDS.values()))
    model = PrivateLogisticRegression(classes=["Yes", "No"])
    page = Page(model.fit(rng.normal(size=(3000, 2)), ["yes", "no"] * 1500), tmp_path)
    assert "was not on the list" in page.between("Warnings", "For the author")
    assert "cross_val_predict" in page.between("For the author", "Coefficients")


def test_published_scores_are_shown_and_counted(rng, tmp_path):
    frame = survey(12_000, rng)
    y = frame.pop("sex")
    model = PrivateLogisticRegression().fit(frame[:8000], y[:8000])
    result = evaluate(model, frame[8000:], y[8000:])
    page = Page(model, tmp_path, evaluation=result)
    assert "ε = 1.46" in page.text
    shown = number_after("Accuracy on 4,000 rows:", page.findings)
    assert shown == pytest.approx(result.scores["accuracy"], abs=0.001)
    assert "sex Predicted f Predicted m" in page.text
    assert "A table of 4,000 rows What was found" in Page(result, tmp_path).text


def test_rotated_factors_reliability_and_caps_have_sections(rng, tmp_path):
    frame = pd.DataFrame(questionnaire(9000, rng)).add_prefix("q")
    frame["q1"] *= -1
    covariance, items = PrivateCovariance().fit(frame), [f"q{at}" for at in range(5)]
    factors = rotate(PrivatePCA.from_covariance(covariance, 3, standardize=True), "oblimin")
    page = Page(factors, tmp_path)
    assert ("RC stands for" in page.text, "(reversed) RC1" in page.text) == (True, True)
    alpha = reliability(covariance, items, reverse=["q1"]).alpha
    assert number_after("RC1 5", page.between("α ω KMO", "Each")) == pytest.approx(alpha, abs=0.01)
    assert "All numeric columns 15" in Page(covariance, tmp_path).text

    pca = PrivatePCA(2, standardize=True).fit(frame)
    caps = Page(pca, tmp_path).between("Lowest Highest", "The privacy guarantee")
    assert number_after("q0", caps) == pytest.approx(pca.limits_[0, 0], rel=1e-3)


def test_long_names_stay_short_and_distinct():
    names = [f"How often in the last month did you {x} on a working day?" for x in ("run", "swim")]
    names += [
        "世帯の年間収入（税込み、" + x + "、万円単位で回答したもの）" for x in ("給与", "年金")
    ]
    labels = short_labels([*names, "short"])
    assert (len(set(labels)), labels[-1]) == (5, "short")
    assert all(
        word in label for word, label in zip(["run", "swim", "給与", "年金"], labels, strict=False)
    )
    assert max(len(label.encode("shift_jis")) for label in labels) <= 30


def test_a_page_takes_only_its_own_models_scores_and_counts_them_once(rng, tmp_path):
    X = pd.DataFrame(rng.normal(size=(3000, 2)), columns=["a", "b"])
    model, path = PrivateLogisticRegression().fit(X, X["a"] > 0), tmp_path / "page.html"
    thirds = np.digitize(X["a"], [-0.4, 0.4])
    for other, y in [
        (PrivateLinearRegression(), X["a"]),
        (PrivateLogisticRegression(), X["b"] > 0),
        (PrivateLogisticRegression(classes=[0, 1, 2]), thirds),
    ]:
        with pytest.raises(ValueError, match="not of this model"):
            write_report(model, path, evaluation=evaluate(other.fit(X, y), X, y))
    result = evaluate(model, X, X["a"] > 0)
    write_report([model, result], path, evaluation=result)
    assert "not private" not in (text := path.read_text("utf-8"))
    assert text.count("Accuracy on 3,000 rows") == 1


def test_a_page_says_that_classes_were_weighted_or_could_not_be_named(rng, tmp_path):
    X = rng.normal(size=(3000, 2))
    weighted = PrivateLogisticRegression(class_weight="balanced").fit(X, X[:, 0] > 1)
    assert "The classes were weighted" in Page(weighted, tmp_path).text
    unnamed = PrivateLogisticRegression().fit(X, np.arange(3000).astype(str))
    assert "tells none apart" in Page(unnamed, tmp_path).findings


def test_two_steps_parts_of_one_kind_are_told_apart(X, tmp_path):
    text = Page(make_pipeline(PrivateStandardScaler(), PrivateCovariance()).fit(X), tmp_path).text
    assert ("Step 1: Means and scales" in text, "Step 2: Means and scales" in text) == (True, True)
    split = make_column_transformer((PrivatePCA(1), [0, 1]), (PrivatePCA(1), [2, 3]))
    findings = Page(split.fit(X), tmp_path).findings
    assert ("Step 1: PC1" in findings, "Step 2: PC1" in findings) == (True, True)
