"""The correlation circle and the biplot: an arrow for each column, in a plane of two components."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from skdppca._analysis import loadings
from skdppca._estimators.histogram import PrivateScoreHistogram
from skdppca._estimators.pipelines import steps_of
from skdppca._fitted.columns import Columns, columns_of, find_directions, steps_before
from skdppca._fitted.composition import privacy_spent
from skdppca._fitted.inputs import Input
from skdppca._fitted.summary import check_knows_columns
from skdppca._support.checks import check_integer, is_integer, refuse
from skdppca._support.typing import Array
from skdppca.plot._common import (
    COLOURS,
    ELLIPSE_RADIUS,
    add_caption,
    axes_or_new,
    checked_names,
    short_labels,
)
from skdppca.plot._scores import ScoreDisplay
from skdppca.privacy import PrivacyReport

_CIRCLE_FRAME = 1.25  # leaves room for labels around the unit circle
_BIPLOT_FRAME = 1.15  # times the extent of the scores
_LONGEST_ARROW = 0.72  # of the way from the origin to a biplot's nearest edge
_INK = "0.15"


class _Arrows(NamedTuple):
    tips: Array
    names: Sequence[Any] | None
    intervals: tuple[Array, Array] | None
    axis_labels: Sequence[str]


class CorrelationCircleDisplay:
    """Each column's correlations with two components, as an arrow within the unit circle.

    A long arrow is a column that the two components represent well. The ellipse at its tip holds
    the tip without privacy noise about 95% of the time. A category has an arrow for each level.

    Parameters
    ----------
    correlations : ndarray of shape (n_features, 2)
    feature_names : sequence of str, optional
    intervals : (low, high), optional
        Arrays like `correlations`, with a 95% interval for each entry.
    axis_labels : (str, str), default=("PC1", "PC2")
    privacy : PrivacyReport, optional
        The guarantee for the caption.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
    arrows_, ellipses_, labels_ : matplotlib Quiver, list of Ellipse and list of Text
        From the longest arrow to the shortest.
    """

    def __init__(
        self,
        correlations: Array,
        feature_names: Sequence[Any] | None = None,
        *,
        intervals: tuple[Array, Array] | None = None,
        axis_labels: Sequence[str] = ("PC1", "PC2"),
        privacy: PrivacyReport | None = None,
    ) -> None:
        self.correlations = correlations
        self.feature_names = feature_names
        self.intervals = intervals
        self.axis_labels = axis_labels
        self.privacy = privacy

    @classmethod
    def from_estimator(
        cls,
        fitted: Any,
        ax: Any = None,
        *,
        components: tuple[int, int] = (0, 1),
        feature_names: Sequence[Any] | None = None,
        **options: Any,
    ) -> Self:
        """Draw a fitted estimator, search or pipeline, in the plane of `components`, from 0.

        `options` are those of `plot`.
        """
        pca, chain = find_directions(fitted)
        check_knows_columns(pca._subspace())
        arrows = arrows_of(
            pca, _named(pca, fitted, feature_names), components, as_correlations=True
        )
        display = cls(
            arrows.tips,
            arrows.names,
            intervals=arrows.intervals,
            axis_labels=arrows.axis_labels,
            privacy=privacy_spent(chain),
        )
        return display.plot(ax, **options)

    def plot(
        self,
        ax: Any = None,
        *,
        max_features: int = 30,
        show_noise: bool = True,
        show_privacy: bool = True,
    ) -> Self:
        """Draw the circle.

        Parameters
        ----------
        ax : matplotlib Axes, optional
        max_features : int, default=30
            How many of the longest arrows to draw.
        show_noise, show_privacy : bool, default=True
            Whether to draw the ellipses, and to write the (eps, delta) spent.

        Returns
        -------
        self
        """
        check_integer("max_features", max_features, 1)
        ax = axes_or_new(ax, (6.2, 6.2))
        _draw_ellipse(ax, (0, 0), (1, 1), fill=False, edgecolor="0.6")
        ax.set(xlim=(-_CIRCLE_FRAME, _CIRCLE_FRAME), ylim=(-_CIRCLE_FRAME, _CIRCLE_FRAME))
        intervals = self.intervals if show_noise else None
        arrows = _Arrows(self.correlations, self.feature_names, intervals, self.axis_labels)
        self.arrows_, self.ellipses_, self.labels_ = _draw(ax, arrows, max_features, 1.0)
        add_caption(ax, self.privacy if show_privacy else None)
        self.ax_, self.figure_ = ax, ax.figure
        return self


class BiplotDisplay:
    """The scores on two components, with an arrow for each column's scaled loadings.

    No real row is drawn. The points are synthetic, from a `PrivateScoreHistogram` right after the
    PCA. Without one, an ellipse shows where 95% of the scores would lie if they were Gaussian.
    The arrows are stretched to suit the scores, and the top and right axes give their own scale.

    Parameters
    ----------
    loadings : ndarray of shape (n_features, 2)
    variances : ndarray of shape (2,)
        Those of the two scores.
    feature_names : sequence of str, optional
    histogram : fitted PrivateScoreHistogram, optional
    intervals : (low, high), optional
        Arrays like `loadings`, with a 95% interval for each entry.
    axis_labels : (str, str), default=("PC1", "PC2")
    privacy : PrivacyReport, optional
        The guarantee for the caption.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
    arrows_, ellipses_, labels_ : matplotlib Quiver, list of Ellipse and list of Text
        From the longest arrow to the shortest. The ellipses show the noise at the tips.
    arrow_scale_ : float
        By which the loadings are stretched.
    """

    def __init__(
        self,
        loadings: Array,
        variances: Array,
        feature_names: Sequence[Any] | None = None,
        *,
        histogram: PrivateScoreHistogram | None = None,
        intervals: tuple[Array, Array] | None = None,
        axis_labels: Sequence[str] = ("PC1", "PC2"),
        privacy: PrivacyReport | None = None,
    ) -> None:
        self.loadings = loadings
        self.variances = variances
        self.feature_names = feature_names
        self.histogram = histogram
        self.intervals = intervals
        self.axis_labels = axis_labels
        self.privacy = privacy

    @classmethod
    def from_estimator(
        cls,
        fitted: Any,
        ax: Any = None,
        *,
        components: tuple[int, int] | None = None,
        feature_names: Sequence[Any] | None = None,
        **options: Any,
    ) -> Self:
        """Draw a fitted estimator, search or pipeline. `options` are those of `plot`.

        `components` are two positions, from 0. None takes the histogram's axes, or the first two.
        Any others get the ellipse, as the histogram says nothing of them.
        """
        pca, chain = find_directions(fitted)
        last = steps_of(fitted)[-1]
        has_points = type(last) is PrivateScoreHistogram and steps_before(last, fitted)[-1] is pca
        if components is None:
            components = last.axes if has_points else (0, 1)
        arrows = arrows_of(
            pca, _named(pca, fitted, feature_names), components, as_correlations=False
        )
        has_points = has_points and tuple(components) == tuple(last.axes)
        variances = pca.explained_variance_ / pca._whitening(pca._subspace()) ** 2
        display = cls(
            arrows.tips,
            variances[list(components)],
            arrows.names,
            histogram=last if has_points else None,
            intervals=arrows.intervals,
            axis_labels=arrows.axis_labels,
            privacy=privacy_spent(fitted if has_points else chain),
        )
        return display.plot(ax, **options)

    def plot(
        self,
        ax: Any = None,
        *,
        kind: str = "points",
        n_points: int = 1000,
        max_features: int = 30,
        show_noise: bool = True,
        show_privacy: bool = True,
    ) -> Self:
        """Draw the biplot.

        Parameters
        ----------
        ax : matplotlib Axes, optional
        kind, n_points : str and int, default="points" and 1000
            How to draw the histogram, as in `ScoreDisplay.plot`.
        max_features : int, default=30
            How many of the longest arrows to draw.
        show_noise, show_privacy : bool, default=True
            Whether to draw the ellipses at the tips, and to write the (eps, delta) spent.

        Returns
        -------
        self
        """
        check_integer("max_features", max_features, 1)
        histogram, radii = self.histogram, ELLIPSE_RADIUS * np.sqrt(self.variances)
        ax = axes_or_new(ax, (8.0 if histogram and histogram.groups_ else 6.6, 6.6))
        if histogram is None:
            _draw_ellipse(ax, (0, 0), radii, facecolor=(COLOURS[0], 0.1), edgecolor=COLOURS[0])
        else:
            ScoreDisplay(histogram).plot(ax, kind=kind, n_points=n_points)
            for points in ax.collections if kind == "points" else []:
                points.set_alpha(0.3)
            if legend := ax.get_legend():
                legend.set_bbox_to_anchor((1.08, 1))  # past the arrows' own axis
        reach = _BIPLOT_FRAME * (radii.max() or 1.0)
        ax.set(xlim=(-reach, reach), ylim=(-reach, reach))
        scale = _LONGEST_ARROW * reach / (np.abs(self.loadings).max() or 1.0)
        to_loadings = (lambda score: score / scale, lambda loading: loading * scale)
        for own in ax.secondary_xaxis("top", to_loadings), ax.secondary_yaxis("right", to_loadings):
            own.tick_params(labelsize="x-small", colors="0.4")

        intervals = self.intervals if show_noise else None
        arrows = _Arrows(self.loadings, self.feature_names, intervals, self.axis_labels)
        self.arrows_, self.ellipses_, self.labels_ = _draw(ax, arrows, max_features, scale)
        synthetic = "synthetic" * (histogram is not None and kind == "points")
        add_caption(ax, self.privacy if show_privacy else None, synthetic)
        self.ax_, self.figure_, self.arrow_scale_ = ax, ax.figure, scale
        return self


def _named(pca: Any, fitted: Any, names: Sequence[Any] | None) -> Columns:
    columns = columns_of(pca, fitted)
    return columns._replace(inputs=[*map(Input, checked_names(names, columns.names))])


def arrows_of(pca: Any, columns: Columns, pair: Any, *, as_correlations: bool) -> _Arrows:
    subspace, k = pca._subspace(), pca.n_components_
    if k < 2:
        raise ValueError(f"This display needs two components, and the fit kept {k}.")
    is_pair = np.shape(pair) == (2,) and all(is_integer(at) and 0 <= at < k for at in pair)
    if not is_pair or pair[0] == pair[1]:
        refuse("components", f"two different positions from 0 to {k - 1}", pair)
    shown = np.ix_(columns.shown, pair)
    factors = loadings.over_deviations(subspace) if as_correlations else 1.0
    limit = 1.0 if as_correlations else math.inf
    tips, low, high = (
        (each * factors).clip(-limit, limit)[shown]
        for each in (loadings.scaled(subspace), *loadings.intervals(subspace))
    )
    return _Arrows(
        tips,
        columns.shown_names,
        (low, high) if hasattr(pca, "component_intervals") and (high > low).any() else None,
        [f"PC{at + 1} ({pca.explained_variance_ratio_[at]:.1%})" for at in pair],
    )


def _draw(ax: Any, arrows: _Arrows, most: int, scale: float) -> tuple[Any, list[Any], list[Any]]:
    from skdppca.plot._labels import Labels

    d, tips = len(arrows.tips), np.asarray(arrows.tips) * scale
    shown = np.argsort(-np.hypot(*tips.T), kind="stable")[:most]
    names = [f"x{i}" for i in range(d)] if arrows.names is None else [*map(str, arrows.names)]
    for rule in ax.axhline, ax.axvline:
        rule(0, color="0.85", linewidth=0.6, zorder=0)
    ellipses = []
    if arrows.intervals is not None:
        low, high = (np.asarray(end)[shown] * scale for end in arrows.intervals)
        radii = (high - low) / 2 * ELLIPSE_RADIUS / loadings.Z
        shade = _INK, min(0.1, 0.6 / len(shown))  # Many overlap, and must not hide the arrows.
        ellipses = [
            _draw_ellipse(ax, *each, facecolor=shade, edgecolor=(_INK, 0.15), zorder=2)
            for each in zip((low + high) / 2, radii, strict=True)
        ]
    in_data = {"angles": "xy", "scale_units": "xy", "scale": 1}
    look = {"color": _INK, "width": 0.002, "headwidth": 5, "headlength": 7, "zorder": 3}
    quiver = ax.quiver(*np.zeros((2, len(shown))), *tips[shown].T, **in_data, **look)
    labels = Labels(ax, tips[shown], short_labels([names[place] for place in shown]))
    note = f"\nThe {len(shown)} longest of {d:,} arrows" * (len(shown) < d)
    ax.set(xlabel=arrows.axis_labels[0] + note, ylabel=arrows.axis_labels[1], aspect="equal")
    return quiver, ellipses, labels.texts


def _draw_ellipse(ax: Any, centre: Any, radii: Any, **look: Any) -> Any:
    from matplotlib.patches import Ellipse

    return ax.add_patch(Ellipse(tuple(centre), 2 * radii[0], 2 * radii[1], **look))
