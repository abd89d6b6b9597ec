import copy
import math

import numpy as np
import pandas as pd
import pytest
from sklearn.covariance import EmpiricalCovariance
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from benchmarks.common import variance_lost
from skdppca import (
    BudgetAccountant,
    PrivateCovariance,
    PrivatePCA,
    PrivateStandardScaler,
    UtilityWarning,
    load,
    merge,
    privacy_spent,
    save,
)
from skdppca._analysis.components import Analysis
from skdppca._mechanisms.classical import low_rank
from skdppca.privacy import mu_from_eps
from tests.support.rates import UNCOVERED, assert_rate_at_most, has_warned


def sites(sizes=(9000, 3000, 6000), d=6, seed=0):
    """They differ in size, mean and spread, and their columns in unit."""
    rng, tables = np.random.default_rng(seed), []
    for index, n in enumerate(sizes):
        rows = rng.normal(size=(n, 2)) @ rng.normal(size=(2, d)) + rng.normal(size=(n, d))
        tables.append(
            (rows * (1 + index / 2) + rng.normal(size=d) * 2 + 50) * np.logspace(-3, 3, d)
        )
    return tables


def fitted(tables, seed=0, **params):
    return [
        PrivateCovariance(random_state=10 * seed + at, **params).fit(X)
        for at, X in enumerate(tables)
    ]


@pytest.mark.parametrize("centred", [False, True])
def test_without_noise_it_is_the_covariance_of_all_rows(centred):
    tables = sites()
    for index, table in enumerate(tables):
        table[:, 0] = index  # constant at each site, but not among them
    first, *others = fitted(tables, eps=math.inf, assume_centered=centred)
    pooled, X = merge([first, merge(others)]), np.vstack(tables)
    exact = EmpiricalCovariance(assume_centered=centred).fit(X)
    np.testing.assert_allclose(pooled.covariance_, exact.covariance_, rtol=1e-9)
    np.testing.assert_allclose(pooled.location_, exact.location_, rtol=1e-12)
    assert (pooled.n_samples_, pooled.privacy_.eps) == (18_000, math.inf)
    if not centred:
        variances = PrivatePCA.from_covariance(pooled).explained_variance_
        np.testing.assert_allclose(
            variances, PCA(svd_solver="full").fit(X).explained_variance_, rtol=1e-6
        )


def test_accuracy_and_error_bars():
    losses, z, warned = [], [], []
    for seed in range(50):
        fits = fitted(tables := sites(seed=seed), seed)
        warned.append(any(map(has_warned, fits)))
        merged, X = merge(fits, disjoint=True), np.vstack(tables)
        pca = PrivatePCA.from_covariance(merged, 3, standardize=True)
        losses.append(variance_lost(pca.components_, np.corrcoef(X.T)))
        z.append((merged.covariance_ - np.cov(X.T)) / merged.covariance_std_)
    assert np.median(losses) < 0.002
    assert np.mean(np.abs(z) > 1.96) < UNCOVERED
    assert_rate_at_most(warned, 0.01)
    assert 0.6 < np.sqrt(np.mean(np.square(z)[~np.array(warned)])) < 1.6


def test_a_site_counts_by_the_cells_that_it_has():
    tables = sites((20_000, 20_000), 3)
    tables[0][:15_000, 0] = tables[1][:, 2] = np.nan
    with pytest.warns(UtilityWarning, match=r"Site 2: The scale of columns \[2\]"):
        pooled = merge(fitted(tables, eps=4))
    frame = pd.DataFrame(np.vstack(tables))
    assert np.abs((pooled.location_ - frame.mean()) / frame.std()).max() < 0.06
    np.testing.assert_allclose(np.sqrt(np.diag(pooled.covariance_)), frame.std(), rtol=0.08)


def near_100(n, d, rng):
    """Each variance is 1, and each correlation 0.3."""
    return 100 + 0.3**0.5 * rng.normal(size=(n, 1)) + 0.7**0.5 * rng.normal(size=(n, d))


@pytest.mark.parametrize("d", [4, 30])
def test_a_small_sites_failed_mean_does_not_count_as_variance(d):
    rng, errors = np.random.default_rng(0), []
    for seed in range(5):
        pooled = merge(fitted([near_100(n, d, rng) for n in (20_000, 300)], seed))
        errors.append([np.abs(np.diag(pooled.covariance_) - 1), np.abs(pooled.location_ - 100)])
    assert (np.median(np.max(errors, axis=2), axis=0) < 0.2).all()


