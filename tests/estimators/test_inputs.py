"""Awkward but ordinary inputs, for every estimator."""

import math
import pickle
import warnings

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from skdppca import BudgetAccountant, PrivacyWarning, UtilityWarning
from skdppca.metrics import sin_theta
from tests.support.estimators import (
    ESTIMATORS,
    PROJECTIONS,
    SEARCH,
    TRANSFORMERS,
    VARIANCES,
    assert_same_fit,
    configured,
    each,
    fitted_arrays,
)
from tests.support.oracles import exact_delta
from tests.support.tap import tapped


def assert_finite(fitted):
    for name, value in fitted_arrays(fitted).items():
        unlimited = name == "limits_" and fitted.eps == np.inf
        assert (np.isinf(value) if unlimited else np.isfinite(value)).all(), name


@pytest.mark.usually
@each(PROJECTIONS)
@pytest.mark.parametrize(
    ("scale", "shift", "dtype"),
    [(1, 0, "f8"), (1, 1e4, "f4"), (1e-9, 0, "f8"), (1e9, 0, "f8"), (1, 1e6, "f8")],
)
def test_units_and_origin_do_not_matter(estimator, scale, shift, dtype, X):
    table = (X * scale + shift).astype(dtype)
    fitted = configured(estimator, eps=4.0).fit(table)
    np.testing.assert_allclose(
        fitted.explained_variance_ / scale**2, VARIANCES, rtol=0.25, atol=0.1
    )
    np.testing.assert_allclose((fitted.mean_ - shift) / scale, 0, atol=0.3)
    assert fitted.transform(table).dtype == fitted.components_.dtype == dtype


@each(ESTIMATORS)
@pytest.mark.parametrize("outliers", [[1e9], [1e150], [1e308, -1e308]])
def test_no_attribute_follows_an_outlier(estimator, outliers, X):
    if estimator is SEARCH:  # Either of its candidates may win, and their attributes differ.
        estimator = configured(SEARCH, param_grid={"whiten": [False, True]})
    clean = fitted_arrays(configured(estimator).fit(X))
    X[: len(outliers)] = np.array(outliers)[:, None]
    fitted = configured(estimator).fit(X)
    for name, value in fitted_arrays(fitted).items():
        assert "record" in name or np.abs(value).max() < 10 * np.abs(clean[name]).max() + 1, name
    for method in "transform", "score_samples", "score":
        if hasattr(fitted, method):
            assert np.isfinite(getattr(fitted, method)(X)).all()


@pytest.mark.usually
@each(PROJECTIONS)
@pytest.mark.parametrize(
    "spoil",
    [
        lambda X: np.tile(X[:1700], (3, 1)),
        lambda X: X * (np.random.default_rng(1).random(X.shape) < 0.1),
        lambda X: np.rint(X).astype(int),
        lambda X: X > 1,
        lambda X: X[np.argsort(X[:, 0])],
    ],
    ids=["duplicates", "zeros", "integers", "booleans", "sorted"],
)
def test_ties_and_order(estimator, spoil, X):
    table = spoil(X)
    fits = [configured(estimator, eps=8.0, random_state=seed).fit(table) for seed in range(5)]
    total = np.median([each.explained_variance_.sum() for each in fits])
    # PMWM winsorizes a tenth of the nonzero squares of a column that is 90% zeros.
    assert total == pytest.approx(table.var(axis=0).sum(), rel=0.35)
    assert np.median([sin_theta(each.components_[:1], np.eye(4)[:2]) for each in fits]) < 0.3


@each(TRANSFORMERS)
@pytest.mark.parametrize(
    "spoil",
    [
        lambda X: X * [1, 1, 0, 1] + 3,
        lambda X: np.ones((100, 3)),
        lambda X: np.ones((5000, 3)),
        lambda X: X[:, [0, 1, 0, 1]],
    ],
    ids=["constant column", "few ones", "many ones", "rank 2"],
)
@pytest.mark.parametrize("eps", [1.0, math.inf])
def test_degenerate_tables_give_bounded_output(estimator, spoil, eps, X):
    table = spoil(X)
    whiten = {"whiten": True} if "whiten" in estimator.get_params() else {}
    fitted = configured(estimator, eps=eps, **whiten).fit(table)
    assert_finite(fitted)
    assert np.abs(fitted.transform(table)).max() < 1000


