"""The last step of a fit: checking the finished model against the rows.

Clipping cuts off tails and far groups, and the noise hides how much. So the rows are standardized
by the model, under which their squares should have a mean of 1, and two numbers are released:

- that mean under a far higher clip, which is the better sign in a long table;
- the share of the squares that are large, which shows in a short table too.

Each check is given the rows of `checked_sample`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from skdppca._analysis import covariance as analysis
from skdppca._analysis.scales import ColumnScales
from skdppca._results import Covariance
from skdppca._statistics import transforms
from skdppca._statistics.means import mean_in_box, mean_in_orthant
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget, Noisy

_SHARE = 0.03  # of the fit's budget, set aside at the start
SAMPLE_SHARE = 0.01  # in a long table, for a check of its sample before the main release
_FALLS_FROM = 3000  # mu n: past this, that share falls with the root of the rows
_FEWEST_SAMPLED = 100_000  # persons
_SAMPLED = 1 / 8  # of a long table, so that a group of a few thousand always shows

_COMPONENTS = 3  # whose scores are checked one by one
_RAMP = (5.0, 13.0)  # a square counts as large in proportion as it climbs from one to the other
_USUAL_RAMP = 0.006  # the mean of that for one Gaussian score
_LARGE_RAMP = 0.044  # for three scores, above this their variance is seldom within 1.5 times
_LARGE_COLUMN_RAMP = 0.025  # the same for one column
_RAMP_Z = 2.6  # or, in a small table, above the usual by this many standard deviations
_MEAN_STD = 0.1  # the clip of the mean is as high as this noise allows
_CONFIRMING_MEAN = 1.15  # large squares count only if the mean passes this, where it can see them
_SEEING_CLIP = 8  # under a low clip it cannot, so this over the clip is taken off that
_LARGE_MEAN = 1.4  # the mean alone is enough if it passes this
_MOST_OUTSIDE = 3  # the variance outside the scores weighs at most this much beside them
_FAR = 10.0  # a row is far if the mean of its standardized squares is above this
_HIDDEN_STD = 0.03  # the noise in the share of a long table's variance that lies beyond that
_HIDDEN_Z = 3.5  # its sample may have missed rows if that share is this far above 0
_CONSTANT_SCALE = 1e-9  # of its arbitrary one: in a constant column, any other value is far


class Model(NamedTuple):
    """The variances that a fit claims, along its first scores and outside them."""

    scores: Array
    outside: Noisy


def set_aside(rows: Rows, budget: Budget, times: float = 1.0) -> tuple[Budget, Budget]:
    """The budget for this step, and that for all the steps before it."""
    share = times * _SHARE * min(math.sqrt(_FALLS_FROM / (rows.weight * budget.mu)) or 1.0, 1.0)
    return budget.part(share), budget.part(1 - share)


def understates_covariance(
    rows: Rows,
    released: Covariance,
    standardized: bool,
    budget: Budget,
    *,
    seen_far: bool,
    capped: bool,
) -> bool:
    deviations, correlation = released.deviations, released.correlation
    if not deviations.any():
        return False
    factors = np.where(deviations > 0, 1 / (deviations if standardized else deviations.max()), 0.0)
    sizes = deviations * factors
    values, _, vectors = analysis.spectrum(analysis.rescaled(correlation, sizes))
    k = min(_COMPONENTS, int((values > values[0] * 1e-12).sum()))
    errors = 0.0 if correlation.scale_errors is None or standardized else correlation.scale_errors
    outside = Noisy(max(sizes @ sizes - values[:k].sum(), 0.0), math.hypot(*2 * errors * sizes**2))
    table = transforms.rescaled(rows, released.mean, 1 / factors)
    squares = transforms.squared_scores(table, np.zeros(table.d), vectors[:k], precise=False)
    model = Model(values[:k], outside)
    return understates(squares, model, budget, seen_far=seen_far, capped=capped)


def understates(
    squares: Rows, model: Model, budget: Budget, *, seen_far: bool = False, capped: bool = False
) -> bool:
    """Whether the rows vary far more than claimed. They have their squared scores and residual.

    Far rows that `misses_rows` has seen count as large squares, though too few to show as such.
    Large squares are a sign of a tail beyond them, which a `capped` table does not have.
    """
    if budget.exact or not model.scores[:_COMPONENTS].min() > 0:
        return False
    k = min(len(model.scores), _COMPONENTS)
    # The other scores count with the residual, in which a lost component would lie.
    outside = model.outside.estimate + model.scores[k:].sum()
    divisor = max(model.scores[0], outside / _MOST_OUTSIDE)
    scales = np.append(model.scores[:k], np.full(squares.d - k, divisor))
    weights = np.append(np.full(k, 1 / k), np.ones(squares.d - k))
    clip = _MEAN_STD * squares.weight * budget.mu / math.sqrt(2)
    signs = transforms.tail_signs(
        transforms.rescaled(squares, scale=scales), slice(k), weights / clip, _RAMP
    )
    (ramp, mean), std = budget.release("closing check", mean_in_box(signs, 0, 1))
    mean = mean * clip - outside / divisor
    large = max(_LARGE_RAMP * math.sqrt(k / _COMPONENTS), k * _USUAL_RAMP + _RAMP_Z * std)
    margin = 2 * model.outside.std / divisor
    has_tail = (ramp > large or seen_far) and not capped
    return bool(_is_understated(has_tail, mean, clip / (1 + outside / divisor), margin))


def understated_columns(rows: Rows, scales: ColumnScales, budget: Budget) -> Array:
    """The same for each column's own variance. A square is large only beyond its reach."""
    standardized = transforms.rescaled(rows, scales.centre, scales.scale)
    clip = _MEAN_STD * standardized.weight * budget.mu / 2
    farther = np.maximum((scales.reach / scales.scale) ** 2 / _RAMP[0], 1.0)
    starts = np.array([_RAMP[0] * farther, np.zeros(rows.d)])
    widths = np.array([(_RAMP[1] - _RAMP[0]) * farther, np.full(rows.d, clip)])
    signs = transforms.side_by_side(transforms.powers(standardized, 2), starts, widths)
    both, std = budget.release("closing check", mean_in_orthant(signs, 1.0, math.sqrt(2)))
    ramps, means = both.reshape(2, -1) / scales.observed
    # The largest of d noises is larger.
    z = math.sqrt(_RAMP_Z**2 + 2 * math.log(rows.d)) / scales.observed
    large = ramps > np.maximum(_LARGE_COLUMN_RAMP / farther, _USUAL_RAMP / farther + z * std)
    margins = z * _MEAN_STD - 0.3 + 4 * scales.scale_error
    return (scales.endless | _is_understated(large, means * clip, clip, margins)) & scales.found


