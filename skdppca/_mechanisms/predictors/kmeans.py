"""k-means: Lloyd's rounds on noisy sums, from centres fitted to a released Gaussian.

The first rounds follow more centres than are wanted, which are then merged. A centre that gets no
rows is moved to split a large cell. That finds clusters which the Gaussian does not show.
"""

import math
import warnings
from functools import partial

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from skdppca._analysis import covariance as analysis
from skdppca._analysis import synthetic
from skdppca._analysis.known import Known
from skdppca._analysis.shortfalls import Code
from skdppca._analysis.thresholds import FIRM_Z
from skdppca._mechanisms.classical.covariance import private_covariance
from skdppca._mechanisms.classical.rounds import Target
from skdppca._mechanisms.common.clips import private_clip
from skdppca._mechanisms.common.samples import FINEST, side_sample, tail_sample
from skdppca._results import Clusters, Outcome
from skdppca._statistics import transforms
from skdppca._statistics.predicting import cluster_sums, distances_to_nearest
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget

# The budget, in the order of the steps. Each is a share of what is left when its step starts.
_GAUSSIAN_SHARE = 0.3
_GAUSSIAN_ENOUGH = 1200  # mu n over the root of d: the rounds need only a rough start
_SPARE_SHARE = 0.38  # the rounds with spare centres
_MERGED_SHARE = 0.52  # those after the merge, but for the last

_ROUNDS, _EXACT_ROUNDS = 4, 32  # before the merge, and after it
_SPARE = 3  # times the wanted centres
_SYNTHETIC_ROWS = (2000, 20)  # at least this many, and this many for each centre
_MERGE_STARTS = 10
_BESIDE = 1e-4  # spreads
_MOSTLY_NOISE = 0.3  # warn if noise may add this share to the squared distances
_OUT_OF_REACH = 0.7  # or if the last move is this share of the clip radius


def private_kmeans(rows: Rows, budget: Budget, *, known: Known, k: int) -> Outcome:
    # 1. Release a Gaussian, and work in units of its spread.
    released, shortfalls = private_covariance(
        rows,
        budget.part(_GAUSSIAN_SHARE, enough=_GAUSSIAN_ENOUGH * math.sqrt(rows.d) / rows.weight),
        known=known,
        target=Target(min(k, rows.d), False, is_checked=False),
    )
    spread, rng = math.hypot(*released.deviations) or 1.0, budget.randomness.shuffler()
    sample = side_sample(rows, budget, FINEST, _SPARE * k * math.sqrt(rows.d), whole=True)
    table = transforms.rescaled(sample, released.mean, spread)
    table, rounds = table.cached(), _EXACT_ROUNDS if budget.exact else _ROUNDS
    run = partial(_round, table, tail_sample(table, budget))

    # 2. Start from the clusters of synthetic rows.
    covariance = analysis.rescaled(released.correlation, released.deviations / spread)
    draw = synthetic.from_covariance(np.zeros(rows.d), analysis.definite(covariance), rng)
    points = draw(max(_SYNTHETIC_ROWS[0], _SYNTHETIC_ROWS[1] * k))
    centres = _public_kmeans(points, None, _SPARE * k, 1, rng)

    # 3. Improve those, merge them, and improve the rest.
    sizes = np.ones(len(centres))
    for part in budget.part(_SPARE_SHARE).parts(rounds):
        centres, sizes, _, _ = run(_with_splits(centres, sizes, rng), part)
    centres = _public_kmeans(centres, sizes + sizes.sum() * 1e-9 + 1e-9, k, _MERGE_STARTS, rng)
    sizes = np.ones(k)
    for part in budget.part(_MERGED_SHARE).parts(rounds - 1):
        centres, sizes, _, _ = run(_with_splits(centres, sizes, rng), part)
    centres, sizes, added, pull = run(centres, budget)

    centres, sizes = _without_inventions(centres, sizes)
    sizes *= rows.weight / table.weight / rows.weighing.mean_positive_weight
    return Outcome(
        Clusters(released.mean + spread * centres, sizes, spread),
        shortfalls
        + Code.EMPTY_CLUSTERS.when(empty := int(np.sum(sizes == 0)), count=empty)
        + Code.NOISY_CLUSTERS.when(added > _MOSTLY_NOISE)
        + Code.ROW_SCALE_NOT_FOUND.when(added <= _MOSTLY_NOISE and pull > _OUT_OF_REACH),
    )


def _with_splits(centres: Array, sizes: Array, rng: np.random.Generator) -> Array:
    """Each centre with no rows goes just beside one of those with most, and takes about half."""
    empty, largest = np.flatnonzero(sizes == 0), np.argsort(-sizes)[: np.count_nonzero(sizes)]
    count, centres = min(len(empty), len(largest)), centres.copy()
    centres[empty[:count]] = centres[largest[:count]]
    centres[empty[:count]] += _BESIDE * rng.standard_normal((count, centres.shape[1]))
    return centres


def _without_inventions(centres: Array, sizes: Array) -> tuple[Array, Array]:
    """The empty clusters come last, at the largest one's centre, which keeps its rows."""
    order = np.argsort(sizes == 0, kind="stable")
    return np.where(sizes[order, None] > 0, centres[order], centres[sizes.argmax()]), sizes[order]


def _round(
    table: Rows, sample: Rows, centres: Array, budget: Budget
) -> tuple[Array, Array, float, float]:
    """The new centres and sizes, the share that noise adds to the squared distances, and the
    mean move in radii, which is 1 if all rows lie far off to one side."""
    radius = private_clip(
        "distances clip",
        distances_to_nearest(sample, centres),
        budget,
        guess=1.0,
        noise_factor=2 * math.sqrt(table.d),
        n=table.weight / len(centres),
        power=0.5,
    ).radius
    sums, std = budget.release("cluster sums", cluster_sums(table, centres, radius))
    sizes = np.where(sums[:, -1] > FIRM_Z * std, sums[:, -1], 0.0)
    # A move is about as long as the radius at most, so one with more noise than that is shrunk.
    noise = table.d * std**2
    gains = np.divide(sizes, sizes**2 + 2 * noise, out=np.zeros_like(sizes), where=sizes > 0)
    added = 2 * noise * gains.sum() / table.weight if sizes.any() else math.inf
    moves = gains[:, None] * sums[:, :-1]
    pull = float(sizes @ np.linalg.norm(moves, axis=1)) / table.weight
    return centres + radius * moves, sizes, added, pull


def _public_kmeans(
    points: Array, weights: Array | None, k: int, starts: int, rng: np.random.Generator
) -> Array:
    """Of synthetic or released points."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Fewer than k may be distinct.
        model = KMeans(k, n_init=starts, random_state=int(rng.integers(2**32)))
        return model.fit(np.nan_to_num(points), sample_weight=weights).cluster_centers_
