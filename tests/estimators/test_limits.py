"""A standardized PCA caps cells at its limits, in `fit` and in `transform` alike."""

import json
import math
import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.pipeline import make_pipeline

from skdppca import (
    PrivateCovariance,
    PrivateImputer,
    PrivateLinearRegression,
    PrivatePCA,
    PrivateStandardScaler,
    load,
    save,
)
from tests.support.formulas import by_formula
from tests.support.rates import (
    NEEDLESS_WARNINGS,
    assert_holds_for,
    assert_rate_at_most,
    is_off,
    scores_are_off,
)
from tests.support.replay import fit_and_listen

WIDE = 300  # columns, for which 9,000 people take the low-rank route


def with_typos(rng, n=5000, d=6):
    """Two factors, in unlike units, and a few cells that are a thousand times too large."""
    X = rng.normal(size=(n, 2)) @ rng.uniform(0.5, 1, (2, d)) + rng.normal(size=(n, d))
    X[:10] *= 1000
    return X * rng.uniform(1, 50, d) + 7


def lognormal(rng, own, shared):
    return np.exp(own * rng.normal(size=(8000, 5)) + shared * rng.normal(size=(8000, 1)))


def test_scores_vary_as_reported_despite_a_few_far_cells(rng):
    tables = (with_typos(rng) for _ in range(40))
    assert_holds_for(tables, PrivatePCA(2, standardize=True), scores_are_off, quietly=True)


def test_the_model_describes_the_capped_table(rng):
    def is_wrong(fit, X):
        return scores_are_off(fit, X) or is_off(fit.scale_, X.clip(*fit.limits_).std(axis=0))

    tables = (lognormal(rng, 1.3, 0.7) for _ in range(40))
    assert_holds_for(tables, PrivatePCA(2, standardize=True), is_wrong)


def test_ordinary_columns_are_hardly_touched(X):
    fits = (PrivatePCA(2, standardize=True).fit(X) for _ in range(40))
    touched = (np.mean(X.clip(*fit.limits_) != X) > 0.003 for fit in fits)
    assert_rate_at_most(touched, NEEDLESS_WARNINGS)


@pytest.mark.parametrize(("n", "d"), [(5000, 6), (9000, WIDE)])
def test_winsorize_changes_the_transform_and_not_the_fit(n, d, rng):
    X = with_typos(rng, n, d)
    capping, linear = (
        PrivatePCA(1, standardize=True, winsorize=choice, random_state=0).fit(X)
        for choice in (True, False)
    )
    assert (capping._fit.values.basis is not None) == (d == WIDE)
    np.testing.assert_array_equal(capping.limits_, linear.limits_)
    assert capping.limits_.shape == (2, d)
    np.testing.assert_allclose(capping.transform(X), linear.transform(X.clip(*linear.limits_)))
    by_hand = (X - linear.mean_) / linear.scale_ @ linear.components_.T
    np.testing.assert_allclose(linear.transform(X), by_hand, atol=1e-9)
    assert np.abs(capping.transform(X)).max() < np.abs(by_hand).max() / 20
    np.testing.assert_array_equal(capping.score_samples(X), linear.score_samples(X))


@pytest.mark.parametrize(("n", "d"), [(5000, 6), (9000, WIDE)])
def test_the_fit_sees_no_cell_beyond_the_limits(n, d, rng):
    """After the search, which must see the far cells to set the limits, the releases are alike."""
    X = with_typos(rng, n, d)
    fitted, calls, _ = fit_and_listen(PrivatePCA(1, standardize=True), X)
    again = fit_and_listen(PrivatePCA(1, standardize=True), X.clip(*fitted.limits_), calls).calls
    start = 1 + max(at for at, call in enumerate(calls) if call.name.startswith("column"))
    assert len(calls) > start + 2
    for first, second in zip(calls[start:], again[start:], strict=True):
        np.testing.assert_allclose(first.value, second.value, atol=1e-9, err_msg=first.name)


def test_long_tails_are_warned_of_where_the_transform_is_linear(rng):
    tables = (lognormal(rng, 1, 1.7) for _ in range(30))
    assert_holds_for(tables, PrivatePCA(2, standardize=True, winsorize=False), scores_are_off)


