"""Clipped means of squares: each on its own, or all in one release.

Like the other methods, each returns the means and the most for which a square has counted in each.
"""

import math
from collections.abc import Sequence

import numpy as np

from skdppca._analysis.sizes import Sizes
from skdppca._mechanisms.common.clips import FOR_SIZES, best_clip, private_clip
from skdppca._mechanisms.scree.settings import Scree
from skdppca._statistics import transforms
from skdppca._statistics.means import clipped_means, mean_in_orthant
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget, Noisy, Statistic

_OUTLIERS = 0.01  # a far group with a smaller share of the people does not raise a clip


def adaptive(
    squares: Rows, sample: Rows, sizes: Sequence[Sizes], scree: Scree, budget: Budget
) -> tuple[Noisy, Array]:
    """Few rows are far out in several columns, so one release of whole rows needs less noise."""
    d, n = squares.d, squares.weight
    clips = clips_of(sizes, scree, adaptive_noise(squares, budget), squares)
    guess = 2 * math.hypot(*(each.mean / clip for each, clip in zip(sizes, clips, strict=True)))
    radius, kept = max(guess, 1.0), 1.0
    if d > 1 and any(each.is_measured for each in sizes):  # Or else it could afford no histogram.
        boxed = transforms.clipped(transforms.rescaled(sample, scale=clips), 0.0, 1.0)
        radius, kept, _ = private_clip(
            "variance clip",
            transforms.lengths(boxed),
            budget,
            guess=guess,
            noise_factor=math.sqrt(2 * d),
            n=n,
            least=1.0,
        )
    mean = mean_in_orthant(transforms.rescaled(squares, scale=clips), 1.0, min(radius, d**0.5))
    means, std = budget.release("variances", mean)
    return Noisy(means * clips, np.hypot(std, (1 - kept) * means) * clips), clips


def clipped(
    squares: Rows, sample: Rows, sizes: Sequence[Sizes], scree: Scree, budget: Budget
) -> tuple[Noisy, Array]:
    clips = clips_of(sizes, scree, clipped_noise(squares, budget), squares)
    means = release_each(clipped_means(squares, 0.0, 0.0, clips), budget.parts(squares.d))
    return means, clips


def clipped_noise(squares: Rows, budget: Budget) -> float:
    """That of each mean, over its clip."""
    return math.sqrt(squares.d) / (squares.weight * budget.mu)


def adaptive_noise(squares: Rows, budget: Budget) -> float:
    return math.sqrt(min(squares.d, 2)) / (squares.weight * budget.mu)


def clips_of(sizes: Sequence[Sizes], scree: Scree, noise: float, squares: Rows) -> Array:
    """The given `clip`, or else the best for a `noise` of this much times the clip."""
    if not scree.automatic:
        return np.full(squares.d, float(scree.clip))
    bulks = (each.without_outliers(_OUTLIERS) for each in sizes)
    return np.array([best_clip(each, noise, squares.weight, FOR_SIZES).radius for each in bulks])


def release_each(statistics: list[Statistic], budgets: list[Budget]) -> Noisy:
    """One release for each mean. A mean clipped to a single point needs none."""
    released = [
        budget.release(f"variance {number}", statistic) if statistic.sensitivity else (0.0, 0.0)
        for number, (statistic, budget) in enumerate(zip(statistics, budgets, strict=True), 1)
    ]
    return Noisy(*np.array(released).T)
