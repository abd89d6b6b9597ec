import math
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.pipeline import make_pipeline

from skdppca import BudgetAccountant, PrivateGroupMeans, PrivatePCA, UtilityWarning, load, save
from skdppca.plot import GroupMeansDisplay
from tests.support.rates import UNCOVERED, assert_rate_at_most


def mixed(rng, n):
    region = rng.choice(["north", "east", "west"], n, p=[0.6, 0.3, 0.1])
    pay = rng.normal(3e4, 4e3, n) + 2e3 * (region == "east")
    columns = {"pay": pay, "owns": rng.random(n) < 0.2, "age": rng.uniform(20, 80, n)}
    frame = pd.DataFrame(columns).assign(age=lambda x: x["age"].mask(pay > 3.3e4))
    return frame, pd.Series(region, name="region")


def weighted_means(frame, groups, weights):
    sums = frame.astype(float).mul(weights, axis=0).groupby(groups).sum()
    return sums / frame.notna().mul(weights, axis=0).groupby(groups).sum()


def test_without_noise_they_are_those_of_pandas(rng):
    (frame, region), weights = mixed(rng, 900), rng.uniform(0, 2, 900)
    fitted = PrivateGroupMeans(math.inf).fit(frame, region, weights=weights)
    assert fitted.groups_ == ["east", "north", "west"]
    np.testing.assert_allclose(fitted.means_, weighted_means(frame, region, weights))
    plain = PrivateGroupMeans(math.inf).fit(frame, region)
    np.testing.assert_array_equal(plain.group_sizes_, region.value_counts().sort_index())
    low, high = plain.intervals(sampling=True)
    np.testing.assert_allclose((high - low) / 2, 1.959964 * frame.groupby(region).sem(), rtol=1e-5)
    everyone = PrivateGroupMeans(math.inf).fit(frame)
    assert everyone.groups_ == ["all"]
    np.testing.assert_allclose(everyone.means_[0], frame.mean())


@pytest.mark.parametrize("listed", [True, False])
def test_many_uneven_groups_are_accurate_and_their_bars_cover(listed, rng):
    shares, shifts, scaled, missed = rng.lognormal(size=51), rng.normal(0, 0.4, 51), [], []
    for _ in range(4):
        groups = rng.choice(51, 100_000, p=shares / shares.sum())
        x = 500 + 7 * (rng.normal(size=len(groups)) + shifts[groups])
        fitted = PrivateGroupMeans(groups=range(51) if listed else None).fit(x[:, None], groups)
        exact = pd.Series(x).groupby(groups).agg(["mean", "size"]).loc[fitted.groups_]
        errors = fitted.means_[:, 0] - exact["mean"]
        scaled += list(errors * exact["size"] / x.std())
        missed += list(np.abs(errors) > 1.96 * fitted.means_std_[:, 0])
    assert np.sqrt(np.mean(np.square(scaled))) < 40
    assert_rate_at_most(missed, 0.1)


@pytest.mark.usually
@pytest.mark.parametrize("sign", [1, -1])
def test_a_skewed_column_is_clipped_on_each_side_as_it_needs(sign, rng):
    """The best clip that is alike on both sides has an error of 42."""
    groups = rng.integers(51, size=100_000)
    x = sign * rng.exponential(np.exp(rng.normal(0, 0.2, 51))[groups])
    exact, sizes = pd.Series(x).groupby(groups).mean().to_numpy(), np.bincount(groups)
    means = [PrivateGroupMeans(groups=range(51)).fit(x[:, None], groups).means_ for _ in range(16)]
    assert np.sqrt(np.mean(((np.hstack(means).T - exact) * sizes / x.std()) ** 2)) < 38


@pytest.mark.parametrize(("n", "k", "d"), [(3000, 1, 1), (5000, 5, 1), (20_000, 3, 2)])
def test_bars_cover_for_a_few_large_groups_with_a_long_tail(n, k, d, rng):
    """Their noise is so low that the few people past the clip decide the error."""

    def is_missed():
        X, groups = rng.lognormal(0, 0.8, (n, d)), rng.integers(k, size=n)
        fitted = PrivateGroupMeans(groups=range(k)).fit(X, groups)
        return abs(fitted.means_[0, 0] - X[groups == 0, 0].mean()) > 1.96 * fitted.means_std_[0, 0]

    assert_rate_at_most((is_missed() for _ in range(55)), UNCOVERED)


def test_bars_cover_with_gaps_flags_and_weights_and_the_population_too(rng):
    population = weighted_means(*mixed(rng, 2_000_000), 1.0).to_numpy()
    missed, missed_population = [], []
    for _ in range(50):
        (frame, region), weights = mixed(rng, 6000), rng.lognormal(0, 0.5, 6000)
        fitted = PrivateGroupMeans(6).fit(frame, region, weights=weights)
        for events, truth, sampling in [
            (missed, weighted_means(frame, region, weights).to_numpy(), False),
            (missed_population, population, True),
        ]:
            low, high = fitted.intervals(sampling=sampling)
            events.append((truth < low) | (truth > high))
    for column in range(3):
        assert_rate_at_most(np.array(missed)[..., column].ravel(), UNCOVERED)
        assert_rate_at_most(np.array(missed_population)[..., column].ravel(), UNCOVERED)


