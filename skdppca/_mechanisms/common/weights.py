"""The first step of a fit with persons or weights: a cap on a unit's weight, and a divisor."""

import math

import numpy as np

from skdppca._mechanisms.common.quantiles import (
    Prior,
    search_sample,
    typical_lengths,
    upper_lengths,
)
from skdppca._records import Layout, Outcome
from skdppca._statistics.bounds import Orthant, bounded_sum
from skdppca._statistics.counts import LengthCounts
from skdppca._statistics.exact import largest_value, weight_sums
from skdppca._statistics.means import mean_in_box, total_weight
from skdppca._support.typing import Array
from skdppca._tables import Rows, Weighing
from skdppca.privacy import Budget

# All of these bear on accuracy only.
_MEDIAN_SHARE, _CAP_SHARE, _EXCESS_SHARE, _TOTAL_SHARE = 0.08, 0.08, 0.02, 0.015
# Roots of this degree bring the sum of any finite weights within the range of a search.
_ROOT = 3
# Octaves from the median weight, and from one row, to the cap.
_ABOVE_MEDIAN: Prior = {-3: 0, -1: 0.06, 0: 0.25, 1: 0.5, 3.5: 0.85, 8: 0.97, 60: 1}
_ABOVE_ONE_ROW: Prior = {-0.1: 0, 1: 0.25, 3: 0.65, 6: 0.92, 12: 0.995, 40: 1}
_CAP_OCTAVES, _CAP_ROOM = 0.05, 1.02
# Survey weights are there to matter: cap this many times sqrt(d) / mu units, or this share.
_CAPPED_BY_WEIGHT, _MOST_CAPPED_BY_WEIGHT = 30, 0.05
# A person's number of rows seldom matters: cap this many times d / mu persons, up to half.
_CAPPED_BY_ROWS = 100
# Warn if the cap takes this share of the kept weight, by this many deviations of the noise.
_MUCH_EXCESS, _CLEAR, _LEAST_EXCESS_CLIP = 0.3, 4, 4
# A lower cap trades noise, about _NOISE d / (mu weight) in a correlation, for a bias of about _BIAS
# times the share of the weight that it moves. Below _LITTLE_NOISE that is not worth a release.
_NOISE, _BIAS, _LITTLE_NOISE, _LADDER_SHARE = 2, 0.4, 0.025, 0.025
_WORTH_TRIMMING = 1.25  # times the weight
_LADDER = np.exp2(-np.arange(9) / 2)
_BELOW_EVERY_WEIGHT = -2000.0


def weigh(rows: Rows, layout: Layout, budget: Budget) -> Outcome:
    """The rows with their weights capped and their divisor known."""
    if rows.plain:
        return Outcome(rows)
    if budget.exact:
        return Outcome(_uncapped(rows, budget))
    if not layout.weighted:
        log_cap = _log_cap_on_rows(rows, budget)
        # With a cap of one row, every person has weight 1.
        return Outcome(rows if log_cap <= 0 else _with_total(rows.capped(log_cap), 1.0, budget))

    log_cap, members, found = _log_cap_on_weights(rows, budget)
    capped = _with_total(rows.capped(log_cap), members, budget)
    passed = {
        "The private search for the scale of the weights failed, so all positive weights count "
        "alike. Use more rows with a weight above 0, or a larger eps.": found,
        "Much of the weight belongs to a few people, and it had to be trimmed, so the result "
        "leans toward the unweighted one. Use more rows or a larger eps.": (
            not found or _little_is_trimmed(capped, budget)
        ),
    }
    if found and (lower := _octaves_to_trim(capped, budget)):
        capped = _with_total(capped.capped(-lower), members, budget)
    return Outcome.checked(capped, passed)


def _with_total(rows: Rows, members: float, budget: Budget) -> Rows:
    """Release the sum of the weights. About a share `members` of the units have any."""
    total, part = total_weight(rows), budget.part(_TOTAL_SHARE)
    noise = part.noise_scale(total)
    weight = min(max(float(part.gaussian("total weight", total)[0]), noise, 1.0), rows.n)
    mean_weight = weight / rows.n
    return rows.weighed(Weighing(mean_weight, noise / weight, min(mean_weight / members, 1.0)))


