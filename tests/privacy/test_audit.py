import pytest

from benchmarks.audit import ESTIMATORS, MU, ExactMeanPCA, half_noise, mu_lower_bound
from skdppca import GDPPCA


@pytest.mark.parametrize("name", ESTIMATORS)
def test_no_estimator_is_caught(name):
    assert mu_lower_bound(ESTIMATORS[name], fits=120) < MU


def test_an_exact_mean_is_caught():
    assert mu_lower_bound(ExactMeanPCA(), fits=120) > MU


def test_half_the_noise_is_caught():
    with half_noise():
        assert mu_lower_bound(GDPPCA(center=False, scree=None), fits=500) > MU
