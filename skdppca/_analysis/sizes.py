"""Reading noisy histograms of sizes in half octaves: which bins hold people.

The last bins of a tail hold too few people to show. They are inferred from those before them.
"""

import math
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import binary_propagation, convolve1d, correlate1d, distance_transform_edt
from scipy.special import ndtr, ndtri, softmax

from skdppca._analysis.thresholds import CLEAR_Z, FAINT_Z
from skdppca._support.typing import Array

_FALSE_ALARMS = 1e-3  # the chance that noise alone fills the bin where people are most expected
_DOUBTED_BINS = 16  # noise then fills a bin 200 scales out or more in about one fit in 100,000
_IN_THIN_ENDS = 0.5  # standard deviations of people lie in a bulk's ends, for each bin that shows
_FITTED_BINS = 8  # the last of those that show, from which a tail is continued
HIDDEN_BINS = 8  # and for how many more
_RATIOS = np.linspace(0.05, 0.65, 13)  # of a tail's count in one bin to that in the one before
_BENDS = np.geomspace(0.01, 0.3, 7)  # of its log counts, which are a parabola if it is lognormal
_MISFIT = 0.1  # no such tail is expected to give a count more closely than this share of it,
_MISFIT_PER_BIN = 0.05  # and this more for each bin toward the bulk, which has ties and groups
_ABRUPT_ODDS = 0.02  # that the counts stop at the last bin, as those of a flag or a far group do
_MOST_HIDDEN = 0.05  # of the people may be in a bin that does not show
_FAR_GROUP_Z = 6
_CROWDED = 0.03  # of the people, in one bin
_TO_TOP = 1.23  # from the square of a bin's upper quarter point to that of its edge, at most
_TAIL_RANK = 0.75  # a bar that leaves out a tail is worse than one that is too wide
_UPPER_RANK, _UPPER_RATIO = 0.9, 3  # a typical size is at least that quantile over this ratio

_STEPS = np.arange(1 - _FITTED_BINS, HIDDEN_BINS + 1)
_TAILS = np.array([r**_STEPS * np.exp(-bend * _STEPS**2) for r, bend in product(_RATIOS, _BENDS)])
_SHAPES = np.vstack([_TAILS, _TAILS * (_STEPS <= 0), _STEPS == 0])  # or an abrupt end
# A Gaussian's, if the last bin starts at each of these many standard deviations.
_STARTS = np.geomspace(0.5, 4, 19)[:, None] * np.exp2(_STEPS / 2)
_GAUSSIAN = ndtr(-_STARTS) - ndtr(-math.sqrt(2) * _STARTS)
_THIN_GROUP = np.diff(2 * ndtr(np.exp2(np.arange(-5.5, 6) / 2)))  # half-normal sizes, by bin


class Sizes(NamedTuple):
    """The `shares` of the people whose sizes are these rising `values`. The others have 0."""

    values: Array
    shares: Array
    noise: float  # in a bin's share; it is infinite if they rest on a guess alone
    total: float = 0.0  # what the shares should add up to, if that is known

    @property
    def is_measured(self) -> bool:
        return self.noise < math.inf

    @property
    def mean(self) -> float:
        return float(self.values @ self.shares)

    @property
    def typical(self) -> float:
        """The median, unless most sizes are next to 0, as are those of ties from a noisy centre."""
        return max(self.quantile(0.5), self.quantile(_UPPER_RANK) / _UPPER_RATIO)

    @property
    def root_mean_square(self) -> float:
        """Of those above 0, with any thin tail cut at its `end`."""
        return math.sqrt(np.average(np.minimum(self.values, self.end) ** 2, weights=self.shares))

    def clipped_mean(self, clips: Any) -> Any:
        return np.minimum(self.values, np.asarray(clips)[..., None]) @ self.shares

    def quantile(self, rank: float) -> float:
        """Of those above 0."""
        values, shares = self.values[self.shares > 0], self.shares[self.shares > 0]
        ranks = (shares.cumsum() - shares / 2) / shares.sum()
        return math.exp(np.interp(rank, ranks, np.log(values)))

    @property
    def end(self) -> float:
        """The largest size that enough people have to show."""
        shown = min(self._unseen, 2 * self.shares.max())
        return float(self.values[2 * self.shares >= shown][-1])

    @property
    def full_end(self) -> float:
        """Of squares: the top of the last bin that is too full to be part of a thin tail."""
        return self.values[2 * self.shares >= _FAR_GROUP_Z * self.noise].max(initial=0) * 2**0.25

    @property
    def abrupt_end(self) -> float:
        """Of squares: the top of the last bin if it holds many, as on a scale of answers, or 0.

        They may all have one value, anywhere in that bin.
        """
        is_crowded = 2 * self.shares[self.values == self.end].sum() > _CROWDED
        return self.end * _TO_TOP * (is_crowded and self.is_measured)

    @property
    def _unseen(self) -> float:
        return min(FAINT_Z * self.noise, _MOST_HIDDEN)

    def with_long_tail(self, share: float = 1.0) -> "Sizes":
        """These squares, with this share of the people whom the noise could hide past their `end`.

        Each octave has half the people of the one before, and so as much of the variance.
        """
        steps, shown = np.arange(1, 2 * HIDDEN_BINS + 1) / 2, self.values <= self.end
        return self._replace(
            values=np.append(self.values[shown], self.end * 2**steps),
            shares=np.append(self.shares[shown], share * self._unseen / 2 ** (steps + 1)),
        )

    def roots(self) -> "Sizes":
        return self._replace(values=np.sqrt(self.values))

    @property
    def sure(self) -> "Sizes":
        """Less those who lie beyond a gap, if they may be only noise."""
        fullest = 2 * np.maximum.accumulate(self.shares[::-1])[::-1]  # A bin has two values.
        # Even faint bins hold people, if the nearer ones do not account for everyone.
        lacking = (self.total - self.shares.cumsum()) / self.noise
        is_needed = _is_many(lacking, np.cumsum(self.shares > 0) / 2)
        return self._up_to_gap((fullest < _FAR_GROUP_Z * self.noise) & ~is_needed)

    def without_outliers(self, most: float) -> "Sizes":
        """Less those who lie beyond a gap, if they are under this share."""
        return self._up_to_gap(self._beyond < most)

    def _up_to_gap(self, may_end: Array) -> "Sizes":
        is_end = may_end & (self.shares == 0) & (self._beyond < self.shares.sum() / 2)
        end = int(is_end.argmax()) if is_end.any() else None
        return self._replace(values=self.values[:end], shares=self.shares[:end])

    @property
    def _beyond(self) -> Array:
        return self.shares[::-1].cumsum()[::-1]


