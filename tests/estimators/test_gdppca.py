import math

import numpy as np
import pytest
from scipy import stats

from skdppca import GDPPCA, UtilityWarning
from skdppca.datasets import make_spiked
from skdppca.metrics import sin_theta
from tests.support.estimators import assert_same_fit
from tests.support.rates import UNCOVERED


@pytest.mark.usually
@pytest.mark.parametrize("move", [(1, 0), (1e-9, 0), (1e9, 0), (1, 1e6)])
def test_default_accuracy(move):
    (scale, shift), errors = move, []
    for seed in range(50):
        X, _ = make_spiked(5000, 10, random_state=seed)
        pca = GDPPCA(n_components=2, random_state=seed).fit(X * scale + shift)
        centre = np.linalg.norm(pca.mean_ - shift) / scale / math.sqrt(23)
        errors.append([centre, *np.abs(pca.explained_variance_ / scale**2 / [10, 5] - 1)])
    assert (np.median(errors, axis=0) < 0.06).all()


@pytest.mark.usually
@pytest.mark.parametrize("model", [{}, {"distribution": "t"}, {"contamination": 0.05}])
@pytest.mark.parametrize("g", ["sph", "wins"])
def test_directions_are_robust(model, g):
    errors = []
    for seed in range(45 if "contamination" in model else 21):
        X, truth = make_spiked(4000, 10, random_state=seed, **model)
        errors.append(sin_theta(GDPPCA(g=g, n_components=2).fit(X).components_, truth))
    assert np.median(errors) < 0.15


@pytest.mark.parametrize(
    ("g", "xi"), [("sph", np.ones_like), ("wins", lambda s: np.minimum(s, 2)), (np.tanh, np.tanh)]
)
def test_spatial_signs_match_their_definition(g, xi, X):
    settings = {"g": g, "radius": 2, "statistic": "spatial_sign", "center": np.ones(4)}
    lengths = np.linalg.norm(X - 1, axis=1, keepdims=True)
    signs = (X - 1) / lengths * xi(lengths)
    exact = GDPPCA(math.inf, **settings).fit(X)
    np.testing.assert_allclose(exact.scatter_, signs.T @ signs / len(X), atol=1e-5)
    (release,) = GDPPCA(scree=None, **settings).fit(X).privacy_.releases
    assert release.sensitivity == pytest.approx(math.sqrt(2) * exact.radius_**2 / len(X))


@pytest.mark.usually
def test_spatial_signs_beat_kendall_and_fall_back_to_it():
    losses = []
    for seed in range(10):
        X, truth = make_spiked(2000, 25, contamination=0.05, random_state=seed)
        pca = GDPPCA(0.5, 1e-5, n_components=2, statistic="spatial_sign", random_state=seed).fit(X)
        losses.append(sin_theta(pca.components_, truth))
    assert (pca.statistic_, np.mean(losses) < 0.36) == ("spatial_sign", True)
    with pytest.warns(UtilityWarning):
        pca.fit(X[:800] + 1e12)
    (release,) = (each for each in pca.privacy_.releases if each.name == "directions")
    assert (pca.statistic_, release.sensitivity) == (
        "kendall",
        pytest.approx(8**0.5 / 800, rel=1e-4),
    )


@pytest.mark.usually
def test_rounds_reach_directions_far_below_the_first():
    rotation = stats.special_ortho_group.rvs(10, random_state=np.random.default_rng(0))
    X = np.random.default_rng(0).normal(size=(5000, 10)) * 3.0 ** -np.arange(10) @ rotation

    def true_and_stated_error(rounds):
        fits = [GDPPCA(n_components=5, n_rounds=rounds).fit(X) for _ in range(7)]
        errors = [(sin_theta(f.components_, rotation[:5]), f.subspace_error()) for f in fits]
        return np.median(errors, axis=0)

    assert (true_and_stated_error(1) > [0.5, 0.15]).all()
    assert (true_and_stated_error(3) < 0.15).all()
    with pytest.raises(ValueError, match="n_rounds must be 1 unless"):
        GDPPCA(n_components=5, n_rounds=3, statistic="spatial_sign").fit(X)


def test_many_rounds_on_a_rank_deficient_table(X):
    basis = stats.special_ortho_group.rvs(10, random_state=np.random.default_rng(0))[:4]
    pca = GDPPCA(math.inf, n_rounds=8, random_state=0).fit(X @ basis)
    assert sin_theta(pca.components_[:2], basis[:2]) < 0.05


