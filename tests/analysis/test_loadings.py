import math

import numpy as np
import pytest
from statsmodels.multivariate.factor_rotation import rotate_factors

from skdppca import PrivatePCA
from skdppca._analysis import error_bars, loadings
from skdppca._analysis.rotation import rotation_matrix
from tests.support.tables import questionnaire


def matched(theirs, ours):
    """Their columns in our order, and with our signs."""
    theirs = theirs[:, np.abs(ours.T @ theirs).argmax(axis=1)]
    return theirs * np.sign((theirs * ours).sum(axis=0))


@pytest.fixture
def exact(rng):
    return PrivatePCA(3, eps=math.inf, standardize=True).fit(questionnaire(1000, rng))


@pytest.mark.parametrize("normalize", [False, True])
def test_varimax_against_statsmodels(exact, normalize):
    plain, ours = exact.scaled_loadings(), exact.scaled_loadings("varimax", normalize=normalize)
    lengths = np.linalg.norm(plain, axis=1, keepdims=True) ** normalize
    theirs = rotate_factors(plain / lengths, "varimax")[0] * lengths
    np.testing.assert_allclose(ours, matched(theirs, ours), atol=1e-4)


@pytest.mark.parametrize("normalize", [False, True])
def test_promax_against_factor_analyzer(exact, normalize):
    rotator = pytest.importorskip("factor_analyzer").Rotator("promax", normalize, tol=1e-13)
    ours = exact.scaled_loadings("promax", normalize=normalize)
    theirs = rotator.fit_transform(exact.scaled_loadings())
    np.testing.assert_allclose(ours, matched(theirs, ours), atol=1e-5)


def test_promax_finds_correlated_factors_of_variance_one(exact):
    plain, pattern = exact.scaled_loadings(), exact.scaled_loadings("promax")
    back = np.linalg.lstsq(pattern, plain)[0]
    correlations = back @ back.T
    np.testing.assert_allclose(np.diag(correlations), 1)
    assert 0.08 < correlations[np.triu_indices(3, 1)].mean() < 0.28  # the factors' is 0.2
    stray = np.sort(np.abs(pattern), axis=1)[:, :2].mean()
    assert stray < np.sort(np.abs(exact.scaled_loadings("varimax")), axis=1)[:, :2].mean()


@pytest.mark.parametrize("rotation", ["varimax", "promax"])
def test_rotations_of_awkward_fits(rotation, rng):
    X = np.column_stack([questionnaire(500, rng), np.ones(500)])
    with_constant, without = (
        PrivatePCA(3, eps=math.inf).fit(each).scaled_loadings(rotation, normalize=True)
        for each in (X, X[:, :-1])
    )
    assert np.abs(with_constant[-1]).max() < 1e-9
    np.testing.assert_allclose(with_constant[:-1], without, atol=0.05)
    one = PrivatePCA(1, eps=math.inf).fit(X * 1e100)
    np.testing.assert_allclose(one.scaled_loadings(rotation), one.scaled_loadings())
    for table, k in (X[:, [0, 0, -1]], 3), (X, 0), (np.ones((9, 3)), 2):
        assert np.isfinite(PrivatePCA(k, eps=math.inf).fit(table).scaled_loadings(rotation)).all()


@pytest.mark.usually
def test_intervals_cover_the_loadings_with_no_privacy(rng):
    X = questionnaire(4000, rng)
    exact, errors = PrivatePCA(3, eps=math.inf, standardize=True).fit(X), []
    for _ in range(25):
        subspace = PrivatePCA(3, standardize=True).fit(X)._subspace()
        plain, (low, high) = loadings.scaled(subspace), loadings.intervals(subspace)
        truth = exact.scaled_loadings() * np.sign((exact.scaled_loadings() * plain).sum(axis=0))
        turn = rotation_matrix(plain, "varimax", normalize=False)
        stds = np.sqrt(
            loadings.errors_in_span(subspace, error_bars.turns(subspace), 3) ** 2 @ turn**2
        )
        rotated = plain @ turn - matched(exact.scaled_loadings("varimax"), plain @ turn)
        errors.append([(2 * truth - low - high) / (high - low), rotated / (loadings.Z * stds)])
    errors = np.abs(errors)
    assert ((errors < 1).mean(axis=(0, 2, 3)) > 0.9).all()
    assert ((errors < 0.4).mean(axis=(0, 2, 3)) < 0.85).all()  # They are not needlessly wide.
