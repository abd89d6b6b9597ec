"""The only ways in which a mechanism can turn a table into another.

Each maps every row on its own, or every disjoint pair of rows, by public or released values. So
tables that differ in one person still do afterwards, and no transform needs a bound: the statistic
that follows clips whatever it is given, overflow and NaN too. A missing cell stays missing under a
transform of single cells, and counts as 0 under any other.
"""

import functools
import math
from collections.abc import Sequence

import numpy as np

from skdppca._statistics.cells import operated
from skdppca._statistics.signs import differences, squared_norms
from skdppca._support.typing import Array, RowMap
from skdppca._tables import Chunk, Level, Levels, OwnedChunk, Rows, row_products, saturate
from skdppca._tables.chunks import mark_missing
from skdppca._tables.levels import places_among

Numbers = Array | float  # one for each column, or one for all


def clipped(rows: Rows, low: Numbers, high: Numbers) -> Rows:
    """NaN, which overflow leaves behind, goes to `high`."""
    return operated(rows, [(np.fmin, high), (np.maximum, low)])


def capped(rows: Rows, limits: Array | None) -> Rows:
    """Clipped to the lows and highs in the two rows of `limits`, unless there are none."""
    return rows if limits is None or np.isinf(limits).all() else clipped(rows, *limits)


def rescaled(
    rows: Rows, centre: Numbers = 0.0, scale: Numbers = 1.0, constant: float | None = None
) -> Rows:
    """(x - centre) / scale, and then a column that is `constant`, if one is given."""
    factors = np.divide(1.0, scale)  # Multiplying the cells takes half the time.
    shift = [(np.subtract, centre)] * bool(np.any(centre))
    return operated(rows, shift + [(np.multiply, factors)] * bool(np.any(factors != 1)), constant)


def hashed(rows: Rows, size: int) -> Rows:
    """A whole number under `size` for each cell, which depends only on its bits."""
    return rows.map_cells(lambda values: (values.view(np.int64) % size).astype(np.float64))


def powers(rows: Rows, exponent: float) -> Rows:
    if exponent == 2:  # np.power would take ten times as long.
        return operated(rows, [(lambda values, _, out: np.square(values, out=out), 2)])
    return rows.map_cells(lambda values: values**exponent)


def squares_but_last(rows: Rows) -> Rows:
    """For a table whose last column is a square already."""
    return rows.map_cells(lambda values: np.column_stack([values[:, :-1] ** 2, values[:, -1]]))


def largest(rows: Rows) -> Rows:
    """Each row's largest entry."""
    return rows.map(lambda values: functools.reduce(np.maximum, values.T)[:, None], 1)


def exponentials(rows: Rows) -> Rows:
    """2**x."""
    return rows.map_cells(np.exp2)


def rounded(rows: Rows) -> Rows:
    return rows.map_cells(np.rint)


def finite(rows: Rows) -> Rows:
    """With overflow at the largest float, and NaN at 0."""
    return rows.map_cells(lambda values: saturate(values, np.float64))


def times(rows: Rows, matrix: Array) -> Rows:
    """Each row times a matrix, or times a diagonal one that is given as a vector.

    A float32 matrix gives a float32 product, at twice the speed. Its rounding is part of the row's
    own map, which comes before the clip, so it needs no allowance.
    """
    product = rows.product

    def step(chunk: Chunk) -> Chunk:
        given = chunk.values.astype(matrix.dtype, copy=False)
        values = given * matrix if matrix.ndim == 1 else product(given, matrix)
        return OwnedChunk(values.astype(np.float64, copy=False), chunk.weights, chunk.starts)

    return rows.then(step, d=matrix.shape[-1])


def lengths(rows: Rows, centre: Numbers = 0.0) -> Rows:
    """|x - centre|, even where its square would over- or underflow."""
    origin = np.broadcast_to(centre, rows.d)
    return rows.map(lambda values: differences(values, origin)[2][:, None], 1)


def squared_lengths(rows: Rows) -> Rows:
    return rows.map(lambda values: squared_norms(values)[:, None], 1)


def squared_scores(rows: Rows, centre: Array, components: Array, *, precise: bool) -> Rows:
    """Each row's squared scores and, unless they span the space, its squared distance from them.

    That distance is a difference of squares unless `precise`. Its rounding cannot harm privacy,
    since it is floored here and clipped later.
    """
    k, d = components.shape
    components, places_vary = np.ascontiguousarray(components), rows.places_vary

    def squares(offsets: Array) -> Array:
        # With few columns, later steps run several times faster if each column is contiguous.
        columns = np.empty((min(k + 1, d), len(offsets)))
        scores = columns[:k]
        if places_vary:
            scores[:] = row_products(offsets, components.T).T
        else:
            np.matmul(components, offsets.T, out=scores)
        if precise and k < d:
            columns[k] = squared_norms(offsets - scores.T @ components)
        np.square(scores, out=scores)
        if not precise and k < d:
            # NumPy's sum would take another order for a chunk of one row.
            np.maximum(squared_norms(offsets) - sum(scores), 0.0, out=columns[k])
        return columns.T

    return rescaled(rows, centre).map(squares, min(k + 1, d))


def share_outside(rows: Rows, bounds: Array) -> Rows:
    """The share of a row's cells that lie outside these lows and highs. A missing one does not."""
    outside = rows.map_cells(lambda values: 1.0 * ((values < bounds[0]) | (values > bounds[1])))
    return outside.map(lambda marks: marks.sum(axis=1, keepdims=True) / rows.d, 1)


