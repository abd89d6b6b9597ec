"""Gradient steps on the logistic loss, for rows that a released covariance has whitened.

The loss then curves by at most 1/2 in any direction, so one step size suits every table.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import expit, logit

from skdppca._analysis.least_squares import Axes
from skdppca._mechanisms.common.clips import EXACT_MARGIN
from skdppca._mechanisms.common.samples import FINEST, side_sample
from skdppca._mechanisms.predictors.targets import thinned
from skdppca._statistics import transforms
from skdppca._statistics.predicting import mean_gradient
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget, Noisy, Statistic

_STEPS, _EXACT_STEPS = 40, 400
_MOMENTUM = 0.8
_STEP_SIZE = 2.7  # Nesterov's steps are stable up to 1.38 over the curvature
_RADII = (0.7, 1.5)  # the clip of a gradient, over a typical row's length; more if noise allows
_HARMLESS_NOISE = 0.008  # the length of the noise in the mean of all steps' gradients
_LEVEL_EFFECT = 1.2  # the deviation of the prior on a level's coefficient, in log odds


def usual_length(axes: Axes) -> float:
    """That of a whitened row, with its 1."""
    return math.sqrt(1 + axes.whitened_variances.sum())


def descended_privately(
    table: Rows, start: Array, axes: Axes, shares: Array, to_levels: Array, budget: Budget
) -> Noisy:
    """With the errors along the whitened axes, from the noise and from the sample that it reads.

    `to_levels` maps those axes to the levels' coefficients.
    """
    length = usual_length(axes)
    sample = side_sample(table, budget, FINEST, length * math.sqrt(start.size) / 2, whole=True)
    sample = transforms.with_label_flags(sample, range(len(shares))).cached()
    per_radius = 2 * math.sqrt(start.size) / (sample.weight * budget.mu)
    radius = float(np.clip(_HARMLESS_NOISE / per_radius, *np.multiply(_RADII, length)))
    noise = radius * per_radius * math.sqrt(2 / start.size)
    # If few of a level's people have a class, only a prior holds its slope against the noise.
    curvature = np.mean(shares * (1 - shares)) / 2
    penalty = np.pad(to_levels.T @ to_levels, (0, 1)) * (noise / _LEVEL_EFFECT) ** 2 / curvature
    gradient = partial(mean_gradient, sample, radius=radius, longest=max(length, radius))
    slopes = _descended(gradient, start, budget.parts(_STEPS), penalty)
    return Noisy(slopes, _errors_of_descent(slopes, axes, shares, noise, sample.weight))


def descended_exactly(
    table: Rows, start: Array, axes: Axes, shares: Array, weights: Array, budget: Budget
) -> Noisy:
    """A class's flag is scaled by its weight, and so is its part in the gradient."""
    relative, p, n = weights / weights.max(), len(start), table.weight
    table = transforms.with_label_flags(table, range(len(shares)))
    table = transforms.rescaled(table, scale=np.append(np.ones(p), 1 / relative))
    table = thinned(table, relative @ shares, 0.0).cached()
    start = np.vstack([start[:-1], start[-1] + np.log(relative / relative[0])[-start.shape[1] :]])
    gradient = partial(mean_gradient, table, radius=EXACT_MARGIN * math.sqrt(p))
    slopes = _descended(gradient, start, budget.parts(_EXACT_STEPS))
    return Noisy(slopes, _errors_of_descent(slopes, axes, shares, 0.0, n))


def _descended(
    gradient: Callable[[Array], Statistic],
    slopes: Array,
    steps: list[Budget],
    penalty: Array | float = 0.0,
) -> Array:
    """The mean of the second half of the path, in which the noise cancels.

    The loss gains half the quadratic form of `penalty`, by a proximal step, which is always stable.
    """
    shrink = np.linalg.inv(np.eye(len(slopes)) + _STEP_SIZE * penalty)
    velocity, path = np.zeros_like(slopes), []
    for part in steps:
        ahead = slopes + _MOMENTUM * velocity
        rise = part.gaussian("gradients", gradient(ahead))
        velocity = shrink @ (ahead + _STEP_SIZE * rise) - slopes
        path.append(slopes := slopes + velocity)
    return np.mean(path[len(steps) // 2 :], axis=0)


def _errors_of_descent(slopes: Array, axes: Axes, shares: Array, noise: float, n: float) -> Array:
    """Along the whitened axes, from the `noise` in the mean gradient and from sampling."""
    own = shares[-slopes.shape[1] :]
    curvatures = own * (1 - own) / np.sqrt(1 + np.sum(slopes[:-1] ** 2, axis=0) * math.pi / 8)
    curvatures = np.outer(axes.whitened_variances, curvatures)
    return np.sqrt((noise / curvatures) ** 2 + 1 / (n * curvatures))


def level_error_factors(deviations: Array, slopes: Array, shares: Array, longest: float) -> Array:
    """For indicators with these deviations and standardized slopes, a row of them for each logit.

    The loss curves less for a rare level, whose long rows are shortened, and for one whose class
    is rarer than usual. As the slope is itself noisy, only half of it counts.
    """
    deviations = np.where(deviations > 0, deviations, np.inf)
    lengths = np.hypot(1, 1 / (deviations * longest))
    usual = shares[-len(slopes) :, None]
    own = expit(logit(usual) + (slopes / deviations / 2).clip(-_LEVEL_EFFECT, _LEVEL_EFFECT))
    return lengths * np.maximum(usual * (1 - usual) / (own * (1 - own)), 1.0)
