"""The dot plot of means by group."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from skdppca._estimators.state import fit_of
from skdppca._fitted.columns import find_step
from skdppca._fitted.composition import privacy_spent
from skdppca._fitted.inputs import inputs_of
from skdppca._support.checks import column_places
from skdppca._support.typing import Array
from skdppca.plot._common import AS_TYPED, COLOURS, add_caption, axes_or_new, short_labels
from skdppca.privacy import PrivacyReport

_TALLEST = 30  # inches


class GroupMeansDisplay:
    """Each group's mean of one column as a dot, with its interval as a bar.

    Parameters
    ----------
    groups : sequence of labels
    means : ndarray of shape (n_groups,)
    intervals : (low, high)
        Arrays like `means`.
    name, group_name : str, optional
        What the means are of, and what the groups are.
    privacy : PrivacyReport, optional
        The guarantee for the caption.

    Attributes
    ----------
    ax_, figure_, line_ : matplotlib Axes, Figure and Line2D
        The line holds the dots.
    """

    def __init__(
        self,
        groups: Sequence[Any],
        means: Array,
        intervals: tuple[Array, Array],
        *,
        name: str | None = None,
        group_name: str | None = None,
        privacy: PrivacyReport | None = None,
    ) -> None:
        self.groups = groups
        self.means = means
        self.intervals = intervals
        self.name = name
        self.group_name = group_name
        self.privacy = privacy

    @classmethod
    def from_estimator(
        cls,
        fitted: Any,
        ax: Any = None,
        *,
        column: Any = 0,
        level: float = 0.95,
        sampling: bool = False,
        **options: Any,
    ) -> Self:
        """Draw a fitted `skdppca.PrivateGroupMeans`, or a pipeline with one.

        `column` is a name or a position. `level` and `sampling` are as in its ``intervals``, and
        `options` are those of `plot`.
        """
        step, chain = find_step(fitted, "means_")
        names = [each.name for each in inputs_of(step, fitted)]
        (place,) = column_places("column", [column], names)
        low, high = (end[:, place] for end in step.intervals(level, sampling=sampling))
        words = {"name": names[place], "group_name": fit_of(step).layout.target}
        display = cls(
            step.groups_, step.means_[:, place], (low, high), **words, privacy=privacy_spent(chain)
        )
        return display.plot(ax, **options)

    def plot(self, ax: Any = None, *, sort: bool = True, show_privacy: bool = True) -> Self:
        """Draw the dots.

        Parameters
        ----------
        ax : matplotlib Axes, optional
        sort : bool, default=True
            Whether the highest mean comes first. Otherwise the groups keep their order.
        show_privacy : bool, default=True
            Whether to write the (eps, delta) spent.

        Returns
        -------
        self
        """
        if not (k := len(self.groups)):
            raise ValueError("There are no groups to draw.")
        means, (low, high) = np.asarray(self.means), map(np.asarray, self.intervals)
        order = np.argsort(-means, kind="stable") if sort else np.arange(k)
        ax = axes_or_new(ax, (6.0, min(1.4 + 0.24 * k, _TALLEST)))
        ax.hlines(range(k), low[order], high[order], color=COLOURS[0], linewidth=1.2)
        (line,) = ax.plot(means[order], range(k), "o", color=COLOURS[0], markersize=5)
        labels = short_labels(["missing" if x is None else str(x) for x in self.groups])
        ax.set_yticks(range(k), [labels[place] for place in order], **AS_TYPED)
        ax.set_ylim(k - 0.5, -0.5)
        ax.grid(axis="y", color="0.92")
        ax.set_axisbelow(True)
        ax.set_xlabel("Mean" + f" of {self.name}" * bool(self.name), **AS_TYPED)
        ax.set_ylabel(self.group_name or "", **AS_TYPED)
        add_caption(ax, self.privacy if show_privacy else None)
        self.ax_, self.figure_, self.line_ = ax, ax.figure, line
        return self
