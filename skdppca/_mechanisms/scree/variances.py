"""From directions to the variances along them, by a named method."""

import numpy as np

from skdppca._mechanisms.common.quantiles import median_length
from skdppca._mechanisms.common.samples import side_sample
from skdppca._mechanisms.robust.centre import Centre
from skdppca._mechanisms.scree.adaptive import adaptive_means
from skdppca._mechanisms.scree.huber import huber
from skdppca._mechanisms.scree.pmwm import pmwm
from skdppca._mechanisms.scree.settings import Scree
from skdppca._mechanisms.scree.squares import headroom, release_each, upper_squares
from skdppca._statistics import transforms
from skdppca._statistics.exact import plain_mean
from skdppca._statistics.means import clipped_means
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget, Noisy

_SPREAD_SHARE = 0.25  # the rows' distance from a public centre
# A high quantile of each column of squares. Only "clipped" takes its clip straight from that.
_QUANTILE_SHARES = {"clipped": 0.35, "huber": 0.15, "pmwm": 0.15}
_LEAST_SHARE_OUTSIDE = 0.01  # of the variance, in the guess at what the components leave


def private_variances(
    rows: Rows,
    centre: Centre,
    components: Array,
    shares: Array | None,
    scree: Scree,
    budget: Budget,
) -> tuple[Noisy, bool]:
    """The variances along `components`, then the variance left outside them, if any can be.

    `shares` are released guesses at each component's part of the variance. Also return whether
    the scale of the rows, if it had to be searched for, was found.
    """
    squares = transforms.squared_scores(rows, centre.mean, components, precise=budget.exact)
    spread, found = centre.spread, True
    if not scree.automatic:
        means = _ONE_MEAN_AT_A_TIME[scree.method](squares, None, scree, budget)
    elif budget.exact:
        exact = budget.gaussian("variances", plain_mean(squares, "variances"))
        means = Noisy(exact, np.zeros(squares.d))
    else:
        if spread is None:
            lengths = transforms.lengths(side_sample(rows, budget), centre.mean)
            spread, found, _ = median_length("spread", lengths, budget.part(_SPREAD_SHARE))
        shares = np.full(len(components), 1 / rows.d) if shares is None else shares
        outside = max(1 - shares.sum(), _LEAST_SHARE_OUTSIDE)
        deviations = spread * np.sqrt(np.append(shares, outside)[: squares.d])
        if scree.method == "adaptive":
            means = adaptive_means(squares, deviations, budget)
        else:
            part = budget.part(_QUANTILE_SHARES[scree.method])
            upper = upper_squares(side_sample(squares, budget), deviations, part)
            means = _ONE_MEAN_AT_A_TIME[scree.method](squares, upper, scree, budget)
    std = np.hypot(means.std, rows.weighing.error * np.nan_to_num(means.estimate))
    return Noisy(means.estimate * rows.bessel, std * rows.bessel), found


def _clipped(squares: Rows, upper: Array | None, scree: Scree, budget: Budget) -> Noisy:
    budgets = budget.parts(squares.d)
    clips = float(scree.clip) if upper is None else upper * headroom(squares.weight, budgets[0])
    return release_each(clipped_means(squares, 0.0, 0.0, clips), budgets)


_ONE_MEAN_AT_A_TIME = {"clipped": _clipped, "huber": huber, "pmwm": pmwm}
