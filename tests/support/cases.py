"""Small fits that, between them, make every kind of release."""

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline

from skdppca import (
    GDPPCA,
    Evaluation,
    PrivateCovariance,
    PrivateGridSearch,
    PrivateGroupMeans,
    PrivateImputer,
    PrivateKMeans,
    PrivateLinearRegression,
    PrivateLogisticRegression,
    PrivateOneHotEncoder,
    PrivatePCA,
    PrivateQuantileTransformer,
    PrivateScoreHistogram,
    PrivateScree,
    PrivateStandardScaler,
)
from skdppca.baselines import (
    AnalyzeGaussPCA,
    ExponentialPCA,
    GeodesicDescentPCA,
    InputPerturbationPCA,
)

N = 240
SAMPLED = 10_000  # With one more, the sample has person 0 or person 1.
PUBLIC = {"directions": "identity", "center": False}


def table(d=2, *, n=N, shift=0.0, scale=1.0, gaps=False, **given):
    X = np.random.default_rng(0).normal(size=(n, d)) * np.linspace(2, 1, d) * scale + shift
    if gaps:
        X[::3, :2] = X[::7, 0] = np.nan
    return {"X": X, **given}


def nearly_collinear(d):
    """The target is a small difference between columns, so the ridge matters."""
    X = table(d)["X"]
    return {"X": X[:, :1] + 0.045 * X * (np.arange(d) > 0), "y": X[:, 1].copy()}


def with_levels(d):
    given = table(d)
    given["X"][:, -1] = np.arange(N) % 3
    return given


