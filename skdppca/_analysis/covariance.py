"""Post-processing of released second moments. Nothing here sees a row."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import pinvh
from scipy.optimize import isotonic_regression

from skdppca._analysis.columns import Columns
from skdppca._analysis.spectrum import (
    noise_edge,
    normalized,
    pair_variances,
    top_eigenpairs,
    with_scale_errors,
)
from skdppca._results import Covariance, Scatter
from skdppca._support.typing import Array
from skdppca._tables import Levels
from skdppca.privacy import Noisy

_CONFLICT_MARGIN = 2  # times the largest eigenvalue that noise alone would give a difference
_MOST_CONFLICT = 1e9  # times the first round's noise, so that no square of it can overflow
_LEAST_GAIN = 1e-100  # of an entry that the whitening has all but erased, for the same reason
_LEAST_RATIO = 0.05  # the floor of an eigenvalue of correlations, or that over its noise
_COMPLETION_STEPS = 40
_UNKNOWN_STD = 0.5  # of a correlation that was never observed
_CLIP_SCATTER = 0.55  # times the share that the clip cut off: how unevenly it shrinks variances
_MOST_NOISE = 0.25  # in a typical correlation, before it draws a warning
_LEAST_EIGENVALUE = 1e-8  # of correlations, for their inverse


class Round(NamedTuple):
    """A released second moment of z @ transform, and the noise on its diagonal."""

    transform: Array
    matrix: Array
    noise: float
    kept: float = 1.0  # about how much of the variance its clip left


class Spectrum(NamedTuple):
    """Falling variances along the eigenvectors, their noise, and the rows."""

    values: Array
    noise: Array
    vectors: Array


def pooled(rounds: list[Round]) -> tuple[Scatter, float]:
    """The least-squares moment of z from one or two rounds, and the share that their clips left.

    The first's transform is diagonal.
    """
    first, second = rounds[0], rounds[-1]
    undo = 1 / np.diag(first.transform)
    if second is first:
        matrix = first.matrix * np.outer(undo, undo)
        return Scatter(matrix, first.noise, len(undo), np.diag(undo)), first.kept
    # In these coordinates, both rounds have independent noise in each entry.
    left, gains, right = np.linalg.svd(undo[:, None] * second.transform)
    gain = np.outer(gains, gains).clip(_LEAST_GAIN)
    early, late = left.T @ first.matrix @ left, right @ second.matrix @ right.T / gain
    conflict = _conflict(late - early, np.hypot(first.noise, second.noise / gain))
    noise = math.hypot(first.noise, min(_MOST_CONFLICT * first.noise, conflict))
    # What a clip cut off is only estimated, which matters most in the largest entries.
    of_early = np.hypot(noise, _CLIP_SCATTER * (1 - first.kept) * early)
    of_late = np.hypot(second.noise / gain, _CLIP_SCATTER * (1 - second.kept) * early)
    trust = 1 / (1 + (of_early / of_late) ** 2)
    total = early * trust + late * (1 - trust)
    spread = trust**2 + ((1 - trust) * second.noise / gain / noise) ** 2
    back, sizes = left.T * undo, np.abs(np.diag(early))
    kept = second.kept + (first.kept - second.kept) * np.average(np.diag(trust), weights=sizes)
    return Scatter(back.T @ total @ back, noise, len(back), back, spread), float(kept)


def _conflict(difference: Array, noise: Array) -> float:
    """By how much two rounds differ beyond their noise, in the direction where they differ most.

    The first is then at fault, as it may have read only a sample, or clipped a far group.
    """
    values, vectors = np.linalg.eigh(np.nan_to_num(difference / noise, posinf=0.0, neginf=0.0))
    worst = np.abs(values).argmax()
    excess = max(abs(values[worst]) - _CONFLICT_MARGIN * noise_edge(1.0, len(values)), 0.0)
    return excess * float(vectors[:, worst] ** 2 @ noise @ vectors[:, worst] ** 2)


def independent_shares(scatter: Scatter) -> Array:
    """Of the noise in each diagonal entry of a `pooled` matrix, the share that is its own.

    It is 1 if the column's noise is alike along all the axes that hold it, and near 0 if one of
    them has far more, as the whole row then moves with the entry.
    """
    if scatter.gain is None or scatter.spread is None:
        return np.ones(len(scatter.matrix))
    parts = scatter.gain**2 / np.sum(scatter.gain**2, axis=0)
    deviations = np.sqrt(np.diag(scatter.spread).clip(1e-300))
    return ((deviations @ parts) * (1 / deviations @ parts)) ** -2.0


def posterior_mean(released: Noisy, transform: Array, prior_std: Array) -> Noisy:
    """The mean m of z, from a release of m @ transform and a prior of 0 for each entry."""
    gain = prior_std[:, None] * transform / released.std
    spread = np.linalg.inv(gain @ gain.T + np.eye(len(gain)))
    mean = spread @ (gain @ released.estimate / released.std)
    return Noisy(mean * prior_std, np.sqrt(np.abs(np.diag(spread))) * prior_std)


def rescaled(scatter: Scatter, factors: Array) -> Scatter:
    """The matrix of the columns times `factors`."""
    matrix = np.nan_to_num(scatter.matrix * np.outer(factors, factors))
    gain = None if scatter.gain is None else scatter.gain * factors
    diagonal = None if scatter.diagonal_noise is None else scatter.diagonal_noise * factors**2
    return replace(scatter, matrix=matrix, gain=gain, diagonal_noise=diagonal)


def rescaled_to(matrix: Array, diagonal: Array | float = 1.0) -> Array:
    """With its columns scaled to this diagonal. One that has no variance gets zeros."""
    own = np.diag(matrix)
    factors = np.sqrt(np.divide(diagonal, own, out=np.zeros(len(own)), where=own > 0).clip(0))
    return matrix * np.outer(factors, factors)


def on_axes(matrix: Array, axes: Array, variances: Array, *of_scales: Array | None) -> Scatter:
    """A matrix with independent noise of these `variances` between each two of its `axes`."""
    if not (largest := variances.max()):
        return Scatter(matrix, 0.0, len(matrix))
    spread = variances / largest * (2 - np.eye(len(matrix)))
    return Scatter(matrix, math.sqrt(largest), len(matrix), axes, spread, *of_scales)


def restricted(scatter: Scatter, places: Array) -> Scatter:
    """That of some of the columns, with its noise stated anew on their own axes."""
    matrix = scatter.matrix[np.ix_(places, places)]
    axes = np.linalg.eigh(rescaled_to(matrix))[1].T
    sizes = np.sqrt(np.where(np.diag(matrix) > 0, np.diag(matrix), 1.0))
    among_all = np.zeros((len(places), len(scatter.matrix)))
    among_all[:, places] = axes / sizes
    of_scales = (
        x if x is None else x[places] for x in (scatter.scale_errors, scatter.diagonal_noise)
    )
    return on_axes(matrix, axes * sizes, pair_variances(scatter, among_all), *of_scales)


def owners_of(d: int, levels: Levels | None) -> Array:
    """For each encoded column of a table of d, the place of the one that it came from."""
    levels = levels or {}
    numbers = [place for place in range(d) if place not in levels]
    return np.array(numbers + [at for at in sorted(levels) for _ in range(len(levels[at]) + 1)])


def of_columns(released: Covariance, d: int, chosen: Sequence[int]) -> Covariance:
    """That of a table with these of its d columns, in this order."""
    levels, owners = released.levels or {}, owners_of(d, released.levels)
    encoded_order = sorted(chosen, key=levels.__contains__)
    places = np.concatenate([np.flatnonzero(owners == place) for place in encoded_order])

    def part(array: Array | None) -> Any:
        return array if array is None else array[..., places]

    return replace(
        released,
        mean=released.mean[places],
        deviations=released.deviations[places],
        correlation=restricted(released.correlation, places),
        root=part(released.root),
        together=None if released.together is None else part(released.together[places]),
        mean_noise=part(released.mean_noise),
        located=part(released.located),
        levels={new: levels[old] for new, old in enumerate(chosen) if old in levels} or None,
    )


def allowances(released: Covariance, values: Array, standardized: bool) -> Array:
    """How far privacy may have moved these eigenvalues, beyond the noise in the matrix.

    Clipping shrinks the large ones most. Standardizing cancels what all columns share, and keeps
    the total fixed, so one that holds most of it can hardly move.
    """
    kept, trimming_error = released.kept, released.trimming_error
    if not standardized:
        return raw_allowance(kept, released.weight_error, trimming_error) * np.abs(values)
    movable = (values - values.mean()) * (1 - values / values.sum())
    own = _CLIP_SCATTER * (1 - kept) * np.nan_to_num(movable)
    return np.hypot(own, math.sqrt(2) * trimming_error * values)


def raw_allowance(kept: float, weight_error: float, trimming_error: float) -> float:
    """A variance's relative error from the clip, its own and that of all, and from the weights."""
    from_weights = math.hypot(weight_error, math.sqrt(2) * trimming_error)
    return math.hypot(_CLIP_SCATTER * (1 - kept), (1 - kept) / 4, from_weights)


