import itertools
import math

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

from skdppca import GDPPCA, PrivatePCA, PrivateScoreHistogram, PrivateStandardScaler
from skdppca.plot import BiplotDisplay, CorrelationCircleDisplay
from tests.support.tables import questionnaire, survey

BOTH = pytest.mark.parametrize("kind", [BiplotDisplay, CorrelationCircleDisplay])


def tips(display):
    names = [text.get_text() for text in display.labels_]
    return pd.DataFrame({"x": display.arrows_.U, "y": display.arrows_.V}, names)


@pytest.mark.parametrize("standardize", [True, False])
def test_the_circle_draws_correlations_of_numbers_and_levels(standardize, rng):
    frame = survey(1000, rng)
    frame = frame if standardize else frame.select_dtypes("number")
    pca = PrivatePCA(3, eps=math.inf, standardize=standardize).fit(frame)
    display = CorrelationCircleDisplay.from_estimator(pca, components=(2, 0))
    columns, scores = pd.get_dummies(frame, dtype=float), pca.transform(frame)[:, [2, 0]]
    expected = np.corrcoef(columns.T, scores.T)[:-2, -2:]
    assert sorted(tips(display).index) == sorted(columns)  # and no empty pooled level
    np.testing.assert_allclose(tips(display).loc[list(columns)], expected, atol=1e-9)
    assert (display.ellipses_, display.ax_.get_xlabel()[:3]) == ([], "PC3")


@BOTH
def test_thirty_labels_stay_apart_and_inside(kind, rng):
    names = [f"$question {place}$ <b>" for place in range(36)]
    frame = pd.DataFrame(questionnaire(5000, rng, factors=3, items=12), columns=names)
    display = kind.from_estimator(PrivatePCA(2, standardize=True).fit(frame))
    for size in (6.2, 6.2), (9, 5):
        display.figure_.set_size_inches(size)
        display.figure_.canvas.draw()
        boxes, frame = [text.get_window_extent() for text in display.labels_], display.ax_.bbox
        assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
        assert all(frame.contains(*box.p0) and frame.contains(*box.p1) for box in boxes)
    assert len(display.labels_) == len(display.ellipses_) == 30
    assert not any(text.get_parse_math() for text in display.labels_)
    assert "30 longest of 36" in display.ax_.get_xlabel()
    for ellipse, tip in zip(display.ellipses_, tips(display).to_numpy(), strict=True):
        assert ellipse.contains_point(display.ax_.transData.transform(tip))


@pytest.mark.usually
def test_a_biplot_draws_synthetic_points_or_the_models_ellipse(X):
    pipeline = make_pipeline(PrivatePCA(3), PrivateScoreHistogram(axes=(0, 2))).fit(X)
    pca, display = pipeline[0], BiplotDisplay.from_estimator(pipeline)
    points = display.ax_.collections[0].get_offsets()
    np.testing.assert_allclose(points.std(axis=0), [3, 1], rtol=0.3)
    assert not np.isin(points, pca.transform(X)).any()
    assert display.ax_.get_title("right").startswith("synthetic: ε = 1.46")
    drawn = tips(display).sort_index() / display.arrow_scale_
    np.testing.assert_allclose(drawn, pca.scaled_loadings()[:, [0, 2]])

    other = BiplotDisplay.from_estimator(pipeline, components=(0, 1))
    ellipse = other.ax_.patches[0]
    radii = np.array([ellipse.width, ellipse.height]) / 2
    inside = np.linalg.norm(pca.transform(X)[:, :2] / radii, axis=1) < 1
    assert inside.mean() == pytest.approx(0.95, abs=0.03)
    assert (other.histogram, other.ax_.get_title("right")) == (None, "ε = 1, δ = 1e-06")


def test_a_biplot_keeps_to_the_units_of_the_scores(X):
    steps = PrivatePCA(2, whiten=True), PrivateStandardScaler(), PrivateScoreHistogram()
    display = BiplotDisplay.from_estimator(make_pipeline(*steps).fit(X))
    assert display.histogram is None  # It is of other numbers than the scores.
    np.testing.assert_allclose(display.variances, 1)


@BOTH
def test_what_cannot_be_drawn_is_refused(kind, X):
    with pytest.raises(ValueError, match="two components"):
        kind.from_estimator(PrivatePCA(1).fit(X))
    with pytest.raises(ValueError, match="components must be"):
        kind.from_estimator(GDPPCA(n_components=2).fit(X), components=(1, 2))
    with pytest.raises(ValueError, match="scree=None"):
        kind.from_estimator(GDPPCA(scree=None).fit(X))
