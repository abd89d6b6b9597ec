"""Warnings and errors."""


class PrivacyWarning(UserWarning):
    """The settings give less privacy than the caller probably expects."""


class UtilityWarning(UserWarning):
    """A private search failed, or the result is mostly noise. The guarantee still holds."""


class NoVariancesError(ValueError, AttributeError):
    """Something that needs variances was asked of an estimator with ``scree=None``."""


class NonNumericError(ValueError, TypeError):
    """The table holds something that is not a number."""


class BudgetExceededError(RuntimeError):
    """A fit would take an accountant past its cap. Nothing was spent."""


class LedgerError(ValueError, RuntimeError):
    """An accountant's ledger cannot be reached or trusted. Nothing was spent."""