@pytest.mark.usually
@each(ESTIMATORS)
@pytest.mark.parametrize("shape", [(2, 4), (3, 4), (30, 4), (10, 40)])
def test_tiny_tables_fit_and_warn(estimator, shape):
    with pytest.warns(UtilityWarning):
        fitted = configured(estimator).fit(np.random.default_rng(0).normal(size=shape))
    assert_finite(fitted)


@pytest.mark.usually
@each(PROJECTIONS)
def test_one_column(estimator, X):
    fitted = configured(estimator, eps=4.0).fit(X[:, :1])
    assert fitted.explained_variance_ == pytest.approx([9], rel=0.2)


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


@each(ESTIMATORS)
def test_containers_give_the_same_fit(estimator, X, tmp_path):
    X = np.rint(X * 10)
    np.save(tmp_path / "X.npy", X)
    original, expected = X.copy(), configured(estimator).fit(X)
    frame = pd.DataFrame(X, index=np.arange(len(X))[::-1])
    for table in [
        read_only(X),
        np.load(tmp_path / "X.npy", mmap_mode="r"),
        np.asfortranarray(X),
        X.tolist(),
        X.astype(object),
        sparse.csr_matrix(X),
        sparse.csc_array(X),
        frame.astype({0: "Int64", 1: "Float64", 2: "int16"}),
        pl.DataFrame(X),
        pa.table(frame.rename(columns=str).reset_index(drop=True)),
        np.ma.masked_equal(X, -9999),
    ]:
        fitted = configured(estimator).fit(table)
        assert_same_fit(expected, fitted)
        if hasattr(fitted, "transform"):
            output = fitted.transform(table)
            output = output.toarray() if sparse.issparse(output) else output
            np.testing.assert_allclose(output, expected.transform(X), atol=1e-12)
    np.testing.assert_array_equal(X, original)


@each(TRANSFORMERS)
def test_frames_keep_names_and_index(estimator, X):
    frame = pd.DataFrame(X, columns=list("abcd"), index=np.arange(len(X)) + 7)
    fitted = configured(estimator).set_output(transform="pandas")
    output = fitted.fit_transform(frame)
    assert output.index.equals(frame.index)
    assert list(output.columns) == list(fitted.get_feature_names_out())
    assert list(fitted.feature_names_in_) == list("abcd")
    with pytest.raises(ValueError, match="feature names"):
        fitted.transform(frame[list("dcba")])
    fitted.fit(pl.DataFrame(X, schema=list("abcd")))
    assert list(fitted.feature_names_in_) == list("abcd")
    with pytest.raises(ValueError, match="feature names"):
        fitted.transform(pl.DataFrame(X, schema=list("dcba")))


@each(ESTIMATORS)
@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ([[1, np.nan], [2, 3]], r"NaN.*\[1\]"),
        ([[1, None], [2, 3]], "NaN"),
        ([[1, pd.NA], [2, 3]], "missing"),
        (np.ma.masked_equal([[1, -9999], [2, 3]], -9999), r"NaN.*\[1\]"),
        (np.array([["2020-01-01", "NaT"]] * 2, "datetime64[s]"), "dates"),
        (np.array([[1, "NaT"]] * 2, "timedelta64[s]"), "dates"),
        (pa.table({"a": [1, 2], "b": pa.array([1, None], pa.timestamp("s"))}), "'b'.*dates"),
        (pl.LazyFrame({"a": [1, 2], "b": [1, 2]}), "collect"),
        (da.ones((5, 3))[:, da.ones(3) > 0], "compute_chunk_sizes"),
        (pd.DataFrame({"a": [1, 2], "b": pd.array([1, pd.NA], "Int64")}), "NaN.*'b'"),
        (pl.DataFrame({"a": [1, 2], "b": [1, None]}), "NaN.*'b'"),
        ([[1, np.inf], [2, 3]], "infinity"),
        (sparse.csr_array([[1, np.inf], [2, 3]]), "infinity"),
        (pd.DataFrame({"a": [1, 2], "b": ["x", "y"]}), "text.*'b'|'b'.*text"),
        (pl.DataFrame({"a": [1, 2], "b": ["x", "y"]}), "text.*'b'|'b'.*text"),
        (pd.DataFrame({"a": [1, 2], "b": pd.to_datetime(["2020-01-01", None])}), "'b'.*dates"),
        ([[1, 2]], "1 sample"),
        (np.empty((0, 2)), "0 sample"),
    ],
)
def test_bad_tables_are_refused_before_any_release(estimator, table, cause):
    takes_gaps, takes_text = (
        get_tags(estimator).input_tags.allow_nan,
        getattr(estimator, "standardize", hasattr(estimator, "categories")),
    )
    if (takes_gaps and cause.startswith(("NaN", "missing"))) or (takes_text and "text" in cause):
        assert np.isfinite(configured(estimator).fit(table).privacy_.eps)
        return
    estimator = configured(estimator, accountant=BudgetAccountant(5, 1e-6))
    with tapped() as calls, pytest.raises(ValueError, match=cause):
        estimator.fit(table)
    assert (calls, len(estimator.accountant)) == ([], 0)
    assert not [name for name in vars(estimator) if name.endswith("_")]


