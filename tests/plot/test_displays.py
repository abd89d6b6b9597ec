import math
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdppca import GDPPCA, PrivatePCA, PrivateScoreHistogram, PrivateScree, PrivateStandardScaler
from skdppca.plot import LoadingsDisplay, ScoreDisplay, ScreeDisplay
from tests.support.estimators import SEARCH, configured

AWKWARD = [r"$\bad{$", "_hidden", "cost in $ per $", "<b>"]


def drawn_texts(display, artists):
    display.figure_.canvas.draw()
    assert not any(text.get_parse_math() for text in artists)
    return [text.get_text() for text in artists]


@pytest.mark.parametrize("kind", ["variance", "ratio", "cumulative"])
def test_scree_draws_the_released_values(kind, X):
    pca = GDPPCA(n_components=3, random_state=0).fit(X)
    display = ScreeDisplay.from_estimator(pca, kind=kind)
    ratios = pca.explained_variance_ratio_
    expected = {"variance": pca.explained_variance_, "ratio": ratios, "cumulative": ratios.cumsum()}
    np.testing.assert_allclose(display.line_.get_ydata().astype(float), expected[kind])
    assert display.ax_.get_title("right") == "ε = 1, δ = 1e-06, seeded"
    assert display.ax_.get_legend() is None
    if kind == "variance":
        bars = [np.ptp(bar[:, 1]) for bar in display.ax_.collections[0].get_segments()]
        np.testing.assert_allclose(bars, 4 * pca.explained_variance_std_)


@pytest.mark.parametrize(
    ("estimator", "released"),
    [
        (PrivatePCA(2), 4),
        (PrivatePCA(0.8), 4),
        (GDPPCA(n_components=0.8), 4),
        (GDPPCA(n_components=2), 2),
    ],
)
def test_scree_shows_every_released_variance_and_marks_the_kept_ones(estimator, released, X):
    pca = clone(estimator).set_params(eps=4).fit(X)
    display = ScreeDisplay.from_estimator(pca)
    np.testing.assert_allclose(display.line_.get_ydata().astype(float), pca.explained_variance_)
    if released == 2:
        assert display.dropped_line_ is None
        assert display.ax_.lines[-1].get_ydata()[0] == pytest.approx(0.625, rel=0.3)
    else:
        np.testing.assert_allclose(display.dropped_line_.get_ydata(), [9, 4, 1, 0.25], rtol=0.3)
        assert display.dropped_line_.get_markerfacecolor() != display.line_.get_markerfacecolor()
        assert display.plot(kind="cumulative").dropped_line_.get_ydata()[-1] == pytest.approx(
            1, abs=1e-3
        )


def test_methods_share_an_axis(X):
    first = ScreeDisplay.from_estimator(PrivateScree().fit(X), name=AWKWARD[0])
    second = ScreeDisplay.from_estimator(configured(SEARCH).fit(X), first.ax_, name=AWKWARD[1])
    assert drawn_texts(second, first.ax_.get_legend().get_texts()) == AWKWARD[:2]
    assert first.line_.get_color() != second.line_.get_color()


@pytest.mark.parametrize(
    ("scaler", "caption"),
    [(PrivateStandardScaler(), "ε = 1.46, δ = 1e-06"), (StandardScaler(), "not private")],
)
def test_loadings_show_names_as_typed_and_the_whole_cost(scaler, caption, X):
    pipeline = make_pipeline(make_pipeline(scaler, GDPPCA()), PrivateScoreHistogram())
    display = LoadingsDisplay.from_estimator(pipeline.fit(pd.DataFrame(X, columns=AWKWARD)))
    assert drawn_texts(display, display.ax_.get_yticklabels()) == AWKWARD
    np.testing.assert_array_equal(display.image_.get_array(), pipeline[0][1].components_.T)
    assert display.ax_.get_title("right") == caption
    low, high = pipeline[0][1].component_intervals()
    assert display.ax_.texts[0].get_text().endswith(f" ±{(high - low)[0, 0] / 2:.2f}")
    assert len(display.plot(max_features=2).ax_.get_yticklabels()) == 2


@pytest.mark.parametrize("kind", ["heatmap", "points", "ellipses"])
def test_scores_by_group(kind, X):
    histogram = PrivateScoreHistogram(groups=AWKWARD).fit(X, np.resize(AWKWARD, len(X)))
    display = ScoreDisplay.from_estimator(histogram, kind=kind, show_privacy=False)
    assert drawn_texts(display, display.ax_.get_legend().get_texts()) == AWKWARD
    assert not display.ax_.get_title("right")
    if kind == "points":
        assert sum(len(each.get_offsets()) for each in display.ax_.collections) == 2000
    if kind == "ellipses":
        np.testing.assert_allclose(
            [each.center for each in display.ax_.patches], histogram.group_means_
        )
    one = display.plot(group=AWKWARD[0])
    one.figure_.canvas.draw()
    np.testing.assert_array_equal(
        one.ax_.collections[0].get_array(), histogram._fit.values.cleaned[0].T
    )


def test_groups_past_the_palette_share_one_grey(X):
    histogram = PrivateScoreHistogram(math.inf, groups=range(10)).fit(X, np.abs(X[:, 0]) // 1)
    legend = ScoreDisplay.from_estimator(histogram).ax_.get_legend()
    assert [text.get_text() for text in legend.get_texts()] == [*"0123456", "3 more"]


def test_only_released_values_are_drawn(X):
    with pytest.raises(ValueError, match="skdppca estimator"):
        ScreeDisplay.from_estimator(PCA().fit(X))
    with pytest.raises(ValueError, match="scree=None"):
        ScreeDisplay.from_estimator(GDPPCA(scree=None).fit(X))


EXTRAS = """
import sys
import numpy as np
import skdppca

assert not {"matplotlib", "dask", "distributed"} & set(sys.modules)
import dask.array

sys.modules["matplotlib.pyplot"] = sys.modules["distributed"] = None
for use in (
    lambda: skdppca.plot.ScreeDisplay.from_estimator(skdppca.GDPPCA().fit(np.eye(3))),
    lambda: skdppca.GDPPCA().fit(dask.array.eye(3)),
):
    try:
        use()
    except ImportError as error:
        print(error)
"""


@pytest.mark.processes
def test_extras_load_only_when_used_and_are_named_when_missing():
    output = subprocess.check_output([sys.executable, "-W", "ignore", "-c", EXTRAS], text=True)
    assert "skdppca[plot]" in output
    assert "skdppca[dask]" in output
