"""Differentially private PCA with scikit-learn's interface."""

from skdppca import datasets, metrics
from skdppca._estimators.gdppca import GDPPCA
from skdppca.exceptions import PrivacyWarning, UtilityWarning
from skdppca.privacy import PrivacyReport, Release

__version__ = "0.1.0"

__all__ = [
    "GDPPCA",
    "PrivacyReport",
    "PrivacyWarning",
    "Release",
    "UtilityWarning",
    "datasets",
    "metrics",
]
