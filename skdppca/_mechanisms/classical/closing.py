"""A check that the clips left out little: the total variance again, under a far higher clip.

A group far from the rest can be PCA's first component, and yet too small to show in the histograms
that choose the clips. One number needs much less budget than a histogram, and finds many
such groups. It misses one whose variance the fit has kept but spread over other directions.
"""

import math

from skdppca._statistics.means import mean_in_box
from skdppca._tables import Rows
from skdppca.privacy import Budget

# All of these bear on accuracy only.
SHARE = 0.005  # of the fit's budget
_SAMPLE_SIZE = 100_000
# A loss matters if it passes these shares of the first variance and of the total.
_OF_FIRST, _OF_TOTAL = 0.3, 0.05
# In deviations: the margin for the released total's noise, and for that of the check.
_TOTAL_MARGIN, _CLEAR = 2, 4

LEFT_OUT = (
    "Rows far from the others hold much variance that was clipped away, so components may be "
    "missing and variances low. If they are a known group, fit it apart. Otherwise take "
    "logarithms, clip with bounds, or use more rows or a larger eps."
)


def add_little(
    squares: Rows, budget: Budget, *, first: float, total: float, total_noise: float
) -> bool:
    """Whether far rows add little to the released variances: the `first`, and the `total`.

    `squares` holds each row's squared distance from the released mean, in the same unit.
    """
    matters = max(_OF_FIRST * first, _OF_TOTAL * total) + _TOTAL_MARGIN * total_noise
    if budget.exact or not 0 < matters < math.inf:
        return True
    size = int(_SAMPLE_SIZE / squares.weighing.mean_weight)
    squares = squares.sample_if_cheaper(size, budget.randomness.shuffler())
    # The highest clip at which a loss that matters stands clear of the noise.
    level = squares.weight * budget.mu / _CLEAR
    exact = mean_in_box(squares.map(lambda values: values / matters, 1), 0, level)
    return bool(budget.gaussian("far rows", exact)[0] < total / matters + 1)
