"""What persons and weights mean, in every usual form."""

import math
import warnings

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from scipy import sparse
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline

from skdppca import (
    GDPPCA,
    BudgetAccountant,
    PrivateGridSearch,
    PrivatePCA,
    PrivateScoreHistogram,
    PrivateStandardScaler,
    UtilityWarning,
    privacy_spent,
)
from skdppca._mechanisms.common import clips
from skdppca.baselines import AnalyzeGaussPCA
from skdppca.metrics import sin_theta
from tests.support.estimators import (
    BY_PERSON,
    PROJECTIONS,
    VARIANCES,
    assert_same_fit,
    configured,
    each,
    fitted_arrays,
)
from tests.support.rates import NEEDLESS_WARNINGS, assert_rate_at_most, assert_seldom_over

OURS = [estimator for estimator in PROJECTIONS if estimator in BY_PERSON]


def strata(n=20_000, heavy=0.5):
    """Weighted 9 to 1. The first direction is another one without the weights."""
    rng = np.random.default_rng(0)
    is_heavy = rng.random(n) < heavy
    X = rng.normal(size=(n, 4)) * np.where(is_heavy[:, None], [4, 1, 1, 0.5], [1, 4.5, 1, 0.5])
    return X + np.where(is_heavy[:, None], 0, [0, 0, 2, 0]), np.where(is_heavy, 9.0, 1.0)


@each(OURS)
@pytest.mark.parametrize(("unit", "heavy"), [(1e-200, 0.5), (1e200, 0.2)])
def test_the_weighted_population(estimator, unit, heavy):
    X, weights = strata(heavy=heavy)
    fits = [
        configured(estimator, eps=3, random_state=seed).fit(X, weights=weights * unit)
        for seed in range(30)
    ]
    values, vectors = np.linalg.eigh(np.cov(X.T, aweights=weights))
    assert_seldom_over([sin_theta(x.components_[:1], vectors.T[-1:]) for x in fits], 0.15)
    assert_seldom_over([abs(x.explained_variance_[0] / values[-1] - 1) for x in fits], 0.15)
    assert_seldom_over([np.abs(x.mean_ - np.average(X, 0, weights)) for x in fits], 0.25)


def test_the_weighted_scales_and_counts():
    X, weights = strata()
    fits = [PrivateStandardScaler(2).fit(X, weights=weights) for _ in range(40)]
    exact = np.diag(np.cov(X.T, aweights=weights))
    assert_seldom_over([np.abs(scaler.var_ / exact - 1) for scaler in fits], 0.15)
    histogram = PrivateScoreHistogram(2, method="sparse", groups=[9, 1], random_state=0)
    totals = histogram.fit(X, weights, weights=weights * 1e-5).counts_.sum(axis=(1, 2))
    np.testing.assert_allclose(totals / len(X), [0.9, 0.1], atol=0.07)


@pytest.mark.parametrize("by_person", [False, True])
@pytest.mark.parametrize(
    "wrap", [np.asarray, sparse.csr_array, lambda X: da.from_array(X, (700, 3))]
)
def test_the_non_private_mode_is_numpy(by_person, wrap):
    X, weights = strata(2000)
    weights[::7], persons = (
        0,
        np.random.default_rng(0).integers(300, size=2000) if by_person else None,
    )
    table = wrap(np.where(weights[:, None] > 0, X + 1e4, -1e308))
    pca = GDPPCA(math.inf, g="identity").fit(table, persons=persons, weights=weights)
    values, vectors = np.linalg.eigh(np.cov(X.T, aweights=weights))
    np.testing.assert_allclose(np.abs(pca.components_ @ vectors[:, ::-1]), np.eye(4), atol=1e-8)
    np.testing.assert_allclose(pca.explained_variance_, values[::-1], rtol=1e-8)
    np.testing.assert_allclose(pca.mean_, np.average(X, 0, weights) + 1e4, rtol=1e-12)


@each(OURS)
def test_a_panel(estimator):
    rng = np.random.default_rng(0)
    persons = rng.permutation(np.arange(5000).repeat(rng.integers(1, 9, 5000)))
    X = (rng.normal(size=(5000, 4))[persons] + rng.normal(size=(len(persons), 4))) / 2**0.5
    X = X * VARIANCES**0.5 + 1e5
    fits = [
        configured(estimator, eps=4, random_state=seed).fit(X, persons=persons)
        for seed in range(30)
    ]
    assert fits[0].n_samples_ == 5000
    errors = [np.abs(each.explained_variance_ - VARIANCES) for each in fits]
    assert_seldom_over(errors, 0.1 + 0.25 * VARIANCES)
    assert_seldom_over([np.abs(each.mean_ - 1e5) for each in fits], 0.3)


