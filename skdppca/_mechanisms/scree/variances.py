"""From directions to the variances along them, by a named method.

One histogram of each squared score sizes any automatic clip. It also shows how much a clip cuts
off, which goes into the error bars and, if it is much, into a warning.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skdppca._analysis.sizes import Sizes, gaussian_squares
from skdppca._mechanisms.common.clips import WIDE, length_sizes, private_sizes
from skdppca._mechanisms.common.columns import affordance
from skdppca._mechanisms.common.samples import Samples
from skdppca._mechanisms.robust.centre import Centre
from skdppca._mechanisms.scree.clipped import adaptive, clipped
from skdppca._mechanisms.scree.hidden import GUESS_MARGIN, Hidden, confirmed, hidden_tail
from skdppca._mechanisms.scree.huber import huber
from skdppca._mechanisms.scree.pmwm import pmwm
from skdppca._mechanisms.scree.settings import Scree
from skdppca._mechanisms.scree.tuning import best_scree
from skdppca._statistics import transforms
from skdppca._statistics.exact import plain_mean
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget, Noisy

_SPREAD_SHARE = 0.15  # the most for the rows' distance from a public centre
_SIZES_SHARE = 0.3  # the histograms of the squares
_CHECK_SHARE = 0.15  # or this, if they only check a given constant

_SIZES_NEED = 40  # mu n, for one column: with less, the fullest bins would not show
_GAUSSIAN_ODDS = 3
_HIGH_GUESS = 1.5  # standard deviations
_LEAST_SHARE_OUTSIDE = 0.01  # of the variance, in the guess at what the components leave
_MUCH_CUT, _MUCH_CUT_BY_GIVEN = 0.35, 0.15  # of a variance; a user can mend the second
_LEAST_KEPT = 0.5  # a bar of more than the value itself would say no more than the warning does
_METHODS = {"adaptive": adaptive, "clipped": clipped, "huber": huber, "pmwm": pmwm}


class Squares(NamedTuple):
    """The squared scores and then any squared residual."""

    rows: Rows
    sample: Rows
    deviations: Array  # guesses at the roots of their means
    scale_found: bool


class Released(NamedTuple):
    means: Noisy
    cut: Array  # the part of each error that is for what was clipped away
    is_cut: Array  # whether that is much
    place: int  # of the method, among those on offer
    is_undecided: bool = False  # whether that choice rests on guesses alone


def squares_along(
    samples: Samples, centre: Centre, components: Array, shares: Array | None, budget: Budget
) -> Squares:
    """`shares` are released guesses at each component's part of the variance."""
    rows, sample = (
        transforms.squared_scores(each, centre.mean, components, precise=budget.exact)
        for each in (samples.rows, samples.large)
    )
    sample = sample.cached()
    rows = sample if samples.large is samples.rows else rows
    spread, found = centre.spread or 1.0, budget.exact or centre.spread is not None
    # If the squares cannot afford a histogram each, their clips rest on the rows' lengths alone.
    part = budget.part(_SIZES_SHARE)
    is_short = affordance(sample, part) < _SIZES_NEED
    if is_short or not found:
        lengths = transforms.lengths(samples.small, centre.mean)
        part = part if is_short else budget.part(_SPREAD_SHARE)
        if (sizes := length_sizes("spread", lengths, part, centre.spread)).is_measured:
            spread, found = sizes.root_mean_square if is_short else sizes.typical, True
    shares = np.full(len(components), 1 / samples.rows.d) if shares is None else shares
    shares = np.append(shares, max(1 - shares.sum(), _LEAST_SHARE_OUTSIDE))
    return Squares(rows, sample, spread * np.sqrt(shares[: rows.d]), found)


def _sizes_of(squares: Squares, budget: Budget) -> list[Sizes]:
    roots, guesses = transforms.powers(squares.sample, 0.5), _HIGH_GUESS * squares.deviations
    found = private_sizes(
        "variance scale",
        roots,
        budget,
        guesses,
        bins=WIDE,
        power=2,
        needs=_SIZES_NEED,
        gaussian_odds=_GAUSSIAN_ODDS,
    )
    guessed = map(gaussian_squares, (GUESS_MARGIN * squares.deviations) ** 2)
    return [own if own.is_measured else guess for own, guess in zip(found, guessed, strict=True)]


