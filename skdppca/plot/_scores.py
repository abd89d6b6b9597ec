"""The score plot."""

from typing import Any, Self

import numpy as np

from skdppca._checks import check_option, refuse
from skdppca._composition import privacy_spent
from skdppca._estimators.histogram import PrivateScoreHistogram
from skdppca.plot._common import AS_TYPED, add_caption, add_legend, axes_or_new, find_step, style
from skdppca.privacy import PrivacyReport


class ScoreDisplay:
    """A private histogram of scores, as a heat map or as synthetic points.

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
        kind : {"heatmap", "points"}, default="heatmap"
            With groups, a cell of the heat map has the colour of its largest group.
        group : label, optional
            Draw only this group.
        n_points : int, default=2000
            How many synthetic points to draw from all groups together.
        show_privacy : bool, default=True
            Whether to write the (eps, delta) spent.

        Returns
        -------
        self
        """
        check_option("kind", kind, ["heatmap", "points"])
        histogram, groups = self.histogram, self.histogram.groups_ or []
        if group is not None and group not in groups:
            refuse("group", f"one of {groups}", group, [None])
        columns = -(-len(groups) // 20) if group is None else 0
        ax = axes_or_new(ax, (5.4 + 1.7 * columns, 4.6))

        if kind == "points":
            self._draw_points(ax, group, n_points)
        elif columns:
            self._draw_largest_groups(ax)
        else:
            counts = histogram.counts_[groups.index(group)] if groups else histogram.counts_
            mesh = ax.pcolormesh(histogram.x_edges_, histogram.y_edges_, counts.T, cmap="Blues")
            ax.figure.colorbar(mesh, ax=ax, label="Noisy count")
        if columns:
            keys = [ax.scatter([], [], **style(index)) for index in range(len(groups))]
            place = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
            add_legend(ax, keys, groups, ncols=columns, fontsize="small", **place)
        elif groups:
            ax.set_title(str(group), loc="left", **AS_TYPED)

        names = getattr(histogram, "feature_names_in_", None)
        x, y = (f"PC{axis + 1}" if names is None else names[axis] for axis in histogram.axes)
        ax.set_xlabel(x, **AS_TYPED)
        ax.set_ylabel(y, **AS_TYPED)
        ax.set(xlim=histogram.x_edges_[[0, -1]], ylim=histogram.y_edges_[[0, -1]])
        add_caption(ax, self.privacy if show_privacy else None, "synthetic" * (kind == "points"))
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def _draw_points(self, ax: Any, only: Any, n_points: int) -> None:
        points, labels = self.histogram.sample(n_points, return_groups=True)
        for index, group in enumerate(self.histogram.groups_ or [None]):
            if only is None or group == only:
                chosen = np.array([label is group for label in labels], dtype=bool)
                ax.scatter(*points[chosen].T, s=10, alpha=0.6, linewidths=0, **style(index))

    def _draw_largest_groups(self, ax: Any) -> None:
        from matplotlib.colors import to_rgba_array

        counts = self.histogram.counts_
        colours = to_rgba_array([style(index)["color"] for index in range(len(counts))])
        cells, largest = colours[counts.argmax(axis=0).T], counts.max(axis=0).T
        cells[..., 3] = (largest / (largest.max() or 1.0)) ** 0.7
        ax.pcolormesh(self.histogram.x_edges_, self.histogram.y_edges_, cells)
