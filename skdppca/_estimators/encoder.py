"""A private OneHotEncoder."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags

from skdppca._estimators.base import (
    FitsPersons,
    HandlesUnknown,
    Plan,
    PrivateEstimator,
    check_handle_unknown,
)
from skdppca._estimators.knowledge import known_of, public_levels
from skdppca._estimators.state import fit_of
from skdppca._mechanisms.common.levels import private_levels
from skdppca._results import Fit, Layout
from skdppca._support.checks import is_one_of, refuse
from skdppca._support.typing import Array, RowMap, Seed
from skdppca._tables import Levels, Reading, encoded_names, encoded_width, map_rows, with_index
from skdppca.privacy import BudgetAccountant


class PrivateOneHotEncoder(FitsPersons, HandlesUnknown, TransformerMixin, PrivateEstimator):
    """One-hot encode categories, naming only the levels that many people have.

    The levels of scikit-learn's ``OneHotEncoder`` can name one person. Here, all the rare ones of a
    column share an "infrequent" column, which always exists. A missing cell is a level of its own.
    At most 1,000 levels a column are found, and the output has at most 10,000 columns.

    Parameters
    ----------
    eps : float, default=1.0
        The privacy loss, for tables that differ in one person. ``inf`` turns privacy off.
    delta : float, default=1e-6
        In (0, 1), and well below ``1 / n_samples``.
    categories : "auto" or list of lists, default="auto"
        Each column's public levels, with None for a missing cell. If given, the fit spends nothing.
        Do not read them from the data, nor from a categorical dtype that was.
    handle_unknown : {"infrequent", "error"}, default="infrequent"
        Whether `transform` pools a level that is not in `categories_`, or raises a ValueError. A
        level that was too rare to name is refused too, as the fit keeps no trace of it. A missing
        cell is never refused, and `fit` and `fit_transform` refuse no level.
    accountant, random_state
        As in `GDPPCA`.

    Attributes
    ----------
    categories_ : list of ndarray
        Each column's named levels, as Python numbers and text, with None for a missing cell.
    privacy_ : PrivacyReport
        The guarantee, and each release.
    n_features_in_, feature_names_in_
        As in scikit-learn's OneHotEncoder.

    Examples
    --------
    >>> from skdppca import PrivateOneHotEncoder
    >>> encoder = PrivateOneHotEncoder().fit([["no"]] * 900 + [["yes"]] * 600 + [["maybe"]])
    >>> list(encoder.get_feature_names_out())
    ['x0_no', 'x0_yes', 'x0_infrequent']
    """

    def __init__(
        self,
        eps: float = 1.0,
        delta: float = 1e-6,
        *,
        categories: Any = "auto",
        handle_unknown: str = "infrequent",
        accountant: BudgetAccountant | None = None,
        random_state: Seed = None,
    ) -> None:
        self.eps = eps
        self.delta = delta
        self.categories = categories
        self.handle_unknown = handle_unknown
        self.accountant = accountant
        self.random_state = random_state

    def transform(self, X: Any) -> Any:
        """Encode each row, as a dense array. The output for sensitive rows is not private."""
        levels = fit_of(self).values
        return with_index(self, X, map_rows(self, X, np.asarray, self._reading(), levels=levels))

    def inverse_transform(self, X: Any) -> Any:
        """Turn indicators back into levels.

        Each column takes the level with the largest entry, so X may be a reconstruction, such as
        a PCA's. A column with no positive entry is ``"infrequent"``.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection of shape (n_samples, n_encoded_features)

        Returns
        -------
        X_original : array of objects of shape (n_samples, n_features)
            With None for a missing cell, and ``"infrequent"`` for the pooled levels.
        """
        levels = fit_of(self).values
        width = encoded_width(len(levels), levels)
        labels = np.fromiter((x for kept in levels.values() for x in (*kept, "infrequent")), object)
        ends = np.cumsum([len(kept) + 1 for kept in levels.values()])

        def largest(values: Array) -> Array:
            # Counted from each block's end, which is "infrequent".
            blocks = [block[:, ::-1].clip(0) for block in np.split(values, ends[:-1], axis=1)]
            return ends - 1 - np.column_stack([block.argmax(axis=1) for block in blocks])

        places = map_rows(self, X, largest, Reading(), width=width).astype(int)
        if isinstance(places, np.ndarray):
            return labels[places]
        return places.map_blocks(labels.take, dtype=object)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return ``column_level`` for each output column."""
        levels = fit_of(self).values
        return encoded_names(
            OneToOneFeatureMixin.get_feature_names_out(self, input_features), levels
        )

    def _row_map(self) -> tuple[Levels, RowMap]:
        return fit_of(self).values, np.asarray

    @property
    def _spends(self) -> bool:  # type: ignore[override]
        return is_one_of(self.categories, ["auto"])

    def _reading(self) -> Reading:
        known_only = is_one_of(self.handle_unknown, ["error"])
        return Reading(missing=True, text="all", known_only=known_only)

    def _plan(self, layout: Layout) -> Plan:
        check_handle_unknown(self.handle_unknown)
        lists = {}
        if not self._spends:
            if not (
                isinstance(self.categories, list | tuple | np.ndarray)
                and len(self.categories) == layout.d
            ):
                refuse("categories", f"{layout.d} lists of levels", self.categories, ["auto"])
            lists = dict(enumerate(self.categories))
        known = known_of(layout, levels=public_levels(lists, layout))
        return Plan(partial(private_levels, known=known))

    def _attributes(self, fit: Fit) -> dict[str, Any]:
        return {
            "categories_": [np.fromiter(each, object, len(each)) for each in fit.values.values()]
        }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        tags.input_tags.string = tags.input_tags.categorical = True
        return tags