def with_flags_from_means(filled: Covariance, columns: Columns, flags: Array) -> Covariance:
    """The more even a flag is, the better its variance p (1 - p) follows from its mean p.

    A tight clip takes most from the rare flags, so what is put back overstates the even ones.
    """
    variances = (filled.mean * (1 - filled.mean)).clip(0)
    trust = np.where(flags & columns.varies, 4 * variances, 0.0)
    deviations = np.sqrt(variances * columns.observed) ** trust * filled.deviations ** (1 - trust)
    return replace(filled, deviations=deviations)


def of_observed_cells(filled: Covariance, together: Array) -> Covariance:
    """From moments with missing cells at the mean, and the share of rows with each two cells."""
    if (together == 1).all():
        return filled
    seen, unknown = np.sqrt(np.diag(together)), together == 0
    factors = np.outer(seen, seen) / np.where(unknown, np.outer(seen, seen), together)
    # The noise grows by the same factors, which are taken to be products here.
    columns = np.median(factors, axis=0)
    noisier = rescaled(filled.correlation, columns / np.sqrt(np.median(columns)))
    matrix = _completed(np.clip(filled.correlation.matrix * factors, -1, 1), unknown)
    correlation = replace(noisier, matrix=matrix)
    deviations = filled.deviations / seen
    return replace(
        filled, deviations=deviations, correlation=correlation, root=None, together=together
    )


