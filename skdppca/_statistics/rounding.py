"""How much further than its exact sensitivity rounding can move a computed sum.

A sum in which each term meets at most k roundings, in any order, is off by at most about k u times
the sum of its terms' sizes, with u = 2**-53 (Higham 2002, chapter 4). Take sizes in units of the
sensitivity, so that a person's is at most 1. The computed sums of two neighbours then differ from
their exact difference in three ways, once for each table:

- The replaced person's own term leaves its set by its own rounding.
- Its span, the run of at most m persons that is summed together, has a size of at most m. Spans are
  cut at fixed offsets, so if the person keeps its place, every other span gives the same bits for
  both tables. In a `places_vary` table it may take another place, as under another id, and all
  spans may change. Either way each other row is mapped to the same bits: its place is fixed, or
  `row_products` ignores it.
- The spans' sums, of size n in all, are added in a tree of bounded depth.

The allowance depends on n, d and constants alone, and is the same for every container.
"""

from skdppca._tables import Rows

# 2**-53, with room for second-order terms and for the rounding of these bounds.
_ROUNDOFF = 1.1 * 2.0**-53
# For up to 2**64 spans: 8 within a task, 11 levels of 64 in `tree_sum`, 22 levels of 7 on Dask,
# and the few roundings that scale the total. A Dask part has two levels of `tree_sum` at most.
_ACROSS_SPANS = 1024
_IN_A_TERM = 64  # the roundings in a row's term that do not grow with its length


def allowance(
    rows: Rows, *, cancellation: float = 1, in_span: float = 0, across: float = 0
) -> float:
    """The share by which to raise the sensitivity of a sum over `rows`.

    Within a span, the parts that are added may be `cancellation` times as large as their sum. A
    statistic with more roundings `in_span` or `across` spans than usual names them.
    """
    # The last span takes the remainder, and a run of persons may end with one who fills a chunk.
    most = 2 * rows.longest_chunk
    persons = min(rows.n, most)
    own = most * min(most, rows.d) + rows.d**1.5  # a person's norm, or a row's scores on a basis
    changed = rows.n if rows.places_vary else persons
    spans = changed * (most + persons + _IN_A_TERM + in_span)
    return rounding(
        cancellation * (own + spans) + changed * rows.d + rows.n * (_ACROSS_SPANS + across)
    )


def rounding(roundings_times_size: float) -> float:
    """The error of two neighbours' sums together."""
    return 2 * _ROUNDOFF * roundings_times_size
