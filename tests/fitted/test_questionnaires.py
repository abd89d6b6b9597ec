"""Rotated scores, parallel analysis, reliability, sampling error, and parts of a covariance."""

import json
import math
import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linear_sum_assignment
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from skdppca import (
    GDPPCA,
    PrivateCovariance,
    PrivateGroupMeans,
    PrivatePCA,
    PrivateStandardScaler,
    load,
    privacy_spent,
    reliability,
    rotate,
    save,
)
from tests.support.formulas import by_formula
from tests.support.rates import SILENTLY_WRONG, UNCOVERED, assert_rate_at_most
from tests.support.tables import questionnaire, survey

ROTATIONS = ["varimax", "promax", "oblimin"]


def exact_pca(X, k=3, **options):
    return PrivatePCA(k, eps=math.inf, standardize=True, **options).fit(X)


def cosines(first, second):
    first, second = (x / np.linalg.norm(x, axis=0) for x in (first, second))
    return first.T @ second


def congruences(first, second):
    table = np.abs(cosines(first, second))
    return table[linear_sum_assignment(table, maximize=True)]


def answers(rng, n, items=12, loading=0.45):
    """From 1 to 5, with some left blank."""
    X = np.round(3 + loading * rng.normal(size=(n, 1)) + rng.normal(size=(n, items))).clip(1, 5)
    return np.where(rng.random(X.shape) < 0.04, np.nan, X)


@pytest.mark.parametrize("normalize", [False, True])
def test_oblimin_is_factor_analyzers(normalize, rng):
    peer = pytest.importorskip("factor_analyzer").Rotator("oblimin", max_iter=9999, tol=1e-9)
    pca = exact_pca(questionnaire(800, rng))
    loadings, ours = pca.scaled_loadings(), rotate(pca, "oblimin", normalize=normalize)
    lengths = np.linalg.norm(loadings, axis=1, keepdims=True) ** normalize  # The peer never does.
    theirs = peer.fit_transform(loadings / lengths) * lengths
    matching = cosines(theirs, ours.loadings_).round()
    np.testing.assert_allclose(ours.loadings_, theirs @ matching, atol=1e-5)
    np.testing.assert_allclose(
        ours.factor_correlations_, matching.T @ peer.phi_ @ matching, atol=1e-5
    )


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("rotation", ROTATIONS)
def test_rotated_scores_have_the_stated_correlations_and_pattern(rotation, whiten, rng):
    pca = exact_pca(X := questionnaire(500, rng), whiten=whiten)
    factors = rotate(pca, rotation)
    scores = factors.transform(X)
    np.testing.assert_allclose(factors.loadings_, pca.scaled_loadings(rotation, normalize=True))
    np.testing.assert_allclose(np.cov(scores.T), factors.factor_correlations_, atol=1e-9)
    pattern = np.linalg.lstsq(scores, (X - pca.mean_) / pca.scale_)[0].T
    np.testing.assert_allclose(pattern, factors.loadings_, atol=1e-9)
    np.testing.assert_array_equal(factors.congruence_, 1)
    np.testing.assert_array_equal(factors.transform(da.from_array(X, 200)).compute(), scores)


def test_an_unstable_factor_is_warned_of_and_a_stable_one_is_not(rng):
    silent = []
    for _ in range(30):
        X = questionnaire(1000, rng)
        exact = rotate(exact_pca(X, 4)).loadings_
        factors = rotate(PrivatePCA(4, standardize=True).fit(X))
        silent.append(
            congruences(factors.loadings_, exact).min() < 0.8 and not factors._shortfalls()
        )
    assert_rate_at_most(silent, SILENTLY_WRONG)
    assert (
        rotate(PrivatePCA(3, standardize=True).fit(questionnaire(9000, rng))).congruence_.min()
        > 0.98
    )


