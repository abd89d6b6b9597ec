"""Least squares from the released covariance of the columns and the target together."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import null_space

from skdppca._analysis.shortfalls import Code
from skdppca._analysis.spectrum import pair_variances
from skdppca._results import Covariance, Linear, Outcome
from skdppca._support.typing import Array
from skdppca._tables import Levels

_ROUNDING = 1e-10  # of the largest: a smaller singular value is 0
_LEAST_VARIANCE = 1e-8  # along any axis, for filling gaps
# An automatic ridge halves a direction whose variance is this many of its noises.
_SHRINKING = {"auto": 2.2, "light": 0.6}
_MOST_LOST = 0.1  # warn if noise is expected to cost this much of R squared


class Axes(NamedTuple):
    """The eigenvectors of the columns' correlations, as rows, with their variances and noise."""

    vectors: Array
    variances: Array
    noise: Array

    @property
    def whitened_variances(self) -> Array:
        """Those to expect after dividing by the roots of the variances and their noise together."""
        return (self.variances + self.noise / 2) / (self.variances + self.noise)


def axes_of(released: Covariance, chosen: Array) -> Axes:
    """Of the chosen columns, less the directions in which no row can vary.

    A column whose scale is unknown is left out too, as its coefficient could be far too large.
    """
    deviations, d = released.deviations, len(chosen)
    chosen = chosen & ~_is_lost(released)
    fixed, end = list(np.eye(d)[~chosen | (deviations == 0)]), d
    for levels in reversed((released.levels or {}).values()):  # Their indicators add up to 1.
        start = end - len(levels) - 1
        fixed.append(deviations * (np.arange(d) >= start) * (np.arange(d) < end))
        end = start
    basis = null_space(np.array(fixed)) if fixed else np.eye(d)
    if released.root is not None:
        _, roots, vectors = np.linalg.svd(released.root @ basis, full_matrices=False)
        kept = roots > _ROUNDING * roots.max(initial=0.0)
        return Axes(vectors[kept] @ basis.T, roots[kept] ** 2, np.zeros(kept.sum()))
    variances, vectors = np.linalg.eigh(basis.T @ released.correlation.matrix @ basis)
    vectors = vectors.T @ basis.T
    # The noise that couples an axis to a larger one hardly matters to it.
    pairs = np.tril(pair_variances(released.correlation, vectors))
    noise = np.sqrt(pairs.sum(axis=1) + np.minimum(pairs, np.diag(pairs)).sum(axis=0))
    kept = (noise > 0) | (variances > _ROUNDING)
    return Axes(vectors[kept], variances[kept].clip(0), noise[kept])


def _is_lost(released: Covariance) -> Array:
    return np.zeros(len(released.mean), bool) if released.located is None else ~released.located


def ridge_gains(axes: Axes, alpha: Any) -> Array:
    """What stands for 1 / variance along each axis."""
    if alpha in _SHRINKING:
        return axes.variances / (axes.variances**2 + (_SHRINKING[alpha] * axes.noise) ** 2)
    return 1 / (np.maximum(axes.variances, axes.noise) + alpha)


def influences(released: Covariance, target: int, alpha: Any) -> Array:
    """From standardized columns to each row's leverage on each slope, with a mean square of 1."""
    others = np.arange(len(released.mean)) != target
    axes = axes_of(released, others)
    gains, vectors = ridge_gains(axes, alpha), axes.vectors[:, others]
    sizes = np.sqrt(gains**2 * axes.variances @ vectors**2)
    return np.nan_to_num(vectors.T * gains @ vectors / sizes, posinf=0.0, neginf=0.0)


class Solution(NamedTuple):
    """A row for each target, in standardized units."""

    slopes: Array
    errors: Array
    unexplained: Array  # the share of its variance
    lost: Array  # the share that the noise is expected to cost


