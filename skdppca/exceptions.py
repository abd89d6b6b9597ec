"""Warnings and errors."""


class PrivacyWarning(UserWarning):
    """The settings give less privacy than the caller probably expects."""


class UtilityWarning(UserWarning):
    """A private search failed, or the result is mostly noise. The guarantee still holds."""


class NoVariancesError(ValueError, AttributeError):
    """Something that needs variances was asked of an estimator with ``scree=None``."""


class NonNumericError(ValueError, TypeError):
    """The table holds something that is not a number."""