def _completed(correlation: Array, unknown: Array) -> Array:
    """Fill unknown pairs so that each is uncorrelated once all other columns are accounted for."""
    correlation = correlation * ~unknown
    for _ in range(_COMPLETION_STEPS * unknown.any()):
        values, vectors = np.linalg.eigh(correlation)
        precision = vectors / np.maximum(values, _LEAST_RATIO) @ vectors.T
        steps = precision / np.outer(*[np.diag(precision)] * 2) * unknown
        correlation = np.clip(correlation + steps / (1 + unknown.sum(axis=0).max() / 4), -1, 1)
    return correlation


def spectrum(scatter: Scatter) -> Spectrum:
    """Noise pushes each two eigenvalues apart by about its variance over their gap. Undo that."""
    unit, size = normalized(scatter)
    eigenvalues, vectors = top_eigenpairs(unit.matrix, len(unit.matrix))
    pairs = of_noise = pair_variances(unit, vectors)
    gaps = eigenvalues[:, None] - eigenvalues
    if unit.diagonal_noise is not None:
        # Such a diagonal holds no noise, but the gain of a column with few cells says it has much.
        entries, squares = pair_variances(unit) * (1 - np.eye(len(gaps))), vectors**2
        pairs = np.minimum(pairs, 2 * squares @ entries @ squares.T)
    blur = 2 * np.sqrt(len(gaps)) * pairs + 1e-300
    pushed = 2 * (pairs * gaps / (gaps**2 + blur)).sum(axis=1)
    values = np.maximum(isotonic_regression(eigenvalues - pushed, increasing=False).x, 0.0)
    noise = np.sqrt(np.diag(with_scale_errors(of_noise, unit, vectors, values)))
    return Spectrum(values * size, noise * size, vectors)


