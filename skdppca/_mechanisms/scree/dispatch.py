"""From directions to the variances along them, by a named method."""

import numpy as np

from skdppca._mechanisms.common.centre import Centre
from skdppca._mechanisms.common.quantiles import search_sample, typical_distance
from skdppca._mechanisms.scree.adaptive import adaptive_means
from skdppca._mechanisms.scree.clipped import clipped
from skdppca._mechanisms.scree.huber import huber
from skdppca._mechanisms.scree.pmwm import pmwm
from skdppca._mechanisms.scree.settings import Scree
from skdppca._mechanisms.scree.squares import Means, squared_scores, upper_squares
from skdppca._statistics.exact import plain_mean
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget

_ONE_MEAN_AT_A_TIME = {"clipped": clipped, "huber": huber, "pmwm": pmwm}

# These bear on accuracy only. Only "clipped" takes its clip straight from the high quantile.
_SPREAD_SHARE, _LEAST_VARIANCE_OUTSIDE = 0.25, 0.01
_QUANTILE_SHARES = {"clipped": 0.35, "huber": 0.15, "pmwm": 0.15}


def private_variances(
    rows: Rows,
    centre: Centre,
    components: Array,
    shares: Array | None,
    scree: Scree,
    budget: Budget,
) -> tuple[Means, bool]:
    """The variances along `components`, then the variance left outside them, if any can be.

    `shares` are released guesses at each component's part of the variance. Also return whether
    the scale of the rows, if it had to be searched for, was found.
    """
    squares = squared_scores(rows, centre.mean, components, precise=budget.exact)
    spread, found = centre.spread, True
    if not scree.automatic:
        means = _ONE_MEAN_AT_A_TIME[scree.method](squares, None, scree, budget)
    elif budget.exact:
        exact = budget.gaussian("variances", plain_mean(squares, "variances"))
        means = Means(exact, np.zeros(squares.d))
    else:
        if spread is None:
            sample, part = search_sample(rows, budget), budget.part(_SPREAD_SHARE)
            spread, found = typical_distance("spread", sample, centre.mean, part)
        shares = np.full(len(components), 1 / rows.d) if shares is None else shares
        outside = max(1 - shares.sum(), _LEAST_VARIANCE_OUTSIDE)
        guesses = spread * np.sqrt(np.append(shares, outside)[: squares.d])
        if scree.method == "adaptive":
            means = adaptive_means(squares, guesses, budget)
        else:
            part = budget.part(_QUANTILE_SHARES[scree.method])
            upper = upper_squares(search_sample(squares, budget), guesses, part)
            means = _ONE_MEAN_AT_A_TIME[scree.method](squares, upper, scree, budget)
    noise = np.hypot(means.noise, rows.weighing.error * np.nan_to_num(means.values))
    return Means(means.values * rows.bessel, noise * rows.bessel), found
