"""A private QuantileTransformer."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from skdppca._estimators.base import FitsPersons, Plan, PrivateEstimator
from skdppca._estimators.knowledge import known_of
from skdppca._mechanisms.common.marginals import private_quantiles
from skdppca._results import Fit, Layout
from skdppca._statistics.ranks import by_column, ranked, unranked
from skdppca._support.checks import check_integer, check_option, refuse
from skdppca._support.typing import RowMap, Seed
from skdppca._tables import Levels, Reading, map_rows, with_index
from skdppca.privacy import BudgetAccountant

_MOST_QUANTILES = 10_001
_MOST_COLUMNS = 10_000  # each has its own edges and histograms


class PrivateQuantileTransformer(
    FitsPersons, OneToOneFeatureMixin, TransformerMixin, PrivateEstimator
):
    """Replace each value by its rank among differentially private quantiles.

    It follows scikit-learn's ``QuantileTransformer``, and needs no bounds. Before `PrivatePCA`,
    with normal output, it is the remedy for long tails. After it, `quantiles_` holds the cut-offs
    of the scores. Missing cells are ignored in `fit` and kept in `transform`.

    A value that many people share, such as the 0 of a column of claims, goes to the middle of its
    ranks, and comes back as itself.

    Parameters
    ----------
    eps : float, default=1.0
        The privacy loss, for tables that differ in one person. ``inf`` turns privacy off, and
        then holds the table in memory.
    delta : float, default=1e-6
        In (0, 1), and well below ``1 / n_samples``.
    n_quantiles : int, default=101
        How many evenly spaced quantiles to keep, from 2 to 10,001. It does not change the noise.
    output_distribution : {"uniform", "normal"}, default="uniform"
        Ranks from 0 to 1, or their normal scores, which stop at 3.09 standard deviations.
    bounds : (low, high), dict or None, default=None
        As in `PrivatePCA`.
    accountant : BudgetAccountant or None, default=None
        Charged for each fit.
    random_state : int, RandomState, Generator or None, default=None
        None draws cryptographic noise. A seed is for tests: whoever knows it can remove the noise.

    Attributes
    ----------
    quantiles_ : ndarray of shape (n_quantiles, n_features)
        Each column's quantiles. The first and the last are not its extremes, which would show one
        person each, but about where its values become too few to show through the noise.
    references_ : ndarray of shape (n_quantiles,)
        Their ranks, from 0 to 1.
    privacy_ : PrivacyReport
        The guarantee, and each release.
    n_quantiles_, n_features_in_, feature_names_in_
        As in scikit-learn's QuantileTransformer.

    Examples
    --------
    >>> import numpy as np
    >>> from skdppca import PrivateQuantileTransformer
    >>> X = np.random.default_rng(0).lognormal(size=(50_000, 1))
    >>> quartiles = PrivateQuantileTransformer(n_quantiles=5).fit(X).quantiles_
    >>> np.allclose(quartiles[1:-1, 0], [0.51, 1, 1.96], rtol=0.1)
    True
    """

    def __init__(
        self,
        eps: float = 1.0,
        delta: float = 1e-6,
        *,
        n_quantiles: int = 101,
        output_distribution: str = "uniform",
        bounds: Any = None,
        accountant: BudgetAccountant | None = None,
        random_state: Seed = None,
    ) -> None:
        self.eps = eps
        self.delta = delta
        self.n_quantiles = n_quantiles
        self.output_distribution = output_distribution
        self.bounds = bounds
        self.accountant = accountant
        self.random_state = random_state

    def transform(self, X: Any) -> Any:
        """Rank each cell, keeping the gaps. On sensitive rows this is not private."""
        return with_index(self, X, self._map(X, self._row_map()[1]))

    def inverse_transform(self, X: Any) -> Any:
        """Turn ranks, or normal scores, back into values."""
        check_is_fitted(self)
        backward = partial(unranked, self.references_, self._is_normal())
        return self._map(X, partial(by_column, backward, self.quantiles_), self.n_features_in_)

    def _row_map(self) -> tuple[Levels, RowMap]:
        check_is_fitted(self)
        forward = partial(ranked, self.references_, self._is_normal())
        return {}, partial(by_column, forward, self.quantiles_)

    def _map(self, X: Any, function: RowMap, width: int | None = None) -> Any:
        return map_rows(self, X, function, self._reading(), width=width, cell_by_cell=True)

    def _is_normal(self) -> bool:
        check_option("output_distribution", self.output_distribution, ["uniform", "normal"])
        return self.output_distribution == "normal"

    def _reading(self) -> Reading:
        return Reading(missing=True)

    def _plan(self, layout: Layout) -> Plan:
        self._is_normal()
        check_integer("n_quantiles", self.n_quantiles, 2)
        if self.n_quantiles > _MOST_QUANTILES:
            refuse("n_quantiles", f"at most {_MOST_QUANTILES:,}", self.n_quantiles)
        if layout.d > _MOST_COLUMNS:
            raise ValueError(
                f"X has {layout.d:,} columns, and PrivateQuantileTransformer takes at most "
                f"{_MOST_COLUMNS:,}. Transform only the columns that have long tails."
            )
        known, references = known_of(layout, self.bounds), np.linspace(0, 1, self.n_quantiles)
        return Plan(partial(private_quantiles, known=known, references=references))

    def _attributes(self, fit: Fit) -> dict[str, Any]:
        count = len(fit.values.values)
        return {
            "quantiles_": fit.values.values,
            "references_": np.linspace(0, 1, count),
            "n_quantiles_": count,
        }
