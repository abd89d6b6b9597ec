"""Leaving out the rows that have no target, and finding the labels that many persons have."""

from dataclasses import replace

from skdppca._analysis.known import Known
from skdppca._analysis.thresholds import CLEAR_Z
from skdppca._mechanisms.common.levels import frequent_levels
from skdppca._statistics import transforms
from skdppca._statistics.means import mean_in_box
from skdppca._tables import Level, Rows, by_name
from skdppca.privacy import Budget

_GAPS_SHARE = 0.005  # how many targets are missing
_LABELS_SHARE = 0.15
_LABELS_ENOUGH = 8000  # mu n: a label of one person in 500 then shows


def with_known_targets(rows: Rows, sample: Rows, budget: Budget) -> Rows:
    """The target is the last column. Its gaps are counted in the `sample`."""
    gaps = mean_in_box(transforms.missing_cells(sample.columns([-1])), 0, 1)
    (share,), std = budget.part(_GAPS_SHARE).release("missing cells", gaps)
    return thinned(transforms.where_observed(rows, -1), 1 - share, std)


def thinned(rows: Rows, share: float, std: float) -> Rows:
    """With the divisor of a table in which only about this `share` of the weight is left."""
    share = max(share, std, 1 / rows.n) if 1 - share > CLEAR_Z * std else 1.0
    return rows.weighed(replace(rows.weighing, mean_weight=rows.weighing.mean_weight * share))


def frequent_labels(rows: Rows, budget: Budget, share: float = _LABELS_SHARE) -> tuple[Level, ...]:
    """Those of the last column, sorted."""
    known = replace(Known.nothing(rows.d), labelled=(rows.d - 1,))
    part = budget.part(share, enough=_LABELS_ENOUGH / rows.weight)
    (found,) = frequent_levels(rows, known, part).values[0].values()
    return tuple(by_name([level for level in found if level is not None]))