def test_a_rotation_is_free_frozen_and_stored(rng, tmp_path):
    frame = pd.DataFrame(questionnaire(6000, rng)).add_prefix("item")
    source = make_pipeline(PrivateStandardScaler(), PrivatePCA(3, standardize=True)).fit(frame)
    factors = rotate(source, "oblimin").set_output(transform="pandas")
    scores = factors.transform(frame)
    assert list(scores) == ["RC1", "RC2", "RC3"]
    assert privacy_spent([source, factors]).mu == factors.privacy_.mu == privacy_spent(source).mu

    source.fit(frame[::2])
    whole = clone(make_pipeline(factors, PrivateGroupMeans())).fit(frame, frame["item0"] > 0)
    assert privacy_spent(whole).mu == pytest.approx(3**0.5 * whole[-1].privacy_.mu)
    save(whole, path := tmp_path / "model.json")
    for again in whole, load(path), pickle.loads(pickle.dumps(whole)):
        pd.testing.assert_frame_equal(again[0].transform(frame), scores)
        np.testing.assert_array_equal(again[0].congruence_, factors.congruence_)
    formula = json.loads(path.read_text())["transform"]
    np.testing.assert_allclose(by_formula(frame.to_numpy(), formula), scores, atol=1e-9)


def test_what_cannot_be_rotated(X):
    with pytest.raises(NotFittedError):
        rotate(PrivatePCA(2))
    for arguments, cause in [
        ((PrivateCovariance().fit(X),), "from_covariance"),
        ((PrivatePCA(0).fit(X),), "1 to 100 components"),
        ((PrivatePCA(2).fit(X), "quartimax"), "rotation must be"),
        ((GDPPCA(scree=None).fit(X),), "needs variances"),
    ]:
        with pytest.raises(ValueError, match=cause):
            rotate(*arguments)


@pytest.mark.parametrize("eps", [1.0, math.inf])
def test_parallel_analysis_finds_the_factors_and_none_in_noise(eps, rng):
    def count(X):
        return PrivatePCA("parallel", eps=eps, standardize=True).fit(X).n_components_

    assert_rate_at_most((count(rng.normal(size=(2000, 8))) > 0 for _ in range(60)), 0.1)
    assert_rate_at_most((count(questionnaire(4000, rng)) != 3 for _ in range(30)), SILENTLY_WRONG)


def test_the_levels_of_one_category_are_no_factor(rng):
    def count():
        frame = pd.DataFrame(rng.choice(list("abc"), (3000, 3))).assign(x=rng.normal(size=3000))
        return PrivatePCA("parallel", standardize=True).fit(frame.add_prefix("c")).n_components_

    assert_rate_at_most((count() > 0 for _ in range(60)), 0.1)
    with pytest.raises(ValueError, match="needs standardize=True"):
        PrivatePCA("parallel").fit(np.eye(9))


@pytest.mark.parametrize("kind", [PrivateCovariance, PrivatePCA])
def test_without_noise_reliability_is_the_textbooks(kind, rng):
    peer = pytest.importorskip("factor_analyzer")
    frame = pd.DataFrame(questionnaire(600, rng)[:, :5], columns=list("abcde"))
    given = frame.assign(b=-frame["b"], other=rng.normal(size=600))
    found = reliability(kind(eps=math.inf).fit(given), list("abcde"), reverse=["b"])
    total = frame.sum(axis=1)
    assert found.alpha == pytest.approx(5 / 4 * (1 - frame.var().sum() / total.var()))
    np.testing.assert_allclose(found.item_total, [x.corr(total - x) for _, x in frame.items()])
    assert found.kmo == pytest.approx(peer.calculate_kmo(frame)[1])
    # Principal axes reach the least-squares factor.
    reduced = frame.corr().to_numpy(copy=True)
    for _ in range(500):
        values, vectors = np.linalg.eigh(reduced)
        np.fill_diagonal(reduced, (loadings := vectors[:, -1] * values[-1] ** 0.5) ** 2)
    common = loadings.sum() ** 2
    assert found.omega == pytest.approx(common / (common + np.sum(1 - loadings**2)), abs=1e-5)
    assert found.alpha_std == found.omega_std == found.kmo_std == 0


def test_noise_does_not_shrink_reliability_and_its_bars_cover(rng):
    tables = [answers(rng, 2400) for _ in range(55)]
    exact = [reliability(PrivateCovariance(math.inf).fit(X)) for X in tables]
    found = [reliability(PrivateCovariance(bounds=(1, 5)).fit(X)) for X in tables]
    pairs = list(zip(found, exact, strict=True))
    assert abs(np.mean([x.alpha - true.alpha for x, true in pairs])) < 0.025
    for name in "alpha", "omega", "kmo":
        missed = (abs(x[name] - true[name]) > 1.96 * x[f"{name}_std"] for x, true in pairs)
        assert_rate_at_most(missed, UNCOVERED)
        assert np.median([x[f"{name}_std"] for x in found]) < 0.06


