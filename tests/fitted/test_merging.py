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


def sites(sizes=(9000, 3000, 6000), d=6):
    """They differ in size, mean and spread, and their columns in unit."""
    rng, tables = np.random.default_rng(0), []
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
    tables = sites()
    exact = np.corrcoef(np.vstack(tables).T)
    merged = [merge(fitted(tables, seed), disjoint=True) for seed in range(25)]
    components = [PrivatePCA.from_covariance(m, 3, standardize=True).components_ for m in merged]
    assert np.median([variance_lost(each, exact) for each in components]) < 0.002
    spread = np.std([m.covariance_ for m in merged], axis=0)
    assert 0.6 < np.median(spread / np.mean([m.covariance_std_ for m in merged], axis=0)) < 1.6


def test_a_site_counts_by_the_cells_that_it_has():
    tables = sites((20_000, 20_000), 3)
    tables[0][:15_000, 0] = tables[1][:, 2] = np.nan
    with pytest.warns(UtilityWarning, match=r"Site 2: The scale of columns \[2\]"):
        pooled = merge(fitted(tables, eps=4))
    frame = pd.DataFrame(np.vstack(tables))
    assert np.abs((pooled.location_ - frame.mean()) / frame.std()).max() < 0.06
    np.testing.assert_allclose(np.sqrt(np.diag(pooled.covariance_)), frame.std(), rtol=0.08)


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
