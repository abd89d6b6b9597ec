"""The attributes and methods of scikit-learn's PCA, from a released subspace."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from skdppca._analysis import error_bars
from skdppca._analysis.rotation import ROTATIONS, rotation_matrix
from skdppca._analysis.shortfalls import Shortfalls
from skdppca._estimators.base import PrivateEstimator
from skdppca._estimators.state import fit_of
from skdppca._results import Fit, Subspace
from skdppca._statistics import model
from skdppca._statistics.cells import within
from skdppca._support.checks import check_between, check_flag, check_option
from skdppca._support.typing import Array, RowMap
from skdppca._tables import Levels, Reading, map_rows, row_products, saturate, with_index

_NEED_VARIANCES = frozenset(
    {
        "explained_variance_",
        "explained_variance_ratio_",
        "explained_variance_std_",
        "noise_variance_",
        "singular_values_",
    }
)


class Projection(ClassNamePrefixFeaturesOutMixin, TransformerMixin, PrivateEstimator):
    """An estimator whose fit is a `Subspace`."""

    whiten: bool
    components_: Array
    mean_: Array
    n_components_: int

    def transform(self, X: Any) -> Any:
        """Project the rows on the components. The scores of sensitive rows are not private.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection of shape (n_samples, n_features)

        Returns
        -------
        scores : array of shape (n_samples, n_components)
            A lazy Dask array if X is a Dask collection.
        """
        mean, scales, basis = score_basis(self)
        matrix, limits = basis / scales[:, None], self._limits()

        def of_sparse(rows: Any) -> Array:
            rows, absent = model.capped_sparse(rows, limits)
            return rows @ matrix + (absent - mean) @ matrix

        return with_index(self, X, self._map(X, self._row_map()[1], of_sparse))

    def inverse_transform(self, X: Any) -> Any:
        """Map scores back to the original columns.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components)

        Returns
        -------
        X_original : array of shape (n_samples, n_features)
            With categories, its columns are ``encoded_feature_names_``. A row's level is the one
            with the largest entry.
        """
        subspace = self._subspace()
        mean, basis = subspace.mean, subspace.components * self._whitening(subspace)[:, None]
        basis = basis if subspace.scales is None else basis * subspace.scales
        return map_rows(self, X, lambda scores: scores @ basis + mean, Reading(), width=len(basis))

    def score_samples(self, X: Any) -> Any:
        """Return each row's Gaussian log-likelihood. On sensitive rows it is not private.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection of shape (n_samples, n_features)

        Returns
        -------
        log_likelihood : array of shape (n_samples,)
        """
        return self._map(X, model.log_likelihood(self._subspace()))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the mean of `score_samples`. On sensitive rows it is not private."""
        return model.mean_score(self.score_samples(X), sample_weight)

    def get_covariance(self) -> Array:
        """Return the model's covariance, in which no variance is below its noise level."""
        matrix = model.power_of_covariance(self._subspace(), "get_covariance", 1)
        return saturate(matrix, self.components_.dtype)

    def get_precision(self) -> Array:
        """Return the inverse of `get_covariance`."""
        matrix = model.power_of_covariance(self._subspace(), "get_precision", -1)
        return saturate(matrix, self.components_.dtype)

    def scaled_loadings(self, rotation: str | None = None, *, normalize: bool = False) -> Array:
        """Return the components times the roots of their variances. This costs no budget.

        For a standardized number, these are its correlations with the components. For a category
        level with a share p of the rows, they are its correlations times sqrt(1 - p).
        `skdppca.plot.CorrelationCircleDisplay` draws correlations for any column.

        Parameters
        ----------
        rotation : {"varimax", "promax", "oblimin"} or None, default=None
            Each turns the components so that each has few large entries, and puts them in falling
            order of their sums of squares. "promax", with power 4, and "oblimin", with gamma 0, let
            them be correlated. Their result is the pattern matrix, whose entries are regression
            weights, not correlations. For the scores after a rotation, see `skdppca.rotate`.
        normalize : bool, default=False
            Kaiser's normalization: whether every column has an equal say in the rotation, as in
            SPSS and in R's ``varimax``.

        Returns
        -------
        ndarray of shape (n_features, n_components)
        """
        check_option("rotation", rotation, [None, *ROTATIONS])
        check_flag("normalize", normalize)
        loadings = self._subspace().components.T * np.sqrt(self.explained_variance_)
        if rotation:
            loadings = loadings @ rotation_matrix(loadings, rotation, normalize=normalize)
        return saturate(loadings, self.components_.dtype)

    def _attributes(self, fit: Fit) -> dict[str, Any]:
        subspace, n = fit.values, fit.layout.n
        arrays = {"components_": subspace.components, "mean_": subspace.mean}
        others = {"n_components_": len(subspace.components), "n_samples_": n}
        if variances := subspace.variances:
            arrays |= {
                "explained_variance_": variances.values,
                "explained_variance_std_": variances.noise,
                "explained_variance_ratio_": variances.ratios,
                "singular_values_": np.sqrt(variances.values) * math.sqrt(n - 1),
            }
            others["noise_variance_"] = variances.rest
        if subspace.scatter:
            others["scatter_"] = subspace.scatter.matrix
        return {name: saturate(array, fit.layout.dtype) for name, array in arrays.items()} | others

    def _row_map(self) -> tuple[Levels, RowMap]:
        subspace, basis = self._subspace(), score_basis(self)[2]
        standardized, limits = model.standardizer(subspace), self._limits()

        def scores(values: Array) -> Array:
            return row_products(standardized(within(values, limits))[0], basis)

        return subspace.levels or {}, scores

    def _limits(self) -> Array | None:
        """The lows and highs at which `transform` caps cells, if it does."""
        return None

    def _map(self, X: Any, function: RowMap, of_sparse: RowMap | None = None) -> Any:
        levels = fit_of(self).values.levels
        return map_rows(self, X, function, self._reading(), levels=levels, of_sparse=of_sparse)

    def _subspace(self) -> Subspace:
        """The record, with the user's changes to the attributes, such as a flipped component."""
        subspace = replace(fit_of(self).values, mean=self.mean_)
        if np.array_equal(self.components_, subspace.components.astype(self.components_.dtype)):
            return subspace  # In float32 they would not be orthonormal enough to fill gaps.
        return replace(subspace, components=self.components_.astype(np.float64))

    def _whitening(self, subspace: Subspace) -> Array:
        if not self.whiten:
            return np.ones(len(subspace.components))
        return np.sqrt(model.floored_variances(subspace, "whiten")[0])

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name in _NEED_VARIANCES and self.__sklearn_is_fitted__():
                raise model.no_variances(name)
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")