@pytest.mark.usually
def test_a_far_group_is_not_pulled_toward_the_others(rng):
    groups = rng.choice(3, 30_000, p=[0.49, 0.49, 0.02])
    X = rng.normal(size=(30_000, 1)) + 7 * (groups == 2)[:, None]
    found = [PrivateGroupMeans(groups=range(3)).fit(X, groups).means_[2, 0] for _ in range(9)]
    assert np.mean(found) == pytest.approx(7, abs=0.25)


@pytest.mark.parametrize("shift", [3, 10])
def test_bars_cover_for_a_small_group_that_is_far_in_every_column(shift, rng):
    groups, missed = (np.arange(10_000) < 300) * 1, []
    for _ in range(55):
        X = rng.normal(size=(10_000, 3)) + shift * groups[:, None]
        low, high = PrivateGroupMeans(groups=[0, 1]).fit(X, groups).intervals()
        missed.append(not low[1, 0] < X[:300, 0].mean() < high[1, 0])
    assert_rate_at_most(missed, UNCOVERED)


def test_labels_come_back_as_they_were_listed_and_a_rare_one_never_shows(rng, tmp_path):
    X, bands = rng.normal(size=(6000, 1)), pd.cut(rng.uniform(0, 9, 6000), [0, 3, 9])
    order = list(bands.categories[::-1])
    fitted = PrivateGroupMeans(groups=order).fit(X, bands)
    assert (fitted.groups_, fitted.group_sizes_[0]) == (order, pytest.approx(4000, abs=300))
    save(fitted, tmp_path / "means.json")
    np.testing.assert_array_equal(load(tmp_path / "means.json").intervals(), fitted.intervals())
    assert PrivateGroupMeans().fit(X, X[:, 0] > 0).groups_ == [False, True]
    labels = np.array(["secret", *["usual"] * 5999])
    assert b"secret" not in pickle.dumps(PrivateGroupMeans().fit(X, labels))


@pytest.mark.usually
def test_groups_that_are_too_small_are_warned_of(rng):
    X = rng.normal(size=(5000, 1))
    with pytest.warns(UtilityWarning, match=r"groups \['typo'\] are mostly noise"):
        PrivateGroupMeans(groups=["a", "typo"]).fit(X, ["a"] * 5000)
    with pytest.warns(UtilityWarning, match="100% of the rows have no group"):
        assert PrivateGroupMeans().fit(X, np.arange(5000)).means_.shape == (0, 1)


@pytest.mark.usually
def test_it_ends_a_pipeline_on_any_container_and_is_drawn(rng):
    frame, region = mixed(rng, 20_000)
    lazy = dd.from_pandas(frame.assign(region=region), npartitions=3)
    exact, persons = frame.groupby(region).mean(), np.arange(20_000) // 2
    for X, y in (
        (lazy[list(frame)], lazy["region"]),
        (sparse.csr_array(frame.astype(float)), region),
    ):
        fitted = PrivateGroupMeans(3).fit(X, y, persons=persons)
        np.testing.assert_allclose(fitted.means_, exact, rtol=0.2)

    index = make_pipeline(PrivatePCA(1, standardize=True), PrivateGroupMeans()).fit(frame, region)
    display = GroupMeansDisplay.from_estimator(index, column="PC1")
    np.testing.assert_array_equal(display.line_.get_xdata(), np.sort(index[-1].means_[:, 0])[::-1])
    assert (display.ax_.get_xlabel(), display.ax_.get_ylabel()) == ("Mean of PC1", "region")


@pytest.mark.parametrize(
    ("groups", "y", "cause"),
    [(["a"], None, "needs y"), ("ab", ["a"] * 50, "distinct"), (None, ["a"] * 49, "one entry")],
)
def test_bad_groups_cost_nothing(groups, y, cause):
    accountant = BudgetAccountant(1, 1e-6)
    with pytest.raises(ValueError, match=cause):
        PrivateGroupMeans(groups=groups, accountant=accountant).fit(np.ones((50, 1)), y)
    assert len(accountant) == 0


def test_bars_cover_when_half_of_the_answers_are_the_lowest(rng):
    """A clip that ended inside their bin would shorten them all."""
    missed = []
    for _ in range(60):
        groups = rng.choice(3, 50_000, p=[1 / 6, 1 / 3, 1 / 2])
        values = rng.choice(5, 50_000, p=[0.5, 0.2, 0.15, 0.1, 0.05]).astype(float)
        low, high = PrivateGroupMeans(groups=range(3)).fit(values[:, None], groups).intervals()
        missed.append(not low[2, 0] <= values[groups == 2].mean() <= high[2, 0])
    assert_rate_at_most(missed, UNCOVERED)
