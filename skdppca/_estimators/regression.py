"""What the linear and the logistic regression share."""

from typing import Any

import numpy as np

from skdppca._analysis.known import Known
from skdppca._analysis.shortfalls import Shortfalls
from skdppca._estimators.base import FitsPersons, PrivateEstimator
from skdppca._estimators.knowledge import (
    doubts_of_categories,
    known_of,
    levels_by_column,
    names_after_encoding,
    reading_levels,
)
from skdppca._estimators.parameters import check_memory, check_width
from skdppca._estimators.state import fit_of
from skdppca._results import Fit, Layout
from skdppca._statistics.predicting import linear_values
from skdppca._support.typing import RowMap
from skdppca._tables import Reading, encoded_width, map_rows, saturate


class Regression(FitsPersons, PrivateEstimator):
    """Its fit is a `Linear` record."""

    bounds: Any
    categories: Any
    public_rows: Any

    def _reading(self) -> Reading:
        return reading_levels(self.categories, y=True)

    def _known(self, layout: Layout) -> Known:
        check_width(self, layout)
        levels = levels_by_column(self.categories, layout)
        check_memory(encoded_width(layout.d, levels))
        return known_of(layout, self.bounds, levels, self.public_rows)

    def _map(self, X: Any, of_values: RowMap) -> Any:
        """A function of each row's predictions, or logits."""
        model = fit_of(self).values
        values = linear_values(model)

        def function(rows: Any) -> Any:
            return of_values(saturate(values(rows), np.float64))

        return map_rows(self, X, function, self._reading(), levels=model.levels)

    def _doubts(self, fit: Fit) -> Shortfalls:
        return doubts_of_categories(self.categories, fit)

    def _attributes(self, fit: Fit) -> dict[str, Any]:
        model = fit.values
        coefficients = saturate(model.slopes / model.scales, np.float64)
        return {
            "coef_": coefficients,
            "intercept_": saturate(model.at_mean - coefficients @ model.mean, np.float64),
            "encoded_feature_names_": names_after_encoding(fit.layout, model.levels),
        }
