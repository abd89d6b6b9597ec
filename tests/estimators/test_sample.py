"""Synthetic rows from a released model."""

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from skdppca import BudgetAccountant, PrivateCovariance, PrivatePCA, load, save
from skdppca._mechanisms.classical import low_rank
from tests.support.estimators import configured, each

DRAWS = 50_000
UNITS = np.array([1e-3, 1, 30, 1e3])
MODELS = [PrivateCovariance(), PrivatePCA(1, standardize=True)]


def correlated(n=20_000, seed=0):
    """One component cannot describe it: the columns form two pairs."""
    rng = np.random.default_rng(seed)
    return (rng.normal(size=(n, 4)) + rng.normal(size=(n, 2)).repeat(2, axis=1) + 50) * UNITS


def mixed(n=20_000):
    rng = np.random.default_rng(0)
    region = rng.choice(["east", "north", "south"], n, p=[0.6, 0.3, 0.1])
    age = 40 + 10 * (region == "north") + rng.normal(0, 5, n)
    return pd.DataFrame({"region": region, "age": age, "smokes": rng.random(n) < 0.2})


@pytest.mark.usually
@each([*MODELS, PrivatePCA(1)])
def test_rows_have_the_tables_means_and_its_whole_covariance(estimator):
    X = correlated() if estimator in MODELS else correlated() / UNITS
    rows = configured(estimator, eps=4).fit(X).sample(DRAWS, random_state=0)
    assert (type(rows), rows.shape) == (np.ndarray, (DRAWS, 4))
    assert np.abs((rows.mean(axis=0) - X.mean(axis=0)) / X.std(axis=0)).max() < 0.04
    np.testing.assert_allclose(rows.std(axis=0), X.std(axis=0), rtol=0.05)
    np.testing.assert_allclose(np.corrcoef(rows.T), np.corrcoef(X.T), atol=0.04)


def test_the_low_rank_route_draws_from_probabilistic_pca(monkeypatch):
    monkeypatch.setattr(low_rank, "is_better", lambda *args: True)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 12)) + rng.normal(size=(5000, 1)) + 9
    pca = PrivatePCA(1, eps=4, random_state=0).fit(X)
    rows = pca.sample(DRAWS, random_state=0)
    np.testing.assert_allclose(rows.mean(axis=0), pca.mean_, atol=0.04)
    np.testing.assert_allclose(np.cov(rows.T), pca.get_covariance(), atol=0.08)


@pytest.mark.usually
@each(MODELS)
def test_a_frame_gives_a_frame_with_its_flags_and_levels(estimator):
    rows = configured(estimator, eps=4).fit(mixed()).sample(DRAWS, random_state=0)
    assert list(rows.columns) == ["region", "age", "smokes"]
    assert (rows.age.dtype, rows.smokes.dtype) == (np.float64, bool)
    assert rows.smokes.mean() == pytest.approx(0.2, abs=0.03)
    shares, ages = rows.region.value_counts(normalize=True), rows.groupby("region").age.mean()
    assert set(shares.index) <= {"east", "north", "south", "infrequent"}
    np.testing.assert_allclose(shares[["east", "north", "south"]], [0.6, 0.3, 0.1], atol=0.03)
    # A level is the largest of Gaussian indicators, which weakens its difference of 10.
    assert 6 < ages["north"] - ages["east"] < 11


def test_a_level_that_nobody_has_is_not_drawn():
    frame = mixed(5000)
    for seed in range(15):
        pca = PrivatePCA(1, eps=8, standardize=True, random_state=seed).fit(frame)
        assert (pca.sample(2000, random_state=seed).region == "infrequent").mean() < 0.01


@each(MODELS)
def test_it_is_free_and_only_a_seed_repeats_it(estimator, tmp_path):
    accountant = BudgetAccountant(9, 1e-6)
    fitted = configured(estimator, accountant=accountant).fit(correlated(2000))
    report, rows = fitted.privacy_, fitted.sample(5, random_state=1)
    save(fitted, tmp_path / "model.json")
    np.testing.assert_allclose(load(tmp_path / "model.json").sample(5, random_state=1), rows)
    assert (fitted.sample(5) != fitted.sample(5)).all()
    assert (fitted.sample().shape, fitted.sample(0).shape) == ((1, 4), (0, 4))
    assert (fitted.privacy_, len(accountant)) == (report, 1)


@each(MODELS)
def test_what_is_refused(estimator):
    with pytest.raises(NotFittedError):
        estimator.sample()
    fitted = configured(estimator).fit(correlated(2000))
    for bad in -1, 2.5, "5":
        with pytest.raises(ValueError, match="n_samples must be"):
            fitted.sample(bad)


def test_last_months_sample_serves_as_public_rows():
    earlier = PrivateCovariance(random_state=0).fit(mixed())
    later = PrivateCovariance(public_rows=earlier.sample(1000), random_state=1).fit(mixed(3000))
    names = {each.name for each in later.privacy_.releases}
    assert "public rows check" in names
    assert "column magnitudes" not in names
    assert later.location_[0] == pytest.approx(43, abs=1)
