import math

import numpy as np
import pytest
from hypothesis import given

from skdppca import GDPPCA
from skdppca._statistics.blocks import block_scatter
from skdppca._statistics.scatter import kendall
from skdppca._statistics.signs import Sign, Winsorized
from skdppca._tables.array import ArrayRows
from tests.support.neighbours import hostile_tables
from tests.support.oracles import kendall_by_definition


def plain_blocks(X, size, sign):
    return block_scatter(X, np.ones(len(X)), size, sign, lambda n, w: np.full_like(w, n - 1))


def noiseless(X, **params):
    return GDPPCA(math.inf, center=False, scree=None, random_state=0, **params).fit(X).scatter_


@pytest.mark.parametrize(
    ("g", "xi", "tolerance"),
    [
        ("sph", lambda s: 1, 1e-12),
        ("wins", lambda s: min(s, 2), 1e-12),
        (lambda s: np.minimum(s, 2), lambda s: min(s, 2), 1e-12),
        (math.tanh, math.tanh, 1e-4),
        (lambda s: np.where(s < 1, np.nan, 100), lambda s: 2 * (s >= 1), 1e-2),
    ],
)
def test_matches_the_definition(g, xi, tolerance, X):
    X = np.vstack([X[:280], X[:15], X[:20] + 1e7])
    expected = kendall_by_definition(X, xi)
    np.testing.assert_allclose(noiseless(X, g=g, radius=2), expected, rtol=0, atol=tolerance)


@given(X=hostile_tables())
def test_matches_the_definition_on_hostile_tables(X):
    X = np.vstack([X[::5], X[-1]])
    rows = ArrayRows.of(X)
    for sign, xi in (Sign(), lambda s: 1), (Winsorized(1.0), lambda s: min(s, 1)):
        expected = kendall_by_definition(X, xi)
        np.testing.assert_allclose(kendall(rows, sign, None, None).value, expected, atol=1e-10)
        with np.errstate(all="ignore"):
            block = plain_blocks(X, len(X), type(sign)(1.0, math.sqrt(2))) / len(X)
        np.testing.assert_allclose(block, expected, atol=1e-10)


def test_chunks_and_threads_agree_with_a_loop_over_rows(X):
    X = np.vstack([X[:4000], X[:500], X[:500] + 1e6])
    total = np.zeros((4, 4))
    for i, row in enumerate(X):
        differences = X[i + 1 :] - row
        differences /= np.maximum(np.linalg.norm(differences, axis=1, keepdims=True), 1e-100)
        total += differences.T @ differences
    for n_jobs in 1, 2:
        scatter = noiseless(X, block_size=None, n_jobs=n_jobs)
        np.testing.assert_allclose(scatter, total / math.comb(5000, 2), atol=1e-12)


@pytest.mark.parametrize("block_size", [2, 5, 32, 130])
def test_blocks_are_weighted_by_size(block_size, X):
    blocks = np.split(X[: 2 * block_size + 1], [block_size])
    expected = sum(len(block) * kendall_by_definition(block) for block in blocks)
    total = plain_blocks(np.vstack(blocks), block_size, Sign())
    np.testing.assert_allclose(total, expected, atol=1e-10)


@pytest.mark.parametrize("block_size", [2, 32, "auto", 700])
def test_blocks_mix_a_sorted_table(block_size, X):
    X = X[np.argsort(X[:, 0])]
    expected = noiseless(X, block_size=None)
    np.testing.assert_allclose(noiseless(X, block_size=block_size), expected, atol=0.025)


@pytest.mark.parametrize("block_size", [None, 2, 9, 140])
def test_a_pair_counts_by_the_product_of_its_weights(block_size, X):
    """Weights of 0 to 3 against repeated rows, whose ties add nothing."""
    X, repeats = np.vstack([X[:250], X[:15], X[:15] + 1e7]), np.resize([1, 0, 3, 2, 0], 280)
    size, expected = block_size or len(X), 0
    ends = [*range(size, len(X) - size + 1, size)]
    for block, counts in zip(np.split(X, ends), np.split(repeats, ends), strict=True):
        if counts.sum() > 1:
            pairs = math.comb(counts.sum(), 2)
            expected += kendall_by_definition(block.repeat(counts, axis=0)) * pairs
    total = block_scatter(X, repeats / 3, size, Sign(), lambda n, w: np.full_like(w, 2 / 9))
    np.testing.assert_allclose(total, expected, atol=1e-8)
