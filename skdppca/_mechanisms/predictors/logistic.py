"""Logistic regression: gradient steps with momentum, on rows whitened by a released covariance.

Whitened, the loss curves by at most 1/2 in any direction, so one step size suits every table.
"""

import math
from dataclasses import replace

import numpy as np

from skdppca._analysis.known import Known
from skdppca._analysis.least_squares import axes_of
from skdppca._analysis.shortfalls import Code
from skdppca._mechanisms.classical.covariance import ALL_DIRECTIONS, private_covariance
from skdppca._mechanisms.common.clips import EXACT_MARGIN
from skdppca._mechanisms.common.levels import frequent_levels
from skdppca._mechanisms.common.samples import FINEST, side_sample
from skdppca._results import Covariance, Linear, Outcome
from skdppca._statistics.levels import level_shares
from skdppca._statistics.predicting import mean_gradient, whitened
from skdppca._support.typing import Array
from skdppca._tables import Level, Rows, Weighing, by_name
from skdppca.privacy import Budget

# The budget, in the order of the steps. Each is a share of what is left when its step starts.
_CLASSES_SHARE = 0.15  # finding the classes, unless they are listed
_CLASSES_ENOUGH = 8000  # mu n: a class of one person in 500 then shows
_SIZES_SHARE = 0.02  # each class's share of the rows
_LEVELS_SHARE = 0.25  # finding the levels of text columns, if all columns are such
_LEVELS_ENOUGH = 1500  # mu n, times the root of their number: one person in 100 then shows
_COVARIANCE_SHARE = 0.3  # the columns' centres, scales and correlations
_DESCENT_SHARE = 0.95  # the gradient steps; calibration takes the rest

_STEPS, _EXACT_STEPS, _CALIBRATION_STEPS = 40, 400, 20
_MOMENTUM = 0.8
_STEP_SIZE = 2.7  # Nesterov's steps are stable up to 1.38 over the curvature
_RADII = (0.3, 1.5)  # the clip of a gradient, over a typical row's length; more if noise allows
_HARMLESS_NOISE = 0.008  # the length of the noise in the mean of all steps' gradients
_MOSTLY_NOISE = 0.15  # warn if that is above this
_RARE_CLASS = 1.5  # or if a class has less than this times that noise as its share
_UNNAMED_Z, _MOST_UNNAMED = 4, 0.01  # or if this many rows have a label that is not a class


def private_logistic(
    rows: Rows, budget: Budget, *, known: Known, classes: tuple[Level, ...] | None
) -> Outcome:
    """The last column holds the labels."""
    # 1. Find the classes and their sizes.
    target, listed = rows.d - 1, classes is not None
    classes = _frequent_classes(rows, budget) if classes is None else classes
    k = len(classes)
    labels = rows.encoded({target: (*classes, None)}).columns(slice(target, None))
    shares, std = budget.part(_SIZES_SHARE).release("level shares", level_shares(labels, 1))
    others = shares[-1] if shares[-1] > _MOST_UNNAMED + _UNNAMED_Z * std else 0.0
    # Labels that the list misses may be all of a class that it names, so nothing can be learnt.
    mismatched = listed and others > 0 and np.sum(shares[:k] > _UNNAMED_Z * std) < 2
    shares = np.maximum(shares[:k] + (others / k if mismatched else 0), max(std, 1 / rows.n))

    # 2. Release the columns' covariance, and whiten the rows by it.
    columns, texts = rows.columns(slice(target)), len(known.labelled)
    enough = _LEVELS_ENOUGH * math.sqrt(texts) / rows.weight
    part = budget.part(_LEVELS_SHARE * math.sqrt(texts / target), enough=enough)
    (named, _), pooled = frequent_levels(columns, known, part)
    known = replace(known, levels=named)
    unchecked = replace(ALL_DIRECTIONS, is_checked=False)  # Clipped gradients resist far rows.
    released, shortfalls = private_covariance(
        columns, budget.part(_COVARIANCE_SHARE), known=known, target=unchecked
    )
    scales = np.where(released.deviations > 0, released.deviations, 1.0)
    matrix, length = _whitening(released)
    count, levels = 1 if k <= 2 else k, released.levels
    slopes, noise = np.zeros((matrix.shape[1] + 1, count)), math.inf
    if k > 1:
        slopes[-1] = np.log(shares / shares[0])[-count:]
    if k > 1 and not mismatched:
        # 3. Descend from the classes' shares.
        table = side_sample(rows, budget, FINEST, length * math.sqrt(slopes.size), whole=True)
        table = table.encoded((levels or {}) | {target: classes}).columns(slice(-1))
        table = table.weighed(_of_labelled(table, shares))
        table = whitened(table, released.mean, matrix / scales[:, None]).cached()
        slopes, noise = _fitted(table, slopes, length, budget)

    model = Linear(released.mean, scales, (matrix @ slopes[:-1]).T, slopes[-1], levels, classes)
    rare = shares / shares.sum() < _RARE_CLASS * (noise / math.sqrt(count) + std)
    return Outcome(
        model,
        pooled
        + shortfalls
        + Code.UNLISTED_CLASSES.when(listed and others, share=min(others, 1.0))
        + Code.UNNAMED_CLASSES.when(
            not listed and (others or (k < 2 and not budget.exact)), count=k
        )
        + Code.NOISY_PREDICTOR.when(_MOSTLY_NOISE * math.sqrt(count) < noise < math.inf)
        + Code.RARE_CLASSES.of_columns(rare & (noise < _MOSTLY_NOISE), classes),
    )


