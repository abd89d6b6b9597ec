"""A private EmpiricalCovariance."""

import math
import os
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.covariance import EmpiricalCovariance

from skdppca._analysis import covariance as analysis
from skdppca._analysis import synthetic
from skdppca._analysis.shortfalls import Code, Shortfalls
from skdppca._estimators.base import FitsPersons, Plan, PrivateEstimator, sampler
from skdppca._estimators.knowledge import (
    doubts_of_categories,
    known_of,
    levels_by_column,
    names_after_encoding,
    reading_levels,
)
from skdppca._estimators.parameters import check_memory, check_width, least_rows
from skdppca._estimators.state import fit_of
from skdppca._mechanisms.classical.covariance import private_full_covariance
from skdppca._results import Fit, Layout
from skdppca._statistics.filling import filled, solved
from skdppca._statistics.model import mean_score
from skdppca._support.checks import check_flag, column_places, refuse
from skdppca._support.typing import Array, RowMap, Seed
from skdppca._tables import Reading, encoded_width, map_rows, saturate
from skdppca.privacy import BudgetAccountant


class PrivateCovariance(FitsPersons, PrivateEstimator):
    """A differentially private estimate of the mean and the covariance matrix, with no bounds.

    It follows scikit-learn's ``EmpiricalCovariance``. `PrivatePCA.from_covariance` gives any number
    of analyses of one fit, at no further cost. With missing cells, each entry is estimated from the
    rows that have both of its columns.

    Parameters
    ----------
    eps : float, default=1.0
        The privacy loss, for tables that differ in one person. ``inf`` turns privacy off.
    delta : float, default=1e-6
        In (0, 1), and well below ``1 / n_samples``.
    bounds, categories, public_rows
        As in `PrivatePCA`. That `public_rows` need no protection is your word. Sites whose fits are
        to be merged must list the same `categories`.
    assume_centered : bool, default=False
        Whether to estimate the second moments about the origin.
    n_jobs, verbose, accountant, random_state
        As in `GDPPCA`.

    Attributes
    ----------
    location_ : ndarray of shape (n_features,)
    covariance_, correlation_ : ndarray of shape (n_features, n_features)
        Both are positive semi-definite.
    covariance_std_ : ndarray of shape (n_features, n_features)
        How far privacy may have moved each entry from that of these rows, as a standard deviation.
        It leaves out sampling error.
    precision_ : ndarray of shape (n_features, n_features)
        The inverse of the covariance, once each eigenvalue is raised to its noise level.
    encoded_feature_names_ : ndarray of str
        The columns of those arrays: the numeric ones, then an indicator for each category level.
    privacy_ : PrivacyReport
        The guarantee, and each release.
    n_samples_, n_features_in_, feature_names_in_
        `n_samples_` counts persons.

    Examples
    --------
    >>> from skdppca import PrivateCovariance
    >>> from skdppca.datasets import make_spiked
    >>> fitted = PrivateCovariance(eps=1.0).fit(make_spiked(100_000, 5, random_state=0)[0])
    >>> fitted.correlation_[0, :4].round(1)
    array([1. , 0.3, 0.8, 0.3])
    """

    location_: Array
    precision_: Array
    _estimates = "covariance_", "correlation_", "covariance_std_", "precision_"

    def __init__(
        self,
        eps: float = 1.0,
        delta: float = 1e-6,
        *,
        bounds: Any = None,
        categories: Mapping[Any, Any] | None = None,
        public_rows: Any = None,
        assume_centered: bool = False,
        n_jobs: int | None = None,
        verbose: int = 0,
        accountant: BudgetAccountant | None = None,
        random_state: Seed = None,
    ) -> None:
        self.eps = eps
        self.delta = delta
        self.bounds = bounds
        self.categories = categories
        self.public_rows = public_rows
        self.assume_centered = assume_centered
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.accountant = accountant
        self.random_state = random_state

    def mahalanobis(self, X: Any) -> Any:
        """Return each row's squared Mahalanobis distance. On sensitive rows it is not private."""
        distances = self._distances()
        return self._map(X, lambda values: distances(values)[0])

    def score(self, X_test: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the mean Gaussian log-likelihood. On sensitive rows it is not private."""
        distances, precision = self._distances(), self.get_precision().astype(np.float64)
        constant = len(precision) * math.log(2 * math.pi) - np.linalg.slogdet(precision)[1]

        def log_likelihood(values: Array) -> Array:
            return -(np.add(*distances(values)) + constant) / 2

        return mean_score(self._map(X_test, log_likelihood), sample_weight)

    def get_precision(self) -> Array:
        """Return `precision_`."""
        fit_of(self)
        return self.precision_

    error_norm = EmpiricalCovariance.error_norm

    def sample(self, n_samples: int = 1, random_state: Seed = None) -> Any:
        """Draw synthetic rows from the released Gaussian model. This costs no budget.

        They have the released means and covariances, in the table's own units, and can be
        published. They are Gaussian, whatever shape the real columns have.

        Parameters
        ----------
        n_samples : int, default=1
        random_state : int, RandomState, Generator or None, default=None
            A seed here takes nothing from the guarantee.

        Returns
        -------
        ndarray or pandas DataFrame of shape (n_samples, n_features)
            A frame if the fit was on one. A category holds its levels, or ``"infrequent"``.
        """
        rng, fit = sampler("n_samples", n_samples, random_state), fit_of(self)
        mean = fit.values.mean * fit.values.centred
        with np.errstate(all="ignore"):
            draw = synthetic.from_covariance(mean, analysis.matrices(fit.values).covariance, rng)
            return synthetic.synthetic_table(
                draw, n_samples, mean, fit.layout, fit.values.levels or {}
            )

    def _map(self, X: Any, function: RowMap) -> Any:
        return map_rows(self, X, function, self._reading(), levels=fit_of(self).values.levels)

    def _distances(self) -> Any:
        """From rows to their squared distances, and the corrections of `filled`."""
        precision, location = self.get_precision().astype(np.float64), self.location_

        def solve(columns: Array, pulls: Array) -> tuple[Array, Array]:
            return solved(precision[columns[:, :, None], columns[:, None, :]], pulls)

        def distances(values: Array) -> tuple[Array, Array]:
            offsets, corrections = filled(
                values - location, np.isnan(values), lambda rows: rows @ precision, solve
            )
            squares = np.abs(np.einsum("ij,ij->i", offsets @ precision, offsets))
            return np.fmin(squares, np.inf), corrections

        return distances

    def _reading(self) -> Reading:
        return reading_levels(self.categories)

    def _plan(self, layout: Layout) -> Plan:
        check_width(self, layout)
        check_flag("assume_centered", self.assume_centered)
        if layout.labelled and self.assume_centered:
            refuse("assume_centered", "False for a table with categories", self.assume_centered)
        levels = levels_by_column(self.categories, layout)
        known = known_of(layout, self.bounds, levels, self.public_rows)
        release = partial(
            private_full_covariance,
            known=known,
            centred=not self.assume_centered,
        )
        check_memory(width := encoded_width(layout.d, levels))
        return Plan(release, least_rows=least_rows(width))

    def _doubts(self, fit: Fit) -> Shortfalls:
        noisy = Code.NOISY_CORRELATIONS.when(analysis.is_mostly_noise(fit.values))
        return doubts_of_categories(self.categories, fit) + noisy

    def _attributes(self, fit: Fit) -> dict[str, Any]:
        matrices = analysis.matrices(fit.values)
        arrays = {
            "location_": fit.values.mean * fit.values.centred + 0.0,
            "covariance_": matrices.covariance,
            "correlation_": matrices.correlation,
            "covariance_std_": matrices.noise,
            "precision_": matrices.precision,
        }
        saturated = {name: saturate(array, fit.layout.dtype) for name, array in arrays.items()}
        names = names_after_encoding(fit.layout, fit.values.levels)
        return saturated | {"n_samples_": fit.layout.n, "encoded_feature_names_": names}


def chosen_places(name: str, columns: Any, layout: Layout) -> list[int]:
    is_list = isinstance(columns, Iterable) and not isinstance(columns, str | set | frozenset)
    if not (is_list and (keys := list(columns)) and all(isinstance(x, Hashable) for x in keys)):
        refuse(name, "a list of names or positions of columns", columns, [None])
    return column_places(name, keys, layout.columns)


def released_covariance(fitted: Any, columns: Any = None) -> Fit:
    """The fit of a `PrivateCovariance`, of these columns. Anything else is refused, with advice."""
    if isinstance(fitted, PrivateCovariance):
        fit = fit_of(fitted)
        if columns is None:
            return fit
        places = chosen_places("columns", columns, fit.layout)
        with np.errstate(all="ignore"):
            values = analysis.of_columns(fit.values, fit.layout.d, places)
        return replace(fit, layout=fit.layout.at(places), values=values)
    advice = ""
    if isinstance(fitted, str | os.PathLike):
        advice = " Open a saved file with load(path)."
    elif isinstance(fitted, BaseEstimator):
        advice = (
            " Fit one on the table in its own units, with no scaler before it; "
            "PrivatePCA.from_covariance(..., standardize=True) scales afterwards."
        )
    raise ValueError(
        f"The model must be a fitted PrivateCovariance, not a {type(fitted).__name__}.{advice}"
    )
