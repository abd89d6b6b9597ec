"""Every way in which a fit can fall short, and how the user is told.

Code refers to a shortfall by its `Code`. Only this module has the words.
"""

from collections.abc import Sequence
from enum import Enum
from itertools import compress
from typing import Any

from skdppca._records import Shortfall
from skdppca._support.checks import listed

Shortfalls = tuple[Shortfall, ...]
_REMEDY = "Use more rows, fewer columns or a larger eps"


class Code(Enum):
    """Stored files hold these names, so each keeps its meaning."""

    TOO_FEW_PEOPLE = (
        "With {n:,} rows (people), {d:,} columns and eps={eps:g}, the result will be mostly noise. "
        "Use well over {needed:,.0f} rows, fewer columns or a larger eps. "
        "Nothing has been spent yet."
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
        "constant or nearly so. Use more rows, fewer columns, a larger eps or tight bounds."
    )
    EMPTY_COLUMNS = (
        "The scale of columns {columns} could not be found, nor their mean: they have no cells, "
        "or too few to show through the noise. Drop them, or use more rows or a larger eps."
    )
    MIXED_SCALES = (
        "Some columns are in far smaller units than the others, and their entries of mean_ may be "
        "mostly noise. Put PrivateStandardScaler first, or use PrivatePCA."
    )
    LONG_TAILS = (
        "Columns {columns} have tails too long to follow privately, so their variances and means "
        "come out low. Take logarithms, or clip them with bounds."
    )
    FAR_ROWS = (
        "Rows far from the others hold much variance that was clipped away, so components may be "
        "missing and variances low. If they are a known group, fit it apart. Otherwise take "
        "logarithms, clip with bounds, or use more rows or a larger eps."
    )
    RARE_LEVELS = (
        "In columns {columns}, most rows have levels too rare to be named, which are pooled as "
        '"infrequent". Drop free text and ids, or pass categories or a larger eps.'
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


def of_site(number: int, shortfall: Shortfall) -> Shortfall:
    return shortfall._replace(text=f"Site {number}: {shortfall.text}")
