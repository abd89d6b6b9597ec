"""The covariance of several tables together, from their released ones. Nothing here sees a row."""

import math
from collections.abc import Sequence

import numpy as np

from skdppca._analysis.covariance import on_axes, rescaled
from skdppca._analysis.spectrum import pair_variances
from skdppca._analysis.thresholds import SURE_Z
from skdppca._results import Covariance, Scatter
from skdppca._support.typing import Array

_MEAN_DOUBT = 0.5  # standard deviations: a site whose mean is this noisy counts half
_WELL_LOCATED = 0.1  # standard deviations: with less noise in its mean, a site knows its own scale


def pooled_covariance(sites: Sequence[Covariance], sizes: Sequence[int]) -> Covariance:
    """The sites' covariances and that of their means.

    In each entry, a site counts by its people who have both cells, as far as it knows both columns.
    """
    d, n = len(sites[0].mean), sum(sizes)
    shares = [size / n * _counted(site) for site, size in zip(sites, sizes, strict=True)]
    together = np.sum(shares, axis=0)
    trusted = np.array(
        [share * np.minimum.outer(x, x) for share, x in zip(shares, _trust(sites), strict=True)]
    )
    weights = trusted / trusted.sum(axis=0)
    own = np.array([np.diag(weight) for weight in weights])
    first = sites[0].mean
    mean = first + (own * [site.mean - first for site in sites]).sum(axis=0)
    offsets = np.array([site.mean - mean for site in sites])
    spreads = np.array([site.deviations for site in sites])
    # A column that is constant at each site varies only if their means differ by more than noise.
    noises = np.array([_or_zeros(site.mean_noise, d) for site in sites])
    apart = np.abs(offsets) > SURE_Z * np.hypot.reduce(noises)
    offsets *= spreads.any(axis=0) | apart.any(axis=0)
    deviations = np.hypot.reduce(np.hypot(offsets, spreads) * np.sqrt(own))

    # From here on, all is in units of the pooled deviations, so that no square can overflow.
    divisors = np.where(deviations > 0, deviations, 1.0)
    offsets, spreads = offsets / divisors, spreads / divisors
    matrix = np.sum(
        [
            weight * (site.correlation.matrix * np.outer(spread, spread) + np.outer(offset, offset))
            for site, weight, spread, offset in zip(sites, weights, spreads, offsets, strict=True)
        ],
        axis=0,
    )
    mean_noise = noises * own / divisors
    counted_offsets = offsets * own / own.max(axis=1, keepdims=True)  # none in a column it lacks
    root = None
    if all(site.root is not None for site in sites):
        roots = [site.root * part for site, part in zip(sites, spreads * np.sqrt(own), strict=True)]
        root = np.asarray(np.linalg.qr(np.vstack([*roots, offsets * np.sqrt(own)]), mode="r"))
    return Covariance(
        mean,
        deviations,
        _with_noise(matrix, sites, spreads * np.sqrt(own), counted_offsets, mean_noise),
        n / (n - 1),
        float(np.average([site.kept for site in sites], weights=sizes)),
        root,
        sites[0].centred,
        None if all(site.together is None for site in sites) else together * (together > 1e-100),
        np.hypot.reduce(mean_noise) * divisors,
        weight_error=math.hypot(
            *(k / n * x.weight_error for x, k in zip(sites, sizes, strict=True))
        ),
        trimming_error=math.hypot(
            *(k / n * x.trimming_error for x, k in zip(sites, sizes, strict=True))
        ),
        levels=sites[0].levels,
        located=None if (located := np.any(list(map(_located, sites)), axis=0)).all() else located,
    )


def _trust(sites: Sequence[Covariance]) -> Array:
    """For each site and column, from near 0 to 1: how well the site knows the mean."""
    located = np.array([_located(site) for site in sites])
    noises = np.array([_or_zeros(site.mean_noise, len(site.mean)) for site in sites])
    deviations = np.array([site.deviations for site in sites])
    best = np.where(located & (deviations > 0), noises, np.inf).argmin(axis=0)
    # A site whose search failed has a large deviation too, which must not excuse its noise.
    own = deviations * located * (noises < _WELL_LOCATED * deviations)
    scales = _MEAN_DOUBT * np.maximum(deviations[best, np.arange(len(best))], own)
    doubts = np.divide(noises, scales, out=np.zeros_like(noises), where=scales > 0)
    return np.maximum(located / (1 + doubts**4), 1e-30)


def _located(site: Covariance) -> Array:
    return np.ones(len(site.mean), dtype=bool) if site.located is None else site.located


def _counted(site: Covariance) -> Array:
    """The share of the site's people who have each two cells. It is tiny, not 0, for none."""
    if site.together is None:
        return np.ones((len(site.mean),) * 2)
    return np.maximum(site.together, 1e-200)


def _with_noise(
    matrix: Array, sites: Sequence[Covariance], parts: Array, offsets: Array, mean_noise: Array
) -> Scatter:
    """The sites' noises are independent, so their variances add, here on the pooled axes."""
    d, axes = len(matrix), np.linalg.eigh(matrix)[1].T
    variances, scale_errors, diagonal_noise = np.zeros((d, d)), np.zeros(d), np.zeros(d)
    for site, part, offset, noise in zip(sites, parts, offsets, mean_noise, strict=True):
        variances += pair_variances(rescaled(site.correlation, part), axes)
        # An error in a site's mean counts by that site's distance from the pooled mean.
        between = np.outer((axes @ offset) ** 2, axes**2 @ noise**2)
        variances += (between + between.T) * (1 + np.eye(d))
        errors = part**2 * _or_zeros(site.correlation.scale_errors, d)
        scale_errors = np.hypot(scale_errors, errors)
        own = part**2 * _or_zeros(site.correlation.diagonal_noise, d)
        diagonal_noise = np.hypot(diagonal_noise, own)
    return on_axes(matrix, axes, variances, scale_errors, diagonal_noise)


def _or_zeros(errors: Array | None, d: int) -> Array:
    return np.zeros(d) if errors is None else errors
