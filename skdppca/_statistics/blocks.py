"""The pair sums of many small blocks at once. See `tiles` for the algebra and its safety."""

from collections.abc import Callable

import numpy as np

from skdppca._statistics.rounding import rounding
from skdppca._statistics.signs import TINY_SQUARE, Sign
from skdppca._statistics.tiles import SAFE_SHARE, direct_scatter, measured_from, pair_scatter
from skdppca._support.typing import Array
from skdppca._tables import LONGEST_PAIR_SPAN, pair_spans, pairings, spans
from skdppca._tables.threads import tree_sum

# These bear on speed, and on `pair_allowance`.
_LARGEST_BATCHED_BLOCK = 128
_BATCH_PAIRS = 2**16


def pair_allowance(n: int, d: int, block_size: int, shifted: bool) -> float:
    """The share by which cancellation can raise the sensitivity of a sum over pairs.

    Proof: the parts of a safe pair's term are at most 2 / SAFE_SHARE times its size. They cancel
    within one batch of blocks or one pairing of two spans, of at most m rows, where each meets
    about m + 4 d roundings and those of two tiles. The pairs of the replaced person's rows have a
    size of at most 2 m, which is under m sensitivities, and all other pairs give the same bits for
    both tables. If the other persons may be `shifted`, all pairs count: under n sensitivities.
    """
    m = min(n, max(_BATCH_PAIRS // block_size, 2 * min(block_size, LONGEST_PAIR_SPAN)))
    return rounding(2 / SAFE_SHARE * (n if shifted else m) * (m + 4 * d + 1024))


def block_scatter(
    values: Array,
    weights: Array,
    block_size: int,
    sign: Sign,
    divisor: Callable[[int, Array], Array],
) -> Array:
    """The sum of w_i w_j g g' / r**2 over the ordered pairs within consecutive blocks.

    Each block's sum is divided by `divisor` of its size and weight. The last takes the remainder.
    """
    n, d = values.shape
    total = np.zeros((d, d))
    count, remainder = divmod(n, block_size)
    regular = max(count - (remainder > 0), 0) * block_size
    for run, size in (slice(regular), block_size), (slice(regular, n), n - regular):
        if size < 2:
            continue
        blocks, block_weights = values[run].reshape(-1, size, d), weights[run].reshape(-1, size)
        step = max(_BATCH_PAIRS // size**2, 1)
        for start in range(0, len(blocks), step):
            batch, w = blocks[start : start + step], block_weights[start : start + step]
            factors = 2 / divisor(size, w.sum(axis=1))
            if (w == 1).all():
                total += factors[0] * _sum_of_blocks(batch, None, sign)
            else:
                total += _sum_of_blocks(batch, w * np.sqrt(factors)[:, None], sign)
    return total


def _sum_of_blocks(blocks: Array, w: Array | None, sign: Sign) -> Array:
    _, size, d = blocks.shape
    if size == 2:
        return sign.scatter(blocks[:, 0], blocks[:, 1], None if w is None else w.prod(axis=1))
    if size > _LARGEST_BATCHED_BLOCK:
        each = zip(blocks, np.ones((len(blocks), size)) if w is None else w, strict=True)
        return np.sum([_large_block(*block, sign) for block in each], axis=0)

    offsets, norms = measured_from(blocks, blocks[:, :1])
    both = norms[:, :, None] + norms[:, None, :]
    squares = offsets @ offsets.transpose(0, 2, 1)
    squares *= -2
    squares += both
    sign.flatten(squares)
    squares.reshape(len(blocks), -1)[:, :: size + 1] = np.inf
    both *= SAFE_SHARE * sign.steepness
    both += TINY_SQUARE
    safe = squares >= both

    total = np.zeros((d, d))
    if not safe.all():
        unsafe = ~(safe & safe.transpose(0, 2, 1))
        np.copyto(squares, np.inf, where=unsafe)
        # Ties with the origin add nothing, and tables that are mostly zeros are full of them.
        moved = (blocks != blocks[:, :1]).any(axis=2)
        unsafe &= (moved[:, :, None] | moved[:, None, :]) & ~np.tri(size, dtype=bool)
        i, j = np.divmod(np.flatnonzero(unsafe), size)
        rows, j = blocks.reshape(-1, d), i - i % size + j
        repeats = None if w is None else w.flat[i] * w.flat[j]
        total += direct_scatter(rows, rows, i, j, sign, repeats)

    # Negated, W - diag(W 1) is the Laplacian.
    weights = sign.weights(squares)
    if w is not None:
        weights *= w[:, :, None] * w[:, None, :]
    degrees = weights.reshape(-1, size) @ np.ones(size)
    weights.reshape(len(blocks), -1)[:, :: size + 1] = -degrees.reshape(-1, size)
    return total - _symmetric_product(offsets.reshape(-1, d), (weights @ offsets).reshape(-1, d))


def _symmetric_product(left: Array, right: Array) -> Array:
    """left' right, which is known to be symmetric, computing little of its lower triangle."""
    d = left.shape[1]
    product = np.empty((d, d))
    for start, stop in spans(d, max(d // 64 * 8, 32)):
        product[start:stop, start:] = left[:, start:stop].T @ right[:, start:]
        product[stop:, start:stop] = product[start:stop, stop:].T
    return product


def _large_block(block: Array, w: Array, sign: Sign) -> Array:
    parts = [(block[start:stop], w[start:stop]) for start, stop in pair_spans(len(block))]
    return tree_sum(pair_scatter(first, second, sign) for first, second in pairings(parts))