@pytest.mark.usually
@pytest.mark.parametrize("statistic", ["kendall", "spatial_sign"])
def test_error_bars_are_honest(statistic):
    estimated, true, covered = [], [], []
    for seed in range(160):
        X, _ = make_spiked(3000, 10, random_state=seed)
        pca = GDPPCA(n_components=2, statistic=statistic, random_state=seed).fit(X)
        noiseless = GDPPCA(math.inf, n_components=2, statistic=statistic).fit(X)
        estimated.append(pca.subspace_error())
        true.append(sin_theta(pca.components_, noiseless.components_))
        errors = pca.explained_variance_ - pca.transform(X).var(axis=0)
        covered.append(abs(errors) < 2 * pca.explained_variance_std_)
    assert 0.8 < np.mean(estimated) / np.mean(true) < 1.2
    assert np.mean(covered, axis=0).min() >= 0.8
    assert np.mean(covered) > 1 - UNCOVERED
    assert noiseless.subspace_error() == 0


def test_the_papers_estimator_spends_everything_on_directions(X):
    pca = GDPPCA(g="wins", radius=3, center=False, scree=None).fit(X)
    (release,) = pca.privacy_.releases
    assert (release.name, pca.radius_) == ("directions", 3)
    assert release.mu == pytest.approx(pca.privacy_.mu)
    assert release.sensitivity == pytest.approx(2 * math.sqrt(2) * 9 / len(X), rel=1e-4)
    assert not pca.mean_.any()


def test_without_scree_variances_are_an_error_that_says_so(X):
    pca = GDPPCA().fit(X).set_params(scree=None).fit(X)
    assert not hasattr(pca, "explained_variance_")
    for use in (
        lambda: pca.explained_variance_ratio_,
        lambda: pca.score(X),
        pca.get_covariance,
        lambda: GDPPCA(scree=None, whiten=True).fit(X),
        lambda: GDPPCA(scree=None, n_components=0.9).fit(X),
    ):
        with pytest.raises(ValueError, match="scree=None"):
            use()


def test_budget_split_and_public_centre(X):
    split, centre = {"center": 0.2, "directions": 0.6, "scree": 0.2}, np.ones(4)
    pca = GDPPCA(center=centre, budget_split=split).fit(X)
    shares = {r.name: (r.mu / pca.privacy_.mu) ** 2 for r in pca.privacy_.releases}
    assert shares["directions"] == pytest.approx(0.75)
    np.testing.assert_array_equal(pca.mean_, centre)
    assert not np.shares_memory(pca.mean_, centre)


@pytest.mark.usually
def test_rank_is_chosen_from_noisy_variances():
    X, _ = make_spiked(5000, 20, random_state=0)
    ranks = [GDPPCA(n_components="mle", random_state=s).fit(X).n_components_ for s in range(9)]
    assert np.median(ranks) == 2
    assert GDPPCA(n_components=0.38, random_state=0).fit(X).n_components_ == 2


@pytest.mark.usually
@pytest.mark.parametrize("eps", [1.0, math.inf])
def test_mle_with_tied_eigenvalues(eps):
    tied = np.tile(np.vstack([np.eye(5), -np.eye(5)]), (200, 1))
    pca = GDPPCA(eps, n_components="mle", random_state=0).fit(tied)
    assert pca.transform(tied).shape == (2000, pca.n_components_)
    assert 0 <= pca.n_components_ < 5


@pytest.mark.usually
def test_the_model_is_one_gaussian(X):
    pca = GDPPCA(n_components=2, whiten=True, random_state=0).fit(X)
    covariance = pca.get_covariance()
    np.testing.assert_allclose(covariance @ pca.get_precision(), np.eye(4), atol=1e-10)
    expected = stats.multivariate_normal(pca.mean_, covariance).logpdf(X)
    np.testing.assert_allclose(pca.score_samples(X), expected)
    np.testing.assert_allclose(pca.transform(X).std(axis=0), 1, atol=0.1)
    assert pca.explained_variance_ratio_.sum() == pytest.approx(13 / 14.25, abs=0.02)


def test_numpy_scalars_act_as_python_numbers(X):
    narrow = GDPPCA(np.float16(1), block_size=np.uint8(32), random_state=np.int8(0)).fit(X)
    assert_same_fit(narrow, GDPPCA(1.0, block_size=32, random_state=0).fit(X))
    assert type(narrow.block_size) is np.uint8


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("g", "huber"),
        ("g", "identity"),
        ("radius", np.inf),
        ("radius", 0),
        ("statistic", "tau"),
        ("block_size", 1),
        ("n_rounds", 0),
        ("center", [0, 0]),
        ("center", [np.nan] * 4),
        ("center", "auto"),
        ("scree", "exact"),
        ("n_components", 5),
        ("n_components", 1.5),
        ("n_components", -1),
        ("whiten", "yes"),
        ("budget_split", {"directions": 1}),
        ("budget_split", {"center": 1, "directions": 1, "scree": 1}),
        ("n_jobs", 0),
        ("svd_solver", "fast"),
        ("delta", 0),
    ],
)
def test_bad_parameters_are_named(name, value, X):
    with pytest.raises(ValueError, match=f"^{name}"):
        GDPPCA(**{name: value}).fit(X)
