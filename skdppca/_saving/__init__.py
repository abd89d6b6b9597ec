"""Fitted models as JSON. docs/saved_format.md has the format; a change needs a new version."""

from skdppca._saving.document import load, save

__all__ = ["load", "save"]
