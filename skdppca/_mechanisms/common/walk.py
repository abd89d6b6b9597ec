"""A centre for a table that cannot afford to describe each column.

Clipped means of whole rows walk toward the rows, as in CoinPress (Biswas et al. 2020). Each step
gains about a digit. The noise is alike in all columns, which all get one scale: the length of a
typical row.
"""

import math
from dataclasses import replace

import numpy as np

from skdppca._analysis.columns import Columns
from skdppca._analysis.known import Known
from skdppca._mechanisms.common.clips import EXACT_MARGIN, typical_length
from skdppca._statistics import transforms
from skdppca._statistics.exact import largest_value
from skdppca._statistics.offsets import Affine, mean_of_offsets, squared_lengths
from skdppca._tables import Rows
from skdppca.privacy import Budget

# Each is a share of what is left when its step starts.
_FIRST_LENGTH_SHARE = 0.35  # at most, for the rows' typical length in unknown units
LENGTH_SHARE = 0.05  # each later one
_STEP_SHARE = 0.45
AGAIN_SHARE = 0.3  # the most of a whole fit's, if its first try has not reached the rows

_MOST_STEPS = 8
_STEP_RADIUS = 1.2  # typical lengths
_NEGLIGIBLE = 0.005  # typical lengths: no step needs less noise
_HOPELESS_NOISE = 0.7  # radii: take no step that is noisier
_AMONG = 0.25  # typical lengths: a start with less noise needs no step
_SHORT = 0.5  # typical lengths: stop after a step this short, as only a clipped one falls short


def walked(
    rows: Rows, sample: Rows, known: Known, scales: Columns, budget: Budget, error: float = math.inf
) -> tuple[Columns, bool]:
    """Step until the centre is among the rows, and say whether it got there.

    `error` is the length of the noise in the centre that `scales` starts from.
    """
    scales, found = per_typical_length(sample, known, scales, budget.part(_FIRST_LENGTH_SHARE))
    if found and error < _AMONG * scales.scale[0]:
        return replace(scales, centre_std=np.full(rows.d, error / math.sqrt(rows.d))), True
    enough = 2 * _STEP_RADIUS * math.sqrt(rows.d) / (_NEGLIGIBLE * rows.weight)
    distance = scales.scale[0] * found  # as measured before the next step, or 0
    for _ in range(_MOST_STEPS):
        part = budget.part(_STEP_SHARE, enough=enough)
        if 2 * math.sqrt(rows.d) / (rows.weight * part.mu) > _HOPELESS_NOISE:
            break
        moved, step, noise = stepped(rows, known, scales, part)
        scales, is_shown = per_typical_length(sample, known, moved, budget.part(LENGTH_SHARE), 1.0)
        # A step is short only beside a measured distance, as an older one may be far too long.
        before, distance = distance, scales.scale[0] * is_shown
        short = _SHORT * (distance or before) / moved.scale[0]
        # No distance can fall by more than the step, though a histogram may see only tied rows.
        scales = replace(scales, scale=np.maximum(scales.scale, moved.scale * (1 - step)))
        if step**2 < short**2 + 2 * noise**2 and noise < short:
            return scales, found
    return scales, False


def affine_of(scales: Columns, known: Known) -> Affine:
    bounds = known.bounds if np.isfinite(known.bounds).any() else None
    return Affine(scales.centre, 1 / scales.scale, bounds)


def per_typical_length(
    sample: Rows, known: Known, scales: Columns, budget: Budget, guess: float | None = None
) -> tuple[Columns, bool]:
    """All scales times the typical length of a row, and whether that was found."""
    lengths = transforms.powers(squared_lengths(sample, affine_of(scales, known)), 0.5)
    if budget.exact:  # Nothing may be clipped then.
        length, found = float(budget.gaussian("length", largest_value(lengths))) or 1.0, True
    else:
        length, found = typical_length("length", lengths, budget, guess)
    return replace(scales, scale=scales.scale * length), found


def stepped(
    rows: Rows, known: Known, scales: Columns, budget: Budget, radius: float = _STEP_RADIUS
) -> tuple[Columns, float, float]:
    """The centre after one step, and the lengths of that step and of its noise."""
    radius *= EXACT_MARGIN if budget.exact else 1
    step, std = budget.release("centre", mean_of_offsets(rows, affine_of(scales, known), radius))
    # Most columns of a sparse table have a mean that is lost in the noise, and are best left alone.
    signal = np.maximum(step**2 - std**2, max(np.mean(step**2) - std**2, 0.0))
    trust = signal / (signal + std**2) if std else 1.0
    to_cells = scales.scale / scales.observed
    moved = replace(
        scales,
        centre=scales.centre + step * trust * to_cells,
        centre_std=std * np.sqrt(trust) * to_cells,
    )
    return moved, float(np.linalg.norm(step)), std * math.sqrt(rows.d)
