"""The d x d matrices whose eigenvectors are the directions."""

import math
from dataclasses import replace

import numpy as np

from skdppca._statistics.blocks import block_scatter, pair_allowance
from skdppca._statistics.bounds import Outer, bounded_mean
from skdppca._statistics.means import total_weight
from skdppca._statistics.rounding import allowance
from skdppca._statistics.signs import Sign
from skdppca._statistics.tiles import pair_scatter
from skdppca._support.typing import Array
from skdppca._tables import Chunk, Rows
from skdppca.privacy import Statistic


def spatial_sign(rows: Rows, sign: Sign, centre: Array) -> Statistic:
    """The mean of g g' over the rows' offsets from a public or released centre."""
    return bounded_mean(rows, Outer(centre, sign), "directions", factor=sign.radius**2)


def kendall(rows: Rows, sign: Sign, block_size: int | None, rng: np.random.Generator) -> Statistic:
    """The mean of g g' over differences of all pairs, or of the pairs within random blocks.

    Each person brings one row, with a weight w of at most 1. With r = 1, a block adds the sum of
    w_i w_j g g' over its ordered pairs, divided by some D. All pairs are one block.

    Proof: a replaced person changes one block's term, by P - Q for positive semi-definite P and Q
    with traces of at most 2, so by at most 2 sqrt(2) (see `Outer`). Let the others weigh V.
    - Plain rows have D = V. P and Q are the person's 2V pairs, new and old, over D.
    - Otherwise D = max(V + w, a public floor). Let w <= w', so D <= D' <= D + w' - w. P is the new
      pairs, with trace at most 2 w' V / D' <= 2 w'. Q is the old pairs, with trace at most 2 w, and
      the others' pairs times 1/D - 1/D', with trace at most V**2 (w' - w) / (D D') <= w' - w.
    """
    sign, rows = replace(sign, stretch=math.sqrt(2)), rows.one_row_each(rng)
    mean_weight, size = rows.weighing.mean_weight, min(block_size or rows.n, rows.n)

    def divisor(size: int, weight: Array) -> Array:
        if rows.plain:
            return np.full_like(weight, size - 1)
        # The floor bears on accuracy only. Most blocks weigh less, and so count alike.
        return np.maximum(
            weight, 1 + (size - 1) * mean_weight + math.sqrt(size * (1 - mean_weight))
        )

    def pairs(first: Chunk, second: Chunk | None) -> Array:
        return pair_scatter(first[:2], second and second[:2], sign)

    if size == rows.n:
        weight = np.zeros(1) if rows.plain else total_weight(rows).value
        total = 2 * rows.sum_over_pairs(pairs, "directions") / divisor(size, weight)
    else:
        total = rows.shuffled(rng, size).sum(
            lambda chunk: block_scatter(chunk.values, chunk.weights, size, sign, divisor),
            "directions",
        )
    # A block at its floor has an expected trace of size (size - 1) mean_weight**2 / D.
    factor = (
        sign.radius**2 * divisor(size, np.zeros(1))[0] / ((size - 1) * mean_weight * rows.weight)
    )
    shifted = rows.places_vary and size == rows.n  # A shuffle forgets the places that persons had.
    # The second part is for the sums of the blocks, and of the weights in the divisor.
    rounded = pair_allowance(rows.n, rows.d, size, shifted) + 2 * allowance(
        replace(rows, d=1, block_size=size)
    )
    return Statistic((total + total.T) * (factor / 2), 2 * math.sqrt(2) * factor * (1 + rounded))
