"""The main release of the dense route: rounds of second moments of standardized, clipped rows.

A round's noise is in proportion to its clip radius, which the largest directions set. So the first
round finds those, and the last shrinks them to a common size beforehand, as CoinPress does (Biswas
et al. 2020). A small table cannot spare the budget, and gets the last round alone.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from skdppca._analysis import covariance as analysis
from skdppca._analysis.covariance import Round
from skdppca._analysis.scales import ColumnScales
from skdppca._mechanisms.common.clips import Clip, Tradeoff, private_clip
from skdppca._mechanisms.common.moments import standardized
from skdppca._results import Scatter
from skdppca._statistics import transforms
from skdppca._statistics.moments import person_norms, second_moment
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget, Noisy

_FIRST_ROUND_SHARE = 0.3  # the first round; the last gets all that is left
_EXTRA_ROUND_SHARE = 0.15  # each further one, if a wanted direction is still lost in the noise
_EARLY_CLIP_SHARE = 0.08  # of an early round, for its clip radius
_LAST_CLIP_SHARE = 0.03  # the same for the last round

_SAMPLED = 2  # times the size of its sample: so long a table needs fewer precautions
_LONG = 4  # times the size of its sample: the early steps of so long a table see only that
_FIRST_ROUND_NEEDS = 0.04  # skip it if d / (mu n), about the noise in a correlation, is above this
_NO_NEED_TO_WHITEN = 0.002  # whitening doubles a long table's work; skip it below this noise
_FLOAT32_FROM = 64  # columns: whitening is then the slowest step, and float32 halves its time
_FLOAT32_STEEPEST = 1e3  # the largest ratio of its stretches that leaves float32 four digits
_MOST_EXTRA_ROUNDS = 2
_STEEP = 15  # they run only if the first variance is this many times the last one wanted
_HIDDEN = 2  # and a wanted variance is under this many times its noise
# Clipping shrinks all entries nearly alike, which variances notice and correlations do not.
_FOR_CORRELATIONS = Tradeoff(bias=0.2, free=0.2, needs=45)
_FOR_VARIANCES = Tradeoff(bias=0.7, free=2.0, needs=25)
_CONSTANT = 0.03  # the square of the column that carries the mean, as a share of the clip radius
_LEAST_COLUMN_WEIGHT = 0.3  # in the first round, of a column too small to matter in raw units
_MUCH_SHRUNK = 0.8  # a column with less variance than this, over its divisor, has a long tail
_MINOR_WEIGHT = 5  # whitened, the minor directions together weigh at most this many wanted ones
_STEEPEST = 1e12  # the largest ratio of variances that whitening undoes
_SAMPLING_ERROR = 2.0  # over sqrt(n), in a sample's second moments


@dataclass(frozen=True)
class Aim:
    """What the covariance is wanted for: its top `rank` directions, standardized or raw."""

    rank: int
    standardized: bool
    every_column: bool = False  # whether each column's own variance will be read
    capped: bool = False  # whether cells are capped at released limits
    winsorized: bool = False  # whether `transform` will cap them too

    def last_wanted(self, variances: Array) -> float:
        return max(np.sort(variances)[-np.clip(self.rank, 1, len(variances))], 1e-300)


class Tables(NamedTuple):
    rows: Rows
    early: Rows  # for the steps before the last round: the same, or the sample of a long table
    sample: Rows  # of whole persons, for the search and the clip radii

    @classmethod
    def of(cls, rows: Rows, sample: Rows) -> "Tables":
        return cls(rows, sample if sample.n * _LONG <= rows.n else rows, sample)

    def capped(self, limits: Array | None) -> "Tables":
        rows, early, sample = (transforms.capped(each, limits) for each in self)
        return Tables(rows, rows if self.early is self.rows else early, sample)

    @property
    def is_sampled(self) -> bool:
        return self.sample.n * _SAMPLED <= self.rows.n


class Measured(NamedTuple):
    matrix: Scatter  # the second moments of (x - scales.centre) / divisors
    divisors: Array
    scales: ColumnScales  # with the centre that the rounds found
    kept: float  # about how much of the variance the last clip left
    sampling_error: float  # of the early steps, if they saw only a sample


class _Whitening(NamedTuple):
    """A matrix for the standardized rows, or its diagonal, and the variances to expect."""

    transform: Array
    variances: Array
    unfinished: bool = False  # whether a wanted direction was too small to be seen
    gain: float = math.inf  # how many times the last wanted variance went into the trace before
    precision: type = np.float64  # that its product with the rows needs

    @property
    def factor(self) -> Array:
        return self.transform.astype(self.precision)

    @property
    def matrix(self) -> Array:
        return np.diag(self.transform) if self.transform.ndim == 1 else self.transform


def moments_in_rounds(tables: Tables, scales: ColumnScales, aim: Aim, budget: Budget) -> Measured:
    rows, early, sample = tables
    d, is_long = rows.d, early is not rows
    divisors = scales.divisors(d + 3 * math.sqrt(d) + 4)  # No tail outweighs an ordinary row.
    variances = scales.mean_squares(divisors)
    # From these columns to those of the aim. A constant column must not pass for a large one.
    sizes = np.where(scales.constant, divisors.min(), divisors)
    to_aim = variances**-0.5 if aim.standardized else sizes / sizes.max()
    in_aim = variances * to_aim**2
    # The first round has only these weights: a column that is small in the aim gets less budget.
    weights = np.clip((in_aim / aim.last_wanted(in_aim)) ** 0.25, _LEAST_COLUMN_WEIGHT, 1.0)
    whitening = by_column = _Whitening(weights, weights**2)

    def run(
        table: Rows, scales: ColumnScales, whitening: _Whitening, part: Budget, clip_share: float
    ) -> tuple[Round, ColumnScales, float]:
        # The limits on cells grow with the sample, and soon lie too far out to matter.
        limited = not (tables.is_sampled and scales.found.all())
        whitened = partial(_whitened, scales, divisors, whitening.factor, limited)
        clip = _clip(whitened(sample, 0.0), whitening, table.weight, aim, part, clip_share)
        table = whitened(table, constant := math.sqrt(_CONSTANT * clip.radius))
        return *_round(table, constant, scales, divisors, whitening, clip, part), clip.kept

    rounds: list[Round] = []
    sampling_error = _SAMPLING_ERROR / math.sqrt(early.weight) * is_long
    if d / (rows.weight * budget.mu) < _FIRST_ROUND_NEEDS:
        for share in _FIRST_ROUND_SHARE, *[_EXTRA_ROUND_SHARE] * _MOST_EXTRA_ROUNDS:
            found, scales, _ = run(early, scales, whitening, budget.part(share), _EARLY_CLIP_SHARE)
            rounds = [*rounds[:1], found]
            whitening = _whitening(analysis.pooled(rounds), variances, to_aim, aim)
            if not whitening.unfinished:
                break
        rounds = [rounds[0]._replace(noise=math.hypot(rounds[0].noise, sampling_error))]
    if is_long and whitening.gain / (rows.weight * budget.mu) < _NO_NEED_TO_WHITEN:
        whitening = by_column
    # The sample's centre is not the table's.
    centre_std = np.hypot(scales.centre_std, sampling_error * scales.scale * ~scales.constant)
    scales = replace(scales, centre_std=centre_std)
    last, scales, kept = run(rows, scales, whitening, budget, _LAST_CLIP_SHARE)
    return Measured(analysis.pooled([*rounds, last]), divisors, scales, kept, sampling_error)


def _clip(
    sample: Rows, whitening: _Whitening, n: float, aim: Aim, budget: Budget, share: float
) -> Clip:
    trace = max(whitening.variances.sum(), 1.0)
    directions = max(np.sqrt(whitening.variances).sum() ** 2 / trace, 1.0)  # that matter, in effect
    return private_clip(
        "covariance clip",
        person_norms(sample),
        budget.part(share),
        guess=trace + 2,
        noise=directions / (n * budget.mu),
        n=n,
        tradeoff=_FOR_CORRELATIONS if aim.standardized else _FOR_VARIANCES,
    )


def _whitened(
    scales: ColumnScales,
    divisors: Array,
    transform: Array,
    limited: bool,
    rows: Rows,
    constant: float,
) -> Rows:
    centre, factors = scales.centre, 1 / divisors
    if limited:
        rows, centre, factors = (
            standardized(rows, scales, divisors),
            np.zeros(rows.d),
            np.ones(rows.d),
        )
    if transform.ndim == 1:
        return transforms.with_constant(rows, constant, centre, factors * transform)
    table = transforms.with_constant(rows, constant, centre, factors)
    return transforms.times(table, block_diag(transform, transform.dtype.type(1)))


def _round(
    table: Rows,
    constant: float,
    scales: ColumnScales,
    divisors: Array,
    whitening: _Whitening,
    clip: Clip,
    budget: Budget,
) -> tuple[Round, ColumnScales]:
    """With a constant column beside the rows, one release holds their mean and their moments."""
    d = table.d - 1
    moment = second_moment(table, clip.radius + constant**2, "covariance")
    matrix, std = budget.release_symmetric("covariance", moment)

    # A clip that cuts much may bias the mean as it does the variance.
    mean_std = math.hypot(std / math.sqrt(2) / constant, (1 - clip.kept) / 4)
    to_cells = divisors / scales.observed
    # A constant column keeps its exact value; its mean is held until it is known to vary.
    held = scales.constant & ~scales.empty & (scales.centre_std == 0)
    shift, shift_std = analysis.posterior_mean(
        Noisy(matrix[d, :d] / constant, mean_std),
        whitening.matrix,
        np.where(held, 1.0, scales.centre_std / to_cells),
    )
    scales = replace(
        scales,
        centre=scales.centre + shift * to_cells * ~held,
        centre_std=shift_std * to_cells * ~held,
        held_shift=shift * to_cells * held,
        held_std=shift_std * to_cells * held,
    )
    moved = shift @ whitening.matrix
    about_mean = matrix[:d, :d] / clip.kept - np.outer(moved, moved)
    return Round(whitening.matrix, about_mean, std / clip.kept), scales


def _whitening(moments: Scatter, variances: Array, to_aim: Array, aim: Aim) -> _Whitening:
    """A transform under which the wanted directions have variance 1, and the others less."""
    # A column that was shrunk for its long tail must stay so.
    padding = np.diag(np.where(variances < _MUCH_SHRUNK, 1 - variances, 0.0))
    padded = replace(moments, matrix=moments.matrix + padding)
    values, noise, vectors = analysis.spectrum(analysis.rescaled(padded, to_aim))
    floors = noise * math.sqrt(len(values))
    values = np.hypot(values, floors)
    values = np.maximum(values, max(values.max() / _STEEPEST, 1e-300))
    last = aim.last_wanted(values)
    # Fourth roots of the minor variances give the least error (Aumüller et al. 2023).
    targets, minor = np.sqrt(np.minimum(values / last, 1.0)), values < last
    targets[minor] /= max(targets[minor].sum() / (_MINOR_WEIGHT * max(aim.rank, 1)), 1.0)
    transform = to_aim[:, None] * vectors.T * np.sqrt(targets / values)
    unfinished = values.max() > _STEEP * last and ((values < _HIDDEN * floors) & ~minor).any()
    stretch = np.linalg.norm(transform[:, ~minor], axis=0).max()
    steepness = np.ptp(np.log(targets / values)) / 2
    quick = len(values) >= _FLOAT32_FROM and steepness < math.log(_FLOAT32_STEEPEST)
    gain = np.trace(padded.matrix) * stretch**2
    return _Whitening(
        transform, targets, bool(unfinished), gain, np.float32 if quick else np.float64
    )
