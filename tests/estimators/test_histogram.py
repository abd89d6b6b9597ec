import math

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.pipeline import make_pipeline

from skdppca import (
    GDPPCA,
    BudgetAccountant,
    PrivateScoreHistogram,
    UtilityWarning,
    privacy_spent,
    split_budget,
)
from skdppca.plot import ScoreDisplay
from tests.support.estimators import assert_same_fit
from tests.support.oracles import has_unit_scale
from tests.support.tap import tapped

GROUPS = ["a", "b", "c"]


@pytest.fixture
def clusters():
    rng = np.random.default_rng(0)
    index = rng.integers(3, size=20_000)
    return rng.normal(np.array([[-4, 0], [4, 0], [0, 5]])[index]), np.array(GROUPS)[index]


def exact_counts(fitted, X, y):
    edges = fitted.x_edges_, fitted.y_edges_
    return np.array([np.histogram2d(*X[y == group].T, edges)[0] for group in fitted.groups])


@pytest.mark.usually
@pytest.mark.parametrize("method", ["add", "sparse"])
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-9, 0), (1, 1e6)])
def test_close_to_the_exact_histogram(method, scale, shift, clusters):
    X, y = clusters[0] * scale + shift, clusters[1]
    fitted = PrivateScoreHistogram(method=method, groups=GROUPS, random_state=0).fit(X, y)
    exact = exact_counts(fitted, X, y)
    assert exact.sum() > 0.99 * len(X)
    assert np.abs(fitted.counts_ / fitted.counts_.sum() - exact / len(X)).sum() / 2 < 0.1
    assert np.ptp(fitted.x_edges_) == pytest.approx(np.ptp(fitted.y_edges_))
    assert np.ptp(fitted.x_edges_) < 25 * scale
    assert (np.mean(fitted.counts_[exact == 0] > 0) < 0.01) == (method == "sparse")


def test_counts_are_exact_counts_plus_the_reported_noise():
    X, y = (
        np.random.default_rng(0).uniform(-1.1, 1.1, (100_000, 2)).round(2),
        np.arange(100_000) % 3,
    )
    fitted = PrivateScoreHistogram(
        math.inf, bins=19, frame=[(-1, 1)] * 2, groups=[2, 0, 1], random_state=0
    )
    exact = exact_counts(fitted.fit(X, y), X, y)
    np.testing.assert_array_equal(fitted.counts_, exact)
    fitted.set_params(eps=1).fit(X, y)
    (mu,) = (each.mu for each in fitted.privacy_.releases if each.name == "counts")
    assert fitted.counts_std_ == pytest.approx(2**0.5 / mu, rel=1e-4)
    assert has_unit_scale((fitted.counts_ - exact) / fitted.counts_std_)


@pytest.mark.usually
@pytest.mark.parametrize("eps", [2, math.inf])
def test_unlisted_labels_count_nowhere(eps, clusters):
    X, y = clusters[0] + 1e5, clusters[1]
    fitted = PrivateScoreHistogram(eps, method="sparse", groups=["c"], random_state=0)
    moved = np.where((y == "c")[:, None], X, -1e9)
    relabelled = pd.Series(y).where(y == "c", None)
    assert_same_fit(
        fitted.fit(X, y), PrivateScoreHistogram(**fitted.get_params()).fit(moved, relabelled)
    )
    assert np.ptp(fitted.x_edges_) < 10
    totals = [fitted.set_params(random_state=seed).fit(X, y).counts_.sum() for seed in range(25)]
    assert np.median(totals) == pytest.approx(np.sum(y == "c"), rel=0.05)


def test_a_label_reaches_the_fit_only_through_bounded_statistics(clusters):
    X, y = clusters
    with tapped() as calls:
        fitted = PrivateScoreHistogram(groups=GROUPS, random_state=0).fit(X, y)
    with tapped(calls) as others:
        other = PrivateScoreHistogram(groups=GROUPS, random_state=0).fit(X, ["rare", *y[1:]])
    assert_same_fit(fitted, other)
    for call, twin in zip(calls, others, strict=True):
        assert np.linalg.norm(call.value - twin.value) <= call.sensitivity * (1 + 1e-6)


@pytest.mark.parametrize(
    ("groups", "dtype"), [([0.1, 0.2], "float32"), (["2020-01-01", "2021-01-01"], "datetime64[ns]")]
)
def test_labels_match_at_their_own_precision(groups, dtype, X):
    y = np.resize(np.array(groups, dtype), len(X))
    fitted = PrivateScoreHistogram(math.inf, groups=groups, frame=[(-99, 99)] * 2)
    for labels in y, pd.Series(y):
        assert fitted.fit(X, labels).counts_.sum(axis=(1, 2)).tolist() == [2500, 2500]


@pytest.mark.usually
@pytest.mark.parametrize("method", ["add", "sparse"])
def test_labels_that_match_nothing_draw_a_warning(method, clusters):
    fitted = PrivateScoreHistogram(method=method, groups=["A"], frame=[(-9, 9)] * 2, random_state=0)
    with pytest.warns(UtilityWarning, match="groups"):
        fitted.fit(*clusters)


