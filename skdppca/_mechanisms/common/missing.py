"""How often each cell, and each two cells, of a row are there."""

import math

import numpy as np

from skdppca._mechanisms.common.clips import Tradeoff, private_clip
from skdppca._statistics.means import mean_in_box
from skdppca._statistics.moments import person_norms, second_moment
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget

# All of these bear on accuracy only.
_COUNT_SHARE, _COUNT_ENOUGH, _CLEAR = 0.01, 1000, 3.5
_COLUMNS_SHARE, _PAIRS_SHARE, _CLIP_SHARE = 0.025, 0.045, 0.15
_SOME_GAPS, _LEAST_SEEN = 1.5, 0.02  # in deviations of the noise, and as a share of the rows
_TRADEOFF = Tradeoff(bias=3.0, free=1.0)


def private_seen(rows: Rows, budget: Budget) -> Array:
    """The share of the rows in which each column is observed: 1, unless gaps clearly show."""
    gaps = rows.gaps()
    incomplete = mean_in_box(gaps.map(lambda values: values.max(axis=1, keepdims=True), 1), 0, 1)
    part = budget.part(_COUNT_SHARE, enough=_COUNT_ENOUGH / rows.weight)
    noise, share = part.noise_scale(incomplete), part.gaussian("incomplete rows", incomplete)[0]
    if share <= _CLEAR * noise:
        return np.ones(rows.d)
    missing, part = mean_in_box(gaps, 0, 1), budget.part(_COLUMNS_SHARE)
    noise, noisy = part.noise_scale(missing), part.gaussian("gaps", missing)
    seen = 1 - np.where(noisy > _SOME_GAPS * noise, np.minimum(noisy, share + noise), 0.0)
    return np.maximum(seen, _floor(noise))


def private_seen_together(rows: Rows, sample: Rows, seen: Array, budget: Budget) -> Array:
    """The share in which both of two columns are. Surveys miss cells in blocks."""
    partial, noise = seen < 1, 0.0
    both_missing = np.diag(1 - seen)
    if (count := int(partial.sum())) > 1:
        budget, level = budget.part(_PAIRS_SHARE), float(count)
        if not budget.exact:
            norms, part = person_norms(sample.gaps().columns(partial)), budget.part(_CLIP_SHARE)
            noise = count / (rows.weight * budget.mu)
            clip = private_clip("gaps clip", norms, part, count / 2, noise, rows.weight, _TRADEOFF)
            level = min(clip.level, level)
        moment = second_moment(rows.gaps().columns(partial), level)
        noise = budget.noise_scale(moment) / math.sqrt(2)
        both_missing[np.ix_(partial, partial)] = budget.symmetric_gaussian("gaps in pairs", moment)
    most = np.minimum.outer(seen, seen)
    together = np.add.outer(seen, seen) - 1 + np.maximum(both_missing, 0)
    np.fill_diagonal(together, seen)
    return np.minimum(np.maximum(together, _floor(noise)), most)


def _floor(noise: float) -> float:
    return min(max(noise, _LEAST_SEEN), 1.0) if noise else 1e-12
