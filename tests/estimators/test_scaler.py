import math

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from skdppca import PrivateStandardScaler, UtilityWarning
from tests.support.rates import (
    NEEDLESS_WARNINGS,
    SILENTLY_WRONG,
    assert_holds_for,
    assert_rate_at_most,
    assert_right_or_warned,
    is_off,
)


def real_kinds(rng, n=20_000):
    return pd.DataFrame(
        {
            "zero-inflated": rng.exponential(500, n) * (rng.random(n) < 0.1),
            "binary": rng.random(n) < 0.2,
            "heavy": rng.lognormal(0, 0.7, n),
            "far": rng.normal(1.7e9, 30, n),
            "tiny": rng.normal(-1e-5, 1e-7, n),
            "mostly 40": np.where(rng.random(n) < 0.7, 40, rng.integers(1, 99, n)),
        }
    ).astype(float)


@pytest.fixture(scope="module")
def frame():
    return real_kinds(np.random.default_rng(0))


def test_real_kinds_of_column_are_scaled_and_draw_no_warning(rng):
    def is_wrong(scaler, X):
        shifted = (np.abs(scaler.mean_ - X.mean()) > 0.1 * X.std()).any()
        return shifted or is_off(scaler.var_, X.var())

    tables = (real_kinds(rng) for _ in range(150))
    assert_holds_for(tables, PrivateStandardScaler(), is_wrong, quietly=True)


@pytest.mark.usually
def test_a_column_without_a_scale_is_named(frame):
    with pytest.warns(UtilityWarning, match=r"\['same'\]"):
        scaler = PrivateStandardScaler(random_state=0).fit(frame.assign(same=-7.25))
    assert (scaler.mean_[-1], scaler.scale_[-1]) == (-7.25, 1)


@pytest.mark.usually
def test_wide_sparse_table():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 60)) * (rng.random((5000, 60)) < 0.25) * np.logspace(0, 5, 60)
    scales = [PrivateStandardScaler(0.7, random_state=seed).fit(X).scale_ for seed in range(31)]
    assert np.median(np.abs(scales / X.std(axis=0) - 1)) < 0.12


@pytest.mark.parametrize("with_mean", [False, True])
@pytest.mark.parametrize("with_std", [False, True])
def test_non_private_mode_is_standard_scaler(with_mean, with_std, frame):
    X = frame.assign(same=0.1).to_numpy()
    ours = PrivateStandardScaler(math.inf, with_mean=with_mean, with_std=with_std).fit(X)
    theirs = StandardScaler(with_mean=with_mean, with_std=with_std).fit(X)
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X), rtol=1e-6, atol=1e-4)
    np.testing.assert_allclose(ours.inverse_transform(ours.transform(X)), X, atol=1e-9)
    assert (ours.mean_ is None, ours.scale_ is None) == (
        theirs.mean_ is None,
        theirs.scale_ is None,
    )


def test_noise_depends_on_the_width_of_the_bounds_alone(X):
    X = 30 + 3 * X
    above = PrivateStandardScaler(bounds=(0, 100), random_state=0).fit(X)
    below = PrivateStandardScaler(bounds=([-100] * 4, 0), random_state=0).fit(X - 100)
    np.testing.assert_allclose(above.mean_, below.mean_ + 100, atol=1e-4)
    np.testing.assert_allclose(above.var_, below.var_, atol=1e-4)
    assert above.privacy_ == below.privacy_
    np.testing.assert_allclose(above.mean_, 30, atol=1.5)
    assert above.scale_[0] == pytest.approx(9, rel=0.2)


def test_sparse_stays_sparse_without_centring(X):
    table = sparse.csr_array(X * (X > 1))
    scaler = PrivateStandardScaler(with_mean=False, random_state=0)
    scaled = scaler.fit_transform(table)
    assert (scaled.nnz, type(scaled)) == (table.nnz, sparse.csr_array)
    np.testing.assert_allclose(scaler.inverse_transform(scaled).toarray(), table.toarray())


@pytest.mark.parametrize(
    "bounds", [(0, np.inf), (1, 1), ([0, 0], [1, 1]), 5, "auto", (-1e308, 1e308)]
)
def test_bad_bounds(bounds, X):
    with pytest.raises(ValueError, match=r"^bounds must be"):
        PrivateStandardScaler(bounds=bounds).fit(X)


@pytest.mark.parametrize("share", [0.01, 0.004])
def test_a_rare_flag_is_right_or_warned_of(share, rng):
    X = np.column_stack([np.arange(20_000) < share * 20_000, rng.normal(size=(20_000, 4))])
    fits, exact = (PrivateStandardScaler().fit(X) for _ in range(80)), X[:, 0]
    assert_right_or_warned(fits, lambda x: is_off([x.mean_[0], x.var_[0]], [share, exact.var()]))


def test_a_rare_flag_with_no_round_value_is_not_magnified(rng):
    def deviation():
        X = rng.normal(size=(1000, 8))
        X[:, ::2] = (rng.random((1000, 4)) < 0.05) * math.pi - 1 / 3
        return PrivateStandardScaler().fit_transform(X).std()

    assert_rate_at_most((deviation() > 100 for _ in range(60)), SILENTLY_WRONG)


def test_a_tail_that_is_too_long_is_named_and_no_other(rng):
    needless, silent = [], []
    for _ in range(150):
        X = pd.DataFrame(rng.lognormal(0, [0.5, 2.3], (50_000, 2)), columns=["a", "b"])
        fit = PrivateStandardScaler().fit(X)
        text = " ".join(each.text for each in fit._fit.shortfalls)
        needless.append("'a'" in text)
        silent.append(is_off(fit.var_[1], X["b"].var()) and "'b'" not in text)
    assert_rate_at_most(needless, NEEDLESS_WARNINGS)
    assert_rate_at_most(silent, SILENTLY_WRONG)


def test_mild_tails_within_the_limits_draw_no_warning(rng):
    tables = (rng.standard_t(20, (2500, 20)) for _ in range(80))
    assert_holds_for(
        tables, PrivateStandardScaler(), lambda x, X: is_off(x.var_, X.var(axis=0)), quietly=True
    )


def test_the_clip_of_whole_rows_leaves_the_scales_unbiased(rng):
    def bias():
        X = rng.normal(size=(2500, 1)) + rng.normal(size=(2500, 20))
        return np.log(PrivateStandardScaler().fit(X).scale_ / X.std(axis=0)).mean()

    assert abs(np.mean([bias() for _ in range(200)])) < 0.008