@pytest.mark.usually
@pytest.mark.parametrize("method", ["add", "sparse"])
def test_synthetic_groups_have_their_own_size_and_spread(method):
    rng, sizes, errors = np.random.default_rng(0), np.array([1200, 2000, 3000, 4000, 5000]), []
    centres, labels = (
        np.array([[0, 6], [-6, 0], [6, 0], [0, -5], [0, 0]]),
        np.repeat(range(5), sizes),
    )
    X = rng.normal(centres[labels])
    for seed in range(9):
        fitted = PrivateScoreHistogram(0.45, method=method, groups=range(5), random_state=seed)
        points, drawn = fitted.fit(X, labels).sample(50_000, return_groups=True)
        np.testing.assert_allclose(
            np.bincount(drawn.astype(int)) / 50_000,
            fitted.group_sizes_ / fitted.group_sizes_.sum(),
            atol=0.01,
        )
        errors.append(
            [
                np.abs(fitted.group_sizes_ / sizes - 1).max() / 0.12,
                np.abs(points[drawn == 0].std(axis=0) - 1).max() / 0.3,
                np.abs((fitted.group_means_ - centres) / fitted.group_means_std_).max() / 3,
                np.abs(fitted.group_covariances_ - np.eye(2)).max() / 0.5,
            ]
        )
    assert (np.median(errors, axis=0) < 1).all()


@pytest.mark.usually
def test_a_thin_wide_group_stays_wide():
    X = np.random.default_rng(0).uniform(-1, 1, (2500, 2))
    fitted = PrivateScoreHistogram(0.45, groups=[0], frame=[(-1, 1)] * 2)
    spreads = [
        fitted.set_params(random_state=seed).fit(X, [0] * 2500).sample(9000).std(axis=0)
        for seed in range(25)
    ]
    np.testing.assert_allclose(np.median(spreads, axis=0), 3**-0.5, rtol=0.15)


def test_the_frame_of_a_small_share_of_the_rows():
    X, y = np.random.default_rng(0).normal(size=(400_000, 2)), np.arange(400_000) < 2000
    X[y] += 500
    fitted = PrivateScoreHistogram(2, groups=[True], random_state=0)
    for table in X, da.from_array(X, (150_000, 2)):
        assert np.abs(fitted.fit(table, y).x_edges_ - 500).max() < 10
        assert fitted.group_sizes_ == pytest.approx([2000], rel=0.05)


@pytest.mark.usually
def test_last_step_of_a_pipeline(X):
    first, second = split_budget(1, 1e-6, [1, 1])
    pipeline = make_pipeline(GDPPCA(*first), PrivateScoreHistogram(*second, groups=[False, True]))
    assert pipeline.fit(X, X[:, 0] > 0)[-1].counts_.shape == (2, 15, 15)
    assert 0.999 < privacy_spent(pipeline).eps <= 1


def test_pooled_counts_of_a_dask_array(X):
    fitted = PrivateScoreHistogram(math.inf, axes=(3, 1), frame=[(-1, 1), (-5, 5)])
    counts = fitted.fit(da.from_array(X, chunks=2000)).counts_
    np.testing.assert_array_equal(counts, fitted.fit(X).counts_)


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"method": "exact"}, "method must be"),
        ({"bins": 0}, "bins must be"),
        ({"bins": 4000}, "10,000,000"),
        ({"axes": (0, 0)}, "axes must be"),
        ({"axes": (0, 4)}, "axes must be"),
        ({"frame": [(0, np.inf), (0, 1)]}, "frame must be"),
        ({"frame": [(1, 0), (0, 1)]}, "frame must be"),
        ({"groups": "ab"}, "groups must be"),
        ({"groups": [1, 1]}, "groups must be"),
        ({"groups": [1, 2]}, "needs y"),
    ],
)
def test_bad_parameters_spend_nothing(params, cause, X):
    accountant = BudgetAccountant(2, 1e-6)
    with pytest.raises(ValueError, match=cause):
        PrivateScoreHistogram(accountant=accountant, **params).fit(X)
    assert len(accountant) == 0


@pytest.mark.parametrize("bins", [(3, 7), [7, 1], np.array([4, 2], "int8")])
def test_unequal_bins(bins):
    X, y = np.random.default_rng(0).uniform(-1, 1, (4000, 2)) * [1, 3], np.arange(4000) % 2
    frame = [(-1, 1), (-3, 3)]
    fitted = PrivateScoreHistogram(math.inf, bins=bins, frame=frame, groups=[0, 1]).fit(X, y)
    np.testing.assert_array_equal(fitted.counts_[1], np.histogram2d(*X[y == 1].T, bins, frame)[0])
    np.testing.assert_allclose(fitted.group_means_, 0, atol=0.2)
    assert np.abs(fitted.sample(2000)).max(axis=0) == pytest.approx([1, 3], abs=0.1)
    for kind in "heatmap", "points", "ellipses":
        assert ScoreDisplay(fitted).plot(Figure().subplots(), kind=kind).ax_.get_ylim() == (-3, 3)


@pytest.mark.parametrize(
    "bins", [(3,), (3, 0), (2, 2, 2), (2.0, 3), "ab", ([1], 2), (10**4, 10**4)]
)
def test_bad_pairs_of_bins(bins, X):
    with pytest.raises(ValueError, match=r"^bins"):
        PrivateScoreHistogram(bins=bins).fit(X)
