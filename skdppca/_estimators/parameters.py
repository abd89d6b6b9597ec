"""Checks of the parameters that several projections have, which return them as settings."""

import math
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from skdppca._estimators.base import Plan
from skdppca._mechanisms.classical import low_rank
from skdppca._mechanisms.common.levels import MOST_ENCODED_COLUMNS
from skdppca._mechanisms.robust.projection import (
    MOST_COLUMNS_FOR_A_MATRIX,
    DirectionMethod,
    Projector,
    Shares,
    private_projection,
)
from skdppca._mechanisms.scree.settings import METHODS, Scree
from skdppca._records import Layout
from skdppca._statistics.model import no_variances
from skdppca._support.checks import (
    LONGEST,
    SHORTEST,
    check_between,
    check_flag,
    check_integer,
    check_option,
    column_places,
    finite_array,
    is_integer,
    is_number,
    refuse,
)
from skdppca._support.typing import Array
from skdppca._tables import Levels, as_level, encoded_width


def projection_plan(
    estimator: Any,
    layout: Layout,
    method: DirectionMethod,
    shares: Shares,
    scree: Scree | None,
    most_components: int | None = None,
) -> Plan:
    """The plan for an estimator with `n_components`, `center` and `whiten`."""
    check_width(estimator, layout)
    check_flag("whiten", estimator.whiten)
    rank, keep = checked_rank(estimator.n_components, layout, most_components)
    if scree is None and (estimator.whiten or keep):
        raise no_variances("whiten=True" if estimator.whiten else f"n_components={keep!r}")
    settings = Projector(method, rank, keep, public_centre(estimator.center, layout), scree, shares)
    width = layout.d if most_components is None else 1  # Given directions get no noise.
    return Plan(partial(private_projection, settings=settings), least_rows=least_rows(width))


def least_rows(d: int) -> float:
    """Over mu, the rows at which a matrix's noise is a quarter of all the variance there is."""
    return 19 * math.sqrt(d)


def check_width(estimator: Any, layout: Layout) -> None:
    if layout.d > MOST_COLUMNS_FOR_A_MATRIX:
        raise ValueError(
            f"X has {layout.d:,} columns, and {type(estimator).__name__} takes at most "
            f"{MOST_COLUMNS_FOR_A_MATRIX:,}: it works on a matrix of columns by columns. "
            f"PrivatePCA takes {low_rank.MOST_COLUMNS:,} with an integer n_components, if the two "
            f"multiply to a little under {low_rank.MOST_ENTRIES:,}."
        )


def checked_rank(k: Any, layout: Layout, most: int | None = None) -> tuple[int, Any]:
    """How many directions to find, and the share or "mle" by which to keep fewer, if any."""
    n, d = layout.n, layout.d
    most = min(n, d) if most is None else most
    if is_integer(k) and k >= 0:
        if k > most:
            refuse("n_components", f"at most {most} here, with n_samples={n} and n_features={d}", k)
        return k, None
    if not (k is None or (is_number(k) and 0 < k < 1) or (isinstance(k, str) and k == "mle")):
        refuse("n_components", "an integer from 0 or a share in (0, 1)", k, [None, "mle"])
    if k == "mle" and n < d:
        raise ValueError("n_components='mle' needs n_samples >= n_features.")
    return most, k


def is_private(center: Any) -> bool:
    return isinstance(center, bool | np.bool_) and bool(center)


def public_centre(center: Any, layout: Layout) -> Array | None:
    if isinstance(center, bool | np.bool_):
        return None if center else np.zeros(layout.d)
    takes = f"True, False or an array of {layout.d} finite numbers"
    centre = finite_array("center", takes, _by_name("center", center, layout))
    if centre.shape != (layout.d,):
        refuse("center", takes, center)
    return centre


def public_bounds(bounds: Any, layout: Layout) -> Array:
    """Each column's low and high as two rows, with NaN where none is known."""
    known = np.full((2, layout.d), np.nan)
    known[:, list(layout.flags)] = [[0], [1]]
    if bounds is None:
        return known
    takes = (
        f"None, (low, high) with each one finite number or {layout.d}, or a dict from columns to "
        f"(low, high), with a width from {SHORTEST:g} to {LONGEST:g}"
    )
    places: Any = slice(None)
    if isinstance(bounds, Mapping):
        places = column_places("bounds", bounds, layout.columns)
        pairs = finite_array("bounds", takes, list(bounds.values()) or np.empty((0, 2)))
        ends = list(pairs.T) if pairs.ndim == 2 else []
    elif isinstance(bounds, Iterable) and not isinstance(bounds, str):
        ends = [finite_array("bounds", takes, _by_name("bounds", end, layout)) for end in bounds]
    else:
        ends = []
    if len(ends) != 2 or any(end.shape not in [(), (1,), known[0, places].shape] for end in ends):
        refuse("bounds", takes, bounds)
    known[0, places], known[1, places] = ends
    half_width = known[1] / 2 - known[0] / 2
    if ((half_width <= SHORTEST) | (half_width >= LONGEST)).any():
        refuse("bounds", takes, bounds)
    return known


def one_for_each_column(name: str, value: Any, layout: Layout) -> Array:
    takes = f"None, one finite number or {layout.d}"
    numbers = finite_array(name, takes, _by_name(name, value, layout))
    if numbers.shape not in [(), (layout.d,)]:
        refuse(name, takes, value)
    return np.broadcast_to(numbers, layout.d).copy()


def public_levels(lists: Mapping[int, Any], layout: Layout) -> Levels:
    """Check each column's list of levels, and the width of the table that they make."""
    levels = {}
    for place, given in lists.items():
        ordered = isinstance(given, Iterable) and not isinstance(given, str | set | frozenset)
        levels[place] = tuple(map(as_level, given)) if ordered else ()
        if not 0 < len(levels[place]) == len(set(levels[place])):
            refuse("categories", "for each column a list of distinct levels", given)
    if (width := encoded_width(layout.d, levels)) > MOST_ENCODED_COLUMNS:
        raise ValueError(
            f"Encoding would give at least {width:,} columns, and the limit is "
            f"{MOST_ENCODED_COLUMNS:,}."
        )
    return levels


def _by_name(name: str, value: Any, layout: Layout) -> Any:
    """A Series or a dict with an entry for each column, in the order of the table's columns."""
    if not hasattr(value, "keys"):
        return value
    keys = list(value.keys())
    if not (layout.names or layout.keys) and set(keys) != set(range(layout.d)):
        return value  # An array has no names to match.
    places = column_places(name, keys, layout.columns)
    if sorted(places) != list(range(layout.d)):
        raise ValueError(f"{name} must have one entry for each of X's {layout.d} columns.")
    return [value[keys[index]] for index in np.argsort(places)]


def named_scree(name: Any) -> Scree | None:
    check_option("scree", name, [*METHODS, None])
    return Scree(name) if name else None


def check_solver_parameters(estimator: Any) -> None:
    """Those of scikit-learn's PCA, which are accepted and have no effect."""
    check_flag("copy", estimator.copy)
    solvers = ["auto", "full", "covariance_eigh", "arpack", "randomized"]
    check_option("svd_solver", estimator.svd_solver, solvers)
    check_between("tol", estimator.tol, 0, math.inf, closed=True)
    check_integer("iterated_power", estimator.iterated_power, 0, also=["auto"])
    check_integer("n_oversamples", estimator.n_oversamples, 1)
    normalizers = ["auto", "QR", "LU", "none"]
    check_option("power_iteration_normalizer", estimator.power_iteration_normalizer, normalizers)