def missing_cells(rows: Rows) -> Rows:
    """1 for a missing cell, and 0 for any other."""

    def indicators(chunk: Chunk) -> Chunk:
        values = np.zeros(chunk.values.shape) if chunk.observed is None else 1.0 - chunk.observed
        return Chunk(values, chunk.weights, chunk.starts)

    return rows.then(indicators)


def where_observed(rows: Rows, column: int) -> Rows:
    """With a weight of 0 for each row that lacks this cell."""

    def step(chunk: Chunk) -> Chunk:
        seen = 1.0 if chunk.observed is None else chunk.observed[:, column]
        return chunk._replace(weights=chunk.weights * seen)

    return rows.then(step, plain=False)


def with_label_places(rows: Rows, labels: Sequence[Level]) -> Rows:
    """With the last column's label as its place among these, or as their number if it is none."""
    known = dict(rows.vocabularies)
    places = places_among(labels, known.pop(rows.d - 1))

    def step(chunk: Chunk) -> Chunk:
        own = places[chunk.values[:, -1].astype(int)]
        return chunk._replace(values=np.column_stack([chunk.values[:, :-1], own]))

    return rows.then(step, vocabularies=known)


def with_zeros(rows: Rows) -> Rows:
    """With one more column. Unlike a `rescaled` table's constant, this keeps the missing cells."""

    def step(chunk: Chunk) -> Chunk:
        values, observed = np.pad(chunk.values, [(0, 0), (0, 1)]), chunk.observed
        if observed is not None:
            observed = np.pad(observed, [(0, 0), (0, 1)], constant_values=True)
        return Chunk(values, chunk.weights, chunk.starts, observed)

    return rows.then(step, d=rows.d + 1)


def with_label_flags(rows: Rows, places: range) -> Rows:
    """With the last column as a flag for each of these places. A later one has a weight of 0."""

    def step(chunk: Chunk) -> Chunk:
        last, observed = chunk.values[:, -1:], chunk.observed
        values = np.hstack([chunk.values[:, :-1], last == np.array(places)])
        if observed is not None:
            observed = np.hstack([observed[:, :-1], np.ones((len(last), len(places)), bool)])
        return Chunk(values, chunk.weights * (last[:, 0] < places.stop), chunk.starts, observed)

    return rows.then(step, d=rows.d - 1 + len(places), plain=False)


def encoded_with_target(rows: Rows, levels: Levels) -> Rows:
    """Encoded, with the last column, which must be numeric, still the last."""
    if not levels:
        return rows
    table, place = rows.encoded(levels), rows.d - 1 - len(levels)
    return table.columns([*np.delete(np.arange(table.d), place), place])


def times_first(rows: Rows) -> Rows:
    """The other columns, each times the first."""
    return rows.map(lambda values: values[:, 1:] * values[:, :1], rows.d - 1)


def through(
    rows: Rows, levels: Levels, function: RowMap, width: int, *, target: bool, gaps: bool
) -> Rows:
    """The output of a fitted transformer, whose `function` maps each encoded row on its own.

    A `target` in the last column is carried along. Unless the transformer takes `gaps`, it sees one
    as 0, as its fit did: no row may make it raise. Overflow goes to the largest float.
    """
    place = [rows.d - 1 - len(levels)] * target  # Encoding puts levels after the numbers.
    vocabulary = rows.vocabularies.get(rows.d - 1) if target else None

    def step(chunk: Chunk) -> Chunk:
        given = np.delete(chunk.values, place, 1)
        output = np.nan_to_num(function(given if gaps else np.nan_to_num(given)), nan=np.nan)
        return Chunk(np.hstack([output, chunk.values[:, place]]), chunk.weights, chunk.starts)

    table = (rows.encoded(levels) if levels else rows).with_nan()
    vocabularies = {} if vocabulary is None else {width: vocabulary}
    return table.then(step, d=width + target, vocabularies=vocabularies).with_missing()


def side_by_side(rows: Rows, outputs: Sequence[Rows], *, target: bool) -> Rows:
    """The columns of numeric tables that were each made from `rows`, and then any `target`."""
    assert not any(each.vocabularies for each in outputs)
    tables = [*outputs, *[rows.columns([-1])] * target]
    last = {sum(x.d for x in outputs): each for each in tables[-1].vocabularies.values()}
    return rows.beside([each.with_nan() for each in tables]).then(mark_missing, vocabularies=last)


def above(rows: Rows, column: int, threshold: float) -> Rows:
    """With a weight of 0 for each row whose entry in this column is not above the threshold."""
    return rows.where(lambda values: values[:, column] > threshold)


def below(rows: Rows, column: int, threshold: float) -> Rows:
    return rows.where(lambda values: values[:, column] < threshold)


def pair_lengths(sample: Rows) -> Rows:
    """|x - y| / sqrt(2), over disjoint pairs. It is as large as a row's distance from the mean."""
    return sample.paired(lambda x, y: differences(x, y)[2][:, None] / math.sqrt(2), 1)


def pair_variances(sample: Rows) -> Rows:
    """(x - y)**2 / 2 in each column, over disjoint pairs."""
    return sample.paired(lambda x, y: (x - y) ** 2 / 2, sample.d)
