"""Means of squares clipped to [0, C]."""

from skdppca._mechanisms.scree.settings import Scree
from skdppca._mechanisms.scree.squares import Means, headroom, release_each
from skdppca._statistics.means import clipped_means
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget


def clipped(squares: Rows, upper: Array | None, scree: Scree, budget: Budget) -> Means:
    budgets = budget.parts(squares.d)
    clips = float(scree.clip) if upper is None else upper * headroom(squares.weight, budgets[0])
    return release_each(clipped_means(squares, 0.0, 0.0, clips), budgets)
