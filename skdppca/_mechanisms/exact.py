"""The fits at eps=inf, which need no description of the columns and no clip."""

from dataclasses import replace

import numpy as np

from skdppca._analysis import covariance as analysis
from skdppca._analysis.known import Known
from skdppca._mechanisms.common.missing import observed_shares, observed_together
from skdppca._results import Covariance, Moments, Scatter
from skdppca._statistics import transforms
from skdppca._statistics.exact import exact_mean, moment_root, plain_mean
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget

_ROUNDING = 4 * np.finfo(np.float64).eps  # of a mean: a smaller deviation is 0


def exact_moments(rows: Rows, budget: Budget, with_variances: bool) -> Moments:
    means = budget.gaussian("means", exact_mean(rows, "means"))
    if not with_variances:
        return Moments(means, None)
    squares = transforms.powers(transforms.rescaled(rows, means), 2)
    return Moments(means, _unrounded(budget.gaussian("variances", plain_mean(squares)), means))


def exact_covariance(rows: Rows, budget: Budget) -> Covariance:
    mean = budget.gaussian("means", exact_mean(rows, "means"))
    root = budget.gaussian("covariance", moment_root(rows, mean))
    deviations = np.sqrt(_unrounded((root**2).sum(axis=0), mean))
    root = np.divide(root, deviations, out=np.zeros_like(root), where=deviations > 0)
    filled = Covariance(
        mean, deviations, Scatter(root.T @ root, 0.0, rows.d), rows.bessel, root=root
    )
    observed = observed_shares(rows, rows, Known.nothing(rows.d), budget)
    filled = replace(filled, located=None if observed.all() else observed > 0)
    return analysis.of_observed_cells(filled, observed_together(rows, rows, observed, budget))


def _unrounded(variances: Array, means: Array) -> Array:
    """With 0 for a constant column."""
    return np.where(np.sqrt(variances) > _ROUNDING * np.abs(means), variances, 0.0)
