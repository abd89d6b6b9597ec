"""The loadings plot."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from skdppca._fitted.columns import columns_of, find_directions
from skdppca._fitted.composition import privacy_spent
from skdppca._support.checks import check_integer
from skdppca._support.typing import Array
from skdppca.plot._common import AS_TYPED, add_caption, axes_or_new, checked_names
from skdppca.privacy import PrivacyReport


class LoadingsDisplay:
    """Each feature's weight in each released component, as a table of colours.

    Parameters
    ----------
    components : ndarray of shape (n_components, n_features)
    feature_names : sequence of str, optional
    intervals : (low, high), optional
        Arrays like `components`. Each cell then shows half of its interval's width.
    privacy : PrivacyReport, optional
        The guarantee for the caption.

    Attributes
    ----------
    ax_, figure_, image_ : matplotlib Axes, Figure and AxesImage
    """

    def __init__(
        self,
        components: Array,
        feature_names: Sequence[Any] | None = None,
        *,
        intervals: tuple[Array, Array] | None = None,
        privacy: PrivacyReport | None = None,
    ) -> None:
        self.components = components
        self.feature_names = feature_names
        self.intervals = intervals
        self.privacy = privacy

    @classmethod
    def from_estimator(
        cls,
        fitted: Any,
        ax: Any = None,
        *,
        feature_names: Sequence[Any] | None = None,
        **options: Any,
    ) -> Self:
        """Draw a fitted estimator, search or pipeline. `options` are those of `plot`."""
        step, chain = find_directions(fitted)
        feature_names = checked_names(feature_names, columns_of(step, fitted).names)
        intervals = step.component_intervals() if hasattr(step, "component_intervals") else None
        return cls(
            step.components_, feature_names, intervals=intervals, privacy=privacy_spent(chain)
        ).plot(ax, **options)

    def plot(
        self,
        ax: Any = None,
        *,
        max_components: int = 8,
        max_features: int = 30,
        show_intervals: bool = True,
        show_privacy: bool = True,
    ) -> Self:
        """Draw the loadings.

        Parameters
        ----------
        ax : matplotlib Axes, optional
        max_components, max_features : int, default=8 and 30
            How many leading components to show, and how many of the features that weigh most.
        show_intervals, show_privacy : bool, default=True
            Whether to write the 95% intervals, and the (eps, delta) spent.

        Returns
        -------
        self
        """
        check_integer("max_components", max_components, 1)
        check_integer("max_features", max_features, 1)
        loadings = self.components[:max_components].T
        d, k = loadings.shape
        if not k:
            raise ValueError("There are no components to draw.")
        shown = np.sort(np.argsort(-(loadings**2).sum(axis=1))[:max_features])
        names = [f"x{i}" for i in range(d)] if self.feature_names is None else [*self.feature_names]
        labels = [str(names[i]) for i in shown]
        widths = np.zeros((d, k))
        if show_intervals and self.intervals is not None:
            widths = (self.intervals[1] - self.intervals[0])[:k].T
        width = 2.2 + 0.09 * max(map(len, labels)) + (1.0 if widths.any() else 0.6) * k
        ax = axes_or_new(ax, (width, max(1.2 + 0.27 * len(shown), 2.6)))

        limit = np.abs(loadings).max()
        image = ax.imshow(loadings[shown], cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto")
        for (row, column), value in np.ndenumerate(loadings[shown]):
            ink = "white" if abs(value) > 0.65 * limit else "black"
            text = f"{value:z.2f}" + f" ±{widths[shown[row], column] / 2:.2f}" * bool(widths.any())
            ax.text(column, row, text, ha="center", va="center", color=ink, size="small")
        ax.set_xticks(range(k), [f"PC{i + 1}" for i in range(k)])
        ax.set_yticks(range(len(shown)), labels, **AS_TYPED)
        if len(shown) < d:
            ax.set_ylabel(f"The {len(shown)} largest of {d} features")
        ax.figure.colorbar(image, ax=ax, label="Loading")
        add_caption(ax, self.privacy if show_privacy else None)
        self.ax_, self.figure_, self.image_ = ax, ax.figure, image
        return self