@pytest.mark.parametrize(
    ("form", "shift"), [(sparse.csr_array, 1e4), (sparse.csc_matrix, 1e4), (da.from_array, 0)]
)
def test_every_container_is_capped_alike(form, shift, rng):
    """A shifted column's limits leave out 0, so its absent cells are capped too.

    The search may pair the rows to find such a column, and Dask draws other pairs.
    """
    X = with_typos(rng, 9000, WIDE)
    X[:, -1] += shift
    X[20:23] = 0
    dense, other = (PrivatePCA(1, standardize=True, random_state=0).fit(x) for x in (X, form(X)))
    assert (dense.limits_[0, -1] > 0) == bool(shift)
    np.testing.assert_allclose(dense.transform(form(X[:30])), dense.transform(X[:30]), atol=1e-8)
    np.testing.assert_allclose(other.components_, dense.components_, atol=1e-5)


def test_gaps_stay_gaps_and_levels_stay_levels(rng):
    X = pd.DataFrame(with_typos(rng)).add_prefix("x").assign(kind=rng.choice(["a", "b"], 5000))
    X.iloc[::7, 1] = np.nan
    fitted = PrivatePCA(2, standardize=True).fit(X)
    assert fitted.limits_[:, 6:].tolist() == [[0] * 3, [1] * 3]
    scores, capped = fitted.transform(X), X.copy()
    capped.iloc[:, :6] = X.iloc[:, :6].to_numpy().clip(*fitted.limits_[:, :6])
    np.testing.assert_allclose(fitted.set_params(winsorize=False).transform(capped), scores)


def test_the_limits_lie_within_the_bounds(rng):
    answers = rng.integers(1, 6, (3000, 4)).astype(float)
    fitted = PrivatePCA(2, standardize=True, bounds=(1, 5)).fit(answers)
    assert fitted.limits_.tolist() == [[1] * 4, [5] * 4]


def test_what_has_no_limits(X):
    exact = PrivatePCA(2, eps=math.inf, standardize=True).fit(X)
    free = PrivatePCA.from_covariance(PrivateCovariance().fit(X), 2, standardize=True)
    raw = PrivatePCA(2).fit(X)
    assert np.isinf([exact.limits_, free.limits_]).all()
    assert not hasattr(raw, "limits_")
    for fitted in exact, free, raw:
        near, far = (fitted.transform(fitted.mean_ + x * X[:5]) for x in (1, 1e6))
        np.testing.assert_allclose(far, 1e6 * near)


def test_winsorize_must_be_a_flag(X):
    with pytest.raises(ValueError, match="winsorize"):
        PrivatePCA(standardize=True, winsorize="no").fit(X)


@pytest.mark.parametrize("before", [[], [PrivateImputer(), PrivateStandardScaler()]])
@pytest.mark.parametrize("predicts", [False, True])
def test_a_saved_formula_has_the_limits(before, predicts, rng, tmp_path):
    X, after = with_typos(rng), [PrivateLinearRegression()] * predicts
    model = make_pipeline(*before, PrivatePCA(2, standardize=True), *after).fit(X, X[:, 0])
    save(model, path := tmp_path / "model.json")
    method, key = ("predict", "prediction") if predicts else ("transform", "transform")
    expected = getattr(model, method)(X[:30])
    found = by_formula(X[:30], json.loads(path.read_text())[key])
    np.testing.assert_allclose(found.reshape(expected.shape), expected, atol=1e-8)
    np.testing.assert_array_equal(getattr(load(path), method)(X[:30]), expected)


def test_a_cap_on_earlier_scores_has_no_formula(X, tmp_path):
    model = make_pipeline(PrivatePCA(3), PrivatePCA(2, standardize=True)).fit(X)
    for winsorize in True, False:
        model[-1].set_params(winsorize=winsorize)
        save(model, path := tmp_path / "model.json")
        assert ("transform" in json.loads(path.read_text())) != winsorize


def test_changed_limits_are_used_and_stored(X, tmp_path):
    fitted = PrivatePCA(2, standardize=True).fit(X)
    expected = fitted.set_params(winsorize=False).transform(X.clip(-1, None))
    fitted.set_params(winsorize=True).limits_[:] = [[-1], [np.inf]]
    save(fitted, tmp_path / "model.json")
    for copy in fitted, load(tmp_path / "model.json"), pickle.loads(pickle.dumps(fitted)):
        np.testing.assert_allclose(copy.transform(X), expected)