class ErrorEstimates:
    """For projections whose directions are the eigenvectors of a released matrix."""

    def subspace_error(self: Any) -> float:
        """Estimate how far the privacy noise turned the components. This costs no budget.

        It leaves out sampling error and, for methods that use the centre, the centre's error.
        Values above about 0.5 say only that the subspace is poorly determined, as when the last
        component kept is nearly tied with the next.

        Returns
        -------
        float
            The expected sine of the largest angle between the span of `components_` and the span
            that the same method would find without noise in the released matrix.
        """
        with np.errstate(all="ignore"):
            return error_bars.subspace_error(self._subspace())

    def component_errors(self: Any) -> Array:
        """Estimate how far the privacy noise turned each component. This costs no budget.

        It leaves out sampling error and the bias from clipping.

        Returns
        -------
        ndarray of shape (n_components,)
            The expected sine of each angle. It is large for components that are nearly tied.
        """
        with np.errstate(all="ignore"):
            return error_bars.component_errors(self._subspace())

    def component_intervals(
        self: Any, level: float = 0.95, *, sampling: bool = False
    ) -> tuple[Array, Array]:
        """Return an interval for each entry of `components_`. This costs no budget.

        Each covers what the same method would find without noise, with the sign of `components_`.
        They leave out the bias from clipping.

        Parameters
        ----------
        level : float, default=0.95
            About how often an interval should cover.
        sampling : bool, default=False
            Whether to cover the population's components, and not only those of these rows. That
            assumes complete, roughly Gaussian rows of persons who were drawn independently. It
            allows for unequal weights, and knows nothing of strata or clusters.

        Returns
        -------
        low, high : ndarray of shape (n_components, n_features)
        """
        check_between("level", level, 0, 1)
        check_flag("sampling", sampling)
        n = fit_of(self).layout.sample_size() if sampling else math.inf
        with np.errstate(all="ignore"):
            return error_bars.component_intervals(self._subspace(), level, n)

    def _doubts(self, fit: Fit) -> Shortfalls:
        return error_bars.doubts(fit, whitened=bool(getattr(self, "whiten", False)))


def analysed_rows(fitted: Projection, X: Any) -> Array:
    """X in the space of the components: encoded, centred, scaled and filled."""
    standardized = model.standardizer(fitted._subspace())
    return fitted._map(X, lambda values: standardized(values)[0]).astype(np.float64)


def score_basis(fitted: Projection) -> tuple[Array, Array, Array]:
    """The mean, scales and basis for which complete rows score (x - mean) / scales @ basis."""
    subspace = fitted._subspace()
    scales = np.ones(len(subspace.mean)) if subspace.scales is None else subspace.scales
    return subspace.mean, scales, subspace.components.T / fitted._whitening(subspace)
