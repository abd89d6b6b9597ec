"""Exact Gaussian noise on arrays and on symmetric matrices.

Each entry is round((v + scale Z) / grid) grid, for a true Gaussian Z and a power-of-two grid that
depends on the scale alone. That is post-processing of the Gaussian mechanism over the real numbers,
so its mu is exact. It leaves no low bits that could tell of v (Mironov 2012), and cuts no tail.
"""

import math
from fractions import Fraction

import numpy as np

from skdppca._support.typing import Array
from skdppca.privacy._samplers.exact import Bracket, Draws, Normal
from skdppca.privacy._samplers.randomness import Randomness

# These bear on speed and accuracy only. A finer grid would need the slow path more often.
_GRID_BITS = 21
_DRAWS_AT_ONCE = 2**14


def add_noise(value: Array, scale: float, randomness: Randomness) -> Array:
    noisy = value.astype(np.float64, order="C")
    flat = noisy.reshape(-1)
    for start in range(0, len(flat) if scale else 0, _DRAWS_AT_ONCE):
        batch = slice(start, start + _DRAWS_AT_ONCE)
        flat[batch] = _rounded_sums(flat[batch], scale, randomness)
    return noisy


def add_symmetric_noise(matrix: Array, scale: float, randomness: Randomness) -> Array:
    """The Frobenius norm counts each entry above the diagonal twice: they get half the variance."""
    noisy, d = np.empty_like(matrix), len(matrix)
    np.fill_diagonal(noisy, add_noise(matrix.diagonal(), scale, randomness))
    height = max(_DRAWS_AT_ONCE // max(d, 1), 1)
    for top in range(0, d, height):
        band = slice(top, top + height)
        above = np.arange(d)[band, None] < np.arange(d)
        entries = add_noise(matrix[band][above], scale / math.sqrt(2), randomness)
        noisy[band][above] = noisy.T[band][above] = entries
    return noisy


def _rounded_sums(values: Array, scale: float, randomness: Randomness) -> Array:
    """Proof: v / grid splits exactly into a whole number and a fraction, and only the fraction
    meets the noise. That sum, in cells, is off by less than `stretch` times the draw's error. If
    this cannot reach the cell's edge, the cell is the true one. What follows is a function of the
    true sum's cell alone, as float64 addition rounds the exact sum of its terms.
    """
    grid = math.ldexp(1.0, max(math.frexp(scale)[1] - _GRID_BITS, -1074))
    stretch, draws = scale / grid, Draws(Normal(), len(values), randomness)
    with np.errstate(all="ignore"):
        fractions, wholes = np.modf(values / grid)
        sums = fractions + stretch * draws.estimate
        cells = np.rint(sums)
        sure = (np.abs(sums - cells) + stretch * draws.error < 0.5) & np.isfinite(wholes)
        # Adding zero turns -0.0, whose sign would tell which side it came from, into 0.0.
        noisy = (wholes + cells) * grid + 0.0
    if not sure.all():
        for index in np.flatnonzero(~sure & np.isfinite(values)).tolist():
            noisy[index] = _rounded_sum(values[index], scale, grid, draws.bracket(index))
    return noisy


def _rounded_sum(value: float, scale: float, grid: float, draw: Bracket) -> float:
    """The slow path, in rational arithmetic."""

    def cell(noise: Fraction) -> int:
        return round((Fraction(value) + Fraction(scale) * noise) / Fraction(grid))

    while cell(draw.low) != cell(draw.high):
        draw.halve()
    try:
        return float(cell(draw.low) * Fraction(grid))
    except OverflowError:
        return math.inf if cell(draw.low) > 0 else -math.inf
