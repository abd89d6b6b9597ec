"""The only code that a pickle names. This module and its function may never move."""

import pkgutil
from typing import Any


def blank(public_name: str) -> Any:
    """An object with no state yet, of a class such as "skdppca:PrivatePCA"."""
    return object.__new__(pkgutil.resolve_name(public_name))
