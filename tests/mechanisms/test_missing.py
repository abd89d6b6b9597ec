"""Missing cells: what they mean, and that whether there are any shows only through a release."""

import math
import pickle

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdppca import (
    GDPPCA,
    BudgetAccountant,
    PrivateCovariance,
    PrivateGridSearch,
    PrivateImputer,
    PrivatePCA,
    PrivateStandardScaler,
    privacy_spent,
)
from skdppca._analysis.known import Known
from skdppca._mechanisms.common.missing import observed_shares
from skdppca._tables.array import ArrayRows
from skdppca.privacy import Budget, Randomness
from tests.support.estimators import assert_same_fit, configured, each
from tests.support.rates import (
    NEEDLESS_WARNINGS,
    assert_rate_at_most,
    assert_seldom_over,
    has_warned,
)
from tests.support.replay import assert_neighbours, fit_and_listen

TAKE_GAPS = [
    PrivatePCA(2),
    PrivatePCA(2, standardize=True, bounds={0: (-9, 9)}),
    PrivateCovariance(),
    PrivateStandardScaler(),
    PrivateImputer(),
    PrivateGridSearch(PrivatePCA(), {"n_components": [1, 2]}),
]


@pytest.fixture(scope="module")
def survey():
    """Two factors. Half of the columns are missing together in 40% of the rows."""
    rng = np.random.default_rng(0)
    loadings = np.array([[2, 2, 1, 0] * 2, [0, 1, -1, 1.5] * 2])
    whole = rng.normal(size=(30_000, 2)) @ loadings + rng.normal(size=(30_000, 8)) / 2
    whole = whole * 10.0 ** np.arange(-3, 5) + 1e4
    return whole, np.where((rng.random((30_000, 1)) < 0.4) & (np.arange(8) < 4), np.nan, whole)


