"""Choosing among a search's constants, such as values of `clip`, with no trial fits.

A trial's own noise would swamp what the constant decides. But that noise is known, and the
histograms of the squares show what each constant would cut off.
"""

import math
from collections.abc import Sequence

import numpy as np

from skdppca._analysis.sizes import Sizes
from skdppca._mechanisms.scree.clipped import adaptive_noise, clipped_noise, clips_of
from skdppca._mechanisms.scree.huber import expected_huber
from skdppca._mechanisms.scree.pmwm import expected_pmwm
from skdppca._mechanisms.scree.settings import Scree
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget, Noisy


def best_scree(
    squares: Rows, sizes: Sequence[Sizes], screes: Sequence[Scree], k: int, budget: Budget
) -> int:
    """The place of the one with the least expected error in the first k log variances."""
    means, errors = np.array([each.mean for each in sizes]), []
    for scree in screes:
        expected, noise = _EXPECTED[scree.method](squares, sizes, scree, budget)
        bias = np.log(np.maximum(expected / means, np.finfo(float).tiny))
        errors.append(math.hypot(*bias[:k], *(noise / means)[:k]))
    return int(np.argmin(errors))


def _expected_clipped(squares: Rows, sizes: Sequence[Sizes], scree: Scree, budget: Budget) -> Noisy:
    noise = (adaptive_noise if scree.method == "adaptive" else clipped_noise)(squares, budget)
    clips: Array = clips_of(sizes, scree, noise, squares)
    return Noisy(np.array(list(map(Sizes.clipped_mean, sizes, clips))), noise * clips)


_EXPECTED = {
    "adaptive": _expected_clipped,
    "clipped": _expected_clipped,
    "huber": expected_huber,
    "pmwm": expected_pmwm,
}