def solved(
    released: Covariance, axes: Axes, targets: Array, alpha: Any, n: float, unevenness: Any = 1.0
) -> Solution:
    """`unevenness` multiplies each column's sampling variance, if the errors' variances differ."""
    scatter, count = released.correlation, len(targets)
    (vectors, variances, noise), gains = axes, ridge_gains(axes, alpha)
    along = scatter.matrix[targets] @ vectors.T * gains
    slopes = along @ vectors

    # The noise acts through the residual. What the ridge holds back counts as an error too.
    residuals = np.equal.outer(targets, np.arange(len(scatter.matrix))) - slopes
    from_noise = (
        pair_variances(scatter, np.vstack([vectors, residuals]))[-count:, :-count] * gains**2
    )
    unexplained = np.clip(np.sum(residuals @ scatter.matrix * residuals, axis=1), 0.0, 1.0)
    seen = 1.0 if released.together is None else np.median(released.together[targets])
    chance = unexplained * (1 / max(n * seen - len(gains) - 1, 1) + released.trimming_error**2)
    sizes = along**2 + from_noise + np.sum(slopes**2, axis=1, keepdims=True)
    squares = (from_noise + (1 - gains * variances).clip(0) ** 2 * sizes) @ vectors**2
    squares += np.outer(chance, gains**2 * variances @ vectors**2 * unevenness)
    squares += _is_lost(released) & (released.deviations > 0)
    if (errors := scatter.scale_errors) is not None:
        squares += slopes**2 * (errors**2 + errors[targets, None] ** 2)
    return Solution(
        slopes, np.sqrt(squares), unexplained, from_noise @ np.maximum(variances, noise)
    )


def least_squares(
    released: Covariance,
    target: int,
    levels: Levels | None,
    alpha: Any,
    n: float,
    unevenness: Array | None = None,
) -> Outcome:
    """`target` is a numeric column's place, and `levels` are those of the others."""
    others = np.arange(len(released.mean)) != target
    vectors, variances, noise = axes = axes_of(released, others)
    factors = 1.0 if unevenness is None else np.insert(unevenness, target, 1.0)
    solution = solved(released, axes, np.array([target]), alpha, n, factors)
    slopes, errors, unexplained, lost = (each[0] for each in solution)

    scales, spread = (
        np.where(released.deviations > 0, released.deviations, 1.0),
        released.deviations[target],
    )
    if released.root is not None and alpha in ("auto", 0):
        slopes = _shortest(slopes, vectors, scales, others & (released.deviations > 0))
    precision = vectors.T / (variances + noise + _LEAST_VARIANCE) @ vectors
    precision += np.diag((released.deviations == 0) | _is_lost(released))
    model = Linear(
        released.mean[others],
        scales[others],
        spread * slopes[None, others],
        released.mean[[target]],
        dict(levels) if levels else None,
        errors=spread * errors[others],
        precision=precision[others][:, others],
        target_scale=float(spread),
        residual_scale=float(spread * np.sqrt(max(unexplained, _LEAST_VARIANCE))),
    )
    return Outcome(model, Code.NOISY_PREDICTOR.when(lost > _MOST_LOST))


def between(first: Linear, second: Linear, way: float) -> Linear:
    """The model this share of the `way` from the first to the second."""
    ends = np.array([[each.slopes[0], each.errors] for each in (first, second)])
    slopes, errors = ends[0] + way * (ends[1] - ends[0])
    return replace(first, slopes=slopes[None], errors=errors)


def faded(model: Linear) -> Linear:
    """One that predicts the mean. The slopes that it had count as their errors."""
    errors = np.hypot(np.asarray(model.errors), model.slopes[0])
    return replace(model, slopes=0 * model.slopes, errors=errors)


def _shortest(slopes: Array, vectors: Array, scales: Array, used: Array) -> Array:
    """Of all slopes that predict alike, those that are shortest in the table's own units."""
    free = null_space(np.vstack([vectors, np.eye(len(used))[~used]]))
    steps = np.linalg.lstsq(free / scales[:, None], slopes / scales, rcond=None)[0]
    return slopes - free @ steps