def gaussian_squares(variance: float) -> Sizes:
    edges = np.exp2(np.arange(-HIDDEN_BINS * 2, HIDDEN_BINS + 2) / 4)
    return Sizes(variance * edges[:-1] * edges[1:], 2 * np.diff(ndtr(edges)), math.inf)


def shown_counts(z: Array, distances: Array, rivals: int = 1) -> Array:
    """Histograms in standard deviations of their noise, with 0 in the bins that noise explains.

    A false bin does more harm the farther it is from where people are expected, so its share of
    the false alarms falls with its distance, in bins. `rivals` histograms share them alike.
    """
    needed = -ndtri(_FALSE_ALARMS / rivals / (1 + distances) ** 2)
    pairs = correlate1d(z, [0.0, 1.0, 1.0], mode="constant") / np.sqrt(2)
    is_beside = z > FAINT_Z  # Next to a bin that holds people, that is enough.
    seeds = is_beside & (np.maximum(z, pairs) > needed)
    return z * binary_propagation(seeds, np.ones((1, 3), dtype=bool), is_beside)


def doubted(distances: Array) -> Array:
    """Far past a bulk whose place is known, a false bin would outweigh it, so it must show more."""
    return distances * np.exp(distances / _DOUBTED_BINS)


def last_bins(shown: Array) -> Array:
    return (np.arange(shown.shape[1]) * (shown > 0)).argmax(axis=1)


def thin_group(z: Array, shown: Array, total: float, distances: Array) -> Array:
    """The counts of the people whom one `shown` histogram leaves out of its known `total`.

    Where most rows tie, the others can be spread too thinly for any bin to show. Their number is
    known, though, so only their place need be found. All is in standard deviations of the noise.
    """
    is_free, lacking = shown == 0, total - shown.sum()
    if is_free.all() or not _is_many(lacking, np.sum(~is_free)):
        return np.zeros(len(z))
    counts = lacking * _THIN_GROUP
    energies = correlate1d(1.0 * is_free, counts**2, mode="constant")
    fits = correlate1d(z * is_free, counts, mode="constant") - energies / 2
    # They are as likely beside those that show as where people are expected.
    distances = np.minimum(distances, distance_transform_edt(is_free))
    log_odds = np.where(is_free, fits - distances, -np.inf)
    # The total may itself be wrong, as when the weights' sum is noisy. Then no place fits.
    is_place = (np.arange(len(z)) == log_odds.argmax()) & (log_odds > -(CLEAR_Z**2) / 2)
    return convolve1d(1.0 * is_place, counts, mode="constant") * is_free


def _is_many(lacking: Any, bins: Any) -> Any:
    """Whether more is `lacking` from so many bins than their noise and thin ends explain."""
    return lacking > CLEAR_Z * np.sqrt(1 + bins) + _IN_THIN_ENDS * bins


def hidden_tails(z: Array, last: Array, gaussian_odds: float = 0.0) -> Array:
    """The counts to expect after each `last` bin: the posterior mean over lognormal tails.

    With `gaussian_odds`, it is a posterior quantile, which a small chance of a long tail leaves.
    """
    places = last[:, None] + _STEPS
    is_inside = (places >= 0) & (places < z.shape[1])
    window = np.take_along_axis(z, places.clip(0, z.shape[1] - 1), axis=1) * is_inside
    shapes, priors = _SHAPES, np.where(_SHAPES[:, -1] == 0, _ABRUPT_ODDS, 1.0)
    if gaussian_odds:
        each = gaussian_odds * priors.sum() / len(_GAUSSIAN)
        shapes, priors = np.vstack([shapes, _GAUSSIAN]), np.append(priors, [each] * len(_GAUSSIAN))
    misfits = _MISFIT + _MISFIT_PER_BIN * np.maximum(-_STEPS, 0)
    weights = is_inside / (1 + (misfits * window) ** 2)
    energies = weights @ shapes.T**2
    heights = np.maximum(weights * window @ shapes.T, 0) / energies
    chances = softmax(heights**2 * energies / 2 + np.log(priors), axis=1)
    hidden = shapes[:, _FITTED_BINS:]
    if gaussian_odds:
        order = np.argsort(heights * (hidden @ np.exp2(np.arange(HIDDEN_BINS))), axis=1)
        ranks = np.take_along_axis(chances, order, axis=1).cumsum(axis=1)
        middle = (ranks > _TAIL_RANK).argmax(axis=1)
        chances = np.arange(len(shapes)) == order[np.arange(len(z)), middle][:, None]
    return (chances * heights) @ hidden
