"""A picture of the scores that can be published."""

import math
from functools import partial
from typing import Any

import numpy as np

from skdppca._analysis.histogram import moments
from skdppca._analysis.shortfalls import Code, Shortfalls
from skdppca._estimators.base import FitsPersons, Plan, PrivateEstimator, sampler
from skdppca._estimators.own_values import to_store
from skdppca._estimators.state import fit_of
from skdppca._mechanisms.robust.histogram import private_histogram
from skdppca._results import Fit, Layout
from skdppca._statistics.transforms import rescaled
from skdppca._support.checks import (
    check_option,
    finite_array,
    is_integer,
    is_one_of,
    refuse,
)
from skdppca._support.typing import Array, Seed
from skdppca._tables import Reading, Rows, is_null, read_labels
from skdppca.privacy import BudgetAccountant

_MOST_CELLS = 10**7
_NOISY_MEAN = 0.25  # warn if a group's mean may be off by this many of all points' deviations


class PrivateScoreHistogram(FitsPersons, PrivateEstimator):
    """A differentially private two-dimensional histogram of scores, pooled or by group.

    A scatter plot of scores shows the rows themselves. This is its private replacement, meant as
    the last step of a pipeline and drawn by `skdppca.plot.ScoreDisplay`.

    Parameters
    ----------
    eps : float, default=1.0
        The privacy loss, for tables that differ in one person, labels included.
    delta : float, default=1e-6
        In (0, 1), and well below ``1 / n_samples``.
    method : {"add", "sparse"}, default="add"
        Both add noise to every cell. "add" floors the counts at zero; "sparse" also zeroes those
        that noise could explain, which gives a cleaner picture with thinner edges.
    bins : int or (int, int), default=15
        Bins on each axis, or on x and on y. Each holds its lower edge, and the last its upper too.
    axes : (int, int), default=(0, 1)
        The columns for x and y. A single column of scores is x, and then has no y: `counts_`, the
        groups' moments and `sample` have one axis fewer, and `frame` may be ``(left, right)``.
    frame : "auto" or ((left, right), (bottom, top)), default="auto"
        "auto" is a private square that holds about 99% of the rows. Rows outside are left out.
    groups : sequence or None, default=None
        The public list of labels, to be matched with ``y`` in `fit`. Rows with any other label
        count nowhere. Do not read the list from the data. With None, ``y`` is ignored.
    accountant : BudgetAccountant or None, default=None
        Charged for each fit.
    random_state : int, RandomState, Generator or None, default=None
        None draws cryptographic noise. A seed is for tests: whoever knows it can remove the noise.

    Attributes
    ----------
    counts_ : ndarray of shape (x_bins, y_bins) or (n_groups, x_bins, y_bins)
        Noisy counts, indexed by x and then y, as in ``numpy.histogram2d``. With `persons` or
        `weights` they count people: each is spread over their rows, with a mean weight of 1.
    counts_std_ : float
        The standard deviation of the noise in each count.
    x_edges_, y_edges_ : ndarray of shape (x_bins + 1,) and (y_bins + 1,)
    groups_ : list or None
        The labels along the first axis of `counts_`.
    group_sizes_ : ndarray of shape (n_groups,)
        With `groups`, each one's noisy size, in the frame or not.
    group_means_ : ndarray of shape (n_groups, 2)
        With `groups`, each one's noisy mean. Points far outside the frame are first pulled in.
    group_covariances_ : ndarray of shape (n_groups, 2, 2)
        With `groups`, the covariance of each one's cells, which sizes its ellipse in a plot.
    group_means_std_ : ndarray of shape (n_groups, 2)
        With `groups`, how far each mean may be from that of the group's own rows, as a standard
        deviation. A `UtilityWarning` names the groups whose means are mostly noise.
    privacy_ : PrivacyReport
        The guarantee, and each release.

    Examples
    --------
    >>> from skdppca import PrivateScoreHistogram
    >>> from skdppca.datasets import make_spiked
    >>> histogram = PrivateScoreHistogram(bins=10).fit(make_spiked(5000, random_state=0)[0])
    >>> histogram.counts_.shape, histogram.sample(100).shape
    ((10, 10), (100, 2))
    """

    _estimates = ("group_covariances_",)

    def __init__(
        self,
        eps: float = 1.0,
        delta: float = 1e-6,
        method: str = "add",
        *,
        bins: int | tuple[int, int] = 15,
        axes: tuple[int, int] = (0, 1),
        frame: Any = "auto",
        groups: Any = None,
        accountant: BudgetAccountant | None = None,
        random_state: Seed = None,
    ) -> None:
        self.eps = eps
        self.delta = delta
        self.method = method
        self.bins = bins
        self.axes = axes
        self.frame = frame
        self.groups = groups
        self.accountant = accountant
        self.random_state = random_state

    def sample(self, n: int = 1, *, return_groups: bool = False, random_state: Seed = None) -> Any:
        """Draw synthetic points from the released counts. This costs no budget.

        Cells that hold only noise get no points, and each group gets its released share.

        Parameters
        ----------
        n : int, default=1
        return_groups : bool, default=False
            Whether to return each point's label too; that is None if there are no groups.
        random_state : int, RandomState, Generator or None, default=None
            None uses the estimator's.

        Returns
        -------
        points : ndarray of shape (n, 2)
        labels : ndarray of shape (n,)
            Only if `return_groups`.
        """
        counts = fit_of(self).values.cleaned
        rng = sampler("n", n, self.random_state if random_state is None else random_state)
        chances = counts.ravel() / counts.sum() if counts.any() else None
        group, *cells = np.unravel_index(rng.choice(counts.size, n, p=chances), counts.shape)
        axes = zip((self.x_edges_, self.y_edges_), cells, strict=True)
        points = np.column_stack([rng.uniform(edges[i], edges[i + 1]) for edges, i in axes])
        points = points[:, : self.n_features_in_]
        labels = np.fromiter(self.groups_ or [None], dtype=object)
        return (points, labels[group]) if return_groups else points

    def _reading(self) -> Reading:
        return Reading(y=self.groups is not None)

    def _plan(self, layout: Layout) -> Plan:
        check_option("method", self.method, ["add", "sparse"])
        bins: Any = (self.bins, self.bins) if is_integer(self.bins) else self.bins
        if not _is_pair_from(1, bins):
            refuse("bins", "an integer from 1, or a pair of them", self.bins)
        axes: Any = self.axes
        positions, bins = self._group_positions(), tuple(map(int, bins))
        if not _is_pair_from(0, axes) or axes[0] == axes[1]:
            refuse("axes", "two different column positions, from 0", axes)
        if single := layout.d == 1 and tuple(axes) == (0, 1):
            axes, bins = (0,), (bins[0], 1)
        if max(axes) >= layout.d:
            refuse("axes", f"positions in X, which has {layout.d} feature(s)", axes)
        if (cells := max(len(positions), 1) * math.prod(bins)) > _MOST_CELLS:
            raise ValueError(
                f"bins={self.bins} makes {cells:,} cells, and the limit is {_MOST_CELLS:,}."
            )
        release = partial(
            private_histogram,
            groups=tuple(positions) or None,
            frame=None if is_one_of(self.frame, ["auto"]) else self._public_frame(single),
            bins=bins,
            sparse=self.method == "sparse",
        )
        return Plan(release, prepare=partial(_labelled_points, list(axes), positions))

    def _doubts(self, fit: Fit) -> Shortfalls:
        histogram = fit.values
        if not (histogram.groups and histogram.noise):
            return ()
        spread = np.sqrt(np.diag(moments(histogram.cleaned.sum(axis=0), histogram.edges)[1]))
        errors = self._attributes(fit)["group_means_std_"]
        noisy = (errors > _NOISY_MEAN * spread[: fit.layout.d]).any(axis=1)
        return Code.NOISY_GROUPS.of_columns(noisy, histogram.groups)

    def _attributes(self, fit: Fit) -> dict[str, Any]:
        histogram, kept = fit.values, slice(fit.layout.d)
        by_group, counts = {}, histogram.counts[..., 0] if fit.layout.d == 1 else histogram.counts
        if histogram.groups:
            covariances = [moments(cells, histogram.edges)[1] for cells in histogram.cleaned]
            by_group = {
                "group_sizes_": histogram.sizes,
                "group_means_": histogram.means[:, kept],
                "group_means_std_": histogram.mean_errors[:, kept],
                "group_covariances_": np.nan_to_num(covariances)[:, kept, kept],
            }
        return by_group | {
            "groups_": histogram.groups and list(histogram.groups),
            "counts_": counts if histogram.groups else counts[0],
            "counts_std_": histogram.noise,
            "x_edges_": histogram.edges[0],
            "y_edges_": histogram.edges[1],
        }

    def _group_positions(self) -> dict[Any, int]:
        if self.groups is None:
            return {}
        takes = "None or a sequence of distinct labels"
        try:
            positions = {label: position for position, label in enumerate(to_store(self.groups))}
            ordered = not isinstance(self.groups, str | set | frozenset)
            if ordered and 0 < len(positions) == len(self.groups):
                return positions
        except TypeError:
            pass
        refuse("groups", takes, self.groups)

    def _public_frame(self, single: bool) -> Array:
        takes = '"auto" or ((left, right), (bottom, top)), finite and increasing'
        frame = finite_array("frame", takes, self.frame)
        if single and frame.shape in [(2,), (2, 2)]:
            frame = np.tile(frame.reshape(-1, 2)[0], (2, 1))
        if frame.shape != (2, 2) or np.abs(frame).max() > 1e300 or (np.diff(frame) <= 0).any():
            refuse("frame", takes, self.frame)
        return frame


def _is_pair_from(least: int, value: Any) -> bool:
    entries = value.tolist() if isinstance(value, np.ndarray) else value
    is_pair = isinstance(entries, tuple | list) and len(entries) == 2
    return is_pair and all(is_integer(each) and each >= least for each in entries)


def _labelled_points(axes: list[int], positions: dict[Any, int], rows: Rows, y: Any) -> Rows:
    """Rows of (x, y, the label's position among the groups or -1). A lone x is its own y."""
    points = rows.columns(axes * 2 if len(axes) == 1 else axes)
    if not positions:
        return rescaled(points, constant=0.0)
    if y is None:
        raise ValueError("groups needs y, with one label for each row.")
    codes, distinct = read_labels("y", y, rows.n)
    for_null = next((at for label, at in positions.items() if is_null(label)), -1)
    if distinct.dtype.kind in "fMm":
        # Floats and dates are equal only at one precision, so give the groups that of y.
        groups = np.array(list(positions), distinct.dtype).tolist()
        positions = {label: position for position, label in enumerate(groups)}
    places = np.array([*(positions.get(label, -1) for label in distinct.tolist()), for_null])
    return points.with_column(places[codes])
