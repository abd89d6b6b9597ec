"""Conversions between (eps, delta) and the mu of Gaussian DP (Dong, Roth and Su 2022)."""

import math
from collections.abc import Callable

from scipy.special import log_ndtr, ndtri_exp

# Far above the rounding error of a conversion, and far below anything that matters.
_MARGIN = 1e-11


def _log_delta(eps: float, mu: float) -> float:
    """An upper bound, tight to rounding, on ln(Phi(mu/2 - eps/mu) - e^eps Phi(-mu/2 - eps/mu))."""
    first = float(log_ndtr(mu / 2 - eps / mu))
    if first == -math.inf:
        return first
    second = eps + float(log_ndtr(-mu / 2 - eps / mu))
    rounding = 4e-15 * (1 + eps - first)
    return first + math.log(-math.expm1(min(second - first, 0.0) - rounding))


def _last_safe(is_safe: Callable[[float], bool], safe: float, unsafe: float) -> float:
    """Bisect between positive ends. Unlike a root finder, this returns a point known to be safe."""
    for _ in range(64):
        middle = math.sqrt(safe) * math.sqrt(unsafe)
        if is_safe(middle):
            safe = middle
        else:
            unsafe = middle
    return safe


def mu_from_eps(eps: float, delta: float) -> float:
    """The largest mu, rounded down, for which mu-GDP implies (eps, delta)-DP."""
    eps, delta = float(eps), float(delta)
    if math.isinf(eps):
        return math.inf
    limit = math.log(delta)
    # mu = delta is safe at any eps, as delta(0, mu) < 0.4 mu.
    mu = _last_safe(lambda mu: _log_delta(eps, mu) <= limit, delta, 2 * math.sqrt(eps) + 40)
    return mu * (1 - _MARGIN)


def eps_from_mu(mu: float, delta: float) -> float:
    """The smallest eps, rounded up, for which mu-GDP implies (eps, delta)-DP."""
    mu, delta = float(mu), float(delta)
    if mu == 0:
        return 0.0
    if math.isinf(mu) or delta == 0:
        return math.inf
    limit = math.log(delta)
    if _log_delta(0.0, mu) <= limit:
        return 0.0
    return _last_safe(lambda eps: _log_delta(eps, mu) <= limit, mu * (mu + 40), 1e-300)


def mu_from_pure(eps: float) -> float:
    """What an eps-DP step costs: -2 Phi^-1(1 / (1 + e^eps)), rounded up."""
    if eps < 1e-4:  # The general form cancels here, and its tangent at 0 lies above it.
        return eps * math.sqrt(math.pi / 2) * (1 + _MARGIN)
    return -2 * float(ndtri_exp(-eps - math.log1p(math.exp(-eps)))) * (1 + _MARGIN)


def pure_from_mu(mu: float) -> float:
    """The eps of a pure step that costs mu: ln Phi(mu/2) - ln Phi(-mu/2), rounded down."""
    if mu < 1.3e-4:
        return mu / math.sqrt(math.pi / 2) * (1 - _MARGIN)
    return float(log_ndtr(mu / 2) - log_ndtr(-mu / 2)) * (1 - _MARGIN)


def eps_within(mu: float, delta: float) -> float:
    """The eps, rounded down, to ask of a fit that may cost `mu`. It is 0 if no fit is so cheap."""
    margin = 10 * _MARGIN
    while (eps := eps_from_mu(mu * (1 - margin), delta)) and mu_from_eps(eps, delta) > mu:
        margin = min(margin * 10, 1)
    return eps
