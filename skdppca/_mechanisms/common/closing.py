"""The last step of a fit: counting the people who lie far from its model.

Clipping cuts off tails and far groups, and the noise hides how much. One count for all scores
together shows far fewer people than any histogram can.
"""

import math

import numpy as np

from skdppca._analysis.spectrum import is_major
from skdppca._analysis.thresholds import FIRM_Z
from skdppca._statistics import transforms
from skdppca._statistics.means import mean_in_box
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget

MOST_SCORES = 3  # that are checked one by one
_SHARE = 0.08
_HARMFUL_SHARE = 0.3  # of a variance: a person counts fully if that many like them would hold this
_LEAST_SQUARE = 5  # plus 2 ln k, for k scores: Gaussian ones seldom pass it
_LEAST_CAPPED_SQUARE = 15  # capped cells have no tail beyond, of which large squares are a sign
_MOSTLY_CLIPPED = 3  # times the clip: the fit knew of such a square, but left most of it out
_MOST_OUTSIDE = 3  # any other square is measured in first variances, or in its own over this,
_FAR_OUTSIDE = 30  # or over more, so that one this many times its own variance can count fully


def set_aside(budget: Budget, is_checked: bool = True) -> tuple[Budget, Budget]:
    """The budget for all the steps before this one, and that for this one."""
    return budget.part(1 - _SHARE * is_checked), budget.part(_SHARE)


def far_count(
    squares: Rows,
    variances: Array,
    budget: Budget,
    *,
    rank: int,
    capped: bool,
    followed: Array | float = 0.0,
    clipped: Array | float = math.inf,
) -> float:
    """How many rows lie far out, over the fewest that can show: above 1, there are some.

    `squares` are their squared scores and then any squared residual, of these `variances`.
    The first `rank` scores are wanted. The fit is known to have `followed` each square that far,
    and to have `clipped` it from there on.
    """
    if budget.exact or not variances[0] > 0:
        return 0.0
    is_wanted = np.arange(len(variances)) < rank
    is_own = is_wanted & is_major(variances.clip(max=variances[0]))
    fewest = FIRM_Z / (squares.weight * budget.mu)  # the least share of the people that can show
    harmful = _HARMFUL_SHARE / fewest
    # The others matter only if they hide a lost component.
    own_units = variances / max(_MOST_OUTSIDE, harmful / _FAR_OUTSIDE)
    units = np.where(is_own, variances, np.maximum(variances[0], own_units))
    ordinary = (_LEAST_CAPPED_SQUARE if capped else _LEAST_SQUARE) + 2 * math.log(is_own.sum() or 1)
    followed = np.minimum(followed, _MOSTLY_CLIPPED * clipped)
    # A row counts in proportion as its largest square climbs from a start to an end.
    starts = np.minimum(harmful / 4 * units, clipped).clip(np.maximum(ordinary * units, followed))
    ends = np.maximum(2 * starts, harmful * units)
    climbs = transforms.largest(transforms.rescaled(squares, starts, ends - starts))
    return float(budget.gaussian("closing check", mean_in_box(climbs, 0, 1))[0] / fewest)