@pytest.mark.usually
@each(OURS)
def test_zero_weights_filter(estimator, X):
    table = np.vstack([X, np.full((45_000, 4), 1e3)])
    with warnings.catch_warnings():
        warnings.simplefilter("error", UtilityWarning)
        fitted = configured(estimator, eps=4).fit(table, weights=table[:, 0] < 1e3)
    np.testing.assert_allclose(fitted.explained_variance_, VARIANCES, rtol=0.25, atol=0.1)
    assert sin_theta(fitted.components_[:2], np.eye(4)[:2]) < 0.1


@each(BY_PERSON)
def test_a_filter_that_keeps_nobody_warns_and_is_no_error(estimator, X):
    with pytest.warns(UtilityWarning):
        fitted = configured(estimator).fit(X, weights=np.zeros(len(X)))
    assert all(np.isfinite(value).all() for value in fitted_arrays(fitted).values())


@pytest.mark.usually
def test_weights_that_had_to_be_trimmed_are_said_aloud(X):
    weights = np.where(np.arange(len(X)) < 25, 1e3, 1)
    with pytest.warns(UtilityWarning, match="trimmed"):
        GDPPCA(10, random_state=0).fit(np.tile(X, 6), weights=weights)


def test_an_ordinary_panel_is_not_said_to_belong_to_a_few(X, rng):
    fits = (PrivatePCA(1).fit(X[:1800], persons=rng.integers(800, size=1800)) for _ in range(40))
    codes = ([each.code for each in fit._fit.shortfalls] for fit in fits)
    assert_rate_at_most(("ROWS_CAPPED" in each for each in codes), NEEDLESS_WARNINGS)


def test_a_false_bin_of_weights_does_not_set_their_cap(X, rng, monkeypatch):
    """Noise fills a far bin like this about once in 10,000 fits."""
    shown_counts = clips.shown_counts

    def with_a_false_bin(z, *others):
        shown = shown_counts(z, *others)
        if z.shape[1] == len(clips.WIDE):
            shown[:, -10] = 5.0
        return shown

    monkeypatch.setattr(clips, "shown_counts", with_a_false_bin)
    fits = (PrivatePCA(1).fit(X, weights=rng.uniform(1, 2, len(X))) for _ in range(30))
    assert_seldom_over((abs(x.explained_variance_[0] / 9 - 1) for x in fits), 0.2)


BIG = 2**62
FORMS = {
    "list": lambda ids: (ids + BIG).tolist(),
    "beyond int64": lambda ids: [10**30 + int(each) for each in ids],
    "column": lambda ids: ids[:, None],
    "floats": lambda ids: ids / 8,
    "dates": lambda ids: ids.astype("datetime64[D]"),
    "text": lambda ids: np.char.zfill(ids.astype(str), 5),
    "pandas text": lambda ids: pd.Series(ids).astype(str).str.zfill(5),
    "pandas nullable": lambda ids: pd.Series(ids + BIG, dtype="Int64", index=ids),
    "pandas array": lambda ids: pd.array(ids + BIG),
    "pandas frame": lambda ids: pd.DataFrame({"id": ids}),
    "categorical": lambda ids: pd.Series(ids + BIG, dtype="category"),
    "polars": lambda ids: pl.Series(ids + BIG),
    "polars text": lambda ids: pl.Series(ids).cast(pl.String).str.zfill(5).cast(pl.Categorical),
    "pyarrow": lambda ids: pa.chunked_array([ids + BIG]),
    "dask": lambda ids: dd.from_pandas(pd.Series(ids + BIG), npartitions=3),
}


@pytest.mark.parametrize("form", FORMS)
def test_ids_in_any_form(form, X):
    ids = np.random.default_rng(0).integers(2000, size=len(X))
    expected = GDPPCA(random_state=0).fit(X, persons=ids)
    assert expected.n_samples_ == len(set(ids))
    assert_same_fit(expected, GDPPCA(random_state=0).fit(X, persons=FORMS[form](ids)))


def test_one_id_spelled_two_ways_is_one_person(X):
    assert GDPPCA().fit(X[:6], persons=[7, "7", 7.0, "a", (1, 2), (1, 2)]).n_samples_ == 3


@pytest.mark.parametrize(
    "form",
    [pl.Series, pd.array, list, pa.array, lambda y: pd.Series(y, dtype="Int64").astype("category")],
)
def test_one_null_label_does_not_regroup_the_others(form, X):
    groups, settings = [BIG + 1, BIG + 2], {"frame": [(-99, 99)] * 2}
    labels = [None, *np.resize(groups, len(X) - 1).tolist()]
    fitted = PrivateScoreHistogram(math.inf, groups=groups, **settings).fit(X, form(labels))
    assert fitted.counts_.sum(axis=(1, 2)).tolist() == [2500, 2499]


