"""Classical PCA, as post-processing of a private covariance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skdppca._analysis import covariance as _covariance
from skdppca._analysis import spectrum as _spectrum
from skdppca._mechanisms.classical import far_centre, low_rank
from skdppca._mechanisms.classical.covariance import private_covariance
from skdppca._mechanisms.classical.rounds import Aim
from skdppca._mechanisms.common.levels import private_levels
from skdppca._mechanisms.robust.projection import REMEDY
from skdppca._records import Covariance, Outcome, Subspace
from skdppca._support.checks import LONGEST
from skdppca._support.typing import Array
from skdppca._tables import Levels, Rows, encoded_names
from skdppca.privacy import Budget

# These bear on accuracy only.
_LEVELS_SHARE = 0.18
_CLEAR_OF_NOISE = 3  # deviations


@dataclass(frozen=True)
class Analysis:
    """The checked settings of a classical PCA."""

    rank: int  # how many directions to find
    keep: Any  # None for all of them, a share of the variance, or "mle"
    standardized: bool
    centre: Array | None  # None for the mean
    indicators: int = 0  # how many of the last columns are levels, each scaled by its share


@dataclass(frozen=True)
class Inputs:
    """What is public of the table's columns."""

    columns: Sequence[Any]
    bounds: Array
    labelled: Sequence[int]
    public_levels: Levels


def private_pca(rows: Rows, budget: Budget, *, inputs: Inputs, settings: Analysis) -> Outcome:
    """With columns of levels, this is factor analysis of mixed data (Pagès 2004)."""
    columns, bounds, levels = inputs.columns, inputs.bounds, Outcome(None)
    k, narrow = settings.rank, settings.keep is None and not inputs.labelled
    if narrow and low_rank.is_better(rows.n, rows.d, k, budget.mu):
        return low_rank.low_rank_pca(
            rows,
            budget,
            k=k,
            centre=settings.centre,
            standardize=settings.standardized,
            bounds=bounds,
            columns=columns,
        )
    if inputs.labelled:
        unknown = [place for place in inputs.labelled if place not in inputs.public_levels]
        levels = private_levels(
            rows,
            budget.part(_LEVELS_SHARE),
            columns=columns,
            unknown=unknown,
            public=inputs.public_levels,
        )
        rows, columns = rows.encoded(levels.values), encoded_names(columns, levels.values).tolist()
        bounds = np.delete(bounds, inputs.labelled, axis=1)
        settings = replace(
            settings, rank=min(settings.rank, rows.d), indicators=rows.d - bounds.shape[1]
        )
    aim, categories = Aim(settings.rank, settings.standardized), len(inputs.labelled)
    released = private_covariance(
        rows, budget, columns=columns, bounds=bounds, aim=aim, categories=categories
    )
    analysed = principal_components(released.values, rows.n, settings)
    subspace = replace(analysed.values, levels=levels.values)
    return Outcome(subspace, levels.shortfalls + released.shortfalls + analysed.shortfalls)


def principal_components(covariance: Covariance, n: int, settings: Analysis) -> Outcome:
    deviations, mean, k = covariance.deviations, covariance.mean, settings.rank
    scales = None
    if settings.standardized:
        is_level = np.arange(len(mean))[::-1] < settings.indicators
        scales = np.where(deviations > 0, np.where(is_level, np.sqrt(mean), deviations), 1.0)
    units = 1.0 if scales is None else scales
    factors = deviations / units * math.sqrt(covariance.bessel)
    scatter = _covariance.rescaled(covariance.correlation, factors)
    if settings.standardized:  # The errors of the scales do not reach the correlations.
        scatter = replace(scatter, scale_errors=None)

    if covariance.root is None:
        values, noise, vectors = _covariance.spectrum(scatter)
        root = np.sqrt(values)[:, None] * vectors
    else:
        root = covariance.root * factors
    reached = True
    if settings.centre is not None:
        offset = (mean - settings.centre) / units * math.sqrt(covariance.bessel)
        offset, reached = far_centre.within_reach(offset, LONGEST)
        scatter = _covariance.with_matrix(scatter, scatter.matrix + np.outer(offset, offset))
        root, mean = np.vstack([root, offset]), settings.centre
    if settings.centre is not None or covariance.root is not None:
        # From the root, as a far centre or a steep spectrum would swamp the small directions.
        _, singular_values, vectors = np.linalg.svd(np.nan_to_num(root), full_matrices=False)
        values = singular_values**2
        unit, size = _spectrum.normalized(scatter)
        noise = size * np.sqrt(np.diag(_spectrum.pair_variances(unit, vectors, values / size)))

    sums = np.append(values[:k], values[k:].sum()), np.append(noise[:k], math.hypot(*noise[k:]))
    variances = _spectrum.kept_variances(*sums, k, settings.keep, n, len(mean), monotone=True)
    components = _spectrum.fix_signs(vectors[: len(variances.values)])
    clear = values[0] >= _CLEAR_OF_NOISE * noise[0]
    subspace = Subspace(mean, components, variances, scatter, scales=scales)
    checks = {f"The result is mostly noise. {REMEDY}.": clear, far_centre.TOO_FAR: reached}
    return Outcome.checked(subspace, checks)
