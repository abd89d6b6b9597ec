"""The currency, the reports and the only code that draws noise. Nothing here sees a row."""

from skdppca.privacy._accountant import BudgetAccountant, split_budget
from skdppca.privacy._budget import Budget, Noisy, Statistic
from skdppca.privacy._calibration import (
    eps_from_mu,
    eps_within,
    mu_from_eps,
    mu_from_pure,
    pure_from_mu,
)
from skdppca.privacy._report import PrivacyReport, Release
from skdppca.privacy._samplers.randomness import Randomness

__all__ = [
    "Budget",
    "BudgetAccountant",
    "Noisy",
    "PrivacyReport",
    "Randomness",
    "Release",
    "Statistic",
    "eps_from_mu",
    "eps_within",
    "mu_from_eps",
    "mu_from_pure",
    "pure_from_mu",
    "split_budget",
]
