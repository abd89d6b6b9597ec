"""What a released matrix might have been with other noise. These draws hide nothing."""

import math
from collections.abc import Iterator

import numpy as np

from skdppca._results import Scatter
from skdppca._support.typing import Array

_DRAWS = (8, 200)  # the fewest and the most
_WORK = 1e8  # in all, where one draw takes the cube of the matrix's side
_HORN_Z = 2.5  # noise alone passes this in about 3% of fits, as the largest eigenvalue is skewed
_ROWS_PER_COLUMN = 20  # from here on, more rows only scale the sampling error down


def simulator() -> np.random.Generator:
    """With a fixed seed, so that a result does not vary between calls."""
    return np.random.Generator(np.random.PCG64(0))


def noise_draws(scatter: Scatter, most: int = _DRAWS[1]) -> Iterator[Array]:
    """On the diagonal, only as much counts as its scales' errors have let through."""
    d, rng = len(scatter.matrix), simulator()
    deviations = scatter.noise / 2 * np.sqrt(1.0 if scatter.spread is None else scatter.spread)
    let_through = np.ones(d)
    if scatter.scale_errors is not None and scatter.diagonal_noise is not None:
        errors = 2 * scatter.scale_errors * np.diag(scatter.matrix)
        np.divide(
            errors, scatter.diagonal_noise, out=let_through, where=errors < scatter.diagonal_noise
        )
    for _ in range(int(np.clip(_WORK / d**3, _DRAWS[0], most))):
        noise = rng.standard_normal((d, d)) * deviations
        noise = noise + noise.T
        noise = noise if scatter.gain is None else scatter.gain.T @ noise @ scatter.gain
        noise[np.diag_indices(d)] *= let_through
        yield noise


def parallel_rank(scatter: Scatter, owners: Array, n: float, together: Array | None) -> int:
    """Horn's (1965) count of the eigenvalues above those of independent columns, noise included.

    The matrix is standardized. The indicators of one category have one of the `owners`.
    """
    d, rng, is_free = len(owners), simulator(), np.not_equal.outer(owners, owners)
    null, drawn = scatter.matrix * ~is_free, int(min(max(n, 2), _ROWS_PER_COLUMN * d))
    values, vectors = np.linalg.eigh(null)
    root = vectors * np.sqrt(values.clip(0)) @ vectors.T
    factors = math.sqrt(drawn / n) / np.sqrt(1.0 if together is None else together.clip(1 / n))
    spectra = []
    for noise in noise_draws(scatter):
        chance = np.atleast_2d(np.corrcoef(rng.standard_normal((d, drawn)))) - np.eye(d)
        chance = root @ chance @ root * factors * is_free
        spectra.append(np.linalg.eigvalsh(null + chance + noise * (1 - np.eye(d)))[::-1])
    limits = np.mean(spectra, axis=0) + _HORN_Z * np.std(spectra, axis=0, ddof=1)
    is_above = np.linalg.eigvalsh(scatter.matrix)[::-1] > limits * (1 + 1e-9)
    return int(np.append(is_above, False).argmin())
