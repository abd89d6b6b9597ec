"""Every release of every estimator, checked where it enters the noise layer."""

import math
import warnings
from collections import defaultdict, namedtuple

import numpy as np
import pytest
from scipy import sparse

from skdppca import GDPPCA, PrivatePCA, PrivateScree, PrivateStandardScaler
from skdppca.baselines import GeodesicDescentPCA
from tests.helpers import (
    ESTIMATORS,
    FEWEST_DRAWS,
    SEARCH,
    assert_same_fit,
    configured,
    each,
    has_unit_scale,
)
from tests.privacy.tap import tapped

VARIANTS = [
    PrivatePCA(1, center=False, bounds={0: (-9, 9), 2: (-1e4, 1e4)}),
    GDPPCA(g=lambda s: s / s.mean(), radius=2.0, block_size=7),
    GDPPCA(g=np.tanh, n_components=2, center=False),
    GDPPCA(g="wins", statistic="spatial_sign", n_components=1),
    GDPPCA(n_rounds=2, block_size=5),
    GeodesicDescentPCA(n_components=2, n_steps=3),
    PrivateScree(method="clipped", clip=30, n_components=2),
    PrivateScree(method="huber", tau=30, eta0=0.5, directions=[[0.6, 0.8, 0, 0]]),
    PrivateScree(method="pmwm", bounds=(-5, 100), directions="identity"),
    PrivateScree(method="pmwm", split_mode=True),
    PrivateStandardScaler(bounds=(-10, 10)),
    PrivateStandardScaler(with_std=False),
]

TABLES = {
    "plain": lambda X: X,
    "far": lambda X: X + 1e7,
    "sparse": lambda X: X * (X > 1),
    "constant": lambda X: np.full_like(X, 7.0),
}
ROWS = [[0, 0, 0, 0], [40, 0, 0, 0], [1e9, -1e9, 3, 0], [-1e308, 1e308, 1e308, 0], [1e-300] * 4]


Run = namedtuple("Run", "fitted calls messages")


def fit_and_listen(estimator, X, replay=None, **given):
    with tapped(replay) as calls, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fitted = configured(estimator, eps=3.0).fit(X, **given)
    return Run(fitted, calls, [str(warning.message) for warning in caught])


def assert_neighbours(run, replayed):
    """Given the same releases, a neighbour gives the same fit, and statistics within bounds."""
    assert_same_fit(run.fitted, replayed.fitted)
    assert (run.fitted.privacy_, run.messages) == (replayed.fitted.privacy_, replayed.messages)
    for call, twin in zip(run.calls, replayed.calls, strict=True):
        if call.mechanism == "frequent_levels":
            pairs = list(zip(call.value, twin.value, strict=True))
            change = np.array([a.get(key, 0) - b.get(key, 0) for a, b in pairs for key in a | b])
            lone = [
                [a[key] for key in a if key not in b]
                for pair in pairs
                for a, b in (pair, pair[::-1])
            ]
            assert all(counts in ([], [1]) for counts in lone)
        else:
            change = call.value - twin.value
        moved = math.hypot(*np.ravel(change.data if sparse.issparse(change) else change))
        if call.mechanism == "first_above":
            assert change.min() * change.max() >= 0
            moved = np.abs(change).max()
        if call.mechanism == "bingham":
            moved = np.linalg.norm(change, 2)
        assert moved <= call.sensitivity * (1 + 1e-6), call.name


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
    for name in {release.name for release in report.releases}:
        drawn = sum(call.mu**2 for call in calls if call.name == name)
        assert drawn == pytest.approx(sum(r.mu**2 for r in report.releases if r.name == name))


@each([*ESTIMATORS, PrivateStandardScaler(bounds=(-10, 10)), GeodesicDescentPCA(n_components=2)])
def test_noise_drawn_is_sensitivity_over_mu(estimator, X):
    """The last test ties these mu to the report. Releases are pooled by their name's first word."""
    draws = defaultdict(list)
    with tapped() as calls:
        configured(estimator, eps=8.0).fit(X[:300])
    while not draws or min(map(len, draws.values())) < FEWEST_DRAWS:
        for call in calls:
            name = call.name.split()[0].strip(",")
            if "gaussian" in call.mechanism and len(draws[name]) < FEWEST_DRAWS:
                noise = (call.again() - call.value) * call.mu / call.sensitivity
                if call.mechanism == "symmetric_gaussian":
                    noise = np.append(
                        np.diag(noise), noise[np.triu_indices_from(noise, 1)] * 2**0.5
                    )
                draws[name].extend(np.ravel(noise))
    for name, noise in draws.items():
        assert has_unit_scale(noise), name


def test_final_centre_and_scatter_carry_the_reported_noise(X):
    centres, diagonals, off_diagonals = [], [], []
    exact = GDPPCA(math.inf).fit(X[:400]).scatter_
    for seed in range(250):
        with tapped() as calls:
            fitted = GDPPCA(8.0, random_state=seed).fit(X[:400])
        scales = {release.name: release.noise_scale for release in fitted.privacy_.releases}
        centres += [(c.output - c.value) / scales["centre"] for c in calls if c.name == "centre"]
        noise = (fitted.scatter_ - exact) / scales["directions"]
        diagonals.append(np.diag(noise))
        off_diagonals.append(noise[np.triu_indices(4, 1)] * math.sqrt(2))
    assert has_unit_scale(centres)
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
