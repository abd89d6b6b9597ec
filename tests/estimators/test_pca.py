import math

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.covariance import EmpiricalCovariance
from sklearn.datasets import load_breast_cancer
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdppca import (
    BudgetAccountant,
    PrivacyWarning,
    PrivateCovariance,
    PrivateGridSearch,
    PrivatePCA,
    UtilityWarning,
)
from skdppca.datasets import make_spiked
from skdppca.metrics import sin_theta
from skdppca.plot import LoadingsDisplay, ScreeDisplay
from tests.support.oracles import ATTRIBUTES, close


@pytest.fixture
def skewed():
    """Three factors behind skewed, sparse and binary columns in very different units."""
    rng, n = np.random.default_rng(0), 20_000
    loadings = np.repeat(np.diag([2.0, 1.4, 1.0]), 3, axis=1)
    z = rng.normal(size=(n, 3)) @ loadings + rng.normal(size=(n, 9))
    z /= z.std(axis=0)
    columns = [np.exp(z[:, 0::3] / 2), np.maximum(z[:, 1::3] - 1, 0), z[:, 2::3] > 1.5]
    return np.hstack(columns) * 10.0 ** np.array([4, -3, 0, 2, 0, 3, 0, 0, 0]) + 2000 * np.eye(9)[2]


def lost(components, matrix):
    best = np.linalg.eigvalsh(matrix)[-len(components) :].sum()
    return 1 - np.trace(components @ matrix @ components.T) / best


@pytest.mark.usually
def test_standardized(skewed):
    exact, correlation = make_pipeline(StandardScaler(), PCA(3)).fit(skewed), np.corrcoef(skewed.T)
    losses = {}
    for eps in 1, 8:
        fits = [
            PrivatePCA(3, eps=eps, standardize=True, random_state=s).fit(skewed) for s in range(7)
        ]
        losses[eps] = np.median([lost(pca.components_, correlation) for pca in fits])
        for name, step in ("explained_variance_ratio_", 1), ("scale_", 0):
            ours = np.median([getattr(pca, name) for pca in fits], axis=0)
            np.testing.assert_allclose(ours, getattr(exact[step], name), rtol=0.07)
    assert losses[8] < losses[1] / 3 < 0.002


@pytest.mark.usually
def test_raw(skewed):
    exact, fits = PCA(3).fit(skewed), [PrivatePCA(3, random_state=s).fit(skewed) for s in range(75)]
    variances = np.median([pca.explained_variance_ for pca in fits], axis=0)
    np.testing.assert_allclose(variances, exact.explained_variance_, rtol=0.1)
    assert np.median([sin_theta(pca.components_, exact.components_) for pca in fits]) < 0.02
    errors = [np.abs((pca.mean_ - exact.mean_) / skewed.std(axis=0)).max() for pca in fits]
    assert np.median(errors) < 0.15


@pytest.mark.usually
def test_a_steep_spectrum_in_no_columns_direction():
    rotation = stats.special_ortho_group.rvs(10, random_state=np.random.default_rng(0))
    X = np.random.default_rng(0).normal(size=(10_000, 10)) * 3.0 ** -np.arange(10) @ rotation
    fits = [PrivatePCA(3, random_state=seed).fit(X) for seed in range(5)]
    assert np.median([sin_theta(pca.components_, rotation[:3]) for pca in fits]) < 0.15


