"""The score plot."""

from typing import Any, NamedTuple, Self

import numpy as np

from skdppca._analysis.histogram import moments
from skdppca._estimators.histogram import PrivateScoreHistogram
from skdppca._estimators.state import fit_of
from skdppca._fitted.columns import find_step
from skdppca._fitted.composition import privacy_spent
from skdppca._support.checks import check_option, refuse
from skdppca._support.typing import Array
from skdppca.plot._common import (
    AS_TYPED,
    COLOURS,
    ELLIPSE_RADIUS,
    add_caption,
    add_legend,
    axes_or_new,
    axis_names,
    style,
)
from skdppca.privacy import PrivacyReport


class _Series(NamedTuple):
    label: Any
    members: list[int]
    style: dict[str, str]


class ScoreDisplay:
    """A private histogram of scores, as a heat map, synthetic points or ellipses.

    Parameters
    ----------
    histogram : fitted PrivateScoreHistogram
    privacy : PrivacyReport, optional
        The guarantee for the caption.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
    """

    def __init__(
        self, histogram: PrivateScoreHistogram, *, privacy: PrivacyReport | None = None
    ) -> None:
        self.histogram = histogram
        self.privacy = privacy

    @classmethod
    def from_estimator(cls, fitted: Any, ax: Any = None, **options: Any) -> Self:
        """Draw a fitted histogram, or a pipeline with one. `options` are those of `plot`."""
        histogram, chain = find_step(fitted, "counts_")
        return cls(histogram, privacy=privacy_spent(chain)).plot(ax, **options)

    def plot(
        self,
        ax: Any = None,
        *,
        kind: str = "heatmap",
        group: Any = None,
        n_points: int = 2000,
        show_privacy: bool = True,
    ) -> Self:
        """Draw the scores.

        Parameters
        ----------
        ax : matplotlib Axes, optional
        kind : {"heatmap", "points", "ellipses"}, default="heatmap"
            With groups, a cell of the heat map has the colour of its largest group. An ellipse
            would hold 95% of a Gaussian group. None of them shows cells that hold only noise.
            A single column of scores is always drawn as steps.
        group : label, optional
            Draw only this group. Otherwise the seven largest get colours, and the rest are grey.
        n_points : int, default=2000
            How many synthetic points to draw from all groups together.
        show_privacy : bool, default=True
            Whether to write the (eps, delta) spent.

        Returns
        -------
        self
        """
        check_option("kind", kind, ["heatmap", "points", "ellipses"])
        histogram, groups = self.histogram, self.histogram.groups_ or []
        if group is not None and group not in groups:
            refuse("group", f"one of {groups}", group, [None])
        series = self._series(group)
        by_group = bool(groups) and group is None
        ax = axes_or_new(ax, (7.0 if by_group else 5.6, 4.6))

        if single := histogram.n_features_in_ == 1:
            for each in series:
                colour = each.style["color"]
                ax.stairs(self._counts(each)[:, 0], histogram.x_edges_, color=colour)
        elif kind == "points":
            self._draw_points(ax, series, n_points)
        elif kind == "ellipses":
            self._draw_ellipses(ax, series)
        elif by_group:
            self._draw_largest_series(ax, series)
        else:
            counts = self._counts(series[0]).T
            mesh = ax.pcolormesh(histogram.x_edges_, histogram.y_edges_, counts, cmap="Blues")
            ax.figure.colorbar(mesh, ax=ax, label="Noisy count")
        if by_group:
            keys = [ax.scatter([], [], **each.style) for each in series]
            place = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
            add_legend(ax, keys, [each.label for each in series], fontsize="small", **place)
        elif groups:
            ax.set_title(str(group), loc="left", **AS_TYPED)

        x, y = [*axis_names(histogram), "Noisy count"][:2]
        ax.set_xlabel(x, **AS_TYPED)
        ax.set_ylabel(y, **AS_TYPED)
        ax.set(
            xlim=histogram.x_edges_[[0, -1]],
            ylim=(0, None) if single else histogram.y_edges_[[0, -1]],
        )
        add_caption(ax, self.privacy if show_privacy else None, "synthetic" * (kind == "points"))
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def _series(self, only: Any) -> list[_Series]:
        """One for each group, except that the smallest share one when colours run out."""
        groups = self.histogram.groups_ or [None]
        if only is not None:
            return [_Series(only, [groups.index(only)], style(0))]
        totals = fit_of(self.histogram).values.cleaned.sum(axis=(1, 2))
        named = sorted(np.argsort(-totals, kind="stable")[: len(COLOURS)])
        series = [_Series(groups[i], [i], style(rank)) for rank, i in enumerate(named)]
        if others := [i for i in range(len(groups)) if i not in named]:
            series.append(_Series(f"{len(others)} more", others, {"color": "0.6", "marker": "."}))
        return series

    def _counts(self, series: _Series) -> Array:
        return fit_of(self.histogram).values.cleaned[series.members].sum(axis=0)

    def _draw_ellipses(self, ax: Any, series: list[_Series]) -> None:
        from matplotlib.patches import Ellipse

        edges = self.histogram.x_edges_, self.histogram.y_edges_
        for each in series:
            for member in each.members:
                if (cells := fit_of(self.histogram).values.cleaned[member]).any():
                    mean, covariance = moments(cells, edges)
                    if hasattr(self.histogram, "group_means_"):
                        mean = self.histogram.group_means_[member]
                    values, vectors = np.linalg.eigh(covariance)
                    angle = np.degrees(np.arctan2(vectors[1, 0], vectors[0, 0]))
                    width, height = 2 * ELLIPSE_RADIUS * np.sqrt(values)
                    colour = each.style["color"]
                    ax.add_patch(
                        Ellipse(
                            tuple(mean),
                            width,
                            height,
                            angle=angle,
                            facecolor=(colour, 0.15),
                            edgecolor=colour,
                        )
                    )
                    ax.scatter(*mean, **each.style)

    def _draw_points(self, ax: Any, series: list[_Series], n_points: int) -> None:
        points, labels = self.histogram.sample(n_points, return_groups=True)
        positions = {label: i for i, label in enumerate(self.histogram.groups_ or [None])}
        members = [positions[label] for label in labels]
        # Large groups go underneath, so that they do not hide the small ones.
        for each in sorted(series, key=lambda each: -self._counts(each).sum()):
            chosen = points[np.isin(members, each.members)]
            ax.scatter(*chosen.T, s=10, alpha=0.6, linewidths=0, **each.style)

    def _draw_largest_series(self, ax: Any, series: list[_Series]) -> None:
        from matplotlib.colors import to_rgba_array

        counts = np.array([self._counts(each).T for each in series])
        cells = to_rgba_array([each.style["color"] for each in series])[counts.argmax(axis=0)]
        cells[..., 3] = (counts.max(axis=0) / (counts.max() or 1.0)) ** 0.7
        ax.pcolormesh(self.histogram.x_edges_, self.histogram.y_edges_, cells)


def clear_groups(histogram: Any) -> Array:
    """Those whose size is well above the noise in the sum of their cells."""
    return histogram.group_sizes_ > 2 * histogram.counts_std_ * histogram.counts_[0].size ** 0.5
