"""Which side of a split sees a row."""

import dask
import dask.array as da
import numpy as np
import pytest

from skdppca import GDPPCA, PrivateGridSearch, PrivateScree
from tests.support.estimators import configured
from tests.support.tap import tapped

PUBLIC = {"center": False, "directions": "identity"}
# An estimator that splits its rows, the name of one side's releases, and that side's share.
SPLITTERS = {
    "search": (
        PrivateGridSearch(GDPPCA(center=False), {"n_components": [0, 1]}, 3, score_bound=1e6),
        "selection",
        0.3,
    ),
    "pmwm": (
        PrivateScree(3, method="pmwm", split_mode=True, bounds=(0, 100), eta=0.05, **PUBLIC),
        "variance",
        0.5,
    ),
}


def sides_that_see(estimator, side, X, row, wrap):
    """Whether the named side's statistics, and the other's, move when one row does."""
    fits = []
    for value in [1e-3, 0], [5, 30]:
        table = X.copy()
        table[row] = value
        with tapped(fits[0] if fits else None) as calls:
            configured(estimator).fit(wrap(table))
        fits.append(calls)
    moved = [not np.array_equal(a.value, b.value) for a, b in zip(*fits, strict=True)]
    named = [call.name.startswith(side) for call in fits[0]]
    # A scree sizes its squares before it splits, and a search refits on all rows afterwards.
    names = [call.name for call in fits[0]]
    first = names.index("lower quantiles") if "lower quantiles" in names else 0
    last = np.flatnonzero(named)[-1] + 1
    moved, named = np.array(moved[first:last]), np.array(named[first:last])
    return moved[named].any(), moved[~named].any()


def check_sides(name, wrap=np.asarray, rows=40):
    estimator, side, share = SPLITTERS[name]
    X = np.random.default_rng(0).normal(size=(400, 2)) * [2, 1]
    with dask.config.set(scheduler="synchronous"):
        seen = np.array([sides_that_see(estimator, side, X, row, wrap) for row in range(rows)])
    assert (seen.sum(axis=1) == 1).all()
    assert seen[:, 0].mean() == pytest.approx(share, abs=2.2 / rows**0.5)


def on_dask(X):
    return da.from_array(X, chunks=(150, -1))
