"""Hostile tables, and how far a neighbour moves a statistic."""

import numpy as np
from hypothesis import strategies as st
from scipy import sparse

from skdppca._tables.array import ArrayRows


def movement(statistic, X, first, second):
    """How far the statistic moves, as a share of its stated sensitivity."""
    results = []
    for row in first, second:
        table = np.vstack([row, X])
        with np.errstate(all="ignore"):
            results.append(statistic(ArrayRows.of(table)))
    return distance(*results)


def distance(*results):
    change = results[0].value - results[1].value
    return (
        np.linalg.norm(change.data if sparse.issparse(change) else change) / results[0].sensitivity
    )


magnitudes = st.sampled_from([1e-320, 1e-300, 1e-160, 1e-9, 1, 1e3, 1e10, 1e150, 1e300, 1e308])
points = st.builds(
    np.multiply, st.lists(st.sampled_from([-1, 0, 0.3, 1]), min_size=3, max_size=3), magnitudes
)


@st.composite
def hostile_tables(draw):
    """Clusters at any distance, each of ties, near ties or ordinary rows."""
    rng, clusters = np.random.default_rng(draw(st.integers(0, 9))), []
    for centre in draw(st.lists(points, min_size=1, max_size=3)):
        tightness = draw(st.sampled_from([0, 1e-15, 1e-8, 1e-4, 0.007, 0.1]))
        spread = tightness * (np.abs(centre).max() or 1)
        clusters.append(centre + spread * rng.uniform(-1, 1, (draw(st.integers(1, 150)), 3)))
    return np.vstack(clusters)
