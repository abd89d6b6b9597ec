"""Linear regression: the covariance of the columns and the target, which is the last column."""

from dataclasses import replace
from typing import Any

from skdppca._analysis.known import Known
from skdppca._analysis.least_squares import least_squares
from skdppca._analysis.shortfalls import Code, without
from skdppca._mechanisms.classical.covariance import ALL_DIRECTIONS, private_covariance
from skdppca._results import Outcome
from skdppca._statistics import transforms
from skdppca._statistics.means import mean_in_box
from skdppca._tables import Rows
from skdppca.privacy import Budget

_GAPS_SHARE = 0.005  # how many targets are missing; the covariance takes the rest
_GAPS_Z = 3  # fewer than this many standard deviations are treated as any other gaps


def private_linear(rows: Rows, budget: Budget, *, known: Known, alpha: Any) -> Outcome:
    gaps = mean_in_box(transforms.missing_cells(rows.columns([-1])), 0, 1)
    (share,), std = budget.part(_GAPS_SHARE).release("missing cells", gaps)
    if share > _GAPS_Z * std:
        mean_weight = rows.weighing.mean_weight * max(1 - share, std, 1 / rows.n)
        rows = transforms.where_observed(rows, -1)
        rows = rows.weighed(replace(rows.weighing, mean_weight=mean_weight))
    released, shortfalls = private_covariance(
        rows, budget, known=known.with_target(), target=ALL_DIRECTIONS
    )
    target = rows.d - 1 - len(known.labelled)  # Levels come after the numbers.
    model, own = least_squares(released, target, released.levels, alpha, rows.weight)
    far = any(each.code == Code.FAR_ROWS.name for each in shortfalls)
    return Outcome(model, without(shortfalls, Code.FAR_ROWS) + Code.FAR_TARGETS.when(far) + own)
