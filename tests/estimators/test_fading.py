"""With too little to go on, a predictor fades toward a constant, and is never sure and wrong."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, recall_score
from statsmodels.datasets import fair

from skdppca import (
    PrivateKMeans,
    PrivateLinearRegression,
    PrivateLogisticRegression,
    UtilityWarning,
)
from skdppca._mechanisms.common import closing
from tests.support.rates import UNCOVERED, assert_rate_at_most, assert_seldom_over
from tests.support.tables import standardized_flags

HARMFUL = 0.04  # the share of fits that may be clearly worse than a constant


@pytest.mark.parametrize(("n", "labelled"), [(1000, 1.0), (5000, 0.05), (300, 1.0)])
def test_a_classifier_is_no_worse_than_the_base_rate(n, labelled, rng):
    table, excess = fair.load_pandas().data, []
    for _ in range(40):
        shuffled = table.sample(frac=1, random_state=rng)
        y, X = (shuffled.pop("affairs") > 0).to_numpy(), shuffled.to_numpy()
        labels = np.where(rng.random(n) < labelled, y[:n], np.nan)
        model = PrivateLogisticRegression(classes=[0, 1]).fit(X[:n], labels)
        base = log_loss(y[n:], np.full(len(y) - n, y.mean()))
        excess.append(log_loss(y[n:], model.predict_proba(X[n:])) - base)
    assert_rate_at_most(np.array(excess) > 0.05, HARMFUL)


def test_a_year_and_its_square_are_no_worse_than_the_mean(rng):
    year = rng.integers(1990, 2020, 5000).astype(float)
    X = np.column_stack([year, year**2, rng.normal(size=5000)])
    y = (year - 2005) / 4 + X[:, 2] + rng.normal(size=5000)
    scores = [PrivateLinearRegression().fit(X, y).score(X, y) for _ in range(40)]
    assert_rate_at_most(np.array(scores) < -0.02, HARMFUL)
    assert np.median(scores) > 0.5


def test_a_standardized_flag_is_used_or_left_out_but_never_magnified(rng):
    def score():
        X = standardized_flags(1000, 8, 0.25, rng)
        y = X[:, :4].sum(axis=1) + rng.normal(size=1000)
        return PrivateLinearRegression().fit(X, y).score(X, y)

    scores = np.array([score() for _ in range(200)])
    assert_rate_at_most(scores < -1000, 0.01)
    assert np.median(scores) > 0.25


def test_a_target_with_many_values_spread_far_above_its_bulk(rng):
    def score():
        is_late = rng.random((4000, 1)) < 0.3
        days = np.where(is_late, 2 ** rng.uniform(9, 12.5, (4000, 1)), 30.0)
        X = np.hstack([days * rng.lognormal(0, 0.3, (4000, 6)), rng.normal(size=(4000, 5))])
        return PrivateLinearRegression().fit(X[:, 1:], X[:, 0]).score(X[:, 1:], X[:, 0])

    assert_rate_at_most((score() < 0.2 for _ in range(80)), HARMFUL)


def test_many_columns_do_not_shrink_a_regression_more_than_they_must(rng):
    X = rng.normal(size=(6000, 40)) + rng.normal(size=(6000, 1))
    signal = X @ np.cos(np.arange(40))
    y = signal / signal.std() + rng.normal(0, 0.7, 6000)  # The best R squared is 0.67.
    assert_seldom_over(
        (1 - PrivateLinearRegression().fit(X, y).score(X, y) for _ in range(25)), 0.5
    )


@pytest.mark.parametrize("eps", [8.0, math.inf])
def test_intervals_cover_when_the_errors_grow_with_a_column(eps, rng):
    missed = []
    for _ in range(100):
        X = rng.normal(size=(8000, 2))
        y = X @ [1.0, 0.5] + rng.normal(size=8000) * X[:, 0] ** 2
        low, high = PrivateLinearRegression(eps).fit(X, y).coef_intervals()
        missed.append(not low[0] < 1 < high[0])
    assert_rate_at_most(missed, UNCOVERED)


@pytest.mark.usually
@pytest.mark.parametrize("class_weight", ["balanced", {"ill": 6.0}])
def test_class_weights_do_what_scikit_learns_do(class_weight, rng):
    X = rng.normal(size=(20_000, 3))
    y = np.where(rng.random(20_000) < expit(X @ [1.5, 0.5, 0] - 3), "ill", "well")
    theirs = LogisticRegression(C=1e9, class_weight=class_weight, tol=1e-9).fit(X, y)
    exact = PrivateLogisticRegression(math.inf, class_weight=class_weight).fit(X, y)
    np.testing.assert_allclose(exact.predict_proba(X), theirs.predict_proba(X), atol=0.01)
    fits = [PrivateLogisticRegression(class_weight=class_weight).fit(X, y) for _ in range(7)]
    ours, wanted = (
        np.median([recall_score(y, x.predict(X), pos_label="ill") for x in each])
        for each in (fits, [theirs])
    )
    assert ours == pytest.approx(wanted, abs=0.08)
    with pytest.raises(ValueError, match="no class"):
        PrivateLogisticRegression(classes=["ill", "well"], class_weight={"Ill": 2}).fit(X, y)
    with pytest.warns(UtilityWarning, match=r"names \['Ill'\]"):
        PrivateLogisticRegression(class_weight={"Ill": 2}).fit(X, y)


def test_a_few_hundred_rows_seldom_give_a_target_a_false_scale(rng):
    """A centred target spreads thinly over the first histogram, where noise can outdo it."""
    scores = []
    for _ in range(400):
        X = (rng.normal(size=(450, 10)) + 5) * 100
        y = (X[:, 0] - 500) / 100 + rng.normal(size=450)
        scores.append(PrivateLinearRegression().fit(X, y).score(X, y))
    assert_rate_at_most(np.array(scores) < -1, 0.002)


def test_forty_tight_clusters_are_found(rng):
    def over_the_best():
        centres = rng.uniform(size=(40, 2))
        X = centres.repeat(1000, axis=0) + rng.normal(0, 0.01, (40_000, 2))
        return PrivateKMeans(40, eps=10).fit(X).score(X) / KMeans(40, init=centres).fit(X).score(X)

    assert_seldom_over((over_the_best() for _ in range(30)), 2.5)


@pytest.mark.usually
def test_no_cluster_is_invented(rng):
    points = np.array([[0.0, 0], [5, 1], [2, 7]])
    with pytest.warns(UtilityWarning, match="clusters are empty"):
        model = PrivateKMeans(6).fit(points.repeat(3000, axis=0))
    assert np.linalg.norm(model.cluster_centers_[:, None] - points, axis=2).min(axis=1).max() < 0.5


def test_noise_in_the_closing_count_does_not_discard_a_good_regression(rng, monkeypatch):
    X = rng.normal(size=(6000, 3))
    y = X @ [1.0, 1.0, 0.0] + rng.normal(size=6000)
    scores = []
    for count in 1.3, 2.0:  # Noise alone reaches the first once in 3,000 fits.
        monkeypatch.setattr(closing, "far_count", lambda *_, count=count, **__: count)
        fits = [PrivateLinearRegression().fit(X, y) for _ in range(5)]
        scores.append(np.median([each.score(X, y) for each in fits]))
    assert scores == pytest.approx([2 / 3, 0.0], abs=0.05)


def test_a_classifiers_errors_allow_for_the_sample_that_its_descent_reads(rng):
    X = rng.normal(size=(800_000, 8))
    labels = rng.random((7, len(X))) < 0.5
    fits = [PrivateLogisticRegression(8.0).fit(X, y)._fit.values for y in labels]
    missed = [np.abs(each.slopes) > 1.96 * each.logit_errors for each in fits]
    assert_rate_at_most(np.ravel(missed), UNCOVERED)


def test_a_classifiers_errors_do_not_set_two_copies_of_a_column_against_each_other(rng):
    X = rng.normal(size=(20_000, 4))[:, [0, 1, 2, 3, 3]]
    y = rng.random(20_000) < expit(X[:, 0])
    fits = [PrivateLogisticRegression().fit(X, y)._fit.values for _ in range(50)]
    assert_rate_at_most(
        (abs(x.slopes[0, 3]) > 1.96 * x.logit_errors[0, 3] for x in fits), UNCOVERED
    )


def test_a_rare_level_with_a_low_rate_has_a_bar_that_covers(rng):
    shares, effects = np.r_[0.41, 0.41, [0.03] * 6], np.r_[0.5, -0.2, [-0.7] * 6]
    effects -= np.average(effects, weights=shares * (1 - shares))  # as the fit fixes their sum
    errors, bars = [], []
    for _ in range(30):
        x, levels = rng.normal(size=(14_000, 14)), rng.choice(8, 14_000, p=shares)
        X = pd.DataFrame(x).add_prefix("x").assign(level=np.array(list("abcdefgh"))[levels])
        model = PrivateLogisticRegression().fit(
            X, rng.logistic(size=len(x)) < x[:, 0] + effects[levels] - 2.5
        )
        released, rare = model._fit.values, slice(16, 22)
        errors += list(np.abs(model.coef_[0, rare] - effects[2:]))
        bars += list(1.96 * (released.logit_errors / released.scales)[0, rare])
    assert_rate_at_most(np.greater(errors, bars), UNCOVERED)
    assert np.median(bars) < 5 * np.median(errors)


def test_long_tailed_counts_do_not_make_a_classifier_sure_and_wrong(rng):
    def fall_in_log_loss(n=3000):
        frailty = rng.gamma(0.5, 2, (2 * n, 1))
        X = rng.poisson(frailty * rng.gamma(0.15, 4, (2 * n, 8)))
        y = rng.random(2 * n) < expit(2 * np.log1p(X[:, 0]) - 2)
        chances = PrivateLogisticRegression().fit(X[:n], y[:n]).predict_proba(X[n:])
        return log_loss(y[n:], np.full(n, y.mean())) - log_loss(y[n:], chances)

    assert_rate_at_most((fall_in_log_loss() < -0.05 for _ in range(60)), HARMFUL)
