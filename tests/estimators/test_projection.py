import math

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.decomposition import PCA

from skdppca import GDPPCA
from skdppca.datasets import make_spiked
from tests.support.oracles import ATTRIBUTES, close


@pytest.mark.parametrize("n_components", [None, 0, 3, 0.8, "mle"])
@pytest.mark.parametrize("whiten", [False, True])
def test_non_private_mode_is_pca(n_components, whiten):
    X = make_spiked(400, 8, random_state=0)[0] + 5
    ours = GDPPCA(math.inf, g="identity", n_components=n_components, whiten=whiten).fit(X)
    theirs = PCA(n_components, svd_solver="full", whiten=whiten).fit(X)
    for name in ATTRIBUTES:
        close(getattr(ours, name), getattr(theirs, name))
    scores = theirs.transform(X)
    close(ours.transform(X), scores)
    close(ours.inverse_transform(scores), theirs.mean_ + scores @ _basis(theirs))
    unwhitened = theirs.set_params(whiten=False)
    close(ours.score(X), unwhitened.score(X))
    close(ours.score_samples(X), unwhitened.score_samples(X))
    close(ours.get_covariance(), unwhitened.get_covariance())
    close(ours.get_precision(), unwhitened.get_precision())
    close(ours.scatter_, np.cov(X.T))


def _basis(pca):
    return pca.components_ * (np.sqrt(pca.explained_variance_)[:, None] if pca.whiten else 1)


@pytest.mark.parametrize(
    ("X", "k"), [(load_breast_cancer().data, None), (make_spiked(12, 30, random_state=0)[0], 4)]
)
def test_ill_conditioned_and_wide_tables(X, k):
    ours, theirs = GDPPCA(math.inf, g="identity", n_components=k), PCA(k, svd_solver="full")
    for name in ATTRIBUTES:
        close(getattr(ours.fit(X), name), getattr(theirs.fit(X), name))


@pytest.mark.parametrize("seed", range(10))
def test_minka_rank(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(60, 9)) * rng.uniform(1, 4, 9)
    ours = GDPPCA(math.inf, g="identity", n_components="mle").fit(X)
    assert ours.n_components_ == PCA("mle", svd_solver="full").fit(X).n_components_