def test_a_site_that_lacks_a_column_harms_no_correlation():
    rng = np.random.default_rng(0)
    tables = [near_100(8000, 4, rng) for _ in range(3)]
    tables[1][:, 3] = np.nan
    pooled = merge(fitted(tables))
    np.testing.assert_allclose(pooled.correlation_, 0.3 + 0.7 * np.eye(4), atol=0.05)
    np.testing.assert_allclose(pooled.location_, 100, atol=0.06)


def test_small_sites_gain_from_shared_public_rows():
    losses = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        loadings = rng.normal(size=(3, 12))
        X = rng.normal(size=(6100, 3)) @ loadings + rng.normal(size=(6100, 12)) + 20
        X *= np.logspace(-3, 3, 12)
        pooled = merge(fitted(np.split(X[100:], 10), seed, public_rows=X[:100]), disjoint=True)
        components = PrivatePCA.from_covariance(pooled, 3, standardize=True).components_
        losses.append(variance_lost(components, np.corrcoef(X[100:].T)))
    assert np.median(losses) < 0.015


REGIONS = {"region": ["east", "north", "south"]}


def site_with_regions(shares, seed, n=8000):
    rng = np.random.default_rng(seed)
    region = rng.choice(REGIONS["region"], n, p=shares)
    return pd.DataFrame({"region": region, "age": rng.normal(40 + 10 * (region == "north"), 5)})


def test_text_is_encoded_as_in_private_pca():
    frame = site_with_regions([0.6, 0.3, 0.1], 0)
    frame.loc[0, "region"] = "one person's"
    site, exact = fitted([frame], eps=4)[0], pd.get_dummies(frame[1:], dtype=float)
    assert list(site.encoded_feature_names_) == [*exact.columns, "region_infrequent"]
    np.testing.assert_allclose(site.location_[:4], exact.mean(), rtol=0.01, atol=0.02)
    np.testing.assert_allclose(site.correlation_[:4, :4], exact.corr(), atol=0.06)


@pytest.mark.usually
def test_sites_with_the_same_categories_give_the_analysis_of_all_rows():
    frames = [site_with_regions([0.6, 0.3, 0.1], 0), site_with_regions([0.2, 0.8, 0.0], 1)]
    everyone = pd.concat(frames)
    exact = PrivatePCA(2, eps=math.inf, standardize=True, categories=REGIONS).fit(everyone)
    # No site has an infrequent level, so their shares of it differ by noise alone.
    for seed, (eps, tolerance) in enumerate([(math.inf, 1e-6), *[(4, 0.1)] * 6]):
        pooled = merge(fitted(frames, seed, eps=eps, categories=REGIONS), disjoint=True)
        pca = PrivatePCA.from_covariance(pooled, 2, standardize=True)
        assert list(pca.encoded_feature_names_) == list(exact.encoded_feature_names_)
        np.testing.assert_allclose(pca.explained_variance_, exact.explained_variance_, tolerance)
        scores = pca.transform(everyone)[:, 0], exact.transform(everyone)[:, 0]
        assert abs(np.corrcoef(scores)[0, 1]) > 1 - tolerance / 10


def test_other_levels_and_unscaled_levels_are_refused():
    frames = [site_with_regions([0.6, 0.3, 0.1], 0), site_with_regions([0.2, 0.8, 0.0], 1)]
    listed, found = fitted(frames, categories=REGIONS), fitted(frames)
    (reordered,) = fitted(frames[1:], categories={"region": REGIONS["region"][::-1]})
    for pair in found, [listed[0], reordered]:
        with pytest.raises(ValueError, match=r"different levels in columns \['region'\]"):
            merge(pair)
    with pytest.raises(ValueError, match="category levels"):
        PrivatePCA.from_covariance(merge(listed))


