"""Accuracy of GDPPCA against the paper's calibration, and of the other releases."""

import math

import numpy as np

from benchmarks import as_published
from benchmarks.common import (
    MODELS,
    command_line,
    print_table,
    real_tables,
    top_directions,
)
from skdppca import GDPPCA, PrivateScoreHistogram
from skdppca.datasets import make_spiked
from skdppca.metrics import sin_theta

OURS = {
    "directions only": {"center": False, "scree": None},
    "defaults": {},
    "spatial signs": {"statistic": "spatial_sign"},
}


def against_the_paper(name, tables, eps, delta):
    losses = []
    for seed, (X, truth) in enumerate(tables):
        found = [*as_published.kendall(X[None], eps, delta, np.random.default_rng([seed, 1]))]
        for params in OURS.values():
            pca = GDPPCA(eps, delta, n_components=2, random_state=seed, **params)
            found.append(pca.fit(X).components_)
        losses.append([sin_theta(components, truth) for components in found])
    paper, *ours = np.mean(losses, axis=0)
    return {"table": name, "paper's sinΘ": paper, **dict(zip(OURS, ours / paper, strict=True))}


def centre_and_variances(scale, shift, repeats):
    errors = []
    for seed in range(repeats):
        X, _ = make_spiked(5000, 10, random_state=seed)
        pca = GDPPCA(1, 1e-6, n_components=2, random_state=seed).fit(X * scale + shift)
        centre = np.linalg.norm(pca.mean_ - shift) / scale / math.sqrt(23)
        errors.append([centre, *np.abs(pca.explained_variance_ / scale**2 / [10, 5] - 1)])
    medians = zip(["mean_", "variance 1", "variance 2"], np.median(errors, axis=0), strict=True)
    return {"table": f"X·{scale:g} + {shift:g}", **{name: f"{e:.1%}" for name, e in medians}}


def error_bars(repeats):
    estimated, true, covered = [], [], []
    for seed in range(repeats):
        X, _ = make_spiked(3000, 10, random_state=seed)
        pca = GDPPCA(1, 1e-6, n_components=2, random_state=seed).fit(X)
        noiseless = GDPPCA(math.inf, n_components=2).fit(X)
        estimated.append(pca.subspace_error())
        true.append(sin_theta(pca.components_, noiseless.components_))
        covered.append(abs(pca.explained_variance_ - [10, 5]) < 2 * pca.explained_variance_std_)
    first, second = np.mean(covered, axis=0)
    return {
        "subspace_error() / true sinΘ": np.mean(estimated) / np.mean(true),
        "bars that cover variance 1": f"{first:.0%}",
        "variance 2": f"{second:.0%}",
    }


def histogram_distance(method, repeats):
    distances = []
    for seed in range(repeats):
        rng = np.random.default_rng(seed)
        labels = rng.integers(3, size=20_000)
        X = rng.normal(np.array([[-4, 0], [4, 0], [0, 5]])[labels])
        fitted = PrivateScoreHistogram(1, 1e-6, method, groups=range(3), random_state=seed)
        edges = fitted.fit(X, labels).x_edges_, fitted.y_edges_
        exact = np.array([np.histogram2d(*X[labels == group].T, edges)[0] for group in range(3)])
        distances.append(np.abs(fitted.counts_ / fitted.counts_.sum() - exact / len(X)).sum() / 2)
    return {"method": method, "mean": np.mean(distances), "largest": np.max(distances)}


def main():
    options = command_line(__doc__).parse_args()
    repeats = 10 if options.quick else 200

    def tables(d, model, shift=0.0):
        drawn = (make_spiked(2000, d, random_state=s, **MODELS[model]) for s in range(repeats))
        return ((X + shift, truth) for X, truth in drawn)

    rows = [against_the_paper(f"{model}, d=10", tables(10, model), 0.5, 1e-5) for model in MODELS]
    rows.append(against_the_paper("contaminated, d=25", tables(25, "contaminated"), 0.5, 1e-5))
    rows.append(against_the_paper("Gaussian + 1e9", tables(10, "Gaussian", 1e9), 0.5, 1e-5))
    if (X := real_tables(options.data).get("europe, rotated")) is not None:
        europe = [(X, top_directions(np.cov(X.T), 2))] * repeats
        rows.append(against_the_paper("Europe at (2, 1e-4)", europe, 2, 1e-4))
    print_table("Mean sinΘ as a share of the paper's; n=2000 at (0.5, 1e-5)", rows)

    moves = [(1, 0), (1e-9, 0), (1e9, 0), (1, 1e6)]
    rows = [centre_and_variances(*move, repeats) for move in moves]
    print_table("Median relative error; Gaussian model, n=5000, d=10 at (1, 1e-6)", rows)
    print_table("Error bars; Gaussian model, n=3000, d=10 at (1, 1e-6)", [error_bars(repeats)])
    rows = [histogram_distance(method, repeats) for method in ("add", "sparse")]
    print_table("Total variation of the grouped histogram; three clusters, n=20,000", rows)


if __name__ == "__main__":
    main()
