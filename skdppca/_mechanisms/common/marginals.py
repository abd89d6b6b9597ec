"""Each column's quantiles: a few noisy histograms, each on edges that the one before suggests."""

import numpy as np

from skdppca._analysis import marginals
from skdppca._analysis.columns import Columns
from skdppca._analysis.known import Known
from skdppca._analysis.marginals import Marginal
from skdppca._analysis.shortfalls import Code
from skdppca._analysis.thresholds import CLEAR_Z
from skdppca._mechanisms.common.columns import describe_columns
from skdppca._mechanisms.common.samples import COARSE, FINEST, side_sample
from skdppca._mechanisms.common.search import commonest_values, share_noise
from skdppca._results import Outcome, Quantiles
from skdppca._statistics import transforms
from skdppca._statistics.counts import LOST_BITS, bin_shares
from skdppca._statistics.exact import exact_quantiles
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget

# The budget, in the order of the steps. Each is a share of what is left when its step starts.
_SEARCH_SHARE = 0.4  # the most for the missing cells and the rough scales
_EARLY_SHARES = (0.15, 0.2)  # the histograms that choose the edges
_TIES_SHARE = 0.3  # the commonest value of the columns that may have a tie at no round number
# The last histogram takes all the rest.

_EDGES_PER_ROOT = 1.4  # over the root of the noise in a share
_EDGES = (8, 100)  # the fewest and the most
_FIRST_EDGES = 16  # at least, as most of them are wasted on empty tails
_MAY_HIDE_A_TIE = 0.2  # a bin that is no tie, if it holds this share
_TOO_COARSE = 0.35  # warn if one holds this share in the end
_TIES_STD = 0.01  # of a share; a tie then stands out among all floats
_MOSTLY_NOISE = 0.06  # warn if a rank may be this far off


def private_quantiles(rows: Rows, budget: Budget, *, known: Known, references: Array) -> Outcome:
    given, rows = rows, transforms.capped(rows, known.bounds)
    if budget.exact:
        return Outcome(Quantiles(budget.gaussian("quantiles", exact_quantiles(rows, references))))

    # 1. Find each column's rough centre and scale, and put the first edges about them.
    columns, *_, shortfalls = describe_columns(given, known, budget.part(_SEARCH_SHARE))
    sample = side_sample(rows, budget, COARSE * columns.filled.min())
    std = share_noise(sample, columns.filled, budget.part(_EARLY_SHARES[0]))
    count = max(_edge_counts(std)[0], _FIRST_EDGES)
    edges = [
        np.union1d(marginals.first_edges(centre, scale, count), [] if varies else [centre])
        for centre, scale, varies in zip(
            columns.centre, _scales(columns), columns.varies, strict=True
        )
    ]

    # 2. Move the edges to where the values are.
    large = side_sample(rows, budget, FINEST * columns.filled.min())
    for number, share in enumerate(_EARLY_SHARES, 1):
        found, std = _histograms(sample, edges, known, columns, budget.part(share))
        last = number == len(_EARLY_SHARES)
        next_std = share_noise(large, columns.filled, budget) if last else std
        edges = list(map(marginals.next_edges, found, _edge_counts(next_std), next_std))
    if (coarse := _is_coarse(found, std, _MAY_HIDE_A_TIE) & ~columns.is_empty).any():
        ties = _commonest_floats(sample.columns(coarse), budget)
        for place, values in zip(np.flatnonzero(coarse), ties, strict=True):
            edges[place] = np.union1d(edges[place], values)

    # 3. Release the last histogram, which alone gives the quantiles.
    found, std = _histograms(large, edges, known, columns, budget)
    quantiles = np.column_stack([each.quantiles(references) for each in found])
    quantiles = np.clip(np.where(columns.is_empty, 0.0, quantiles), *known.bounds)
    errors = std * np.sqrt([len(each.ranks) for each in found]) / 2
    noisy = (_is_coarse(found, std, _TOO_COARSE) | (errors > _MOSTLY_NOISE)) & ~columns.is_empty
    return Outcome(
        Quantiles(np.maximum.accumulate(quantiles)),
        shortfalls + Code.NOISY_QUANTILES.of_columns(noisy, known.names),
    )


def _scales(columns: Columns) -> Array:
    return np.where(columns.varies, columns.scale, columns.span / 2)


def _edge_counts(std: Array) -> Array:
    """More bins follow the shape better, but a rank sums the noise of all bins below it."""
    return np.clip(_EDGES_PER_ROOT / np.sqrt(std), *_EDGES).astype(int)


def _histograms(
    rows: Rows, edges: list[Array], known: Known, columns: Columns, budget: Budget
) -> tuple[list[Marginal], Array]:
    # Cells were clipped to the bounds, so many may lie just on one.
    edges = [
        np.union1d(own.clip(*bounds), bounds[np.isfinite(bounds)])
        for own, bounds in zip(edges, known.bounds.T, strict=True)
    ]
    shares, std = budget.release("quantiles", bin_shares(rows, marginals.with_tie_bins(edges)))
    shares, std = shares / columns.filled[:, None], std / columns.filled
    return list(map(marginals.from_shares, edges, shares, std, _scales(columns))), std


def _is_coarse(found: list[Marginal], std: Array, share: float) -> Array:
    return np.array([each.widest for each in found]) > share + CLEAR_Z * std


def _commonest_floats(sample: Rows, budget: Budget) -> list[Array]:
    """For each column, the few floats of which one is its commonest value, if that stands out."""
    values, cleared = commonest_values(sample, _TIES_STD, budget, _TIES_SHARE)
    alike = values[:, None] + np.outer(np.spacing(values), np.arange(2**LOST_BITS))
    return [each if clear else each[:0] for each, clear in zip(alike, cleared, strict=True)]