@pytest.mark.usually
def test_many_rows_a_person_help():
    def error(rows, seed):
        X, truth = make_spiked(2000 * rows, 20, random_state=seed)
        pca = PrivatePCA(2, random_state=seed).fit(X, persons=np.arange(len(X)) // rows)
        return sin_theta(pca.components_, truth)

    one, fifty = (np.median([error(rows, seed) for seed in range(7)]) for rows in (1, 50))
    assert fifty < 0.5 * one


@pytest.mark.parametrize("k", [None, 0, 3, 0.8, "mle"])
@pytest.mark.parametrize("standardize", [False, True])
def test_non_private_mode_is_pca(k, standardize):
    X = make_spiked(400, 8, random_state=0)[0] * np.arange(1, 9) + 5
    ours = PrivatePCA(k, eps=math.inf, standardize=standardize).fit(X)
    pipeline = make_pipeline(
        StandardScaler() if standardize else None, PCA(k, svd_solver="full")
    ).fit(X)
    for name in set(ATTRIBUTES) - {"mean_"}:
        close(getattr(ours, name), getattr(pipeline[1], name))
    close(ours.mean_, X.mean(axis=0))
    close(ours.transform(X), pipeline.transform(X))
    close(ours.score_samples(X), pipeline.score_samples(X))
    close(ours.get_precision(), pipeline[1].get_precision())
    assert hasattr(ours, "scale_") == standardize
    if k != 0:
        close(
            ours.inverse_transform(ours.transform(X)),
            pipeline.inverse_transform(pipeline.transform(X)),
        )


@pytest.mark.parametrize("X", [load_breast_cancer().data, make_spiked(3, 100, random_state=0)[0]])
def test_non_private_mode_on_awkward_spectra(X):
    ours, theirs = PrivatePCA(eps=math.inf).fit(X), PCA(svd_solver="full").fit(X)
    close(ours.explained_variance_, theirs.explained_variance_)
    close(ours.components_[:-1], theirs.components_[:-1])
    assert ours.noise_variance_ == 0


def test_uncentred_is_truncated_svd(X):
    X = X + np.array([1e3, 5, 0, 0])
    theirs = TruncatedSVD(3, algorithm="arpack").fit(X)
    ours = PrivatePCA(3, eps=math.inf, center=False).fit(sparse.csr_array(X))
    close(ours.singular_values_, theirs.singular_values_)
    close(ours.transform(X), theirs.transform(X))
    noisy = PrivatePCA(3, eps=2, center=False, random_state=0).fit(X)
    np.testing.assert_allclose(noisy.singular_values_, theirs.singular_values_, rtol=0.12)
    assert not noisy.mean_.any()


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("eps", [1, math.inf])
def test_a_centre_whose_variance_overflows_warns(standardize, eps, X):
    pca = PrivatePCA(2, eps=eps, standardize=standardize, center=[0, 1e200, 0, 0], random_state=0)
    with pytest.warns(UtilityWarning, match="centre is so far"):
        pca.fit(X)
    close(pca.components_[0], [0, 1, 0, 0])
    assert np.isfinite(pca.explained_variance_).all()


@pytest.mark.parametrize("assume_centered", [False, True])
def test_non_private_mode_is_empirical_covariance(assume_centered, X):
    X = X @ np.tri(4) + 2
    ours = PrivateCovariance(math.inf, assume_centered=assume_centered).fit(X)
    theirs = EmpiricalCovariance(assume_centered=assume_centered).fit(X)
    for name in "location_", "covariance_", "precision_":
        close(getattr(ours, name), getattr(theirs, name))
    close(ours.mahalanobis(X), theirs.mahalanobis(X))
    close(ours.score(X[:99]), theirs.score(X[:99]))
    close(ours.error_norm(np.eye(4)), theirs.error_norm(np.eye(4)))
    assert not ours.covariance_std_.any()


@pytest.mark.usually
def test_the_covariance_and_its_error_bars(X):
    X = X @ np.tri(4) * [1, 1e3, 1e-3, 1]
    fits = [PrivateCovariance(random_state=seed).fit(X) for seed in range(200)]
    # By quartiles, as the rare low clip is bias, which the error bars leave out.
    spreads = stats.iqr([f.covariance_ for f in fits], axis=0, scale="normal")
    ratios = spreads / np.median([f.covariance_std_ for f in fits], axis=0)
    assert 0.6 < np.median(ratios) < 1.7
    assert 0.4 < ratios.min() <= ratios.max() < 2.5
    fitted, scales = fits[0], np.sqrt(np.diag(fits[0].covariance_))
    assert np.median([np.abs(f.correlation_ - np.corrcoef(X.T)).max() for f in fits]) < 0.05
    np.testing.assert_allclose(fitted.covariance_, fitted.correlation_ * np.outer(scales, scales))
    assert fitted.mahalanobis(X).mean() == pytest.approx(4, rel=0.2)


@pytest.mark.usually
def test_a_noisy_covariance_is_positive_and_says_so():
    X = np.random.default_rng(0).normal(size=(400, 3)).repeat(10, axis=1)
    with pytest.warns(UtilityWarning):
        fitted = PrivateCovariance(bounds=(-3, 3), random_state=0).fit(X)
    varies = np.diag(fitted.covariance_) > 0  # So much noise can hide a column altogether.
    assert varies.all() or "COLUMN_SCALE_NOT_FOUND" in {
        x.code.upper() for x in fitted._fit.shortfalls
    }
    others = (PrivateCovariance(bounds=(-3, 3)).fit(X) for _ in range(15))
    assert np.median([(np.diag(each.covariance_) > 0).sum() for each in others]) > 25
    for matrix in fitted.covariance_, fitted.correlation_, fitted.precision_:
        # In each column's own units, or rounding would decide the sign.
        block = matrix[varies][:, varies]
        scales = np.sqrt(np.diag(block))
        assert np.linalg.eigvalsh(block / np.outer(scales, scales))[0] > 0


def test_from_covariance_costs_nothing(skewed):
    accountant, frame = BudgetAccountant(1, 1e-6), pd.DataFrame(skewed, columns=list("abcdefghi"))
    covariance = PrivateCovariance(accountant=accountant).fit(frame)
    pca = PrivatePCA.from_covariance(covariance, 3, standardize=True, whiten=True)
    assert (pca.privacy_, len(accountant)) == (covariance.privacy_, 1)
    fits = [
        PrivatePCA.from_covariance(PrivateCovariance().fit(frame), 3, standardize=True, whiten=True)
        for _ in range(7)
    ]
    assert np.median([lost(each.components_, np.corrcoef(skewed.T)) for each in fits]) < 0.01
    assert np.median([np.abs(each.transform(frame).std(axis=0) - 1).max() for each in fits]) < 0.1
    exact = PrivateCovariance(math.inf, assume_centered=True).fit(skewed)
    direct = PrivatePCA(0.9, eps=math.inf, center=False).fit(skewed)
    close(PrivatePCA.from_covariance(exact, 0.9).components_, direct.components_)
    with pytest.raises(ValueError, match="must be a fitted PrivateCovariance"):
        PrivatePCA.from_covariance(pca)


@pytest.mark.usually
def test_tight_and_loose_bounds_and_flags(X):
    frame = pd.DataFrame({"a": X[:, 0], "flag": X[:, 1] > 2, "b": X[:, 2]})
    pca = PrivatePCA(bounds={"b": (-3, 3), "a": (-1, 1)}, standardize=True, random_state=0).fit(
        frame
    )
    np.testing.assert_allclose(
        pca.scale_, frame.assign(a=frame.a.clip(-1, 1)).std(ddof=0), rtol=0.1
    )
    loose = PrivatePCA(bounds=(-1e5, 1e5), standardize=True, random_state=0).fit(X)
    np.testing.assert_allclose(loose.scale_, X.std(axis=0), rtol=0.1)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("bounds", {"z": (0, 1)}),
        ("bounds", {0: (1, 0)}),
        ("bounds", {0: 1}),
        ("bounds", (0, np.nan)),
        ("standardize", "yes"),
        ("center", [0]),
        ("n_components", 9),
        ("svd_solver", "fast"),
    ],
)
def test_bad_parameters_are_named(name, value, X):
    with pytest.raises(ValueError, match=f"^{name} "):
        PrivatePCA(**{name: value}).fit(X)