@each(BY_PERSON)
@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"persons": [1, None, 2, 3]}, "persons has a null"),
        ({"persons": np.array([1, np.nan, 2, 3])}, "persons has a null"),
        ({"persons": pd.Series(["a", None, "b", "c"])}, "persons has a null"),
        ({"persons": pd.array([1, pd.NA, 2, 3])}, "persons has a null"),
        ({"persons": pl.Series([1, None, 2, 3])}, "persons has a null"),
        ({"persons": np.ma.masked_equal([1, 9, 2, 3], 9)}, "persons has a null"),
        ({"persons": [1, 2, 3]}, "persons must have one entry for each of the 4 rows.*length 3"),
        ({"persons": "id"}, "persons must have one entry"),
        ({"persons": np.ones((4, 2, 2))}, "persons must have one entry"),
        ({"persons": [1] * 4}, "only 1 person"),
        ({"weights": [1, -1, 1, 1]}, "weights.*negative"),
        ({"weights": [1, np.nan, 1, 1]}, "weights.*NaN"),
        ({"weights": pl.Series([1, None, 1, 1])}, "weights.*NaN"),
        ({"weights": [1, np.inf, 1, 1]}, "weights.*infinite"),
        ({"weights": list("abcd")}, "weights must be real numbers"),
        ({"weights": [1] * 5}, "weights must have one entry.*length 5"),
    ],
)
def test_bad_ids_and_weights_spend_nothing(estimator, given, cause, X):
    accountant = BudgetAccountant(5, 1e-6)
    with pytest.raises(ValueError, match=cause):
        configured(estimator, accountant=accountant).fit(X[:4, :2], **given)
    assert len(accountant) == 0


@pytest.mark.usually
@each(BY_PERSON)
def test_sparse_and_dask(estimator):
    X, weights = strata(12_000)
    given = {"persons": np.random.default_rng(0).integers(9000, size=len(X)), "weights": weights}
    expected = configured(estimator, eps=8).fit(X, **given)
    assert_same_fit(expected, configured(estimator, eps=8).fit(sparse.csr_array(X), **given))
    frame = dd.from_pandas(pd.DataFrame(X, columns=list("abcd")).assign(**given), npartitions=4)
    with dask.config.set(scheduler="synchronous"):
        lazy = configured(estimator, eps=8).fit(frame[list("abcd")], **{k: frame[k] for k in given})
    assert lazy.privacy_.unit == "person"
    ours, theirs = fitted_arrays(expected), fitted_arrays(lazy)
    for name in {"explained_variance_", "var_", "x_edges_"} & set(ours):
        np.testing.assert_allclose(
            theirs[name], ours[name], rtol=0.25, atol=0.15 * ours[name].max()
        )


def test_pipelines_and_searches(X):
    ids, weights = np.arange(len(X)) // 2, np.ones(len(X))
    accountant = BudgetAccountant(9, 1e-6, unit="person")
    steps = PrivateStandardScaler(accountant=accountant), GDPPCA(accountant=accountant)
    pipeline = make_pipeline(*steps)
    pipeline.fit(
        X, privatestandardscaler__persons=ids, gdppca__persons=ids, gdppca__weights=weights
    )
    assert privacy_spent(pipeline).unit == "person"
    search = GridSearchCV(steps[1], {"g": ["sph"]}, cv=GroupKFold(2), error_score="raise")
    assert search.fit(X, groups=ids, persons=ids).best_estimator_.n_samples_ == 2500
    with sklearn.config_context(enable_metadata_routing=True):
        assert privacy_spent(pipeline.fit(X, persons=ids)).unit == "person"
        GridSearchCV(pipeline, {"gdppca__g": ["sph"]}, cv=2, error_score="raise").fit(
            X, persons=ids
        )
        with pytest.raises(ValueError, match="weights"):
            pipeline.fit(X, persons=ids, weights=weights)
        for step in steps:
            step.set_fit_request(weights=True)
        pipeline.fit(X, persons=ids, weights=weights)
        assert pipeline[1].privacy_.releases[0].name.startswith("typical weight")
        mixed = make_pipeline(PrivateStandardScaler(), AnalyzeGaussPCA()).fit(X, persons=ids)
    assert (mixed[0].privacy_.unit, privacy_spent(mixed).unit) == ("person", "row")
    with pytest.raises(ValueError, match="neither persons nor weights"):
        PrivateGridSearch(AnalyzeGaussPCA(), {"n_components": [1]}).fit(X, persons=ids)
