"""A public centre so far from the table that the moments about it would overflow."""

import numpy as np

from skdppca._support.typing import Array

TOO_FAR = (
    "The centre is so far from the table that the first variance cannot be computed, and the one "
    "given is too low. Use center=True, or a nearer centre."
)


def within_reach(offset: Array, farthest: float) -> tuple[Array, bool]:
    """The released offset with no entry past `farthest`, and whether it is whole.

    The fit is paid for by now, so keeping the offset's direction serves better than an error.
    """
    offset = np.nan_to_num(offset)
    longest = float(np.abs(offset).max())
    return (offset, True) if longest <= farthest else (offset / longest * farthest, False)