def definite(scatter: Scatter) -> Array:
    """The matrix with its spectrum corrected for the noise and above 0, and its own diagonal."""
    deviations = np.sqrt(np.diag(scatter.matrix).clip(0))
    inverse = np.divide(1, deviations, out=np.zeros(len(deviations)), where=deviations > 0)
    values, floors, vectors = spectrum(rescaled(replace(scatter, scale_errors=None), inverse))
    correlation = _unit_diagonal(vectors.T * np.maximum(values, _LEAST_RATIO * floors) @ vectors)
    return correlation * np.outer(deviations, deviations)


def is_mostly_noise(released: Covariance) -> bool:
    variances = pair_variances(released.correlation)
    return bool(variances.mean() > _MOST_NOISE**2)


class Matrices(NamedTuple):
    covariance: Array
    correlation: Array
    precision: Array
    noise: Array


def matrices(released: Covariance) -> Matrices:
    """The positive semi-definite matrices that a released covariance stands for."""
    scatter, deviations = released.correlation, released.deviations
    offset = np.zeros(len(deviations)) if released.centred else released.mean
    noise = np.sqrt(pair_variances(scatter))
    if released.root is not None:
        covariance = scatter.matrix * np.outer(deviations, deviations) + np.outer(offset, offset)
        return Matrices(
            covariance, _unit_diagonal(covariance), pinvh(np.nan_to_num(covariance)), noise
        )

    correlation = definite(scatter) * np.outer(deviations > 0, deviations > 0)
    if scatter.scale_errors is not None:  # They stand for the noise on the diagonal.
        np.fill_diagonal(noise, 0.0)
    errors = np.zeros(len(offset)) if scatter.scale_errors is None else scatter.scale_errors
    errors = np.hypot.outer(errors, errors) * (1 + np.eye(len(offset))) ** 0.5
    errors = np.hypot(errors, allowances(released, np.ones(1), False))
    noise = np.hypot(np.hypot(noise, correlation * errors), released.trimming_error)
    if released.together is not None:
        noise = np.where(released.together == 0, _UNKNOWN_STD, noise)
    noise *= np.outer(deviations, deviations)
    covariance = correlation * np.outer(deviations, deviations) + np.outer(offset, offset)

    divisors = np.where(deviations > 0, deviations, 1.0)
    values, vectors = np.linalg.eigh(correlation + np.diag(deviations == 0))
    floors = np.sqrt(np.diag(pair_variances(scatter, vectors.T)))
    inverse = (
        (vectors / np.maximum(values, floors + _LEAST_EIGENVALUE))
        @ vectors.T
        / np.outer(divisors, divisors)
    )
    pulled = inverse @ offset
    precision = inverse - np.outer(pulled, pulled) / (1 + offset @ pulled)
    return Matrices(covariance, _unit_diagonal(covariance), precision, noise)


def _unit_diagonal(matrix: Array) -> Array:
    """The correlations. A column with no variance is correlated with nothing."""
    deviations = np.sqrt(np.diag(matrix))
    correlation = np.nan_to_num((matrix + matrix.T) / 2 / np.outer(deviations, deviations))
    np.fill_diagonal(correlation, 1.0)
    return correlation.clip(-1, 1)
