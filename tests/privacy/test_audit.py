import pytest

from benchmarks.audit import (
    BY_PERSON,
    ESTIMATORS,
    MU,
    ByRowPCA,
    ExactMeanPCA,
    half_noise,
    mu_lower_bound,
)
from skdppca import GDPPCA


@pytest.mark.parametrize("name", ESTIMATORS)
def test_no_estimator_is_caught(name):
    assert mu_lower_bound(ESTIMATORS[name], fits=100, confidence=0.9999) < MU


@pytest.mark.parametrize("name", BY_PERSON)
def test_no_estimator_is_caught_by_person(name):
    assert mu_lower_bound(ESTIMATORS[name], fits=100, confidence=0.9999, by_person=True) < MU


def test_ignoring_the_persons_is_caught():
    assert mu_lower_bound(ByRowPCA(), fits=100, confidence=0.9999, by_person=True) > MU


def test_an_exact_mean_is_caught():
    assert mu_lower_bound(ExactMeanPCA(), fits=100, confidence=0.9999) > MU


def test_half_the_noise_is_caught():
    with half_noise():
        assert mu_lower_bound(GDPPCA(center=False, scree=None), fits=1000) > MU
