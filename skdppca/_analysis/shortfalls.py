"""Every way in which a fit can fall short, and how the user is told.

Code refers to a shortfall by its `Code`. Only this module has the words.
"""

from collections.abc import Sequence
from enum import Enum
from itertools import compress, groupby
from typing import Any

import numpy as np

from skdppca._results import Shortfall
from skdppca._support.checks import listed
from skdppca._support.typing import Array

Shortfalls = tuple[Shortfall, ...]
_MOST_RUNS = 8
_REMEDY = "Use more rows, fewer columns or a larger eps"


class Code(Enum):
    """Stored files hold these names, so each keeps its meaning."""

    TOO_FEW_PEOPLE = (
        "With {n:,} rows (people), {d:,} columns and eps={eps:g}, the result will be mostly noise. "
        "Use far more rows, fewer columns or a larger eps. This warning comes "
        "before the charge, so a fit for which warnings are errors spends nothing."
    )
    MOSTLY_NOISE = f"The result is mostly noise. {_REMEDY}."
    NOISY_CORRELATIONS = f"The correlations are mostly noise. {_REMEDY}."
    NOISY_COMPONENTS = (
        "Do not trust component(s) {components}: noise may have turned them away from much of "
        "their variance, or moved that variance far. For the first of them, try at least "
        "{people:,.0f} rows (people) or eps={eps:.2g}, or fewer columns or components."
    )
    NOISY_COUNTS = (
        "The counts are mostly noise. Check the frame and the groups, or use fewer bins, more "
        "rows or a larger eps."
    )
    CENTRE_NOT_FOUND = (
        "The private search for the centre did not settle, so mean_ and the variances may be far "
        f"off. {_REMEDY}, or pass a public center."
    )
    CENTRE_TOO_FAR = (
        "The centre is so far from the table that the first variance cannot be computed, and the "
        "one given is too low. Use center=True, or a nearer centre."
    )
    FRAME_NOT_FOUND = (
        "The private search for the frame did not settle. Use more rows, a larger eps or a public "
        "frame."
    )
    ROW_SCALE_NOT_FOUND = f"The private search for the scale of the rows failed. {_REMEDY}."
    COLUMN_SCALE_NOT_FOUND = (
        "The scale of columns {columns} could not be found within the budget. They may be "
        f"constant or nearly so. {_REMEDY}."
    )
    EMPTY_COLUMNS = (
        "The scale of columns {columns} could not be found, nor their mean: they have no cells, "
        "or too few to show through the noise. Drop them, or use more rows or a larger eps."
    )
    OUTSIDE_BOUNDS = (
        "Many cells lie outside the bounds, and the fit counted each as the nearest bound. If they "
        'are codes, such as 99 for "no answer", make them missing first, as with X.mask(X == 99). '
        "If they are true values, widen the bounds."
    )
    LOW_VARIANCES = (
        "The variances of component(s) {components} come out low, as far rows hold much more that "
        "was clipped away. The directions are not affected. If those rows are errors, the "
        "variances are those of the others. For long tails, take logarithms, or put "
        'PrivateQuantileTransformer(output_distribution="normal") first.'
    )
    CLIP_TOO_LOW = (
        "The variances of component(s) {components} come out low, as the given {constant} cuts off "
        'much of them. Give a larger value, or "auto".'
    )
    LONG_TAILS = (
        "Columns {columns} have tails too long to follow privately, so their variances and means "
        "come out low. Put PrivateQuantileTransformer first, or take logarithms."
    )
    FAR_ROWS = (
        "Rows far from the others hold much variance that was clipped away{where}. The scores vary "
        "more than the variances say, and components may be missing. For long tails, put "
        'PrivateQuantileTransformer(output_distribution="normal") first, or take logarithms. If '
        "the rows are a known group, fit it apart."
    )
    NEVER_TOGETHER = (
        "Columns {pairs} are never observed together, or too seldom to show through the noise. "
        "Their covariances are unknown, and were filled in from the other columns, so the "
        "components that involve them may be wrong."
    )
    POOLED_SHARE = (
        "Rare levels are pooled, which lowers the total variance. So each component's share is "
        "higher than without privacy, and n_components={share} keeps fewer of them."
    )
    NOISY_GROUPS = (
        "The means of groups {columns} are mostly noise; see their error bars. Use fewer groups, "
        "more rows or a larger eps."
    )
    NOISY_QUANTILES = f"The quantiles of columns {{columns}} are mostly noise. {_REMEDY}."
    NOISY_PREDICTOR = f"The predictions are mostly noise. {_REMEDY}."
    WORSE_THAN_THE_MEAN = (
        "The fitted model predicted worse than the mean, so its coefficients were set to 0. "
        "A column may have far values that the fit could not follow, or be nearly a copy of "
        "others. Take logarithms of long tails, drop such columns, or use more rows or a larger "
        "eps."
    )
    NOISY_SCORES = "The scores {columns} are far from certain. Use more rows or a larger eps."
    FAR_ERRORS = (
        "A few far rows hold much of the error or the variance, and were clipped. The scores "
        "describe the other rows, and their bars may not reach the scores of all rows."
    )
    UNKNOWN_LABELS = (
        "About {share:.0%} of the rows have a label that is none of the model's classes, and count "
        "as wrong. Check their spelling and case. To leave rows out, make their labels missing."
    )
    UNNAMED_GROUPS = (
        "About {share:.0%} of the rows have no group, or one with too few people to be named, and "
        "were left out. Pass the public list as groups, or merge the small groups."
    )
    UNSTABLE_FACTORS = (
        "Do not interpret factor(s) {components}: without the noise, their loadings would probably "
        "be other ones. See congruence_. Rotate fewer components, or use more rows or a larger eps."
    )
    EMPTY_CLUSTERS = (
        "{count} of the clusters are empty, or have too few people to show through the noise. "
        "Their centres repeat those of others, and get no rows. Use fewer clusters."
    )
    NOISY_CLUSTERS = (
        "Noise has moved the centres far, for the size of their clusters. Use fewer clusters or "
        "columns, more rows or a larger eps."
    )
    FAR_TARGETS = (
        "Rows far from the others, in the target or in a column, were clipped. The fit suits the "
        "ordinary rows, and its coefficients and intervals may miss those of plain least squares. "
        "For long tails, take logarithms, or put PrivateQuantileTransformer first."
    )
    RARE_CLASSES = (
        "Classes {columns} have too few people for the noise, so their predictions are poor. Use "
        "fewer columns, more rows or a larger eps."
    )
    UNNAMED_CLASSES = (
        "Only {count} class(es) had enough people to be named, and no other is ever predicted. "
        "Pass the public list as classes."
    )
    UNLISTED_CLASSES = (
        "About {share:.0%} of the rows have a label that is not in classes, and were left out. "
        "Check the list's spelling and case. cross_val_predict and OneVsRestClassifier recode y "
        "as 0, 1, ..., so list those. To leave rows out on purpose, make their labels missing."
    )
    UNUSED_WEIGHTS = (
        "class_weight names {columns}, which are not among the classes that were found, so those "
        "weights had no effect. Check their spelling and case, or pass the public list as classes."
    )
    SEARCH_UNDECIDED = (
        "The search could not tell its candidates apart through the noise, and took the safest. "
        "best_params_ says nothing of the others. Use fewer candidates, more rows or a larger eps, "
        "or fit without a search."
    )
    ROWS_CAPPED = (
        "A few people have most of the rows, and the cap on rows a person counts them for less. "
        "If they differ from the others, that has changed the answer toward that of the typical "
        "person. Use more people or a larger eps."
    )
    RARE_LEVELS = (
        "In columns {columns}, most rows have levels too rare to be named, which are pooled as "
        '"infrequent". Convert numbers that are held as text or as Decimal objects with '
        "astype(float), drop free text and ids, or pass categories or a larger eps."
    )
    UNLISTED_LEVELS = (
        "In columns {columns}, most rows have none of the levels listed in categories, and are "
        'pooled as "infrequent". Check the spelling and the case of each list. None stands for a '
        "missing cell."
    )
    NUMBERS_AS_LEVELS = (
        "Columns {columns} are read as categories because of their dtype, but their levels are "
        "numbers. If they are quantities, replace any label by its number and convert them, as "
        "with X[column].astype(float). If they are codes, list them in categories."
    )
    ORDER_IGNORED = (
        "Columns {columns} have an ordered dtype, but are analysed as levels with no order. To use "
        'it, score them from the questionnaire, as with X[column].map({{"disagree": 1, "neutral": '
        '2, "agree": 3}}).astype(float). To keep them as levels, list those in categories.'
    )
    WEIGHT_SCALE_NOT_FOUND = (
        "The private search for the scale of the weights failed, so all positive weights count "
        "alike. Use more rows with a weight above 0, or a larger eps."
    )
    WEIGHTS_TRIMMED = (
        "Much of the weight belongs to a few people, and it had to be trimmed, so the result "
        "leans toward the unweighted one. Use more rows or a larger eps."
    )

    def when(self, applies: Any, **details: Any) -> Shortfalls:
        """This shortfall if it applies, and otherwise none."""
        return (Shortfall(self.name, self._value_.format(**details)),) if applies else ()

    def of_columns(self, applies: Any, names: Sequence[Any]) -> Shortfalls:
        """This shortfall, naming the columns to which it applies, if there are any."""
        chosen = list(compress(names, applies))
        return self.when(chosen, columns=listed(chosen))