def misses_rows(rows: Rows, scales: ColumnScales, budget: Budget) -> bool:
    """Whether a long table has far rows, which may have been too few to show in its sample."""
    scale = np.where(scales.constant, _CONSTANT_SCALE, 1.0) * scales.scale
    scale = np.where(scales.empty, np.inf, scale * math.sqrt(scales.observed.sum()))
    table = transforms.rescaled(rows, scales.centre, scale)
    beyond = transforms.rescaled(transforms.squared_lengths(table), _FAR)
    mean = mean_in_box(beyond, 0, _HIDDEN_STD * table.weight * budget.mu)
    return bool(budget.gaussian("sample check", mean)[0] > _HIDDEN_Z * _HIDDEN_STD)


def larger_sample(rows: Rows, budget: Budget) -> Rows:
    """One in which the rows that a check has found will show."""
    return rows.sample(_sample_size(rows), budget.randomness.shuffler())


def checked_sample(rows: Rows, budget: Budget) -> Rows:
    """The persons at whom the checks look."""
    return rows.sample_if_cheaper(_sample_size(rows), budget.randomness.shuffler())


def _sample_size(rows: Rows) -> int:
    return int(max(_FEWEST_SAMPLED / rows.weighing.mean_weight, _SAMPLED * rows.n))


def _is_understated(many_large: Any, mean: Any, clip: float, margin: Any) -> Any:
    confirmed = mean > _CONFIRMING_MEAN - _SEEING_CLIP / clip
    return (many_large & confirmed) | (mean > _LARGE_MEAN + margin)
