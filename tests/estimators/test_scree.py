import math

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV

from skdppca import GDPPCA, PrivateScree
from skdppca.datasets import make_spiked
from tests.support.estimators import METHODS
from tests.support.oracles import has_unit_scale
from tests.support.rates import SILENTLY_WRONG, assert_rate_at_most, is_off

COLUMNS = {"directions": "identity", "center": False, "monotone": False}


@pytest.mark.usually
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_accuracy_in_any_unit(method, unit):
    errors = []
    for seed in range(12):
        X = np.random.default_rng(seed).normal(3, np.sqrt([10, 5, 2]), (10_000, 3)) * unit
        scree = PrivateScree(method=method, directions="identity", random_state=seed).fit(X)
        errors.append(scree.explained_variance_ / unit**2 / [10, 5, 2] - 1)
    assert np.median(np.abs(errors)) < (0.03 if method in ("adaptive", "clipped") else 0.05)


@pytest.mark.parametrize("method", METHODS)
def test_one_wild_row_stays_within_the_noise(method, X):
    def fits(table):
        screes = [PrivateScree(method=method, random_state=s).fit(table) for s in range(60)]
        return np.array([[*each.explained_variance_, *each.mean_] for each in screes])

    X = X[:1500]
    clean = fits(X)
    for value in 1e6, 1e300:
        X[0] = value
        assert (np.abs(fits(X).mean(axis=0) - clean.mean(axis=0)) < clean.std(axis=0)).all()


@pytest.mark.usually
@pytest.mark.parametrize("method", METHODS)
def test_automatic_constants_follow_a_tail_that_shows(method):
    """Winsorizing one row in a hundred would cut off 17% of these variances."""
    X = np.random.default_rng(0).lognormal(0, 0.7, (200_000, 1))
    scree = PrivateScree(method=method, directions="identity", random_state=0).fit(X)
    assert scree.explained_variance_ == pytest.approx(X.var(axis=0), rel=0.08)


def test_noiseless_methods_follow_their_definitions(X):
    squares, n = X**2, len(X)

    def variances(method, **params):
        scree = PrivateScree(math.inf, method=method, **COLUMNS, **params).fit(X)
        return scree.explained_variance_ * (n - 1) / n

    np.testing.assert_allclose(variances("clipped", clip=5), np.minimum(squares, 5).mean(axis=0))
    m = np.ones(4)
    for _ in range(3):
        m = m + 0.5 * np.clip(squares - m, -2, 2).mean(axis=0)
    np.testing.assert_allclose(variances("huber", tau=2, mu0=1, eta0=0.5, n_steps=3), m)
    winsorized = np.clip(squares, *np.quantile(squares, [0.1, 0.9], axis=0)).mean(axis=0)
    fine = variances("pmwm", bounds=(0, 200), beta=1.00001, eta=0.1)
    np.testing.assert_allclose(fine, winsorized, rtol=3e-3)
    for method in METHODS:
        np.testing.assert_allclose(variances(method), squares.mean(axis=0))


@pytest.mark.parametrize(
    "params",
    [
        {"method": "clipped", "clip": 60},
        {"method": "huber", "tau": 60},
        {"method": "huber", "tau": 60, "eta0": 0.5, "mu0": 5},
    ],
)
def test_error_bars_are_the_noise_that_was_drawn(params, X):
    X = X[:2000] / [1, 2 / 3, 1 / 3, 1 / 6]
    exact = PrivateScree(math.inf, **COLUMNS, **params).fit(X).explained_variance_
    fits = [PrivateScree(4, random_state=s, **COLUMNS, **params).fit(X) for s in range(250)]
    # The rest of a bar is for what the clip cuts off.
    noises = [np.sqrt(f.explained_variance_std_**2 - f._fit.values.cut**2) for f in fits]
    assert has_unit_scale(([f.explained_variance_ for f in fits] - exact) / noises)


def test_split_mode_spends_each_share_on_both_halves(X):
    scree = PrivateScree(
        4, method="pmwm", split_mode=True, bounds=(0, 100), random_state=0, **COLUMNS
    )
    report = scree.fit(X).privacy_
    halves = [release for release in report.releases if "disjoint" in release.mechanism]
    left = math.sqrt(report.mu**2 - sum(x.mu**2 for x in report.releases if x not in halves))
    assert [release.mu for release in halves] == pytest.approx([0, 0] + [left / 2] * 4)
    np.testing.assert_allclose(scree.explained_variance_, X.var(axis=0), rtol=0.15)