def test_costs_add_in_squares_or_the_largest_counts(X):
    accountant, persons = BudgetAccountant(9, 1e-6), np.arange(len(X)) // 2
    small = PrivateCovariance(1, 1e-7, accountant=accountant).fit(X, persons=persons)
    large = PrivateCovariance(2, 1e-6).fit(X, persons=persons)
    both, apart = (merge([small, large], disjoint=flag).privacy_ for flag in (False, True))
    assert both.mu == pytest.approx(math.hypot(small.privacy_.mu, large.privacy_.mu))
    assert (apart.eps, apart.delta, apart.mu, apart.unit) == (2, 1e-6, large.privacy_.mu, "person")
    for report in both, apart:
        assert math.hypot(*(each.mu for each in report.releases)) == pytest.approx(report.mu)
        assert {each.name[:6] for each in report.releases} == {"site 1", "site 2"}
    by_row = merge([large, PrivateCovariance(random_state=0).fit(X)], disjoint=True)
    assert (by_row.privacy_.unit, by_row.privacy_.seeded, len(accountant)) == ("row", True, 1)
    assert privacy_spent(PrivatePCA.from_covariance(by_row)) == by_row.privacy_
    assert (
        merge([small, PrivateCovariance(math.inf).fit(X)], disjoint=True).privacy_.eps == math.inf
    )


def test_loaded_sites_merge_as_the_originals_do(tmp_path):
    originals, path = fitted(sites()), tmp_path / "site.json"
    loaded = [save(site, path) or load(path) for site in originals]
    np.testing.assert_allclose(merge(loaded).covariance_, merge(originals).covariance_, rtol=1e-12)
    save(merge(loaded[:2]), path)
    first = originals[0]
    for twice in (
        [first, first],
        [first, copy.deepcopy(first)],
        [loaded[0], first],
        [load(path), first],
    ):
        with pytest.raises(ValueError, match="Sites 1 and 2 hold the same release"):
            merge(twice)


def test_what_is_refused(X):
    frame = pd.DataFrame(X, columns=list("abcd"))
    site = PrivateCovariance().fit(frame)
    for other, cause in [
        (PrivateCovariance().fit(frame.rename(columns={"d": "e"})), r"different columns.*'d', 'e'"),
        (PrivateCovariance().fit(frame[list("bacd")]), "different columns: their order"),
        (PrivateCovariance().fit(X), "different columns"),
        (PrivateCovariance(assume_centered=True).fit(frame), "assume_centered"),
        (PrivatePCA().fit(frame), "PrivateCovariance, not a PrivatePCA"),
        (make_pipeline(PrivateStandardScaler(), site), "no scaler before it"),
        ("north.json", r"load\(path\)"),
        (type("Subclass", (PrivateCovariance,), {})().fit(frame), "subclass"),
    ]:
        with pytest.raises(ValueError, match=cause):
            merge([site, other])
    for bad in [], site, "north.json":
        with pytest.raises(ValueError, match="fitted must be a list"):
            merge(bad)
    with pytest.raises(ValueError, match="disjoint must be"):
        merge([site], disjoint="no")
    with pytest.raises(NotFittedError):
        merge([site, PrivateCovariance()])


def spiked(n, d, variance, rng):
    spike = np.linalg.qr(rng.normal(size=(d, 1)))[0][:, 0]
    return rng.normal(size=(n, d)) + (variance - 1) ** 0.5 * rng.normal(size=(n, 1)) * spike, spike


def median_sine(d, fits):
    sines = []
    for seed in range(fits):
        X, spike = spiked(10_000, d, 6, np.random.default_rng(seed))
        sines.append(
            math.sqrt(1 - (PrivatePCA(1, random_state=seed).fit(X).components_[0] @ spike) ** 2)
        )
    return np.median(sines)


def test_the_error_does_not_jump_where_the_route_changes():
    settings, mu = Analysis(1, None, False, None), mu_from_eps(1, 1e-6)
    first = next(d for d in range(2, 256) if low_rank.is_better(10_000, d, settings, mu))
    assert 1 / 1.5 < median_sine(first - 1, 15) / median_sine(first, 15) < 1.5
    assert median_sine(255, 1) < 0.33


@pytest.mark.parametrize("is_low_rank", [False, True])
def test_gaps_do_not_lower_a_variance_on_either_route(is_low_rank, monkeypatch):
    monkeypatch.setattr(low_rank, "is_better", lambda *args: is_low_rank)
    rng = np.random.default_rng(0)
    X, _ = spiked(20_000, 60, 10.2, rng)
    X[rng.random(X.shape) < 0.3] = np.nan
    variances = [PrivatePCA(1, eps=3).fit(X).explained_variance_[0] for _ in range(3)]
    assert np.median(variances) == pytest.approx(10.2, rel=0.08)
