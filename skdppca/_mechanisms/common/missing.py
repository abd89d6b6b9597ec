"""How often each cell, and each two cells, of a row are observed."""

import math

import numpy as np

from skdppca._analysis.known import Known
from skdppca._analysis.shrinkage import toward_median
from skdppca._analysis.thresholds import CLEAR_Z, FAINT_Z, SURE_Z
from skdppca._mechanisms.common.clips import Tradeoff, private_clip
from skdppca._statistics import transforms
from skdppca._statistics.missing import incomplete_share, missing_shares
from skdppca._statistics.moments import person_norms, second_moment
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget, Noisy

_INCOMPLETE_SHARE = 0.01  # one count of incomplete rows; the next two run only if it shows any
_COLUMNS_SHARE = 0.06  # each column's share of missing cells
_PAIRS_SHARE = 0.045  # the same for each two columns
_INCOMPLETE_ENOUGH = 1000  # shows one incomplete row in 300

_SURELY_OBSERVED = 0.3  # with this share of its cells a column is not empty, whatever the noise
_TO_TOP = 2 ** (1 / 8)  # of the last bin, as rows with a block of gaps may all tie there
_TRADEOFF = Tradeoff(bias=3.0, free=1.0)  # these shares divide the moments, so bias harms much


def observed_shares(rows: Rows, sample: Rows, known: Known, budget: Budget) -> Array:
    """The share of each column's cells that are observed.

    It is 1 unless missing cells clearly show, and 0 unless observed ones do.
    """
    if known.complete:
        return np.ones(rows.d)
    part = budget.part(_INCOMPLETE_SHARE, enough=_INCOMPLETE_ENOUGH / sample.weight)
    (incomplete,), std = part.release("incomplete rows", incomplete_share(sample))
    if incomplete <= SURE_Z * std:
        return np.ones(rows.d)
    missing, std = budget.part(_COLUMNS_SHARE).release("missing cells", missing_shares(rows))
    std = math.hypot(std, rows.weighing.error / 2)
    missing, _, noise = toward_median(missing, np.full(rows.d, std))
    observed = 1 - np.where(missing > FAINT_Z * noise, missing, 0.0)
    return np.where(observed > min(CLEAR_Z * std, _SURELY_OBSERVED) + 1e-12, observed, 0.0)


def observed_together(rows: Rows, sample: Rows, observed: Array, budget: Budget) -> Array:
    """The share of the rows that have both of two columns, or 0. Surveys miss cells in blocks."""
    shares_std = math.sqrt(rows.d) / (rows.weight * budget.part(_COLUMNS_SHARE).mu)
    observed = np.where(observed > 0, observed, 1.0)  # An empty column is left out anyway.
    partial, std = observed < 1, 0.0
    together = np.minimum.outer(observed, observed)  # as it is if one of the two is complete
    if (count := int(partial.sum())) > 1:
        # Of each column, count whichever kind of cell is rarer, so that a row has few ones.
        rare = observed[partial] < 0.5
        signs, ones = (
            np.where(rare, -1.0, 1.0),
            np.where(rare, observed[partial], 1 - observed[partial]),
        )

        def marks(table: Rows) -> Rows:
            return transforms.rescaled(
                transforms.missing_cells(table).columns(partial), rare, signs
            )

        budget, radius = budget.part(_PAIRS_SHARE), float(count)
        if not budget.exact:
            clip = private_clip(
                "missing pairs clip",
                person_norms(marks(sample)),
                budget,
                guess=count / 2,
                noise_factor=count,
                n=rows.weight,
                tradeoff=_TRADEOFF,
            )
            radius = min(_TO_TOP * clip.radius, radius) if clip.is_measured else radius
        both, std = budget.release_symmetric("missing pairs", second_moment(marks(rows), radius))
        # The covariance of two marks is that of the observed cells, but for their signs.
        ones = Noisy(ones, shares_std).pooled(Noisy(np.diag(both), std)).estimate if std else ones
        seen = np.where(rare, ones, 1 - ones)
        covariance = (both - np.outer(ones, ones)) * np.outer(signs, signs)
        together[np.ix_(partial, partial)] = np.outer(seen, seen) + covariance
    np.fill_diagonal(together, observed)
    most, std = np.minimum.outer(observed, observed), math.hypot(std, min(std, shares_std))
    # A share that noise could explain is no measurement.
    unknown = np.outer(partial, partial) & (together < min(CLEAR_Z * std, _SURELY_OBSERVED) + 1e-9)
    return np.where(unknown & ~np.eye(rows.d, dtype=bool), 0.0, np.clip(together, 1e-9, most))