@pytest.mark.usually
@pytest.mark.parametrize("method", METHODS)
def test_squares_that_never_vary(method):
    X = np.random.default_rng(0).choice([-2.0, 2.0], (5000, 1))
    scree = PrivateScree(method=method, random_state=0, **COLUMNS).fit(X)
    assert scree.explained_variance_ == pytest.approx([4], rel=0.1)


@pytest.mark.usually
@pytest.mark.parametrize("method", METHODS)
def test_shares_of_the_total_and_of_the_kept(method, X):
    screes = [PrivateScree(4, method=method, directions=np.eye(4)[1:3]).fit(X) for _ in range(7)]
    ratios = np.median([each.explained_variance_ratio_ for each in screes], axis=0)
    np.testing.assert_allclose(ratios, X.var(axis=0)[1:3] / X.var(axis=0).sum(), rtol=0.12)
    shares = np.median([each.pve_ for each in screes], axis=0)
    np.testing.assert_allclose(shares, [0.8, 0.2], atol=0.03)
    np.testing.assert_allclose(screes[0].transform(X), (X - screes[0].mean_)[:, 1:3])
    fits = [GDPPCA(4, scree=method, n_components=2).fit(X) for _ in range(7)]
    variances = np.median([each.explained_variance_ for each in fits], axis=0)
    np.testing.assert_allclose(variances, X.var(axis=0)[:2], rtol=0.12)


def test_monotone_pools_variances_that_are_out_of_order(X):
    scree = PrivateScree(math.inf, directions="identity").fit(X[:, [0, 2, 1]])
    first, second, third, _ = X.var(axis=0, ddof=1)
    pooled = (second + third) / 2
    np.testing.assert_allclose(scree.explained_variance_, [first, pooled, pooled], rtol=1e-3)


@pytest.mark.parametrize(("method", "name"), [("clipped", "clip"), ("huber", "tau")])
def test_grid_search_needs_no_scorer(method, name):
    X, _ = make_spiked(4000, 10, random_state=0)
    scree = PrivateScree(method=method, n_components=2, random_state=0)
    assert GridSearchCV(scree, {name: [0.05, 80, 1e6]}, cv=3).fit(X).best_params_ == {name: 80}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("method", "mean"),
        ("directions", "exact"),
        ("directions", [[1, 1e-2, 0, 0]]),
        ("directions", np.eye(3)),
        ("directions", np.zeros((0, 4))),
        ("clip", np.inf),
        ("tau", -1),
        ("mu0", np.nan),
        ("eta0", 0),
        ("n_steps", 0),
        ("n_blocks", 0.5),
        ("k_max_m2", -50),
        ("m2_frac", 1),
        ("bounds", (0, np.inf)),
        ("bounds", (3, 1)),
        ("beta", 1),
        ("eta", 0.5),
        ("split_mode", "no"),
    ],
)
def test_bad_parameters_are_named(name, value, X):
    with pytest.raises(ValueError, match=f"^{name} must be"):
        PrivateScree(**{name: value}).fit(X)


def test_a_long_walk_is_refused(X):
    with pytest.raises(ValueError, match="10,000,000"):
        PrivateScree(method="pmwm", bounds=(0, 1e9), beta=1 + 1e-9).fit(X)


def mostly_tied(rng, n):
    return (rng.normal(size=(n, 4)) * [3, 2, 1, 0.5] + 3) * (rng.random((n, 1)) < 0.3)


def zero_inflated_counts(rng, n):
    return rng.poisson(rng.gamma(0.5, 2, (n, 1)) * [3, 2, 1, 0.5, 0.2])


@pytest.mark.parametrize(
    ("estimator", "table", "n"),
    [
        (GDPPCA(n_components=2), mostly_tied, 3000),
        (PrivateScree(method="clipped", n_components=2), zero_inflated_counts, 12_000),
    ],
)
def test_tied_rows_neither_hide_the_others_nor_feign_a_tail(estimator, table, n, rng):
    tables = (table(rng, n) for _ in range(100))
    variances = (
        (estimator.fit_transform(X)[:, 0].var(), estimator.explained_variance_[0]) for X in tables
    )
    assert_rate_at_most((is_off(*each) for each in variances), SILENTLY_WRONG)
