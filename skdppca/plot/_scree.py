"""The scree plot."""

from typing import Any, Self

import numpy as np

from skdppca._fitted.composition import privacy_spent
from skdppca._support.checks import check_option
from skdppca._support.typing import Array
from skdppca.plot._common import add_caption, axes_or_new, find_step, labelled_line
from skdppca.privacy import PrivacyReport

_LABELS = {
    "variance": "Variance",
    "ratio": "Share of the variance",
    "cumulative": "Cumulative share of the variance",
}


class ScreeDisplay:
    """Released variances, with bars of two standard deviations of their privacy noise.

    Parameters
    ----------
    variances, ratios, noise : ndarray of shape (n_components,)
        The variances, their shares of the total, and the deviation of their noise.
    name : str, optional
        The label in the legend.
    privacy : PrivacyReport, optional
        The guarantee for the caption.

    Attributes
    ----------
    ax_, figure_, line_ : matplotlib Axes, Figure and Line2D
    """

    def __init__(
        self,
        variances: Array,
        ratios: Array,
        noise: Array,
        *,
        name: str | None = None,
        privacy: PrivacyReport | None = None,
    ) -> None:
        self.variances = variances
        self.ratios = ratios
        self.noise = noise
        self.name = name
        self.privacy = privacy

    @classmethod
    def from_estimator(
        cls, fitted: Any, ax: Any = None, *, name: str | None = None, **options: Any
    ) -> Self:
        """Draw a fitted estimator, search or pipeline. `options` are those of `plot`."""
        step, chain = find_step(fitted, "components_")
        values = step.explained_variance_, step.explained_variance_ratio_
        display = cls(
            *values, step.explained_variance_std_, name=name, privacy=privacy_spent(chain)
        )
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
        values, noise = self._curve(kind)
        positions, bars = np.arange(1, len(values) + 1), 2 * noise if show_noise else None
        line, name = labelled_line(ax, positions, values, bars, name, line_options)
        ax.set(xlabel="Component", ylabel=_LABELS[kind])
        ax.update_datalim([(1, 0)])
        ax.autoscale_view()
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
        add_caption(ax, self.privacy if show_privacy else None, name)
        self.ax_, self.figure_, self.line_ = ax, ax.figure, line
        return self

    def _curve(self, kind: str) -> tuple[Array, Array]:
        if kind == "variance":
            return self.variances, self.noise
        own = (self.noise * (self.ratios.sum() / (self.variances.sum() or 1.0))) ** 2
        shares, inside = (
            (self.ratios, own) if kind == "ratio" else (self.ratios.cumsum(), own.cumsum())
        )
        # A share's own noise is in the total too, so it partly cancels.
        return shares, np.sqrt((1 - shares) ** 2 * inside + shares**2 * np.abs(own.sum() - inside))
