"""Accuracy against the budget."""

from typing import Any, Self

import numpy as np

from skdppca._fitted.planning import utility_curve
from skdppca._support.checks import check_option
from skdppca._support.typing import Array
from skdppca.plot._common import axes_or_new, labelled_line

_LABELS = {
    "variance_kept": "Share of the variance kept",
    "sin_theta": "Sine of the largest angle",
    "score": "Score on held-out rows",
}


class UtilityCurveDisplay:
    """The median of `skdppca.utility_curve`'s repeats, in a band that holds four fifths of them.

    Parameters
    ----------
    eps : ndarray of shape (n_eps,)
    variance_kept, sin_theta, score : ndarray of shape (n_eps, n_repeats), optional
    name : str, optional
        The label in the legend.

    Attributes
    ----------
    ax_, figure_, line_ : matplotlib Axes, Figure and Line2D
    """

    def __init__(
        self,
        eps: Array,
        variance_kept: Array | None = None,
        sin_theta: Array | None = None,
        *,
        score: Array | None = None,
        name: str | None = None,
    ) -> None:
        self.eps = eps
        self.variance_kept = variance_kept
        self.sin_theta = sin_theta
        self.score = score
        self.name = name

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X_public: Any,
        eps_values: Any,
        *,
        y: Any = None,
        persons: Any = None,
        weights: Any = None,
        n_samples: int | None = None,
        n_repeats: int = 20,
        random_state: Any = None,
        ax: Any = None,
        name: str | None = None,
        **options: Any,
    ) -> Self:
        """Compute `skdppca.utility_curve` and draw it. `options` are those of `plot`."""
        settings = {"n_samples": n_samples, "n_repeats": n_repeats, "random_state": random_state}
        curve = utility_curve(
            estimator, X_public, eps_values, y=y, persons=persons, weights=weights, **settings
        )
        return cls(**curve, name=name).plot(ax, **options)

    def plot(
        self,
        ax: Any = None,
        *,
        kind: str | None = None,
        name: str | None = None,
        **line_options: Any,
    ) -> Self:
        """Draw the curve. Draw several on one `ax`, each with a name, to compare them.

        Parameters
        ----------
        ax : matplotlib Axes, optional
        kind : {"variance_kept", "sin_theta", "score"} or None, default=None
            None draws the score if there is one, and otherwise the variance kept.
        name : str, optional
            Replaces the display's name.
        **line_options
            Passed to ``Axes.errorbar``.

        Returns
        -------
        self
        """
        if kind is None:
            kind = "variance_kept" if self.score is None else "score"
        check_option("kind", kind, [each for each in _LABELS if getattr(self, each) is not None])
        ax, order = axes_or_new(ax), np.argsort(self.eps)
        eps = np.asarray(self.eps)[order]
        low, median, high = np.quantile(
            np.asarray(getattr(self, kind))[order], [0.1, 0.5, 0.9], axis=1
        )
        line, _ = labelled_line(
            ax, eps, median, None, self.name if name is None else name, line_options
        )
        ax.fill_between(eps, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
        ax.set(xscale="log", xlabel="Total ε", ylabel=_LABELS[kind])
        ax.set_xticks(eps[np.isfinite(eps)], [f"{each:g}" for each in eps[np.isfinite(eps)]])
        ax.minorticks_off()
        self.ax_, self.figure_, self.line_ = ax, ax.figure, line
        return self
