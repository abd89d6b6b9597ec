"""The first step of a fit with persons or weights: a cap on a person's weight, and a divisor.

The noise must hide the heaviest person, so weights are cut at a cap and divided by it. A person's
weight is their number of rows if no weights are given.
"""

import math
from dataclasses import replace

import numpy as np

from skdppca._analysis.shortfalls import Code
from skdppca._mechanisms.common.quantiles import Prior, median_length, upper_quantiles
from skdppca._mechanisms.common.samples import side_sample
from skdppca._results import Layout, Outcome
from skdppca._statistics import transforms
from skdppca._statistics.exact import largest_value, weight_sums
from skdppca._statistics.means import mean_in_box, mean_in_orthant, total_weight
from skdppca._tables import Rows, Weighing
from skdppca.privacy import Budget, Noisy

_MEDIAN_SHARE = 0.08  # the median weight, which gives their scale
_CAP_SHARE = 0.08  # the cap, a high quantile
_TOTAL_SHARE = 0.015  # the sum of the capped weights, which divides every mean
_EXCESS_SHARE = 0.035  # how much the cap took away
_LADDER_SHARE = 0.025  # whether a lower cap would be better

_ROOT = 3  # cube roots bring the sum of any finite weights within the range of a search
_ABOVE_MEDIAN: Prior = {-3: 0, -1: 0.06, 0: 0.25, 1: 0.5, 3.5: 0.85, 8: 0.97, 60: 1}
_ABOVE_ONE_ROW: Prior = {-0.1: 0, 1: 0.25, 3: 0.65, 6: 0.92, 12: 0.995, 40: 1}
_CAP_OCTAVES = 0.05  # a cap that is too high adds as much noise, so find it closely
_CAP_MARGIN = 1.02  # so that a tie at the cap is not trimmed
_CAPPED_BY_WEIGHT = 30  # times sqrt(d) / mu persons are capped; few, as weights are meant to matter
_MOST_CAPPED_BY_WEIGHT = 0.05  # and at most this share of them
_CAPPED_BY_ROWS = 100  # times d / mu persons are capped; many, as extra rows seldom matter
_MUCH_EXCESS = 0.3  # warn if the cap takes this share of the weight that it keeps
_MUCH_LOWERED = 1.0  # or if a lower cap takes this share more
_MANY_EXCESS_ROWS = 0.9  # or this share, if it is a cap on rows
_EXCESS_Z = 3  # and that is this many standard deviations of the noise
_LEAST_EXCESS_CLIP = 4  # caps
_LADDER = np.exp2(np.arange(-8, 1) / 2)  # the lower caps that are tried, as shares of the first
_CORRELATION_NOISE = 2  # times d / (mu n), roughly
_CORRELATION_BIAS = 0.4  # times the share of the weight that a lower cap moves, roughly
_NEGLIGIBLE_NOISE = 0.025  # in a correlation; no lower cap is tried below it
_WORTH_TRIMMING = 1.25  # a lower cap must raise the sum of the weights by this factor
_BELOW_EVERY_WEIGHT = -2000.0  # in log2


def weigh(rows: Rows, layout: Layout, budget: Budget) -> Outcome:
    """The rows with their weights capped and their divisor known."""
    if rows.plain:
        return Outcome(rows)
    if budget.exact:
        return Outcome(_uncapped(rows, budget))
    if not layout.weighted:
        log_cap = _log_cap_on_rows(rows, budget)
        capped = rows.capped(log_cap)
        # With a cap of one row, every person has weight 1.
        capped = _with_total(capped, 1.0, budget) if log_cap > 0 else rows
        excess, std = _excess(capped, budget)
        return Outcome(capped, Code.ROWS_CAPPED.when(excess > _MANY_EXCESS_ROWS + 2 * std))

    log_cap, positive_share, found = _log_cap_on_weights(rows, budget)
    capped = _with_total(rows.capped(log_cap), positive_share, budget)
    if not found:
        return Outcome(capped, Code.WEIGHT_SCALE_NOT_FOUND.when(True))
    excess, std = _excess(capped, budget)
    trimmed = max(excess - std, 0.0) * capped.weight  # in caps
    lower, more = _octaves_to_trim(capped, budget)
    kept = max(capped.weight - more, 1.0)
    if lower:
        capped = _with_total(capped.capped(-lower), positive_share, budget)
    # The weight that was taken is a sample of its own, of about as many persons as it has caps.
    trimmed += more
    error = math.sqrt(trimmed * min(trimmed / kept, 1.0)) / (kept + trimmed)
    capped = capped.weighed(replace(capped.weighing, trimming_error=error))
    much = excess >= _EXCESS_Z * std or more > _MUCH_LOWERED * kept
    return Outcome(capped, Code.WEIGHTS_TRIMMED.when(much))


