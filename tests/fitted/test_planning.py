import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.pipeline import make_pipeline

from skdppca import (
    PrivateGridSearch,
    PrivateLinearRegression,
    PrivateLogisticRegression,
    PrivatePCA,
    PrivateStandardScaler,
    privacy_spent,
    utility_curve,
)
from skdppca._fitted.planning import _fitted
from skdppca._fitted.resampling import public_table
from skdppca.plot import UtilityCurveDisplay
from tests.support.tables import survey


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, np.asarray, np.ndarray.tolist])
def test_persons_are_drawn_whole(kind):
    rows = np.arange(12.0).reshape(6, 2)
    table = public_table(kind(rows), [0, 1, 2, None, 4, 5], [*"bacabb"], np.arange(6))
    X, y, beside = table.of_persons(np.array([1, 1, 0, 2]))
    persons = [np.asarray(X)[beside["persons"] == each, 0] / 2 for each in range(4)]
    assert {tuple(each) for each in persons} == {(0, 4, 5), (1, 3), (2,)}
    np.testing.assert_array_equal(persons[0], persons[1])
    np.testing.assert_array_equal(beside["weights"], np.asarray(X)[:, 0] / 2)
    assert y == [None if each == 3 else each for each in beside["weights"]]
    assert sorted(table.of_persons(np.arange(3), with_target=True).y) == [0, 1, 2, 4, 5]


def test_copies_of_a_person_are_not_more_people(X):
    rows, ids = np.repeat(X[:400], 20, axis=0), np.repeat(np.arange(400), 20)
    by_row, by_person, more = (
        np.median(utility_curve(PrivatePCA(1), rows, [1], n_repeats=35, **own).sin_theta)
        for own in [{}, {"persons": ids}, {"persons": ids, "n_samples": 8000}]
    )
    assert by_person > 3 * max(by_row, more)


def test_weights_say_whose_variance_counts(X):
    rows, weights = np.vstack([X, 3 * X[:, ::-1]]), np.repeat([1.0, 0.0], len(X))
    curve = utility_curve(PrivatePCA(1), rows, [0.02, 8], weights=weights, n_repeats=5)
    assert curve.variance_kept.max() <= 1 + 1e-9
    assert np.median(curve.variance_kept[1]) > 0.99


def test_a_predictor_is_scored_on_people_whom_it_has_not_seen(rng):
    X, y = rng.normal(size=(60, 30)), rng.normal(size=60)
    curve = utility_curve(PrivateLinearRegression(), X, [math.inf], y=y, n_samples=600, n_repeats=5)
    assert set(curve) == {"eps", "score"}
    assert np.median(curve.score) < 0  # On the rows that it has seen, it is about 0.7.


def test_the_score_of_a_pipeline_predicts_that_of_real_fits(rng):
    frame = survey(4000, rng)
    y = frame.pop("income") > 50
    pipeline = make_pipeline(PrivatePCA(2, standardize=True), PrivateLogisticRegression())
    display = UtilityCurveDisplay.from_estimator(pipeline, frame, [0.02, 1.45], y=y, n_repeats=3)
    assert display.score.shape == display.variance_kept.shape == (2, 3)
    assert display.ax_.get_ylabel() == "Score on held-out rows"
    low, high = np.median(display.score, axis=1)
    assert low < high == pytest.approx(pipeline.fit(frame, y).score(frame, y), abs=0.04)
    assert "score" not in utility_curve(pipeline, frame, [1], n_repeats=1)
    with pytest.raises(ValueError, match="a predictor with y"):
        utility_curve(pipeline[-1], frame, [1])


def test_a_searched_pipeline_gets_the_whole_budget(X):
    steps = make_pipeline(PrivateStandardScaler(), PrivatePCA(), PrivateLinearRegression())
    search = PrivateGridSearch(steps, {"privatepca__n_components": [1, 2]})
    sample = public_table(X, X[:, 0], None, None).whole
    fitted = _fitted(search, sample, 2.0, np.random.default_rng(0), whole=True)
    assert privacy_spent(make_pipeline(*fitted)).eps == pytest.approx(2.0)