# Person 0 has one row, and the others eight. Without a cap of several rows, no weight could move.
WEIGHTS, PERSONS = np.resize([1.0, 0.9], N), np.r_[0, 1 + np.arange(N - 1) // 8]
CASES = {
    "GDPPCA": (GDPPCA(), table()),
    "GDPPCA, far": (GDPPCA(n_components=1, block_size=8), table(shift=1e5)),
    "GDPPCA, tied": (GDPPCA(scree=None), table(scale=np.arange(N)[:, None] % 20 == 1)),
    "GDPPCA, mixed units": (GDPPCA(scree=None), table(4, n=1000, scale=[1, 1e-4, 1e-4, 1e-4])),
    "GDPPCA, wins": (GDPPCA(g="wins", statistic="spatial_sign", center=False), table()),
    "GDPPCA, spatial signs": (GDPPCA(statistic="spatial_sign", scree=None), table()),
    "GDPPCA, rounds": (GDPPCA(n_rounds=2, center=False, scree=None), table()),
    "GDPPCA, weights": (GDPPCA(center=False, scree=None), table(weights=WEIGHTS)),
    "GDPPCA, weights, noisy": (GDPPCA(center=False, scree=None), table(24, weights=WEIGHTS)),
    "GDPPCA, persons": (GDPPCA(center=False, scree=None), table(persons=PERSONS)),
    "clipped": (PrivateScree(method="clipped", **PUBLIC), table()),
    # From a start far above the rows, a step is clipped on both sides. Each pair votes alone.
    "huber": (PrivateScree(method="huber", n_steps=1, mu0=1e6, n_blocks=N, **PUBLIC), table()),
    "pmwm": (PrivateScree(method="pmwm", **PUBLIC), table()),
    "pmwm, split": (
        PrivateScree(method="pmwm", split_mode=True, bounds=(0, 99), **PUBLIC),
        table(),
    ),
    "PrivatePCA": (PrivatePCA(1), table()),
    "PrivatePCA, bounds": (PrivatePCA(standardize=True, bounds=(-6, 6)), table()),
    "PrivatePCA, levels": (PrivatePCA(standardize=True, categories={2: [0, 1, 2]}), with_levels(3)),
    "PrivatePCA, wide": (PrivatePCA(1), table(100)),
    "PrivatePCA, wide, standardized": (PrivatePCA(1, standardize=True), table(160)),
    "PrivatePCA, wide, gaps": (PrivatePCA(1), table(100, gaps=True)),
    "PrivatePCA, very wide": (PrivatePCA(1, standardize=True), table(800)),
    "PrivatePCA, public rows": (PrivatePCA(public_rows=table()["X"][:50].copy()), table()),
    "PrivatePCA, flags": (PrivatePCA(), {"X": table()["X"] > 0.3}),
    "PrivatePCA, far": (PrivatePCA(), table(shift=1e8)),
    "PrivatePCA, sampled": (PrivatePCA(), table(4, n=SAMPLED + 1)),
    "PrivateCovariance, gaps": (PrivateCovariance(), table(gaps=True)),
    "PrivateStandardScaler": (PrivateStandardScaler(), table(3)),
    "PrivateStandardScaler, sampled": (PrivateStandardScaler(), table(4, n=SAMPLED + 1)),
    "PrivateImputer": (PrivateImputer(), table(gaps=True)),
    "PrivateQuantileTransformer": (PrivateQuantileTransformer(), table(gaps=True)),
    "quantiles, ties": (PrivateQuantileTransformer(), {"X": table()["X"].clip(0.1234567)}),
    "PrivateOneHotEncoder": (PrivateOneHotEncoder(), with_levels(1)),
    "histogram": (PrivateScoreHistogram(bins=2, groups=[0, 1]), table(y=np.arange(N) % 2)),
    "search": (
        PrivateGridSearch(
            PrivateScree(method="clipped", **PUBLIC),
            [{"clip": [0.1]}, {"clip": [50], "center": [[0, 1e-3]]}],
            score_bound=0.1,
        ),
        table(),
    ),
    "search, clip": (
        PrivateGridSearch(PrivateScree(method="clipped", **PUBLIC), {"clip": [0.1, 50]}),
        table(),
    ),
    # The scaler is fitted once, and the other steps for each candidate and again for the winner.
    "search, pipeline": (
        PrivateGridSearch(
            make_pipeline(PrivateStandardScaler(), PrivatePCA(), PrivateLinearRegression()),
            {"privatepca__n_components": [1, 2]},
            score_bound=0.1,
        ),
        table(y=table()["X"].sum(axis=1)),
    ),
    "linear": (
        PrivateLinearRegression(),
        table(y=np.where(np.arange(N) % 3 < 2, np.arange(N), np.nan)),
    ),
    "logistic": (PrivateLogisticRegression(), table(y=np.arange(N) % 2)),
    "logistic, noisy": (PrivateLogisticRegression(classes=[0, 1]), table(16, y=np.arange(N) % 2)),
    "linear, short": (PrivateLinearRegression(), table(6, n=40, y=np.linspace(0, 1, 40))),
    "linear, collinear": (PrivateLinearRegression(), nearly_collinear(8)),
    "linear, uneven": (PrivateLinearRegression(), table(y=table()["X"][::-1, 0].copy())),
    "search, branches": (
        PrivateGridSearch(
            make_pipeline(
                make_column_transformer(
                    (PrivateQuantileTransformer(), [0]), remainder="passthrough"
                ),
                PrivateLinearRegression(),
            ),
            {"privatelinearregression__alpha": [0, 9]},
            score_bound=0.1,
        ),
        table(y=table()["X"].sum(axis=1)),
    ),
    "group means": (PrivateGroupMeans(), table(y=np.arange(N) % 2)),
    "group means, gaps": (PrivateGroupMeans(groups=[0, 1]), table(gaps=True, y=np.arange(N) % 2)),
    # Their tables are a model's outputs.
    "scores, two classes": (
        Evaluation("classification", classes=[0, 1]),
        table(1, y=np.arange(N) % 2),
    ),
    "scores, three classes": (
        Evaluation("classification", classes=[0, 1, 2]),
        table(3, y=np.arange(N) % 3),
    ),
    "scores, linear": (
        Evaluation("regression"),
        table(1, y=np.where(np.arange(N) % 9 < 8, np.arange(N), np.nan)),
    ),
    "scores, distances": (Evaluation(), table()),
    "logistic, three classes": (PrivateLogisticRegression(), table(y=np.arange(N) % 3)),
    "k-means": (PrivateKMeans(2), table()),
    "AnalyzeGaussPCA": (AnalyzeGaussPCA(center=False, scree=None), table()),
    "InputPerturbationPCA": (InputPerturbationPCA(center=False, scree=None, row_norm=3), table()),
    "ExponentialPCA": (ExponentialPCA(n_components=1, center=False, scree=None), table()),
    "GeodesicDescentPCA": (GeodesicDescentPCA(n_components=1, center=False, scree=None), table()),
}
