"""Each column's rough centre and scale, in whatever units it has and wherever it lies.

The first noisy histogram has logarithmic bins, and shows a column's magnitude. Each later one zooms
in on where the last put the column, until its bins resolve the spread. Pair differences
serve for the few columns where that fails. A last one, of all columns'
far values together, shows their tails. A factor of two is close enough, as later steps refine it.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from skdppca._analysis import locating
from skdppca._analysis.locating import MAGNITUDE_EDGES, SPARSE, ZOOM_EDGES, Belief, Magnitudes
from skdppca._analysis.scales import ColumnScales, Known, of_indicators
from skdppca._mechanisms.common.clips import above_noise
from skdppca._statistics import transforms
from skdppca._statistics.counts import bin_shares, grid_counts, grid_points
from skdppca._statistics.means import mean_in_box
from skdppca._statistics.moments import half_octaves
from skdppca._statistics.public import PUBLIC_EDGES, PublicSummary
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget, Noisy

# The budget, in the order of the steps.
_SEARCH_SHARE = 0.7  # the most that all steps but the last may take together; they seldom need it
_FLAGS_SHARE = 0.15  # the means of boolean columns, if all columns are such
_CHECK_SHARE = 0.07  # whether the public rows are like the private ones
_MAGNITUDES_SHARE = 0.165  # the first histogram
_MOST_MAGNITUDES_SHARE = 0.55  # or up to this, to bring its noise down to _USEFUL_STD
_SPARSE_SHARE = 0.42  # that histogram again for the sparse columns, if all are such
_ZOOM_SHARE = 0.15  # the first zoom; later ones are on fewer columns
_PAIRS_SHARE = 0.45  # pair differences, for the columns that are still too narrow after those
_FAR_SHARE = 0.7  # and the fullest bins of those that lie far away
_TAILS_SHARE = 0.045  # the far values
_KNOWN_TAILS_SHARE = 0.2  # or this, once a check has shown that there are some

# The noise in a bin's share.
_LEAST_STD = 0.028  # less would tell no more, except in a sparse column
_FAR_STD = 0.04  # lets a bin stand out among 2**62
_CONFIRMING_STD = 0.1  # with less, a zoom is cheap enough to be repeated as a check
_USEFUL_STD = 0.15
_NOISIEST_ZOOM = 0.18  # a zoom takes more than its share to have no more than this
_HOPELESS_STD = 0.3  # with more, it would only mislead

# Each look at a sparse column: how many standard deviations of the noise its other values should
# be, and the least noise. Rarer values are left to the tails.
_CLOSER_LOOKS = ((12, 0.003), (4, 0.0002))
_SPENT = 0.01  # of mu: what is left for these looks is then not worth a release
_MOST_ZOOMS = 4  # each makes the bins about 12 times narrower
_MOSTLY_NARROW = 0.6  # of the columns: after two zooms, pairs are then the cheaper way
_SETTLED = 2.0  # stop once the next bins would differ by less than this factor
_SCALE_SETTLED = 0.3  # and the error of the log scale is below this, or more after many noisy zooms
_SCALE_FOUND = 0.7  # warn if that error stays above this
_LOOSEST_SPAN = 100  # scales between the bounds, at most, of a column that was not found
_SPARSE_REACH = 1.5  # times the usual size of its other values, which is known only to a bin
_FAR_BIN_WIDTH = 3  # scales
_RESOLUTION = 2.0**-50  # of its value: the scale from which a constant column's tail is counted
_UNLIKE = 0.2  # public rows are dropped if a bin's share differs by this, and by
_UNLIKE_Z = 3.5  # this many standard deviations more
_PUBLIC_ERROR = 0.07  # in a scale, however many public rows there are
_FLAGS_ENOUGH = 300  # times sqrt(flags)

_LIMIT_ENOUGH = 190  # clip each cell at its column's reach times mu n / this
_LEAST_LIMIT = 1.1  # reaches
_DOUBTFUL_LIMIT = 2  # reaches, for a column that was not found; it must not decide the rows' clip
_TAILS_FROM = 8**0.5  # scales
_LONG_TAIL = 5  # scales
_ENDLESS_BINS = 5  # a tail goes on unseen if it shows in this many bins,
_ENDLESS_SHARE = 0.85  # and the last has this much of the variance that the fullest has
_TAIL_BINS = 208  # half octaves: from _RESOLUTION to its inverse
_NEAR_TAIL_BINS = 12  # most tails end within these
_FALSE_TAIL = 3e-4  # the chance that noise makes a near tail in some column, and again a far one
_FAR_RIVALS = 1000  # far bins count as this many, as a false one would do more harm
_TAILS_NEED = 400  # mu n: with less, no tail could show
_TAILS_ENOUGH = 2000  # a tail of one row in 200 shows; beyond that, the share falls


def rough_scales(
    sample: Rows, known: Known, observed: Array, budget: Budget, everyone: Rows | None = None
) -> ColumnScales:
    """`observed` is each column's released share of cells that are not missing.

    If the sample may miss far rows, pass `everyone`, the whole table, to count the tails in it.
    """
    d, search, mu = sample.d, budget.part(_SEARCH_SHARE), budget.mu
    scales = ColumnScales.of(np.zeros(d), 0.0, np.ones(d), 0.0, found=False, constant=True)
    empty = observed == 0
    flags, numbers = known.flags & ~empty, ~known.flags & ~empty
    unknown = numbers.copy()
    if flags.any():
        part = search.part(_FLAGS_SHARE * flags.mean())
        scales = scales.updated(flags, _of_flags(sample.columns(flags), observed[flags], part))
    if known.public and (given := unknown & (known.public.scale > 0)).any():
        table, part = sample.columns(given), search.part(_CHECK_SHARE)
        given[given] = _is_like(table, known.public.at(given), observed[given], part)
        scales = scales.updated(given, _of_public_rows(known.public.at(given)))
        unknown &= ~given
    if unknown.any():
        part = search.part(min(2 * unknown.mean(), 1.0))
        found = _searched(
            sample.columns(unknown), known.bounds[:, unknown], observed[unknown], part
        )
        scales = scales.updated(unknown, found)
    scales = replace(scales, observed=np.where(empty, 1.0, observed))
    if numbers.any() and sample.weight * mu > _TAILS_NEED:
        part, enough = budget.part(_TAILS_SHARE), _TAILS_ENOUGH / sample.weight
        part = part.part(enough=math.sqrt(enough * max(enough, part.mu)))
        part = part if everyone is None else budget.part(_KNOWN_TAILS_SHARE)
        counted = everyone if everyone is not None and everyone.plain else sample
        scales = _with_tails(counted, scales, numbers, part)
    # A column that still seems constant may have rare values. If none showed, try its own units.
    spans, hidden = np.diff(known.bounds, axis=0)[0], scales.constant & numbers
    reach = np.where(hidden & scales.guessed, np.where(spans < np.inf, spans, 1.0), scales.reach)
    scale = np.where(hidden, reach / 2, scales.scale)
    scales = replace(scales, guessed=hidden & scales.guessed & (spans == np.inf))
    reaches = max(sample.weight * mu / _LIMIT_ENOUGH, _LEAST_LIMIT)
    limit = reach * np.where(scales.found, reaches, min(reaches, _DOUBTFUL_LIMIT))
    centre = np.clip(scales.centre, *known.bounds)
    return replace(scales, centre=centre, scale=scale, reach=reach, limit=limit * ~empty)


def _of_flags(flags: Rows, observed: Array, budget: Budget) -> ColumnScales:
    part = budget.part(enough=_FLAGS_ENOUGH * math.sqrt(flags.d) / flags.weight)
    means, std = part.release("flag shares", mean_in_box(flags, 0, 1))
    return of_indicators(means / observed, std / observed)


def _of_public_rows(public: PublicSummary) -> ColumnScales:
    error = np.hypot(public.cells**-0.5, _PUBLIC_ERROR)
    return ColumnScales.of(public.centre, error * public.scale, public.scale, error)


def _is_like(sample: Rows, public: PublicSummary, observed: Array, budget: Budget) -> Array:
    """Whether each column's histogram is like that of the public rows."""
    table = transforms.rescaled(sample, public.centre, public.scale)
    shares, std = _histograms("public rows check", table, PUBLIC_EDGES, observed, budget)
    apart = np.abs(shares - public.shares).max(axis=1)
    return apart < _UNLIKE + _UNLIKE_Z * np.hypot(std, 0.5 / np.sqrt(public.cells))


