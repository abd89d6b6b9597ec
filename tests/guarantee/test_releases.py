"""Every release of every estimator, checked where it enters the noise layer."""

import math
import re

import numpy as np
import pytest

from skdppca import GDPPCA, PrivateScree
from tests.support.estimators import ESTIMATORS, SEARCH, each
from tests.support.oracles import FEWEST_DRAWS, has_unit_scale
from tests.support.replay import VARIANTS, assert_neighbours, fit_and_listen
from tests.support.tap import tapped

TABLES = {
    "plain": lambda X: X,
    "far": lambda X: X + 1e7,
    "sparse": lambda X: X * (X > 1),
    "constant": lambda X: np.full_like(X, 7.0),
}
ROWS = [[0, 0, 0, 0], [40, 0, 0, 0], [1e9, -1e9, 3, 0], [-1e308, 1e308, 1e308, 0], [1e-300] * 4]


@each(ESTIMATORS + VARIANTS)
@pytest.mark.parametrize("table", TABLES)
def test_rows_reach_the_fit_only_through_bounded_statistics(estimator, table, X):
    X = TABLES[table](X[:1200])
    X[5] = [0, -40, 0, 0]
    run = fit_and_listen(estimator, X)
    for row in ROWS:
        neighbour = X.copy()
        neighbour[5] = row
        assert_neighbours(run, fit_and_listen(estimator, neighbour, run.calls))


@each([estimator for estimator in ESTIMATORS + VARIANTS if estimator is not SEARCH])
@pytest.mark.parametrize("by_person", [False, True])
def test_the_report_adds_up_to_what_was_drawn(estimator, by_person, X):
    given = {"persons": np.arange(len(X)) // 2, "weights": np.abs(X[:, 0])}
    takes = by_person and "baselines" not in estimator.__module__
    fitted, calls, _ = fit_and_listen(estimator, X, **given if takes else {})
    report = fitted.privacy_
    assert 0.99 * report.mu**2 < sum(release.mu**2 for release in report.releases) <= report.mu**2
    for release in report.releases:
        if release.mechanism == "gaussian":
            assert release.noise_scale == pytest.approx(release.sensitivity / release.mu)
    assert {call.name for call in calls} == {release.name for release in report.releases}
    for name in {release.name for release in report.releases if release.mu}:
        drawn = sum(call.mu**2 for call in calls if call.name == name)
        assert drawn == pytest.approx(sum(r.mu**2 for r in report.releases if r.name == name))


def test_both_halves_of_a_split_are_reported_and_paid_for_once(X):
    report = PrivateScree(method="pmwm", split_mode=True).fit(X).privacy_
    apart = {each.name: each for each in report.releases if "disjoint" in each.mechanism}
    free = [each for name, each in apart.items() if name.endswith("quantiles")]
    assert [(each.name, each.mu) for each in free] == [
        ("lower quantiles", 0),
        ("upper quantiles", 0),
    ]
    stated = [float(re.search(r"mu of (\S+)", each.mechanism)[1]) for each in free]
    paid = math.hypot(*(each.mu for each in apart.values()))
    assert math.hypot(*stated) == pytest.approx(paid, rel=1e-3)


def test_final_centre_and_scatter_carry_the_reported_noise(X):
    centres, means, diagonals, off_diagonals = [], [], [], []
    exact = GDPPCA(math.inf).fit(X[:200]).scatter_
    for seed in range(FEWEST_DRAWS // 4):
        with tapped() as calls:
            fitted = GDPPCA(5.0, random_state=seed).fit(X[:200])  # With more, it may not walk.
        scales = {release.name: release.noise_scale for release in fitted.privacy_.releases}
        for name, draws in ("centre", centres), ("means", means):
            *_, last = (call for call in calls if call.name == name)  # Each step has its own scale.
            draws.append((last.output - last.value) / scales[name])
        noise = (fitted.scatter_ - exact) / scales["directions"]
        diagonals.append(np.diag(noise))
        off_diagonals.append(noise[np.triu_indices(4, 1)] * math.sqrt(2))
    assert has_unit_scale(centres)
    assert has_unit_scale(means)
    assert has_unit_scale(diagonals)
    assert has_unit_scale(off_diagonals)


@each(ESTIMATORS)
def test_every_gaussian_release_lies_on_its_grid(estimator, X):
    """The low bits of a floating-point sum would tell of the exact value."""
    _, calls, _ = fit_and_listen(estimator, X * math.pi)
    calls = [call for call in calls if call.mechanism.endswith("gaussian")]
    assert calls
    for call in calls:
        grid = 2.0 ** (math.floor(math.log2(call.sensitivity / call.mu)) - 21)
        assert (call.output / grid % 1 == 0).all(), call.name
