"""The sum of g g' / r**2 over all pairs of rows, by matrix products on cache-sized tiles.

With w_ij = (xi / r)**2 / |y_i - y_j|**2, the sum is Y'(diag(W 1) - W)Y for the rows Y measured
from any origin. That form, and the squared distances, lose digits when a pair is close compared
with its distance from the origin. Such pairs, and any that over- or underflow, are summed from
direct differences. So each pair's term is right to about 1e-12 whatever the origin, and the
choices below that depend on the rows (origins, groups, merged ties) affect only the speed and the
rounding, for which `blocks.pair_allowance` allows.
"""

import numpy as np

from skdppca._statistics.signs import HUGE_SQUARE, TINY_SQUARE, Sign, squared_norms
from skdppca._support.typing import Array

# A pair is safe if |y_i - y_j|**2 is at least this share of |y_i|**2 + |y_j|**2.
SAFE_SHARE = 1e-4

# These bear on speed only.
_TILE = 384
_ON_OR_BELOW_DIAGONAL = np.tri(_TILE, dtype=bool)
_SMALLEST_GROUP = 16
_DIRECT_VALUES = 2**16

Weighted = tuple[Array, Array]  # rows, and their weights


def pair_scatter(first: Weighted, second: Weighted | None, sign: Sign) -> Array:
    """Sum over pairs of a row of `first` and a row of `second`, or within `first` if None.

    A pair counts by the product of its rows' weights.
    """
    total = np.zeros((first[0].shape[1],) * 2)
    if not (first[1].any() and (second is None or second[1].any())):
        return total
    rows, repeats, keys = _distinct_rows(*first)
    others = None if second is None else _distinct_rows(*second)[:2]
    start = 0
    while start < len(rows):
        stop = start + _group_size(keys[start:])
        partners = others or (rows[start:], repeats[start:])
        total += _group_scatter(rows[start:stop], repeats[start:stop], *partners, sign, not others)
        start = stop
    return (total + total.T) / 2


def direct_scatter(
    first: Array, second: Array, i: Array, j: Array, sign: Sign, repeats: Array | None = None
) -> Array:
    """Sum over the pairs (first[i], second[j]) from their differences."""
    total = np.zeros((first.shape[1],) * 2)
    step = max(_DIRECT_VALUES // first.shape[1], 256)
    for start in range(0, len(i), step):
        batch = slice(start, start + step)
        counts = None if repeats is None else repeats[batch]
        total += sign.scatter(first.take(i[batch], 0), second.take(j[batch], 0), counts)
    return total


def measured_from(rows: Array, origin: Array, out: Array | None = None) -> tuple[Array, Array]:
    """Offsets and their squared norms. A huge offset becomes 0 with norm NaN: never safe."""
    offsets = np.subtract(rows, origin, out=out)
    norms = squared_norms(offsets)
    huge = ~(norms < HUGE_SQUARE)
    if huge.any():
        offsets[huge], norms[huge] = 0.0, np.nan
    return offsets, norms


def _distinct_rows(rows: Array, weights: Array) -> tuple[Array, Array, Array]:
    """The distinct rows that count, their total weights, and their keys, by which they are sorted.

    A key is the projection on one generic direction, which brings ties and clusters together.
    """
    keys = np.einsum("ij,j->i", rows, np.sin(np.arange(1.0, rows.shape[1] + 1) ** 2))
    order = np.argsort(keys)
    order = order[weights[order] > 0]
    keys = keys[order]
    suspects = np.flatnonzero(keys[1:] == keys[:-1])
    new = np.ones(len(order), dtype=bool)
    new[suspects + 1] = (rows[order[suspects]] != rows[order[suspects + 1]]).any(axis=1)
    starts = np.flatnonzero(new)
    return rows.take(order[starts], 0), np.add.reduceat(weights[order], starts), keys[starts]


def _group_size(keys: Array) -> int:
    """How many leading rows should share an origin: up to a gap that dwarfs their spread."""
    ranks = np.arange(_SMALLEST_GROUP, len(keys))
    # The lower quartile stands for the group's start, so that a few strays cannot hide a gap.
    cuts = ranks[keys[ranks] - keys[ranks - 1] > 8 * (keys[ranks - 1] - keys[ranks // 4])]
    return int(cuts[0]) if len(cuts) else len(keys)


def _group_scatter(
    rows: Array, repeats: Array, others: Array, other_repeats: Array, sign: Sign, within: bool
) -> Array:
    """The sum over rows x others, before symmetrizing. If `within`, `others` starts with `rows`."""
    d = rows.shape[1]
    middle = rows[:: max(len(rows) // 15, 1)]
    origin = np.sort(middle, axis=0)[len(middle) // 2]
    # Each row of `right` is (y, 1, |y|**2), and of `left` (-2y, |y|**2, 1), so their products are
    # squared distances. Weights times `carried` is W Y beside W 1.
    right = np.empty((len(others), d + 2))
    right[:, d], right[:, d + 1] = 1.0, measured_from(others, origin, out=right[:, :d])[1]
    carried = right[:, :-1]
    if (other_repeats != 1).any():
        carried = carried * other_repeats[:, None]

    total, column_sums = np.zeros((d, d)), np.zeros(len(others))
    workspace = np.empty(_TILE * _TILE)
    for top in range(0, len(rows), _TILE):
        band = slice(top, min(top + _TILE, len(rows)))
        offsets, norms = measured_from(rows[band], origin)
        height = len(offsets)
        left = np.column_stack([-2 * offsets, norms, np.ones(height)])
        # Testing against |y_i| alone is enough: if |y_j|**2 > 1.1 |y_i|**2 the pair is far apart.
        limits = np.maximum(2.1 * SAFE_SHARE * sign.steepness * norms, TINY_SQUARE)
        pulled, unsafe, highest_limit = np.zeros((height, d + 1)), [], limits.max()

        starts = range(band.stop if within else 0, len(right), _TILE)
        for tile in [band] * within + [slice(start, start + _TILE) for start in starts]:
            squares = workspace[: height * len(right[tile])].reshape(height, -1)
            np.matmul(left, right[tile].T, out=squares)
            sign.flatten(squares)
            if tile is band:
                np.copyto(squares, np.inf, where=_ON_OR_BELOW_DIAGONAL[:height, :height])
            if not squares.min() >= highest_limit:
                i, j = np.divmod(np.flatnonzero(~(squares >= limits[:, None])), squares.shape[1])
                squares[i, j] = np.inf
                kept = (i < j) | (tile is not band)
                unsafe.append((top + i[kept], tile.start + j[kept]))
            weights = sign.weights(squares)
            pulled += weights @ carried[tile]
            column_sums[tile] += repeats[band] @ weights

        pulled *= repeats[band, None]
        total += offsets.T @ (offsets * pulled[:, d:] - 2 * pulled[:, :d])
        if unsafe:
            i, j = map(np.concatenate, zip(*unsafe, strict=True))
            total += direct_scatter(rows, others, i, j, sign, repeats[i] * other_repeats[j])

    right *= np.sqrt(column_sums * other_repeats)[:, None]
    return total + right[:, :d].T @ right[:, :d]
