"""Linear regression: the covariance of the columns and the target, which is the last column.

Small releases then look at the model's errors on the rows as `predict` will see them.
"""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from skdppca._analysis.covariance import definite
from skdppca._analysis.known import Known
from skdppca._analysis.least_squares import between, faded, influences, least_squares
from skdppca._analysis.shortfalls import Code, has, without
from skdppca._mechanisms.classical.covariance import ALL_DIRECTIONS, private_covariance
from skdppca._mechanisms.common import closing
from skdppca._mechanisms.common.clips import CLIP_SHARE, private_clip
from skdppca._mechanisms.common.columns import affordance
from skdppca._mechanisms.common.samples import side_sample, tail_sample
from skdppca._mechanisms.predictors.targets import with_known_targets
from skdppca._results import Linear, Outcome
from skdppca._statistics import transforms
from skdppca._statistics.means import mean_in_orthant, mean_offset
from skdppca._statistics.predicting import squared_overshoots, with_residuals
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget

_COVARIANCE_SHARE = 0.92
_INTERCEPT_SHARE = 0.12  # taken from that, below this `affordance`
_INTERCEPT_BELOW = 70
_CLOSING_SHARE = 0.4  # of the rest, in that case
_ERROR_RADIUS = 2.5  # deviations of the target
_RIDGE_SHARE = 0.35  # of the rest, to see whether a lighter ridge predicts better
_LEAST_CHANGE = 0.05  # deviations of the target: a lighter ridge that moves less cannot gain
_UNEVEN_SHARE = 0.6  # of the rest
_UNEVEN_NEEDS = 150  # mu n over the root of d: with less, the noise outweighs any sampling error
_WORSE = 1.0  # variances of the target, in which the closing check measures what is overshot


def private_linear(rows: Rows, budget: Budget, *, known: Known, alpha: Any) -> Outcome:
    # An error in the count of gaps scales all moments alike, which leaves the slopes as they are.
    rows = with_known_targets(rows, side_sample(rows, budget, whole=True), budget)
    is_short = affordance(rows, budget) < _INTERCEPT_BELOW
    released, shortfalls = private_covariance(
        rows,
        budget.part(_COVARIANCE_SHARE - _INTERCEPT_SHARE * is_short),
        known=known.with_targets(),
        target=ALL_DIRECTIONS,
    )
    target, levels = rows.d - 1 - len(known.labelled), released.levels  # Levels come last.
    solve = partial(least_squares, released, target, levels, n=rows.weight)
    model, own = solve(alpha)
    is_far = has(shortfalls, Code.FAR_ROWS)
    shortfalls = without(shortfalls, Code.FAR_ROWS) + Code.FAR_TARGETS.when(is_far) + own

    sample = rows if budget.exact else tail_sample(rows, budget)
    sample = transforms.encoded_with_target(sample, levels or {})
    if sample.weight * budget.mu > _UNEVEN_NEEDS * math.sqrt(sample.d):
        table = with_residuals(sample, model, influences(released, target, alpha))
        solve = partial(solve, unevenness=_unevenness(table, budget.part(_UNEVEN_SHARE)))
        model = solve(alpha).values
    if alpha == "auto" and not (is_short or budget.exact):
        correlation = np.delete(np.delete(definite(released.correlation), target, 0), target, 1)
        part = budget.part(_RIDGE_SHARE)
        model = _with_best_ridge(sample, model, solve("light").values, correlation, part)
    part = budget.part(_CLOSING_SHARE if is_short else 1.0)
    far = closing.far_count(
        squared_overshoots(sample, model), np.array([_WORSE]), part, rank=1, capped=False
    )
    # A false alarm loses all that the model explains, so a better model takes more evidence.
    explained = 1 - (model.residual_scale / model.target_scale) ** 2 if model.target_scale else 0.0
    is_worse = far > 1 + explained
    model = faded(model) if is_worse else model
    if is_short:
        model = _with_intercept(sample, model, budget)
    return Outcome(model, shortfalls + Code.WORSE_THAN_THE_MEAN.when(is_worse))


def _with_best_ridge(
    rows: Rows, model: Linear, light: Linear, correlation: Array, budget: Budget
) -> Linear:
    """Moved toward the `light` one, as far as its errors go with the change in its predictions."""
    unit = model.target_scale or 1.0
    change = (light.slopes - model.slopes)[0] / unit
    if not (size := math.sqrt(max(change @ correlation @ change, 0.0))) > _LEAST_CHANGE:
        return model
    table = with_residuals(rows, replace(model, residual_scale=unit), change[:, None] / size)
    products = mean_offset(transforms.times_first(table), np.zeros(1), _ERROR_RADIUS)
    (pull,), std = budget.release("ridge check", products)
    return between(model, light, float(np.clip((pull - std / 2) / size, 0, 1)))


def _with_intercept(rows: Rows, model: Linear, budget: Budget) -> Linear:
    """Moved by the mean error. Among many columns, the target's own mean gets too much noise."""
    unit = model.target_scale or 1.0
    errors = with_residuals(rows, replace(model, residual_scale=unit), np.zeros((rows.d - 1, 0)))
    (shift,), std = budget.release("means", mean_offset(errors, np.zeros(1), _ERROR_RADIUS))
    trust = max(shift**2 - std**2, 0.0) / (shift**2 or 1.0)
    return replace(model, at_mean=model.at_mean + trust * shift * unit)


def _unevenness(table: Rows, budget: Budget) -> Array:
    """Each slope's sampling variance by White's formula, over that for errors of one variance.

    `table` has the errors, and then each row's leverage on each slope.
    """
    squares = transforms.powers(transforms.times_first(transforms.rescaled(table, constant=1.0)), 2)
    radius, kept, _ = private_clip(
        "error variances clip",
        side_sample(transforms.lengths(squares), budget, noise=CLIP_SHARE**-0.5, whole=True),
        budget,
        guess=4 * math.sqrt(squares.d),
        noise_factor=math.sqrt(2 * squares.d),
        n=table.weight,
    )
    means, std = budget.release("error variances", mean_in_orthant(squares, math.inf, radius))
    ratios = means[:-1] / max(means[-1], std, np.finfo(float).tiny)
    # What the clip cut off belongs to the slopes that are the most uneven.
    return ratios.clip(0) if budget.exact else np.maximum(1 + (ratios - 1) / kept**2, 1.0)