def private_variances(
    squares: Squares, screes: Sequence[Scree], k: int, budget: Budget, n: int
) -> Released:
    """By whichever of these methods suits the first k best. The whole table has n persons."""
    rows = squares.rows
    if budget.exact:
        return _exact_variances(squares, screes, budget)
    automatic = any(scree.automatic for scree in screes)
    is_given = len(screes) == 1 and not automatic
    sizes = _sizes_of(squares, budget.part(_CHECK_SHARE if is_given else _SIZES_SHARE))
    sizes = confirmed(squares.sample, sizes, k, budget)
    hidden = hidden_tail(squares.sample, sizes, k, budget, automatic=automatic)
    sizes = [hidden.thinned(each) for each in sizes]
    place = best_scree(rows, sizes, screes, k, budget) if len(screes) > 1 else 0
    scree, is_measured = screes[place], np.array([each.is_measured for each in sizes])
    likely = [hidden.lengthened(each, k) for each in sizes]
    (means, noise), tops = _METHODS[scree.method](rows, squares.sample, likely, scree, budget)
    kept = np.array(list(map(_kept_share, map(_given_mean, likely, means), tops)))
    sizes = list(map(_given_mean, sizes, means))
    cut = np.array([_cut_for_bar(*each, hidden) for each in zip(sizes, tops, strict=True)])
    unsampled = math.sqrt(1 / rows.n - 1 / n) * np.array(list(map(_deviation, likely)))
    errors = np.hypot(noise, means * np.hypot(np.hypot(cut, unsampled), rows.weighing.error))
    is_cut = 1 - kept > (_MUCH_CUT if scree.automatic else _MUCH_CUT_BY_GIVEN)
    is_cut |= scree.automatic and hidden.is_much
    released = Noisy(means * rows.bessel, errors * rows.bessel)
    is_undecided = len(screes) > 1 and not is_measured[:k].any()
    return Released(released, cut * np.abs(released.estimate), is_cut, place, is_undecided)


def _exact_variances(squares: Squares, screes: Sequence[Scree], budget: Budget) -> Released:
    """With no noise, the method that cuts off least is the best."""
    rows, sample, d = squares.rows, squares.sample, squares.rows.d
    found = [
        budget.gaussian("variances", plain_mean(rows, "variances"))
        if scree.automatic
        else _METHODS[scree.method](rows, sample, [], scree, budget)[0].estimate
        for scree in screes
    ]
    place = int(np.sum(found, axis=1).argmax())
    none = np.zeros(d)
    return Released(Noisy(found[place] * rows.bessel, none), none, none > 0, place)


def _given_mean(sizes: Sizes, mean: float) -> Sizes:
    """A released mean tells more than a guess does, but less than a histogram."""
    return sizes if sizes.is_measured else gaussian_squares(max(mean, sizes.mean / GUESS_MARGIN**2))


def _kept_share(sizes: Sizes, top: float) -> float:
    """Of a mean in which no square counted for more than `top`."""
    return max(sizes.clipped_mean(max(top, 0.0)) / sizes.mean, _LEAST_KEPT)


def _cut_for_bar(sizes: Sizes, top: float, hidden: Hidden) -> float:
    """Over the mean. It grows with the `hidden` count, toward and past that of a long tail."""
    shown, long = (1 / _kept_share(x, top) - 1 for x in (sizes, sizes.with_long_tail()))
    return min(shown + hidden.doubt * max(long - shown, 0), 1 / _LEAST_KEPT - 1)


def _deviation(sizes: Sizes) -> float:
    """Over their mean."""
    return math.sqrt(max(float((sizes.values / sizes.mean) ** 2 @ sizes.shares) - 1, 0.0))
