"""Means and proportions by group."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtri

from skdppca._estimators.base import FitsPersons, Plan, PrivateEstimator
from skdppca._estimators.knowledge import known_of, listed_levels
from skdppca._estimators.own_values import to_store
from skdppca._estimators.parameters import least_rows
from skdppca._estimators.state import fit_of
from skdppca._mechanisms.predictors.groups import private_group_means
from skdppca._results import Fit, Layout
from skdppca._statistics.cells import within
from skdppca._support.checks import check_between, check_flag, refuse
from skdppca._support.typing import Array, Seed
from skdppca._tables import Level, Reading, Rows, with_labels
from skdppca.privacy import BudgetAccountant

_MOST_COLUMNS = 1000  # each with gaps takes passes of its own
_MOST_MEANS = 10**7


class PrivateGroupMeans(FitsPersons, PrivateEstimator):
    """Each group's differentially private mean of each column, with its size.

    ``fit(X, y)`` takes each row's group as ``y``, so it can end a pipeline. It needs no bounds. A
    boolean column gives proportions, and a missing cell is left out of its column's means. With
    ``y=None``, everyone is in one group, ``"all"``.

    Parameters
    ----------
    eps : float, default=1.0
        The privacy loss, for tables that differ in one person, group included. ``inf`` turns
        privacy off.
    delta : float, default=1e-6
        In (0, 1), and well below ``1 / n_samples``.
    groups : sequence or None, default=None
        The public list of labels, with None for a missing one. Rows with any other label count
        nowhere. Do not read the list from the data. None spends a little on finding the groups
        that have enough people to be named, about 200 at ``eps=1``. A boolean y needs neither.
    bounds : (low, high), dict or None, default=None
        As in `PrivatePCA`.
    accountant, random_state
        As in `GDPPCA`.

    Attributes
    ----------
    groups_ : list
        The labels, as listed or else sorted.
    group_sizes_ : ndarray of shape (n_groups,)
        Noisy numbers of people. With `persons` or `weights`, each is spread over their rows, with
        a mean weight of 1.
    means_ : ndarray of shape (n_groups, n_features)
    means_std_ : ndarray of shape (n_groups, n_features)
        How far the noise and the clipping may have moved each mean from that of the group's own
        rows, as a standard deviation. A `UtilityWarning` names the groups that are mostly noise.
    privacy_ : PrivacyReport
        The guarantee, and each release.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> import numpy as np
    >>> from skdppca import PrivateGroupMeans
    >>> X = np.random.default_rng(0).normal([[10], [12]] * 5000)
    >>> fitted = PrivateGroupMeans().fit(X, ["north", "south"] * 5000)
    >>> fitted.groups_, fitted.means_[:, 0].round()
    (['north', 'south'], array([10., 12.]))
    """

    means_: Array
    means_std_: Array

    def __init__(
        self,
        eps: float = 1.0,
        delta: float = 1e-6,
        *,
        groups: Any = None,
        bounds: Any = None,
        accountant: BudgetAccountant | None = None,
        random_state: Seed = None,
    ) -> None:
        self.eps = eps
        self.delta = delta
        self.groups = groups
        self.bounds = bounds
        self.accountant = accountant
        self.random_state = random_state

    def intervals(self, level: float = 0.95, *, sampling: bool = False) -> tuple[Array, Array]:
        """Return an interval for each entry of `means_`. This costs no budget.

        Parameters
        ----------
        level : float, default=0.95
            About how often an interval should cover.
        sampling : bool, default=False
            Whether to cover the population's mean, and not only that of these rows. That assumes
            persons drawn independently, and groups that vary alike and have like weights. It
            knows nothing of strata or clusters.

        Returns
        -------
        low, high : ndarray of shape (n_groups, n_features)
        """
        released = fit_of(self).values
        check_between("level", level, 0, 1)
        check_flag("sampling", sampling)
        with np.errstate(over="ignore"):
            errors = np.hypot(self.means_std_, released.sampling_errors * sampling)
            margins = ndtri((1 + level) / 2) * errors
            low, high = self.means_ - margins, self.means_ + margins
        return within(low, released.bounds), within(high, released.bounds)

    def _reading(self) -> Reading:
        return Reading(missing=True, y=True)

    def _plan(self, layout: Layout) -> Plan:
        groups = (0, 1) if self.groups is None and layout.boolean_target else self._listed()
        if layout.d > _MOST_COLUMNS or layout.d * len(groups or ()) > _MOST_MEANS:
            raise ValueError(
                f"X has {layout.d:,} columns. PrivateGroupMeans takes at most {_MOST_COLUMNS:,}, "
                f"and {_MOST_MEANS:,} means in all."
            )
        release = partial(private_group_means, known=known_of(layout, self.bounds), groups=groups)
        prepare = partial(_with_groups, self.groups is not None)
        return Plan(release, prepare, least_rows=least_rows(layout.d))

    def _listed(self) -> tuple[Level, ...] | None:
        if self.groups is None:
            return None
        levels = listed_levels(to_store(self.groups))
        if not 0 < len(levels) == len(set(levels)):
            refuse("groups", "a sequence of distinct labels", self.groups, [None])
        return levels

    def _attributes(self, fit: Fit) -> dict[str, Any]:
        released, given = fit.values, to_store(self.groups)
        given = (False, True) if given is None and fit.layout.boolean_target else given
        labels = dict(zip(levels, given, strict=True)) if (levels := listed_levels(given)) else {}
        return {
            "groups_": [labels.get(level, level) for level in released.groups],
            "group_sizes_": released.sizes,
            "means_": released.means,
            "means_std_": released.errors,
        }


def _with_groups(are_listed: bool, rows: Rows, y: Any) -> Rows:
    if y is None and are_listed:
        raise ValueError("groups needs y, with one label for each row.")
    return rows if y is None else with_labels(rows, y, listed=True)