def test_a_seed_that_came_with_code_for_pca_warns(X, recwarn):
    PrivatePCA(eps=math.inf, random_state=0).fit(X)
    assert not recwarn
    with pytest.warns(PrivacyWarning, match="seed"):
        PrivatePCA(2, svd_solver="randomized", random_state=0).fit(X)


@pytest.mark.usually
def test_error_estimates():
    X, _ = make_spiked(5000, 10, random_state=0)
    exact, fits = PCA(2).fit(X), [PrivatePCA(2, random_state=s).fit(X) for s in range(100)]
    true = np.mean([sin_theta(pca.components_, exact.components_) for pca in fits])
    assert 0.7 < np.mean([pca.subspace_error() for pca in fits]) / true < 1.4
    scores = [
        (f.explained_variance_ - exact.explained_variance_) / f.explained_variance_std_
        for f in fits
    ]
    assert 0.6 < np.std(scores) < 1.7


def test_search_and_displays(X):
    grid = {"n_components": [0, 3], "standardize": [False]}
    search = PrivateGridSearch(PrivatePCA(), grid, eps=3, random_state=0).fit(X)
    assert search.best_params_["n_components"] == 3
    drawn = ScreeDisplay.from_estimator(search).line_.get_ydata().astype(float)
    np.testing.assert_array_equal(drawn, search.best_estimator_.explained_variance_)
    assert LoadingsDisplay.from_estimator(search).image_.get_array().shape == (4, 3)
