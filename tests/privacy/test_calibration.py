import math

import mpmath
import pytest
from dp_accounting import get_epsilon_gaussian, get_sigma_gaussian

from skdppca.privacy import eps_from_mu, mu_from_eps, mu_from_pure, pure_from_mu
from tests.support.oracles import exact_delta


@pytest.mark.parametrize(("eps", "mu"), [(0.5, 0.142210559), (1, 0.268051123), (10, 2.000445620)])
def test_check_values(eps, mu):
    assert mu_from_eps(eps, 1e-5) == pytest.approx(mu, abs=1e-9)


@pytest.mark.parametrize("eps", [1e-6, 0.001, 0.1, 1, 10, 1000, 1e6])
@pytest.mark.parametrize("delta", [1e-100, 1e-15, 1e-6, 0.3])
def test_conversions_are_safe_and_tight(eps, delta):
    mu = mu_from_eps(eps, delta)
    assert exact_delta(eps, mu) <= delta < exact_delta(eps, mu * (1 + 1e-5))
    back = eps_from_mu(mu, delta)
    assert exact_delta(back, mu) <= delta
    assert back == pytest.approx(eps, rel=1e-4)


@pytest.mark.parametrize("eps", [0.1, 1, 8])
def test_agrees_with_dp_accounting(eps):
    assert 1 / mu_from_eps(eps, 1e-6) == pytest.approx(get_sigma_gaussian(eps, 1e-6), rel=1e-8)
    assert eps_from_mu(eps / 4, 1e-6) == pytest.approx(
        get_epsilon_gaussian(4 / eps, 1e-6), rel=1e-8
    )


@pytest.mark.parametrize("eps", [1e-9, 1e-4, 0.1, 2, 500])
def test_pure_steps_are_priced_safely(eps):
    def exact_eps(mu):
        with mpmath.workdps(80):
            return mpmath.log(mpmath.ncdf(mpmath.mpf(mu) / 2) / mpmath.ncdf(-mpmath.mpf(mu) / 2))

    mu = mu_from_pure(eps)
    assert eps <= exact_eps(mu)
    assert eps * (1 - 1e-8) < pure_from_mu(mu) <= exact_eps(mu)


def test_the_ends():
    assert mu_from_eps(math.inf, 1e-6) == eps_from_mu(math.inf, 1e-6) == math.inf
    assert eps_from_mu(0, 1e-6) == eps_from_mu(1e-9, 1e-6) == 0
