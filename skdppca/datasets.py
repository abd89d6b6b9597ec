"""Synthetic tables with known components."""

import math

import numpy as np

from skdppca._support.checks import check_between, check_integer, check_option
from skdppca._support.typing import Array, Seed

__all__ = ["make_spiked"]


def make_spiked(
    n_samples: int = 2000,
    n_features: int = 10,
    distribution: str = "gaussian",
    contamination: float = 0.0,
    random_state: Seed = None,
    *,
    df: float = 1.0,
) -> tuple[Array, Array]:
    """Draw from the two-spike models of Kim and Jung (2025).

    The dispersion matrix has eigenvalues 10, 5, 1, ..., 1.

    Parameters
    ----------
    n_samples : int, default=2000
    n_features : int, default=10
        At least 4.
    distribution : {"gaussian", "t"}, default="gaussian"
    contamination : float, default=0.0
        The share of rows replaced by a tight cluster, 25 away from the centre and orthogonal to
        both components. The paper uses 0.05.
    random_state : int, RandomState, Generator or None, default=None
    df : float, default=1.0
        The degrees of freedom of ``"t"``.

    Returns
    -------
    X : ndarray of shape (n_samples, n_features)
    components : ndarray of shape (2, n_features)

    Examples
    --------
    >>> X, components = make_spiked(100, 5, distribution="t", random_state=0)
    >>> X.shape, components.shape
    ((100, 5), (2, 5))
    """
    check_integer("n_samples", n_samples, 1)
    check_integer("n_features", n_features, 4)
    check_option("distribution", distribution, ["gaussian", "t"])
    check_between("contamination", contamination, 0, 1, closed=True)
    check_between("df", df, 0, math.inf)
    rng = np.random.default_rng(
        random_state.randint(2**31)
        if isinstance(random_state, np.random.RandomState)
        else random_state
    )

    components = np.zeros((2, n_features))
    components[:, :4] = [[0.5, 0.5, 0.5, 0.5], [0.5, -0.5, 0.5, -0.5]]
    X = rng.standard_normal((n_samples, n_features))
    block = components[:, :4]
    X[:, :4] += (X[:, :4] @ block.T * (np.sqrt([10, 5]) - 1)) @ block
    if distribution == "t":
        X /= np.sqrt(rng.chisquare(df, (n_samples, 1)) / df)

    replaced = rng.choice(n_samples, round(contamination * n_samples), replace=False)
    X[replaced] = rng.normal(0.0, 0.05, (len(replaced), n_features))
    X[replaced, :4] += 25 * np.array([0, 1, 0, -1]) / math.sqrt(2)
    return X, components