def _histograms(
    name: str, table: Rows, edges: Array, observed: Array, budget: Budget, std: float = _LEAST_STD
) -> Noisy:
    """Shares of the observed cells, with a noise of `std` if the budget allows."""
    part = budget.part(enough=_mu_for(std, table, observed))
    shares, std = part.release(name, bin_shares(table, edges))
    return Noisy(shares / observed[:, None], std / observed)


def _mu_for(std: float, table: Rows, observed: Array) -> float:
    return math.sqrt(2 * table.d) / (table.weight * observed.min() * std)


def _searched(sample: Rows, bounds: Array, observed: Array, budget: Budget) -> ColumnScales:
    origin = np.where((bounds[0] < 0) & (bounds[1] > 0), 0.0, bounds[0])
    offsets, spans = transforms.rescaled(sample, origin), bounds[1] - bounds[0]
    magnitudes = _magnitudes(offsets, observed, _MAGNITUDES_SHARE, budget)
    belief, constant, size = locating.from_magnitudes(magnitudes, spans)
    belief = belief._replace(centre=belief.centre * ~constant)
    # A zoom would close in on the zeros of a sparse column, and lose its other values.
    dense = locating.zero_shares(magnitudes) <= SPARSE
    belief, narrow = _zoomed(offsets, belief, dense, observed, _MOST_ZOOMS, budget)
    if narrow.any() and _mu_for(_HOPELESS_STD / 3, offsets.columns(narrow), np.ones(1)) < budget.mu:
        own, constant[narrow], size[narrow] = _from_pairs(
            offsets.columns(narrow), belief.at(narrow), spans[narrow], observed[narrow], budget
        )
        belief, narrow = belief.updated(narrow, own), np.zeros_like(narrow)

    centre, log_scale, error = origin + belief.centre, *belief[2:]
    found = (
        ~(constant | narrow)
        & (error < _SCALE_FOUND)
        & (belief.centre_error < 2 * np.exp(log_scale))
    )
    log_scale[found], error[found] = locating.pooled_scales(log_scale[found], error[found])
    scale = np.minimum(np.maximum(np.exp(log_scale), belief.centre_error), spans / 2)
    lost = ~found & (spans < np.inf)
    scale[lost] = np.maximum(scale[lost], spans[lost] / _LOOSEST_SPAN)
    scale = np.where(constant, _RESOLUTION * np.where(centre, np.abs(centre), 1.0), scale)
    centre_std = np.minimum(belief.centre_error, spans / 2) * ~constant
    scales = ColumnScales.of(centre, centre_std, scale, error, found=found, constant=constant)
    # All of a sparse column's variance lies in values that are many scales out.
    reach = np.maximum(scales.reach, np.minimum(_SPARSE_REACH * size, spans))
    return replace(scales, reach=reach, guessed=constant & (size == 0))