@pytest.mark.usually
@pytest.mark.parametrize("how", ["memory", "persons", "dask"])
def test_cells_missing_in_blocks(how, survey):
    whole, X = survey
    given = (
        {"persons": np.arange(len(X)) // 2, "weights": np.ones(len(X))} if how == "persons" else {}
    )
    table = da.from_array(X, (9000, 8)) if how == "dask" else X
    fitted = PrivateCovariance(2, random_state=0).fit(table, **given)
    np.testing.assert_allclose(fitted.correlation_, np.corrcoef(whole.T), atol=0.06)
    np.testing.assert_allclose(np.diag(fitted.covariance_), whole.var(axis=0), rtol=0.15)
    assert (np.abs(fitted.location_ - whole.mean(axis=0)) < 0.1 * whole.std(axis=0)).all()


@pytest.mark.parametrize("width", [6, 20])
def test_a_block_of_gaps_does_not_raise_its_correlations(width, rng):
    means = []
    for _ in range(20):
        X = rng.normal(size=(30_000, width + 2)) + 2 * rng.normal(size=(30_000, 1))
        X[rng.random(30_000) < 0.4, :width] = np.nan
        means.append(PrivateCovariance().fit(X).correlation_[np.triu_indices(width, 1)].mean())
    assert np.mean(means) == pytest.approx(0.8, abs=0.015)


@pytest.mark.parametrize("share", [0.02, 0.15])
def test_columns_with_like_gaps_share_their_estimates(share, rng):
    """Alone, each column's share would have a noise of 0.25, and some would pass for empty."""
    rows = ArrayRows.of(np.where(rng.random((3000, 300)) < share, np.nan, 1.0))

    def worst(seed):
        observed = observed_shares(
            rows, rows, Known.nothing(300), Budget(0.1, Randomness(seed, ""))
        )
        return np.quantile(np.abs(1 - share - observed), 0.98)

    assert_seldom_over(map(worst, range(40)), 0.15)


def test_gaps_are_not_taken_for_far_rows(survey):
    fits = (PrivateCovariance(2).fit(survey[1]) for _ in range(40))
    assert_rate_at_most(map(has_warned, fits), NEEDLESS_WARNINGS)


@pytest.mark.usually
def test_scores_of_incomplete_rows_keep_their_spread(survey):
    whole, X = survey
    pca, incomplete = PrivatePCA(2, standardize=True, random_state=0).fit(X), np.isnan(X[:, 0])
    spreads = [pca.transform(table[incomplete]).std(axis=0) for table in (X, whole)]
    np.testing.assert_allclose(*spreads, rtol=0.08)


@pytest.mark.parametrize("k", [0, 2, 4])
def test_gaps_are_filled_with_conditional_means(k, X):
    X = X @ np.tri(4)
    pca, row = PrivatePCA(k, random_state=0).fit(X), np.array([np.nan, 3, np.nan, -1])
    S, seen, whole = pca.get_covariance(), ~np.isnan(row), row.copy()
    offset = np.linalg.solve(S[seen][:, seen], (row - pca.mean_)[seen])
    whole[~seen] = pca.mean_[~seen] + S[~seen][:, seen] @ offset
    np.testing.assert_allclose(
        pca.transform([row, [np.nan] * 4]), pca.transform([whole, pca.mean_]), atol=1e-8
    )
    marginal = stats.multivariate_normal(pca.mean_[seen], S[seen][:, seen])
    assert pca.score([row]) == pytest.approx(marginal.logpdf(row[seen]))
    fitted = PrivateCovariance(math.inf).fit(X)
    marginal = stats.multivariate_normal(fitted.location_[seen], fitted.covariance_[seen][:, seen])
    assert fitted.score([row]) == pytest.approx(marginal.logpdf(row[seen]))


def test_the_non_private_mode(survey):
    X = np.where(np.random.default_rng(0).random((30_000, 8)) < 0.1, np.nan, survey[1])
    # pandas takes each pair's deviations from its shared rows, so the two differ by sampling error.
    np.testing.assert_allclose(
        PrivateCovariance(math.inf).fit(X).correlation_, pd.DataFrame(X).corr(), atol=0.025
    )
    for ours, theirs in (PrivateStandardScaler, StandardScaler), (PrivateImputer, SimpleImputer):
        np.testing.assert_allclose(
            ours(math.inf).fit_transform(X), theirs().fit_transform(X), atol=1e-5
        )


@pytest.mark.usually
def test_the_scaler_keeps_gaps_and_the_imputer_fills_them(survey):
    whole, X = survey
    # In about one fit in twenty, one column's rough scale is far off and its last one 10% off.
    scaled = [PrivateStandardScaler(random_state=seed).fit_transform(X) for seed in range(5)]
    np.testing.assert_array_equal(np.isnan(scaled[0]), np.isnan(X))
    np.testing.assert_allclose(np.median(np.nanstd(scaled, axis=1), axis=0), 1, atol=0.04)
    pipeline = make_pipeline(PrivateImputer(random_state=0), GDPPCA()).fit(X)
    assert (np.abs(pipeline[0].statistics_ - whole.mean(axis=0)) < 0.06 * whole.std(axis=0)).all()
    assert privacy_spent(pipeline).eps == pytest.approx(1.4547, abs=1e-3)


@each(TAKE_GAPS)
@pytest.mark.parametrize("others", [0, 0.3])
@pytest.mark.parametrize("dtype", [pl.Int16, pl.Float32, pl.Boolean])
def test_one_rows_gaps_show_nowhere(estimator, others, dtype, X):
    X = np.where(np.random.default_rng(0).random((1500, 4)) < others, np.nan, np.rint(X[:1500]))
    X[0] = 1

    def listen(row, replay=None):
        frame = pl.DataFrame(np.vstack([row, X[1:]]), nan_to_null=True).cast(dtype)
        run = fit_and_listen(estimator, frame, replay)
        return run, getattr(run.fitted, "transform", getattr(run.fitted, "mahalanobis", None))(
            frame
        ).dtype

    run, dtype_out = listen(X[0])
    for row in [np.nan, 90, 0, np.nan], [np.nan] * 4:
        other, other_dtype = listen(row, run.calls)
        assert_neighbours(run, other)
        assert (pickle.dumps(run.fitted), dtype_out) == (pickle.dumps(other.fitted), other_dtype)


@each(TAKE_GAPS)
def test_gaps_in_any_form(estimator, X):
    X = np.where(X > 2, np.nan, np.rint(X * 10))
    expected, frame = configured(estimator).fit(X), pd.DataFrame(X)
    hidden = np.ma.masked_equal(np.nan_to_num(X, nan=-9999).astype(int), -9999)
    for table in hidden, frame.astype("Int64"), frame.astype("Int64").to_numpy(object).tolist():
        assert_same_fit(expected, configured(estimator).fit(table))


@each(TAKE_GAPS[:-1])
def test_a_column_with_no_cells_is_named(estimator, X):
    with pytest.warns(UserWarning, match=r"columns \[2\]"):
        configured(estimator).fit(X * [1, 1, np.nan, 1])


def test_a_public_fill_spends_nothing_and_counts_no_rows(X, recwarn):
    accountant = BudgetAccountant(1, 1e-6, unit="person")
    imputer = PrivateImputer(
        delta=0.5, fill_value=pd.Series({"b": 2, "a": 1}), accountant=accountant
    )
    frame = pd.DataFrame({"a": [np.nan, 0, 0], "b": [0, np.nan, 0]})
    assert imputer.fit_transform(frame).tolist() == [[1, 0], [0, 2], [0, 0]]
    assert (len(accountant), len(recwarn), imputer.privacy_.eps) == (0, 0, 0)
    assert pickle.dumps(imputer._fit) == pickle.dumps(imputer.fit(frame[:2])._fit)
    pipeline = make_pipeline(PrivateImputer(fill_value=0), GDPPCA()).fit(
        X, gdppca__persons=range(len(X))
    )
    assert (privacy_spent(pipeline).eps, privacy_spent(pipeline).unit) == (1, "person")


def test_gaps_after_a_fit_in_float32(X):
    X = X @ np.tri(4) * [1e3, 1, 30, 1e-3]
    rows = X[:99] * [1, np.nan, 1, 1]
    scores = [
        PrivatePCA(3, eps=math.inf, whiten=True).fit(X.astype(kind)).transform(rows)
        for kind in "fd"
    ]
    np.testing.assert_allclose(*scores, atol=1e-3)


def test_a_row_with_very_many_gaps_needs_no_matrix_of_them():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2)) @ rng.normal(size=(2, 150)) + rng.normal(size=(400, 150))
    pca, row, seen = PrivatePCA(2, eps=math.inf).fit(X), X[:1].copy(), np.arange(150) >= 120
    row[0, ~seen] = np.nan
    covariance, offsets = pca.get_covariance(), (X[0] - pca.mean_)[seen]
    among = covariance[np.ix_(seen, seen)]
    expected = pca.components_ @ covariance[:, seen] @ np.linalg.solve(among, offsets)
    np.testing.assert_allclose(pca.transform(row)[0], expected, rtol=1e-6)
    assert pca.score(row) == pytest.approx(stats.multivariate_normal(cov=among).logpdf(offsets))

    wide = PrivatePCA(1).fit(sparse.eye_array(20, 200_000, format="csr"))
    assert (wide.transform(np.full((1, 200_000), np.nan)) == 0).all()
