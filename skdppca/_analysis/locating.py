"""Reading a column's centre and scale from one noisy histogram of it.

The histogram is compared with those of many candidate distributions: a few shapes, at many shifts
and scales. Their posterior weights give a mean and a standard deviation, and an error for each.
This needs far less budget than reading single bins, as all bins speak together.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.ndimage import correlate1d
from scipy.special import ndtri, softmax

from skdppca._analysis.sizes import shown_counts
from skdppca._analysis.thresholds import CLEAR_Z, SURE_Z
from skdppca._support.typing import Array
from skdppca.privacy import Noisy

# The first histogram has bins of two octaves on each side of 0, with 1 in the middle of a bin.
# Its own middle bin holds only the cells that are 0.
BIN_RATIO = 4.0
_SIDE = 2.0 * BIN_RATIO ** np.arange(-240, 240)
MAGNITUDE_EDGES = np.r_[-_SIDE[::-1], _SIDE]
# Each later one has bins of one width about the centre, and a few wider ones beyond.
_OUTWARD = np.r_[np.arange(0.5, 8), 12, 20, 36, 68]
ZOOM_EDGES = np.r_[-_OUTWARD[::-1], _SIDE[0], _OUTWARD]  # An edge of 0 is slower to count.

SPARSE = 0.45  # a column with a larger share of zeros is sparse

_NEW_MAGNITUDES = 6  # a new magnitude is as likely as that of one of this many columns
_FLAG_ZEROS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.97)  # shares of 0 in the candidates of only 0 and 1
_UNDER_ONE = 0.5  # the lower edge of the magnitude bin of 1
_MISFIT = 0.03  # no shape is expected to give a bin's share more closely than this
_WINDOW = 4  # magnitude bins on each side of the fullest, on which candidates are compared
_OWN_BINS = 2  # of those on each side, which an ordinary column's own values fill
_USUAL_MAGNITUDES = 5.0  # bins: four columns in five lie within this many of 1
_LEAST_EVIDENCE = 4  # log odds for values other than 0, in a column that is mostly 0
_FALSE_REACH = 5e-4  # the chance, in a whole table, that noise fills the bin beyond a column's own
_SPARSE_EXTENT = 3  # times the lower edge of the fullest bin, whose upper edge is 4 times that
_WIDTH_IN_SCALES = 1.6  # wide bins show a scale best, as the noise is the same in any bin
_WIDTH_IN_ERRORS = 0.3  # so that the even bins cover the centre's error
_TIGHT_SPAN = 10.0  # standard deviations lie between tight bounds, within a factor of two or so
_TIGHT_ODDS = 4.0  # that bounds are tight
_EVEN_AXIS = 4.0  # bin widths: centres are averaged on an axis that is logarithmic beyond this
_COLUMNS_AT_ONCE = 32  # so that their posteriors stay in the cache
_NORMAL = ndtri((np.arange(400) + 0.5) / 400)  # a shape is given as evenly spaced quantiles


class Belief(NamedTuple):
    """Posterior means and standard deviations, for each column."""

    centre: Array
    centre_error: Array
    log_scale: Array
    log_scale_error: Array

    @property
    def bin_width(self) -> Array:
        """That of the histogram which would tell most."""
        scale = np.exp(self.log_scale)
        return np.maximum(_WIDTH_IN_SCALES * scale, _WIDTH_IN_ERRORS * self.centre_error)

    @property
    def magnitude(self) -> Array:
        return np.hypot(self.centre, np.exp(self.log_scale))

    def at(self, columns: Array) -> "Belief":
        return Belief(*(each[columns] for each in self))

    def updated(self, columns: Array, other: "Belief") -> "Belief":
        arrays = np.array(self)
        arrays[:, columns] = other
        return Belief(*arrays)


class Magnitudes(NamedTuple):
    """What a histogram on MAGNITUDE_EDGES shows of each column."""

    belief: Belief
    is_zero: Array  # whether no other value shows
    is_sparse: Array
    extent: Array  # of a sparse column's usual other values, or 0
    reach: Array  # a magnitude that many of its values are sure to pass, or 0
    doubt: Array  # the chance that the fullest bin is noise, and the column lies elsewhere


class _Candidates(NamedTuple):
    means: Array
    log_scales: Array
    log_priors: Array
    shares: Array  # a histogram for each
    energies: Array  # half its squared length


def from_magnitudes(shares: Noisy, spans: Array) -> Magnitudes:
    """Read histograms on MAGNITUDE_EDGES. `spans` are the widths of any bounds, or infinite."""
    (d, _), side = shares.estimate.shape, len(_SIDE)
    below, zeros, above = np.split(shares.estimate, [side, side + 1], axis=1)
    below, std = below[:, ::-1], shares.std[:, None]
    patterns = [
        below,
        above,
        *(_adjacent(each) for each in (below, above, (below + above) / 2**0.5)),
    ]
    evidence = (np.maximum.reduce(patterns).clip(0) / std) ** 2 / 2
    # Prior: a column has the magnitude of one of the others, or else a new one.
    log_prior = _magnitude_prior(spans)
    posteriors = softmax(evidence + log_prior, axis=1)
    others = correlate1d(posteriors.sum(axis=0) - posteriors, [0.25, 0.5, 0.25]).clip(0)
    prior = (_NEW_MAGNITUDES * np.exp(log_prior) + others) / (_NEW_MAGNITUDES + d - 1)
    log_prior = np.log(prior * (log_prior > -np.inf))
    # No zoom will check a sparse column, and a false scale spoils all that is divided by it.
    # So for such a column the odds against an unusual magnitude count three times.
    is_sparse = zeros[:, 0] > SPARSE
    against = (log_prior - log_prior.max(axis=1, keepdims=True))[is_sparse]
    evidence += log_prior
    evidence[is_sparse] += 2 * against
    fullest = evidence.argmax(axis=1).clip(_WINDOW, side - _WINDOW - 1)

    window = fullest[:, None] + np.arange(-_WINDOW, _WINDOW + 1)
    below, above = (np.take_along_axis(each, window, axis=1) for each in (below, above))
    local, width = np.hstack([below[:, ::-1], zeros, above]), _SIDE[fullest]
    candidates, log_tight = _magnitude_candidates(), np.log(spans / _TIGHT_SPAN / width)
    may_be_flag = is_sparse & (width == _UNDER_ONE)  # Small counts would pass for flags too.

    def log_priors(block: slice) -> Array:
        misfits = (candidates.log_scales - log_tight[block, None]) ** 2
        priors = np.log1p(_TIGHT_ODDS * np.exp(-misfits / 1.5))
        priors[~may_be_flag[block], : len(_FLAG_ZEROS)] = -np.inf
        return priors

    misfits = _MISFIT * np.clip(1 - zeros[:, 0], 0.1, 1)
    belief = _posterior(
        candidates, Noisy(local, shares.std), log_priors, np.zeros(d), width, misfits
    )
    margin = CLEAR_Z * shares.std + _MISFIT
    is_all_zeros = zeros[:, 0] > np.maximum(1 - margin, margin)  # as far as the noise can tell
    is_zero = is_all_zeros & (evidence.max(axis=1) < _LEAST_EVIDENCE)
    shown = shown_counts(np.maximum(below, above) / std, np.abs(window - fullest[:, None]), d)
    needed = max(SURE_Z, -ndtri(_FALSE_REACH / d))
    reach = np.max(_SIDE[window], axis=1, where=shown > needed, initial=0.0)
    is_elsewhere = np.abs(np.arange(side) - fullest[:, None]) > _OWN_BINS
    doubt = np.sum(softmax(evidence, axis=1), axis=1, where=is_elsewhere)
    return Magnitudes(belief, is_zero, is_sparse, _SPARSE_EXTENT * width * is_sparse, reach, doubt)


def middle_shares(shares: Array) -> Array:
    return shares[:, shares.shape[1] // 2]


def from_zoom(shares: Noisy, prior: Belief) -> Belief:
    """The belief after histograms of (x - prior.centre) / prior.bin_width on ZOOM_EDGES."""
    candidates, width = _zoom_candidates(), prior.bin_width
    mean_error, log_scale, log_scale_error = np.array(
        [prior.centre_error / width, prior.log_scale - np.log(width), prior.log_scale_error],
        np.float32,
    )[:, :, None]

    def log_priors(block: slice) -> Array:
        """Student's t with 3 degrees of freedom, so that a wrong belief can be overruled."""
        shifts = candidates.means / mean_error[block]
        stretches = (candidates.log_scales - log_scale[block]) / log_scale_error[block]
        return -2 * np.log((3 + shifts**2) * (3 + stretches**2))

    misfits = np.full(len(width), _MISFIT)
    return _posterior(candidates, shares, log_priors, prior.centre, width, misfits)


