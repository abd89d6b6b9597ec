"""Checks of what the user knows of the columns: bounds, category levels and public rows."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from skdppca._analysis.known import Known
from skdppca._analysis.shortfalls import Shortfalls
from skdppca._mechanisms.common.levels import (
    MOST_ENCODED_COLUMNS,
    MOST_FOUND_LEVELS,
    unlisted_levels,
)
from skdppca._results import Fit, Layout
from skdppca._statistics import transforms
from skdppca._statistics.public import summarize
from skdppca._support.checks import LONGEST, SHORTEST, column_places, finite_array, listed, refuse
from skdppca._support.typing import Array
from skdppca._tables import (
    Level,
    Levels,
    Reading,
    as_level,
    column_labels,
    encoded_names,
    encoded_width,
    open_table,
)


def known_of(
    layout: Layout, bounds: Any = None, levels: Levels | None = None, public_rows: Any = None
) -> Known:
    flags, limits = np.isin(np.arange(layout.d), layout.flags), _public_bounds(bounds, layout)
    limits[:, list(layout.labelled)] = [[-np.inf], [np.inf]]
    flags &= (limits[0] <= 0) & (limits[1] >= 1)  # Narrower bounds leave it other values.
    known = Known(
        layout.columns, limits, flags, layout.complete, None, layout.labelled, levels or {}
    )
    return known if public_rows is None else _with_public_rows(known, public_rows, layout)


def reading_levels(categories: Any, *, y: bool = False) -> Reading:
    """How an estimator with `categories` reads a table."""
    declared = tuple(categories) if isinstance(categories, Mapping) else ()
    return Reading(missing=True, text="levels", declared=declared, y=y)


def levels_by_column(categories: Any, layout: Layout) -> Levels:
    if not isinstance(categories, Mapping | None):
        refuse("categories", "a dict from columns to lists of levels", categories, [None])
    places = column_places("categories", categories or {}, layout.columns)
    return public_levels(dict(zip(places, (categories or {}).values(), strict=True)), layout)


def doubts_of_categories(categories: Any, fit: Fit) -> Shortfalls:
    return unlisted_levels(fit, levels_by_column(categories, fit.layout))


def widest_encoding(layout: Layout, levels: Levels) -> int:
    """How many columns encoding gives is not known before the release."""
    found = (len(layout.labelled) - len(levels)) * MOST_FOUND_LEVELS
    return min(encoded_width(layout.d, levels) + found, max(MOST_ENCODED_COLUMNS, layout.d))


def names_after_encoding(layout: Layout, levels: Levels | None) -> Array:
    """How plots and reports name each column of the encoded table."""
    return encoded_names(layout.display_names, levels or {})


def _with_public_rows(known: Known, public_rows: Any, layout: Layout) -> Known:
    if hasattr(public_rows, "__dask_graph__") or isinstance(public_rows, str | os.PathLike):
        refuse("public_rows", "a table in memory; a few hundred rows are plenty", public_rows)
    own, expected = column_labels(public_rows), layout.names or layout.keys
    if own is not None and expected and own != list(expected):
        unshared = [name for name in [*own, *expected] if (name in own) != (name in expected)]
        difference = f"only one has {listed(unshared)}" if unshared else "their order differs"
        raise ValueError(f"public_rows must have the columns of X, but {difference}.")
    try:
        table = open_table(
            public_rows, {}, Reading(missing=True, declared=layout.labelled, by_position=True)
        )
        rows = table.checked_rows(missing_allowed=True)
    except ValueError as error:
        raise ValueError(f"public_rows cannot be read as X is: {error}") from error
    if rows.d != layout.d:
        raise ValueError(f"public_rows must have the {layout.d} columns of X, but has {rows.d}.")
    numbers = transforms.capped(rows, known.bounds).columns(
        np.delete(np.arange(rows.d), list(layout.labelled))
    )
    with np.errstate(all="ignore"):
        return replace(known, public=summarize(numbers) if numbers.d else None)


def _public_bounds(bounds: Any, layout: Layout) -> Array:
    known = Known.nothing(layout.d).bounds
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
        ends = [finite_array("bounds", takes, by_column("bounds", end, layout)) for end in bounds]
    else:
        ends = []
    if len(ends) != 2 or any(end.shape not in [(), (1,), known[0, places].shape] for end in ends):
        refuse("bounds", takes, bounds)
    known[0, places], known[1, places] = ends
    half_width = known[1, places] / 2 - known[0, places] / 2
    if ((half_width <= SHORTEST) | (half_width >= LONGEST)).any():
        refuse("bounds", takes, bounds)
    return known


def one_for_each_column(name: str, value: Any, layout: Layout) -> Array:
    takes = f"None, one finite number or {layout.d}"
    numbers = finite_array(name, takes, by_column(name, value, layout))
    if numbers.shape not in [(), (layout.d,)]:
        refuse(name, takes, value)
    return np.broadcast_to(numbers, layout.d).copy()


def listed_levels(given: Any) -> tuple[Level, ...]:
    """The levels in a user's list. Anything that is no ordered collection has none."""
    ordered = isinstance(given, Iterable) and not isinstance(given, str | set | frozenset)
    return tuple(map(as_level, given)) if ordered else ()


def public_levels(lists: Mapping[int, Any], layout: Layout) -> Levels:
    """Check each column's list of levels, and the width of the table that they make."""
    levels = {}
    for place, given in lists.items():
        levels[place] = listed_levels(given)
        if not 0 < len(levels[place]) == len(set(levels[place])):
            refuse("categories", "for each column a list of distinct levels", given)
    if layout.labelled and (width := encoded_width(layout.d, levels)) > MOST_ENCODED_COLUMNS:
        raise ValueError(
            f"Encoding would give at least {width:,} columns, and the limit is "
            f"{MOST_ENCODED_COLUMNS:,}."
        )
    return levels


def by_column(name: str, value: Any, layout: Layout) -> Any:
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
