import math

import numpy as np
import pytest
from scipy import stats
from sklearn.pipeline import make_pipeline

from skdppca import (
    BudgetAccountant,
    BudgetExceededError,
    PrivacyWarning,
    PrivateGridSearch,
    privacy_spent,
)
from skdppca.baselines import (
    AnalyzeGaussPCA,
    ExponentialPCA,
    GeodesicDescentPCA,
    InputPerturbationPCA,
    SpikedCovariancePCA,
)
from skdppca.datasets import make_spiked
from skdppca.metrics import sin_theta
from skdppca.privacy import Randomness, mu_from_pure
from skdppca.privacy._samplers.bingham import draw_bingham
from tests.support.estimators import SPIKED, configured, each
from tests.support.oracles import has_unit_scale
from tests.support.tap import tapped

PUBLIC = {"center": False, "scree": None}
ALL = [
    AnalyzeGaussPCA(),
    InputPerturbationPCA(),
    ExponentialPCA(),
    GeodesicDescentPCA(),
    SpikedCovariancePCA(eigenvalues=(10, 1)),
]


@pytest.mark.usually
@each(ALL)
def test_accuracy(estimator):
    X, truth = make_spiked(20_000, 8, random_state=0)
    fits = [
        configured(estimator, eps=8, n_components=2, random_state=seed).fit(X + 100)
        for seed in range(9)
    ]
    limit = 0.4 if isinstance(estimator, InputPerturbationPCA) else 0.1
    assert np.median([sin_theta(each.components_, truth) for each in fits]) < limit
    fitted = fits[0]
    np.testing.assert_allclose(fitted.components_ @ fitted.components_.T, np.eye(2), atol=1e-12)
    assert fitted.explained_variance_.sum() == pytest.approx(15, rel=0.1)
    X, truth = make_spiked(60_000, 8, random_state=0)
    assert sin_theta(fitted.set_params(eps=math.inf).fit(X).components_, truth) < 0.03


@each(ALL)
@pytest.mark.parametrize("k", [0, 1, 4])
def test_any_rank_with_wild_rows(estimator, k, X):
    X[:2] = [[1e308], [-1e308]]
    scores = configured(estimator, n_components=k).fit_transform(X)
    assert scores.shape == (5000, k)
    assert np.isfinite(scores).all()


def test_exponential_mechanism_has_its_law_by_quadrature():
    X = np.array([[1.0, 0]] * 6 + [[0.3, 0.4]] * 4) * 2
    pca = ExponentialPCA(1.5, 0, n_components=1, row_norm=2, **PUBLIC)
    draws = np.array([pca.set_params(random_state=s).fit(X).components_[0] for s in range(50)])
    # The rest come straight from the noise layer, on the statistic and budget of those fits.
    with tapped() as calls:
        pca.fit(X)
    draws = np.vstack([draws, [calls[0].again(calls[0].value) for _ in range(20_000)]])
    grid = np.linspace(-math.pi / 2, math.pi / 2, 4001)
    utility = ((X / 2 @ [np.cos(grid), np.sin(grid)]) ** 2).sum(axis=0)

    def p_value(eps):
        cdf = np.cumsum(np.exp(eps / 2 * utility))
        angles = np.arctan(draws[:, 1] / draws[:, 0])
        return stats.kstest(angles, lambda angle: np.interp(angle, grid, cdf / cdf[-1])).pvalue

    assert p_value(1.5) > 1e-5 > max(p_value(1.5 * 0.8), p_value(1.5 * 1.2))


def test_bingham_draws_match_uniform_rejection():
    rng, randomness = np.random.default_rng(0), Randomness(0, "test")
    rotation = stats.special_ortho_group.rvs(5, random_state=np.random.default_rng(0))
    matrix = rotation.T * [6, 4, 1, 0, -3] @ rotation
    uniform = stats.uniform_direction(5).rvs(200_000, random_state=rng)
    oracle = uniform[
        np.log(rng.random(len(uniform))) < (uniform @ matrix * uniform).sum(axis=1) - 6
    ]
    ours = np.array([draw_bingham(matrix, randomness) for _ in range(4000)])
    for axis in rotation:
        assert stats.ks_2samp(ours @ axis, oracle @ axis).pvalue > 1e-6


def test_pure_privacy(X):
    def pure(eps, k):
        return ExponentialPCA(eps, 0, n_components=k, row_norm=5, **PUBLIC)

    accountant = BudgetAccountant(8, 1e-6)
    report = pure(1.5, 3).set_params(accountant=accountant).fit(X).privacy_
    assert (report.eps, report.delta) == (1.5, 0)
    assert report.mu == accountant.spent().mu == pytest.approx(math.sqrt(3) * mu_from_pure(0.5))
    assert 4 <= report.releases[0].noise_scale < 4.000001
    both = privacy_spent(make_pipeline(pure(1.5, 3), pure(0.5, 2)).fit(X))
    assert (both.eps, both.delta) == (2, 0)
    for private in {"center": True}, {"row_norm": "auto"}, {"scree": "adaptive"}:
        with pytest.raises(ValueError, match="delta must be above 0 unless"):
            pure(1, 2).set_params(**private).fit(X)


def test_input_perturbation_noises_every_chunk_and_removes_the_bias():
    X = np.zeros((12_000, 50))
    pca = InputPerturbationPCA(row_norm=3, random_state=0, **PUBLIC).fit(X)
    *other_chunks, release = pca.privacy_.releases
    assert [each.mu for each in other_chunks] == [0]
    assert (release.sensitivity, release.mu) == pytest.approx((6, pca.privacy_.mu))
    entries = pca.scatter_ / (release.noise_scale**2 / math.sqrt(len(X)))
    assert has_unit_scale(entries[np.triu_indices(50, 1)])
    assert abs(np.diag(entries).mean()) < 1


def test_the_spiked_method_claims_no_guarantee(X):
    with pytest.warns(PrivacyWarning, match="no worst-case"):
        fitted = configured(SPIKED, n_components=2).fit(X)
    assert privacy_spent(fitted).eps == math.inf
    assert "no worst-case guarantee" in str(fitted.privacy_)
    (release,) = (each for each in fitted.privacy_.releases if each.name == "directions")
    assert release.sensitivity == pytest.approx(
        4 * (7 / 36) * (4 * (2 + math.log(5000))) ** 0.5 / 5000
    )
    with pytest.raises(BudgetExceededError):
        configured(SPIKED, accountant=BudgetAccountant(5, 1e-6)).fit(X)
    with pytest.raises(ValueError, match="worst-case guarantee"):
        PrivateGridSearch(SPIKED, {"n_components": [1, 2]}).fit(X)


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (AnalyzeGaussPCA(row_norm=np.inf), "row_norm"),
        (AnalyzeGaussPCA(delta=0), "delta"),
        (ExponentialPCA(n_components=0.9), "n_components"),
        (GeodesicDescentPCA(n_components="mle"), "n_components"),
        (GeodesicDescentPCA(n_steps=0), "n_steps"),
        (SpikedCovariancePCA(), "eigenvalues"),
        (SpikedCovariancePCA(eigenvalues=(1, 2)), "eigenvalues"),
    ],
)
def test_bad_parameters_are_named(estimator, name, X):
    with pytest.raises(ValueError, match=f"^{name} must be"):
        estimator.fit(X)
