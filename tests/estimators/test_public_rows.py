"""Public rows give a fit its first centre and scales, and nothing more."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from benchmarks.common import variance_lost
from skdppca import BudgetAccountant, PrivateCovariance, PrivateGridSearch, PrivatePCA, load, save

D = 12
KINDS = pytest.mark.parametrize("kind", [PrivatePCA, PrivateCovariance])


def people(n, seed):
    """From one population, with three factors, and columns in units from 0.001 to 1,000."""
    population, rng = np.random.default_rng(0), np.random.default_rng([1, seed])
    loadings, means = population.normal(size=(3, D)), 5 * population.normal(size=D)
    rows = rng.normal(size=(n, 3)) @ loadings + rng.normal(size=(n, D)) + means
    return rows * np.logspace(-3, 3, D)


def median_loss(n, make_public, fits):
    losses = []
    for seed in range(fits):
        X, public = people(n, seed), make_public(people(100, 100 + seed))
        pca = PrivatePCA(3, standardize=True, public_rows=public, random_state=seed).fit(X)
        losses.append(variance_lost(pca.components_, np.corrcoef(X.T)))
    return np.median(losses)


def wider(rows, factor):
    return rows.mean(axis=0) + factor * (rows - rows.mean(axis=0))


def test_they_help_a_small_table_even_with_each_column_shuffled():
    def shuffled(rows):
        return np.random.default_rng(0).permuted(rows, axis=0)

    helped = median_loss(500, shuffled, 61)
    assert helped < 0.07
    assert helped < 0.75 * median_loss(500, lambda rows: None, 61)


@pytest.mark.parametrize(
    "wrong",
    [lambda x: 3 * x, lambda x: x / 1000, lambda x: 1000 * x, lambda x: wider(x, 1000)],
    ids=["times 3", "over 1000", "times 1000", "1000 times as wide"],
)
def test_wrong_units_do_little_harm(wrong):
    assert median_loss(6000, wrong, 15) < 3 * median_loss(6000, lambda rows: None, 15)


@pytest.mark.usually
def test_the_result_is_of_the_private_rows():
    X, public = people(20_000, 0), people(100, 1)
    public = wider(public, 1.3) + 0.3 * public.std(axis=0)
    fitted = PrivateCovariance(public_rows=public, random_state=0).fit(X)
    assert np.abs((fitted.location_ - X.mean(axis=0)) / X.std(axis=0)).max() < 0.1
    np.testing.assert_allclose(np.sqrt(np.diag(fitted.covariance_)), X.std(axis=0), rtol=0.08)


@KINDS
def test_they_replace_the_search_at_the_same_cost(kind):
    X = people(2000, 0)
    plain, helped = (
        kind(public_rows=public, random_state=0).fit(X).privacy_
        for public in (None, people(1000, 1))
    )
    names = {each.name for each in helped.releases}
    assert "public rows check" in names
    assert not names & {"column magnitudes", "column scales"}
    assert (helped.eps, helped.delta, helped.mu) == (plain.eps, plain.delta, plain.mu)


def assert_refused(kind, public, X, cause):
    accountant = BudgetAccountant(9, 1e-6)
    estimator = kind(public_rows=public, accountant=accountant)
    with pytest.raises(ValueError, match=cause):
        estimator.fit(X)
    assert len(accountant) == 0
    assert not hasattr(estimator, "privacy_")


@KINDS
def test_the_private_table_or_a_view_of_it_is_refused(kind, X):
    frame, cells = pd.DataFrame(X, columns=list("abcd")), sparse.csr_array(X)
    for public, private in [
        (X, X),
        (X[:100], X),
        (X, X[100:]),
        (X[::50], X),
        (frame, frame),
        (frame.iloc[:100], frame),
        (frame.to_numpy(), frame),
        (cells, cells),
    ]:
        assert_refused(kind, public, private, "public_rows is X itself")


def test_a_search_refuses_them_too(X):
    search = PrivateGridSearch(PrivatePCA(public_rows=X[:100]), {"n_components": [1, 2]})
    with pytest.raises(ValueError, match="public_rows is X itself"):
        search.fit(X)


@KINDS
def test_other_rows_of_one_array_are_taken(kind, X):
    assert kind(public_rows=X[:100]).fit(X[100:]).n_samples_ == len(X) - 100


@KINDS
def test_other_columns_and_unreadable_rows_are_refused(kind, X):
    frame = pd.DataFrame(X, columns=list("abcd"))
    public = frame[:100].copy()
    for bad, cause in [
        (public.rename(columns={"d": "e"}), r"columns of X, but only one has.*'e', 'd'"),
        (public[list("bacd")], "columns of X, but their order differs"),
        (public.to_numpy()[:, :3], "4 columns of X, but has 3"),
        (public.assign(a="text"), "public_rows cannot be read"),
        (public.assign(a=np.inf), "public_rows cannot be read"),
        (da.ones((100, 4)), "a table in memory"),
    ]:
        assert_refused(kind, bad, frame, cause)


@pytest.mark.usually
def test_a_column_of_which_they_say_nothing_is_searched():
    X, public = people(20_000, 0), people(100, 1)
    public[:, 0], public[:, -1], public[::3, 1] = np.nan, 7.0, np.nan
    fitted = PrivateCovariance(public_rows=public, random_state=0).fit(X)
    np.testing.assert_allclose(np.sqrt(np.diag(fitted.covariance_)), X.std(axis=0), rtol=0.08)


@KINDS
def test_a_saved_model_does_not_hold_them(kind, X, tmp_path):
    public, path = np.random.default_rng(1).normal(size=(5000, 4)) * X.std(axis=0), tmp_path / "a"
    fitted = kind(public_rows=public).fit(X)
    save(fitted, path)
    text, loaded = path.read_text("utf-8"), load(path)
    assert loaded.public_rows is None
    assert len(text) < public.size
    assert not any(repr(cell) in text for cell in public[:50].ravel().tolist())
    np.testing.assert_allclose(loaded.score(X), fitted.score(X), rtol=1e-12)
