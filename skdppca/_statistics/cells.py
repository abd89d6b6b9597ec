"""Arithmetic between each cell and a number for its column, at the speed of memory.

NumPy broadcasts a row of numbers one short row at a time. Repeated to a long run, they take a
third as long. Each cell meets the same operation either way, so its bits are the same.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from skdppca._support.typing import Array
from skdppca._tables import Chunk, Converting, OwnedChunk, Rows

Operation = tuple[Any, Any]  # a ufunc, with one number for each column or one for all
_NEUTRAL = {np.subtract: 0.0, np.multiply: 1.0}
_RUN = 8192  # cells; NumPy copies shorter runs through its buffer


def by_column(ufunc: Any, values: Array, numbers: Any, out: Array | None = None) -> Array:
    """``ufunc(values, numbers)`` in float64. `out` may be `values`."""
    out = np.empty_like(values, np.float64) if out is None else out
    if values.dtype != out.dtype:  # A ufunc would convert far more slowly.
        out[:], values = values, out
    d = values.shape[1]
    whole = len(values) - len(values) % (repeats := _RUN // max(d, 1) + 1)
    if not (whole and np.shape(numbers) == (d,) and values.flags.c_contiguous):
        ufunc(values, numbers, out=out)
        return out
    given, wanted = (each[:whole].reshape(whole // repeats, -1) for each in (values, out))
    ufunc(given, numbers[None].repeat(repeats, 0).reshape(-1), out=wanted)
    ufunc(values[whole:], numbers, out=out[whole:])
    return out


def within(values: Array, limits: Array | None) -> Array:
    """A copy with each cell between its column's low and high, if there are any. NaN stays NaN."""
    if limits is None:
        return values
    values = by_column(np.maximum, values, limits[0])
    return by_column(np.minimum, values, limits[1], values)


def operated(rows: Rows, operations: Sequence[Operation], constant: float | None = None) -> Rows:
    """The table after these operations, and then a column that is `constant`, if one is given.

    A missing cell stays missing. Beside a constant, it counts as 0.
    """
    d, operations = rows.d, [(ufunc, np.asarray(numbers)) for ufunc, numbers in operations]
    if constant is not None:
        operations = [(f, np.append(np.broadcast_to(x, d), _NEUTRAL[f])) for f, x in operations]
    elif not operations:
        return rows

    def step(chunk: Chunk) -> Chunk:
        values = chunk.values
        owned = isinstance(chunk, OwnedChunk)
        if constant is not None:
            values, owned = np.empty((len(values), d + 1)), True
            values[:, :d], values[:, d] = chunk.values, constant
        for ufunc, numbers in operations:
            values, owned = by_column(ufunc, values, numbers, values if owned else None), True
        if chunk.observed is not None:
            np.copyto(values[:, :d], 0.0, where=~chunk.observed)
        observed = chunk.observed if constant is None else None
        return OwnedChunk(values, chunk.weights, chunk.starts, observed)

    return rows.then(Converting(step), d=d + (constant is not None))