def test_reliability_names_what_is_wrong(rng):
    frame = survey(5000, rng)
    covariance = PrivateCovariance().fit(frame)
    for items, reverse, cause in [
        (["rooms", "roms"], (), "does not have: ..roms"),
        (["rooms", "sex"], (), "sex.. are categories"),
        (["rooms", "debt"], ["height"], "not among the items"),
        (["rooms"], (), "2 to 1,000"),
        ("rooms", (), "a list of names"),
    ]:
        with pytest.raises(ValueError, match=cause):
            reliability(covariance, items, reverse=reverse)
    with pytest.raises(ValueError, match="needs a released covariance"):
        reliability(GDPPCA().fit(frame[["rooms", "debt"]]))
    with pytest.raises(NotFittedError):
        reliability(PrivateCovariance())


@pytest.mark.parametrize("eps", [3.0, math.inf])
@pytest.mark.parametrize(
    "estimator", [PrivatePCA(1), PrivatePCA(1, standardize=True), GDPPCA(n_components=1)], ids=str
)
def test_with_sampling_intervals_cover_the_population(estimator, eps, rng):
    def sample(n):
        return rng.normal(size=(n, 1)) * [1.5, 1, 0.7, 0.3] + rng.normal(size=(n, 4))

    truth, z = clone(estimator).set_params(eps=math.inf).fit(sample(400_000)).components_, []
    for _ in range(60):
        fitted = (
            clone(estimator).set_params(eps=eps).fit(sample(1200), weights=rng.gamma(2, size=1200))
        )
        low, high = fitted.component_intervals(sampling=True)
        z.append(((low + high) / 2 - truth)[0] / (high - low)[0] * 2)
    for column in np.transpose(z):
        assert_rate_at_most(np.abs(column) > 1, UNCOVERED)
    assert np.std(z) > 0.25


def test_part_of_a_covariance_is_that_of_its_columns(rng, tmp_path):
    frame, columns = survey(6000, rng), ["sex", "weight", "school", "rooms"]
    exact = PrivateCovariance(math.inf).fit(frame)
    part = PrivatePCA.from_covariance(exact, 2, standardize=True, columns=columns)
    alone = exact_pca(frame[columns], 2)
    np.testing.assert_allclose(
        part.transform(frame[columns]), alone.transform(frame[columns]), atol=1e-9
    )

    numbers, missed = ["income", "rooms", "debt", "height"], []
    truth = exact_pca(frame[numbers], 1).components_
    for _ in range(55):
        noisy = PrivateCovariance().fit(frame)
        part = PrivatePCA.from_covariance(noisy, 1, standardize=True, columns=numbers)
        low, high = part.component_intervals()
        signed = truth * np.sign(truth @ part.components_.T)
        missed.append(((signed < low) | (signed > high))[0])
    for column in np.transpose(missed):
        assert_rate_at_most(column, UNCOVERED)
    assert part.privacy_ == noisy.privacy_
    save(part, tmp_path / "part.json")
    np.testing.assert_array_equal(load(tmp_path / "part.json").component_intervals(), (low, high))
    with pytest.raises(ValueError, match="does not have"):
        PrivatePCA.from_covariance(noisy, columns=["nowhere"])
    mask = np.arange(noisy.n_features_in_) % 2 == 1
    chosen = PrivatePCA.from_covariance(noisy, 1, standardize=True, columns=mask).feature_names_in_
    np.testing.assert_array_equal(chosen, noisy.feature_names_in_[mask])
    with pytest.raises(ValueError, match="mask of 2 columns"):
        PrivatePCA.from_covariance(noisy, columns=[True, False])


def test_rotated_scores_of_a_dask_frame_keep_its_index(X):
    frame = pd.DataFrame(X, index=np.arange(len(X)) * 2, columns=list("abcd"))
    factors = rotate(PrivatePCA(2).fit(frame)).set_output(transform="pandas")
    lazy = dd.from_pandas(frame, npartitions=3)
    pd.testing.assert_frame_equal(factors.transform(lazy), factors.transform(frame))