def _adjacent(shares: Array) -> Array:
    """The sum of each two neighbouring bins, scaled to have the noise of one."""
    return correlate1d(shares, [0.0, 0.5**0.5, 0.5**0.5], mode="constant")


def _magnitude_prior(spans: Array) -> Array:
    """Student's t with 3 degrees of freedom. With a longer tail, noise would win in a far bin."""
    from_one = np.log(2 * _SIDE) / np.log(4) / _USUAL_MAGNITUDES
    log_prior = np.log(2 / np.pi / _USUAL_MAGNITUDES) - 2 * np.log1p(from_one**2)
    tight = (spans[:, None] / 128 < _SIDE) * np.log(_TIGHT_ODDS)
    return np.where(spans[:, None] >= _SIDE, log_prior + tight, -np.inf)


def _posterior(
    candidates: _Candidates,
    shares: Noisy,
    log_priors: Callable[[slice], Array],
    origin: Array,
    width: Array,
    misfits: Array,
) -> Belief:
    """The candidates are for (x - origin) / width."""
    # On this axis, a far candidate with little weight cannot pull the centre.
    unknowns = np.column_stack([np.arcsinh(candidates.means / _EVEN_AXIS), candidates.log_scales])
    powers, moments = np.hstack([unknowns, unknowns**2]), np.empty((len(origin), 4))
    for start in range(0, len(origin), _COLUMNS_AT_ONCE):
        block = slice(start, start + _COLUMNS_AT_ONCE)
        fits = shares.estimate[block].astype(np.float32) @ candidates.shares.T - candidates.energies
        fits /= (shares.std[block, None] ** 2 + misfits[block, None] ** 2).astype(np.float32)
        moments[block] = softmax(fits + candidates.log_priors + log_priors(block), axis=1) @ powers
    (warped, log_scale), squares = np.split(moments.T, 2)
    errors = np.sqrt(np.maximum(squares - [warped**2, log_scale**2], 0.0))
    # The candidates are a grid, whose spacing adds to the errors. It is coarse far out.
    spacing = 0.025 + 0.1 * np.maximum(np.abs(warped) - 1.4, 0)
    return Belief(
        origin + _EVEN_AXIS * np.sinh(warped) * width,
        _EVEN_AXIS * np.cosh(warped) * np.hypot(errors[0], spacing) * width,
        log_scale + np.log(width),
        np.hypot(errors[1], 0.1),
    )


