"""The first step of a fit with persons or weights: a cap on a person's weight, and a divisor.

The noise must hide the heaviest person, so weights are cut at a cap and divided by it. A person's
weight is their number of rows if no weights are given.
"""

import math
from dataclasses import replace

import numpy as np

from skdppca._analysis.shortfalls import Code
from skdppca._analysis.sizes import Sizes
from skdppca._analysis.thresholds import CLEAR_Z
from skdppca._mechanisms.common.clips import WIDE, length_sizes, private_sizes
from skdppca._results import Layout, Outcome
from skdppca._statistics import transforms
from skdppca._statistics.exact import largest_value, plain_mean, weight_sums
from skdppca._statistics.means import mean_in_box, total_weight
from skdppca._tables import Rows, Weighing
from skdppca.privacy import Budget, Noisy

# The budget, in the order of the steps. Each is a share of what is left when its step starts.
_SCALE_SHARE = 0.08  # the most for the weights' scale
_CAP_SHARE = 0.06  # their histogram, which gives the cap
_TOTAL_SHARE = 0.015  # the sum of the capped weights, which divides every mean
_EXCESS_SHARE = 0.035  # how much the cap took away

_ROOT = 3  # cube roots bring the sum of any finite weights within the range of a histogram
_NOISE = 2  # times d / (mu n), roughly: that of a correlation
# Its bias, over the share of the weight that the cap moves. Extra rows seldom matter.
_BIAS_BY_WEIGHT, _BIAS_BY_ROWS = 0.4, 0.15
_MUCH_EXCESS = 0.3  # of the weight that the cap keeps: this much of a few persons' must show
_TOO_MUCH_MOVED = 0.3  # warn if it moves this share of the weight to other persons
_USUAL_EXCESS = 4  # caps: in a long tail, most of what is taken is of persons who lose this much
_LEAST_EXCESS_CLIP = 4  # caps
_BELOW_EVERY_WEIGHT = -2000.0  # in log2


def weigh(rows: Rows, layout: Layout, budget: Budget) -> Outcome:
    """The rows with their weights capped and their divisor known."""
    if rows.plain:
        return Outcome(rows)
    if budget.exact:
        return Outcome(_uncapped(rows, budget))
    logs, log_unit, positive_share = rows.log_weights(), 0.0, 1.0
    if layout.weighted:
        roots = transforms.exponentials(transforms.rescaled(logs, scale=_ROOT))
        rough = length_sizes("typical weight", roots, budget.part(_SCALE_SHARE), None)
        if not rough.is_measured:
            alike = _with_total(rows.capped(_BELOW_EVERY_WEIGHT), 1.0, budget)
            alike = alike.weighed(replace(alike.weighing, effective_persons=alike.weight))
            return Outcome(alike, Code.WEIGHT_SCALE_NOT_FOUND.when(True))
        log_unit, positive_share = _ROOT * math.log2(rough.quantile(0.5)), rough.shares.sum()
    # Half octaves of the squares are quarter octaves. A cap that is too high adds as much noise.
    squares = transforms.exponentials(transforms.rescaled(logs, log_unit, 0.5))
    part = budget.part(_CAP_SHARE)
    (sizes,) = private_sizes("weight cap", squares, part, 1.0, bins=WIDE, power=0.5)
    sizes = sizes.sure  # A cap at a false bin would leave next to no weight.
    bias = _BIAS_BY_WEIGHT if layout.weighted else _BIAS_BY_ROWS
    cap, moved = _best_cap(sizes, _NOISE * rows.d / (budget.mu * rows.n), bias)
    capped = rows.capped(log_unit + math.log2(cap))
    if layout.weighted or cap > 1:  # Otherwise every person has a weight of 1.
        capped = _with_total(capped, positive_share, budget)
    effective = (
        rows.n * sizes.clipped_mean(cap) ** 2 / (sizes.values.clip(0, cap) ** 2 @ sizes.shares)
    )
    effective = float(np.clip(effective * positive_share / sizes.shares.sum(), 1, rows.n))
    capped = capped.weighed(replace(capped.weighing, effective_persons=effective))
    excess, std = _excess(capped, budget)
    seen = sizes.mean / sizes.clipped_mean(cap) - 1  # the excess that the histogram showed
    # What it missed belongs to a few persons, unless that is just the thin end of what it showed.
    is_much = moved > _TOO_MUCH_MOVED or excess - seen > max(CLEAR_Z * std, seen / 2)
    if not layout.weighted:
        return Outcome(capped, Code.ROWS_CAPPED.when(is_much))
    # The weight that was taken is a sample of its own, of few persons, and has its own error.
    trimmed = max(excess - std, 0.0)
    error = math.sqrt(_USUAL_EXCESS * trimmed / capped.weight) / (1 + trimmed)
    capped = capped.weighed(replace(capped.weighing, trimming_error=error))
    return Outcome(capped, Code.WEIGHTS_TRIMMED.when(is_much))


def _best_cap(sizes: Sizes, noise: float, bias: float) -> tuple[float, float]:
    """With the share of the weight that it moves, as capping all alike would change nothing."""
    caps = sizes.values[:, None]
    kept = np.minimum(sizes.values, caps) * sizes.shares
    spread = kept / kept.sum(axis=1, keepdims=True)
    moved = np.abs(spread - spread[-1]).sum(axis=1) / 2
    best = np.hypot(noise * sizes.values / kept.sum(axis=1), bias * moved).argmin()
    return float(sizes.values[best]), float(moved[best])


def _with_total(rows: Rows, positive_share: float, budget: Budget) -> Rows:
    """Release the sum of the weights. About this share of the persons have any."""
    (total,), std = budget.part(_TOTAL_SHARE).release("total weight", total_weight(rows))
    total = min(max(float(total), std, 1.0), rows.n)
    mean = total / rows.n
    return rows.weighed(Weighing(mean, std / total, min(mean / min(positive_share, 1.0), 1.0)))


def _excess(capped: Rows, budget: Budget) -> Noisy:
    """The weight above the cap, over the weight that is kept."""
    part = budget.part(_EXCESS_SHARE)
    # As much of one person's excess as still lets _MUCH_EXCESS stand clear of the noise.
    most = max(_MUCH_EXCESS * capped.weight * part.mu / CLEAR_Z, _LEAST_EXCESS_CLIP)
    over_the_cap = transforms.rescaled(transforms.exponentials(capped.log_weights()), 1.0)
    excess = mean_in_box(over_the_cap.weighed(capped.weighing), 0, most)
    (estimate,), std = part.release("trimmed weight", excess)
    return Noisy(estimate, std)


def _uncapped(rows: Rows, budget: Budget) -> Rows:
    logs = rows.log_weights()
    largest = float(budget.gaussian("weight cap", largest_value(logs)))
    if largest == -math.inf:
        raise ValueError("The weights are all 0, so there is no row to fit.")
    (positive,) = budget.gaussian("total weight", total_weight(transforms.above(logs, 0, -np.inf)))
    capped = rows.capped(largest)
    total, squares = budget.gaussian("total weight", weight_sums(capped))
    by_person = transforms.exponentials(transforms.rescaled(logs, largest, 0.5))
    (mean_square,) = budget.gaussian("total weight", plain_mean(by_person))
    effective = total**2 / squares, total**2 / (rows.n * mean_square)
    return capped.weighed(Weighing(total / rows.n, 0.0, total / positive, 0.0, *effective))
