"""Least squares from the released covariance of the columns and the target together."""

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
_SHRINKING = 1.5  # the automatic ridge halves a direction whose variance is this many of its noises
_MOST_LOST = 0.1  # warn if noise is expected to cost this much of R squared


class Axes(NamedTuple):
    """The eigenvectors of the columns' correlations, as rows, with their variances and noise."""

    vectors: Array
    variances: Array
    noise: Array


def axes_of(released: Covariance, chosen: Array) -> Axes:
    """Of the chosen columns, less the directions in which no row can vary."""
    deviations, d = released.deviations, len(chosen)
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


def least_squares(
    released: Covariance, target: int, levels: Levels | None, alpha: Any, n: float
) -> Outcome:
    """`target` is a numeric column's place, and `levels` are those of the others."""
    others = np.arange(len(released.mean)) != target
    scatter, (vectors, variances, noise) = released.correlation, axes_of(released, others)
    if alpha == "auto":
        gains = variances / (variances**2 + (_SHRINKING * noise) ** 2)
    else:
        gains = 1 / (np.maximum(variances, noise) + alpha)
    along = gains * (vectors @ scatter.matrix[target])
    slopes = along @ vectors

    # The noise acts through the residual. What the ridge holds back counts as an error too.
    residual = np.where(others, -slopes, 1.0)
    from_noise = pair_variances(scatter, np.vstack([vectors, residual]))[-1, :-1] * gains**2
    seen = 1.0 if released.together is None else max(np.median(released.together[target]), 1 / n)
    unexplained = np.clip(residual @ scatter.matrix @ residual, 0.0, 1.0)
    chance = unexplained * (1 / max(n * seen - len(along) - 1, 1) + released.trimming_error**2)
    held_back = (1 - gains * variances).clip(0) ** 2 * (along**2 + from_noise + slopes @ slopes)
    squares = (from_noise + chance * gains**2 * variances + held_back) @ vectors**2
    if scatter.scale_errors is not None:
        squares += slopes**2 * (scatter.scale_errors**2 + scatter.scale_errors[target] ** 2)

    scales, spread = (
        np.where(released.deviations > 0, released.deviations, 1.0),
        released.deviations[target],
    )
    if released.root is not None and alpha in ("auto", 0):
        slopes = _shortest(slopes, vectors, scales, others & (released.deviations > 0))
    precision = vectors.T / (variances + noise + _LEAST_VARIANCE) @ vectors
    precision += np.diag(released.deviations == 0)
    model = Linear(
        released.mean[others],
        scales[others],
        spread * slopes[None, others],
        released.mean[[target]],
        dict(levels) if levels else None,
        errors=spread * np.sqrt(squares[others]),
        precision=precision[others][:, others],
        target_scale=float(spread),
    )
    lost = from_noise @ np.maximum(variances, noise)
    return Outcome(model, Code.NOISY_PREDICTOR.when(lost > _MOST_LOST))


def _shortest(slopes: Array, vectors: Array, scales: Array, used: Array) -> Array:
    """Of all slopes that predict alike, those that are shortest in the table's own units."""
    free = null_space(np.vstack([vectors, np.eye(len(used))[~used]]))
    steps = np.linalg.lstsq(free / scales[:, None], slopes / scales, rcond=None)[0]
    return slopes - free @ steps
