"""Differentially private PCA with scikit-learn's interface."""

from skdppca import baselines, datasets, metrics, plot
from skdppca._estimators.covariance import PrivateCovariance
from skdppca._estimators.encoder import PrivateOneHotEncoder
from skdppca._estimators.evaluation import Evaluation as Evaluation
from skdppca._estimators.gdppca import GDPPCA
from skdppca._estimators.grid_search import PrivateGridSearch
from skdppca._estimators.group_means import PrivateGroupMeans
from skdppca._estimators.histogram import PrivateScoreHistogram
from skdppca._estimators.imputer import PrivateImputer
from skdppca._estimators.kmeans import PrivateKMeans
from skdppca._estimators.linear import PrivateLinearRegression
from skdppca._estimators.logistic import PrivateLogisticRegression
from skdppca._estimators.pca import PrivatePCA
from skdppca._estimators.quantile_transformer import PrivateQuantileTransformer
from skdppca._estimators.scaler import PrivateStandardScaler
from skdppca._estimators.scree import PrivateScree
from skdppca._fitted.composition import privacy_spent
from skdppca._fitted.evaluating import evaluate
from skdppca._fitted.merging import merge
from skdppca._fitted.planning import utility_curve
from skdppca._fitted.reliability import reliability
from skdppca._fitted.rotating import RotatedPCA as RotatedPCA
from skdppca._fitted.rotating import rotate
from skdppca._fitted.summary import variable_summary
from skdppca._saving import load, save
from skdppca._version import __version__ as __version__
from skdppca.exceptions import BudgetExceededError, LedgerError, PrivacyWarning, UtilityWarning
from skdppca.plot._report.page import write_report
from skdppca.privacy import BudgetAccountant, PrivacyReport, Release, split_budget

__all__ = [
    "GDPPCA",
    "BudgetAccountant",
    "BudgetExceededError",
    "LedgerError",
    "PrivacyReport",
    "PrivacyWarning",
    "PrivateCovariance",
    "PrivateGridSearch",
    "PrivateGroupMeans",
    "PrivateImputer",
    "PrivateKMeans",
    "PrivateLinearRegression",
    "PrivateLogisticRegression",
    "PrivateOneHotEncoder",
    "PrivatePCA",
    "PrivateQuantileTransformer",
    "PrivateScoreHistogram",
    "PrivateScree",
    "PrivateStandardScaler",
    "Release",
    "UtilityWarning",
    "baselines",
    "datasets",
    "evaluate",
    "load",
    "merge",
    "metrics",
    "plot",
    "privacy_spent",
    "reliability",
    "rotate",
    "save",
    "split_budget",
    "utility_curve",
    "variable_summary",
    "write_report",
]
