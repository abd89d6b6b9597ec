"""Checking that what a file says at its top level is true of its model.

People and other languages read only that part, while `load` builds from the model alone.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from skdppca._fitted.composition import privacy_spent
from skdppca._saving.affine import formulas
from skdppca._support.checks import is_number

# Far more than another machine's rounding, and too little to change a result.
_OF_AN_ENTRY = 1e-6
_OF_THE_LARGEST = 1e-10  # for entries in which terms have cancelled
_ARRAYS = ("offset", "matrix", "intercept")


def check_agreement(document: Mapping[str, Any], model: Any) -> None:
    own = formulas(model)  # It fails if the steps do not fit together.
    for key in "transform", "prediction":
        if key in document and not _agree(document[key], own.get(key)):
            raise ValueError(f'its "{key}" contradicts its model')
    if not _agree(document["privacy"], privacy_spent(model).to_dict()):
        raise ValueError('its "privacy" contradicts its model')


def _agree(stated: Any, own: Any, key: str = "") -> bool:
    """Whether two pieces of JSON data are the same, but for rounding."""
    if key in _ARRAYS:
        stated, own = np.array(stated, np.float64), np.array(own)
        room = _OF_THE_LARGEST * np.abs(own).max(initial=0)
        return stated.shape == own.shape and np.allclose(stated, own, _OF_AN_ENTRY, room)
    if isinstance(stated, dict) and isinstance(own, dict):
        return stated.keys() == own.keys() and all(
            _agree(stated[name], own[name], name) for name in own
        )
    if isinstance(stated, list) and isinstance(own, list):
        return len(stated) == len(own) and all(
            _agree(*pair) for pair in zip(stated, own, strict=True)
        )
    if is_number(stated) and isinstance(own, float):
        return abs(stated - own) <= _OF_AN_ENTRY * abs(own)
    return stated == own
