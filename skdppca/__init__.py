"""Differentially private PCA with scikit-learn's interface."""

from skdppca import datasets, metrics
from skdppca._estimators.gdppca import GDPPCA
from skdppca._estimators.scaler import PrivateStandardScaler
from skdppca._estimators.scree import PrivateScree
from skdppca.exceptions import PrivacyWarning, UtilityWarning
from skdppca.privacy import PrivacyReport, Release

__version__ = "0.1.0"

__all__ = [
    "GDPPCA",
    "PrivacyReport",
    "PrivacyWarning",
    "PrivateScree",
    "PrivateStandardScaler",
    "Release",
    "UtilityWarning",
    "datasets",
    "metrics",
]