def _candidates(
    edges: Array, shapes: list[tuple[Array, float]], shifts: Array, scales: Array
) -> _Candidates:
    """Each shape at each shift and scale. A grid point's prior is the room that it stands for."""
    widths, heights = (np.gradient(x) if len(x) > 1 else 1 for x in (shifts, np.log(scales)))
    rooms = np.outer(widths, heights)
    shifts, scales = (grid.ravel() for grid in np.meshgrid(shifts, scales, indexing="ij"))
    parts = []
    for points, prior in shapes:
        below = np.searchsorted(np.sort(points), (edges - shifts[:, None]) / scales[:, None])
        shares = np.diff(below / len(points), prepend=0, append=1)
        means, deviations = shifts + scales * points.mean(), scales * points.std()
        energies = np.sum(shares**2, axis=1) / 2
        parts.append((means, np.log(deviations), np.log(prior * rooms.ravel()), shares, energies))
    return _Candidates(*(np.concatenate(x, dtype=np.float32) for x in zip(*parts, strict=True)))


def _skewed(sigma: float, zeros: float = 0.0) -> Array:
    """A lognormal shape, with this share of zeros."""
    count = round(len(_NORMAL) * (1 - zeros))
    return np.r_[
        np.zeros(len(_NORMAL) - count), np.exp(sigma * ndtri((np.arange(count) + 0.5) / count))
    ]


@functools.cache
def _magnitude_candidates() -> _Candidates:
    """In units of the fullest bin's lower edge. The first are flags, for the bin of 1 alone."""
    narrow = {0.7: 0.5, 0.4: 1.5, 0.2: 1.5, 0.1: 1, 0.03: 0.5, 0.003: 0.3}
    positive = [(1 + spread * _NORMAL, prior) for spread, prior in narrow.items()]
    positive += [(_skewed(0.5), 1.5), (_skewed(0.9), 1)]
    positive += [(_skewed(0.6, zeros), 0.3) for zeros in (0.3, 0.5, 0.65, 0.8, 0.9, 0.97)]
    sparse = [(np.r_[np.zeros(400 - 400 // step), _NORMAL[::step]], 0.2) for step in (2, 4, 10)]
    shapes = [
        (_NORMAL, 3.0),
        *sparse,
        *positive,
        *((-points, prior / 5) for points, prior in positive),
    ]
    side = 4.0 ** np.arange(-_WINDOW, _WINDOW + 1)
    scales = np.exp2(np.arange(-3, 5, 0.25) + 0.125)
    edges, flags = np.r_[-side[::-1], side], [(_skewed(0.0, zeros), 1.0) for zeros in _FLAG_ZEROS]
    parts = (
        _candidates(edges, flags, np.zeros(1), np.array([1 / _UNDER_ONE])),
        _candidates(edges, shapes, np.zeros(1), scales),
    )
    return _Candidates(*map(np.concatenate, zip(*parts, strict=True)))


@functools.cache
def _zoom_candidates() -> _Candidates:
    shapes = [(_NORMAL, 1.0), (np.sign(_NORMAL), 0.05)]
    sparse, uneven_flag = _skewed(0.5, 0.7), _skewed(0.0, 0.8)
    for points, prior in (_skewed(0.6), 0.5), (sparse, 0.05), (uneven_flag, 0.25):
        points = (points - points.mean()) / points.std()
        shapes += [(points, prior), (-points, prior / 4)]
    # No shift is on an edge, where any small scale would seem to fit two bins.
    outward = np.r_[np.arange(0.0625, 1, 0.125), np.arange(1.25, 8, 0.5), 9, 11, 16, 28, 50, 150]
    scales = np.exp2(np.r_[-7, -5, -4, np.arange(-3, 3, 0.33), 3.5, 4.5, 6, 8])
    return _candidates(ZOOM_EDGES, shapes, np.r_[-outward[::-1], outward], scales)
