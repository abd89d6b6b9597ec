import math

import numpy as np
import pytest
from scipy.linalg import subspace_angles

from skdppca.datasets import make_spiked
from skdppca.metrics import projection_distance, sin_theta


def test_metrics_match_the_principal_angles():
    A, B = np.random.default_rng(0).normal(size=(2, 3, 8))
    sines = np.sin(subspace_angles(A.T, B.T))
    assert sin_theta(A, B) == pytest.approx(sines.max())
    assert projection_distance(A, B) == pytest.approx(math.sqrt(2) * np.linalg.norm(sines))
    assert sin_theta([1, 0], [1, 1e-12]) == pytest.approx(1e-12, rel=1e-3, abs=0)
    with pytest.raises(ValueError, match="same n_features"):
        sin_theta(A, B.T)


def test_spiked_models():
    X, components = make_spiked(250_000, 6, random_state=0)
    expected = np.eye(6) + (components.T * [9, 4]) @ components
    np.testing.assert_allclose(np.cov(X.T), expected, atol=0.1)
    cauchy, _ = make_spiked(50_000, 6, "t", random_state=0)
    assert np.mean(np.abs(cauchy[:, 5]) > 1) == pytest.approx(0.5, abs=0.01)
    mixed, _ = make_spiked(1000, 6, contamination=0.05, random_state=np.random.RandomState(0))
    assert np.sum(np.abs(np.linalg.norm(mixed, axis=1) - 25) < 1) == 50