def _frequent_classes(rows: Rows, budget: Budget) -> tuple[Level, ...]:
    known = replace(Known.nothing(rows.d), labelled=(rows.d - 1,))
    part = budget.part(_CLASSES_SHARE, enough=_CLASSES_ENOUGH / rows.weight)
    (found,) = frequent_levels(rows, known, part).values[0].values()
    named = [level for level in found if level is not None]
    # One-vs-rest codes a class as 1 and the rest as 0, and needs a chance of each.
    return (0, 1) if named in ([0], [1]) and not budget.exact else tuple(by_name(named))


def _of_labelled(table: Rows, shares: Array) -> Weighing:
    """Rows with no class add nothing to a gradient, so they must not count in its divisor."""
    mean_weight = table.weighing.mean_weight * min(shares.sum(), 1.0)
    return replace(table.weighing, mean_weight=mean_weight)


def _whitening(released: Covariance) -> tuple[Array, float]:
    """A matrix for standardized rows, and the usual length of the result with a 1 beside it.

    A direction that the noise hides is shrunk, and not blown up.
    """
    vectors, variances, noise = axes_of(released, np.ones(len(released.mean), dtype=bool))
    padded = variances + noise
    return vectors.T / np.sqrt(padded), math.sqrt(1 + np.sum((variances + noise / 2) / padded))


def _fitted(table: Rows, start: Array, length: float, budget: Budget) -> tuple[Array, float]:
    """The slopes, and the length of the noise in the mean gradient."""
    if budget.exact:
        return _descended(table, start, EXACT_MARGIN * length, _EXACT_STEPS, budget), 0.0
    part = budget.part(_DESCENT_SHARE)
    per_radius = 2 * math.sqrt(start.size) / (table.weight * part.mu)
    radius = float(np.clip(_HARMLESS_NOISE / per_radius, *np.multiply(_RADII, length)))
    slopes = _descended(table, start, radius, _STEPS, part)
    return _calibrated(table, slopes, budget), radius * per_radius


def _calibrated(table: Rows, slopes: Array, budget: Budget) -> Array:
    """Clipping discounts the rows that are wrong, which makes a model too sure of itself.

    So its size and its intercept are fitted again, where gradients are short and need no clip.
    """
    size, count = float(np.linalg.norm(slopes[:-1])) or 1.0, slopes.shape[1]
    direction = np.vstack([slopes[:-1] / size, np.zeros(count)])
    logits = whitened(table, np.zeros(len(slopes)), direction).cached()
    start, radius = np.vstack([size * np.eye(count), slopes[-1]]), _RADII[1] * math.sqrt(2)
    found = _descended(logits, start, radius, _CALIBRATION_STEPS, budget, one_size=True)
    return np.vstack([direction[:-1] * max(found[0, 0], 0.0), found[-1]])


def _descended(
    table: Rows, slopes: Array, radius: float, steps: int, budget: Budget, one_size: bool = False
) -> Array:
    """The mean of the second half of the path, in which the noise cancels.

    If `one_size`, the slopes but the intercepts stay a multiple of the identity.
    """
    velocity, path = np.zeros_like(slopes), []
    for part in budget.parts(steps):
        ahead = slopes + _MOMENTUM * velocity
        gradient = part.gaussian("gradients", mean_gradient(table, ahead, radius))
        if one_size:
            along = np.trace(gradient[:-1]) * np.eye(slopes.shape[1])
            gradient = np.vstack([along, gradient[-1]])
        velocity = _MOMENTUM * velocity + _STEP_SIZE * gradient
        path.append(slopes := slopes + velocity)
    return np.mean(path[steps // 2 :], axis=0)
