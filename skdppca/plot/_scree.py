"""The scree plot."""

from typing import Any, Self

import numpy as np

from skdppca._analysis.loadings import released_variances
from skdppca._fitted.columns import find_step, sees_whole_table
from skdppca._fitted.composition import privacy_spent
from skdppca._support.checks import check_option
from skdppca._support.typing import Array
from skdppca.plot._common import add_caption, axes_or_new, labelled_line
from skdppca.privacy import PrivacyReport

_LABELS = {
    "variance": "Variance",
    "ratio": "Share of the variance",
    "cumulative": "Cumulative share of the variance",
}
_MOST_ON_LINEAR_AXIS = 50  # variances; past that, the kept ones would be squeezed out of sight


class ScreeDisplay:
    """Released variances, with bars of two standard deviations of their privacy noise.

    The kept ones have filled markers, and the others that the fit released have open ones. A
    dashed line is the mean variance of the directions that were released only as a sum.

    Parameters
    ----------
    variances, ratios, noise : ndarray of shape (n_components,)
        The kept variances, their shares of the total, and the deviation of their noise.
    dropped : (variances, ratios, noise), optional
        The same for the components that were not kept.
    rest : float, optional
        The mean variance of all other directions.
    of_scores : bool, default=False
        Whether the total is only that of an earlier PCA's scores. The axis then says so.
    name : str, optional
        The label in the legend.
    privacy : PrivacyReport, optional
        The guarantee for the caption.

    Attributes
    ----------
    ax_, figure_, line_ : matplotlib Axes, Figure and Line2D
        The line is that of the kept variances.
    dropped_line_ : Line2D or None
        It runs through all variances, if any was dropped.
    """

    def __init__(
        self,
        variances: Array,
        ratios: Array,
        noise: Array,
        *,
        dropped: tuple[Array, Array, Array] | None = None,
        rest: float | None = None,
        of_scores: bool = False,
        name: str | None = None,
        privacy: PrivacyReport | None = None,
    ) -> None:
        self.variances = variances
        self.ratios = ratios
        self.noise = noise
        self.dropped = dropped
        self.rest = rest
        self.of_scores = of_scores
        self.name = name
        self.privacy = privacy

    @classmethod
    def from_estimator(
        cls, fitted: Any, ax: Any = None, *, name: str | None = None, **options: Any
    ) -> Self:
        """Draw a fitted estimator, search or pipeline. `options` are those of `plot`."""
        step, chain = find_step(fitted, "components_")
        of_scores = not sees_whole_table(step, chain)
        display = scree_of(step, cls, of_scores=of_scores, name=name, privacy=privacy_spent(chain))
        return display.plot(ax, **options)

    def plot(
        self,
        ax: Any = None,
        *,
        kind: str = "variance",
        name: str | None = None,
        show_noise: bool = True,
        show_privacy: bool = True,
        **line_options: Any,
    ) -> Self:
        """Draw the curve. Draw several on one `ax`, each with a name, to compare them.

        Parameters
        ----------
        ax : matplotlib Axes, optional
        kind : {"variance", "ratio", "cumulative"}, default="variance"
        name : str, optional
            Replaces the display's name.
        show_noise, show_privacy : bool, default=True
            Whether to draw the bars, and to write the (eps, delta) spent.
        **line_options
            Passed to ``Axes.errorbar``.

        Returns
        -------
        self
        """
        check_option("kind", kind, list(_LABELS))
        name, ax = self.name if name is None else name, axes_or_new(ax)
        (values, noise), k = self._curve(kind), len(self.variances)
        positions, bars = np.arange(1, len(values) + 1), 2 * noise
        line, name = labelled_line(
            ax, positions[:k], values[:k], bars[:k] if show_noise else None, name, line_options
        )
        faint = {"color": line.get_color(), "alpha": 0.6, "linewidth": 0.8, "zorder": 1.9}
        self.dropped_line_ = None
        if len(values) > k:
            open_markers = {"marker": line.get_marker(), "ms": 4, "markerfacecolor": "white"}
            (self.dropped_line_,) = ax.plot(positions, values, **faint, **open_markers)
            if show_noise:
                ax.vlines(positions[k:], (values - bars)[k:], (values + bars)[k:], **faint)
        if self.rest is not None and kind == "variance":
            ax.axhline(self.rest, linestyle="--", **faint)
            ax.update_datalim([(1, self.rest)])
        note = f" ({k} kept, with filled markers)" * (len(values) > k and ax.get_legend() is None)
        ax.set(
            xlabel="Component" + note,
            ylabel=_LABELS[kind] + " of the earlier scores" * self.of_scores,
        )
        ax.update_datalim([(1, 0)])
        if len(values) > _MOST_ON_LINEAR_AXIS:
            ax.set_xscale("log")
            ax.xaxis.set_major_formatter("{x:g}")
        elif ax.get_xscale() == "linear":
            ax.locator_params(axis="x", integer=True, min_n_ticks=1)
        ax.autoscale_view()
        add_caption(ax, self.privacy if show_privacy else None, name)
        self.ax_, self.figure_, self.line_ = ax, ax.figure, line
        return self

    def _released(self) -> tuple[Array, ...]:
        """The variances, ratios and noise of the kept components, and then of the others."""
        kept = self.variances, self.ratios, self.noise
        return tuple(map(np.append, kept, self.dropped or ([], [], [])))

    def _curve(self, kind: str) -> tuple[Array, Array]:
        variances, ratios, noise = self._released()
        if kind == "variance":
            return variances, noise
        own = (noise * (ratios.sum() / (variances.sum() or 1.0))) ** 2
        shares, inside = (ratios, own) if kind == "ratio" else (ratios.cumsum(), own.cumsum())
        # A share's own noise is in the total too, so it partly cancels.
        return shares, np.sqrt((1 - shares) ** 2 * inside + shares**2 * np.abs(own.sum() - inside))


def scree_of(pca: Any, kind: Any = ScreeDisplay, **labels: Any) -> Any:
    """The display of a fitted PCA, not yet drawn."""
    kept = pca.explained_variance_, pca.explained_variance_ratio_, pca.explained_variance_std_
    (k, d), variances = pca.components_.shape, pca._subspace().variances
    values, ratios, noise = (each[k:] for each in released_variances(variances))
    others, rest = min(pca.n_samples_, d) - k, None
    if others > len(values):
        rest = max(variances.rest * others - values.sum(), 0.0) / (others - len(values))
    return kind(*kept, dropped=(values, ratios, noise), rest=rest, **labels)
