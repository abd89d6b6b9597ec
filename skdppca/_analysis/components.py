"""Classical PCA of a released covariance."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skdppca._analysis import covariance as analysis
from skdppca._analysis import spectrum
from skdppca._analysis.redrawing import parallel_rank
from skdppca._analysis.shortfalls import Code
from skdppca._analysis.thresholds import CLEAR_Z
from skdppca._results import Covariance, Outcome, Subspace, Variances
from skdppca._support.checks import LONGEST
from skdppca._support.typing import Array
from skdppca.privacy import Noisy


@dataclass(frozen=True)
class Analysis:
    """The checked settings of a classical PCA."""

    rank: int  # how many directions to find
    keep: Any  # None for all of them, a share of the variance, "mle" or "parallel"
    standardized: bool
    centre: Array | None  # None for the mean
    winsorized: bool = False  # whether `transform` will cap cells as a standardized fit does


def principal_components(
    covariance: Covariance, n: int, settings: Analysis, effective: float | None
) -> Outcome:
    """With category levels, this is factor analysis of mixed data (Pagès 2004)."""
    deviations, mean, scales = covariance.deviations, covariance.mean, None
    if settings.standardized:  # A level's indicator is divided by the root of its share.
        indicators = sum(len(kept) + 1 for kept in (covariance.levels or {}).values())
        is_level = np.arange(len(mean))[::-1] < indicators
        # Of a rare level, the variance p (1 - p) is known better than the share p.
        roots = np.where(mean < 0.5, deviations / np.sqrt(np.abs(1 - mean)), np.sqrt(np.abs(mean)))
        scales = np.where(deviations > 0, np.where(is_level, roots, deviations), 1.0)
    factors = math.sqrt(covariance.bessel) / (1.0 if scales is None else scales)
    scatter = analysis.rescaled(covariance.correlation, deviations * factors)

    if settings.keep == "parallel":
        d = len(mean) - sum(map(len, (covariance.levels or {}).values()))
        owners = analysis.owners_of(d, covariance.levels)
        rank = parallel_rank(scatter, owners, effective or n, covariance.together)
        settings = replace(settings, rank=min(rank, settings.rank), keep=None)
    if covariance.root is None:
        values, noise, vectors = analysis.spectrum(scatter)
        root = np.sqrt(values)[:, None] * vectors
    else:
        root = covariance.root * (deviations * factors)
    too_far = False
    if settings.centre is not None:
        offset, too_far = within_reach((mean - settings.centre) * factors, LONGEST)
        scatter = replace(scatter, matrix=scatter.matrix + np.outer(offset, offset))
        root, mean = np.vstack([root, offset]), settings.centre
    if settings.centre is not None or covariance.root is not None:
        # From the root, as a far centre or a steep spectrum would swamp the small directions.
        _, singular_values, vectors = np.linalg.svd(np.nan_to_num(root), full_matrices=False)
        values, (small, size) = singular_values**2, spectrum.normalized(scatter)
        noise = size * np.sqrt(np.diag(spectrum.pair_variances(small, vectors, values / size)))
    elif settings.standardized:
        noise = np.sqrt(np.abs(noise**2 - spectrum.cancelled_noise(scatter, vectors, values)))

    noise = np.hypot(noise, analysis.allowances(covariance, values, settings.standardized))
    variances = top_variances(Noisy(values, noise), settings, n, len(mean), len(values))
    components = spectrum.fix_signs(vectors[: len(variances.values)])
    return Outcome(
        Subspace(
            mean,
            components,
            variances,
            scatter,
            scales=scales,
            levels=covariance.levels,
            trimming_error=covariance.trimming_error,
            limits=covariance.limits,
            kept=covariance.kept,
        ),
        Code.MOSTLY_NOISE.when(values[0] < CLEAR_Z * noise[0])
        + Code.CENTRE_TOO_FAR.when(too_far)
        + Code.POOLED_SHARE.when(
            _pools_levels(covariance) and isinstance(settings.keep, float), share=settings.keep
        ),
    )


def _pools_levels(covariance: Covariance) -> bool:
    """Whether some category's pooled level, which is its last, holds anyone."""
    widths = [len(kept) + 1 for kept in (covariance.levels or {}).values()]
    pooled = np.cumsum(widths, dtype=int) - sum(widths) - 1
    return bool(covariance.correlation.noise and covariance.deviations[pooled].any())


def top_variances(falling: Noisy, settings: Analysis, n: int, d: int, singles: int) -> Variances:
    """The wanted ones of these variances. The first `singles` are each of one direction."""
    (values, noise), k = falling, min(settings.rank, d)
    sums = np.append(values[:k], values[k:].sum()), np.append(noise[:k], math.hypot(*noise[k:]))
    variances = spectrum.kept_variances(Noisy(*sums), k, settings.keep, n, d)
    dropped = slice(len(variances.values), singles)
    return replace(variances, dropped=np.array([values[dropped], noise[dropped]]))


def within_reach(offset: Array, farthest: float) -> tuple[Array, bool]:
    """The offset of a public centre with no entry past `farthest`, and whether it was too far.

    The fit is paid for by now, so keeping the offset's direction serves better than an error.
    """
    offset = np.nan_to_num(offset)
    longest = float(np.abs(offset).max())
    return (offset / longest * farthest, True) if longest > farthest else (offset, False)
