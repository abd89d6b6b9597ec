"""What the baselines share."""

from typing import Any, Self

from skdppca._estimators.base import fit_privately
from skdppca._estimators.projection import Projection


class Baseline(Projection):
    """A projection that takes neither persons nor weights."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit on X, spending ``(eps, delta)``. Each row is a person, and `y` is ignored."""
        fit_privately(self, X, y, None, None)
        return self