def _magnitudes(offsets: Rows, observed: Array, share: float, budget: Budget) -> Noisy:
    """Histograms on a logarithmic axis, with a closer look at the columns that are mostly 0."""
    needed = (_mu_for(_USEFUL_STD, offsets, np.ones(1)) / budget.mu) ** 2
    part = budget.part(min(max(needed, share), _MOST_MAGNITUDES_SHARE))
    shares, std = _histograms("column magnitudes", offsets, MAGNITUDE_EDGES, observed, part)
    sparse = locating.zero_shares(Noisy(shares, std)) > SPARSE
    part = budget.part(_SPARSE_SHARE * math.sqrt(sparse.mean()))
    for z, least in _CLOSER_LOOKS:
        nonzero = 1 - locating.zero_shares(Noisy(shares, std))
        wanted = np.maximum((nonzero - 2 * std) / z, least)
        if not (sparse := sparse & (std > wanted)).any() or part.mu < _SPENT * budget.mu:
            break
        table, seen, least = offsets.columns(sparse), observed[sparse], wanted[sparse].min()
        again = _histograms("column magnitudes", table, MAGNITUDE_EDGES, seen, part, least)
        weight = std[sparse] ** 2 / (std[sparse] ** 2 + again.std**2)
        shares[sparse] += weight[:, None] * (again.estimate - shares[sparse])
        std[sparse] = again.std * np.sqrt(weight)
    return Noisy(shares, std)


