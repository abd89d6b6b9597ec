"""The tail that the squares' histograms are too noisy to show, from counts for them all."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skdppca._analysis.sizes import Sizes
from skdppca._analysis.thresholds import FIRM_Z, LIKELY_Z
from skdppca._mechanisms.common.closing import far_count
from skdppca._tables import Rows
from skdppca.privacy import Budget

_SHARE = 0.1  # the most for the count
_LONE_SHARE = 0.25  # or this, if there are no histograms to show a tail

GUESS_MARGIN = 1.2  # on a guessed deviation, as too low a clip does more harm than too high a one
_ENOUGH = 300  # mu n: the count then shows one person in a hundred
_ROUGH = 80  # mu n: with less, even the least count that shows is of many people
_UNSEEN_DOUBT = 0.5  # and the bars keep up to this much doubt, as it cannot rule out a mild tail
_BEFORE_END = 1.5  # it starts this many times short of the ends, or a thin tail would not show
_FARTHER = 4  # times those squares, where the count for a distant group starts
# These are in units of the least count that shows.
_NO_DOUBT, _FULL_DOUBT = 0.35, 0.85  # noise alone gives the first in one fit in six
_LIKELY = LIKELY_Z / FIRM_Z
_MUCH = 1.8  # it then stands for 0.4 of a variance
_WHOLE_TAIL = 2.7  # and this for as long a tail as the histograms' noise could hide


class Hidden(NamedTuple):
    people: float  # over the fewest that show
    is_much: bool  # whether those people hold much of a variance
    most: float  # the share of a whole long tail that the count allows
    doubt: float  # for the bars: from 0, if a long tail is ruled out, to 1 and beyond

    def thinned(self, sizes: Sizes) -> Sizes:
        """A tail that was only inferred is no heavier than the count allows."""
        allowed = sizes.with_long_tail(self.most)
        is_counted = sizes.end > sizes.mean  # Or else most rows tie, and the others lie too near.
        return allowed if is_counted and allowed.mean < sizes.mean else sizes

    def lengthened(self, sizes: Sizes, k: int) -> Sizes:
        """With as much of a long tail as the count shows. With one score, it is that one's own."""
        share = min(max(self.people / _WHOLE_TAIL, 1 / max(k, 1)), 1.0)
        return sizes.with_long_tail(share) if self.people > 1 else sizes


def hidden_tail(
    sample: Rows, sizes: Sequence[Sizes], k: int, budget: Budget, *, automatic: bool
) -> Hidden:
    """`is_much` is read, and so worth a further count, only for an `automatic` constant."""
    mu_n = sample.weight * _allowed(sizes, budget).mu
    # A long table's count stops at what is enough, while its histograms get ever finer.
    coarseness, fineness = max(mu_n / _ENOUGH, 1), min(mu_n / _ROUGH, 1)
    count = _count(sample, sizes, k, budget)
    if mu_n < _ROUGH and _NO_DOUBT < count < _LIKELY:  # A tail that it missed would hold much.
        count = (count + _count(sample, sizes, k, budget)) / 2
    is_much = count > max(_MUCH * fineness, _LIKELY)
    if automatic and count > _LIKELY and not is_much:
        # A mild tail and a distant group can give the same count, but not farther out.
        is_much = _count(sample, sizes, k, budget, _FARTHER) > _LIKELY
    # A wider bar does less harm than a higher clip, so it takes less evidence.
    doubt = max((count - _NO_DOUBT) / (_FULL_DOUBT - _NO_DOUBT), _UNSEEN_DOUBT * (1 - fineness))
    most = (max(count, 0) + _NO_DOUBT) / _WHOLE_TAIL * coarseness
    return Hidden(count, bool(is_much), most, doubt)


def confirmed(sample: Rows, sizes: list[Sizes], k: int, budget: Budget) -> list[Sizes]:
    """Without the far groups that may be only noise, unless a count finds people out there."""
    sure = [each.sure for each in sizes]
    if [each.end for each in sure] == [each.end for each in sizes]:
        return sizes
    return sizes if _count(sample, sure, k, budget) > _LIKELY else sure


def _count(
    sample: Rows, sizes: Sequence[Sizes], k: int, budget: Budget, farther: float = 1.0
) -> float:
    means = np.array([each.mean / (1 if each.is_measured else GUESS_MARGIN**2) for each in sizes])
    starts = np.array([max(each.end / _BEFORE_END, each.full_end) for each in sizes])
    part = _allowed(sizes, budget).part(enough=_ENOUGH / sample.weight)
    return far_count(sample, farther * means, part, rank=k, capped=False, followed=farther * starts)


def _allowed(sizes: Sequence[Sizes], budget: Budget) -> Budget:
    return budget.part(_SHARE if any(each.is_measured for each in sizes) else _LONE_SHARE)