def far_rows(applies: bool, long_tails: Any, names: Sequence[Any]) -> Shortfalls:
    chosen = list(compress(names, long_tails))
    where = f", most of all in columns {listed(chosen)}" if chosen else ""
    return Code.FAR_ROWS.when(applies, where=where)


def never_together(together: Array | None, names: Sequence[Any]) -> Shortfalls:
    if together is None:
        return ()
    pairs = [(names[i], names[j]) for i, j in np.argwhere(np.triu(together == 0)).tolist()]
    return Code.NEVER_TOGETHER.when(pairs, pairs=listed(pairs))


def in_runs(numbers: Array) -> str:
    """Rising whole numbers, as in "1, 3 to 5"."""
    groups = groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    runs = [[each for _, each in run] for _, run in groups]
    texts = [f"{run[0]} to {run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs]
    return ", ".join(texts[:_MOST_RUNS]) + ", ..." * (len(texts) > _MOST_RUNS)


def has(shortfalls: Shortfalls, code: Code) -> bool:
    return any(each.code == code.name for each in shortfalls)


def without(shortfalls: Shortfalls, code: Code) -> Shortfalls:
    return tuple(each for each in shortfalls if each.code != code.name)


def of_site(number: int, shortfall: Shortfall) -> Shortfall:
    return shortfall._replace(text=f"Site {number}: {shortfall.text}")
