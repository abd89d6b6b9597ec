"""Parameter checks. Each failure is a ValueError that names the parameter and what it takes."""

import math
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any, NoReturn

import numpy as np

from skdppca._support.typing import Array

# Lengths in this range have squares, and sums of squares, that float64 can hold.
SHORTEST, LONGEST = 1e-145, 1e145
_MOST_CELLS_SHOWN = 20


def refuse(name: str, takes: str, value: Any, also: Sequence[Any] = ()) -> NoReturn:
    """Raise the error for a parameter that takes `takes` or one of the constants in `also`."""
    accepted = " or ".join([*map(repr, also), takes])
    raise ValueError(f"{name} must be {accepted}; got {_shown(value)}.")


def _shown(value: Any) -> str:
    """A table or a column that was passed by mistake must not reach a log."""
    is_short = isinstance(value, np.ndarray | np.generic) and value.size <= _MOST_CELLS_SHOWN
    is_table = hasattr(value, "shape") and not is_short
    return f"a value of type {type(value).__name__}" if is_table else repr(value)


def listed(names: Sequence[Any], most: int = 8) -> str:
    """The first few names, and a count of the others."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return f"{list(names[:most])}{more}"


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def is_integer(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def is_one_of(value: Any, options: Sequence[Any]) -> bool:
    """Like ``in``, but safe when `value` is an array."""
    return (value is None or isinstance(value, str)) and value in options


def check_option(name: str, value: Any, options: Sequence[Any]) -> None:
    if not is_one_of(value, options):
        refuse(name, "one of " + ", ".join(map(repr, options)), value)


def check_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        refuse(name, "True or False", value)


def check_between(
    name: str,
    value: Any,
    low: float,
    high: float,
    *,
    also: Sequence[Any] = (),
    closed: bool = False,
) -> None:
    """Require low < value < high, or low <= value < high if `closed`."""
    if is_one_of(value, also):
        return
    if not (is_number(value) and (low < float(value) < high or (closed and value == low))):
        refuse(name, f"a finite number in {'[' if closed else '('}{low:g}, {high:g})", value, also)


def check_length(name: str, value: Any) -> None:
    check_between(name, value, SHORTEST, LONGEST, also=["auto"])


def check_integer(
    name: str, value: Any, low: int, high: float = math.inf, *, also: Sequence[Any] = ()
) -> None:
    if not (is_one_of(value, also) or (is_integer(value) and low <= value <= high)):
        span = f"from {low}" if math.isinf(high) else f"from {low} to {high}"
        refuse(name, f"an integer {span}", value, also)


def check_eps(eps: Any) -> None:
    if not (is_number(eps) and (1e-30 < float(eps) < 1e30 or eps == math.inf)):
        refuse("eps", "a positive number from 1e-30 to 1e30, or inf for no privacy", eps)


def check_delta(delta: Any, eps: float, *, pure_allowed: bool = False) -> None:
    check_between("delta", delta, 0, 1, closed=pure_allowed or math.isinf(eps))


def check_threads(n_jobs: Any, verbose: Any) -> None:
    if n_jobs is not None and not (is_integer(n_jobs) and n_jobs):
        refuse("n_jobs", "an integer other than 0", n_jobs, [None])
    if not isinstance(verbose, bool | np.bool_):
        check_integer("verbose", verbose, 0)


def finite_array(name: str, takes: str, value: Any) -> Array:
    """Return a float64 copy of `value`."""
    try:
        array = np.array(value, dtype=np.float64)
    except (TypeError, ValueError):
        refuse(name, takes, value)
    if not np.isfinite(array).all():
        refuse(name, takes, value)
    return array


def _is_boolean(value: Any) -> bool:
    return isinstance(value, bool | np.bool_)


def column_places(name: str, keys: Iterable[Any], columns: Sequence[Any]) -> list[int]:
    """The places of columns that are given by name or, failing that, by position or a mask."""
    if not (keys := list(keys)):
        return []
    if all(map(_is_boolean, keys)) and not any(map(_is_boolean, columns)):
        if len(keys) != len(columns):
            raise ValueError(f"{name} is a mask of {len(keys)} columns, but X has {len(columns)}.")
        return np.flatnonzero(keys).tolist()
    places = {
        key: place for each in (range(len(columns)), columns) for place, key in enumerate(each)
    }
    if unknown := [key for key in keys if key not in places]:
        raise ValueError(f"{name} names columns that X does not have: {listed(unknown)}.")
    chosen = [places[key] for key in keys]
    if len(set(chosen)) < len(chosen):
        raise ValueError(f"{name} names a column twice.")
    return chosen