def _with_total(rows: Rows, positive_share: float, budget: Budget) -> Rows:
    """Release the sum of the weights. About this share of the persons have any."""
    (total,), std = budget.part(_TOTAL_SHARE).release("total weight", total_weight(rows))
    total = min(max(float(total), std, 1.0), rows.n)
    mean = total / rows.n
    return rows.weighed(Weighing(mean, std / total, min(mean / positive_share, 1.0)))


def _log_cap_on_rows(rows: Rows, budget: Budget) -> float:
    row_counts = transforms.exponentials(side_sample(rows.log_weights(), budget))
    tail = _CAPPED_BY_ROWS * rows.d / (budget.mu * rows.n)
    return _log_quantile(row_counts, tail, _ABOVE_ONE_ROW, budget)


def _log_cap_on_weights(rows: Rows, budget: Budget) -> tuple[float, float, bool]:
    """The log2 of the cap, the share of persons with any weight, and whether they were found."""
    logs = rows.log_weights()
    roots = transforms.exponentials(transforms.rescaled(logs, scale=_ROOT))
    median = median_length("typical weight", roots, budget.part(_MEDIAN_SHARE), octaves=0.25)
    if not median.found:
        return _BELOW_EVERY_WEIGHT, 1.0, False
    log_median, positive_share = _ROOT * math.log2(median.length), median.nonzero_share
    relative = transforms.exponentials(transforms.rescaled(logs, log_median))
    tail = _CAPPED_BY_WEIGHT * math.sqrt(rows.d) / (budget.mu * rows.n)
    tail = min(tail, _MOST_CAPPED_BY_WEIGHT * positive_share)
    log_ratio = _log_quantile(relative, tail, _ABOVE_MEDIAN, budget, positive_share / 2)
    return log_median + log_ratio + math.log2(_CAP_MARGIN), positive_share, True


def _log_quantile(
    weights: Rows, tail: float, prior: Prior, budget: Budget, most_tail: float = 0.5
) -> float:
    part, one = budget.part(_CAP_SHARE), np.ones(1)
    caps = upper_quantiles("weight cap", weights, part, one, tail, prior, most_tail, _CAP_OCTAVES)
    return math.log2(caps[0])


def _excess(capped: Rows, budget: Budget) -> Noisy:
    """The weight above the cap, over the weight that is kept."""
    part = budget.part(_EXCESS_SHARE)
    # As much of one person's excess as still lets _MUCH_EXCESS stand clear of the noise.
    most = max(_MUCH_EXCESS * capped.weight * part.mu / _EXCESS_Z, _LEAST_EXCESS_CLIP)
    over_the_cap = transforms.rescaled(transforms.exponentials(capped.log_weights()), 1.0)
    excess = mean_in_box(over_the_cap.weighed(capped.weighing), 0, most)
    (estimate,), std = part.release("trimmed weight", excess)
    return Noisy(estimate, std)


def _octaves_to_trim(capped: Rows, budget: Budget) -> tuple[float, float]:
    """How far to lower the cap, to trade noise for bias, and how much weight that takes away."""
    noise = _CORRELATION_NOISE * capped.d / budget.mu
    if noise / capped.weight < _NEGLIGIBLE_NOISE:
        return 0.0, 0.0
    weights = transforms.exponentials(capped.log_weights())
    rungs = transforms.interpolated(weights, np.append(0.0, _LADDER)).columns(slice(1, None))
    shares, std = budget.part(_LADDER_SHARE).release("weight ladder", mean_in_orthant(rungs, 1, 1))
    # Row i is the weight that each rung keeps under cap i.
    kept = np.minimum(_LADDER, _LADDER[:, None]) * np.where(shares > std, shares * capped.n, 0.0)
    if not kept.any():
        return 0.0, 0.0
    totals, spread = kept.sum(axis=1) / _LADDER, kept / kept.sum(axis=1, keepdims=True)
    moved = np.abs(spread - spread[-1]).sum(axis=1) / 2
    best = int(np.hypot(noise / totals, _CORRELATION_BIAS * moved).argmin())
    if totals[best] < _WORTH_TRIMMING * totals[-1]:
        return 0.0, 0.0
    return -math.log2(_LADDER[best]), capped.weight * (1 - kept[best].sum() / kept[-1].sum())


def _uncapped(rows: Rows, budget: Budget) -> Rows:
    logs = rows.log_weights()
    largest = float(budget.gaussian("weight cap", largest_value(logs)))
    if largest == -math.inf:
        raise ValueError("The weights are all 0, so there is no row to fit.")
    (positive,) = budget.gaussian("total weight", total_weight(transforms.above(logs, 0, -np.inf)))
    capped = rows.capped(largest)
    total, squares = budget.gaussian("total weight", weight_sums(capped))
    return capped.weighed(Weighing(total / rows.n, 0.0, total / positive, 0.0, total**2 / squares))