@each(ESTIMATORS)
@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("eps", value) for value in (0, -1, np.nan, "1", None)],
        *[("delta", value) for value in (-1e-6, 1, np.nan)],
        ("random_state", "seed"),
        ("accountant", 1.0),
    ],
)
def test_bad_budgets_are_named(estimator, name, value, X):
    with pytest.raises(ValueError, match=f"{name} must be"):
        configured(estimator, **{name: value}).fit(X)


@each(ESTIMATORS)
@pytest.mark.parametrize(("eps", "delta"), [(0.001, 1e-6), (1000, 1e-6), (1, 1e-15)])
def test_extreme_budgets_keep_their_delta(estimator, eps, delta, X):
    fitted = configured(estimator, eps=eps, delta=delta).fit(X)
    assert exact_delta(eps, math.hypot(*(r.mu for r in fitted.privacy_.releases))) <= delta
    assert_finite(fitted)


@each(ESTIMATORS)
def test_weak_budgets_warn(estimator, X):
    with pytest.warns(PrivacyWarning, match="little privacy"):
        configured(estimator, eps=11).fit(X)
    with pytest.warns(PrivacyWarning, match="1/n"):
        configured(estimator, delta=1 / len(X)).fit(X)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", UtilityWarning)  # These depend on the noise drawn.
        configured(estimator, eps=10, random_state=None).fit(X)


@each(ESTIMATORS)
@pytest.mark.parametrize("make_seed", [int, np.random.RandomState, np.random.default_rng])
def test_seeds_repeat_and_no_seed_does_not(estimator, make_seed, X):
    seeded = [configured(estimator, random_state=make_seed(3)).fit(X) for _ in range(2)]
    assert_same_fit(*seeded)
    assert seeded[0].privacy_ == seeded[1].privacy_
    fresh = [configured(estimator, random_state=None).fit(X) for _ in range(2)]
    with pytest.raises(AssertionError):
        assert_same_fit(*fresh)
    assert seeded[0].privacy_.seeded
    assert not fresh[0].privacy_.seeded


@each(ESTIMATORS)
def test_a_fit_that_raises_changes_nothing(estimator, X):
    estimator = configured(estimator)
    with pytest.raises(ValueError, match="infinity"):
        estimator.fit(np.full((9, 2), np.inf))
    with pytest.raises(NotFittedError):
        check_is_fitted(estimator)
    estimator.fit(pd.DataFrame(X[:, :3], columns=list("abc"))).fit(X)
    with pytest.raises(ValueError, match="infinity"):
        estimator.fit(np.full((9, 2), np.inf))
    assert_same_fit(estimator, configured(estimator).fit(X))
    assert not hasattr(estimator, "feature_names_in_")


@each(TRANSFORMERS)
def test_transform_needs_a_fit(estimator, X):
    with pytest.raises(NotFittedError):
        configured(estimator).transform(X)


@each(ESTIMATORS)
def test_a_pickle_holds_no_rows_and_no_generator(estimator, X):
    fitted = configured(estimator, random_state=None).fit(X)
    stored = pickle.dumps(fitted)
    assert len(stored) < 10_000
    assert b"numpy.random" not in stored
    assert not any(value.tobytes() in stored for value in [*X[:50].ravel(), *X.mean(axis=0)])
    assert_same_fit(fitted, pickle.loads(stored))


@each(PROJECTIONS)
def test_too_many_columns_are_refused(estimator):
    with pytest.raises(ValueError, match="at most 10,000"):
        configured(estimator).fit(sparse.csr_array((10**6, 10_001)))
