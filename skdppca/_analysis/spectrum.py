"""Post-processing of released matrices and variances. Nothing here sees a row."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import linalg
from scipy.optimize import isotonic_regression
from scipy.special import gammaln

from skdppca._analysis.thresholds import LIKELY_Z
from skdppca._results import Scatter, Variances
from skdppca._support.typing import Array
from skdppca._tables.threads import BLAS
from skdppca.privacy import Noisy

_UNEVEN_TAIL = (
    2.7  # a sloping tail of variances reaches this many times the range of its lower half
)
_LEAST_MAJOR = 0.04  # of the largest variance
_EPSILON = float(np.finfo(np.float64).eps)


def is_major(variances: Array) -> Array:
    """A smaller variance hardly shows in the scores, so its errors are not worth a warning."""
    return variances >= _LEAST_MAJOR * variances.max(initial=0.0)


def is_mostly_noise(scatter: Scatter, top_eigenvalue: float) -> bool:
    edge = noise_edge(scatter.noise, len(scatter.matrix))
    return bool(top_eigenvalue < 1.5 * edge or edge > scatter.bound / 2)


def top_eigenpairs(matrix: Array, k: int) -> tuple[Array, Array]:
    """The k largest eigenvalues, and their vectors as rows."""
    d = len(matrix)
    # Idle BLAS threads spin for a while, which would slow the next pass more than they gain here.
    with BLAS.held_at(1 if d < 500 else BLAS.allowed()):
        if 0 < 8 * k < d:
            values, vectors = linalg.eigh(matrix, subset_by_index=(d - k, d - 1))
        else:
            values, vectors = np.linalg.eigh(matrix)
    return values[::-1][:k], vectors.T[::-1][:k]


def fix_signs(components: Array) -> Array:
    """Make the largest entry of each component positive."""
    largest = components[np.arange(len(components)), np.abs(components).argmax(axis=1)]
    return np.ascontiguousarray(components * np.where(largest < 0, -1.0, 1.0)[:, None])


def noise_edge(noise: float, d: int) -> float:
    """About the largest eigenvalue of a d x d noise matrix with this deviation on its diagonal."""
    return noise * math.sqrt(2 * d)


def variance_shares(values: Array, matrix: Array, noise: float, *, of_signs: bool) -> Array:
    """Guess each direction's share of the variance, leaning to equal shares as noise grows.

    Unit signs flatten a spectrum. The odds of their shares undo that: exactly for two elliptical
    columns. With more, the small shares stay too large, which does a clip little harm.
    """
    d = len(matrix)
    edge = noise_edge(noise, d)
    total = max(float(np.trace(matrix)), edge, np.finfo(np.float64).tiny)
    floor = max(min(edge / total / 2, 1 / d), _EPSILON)
    believed = np.where(values > edge + total / d, values, np.minimum(values, total / d))
    shares, others = np.clip(believed / total, floor, 1.0), d - len(values)
    if not of_signs:
        return shares
    rest = np.full(others, max(1 - shares.sum(), floor) / max(others, 1))
    every = np.append(shares, rest)
    odds = every / np.maximum(1 - every, floor)
    return odds[: len(values)] / odds.sum()


def pair_variances(
    scatter: Scatter, vectors: Array | None = None, values: Array | None = None
) -> Array:
    """The variance of the noise in u'Mv, for each two rows u and v of `vectors`, or in each entry.

    If they are eigenvectors with these `values`, the errors of the scales are counted too.
    """
    if vectors is None:
        gains = np.eye(len(scatter.matrix)) if scatter.gain is None else scatter.gain.T
    else:
        gains = vectors if scatter.gain is None else vectors @ scatter.gain.T
    squares = gains**2
    if scatter.spread is None:
        variances = np.outer(*[scatter.noise * squares.sum(axis=1)] * 2) / 2
    else:
        variances = squares @ (scatter.noise**2 / 2 * scatter.spread) @ squares.T
    variances[np.diag_indices(len(squares))] *= 2
    if vectors is None or values is None:
        return variances
    return with_scale_errors(variances, scatter, vectors, values)


def with_scale_errors(variances: Array, scatter: Scatter, vectors: Array, values: Array) -> Array:
    """The `pair_variances` of these eigenvectors, once the columns are divided by noisy scales."""
    if scatter.diagonal_noise is not None:
        diagonal = vectors**2 * scatter.diagonal_noise
        variances = np.maximum(variances - diagonal @ diagonal.T, variances / 10)
    if scatter.scale_errors is not None:
        shifts = vectors**2 * scatter.scale_errors
        variances = variances + (values[:, None] + values) ** 2 * (shifts @ shifts.T)
    return variances


def cancelled_noise(scatter: Scatter, vectors: Array, values: Array) -> Array:
    """The variance that standardizing takes out of each eigenvalue's noise.

    Noise along an eigenvector v also raises the diagonal, in as far as that shares its rows' noise.
    Dividing by the diagonal then undoes a share of it: the eigenvalue times sum(v**4).
    """
    if scatter.diagonal_noise is None:
        return np.zeros(len(values))
    own_shares = scatter.diagonal_noise / np.sqrt(np.diag(pair_variances(scatter)))
    by_column = np.nan_to_num((1 - own_shares) / np.diag(scatter.matrix), posinf=0.0).clip(0)
    undone = np.minimum(values * (vectors**4 @ by_column), 1.0)
    variances = pair_variances(replace(scatter, scale_errors=None), vectors, values)
    return np.diag(variances) * (1 - (1 - undone) ** 2)


def normalized(scatter: Scatter) -> tuple[Scatter, float]:
    """The scatter over its largest entry, so that squares cannot overflow, and that entry."""
    size = float(np.abs(scatter.matrix).max()) or 1.0
    if scatter.gain is None:
        return replace(scatter, matrix=scatter.matrix / size, noise=scatter.noise / size), size
    diagonal = None if scatter.diagonal_noise is None else scatter.diagonal_noise / size
    gain = scatter.gain / size**0.5
    return replace(scatter, matrix=scatter.matrix / size, gain=gain, diagonal_noise=diagonal), size


def order_by_variance(values: Array, noise: Array) -> Array:
    """Move each direction ahead of those whose variances it passes by more than noise explains."""
    order: list[int] = []
    for new in range(len(values)):
        clear = values[new] - values[order] > LIKELY_Z * np.hypot(noise[new], noise[order])
        order.insert(int(clear.argmax()) if clear.any() else new, new)
    return np.array(order, dtype=int)


def kept_variances(
    released: Noisy, k: int, keep: Any, n: int, d: int, *, monotone: bool = True
) -> Variances:
    """Tidy the variances along k directions and outside them, and keep as many as `keep` asks.

    `keep` is None for all k, a share of the total, or "mle".
    """
    values, noise = released
    variances = tidy_variances(values[:k], noise[:k], monotone=monotone)
    outside = tidy_variances(values[k:], noise[k:], monotone=False).sum()
    ratios = variances / (variances.sum() + outside or 1.0)
    every = np.array([variances, noise[:k]])
    if keep == "mle":
        k = rank_above_noise(variances, noise[:k], n) if noise.any() else minka_rank(variances, n)
    elif keep is not None:
        k = rank_for_share(ratios, keep)
    # As in scikit-learn, n rows can vary in no more than n directions.
    others = max(min(n, d) - k if k < n else d - k, 1)
    rest = float(variances[k:].sum() + outside) / others
    if k >= n and not noise.any() and rest < _EPSILON * variances.sum():
        rest = 0.0
    rest_noise = math.hypot(*noise[k:]) / others
    floored = model_variances(np.append(variances[:k], rest), np.append(noise[:k], rest_noise))
    return Variances(variances[:k], noise[:k], ratios[:k], rest, floored, every[:, k:].copy())


def tidy_variances(values: Array, noise: Array, *, monotone: bool) -> Array:
    if monotone and len(values):
        # An accurate variance must not be pooled alike with one that is mostly noise.
        relative = np.nan_to_num(noise.min() / noise, nan=1.0).clip(_EPSILON)
        values = isotonic_regression(values, weights=relative**2, increasing=False).x
    floor = 0.01 * noise
    return np.maximum(values, np.minimum.accumulate(floor) if monotone else floor)


def model_variances(values: Array, noise: Array) -> Array:
    """Variances that are safe to divide by: at least their noise, and never zero."""
    floored, largest = np.maximum(values, noise), float(values.max(initial=0.0))
    least = max(largest * _EPSILON**2, 1e-300) if largest else 1.0
    if noise.any():  # A direction with no noise either is that of a column whose scale was lost.
        floored[floored == 0] = floored.min(where=floored > 0, initial=np.inf)
    return np.maximum(floored, least if largest or not noise.any() else 1e-300)


def rank_for_share(ratios: Array, share: float) -> int:
    return min(int(np.searchsorted(np.cumsum(ratios), share, side="right")) + 1, len(ratios))


def rank_above_noise(variances: Array, noise: Array, n: int) -> int:
    """Stop at the first variance that sampling and privacy noise can lift from a flat tail."""
    d = len(variances)
    tail_means = np.cumsum(variances[::-1])[::-1] / np.arange(d, 0, -1)
    reach = tail_means * (1 + math.sqrt(d / n)) ** 2 + math.sqrt(2 * math.log(d) + 2) * noise
    # Columns have unequal variances of their own, so a real tail slopes. Its lower half shows how.
    middles = variances[(np.arange(d) + d) // 2]
    uneven = middles + _UNEVEN_TAIL * (middles - variances[-1])
    return int(np.argmax(variances <= np.maximum(reach, uneven)))


def minka_rank(variances: Array, n: int) -> int:
    """The rank with the most evidence under probabilistic PCA (Minka 2000, Laplace's method)."""
    evidence = [_log_evidence(variances, k, n) for k in range(1, len(variances))]
    return int(np.argmax([-math.inf, *evidence])) if evidence else 1


def _log_evidence(variances: Array, k: int, n: int) -> float:
    d, smallest = len(variances), 1e-15
    if variances[k - 1] < smallest:
        return -math.inf
    kept, rest = variances[:k], max(variances[k:].mean(), smallest)
    fitted = np.append(kept, np.full(d - k, rest))
    halves = (d - np.arange(k)) / 2
    prior = np.sum(gammaln(halves) - halves * math.log(math.pi)) - k * math.log(2)
    i, j = np.triu_indices(k, 1, d)
    curvatures = n * (variances[i] - variances[j]) * (1 / fitted[j] - 1 / fitted[i])
    if (curvatures <= 0).any():  # The approximation needs distinct variances.
        return -math.inf
    volume = (len(i) + k) * math.log(2 * math.pi) - np.log(curvatures).sum() - k * math.log(n)
    return float(prior - n * np.log(fitted).sum() / 2 + volume / 2)
