"""A private KMeans."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from skdppca._estimators.base import FitsPersons, Plan, PrivateEstimator
from skdppca._estimators.knowledge import known_of
from skdppca._estimators.parameters import check_memory, check_width, least_rows
from skdppca._estimators.state import fit_of
from skdppca._mechanisms.predictors.kmeans import private_kmeans
from skdppca._results import Fit, Layout
from skdppca._statistics.predicting import distance_to_nearest, nearest
from skdppca._support.checks import check_integer, refuse
from skdppca._support.typing import Seed
from skdppca._tables import map_rows, saturate, with_index
from skdppca.privacy import BudgetAccountant

_MOST_CLUSTERS = 1000


class PrivateKMeans(
    FitsPersons, ClassNamePrefixFeaturesOutMixin, TransformerMixin, PrivateEstimator
):
    """k-means clustering with differentially private centres and sizes.

    It needs no bounds. Like ``KMeans``, it takes complete numeric rows and measures distances in
    their own units; `PrivatePCA` before it deals with gaps, text and unlike units. It has no
    ``labels_``, which would be the rows' own.

    Parameters
    ----------
    n_clusters : int, default=8
        At most 1,000. Each cluster needs a few hundred people at ``eps=1``.
    eps : float, default=1.0
        The privacy loss, for tables that differ in one person. ``inf`` turns privacy off.
    delta : float, default=1e-6
        In (0, 1), and well below ``1 / n_samples``.
    accountant : BudgetAccountant or None, default=None
        Charged for each fit.
    random_state : int, RandomState, Generator or None, default=None
        None draws cryptographic noise. A seed is for tests: whoever knows it can remove the noise.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    cluster_sizes_ : ndarray of shape (n_clusters,)
        Noisy numbers of people, from just before the centres' last move. One that noise could
        explain is 0.
    privacy_ : PrivacyReport
        The guarantee, and each release.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> import numpy as np
    >>> from skdppca import PrivateKMeans
    >>> X = np.random.default_rng(0).normal([[10], [20]] * 5000)
    >>> np.sort(PrivateKMeans(2, eps=1.0).fit(X).cluster_centers_[:, 0]).round()
    array([10., 20.])
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        eps: float = 1.0,
        delta: float = 1e-6,
        accountant: BudgetAccountant | None = None,
        random_state: Seed = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.eps = eps
        self.delta = delta
        self.accountant = accountant
        self.random_state = random_state

    def predict(self, X: Any) -> Any:
        """Return the number of each row's cluster. On sensitive rows this is not private."""
        return self._map(X, nearest).astype(np.int32)

    def fit_predict(
        self, X: Any, y: Any = None, *, persons: Any = None, weights: Any = None
    ) -> Any:
        """Call `fit` and then `predict`, whose result is not private."""
        return self.fit(X, persons=persons, weights=weights).predict(X)

    def transform(self, X: Any) -> Any:
        """Return each row's distance to each centre. On sensitive rows this is not private."""
        return with_index(self, X, self._map(X, cdist))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the sum of the squared distances to the nearest centres. Not private."""
        squares = np.asarray(self._map(X, distance_to_nearest), np.float64) ** 2
        return -float(squares.sum() if sample_weight is None else squares @ sample_weight)

    def _map(self, X: Any, function: Any) -> Any:
        fit_of(self)
        centres = self.cluster_centers_.astype(np.float64)
        return map_rows(self, X, lambda values: function(values, centres), self._reading())

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _plan(self, layout: Layout) -> Plan:
        check_integer("n_clusters", self.n_clusters, 1)
        if self.n_clusters > min(layout.n, _MOST_CLUSTERS):
            takes = f"at most {_MOST_CLUSTERS:,}, and at most n_samples={layout.n:,}"
            refuse("n_clusters", takes, self.n_clusters)
        check_width(self, layout)
        check_memory(layout.d)
        release = partial(
            private_kmeans, known=known_of(replace(layout, complete=True)), k=self.n_clusters
        )
        return Plan(release, least_rows=least_rows(layout.d))

    def _attributes(self, fit: Fit) -> dict[str, Any]:
        centres = saturate(fit.values.centres, fit.layout.dtype)
        return {"cluster_centers_": centres, "cluster_sizes_": fit.values.sizes}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "clusterer"  # ClusterMixin would promise labels_.
        return tags