def _log_cap_on_rows(rows: Rows, budget: Budget) -> float:
    counts = LengthCounts(search_sample(rows.log_weights(), budget).map(np.exp2, 1))
    tail = _CAPPED_BY_ROWS * rows.d / (budget.mu * rows.n)
    return _log_quantile(counts, tail, _ABOVE_ONE_ROW, budget)


def _log_cap_on_weights(rows: Rows, budget: Budget) -> tuple[float, float, bool]:
    """The log of the cap, the share of units with any weight, and whether they were found."""
    logs = rows.log_weights()
    roots = LengthCounts(logs.map(lambda values: np.exp2(values / _ROOT), 1))
    median = typical_lengths("typical weight", roots, budget.part(_MEDIAN_SHARE))
    if not median.found[0]:
        return _BELOW_EVERY_WEIGHT, 1.0, False
    log_median, members = _ROOT * math.log2(median.length), float(median.nonzero_shares[0])
    counts = LengthCounts(logs.map(lambda values: np.exp2(values - log_median), 1))
    tail = _CAPPED_BY_WEIGHT * math.sqrt(rows.d) / (budget.mu * rows.n)
    tail = min(tail, _MOST_CAPPED_BY_WEIGHT * members)
    log_ratio = _log_quantile(counts, tail, _ABOVE_MEDIAN, budget, members / 2)
    return log_median + log_ratio + math.log2(_CAP_ROOM), members, True


def _log_quantile(
    counts: LengthCounts, tail: float, prior: Prior, budget: Budget, most_tail: float = 0.5
) -> float:
    part, one = budget.part(_CAP_SHARE), np.ones(1)
    caps = upper_lengths(
        "weight cap", counts, part, one, tail, prior, most_tail=most_tail, octaves=_CAP_OCTAVES
    )
    return math.log2(caps[0])


def _little_is_trimmed(capped: Rows, budget: Budget) -> bool:
    part = budget.part(_EXCESS_SHARE)
    # In caps: as much of one unit's excess as still lets _MUCH_EXCESS stand clear of the noise.
    most = max(_MUCH_EXCESS * capped.weight * part.mu / _CLEAR, _LEAST_EXCESS_CLIP)
    excess = mean_in_box(capped.log_weights().map(lambda logs: np.exp2(logs) - 1, 1), 0, most)
    noise = part.noise_scale(excess)
    return bool(part.gaussian("trimmed weight", excess)[0] < _CLEAR * noise)


def _octaves_to_trim(capped: Rows, budget: Budget) -> float:
    """How far to lower the cap, from a noisy histogram of the weights on a ladder below it."""
    noise = _NOISE * capped.d / budget.mu
    if noise / capped.weight < _LITTLE_NOISE:
        return 0.0

    def on_ladder(logs: Array) -> Array:
        rungs = np.eye(len(_LADDER) + 1)[:-1]
        knots = np.append(_LADDER, 0.0)[::-1]
        return np.column_stack([np.interp(np.exp2(logs[:, 0]), knots, y[::-1]) for y in rungs])

    counts = bounded_sum(capped.log_weights().map(on_ladder, len(_LADDER)), Orthant(1.0, 1.0))
    part = budget.part(_LADDER_SHARE)
    floor, noisy = part.noise_scale(counts), part.gaussian("weight ladder", counts)
    kept = np.minimum(_LADDER, _LADDER[:, None]) * np.where(noisy > floor, noisy, 0.0)
    if not kept.any():
        return 0.0
    shares = kept / kept.sum(axis=1, keepdims=True)
    moved, masses = np.abs(shares - shares[0]).sum(axis=1) / 2, kept.sum(axis=1) / _LADDER
    best = int(np.hypot(noise / masses, _BIAS * moved).argmin())
    return -math.log2(_LADDER[best]) if masses[best] > _WORTH_TRIMMING * masses[0] else 0.0


def _uncapped(rows: Rows, budget: Budget) -> Rows:
    logs = rows.log_weights()
    largest = float(budget.gaussian("weight cap", largest_value(logs)))
    if largest == -math.inf:
        raise ValueError("The weights are all 0, so there is no row to fit.")
    positive = logs.where(lambda values: values[:, 0] > -np.inf)
    members = budget.gaussian("total weight", total_weight(positive))
    capped = rows.capped(largest)
    weight, squares = budget.gaussian("total weight", weight_sums(capped))
    return capped.weighed(Weighing(weight / rows.n, 0.0, weight / members[0], weight**2 / squares))
