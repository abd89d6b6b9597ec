"""A saved model's formula, applied as the manual says."""

import numpy as np


def by_formula(rows, formula):
    low, high = (np.array(formula.get(side), float) for side in ("low", "high"))  # NaN for null
    capped = np.fmin(np.fmax(rows, low), high)
    return (capped - formula["offset"]) @ formula["matrix"] + formula.get("intercept", 0)