def _zoomed(
    sample: Rows, belief: Belief, columns: Array, observed: Array, zooms: int, budget: Budget
) -> tuple[Belief, Array]:
    """Zoom into these columns until their bins fit. Also return those that are still narrow."""
    std = _mu_for(1.0, sample, observed) / budget.part(_ZOOM_SHARE).mu
    std, columns = min(max(std, _LEAST_STD), _NOISIEST_ZOOM), columns.copy()
    narrow, was_narrow = columns.copy(), np.zeros_like(columns)
    for zoom in range(1, zooms + 1):
        prior, part = belief.at(columns), budget.part(0.5)
        table = transforms.rescaled(sample.columns(columns), prior.centre, prior.bin_width)
        if not columns.any() or _mu_for(_HOPELESS_STD, table, observed[columns].max()) > part.mu:
            break
        shares = _histograms("column scales", table, ZOOM_EDGES, observed[columns], part, std)
        posterior = locating.from_zoom(shares, prior)
        belief, change = belief.updated(columns, posterior), posterior.bin_width / prior.bin_width
        # A narrow column on a bin's edge can pass for a wider one, which the next zoom would show.
        unconfirmed = was_narrow[columns] & (std < _CONFIRMING_STD)
        was_narrow[columns] = change < 1 / _SETTLED
        narrow[columns] = was_narrow[columns] | unconfirmed
        unsure = posterior.log_scale_error > _SCALE_SETTLED + 2 * std * (zoom - 1)
        if zoom == 1 and std < _CONFIRMING_STD:  # In the first, two full bins are the only sign.
            unsure |= locating.fills_two_bins(shares)
        columns[columns] = narrow[columns] | unsure | (change > _SETTLED)
        if zoom > 1 and was_narrow.mean() > _MOSTLY_NARROW:
            break
    return belief, narrow


def _from_pairs(
    sample: Rows, belief: Belief, spans: Array, observed: Array, budget: Budget
) -> Magnitudes:
    """For columns that lie very far from 0, or mostly at one value.

    The differences of pairs show the scale wherever a column lies, but there are half as many.
    """
    pairs = transforms.pair_distances(sample)
    magnitudes = _magnitudes(pairs, np.ones(sample.d), _PAIRS_SHARE * min(sample.d / 3, 1), budget)
    apart, constant, size = locating.from_magnitudes(magnitudes, spans)
    scale = np.hypot(apart.centre, np.exp(apart.log_scale)) / (math.sqrt(2) * observed)
    own = belief._replace(log_scale=np.log(scale), log_scale_error=apart.log_scale_error)
    belief = belief.updated(~constant, own.at(~constant))
    if (far := constant | (belief.centre_error > scale)).any():
        # Bins of width 0 look for a constant column's exact value.
        table, widths = sample.columns(far), (_FAR_BIN_WIDTH * scale * ~constant)[far]
        part = budget.part(_FAR_SHARE, enough=_mu_for(_FAR_STD, table, observed[far]))
        bins, cleared = part.fullest_bins("fullest bins", grid_counts(table, widths))
        far[far] = cleared
        belief.centre[far] = grid_points(bins, widths)[cleared]
        belief.centre_error[far] = widths[cleared] / math.sqrt(12)
        belief, _ = _zoomed(sample, belief, far & ~constant, observed, 1, budget)
    return Magnitudes(belief, constant & far, size)


def _with_tails(sample: Rows, scales: ColumnScales, numbers: Array, budget: Budget) -> ColumnScales:
    """Raise each scale and reach to the far values that are many enough to show."""
    table = transforms.rescaled(sample, scales.centre, np.where(numbers, scales.scale, np.inf))
    counts, std = budget.release("column tails", half_octaves(table, _TAILS_FROM, _TAIL_BINS))

    bins = np.arange(_TAIL_BINS)
    rivals = sample.d * np.where(bins < _NEAR_TAIL_BINS, _NEAR_TAIL_BINS, _FAR_RIVALS)
    clear = above_noise(counts / std, -ndtri(_FALSE_TAIL / rivals))
    tops = _TAILS_FROM * np.exp2((bins + 1) / 2)
    reach = np.where(clear > 0, tops, 0).max(axis=1) * scales.scale
    in_the_tail = clear @ tops**2 * std / (math.sqrt(2) * sample.weight * scales.observed)
    parts = clear * tops**2
    last = np.take_along_axis(parts, (bins * (clear > 0)).argmax(axis=1)[:, None], axis=1)[:, 0]
    many = (clear > 0).sum(axis=1) >= _ENDLESS_BINS
    scale, grown = scales.scale * np.sqrt(np.maximum(in_the_tail, 1.0)), in_the_tail > 1
    return replace(
        scales,
        centre_std=np.where(grown, np.maximum(scales.centre_std, scale / 3), scales.centre_std),
        scale=scale,
        scale_error=np.where(grown, _SCALE_SETTLED, scales.scale_error),
        reach=np.maximum.reduce([scales.reach, reach, 2 * scale * grown]),
        found=scales.found | (scales.constant & grown),
        constant=scales.constant & ~grown,
        long_tail=grown | (reach > _LONG_TAIL * scales.scale),
        endless=many & (last > _ENDLESS_SHARE * parts.max(axis=1)),
    )
