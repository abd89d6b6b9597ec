"""An audit of each release on its own: how far neighbours move it, over the noise that it gets.

One fit's releases are replayed into fits of tables that differ in one row. That holds every centre,
clip and branch fixed, so each release has its own worst pair among those rows. Its noise is then
measured by drawing it again. Their ratio is the share of its stated cost that it really spends.
"""

import math
import warnings
from collections import defaultdict
from itertools import combinations

import numpy as np
from scipy import sparse, stats
from scipy.optimize import brentq

from skdppca.privacy import pure_from_mu
from tests.support.estimators import configured
from tests.support.tap import movement, tapped

# A scale measured from this many draws is within 10%, but for about one time in a million.
DRAWS = 4000


def worst_movements(estimator, table, neighbourhoods):
    """Each release's calls, and the most that any of them moves, in sensitivities.

    `table` holds the arguments of `fit`. `neighbourhoods` makes, from the fitted estimator, lists
    of such tables, in each of which any two are neighbours.
    """
    with warnings.catch_warnings(action="ignore"):
        with tapped() as calls:
            fitted = configured(estimator).fit(**table)
        named, moved = defaultdict(list), defaultdict(float)
        for call in calls:
            named[call.name].append(call)
        for tables in neighbourhoods(fitted):
            replays = []
            for neighbour in tables:
                with tapped(calls) as replay:
                    configured(estimator).fit(**neighbour)
                replays.append(replay)
            for call, *twins in zip(calls, *replays, strict=True):
                farthest = max(movement(*pair) for pair in combinations(twins, 2))
                moved[call.name] = max(moved[call.name], farthest)
    return {name: (named[name], moved[name]) for name in named}


def noise_share(call):
    """The noise that this release really gets, over what its cost calls for."""
    if call.mechanism in ("first_above", "bingham"):
        due = 2 * call.sensitivity / pure_from_mu(call.mu)
    else:
        due = call.sensitivity / call.mu
    return _GAUGES[call.mechanism](call, due)


def _gaussian(call, due):
    return np.std(call.again(np.zeros(DRAWS)) / due)


def _symmetric(call, due):
    """The less noisy of the diagonal and the rest."""
    noise = np.array([call.again(np.zeros((20, 20))) / due for _ in range(DRAWS // 60)])
    above = noise[:, *np.triu_indices(20, 1)] * math.sqrt(2)
    return min(np.std(above), np.std(noise.diagonal(axis1=1, axis2=2)))


def _fullest(call, due):
    """Of two bins that are g apart, the smaller wins with the chance Phi(-g / (sqrt(2) scale))."""
    gap = 1.2  # With half the noise it then still wins about 30 times, and so never 0 times.
    counts = np.tile([100 * due, (100 + gap * math.sqrt(2)) * due], DRAWS)
    parts = counts, np.tile([0, 1], DRAWS), np.arange(0, 2 * DRAWS + 1, 2)
    winners, _ = call.again(sparse.csr_array(parts, (DRAWS, 2**62)))
    return gap / stats.norm.isf(np.mean(winners == 0))


def _levels(call, due):
    (noisy,) = call.again([dict.fromkeys(range(DRAWS), 100 * due)])
    return np.std(list(noisy.values())) / due


def _threshold(call, due):
    """Counts that rise to a far target stop about the scale times ln(scale / step) before it."""
    step = due / 100
    stops = [call.again(np.arange(-1500, 1500) * step, 0.0) for _ in range(DRAWS // 10)]
    early = (1500 - np.mean(stops)) / 100
    # That is the mean of a Gumbel variable, less the mean of the target's own noise.
    return brentq(lambda s: s * (math.log(100 * s) + np.euler_gamma - 1) - early, 0.02, 10)


def _direction(call, due):
    """Far from uniform, the small entries of a Bingham vector have variance scale / (2 gap)."""
    utility = np.diag([1e4 * due] + [0.0] * 40)
    small = np.array([call.again(utility)[1:] for _ in range(DRAWS // 20)])
    return np.mean(small**2) * 2e4


_GAUGES = {
    "gaussian": _gaussian,
    "symmetric_gaussian": _symmetric,
    "fullest_bins": _fullest,
    "frequent_levels": _levels,
    "first_above": _threshold,
    "bingham": _direction,
}
