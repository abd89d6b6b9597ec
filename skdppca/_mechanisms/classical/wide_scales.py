"""The centre and the scales of a wide table, by zooming in, with no search for each column."""

import math
from typing import NamedTuple

import numpy as np

from skdppca._mechanisms.common.clips import EXACT_ROOM, Tradeoff, private_clip
from skdppca._mechanisms.common.quantiles import ANYWHERE, NEAR, rough_lengths
from skdppca._statistics.counts import LengthCounts
from skdppca._statistics.exact import largest_value
from skdppca._statistics.offsets import Affine, mean_of_offsets, mean_of_squares, squared_lengths
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget

# All of these bear on accuracy only.
_SEARCH_SHARE, _CLIP_SHARE = 0.05, 0.05
# A step toward the rows. Its radius is in typical lengths, and the others in their squares.
_MOST_STEPS, _STEP_SHARE, _STEP_RADIUS = 8, 0.45, 1.5
_NEGLIGIBLE, _STILL_FAR = 3e-5, 0.25
# A round for the scales. A variance below this many deviations of its noise is taken to be that.
_ZOOM_SHARES, _ZOOM_MEAN_SHARE, _FLOOR = (0.12, 0.15, 0.3, 1.0), 0.3, 2.5
_TRADEOFF = Tradeoff(bias=0.4, free=1.0)


class WideFrame(NamedTuple):
    """An affine map, the typical length that it gives a row, and what remains in doubt."""

    affine: Affine
    length: float
    settled: bool
    doubt: Array | float = 0.0  # the deviation of the noise left in each entry of the centre
    scaled: Array | None = None  # whether each column's variance stood clear of the noise


def typical_length(
    sample: Rows, affine: Affine, budget: Budget, guess: float | None
) -> tuple[float, bool]:
    lengths = squared_lengths(sample, affine).map(np.sqrt, 1)
    if budget.exact:  # Nothing is clipped then.
        return float(budget.gaussian("length", largest_value(lengths))) or 1.0, True
    part, prior = budget.part(_SEARCH_SHARE), ANYWHERE if guess is None else NEAR
    typical = rough_lengths("length", LengthCounts(lengths), part, guess or 1.0, prior)
    return typical.length, bool(typical.found[0])


def about(affine: Affine, sample: Rows, budget: Budget) -> WideFrame:
    """A frame with this centre, in units of a typical row's length."""
    length, found = typical_length(sample, affine, budget, None)
    return WideFrame(Affine(affine.centre, affine.factors / length, affine.bounds), 1.0, found)


def centred(rows: Rows, sample: Rows, start: Affine, budget: Budget) -> WideFrame:
    """Step by clipped means until the centre is among the rows."""
    affine, _, found, *_ = about(start, sample, budget)
    for _ in range(_MOST_STEPS):
        part = budget.part(
            _STEP_SHARE, enough=2 * _STEP_RADIUS * math.sqrt(rows.d / _NEGLIGIBLE) / rows.weight
        )
        affine, step, noise, doubt = _stepped(rows, affine, _STEP_RADIUS, part)
        length, _ = typical_length(sample, affine, budget, 1.0)
        affine = Affine(affine.centre, affine.factors / length, affine.bounds)
        # A clipped step falls short of the mean, so a long one must be followed by another.
        if step < _STILL_FAR * length**2 + 2 * noise and noise < _STILL_FAR * length**2:
            return WideFrame(affine, 1.0, found, doubt)
    return WideFrame(affine, 1.0, False)


def standardized(rows: Rows, sample: Rows, frame: WideFrame, budget: Budget) -> WideFrame:
    """Divide by each column's released deviation, or its noise, and look again."""
    affine, d, clear = frame.affine, rows.d, np.ones(rows.d, dtype=bool)
    length = 1.0
    for share in _ZOOM_SHARES:
        part = budget.part(share)
        affine, *_, doubt = _stepped(
            rows, affine, _STEP_RADIUS * length, part.part(_ZOOM_MEAN_SHARE)
        )
        norms = squared_lengths(sample, affine, 4).map(np.sqrt, 1)
        guess, noise = 4 * length**2 / d**0.25, math.sqrt(2 * d) / (rows.weight * part.mu)
        radius, kept = private_clip(
            "variances clip",
            norms,
            part.part(_CLIP_SHARE),
            guess,
            noise,
            rows.weight,
            _TRADEOFF,
        )
        squares = mean_of_squares(rows, affine, radius)
        floor, noisy = _FLOOR * part.noise_scale(squares), part.gaussian("variances", squares)
        clear = noisy > floor
        variances = np.where(clear, noisy / kept, floor or 1.0)
        affine, length = (
            Affine(affine.centre, affine.factors / np.sqrt(variances), affine.bounds),
            math.sqrt(max(clear.sum(), 1)),
        )
        length, _ = typical_length(sample, affine, budget, length) if share < 1 else (length, True)
    return WideFrame(affine, length, frame.settled, doubt, clear)


def _stepped(
    rows: Rows, affine: Affine, radius: float, budget: Budget
) -> tuple[Affine, float, float, Array]:
    """The map after one step, the step's squared length, that of its noise, and the new doubt."""
    mean = mean_of_offsets(rows, affine, radius * (EXACT_ROOM if budget.exact else 1))
    noise, step = budget.noise_scale(mean), budget.gaussian("centre", mean)
    square = float(step @ step)
    # Most columns of a sparse table have a mean that is lost in the noise, and are best left alone.
    signal = np.maximum(step**2 - noise**2, max(square / rows.d - noise**2, 0.0))
    trust = signal / (signal + noise**2) if noise else 1.0
    return (
        Affine(affine.centre + step * trust / affine.factors, affine.factors, affine.bounds),
        square,
        rows.d * noise**2,
        noise * np.sqrt(trust) / affine.factors,
    )
