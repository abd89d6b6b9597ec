"""How the components relate to the table's own columns."""

import warnings
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from skdppca._analysis import loadings
from skdppca._fitted.columns import Columns, columns_of, find_directions
from skdppca._results import Subspace
from skdppca._support.typing import Array
from skdppca.exceptions import UtilityWarning

_COLUMNS_UNKNOWN = (
    "This fit did not release each column's own variance, so its correlations and cos2 assume that "
    "all columns vary equally outside the components. They are wrong where that is not so. "
    "PrivatePCA(standardize=True) releases them."
)


def variable_summary(fitted: Any) -> Bunch:
    """Say how much each column gives to each component, and how well that represents it.

    These are the tables of FactoMineR and prince. They cost no budget.

    Parameters
    ----------
    fitted : one of this library's PCA estimators, or a search or Pipeline with one

    Returns
    -------
    Bunch
        ``names`` has the columns that the PCA was given. A category is one column, however many
        levels it has. ``contributions`` and ``cos2`` have a row for each name, and a column for
        each component. The contributions to a component add up to 1. ``cos2`` is the squared
        correlation of a number with the component. For a category, it is the share of the
        component's variance that lies between the levels, known as eta squared.

    Examples
    --------
    >>> from skdppca import PrivatePCA
    >>> from skdppca.datasets import make_spiked
    >>> summary = variable_summary(PrivatePCA(2).fit(make_spiked(5000, 6)[0]))
    >>> summary.cos2.shape, summary.contributions.sum(axis=0).round(6)
    ((6, 2), array([1., 1.]))
    """
    pca = find_directions(fitted)[0]
    check_knows_columns(pca._subspace())
    return summarized(pca._subspace(), columns_of(pca, fitted))


def summarized(subspace: Subspace, columns: Columns) -> Bunch:
    def by_original(values: Array) -> Array:
        sums = np.zeros((len(columns.originals), values.shape[1]))
        np.add.at(sums, columns.owners, values)
        return sums

    # A level with a share p has r^2 (1 - p) = p (its mean score)^2 / (the scores' variance).
    correlations = loadings.scaled(subspace) * loadings.over_deviations(subspace)
    correlations *= np.isin(np.arange(len(correlations)), columns.shown)[:, None]
    return Bunch(
        names=np.array(columns.originals, dtype=object),
        contributions=by_original(subspace.components.T**2),
        cos2=by_original(correlations**2 * (1 - columns.shares[:, None])).clip(0, 1),
    )


def check_knows_columns(subspace: Subspace) -> None:
    if subspace.variances and not loadings.knows_columns(subspace):
        warnings.warn(_COLUMNS_UNKNOWN, UtilityWarning, stacklevel=3)
