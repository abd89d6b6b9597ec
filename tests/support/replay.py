"""Fitting a neighbour with the releases of another fit."""

import warnings
from collections import namedtuple

import numpy as np

from skdppca import GDPPCA, PrivatePCA, PrivateScree, PrivateStandardScaler
from skdppca.baselines import GeodesicDescentPCA
from tests.support.estimators import assert_same_fit, configured
from tests.support.tap import movement, tapped

VARIANTS = [
    PrivatePCA(1, center=False, bounds={0: (-9, 9), 2: (-1e4, 1e4)}),
    GDPPCA(g=lambda s: s / s.mean(), radius=2.0, block_size=7),
    GDPPCA(g=np.tanh, n_components=2, center=False),
    GDPPCA(g="wins", statistic="spatial_sign", n_components=1),
    GDPPCA(n_rounds=2, block_size=5),
    GeodesicDescentPCA(n_components=2, n_steps=3),
    PrivateScree(method="clipped", clip=30, n_components=2),
    PrivateScree(method="huber", tau=30, eta0=0.5, directions=[[0.6, 0.8, 0, 0]]),
    PrivateScree(method="pmwm", bounds=(-5, 100), directions="identity"),
    PrivateScree(method="pmwm", split_mode=True),
    PrivateStandardScaler(bounds=(-10, 10)),
    PrivateStandardScaler(with_std=False),
]
Run = namedtuple("Run", "fitted calls messages")


def fit_and_listen(estimator, X, replay=None, **given):
    with tapped(replay) as calls, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fitted = configured(estimator, eps=3.0).fit(X, **given)
    return Run(fitted, calls, [str(warning.message) for warning in caught])


def assert_neighbours(run, replayed):
    """Given the same releases, a neighbour gives the same fit, and statistics within bounds."""
    assert_same_fit(run.fitted, replayed.fitted)
    assert (run.fitted.privacy_, run.messages) == (replayed.fitted.privacy_, replayed.messages)
    for call, twin in zip(run.calls, replayed.calls, strict=True):
        assert call.sensitivity == twin.sensitivity
        assert movement(call, twin) <= 1, call.name
