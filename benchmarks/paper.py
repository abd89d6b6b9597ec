"""The experiments of Kim and Jung (2025), with their methods as published beside ours."""

import functools
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks import as_published
from benchmarks.common import (
    MODELS,
    command_line,
    print_table,
    quietly,
    real_tables,
    top_directions,
)
from skdppca import GDPPCA
from skdppca.baselines import AnalyzeGaussPCA
from skdppca.datasets import make_spiked
from skdppca.metrics import projection_distance, sin_theta


def ours(kind, **params):
    def fit_each(tables, eps, delta, rng):
        pca = kind(eps, delta, n_components=2, random_state=rng, **params)
        return [pca.fit(X).components_ for X in tables]

    return fit_each


# Each method, with its colour and line. Dashed lines are as published.
METHODS = {
    "paper: g-DPPCA, sph": (as_published.kendall, "#0072B2", "--o"),
    "paper: g-DPPCA, wins": (functools.partial(as_published.kendall, g="wins"), "#56B4E9", "--s"),
    "paper: Analyze Gauss": (as_published.analyze_gauss, "#E69F00", "--^"),
    "paper: spiked": (as_published.spiked, "#CC79A7", "--v"),
    "paper: geodesic": (
        functools.partial(as_published.geodesic, most_steps=1000),
        "#777777",
        "--x",
    ),
    "ours: Kendall": (ours(GDPPCA), "#0072B2", "-o"),
    "ours: spatial signs": (ours(GDPPCA, statistic="spatial_sign"), "#009E73", "-D"),
    "ours: AnalyzeGaussPCA": (ours(AnalyzeGaussPCA), "#E69F00", "-^"),
}
PAIRINGS = {
    "paper: all pairs": (as_published.kendall, "#0072B2", "--o"),
    "paper: paired": (functools.partial(as_published.kendall, block_size=2), "#D55E00", "--s"),
    "ours: all pairs": (ours(GDPPCA, center=False, scree=None), "#0072B2", "-o"),
    "ours: paired": (ours(GDPPCA, center=False, scree=None, block_size=2), "#D55E00", "-s"),
}


def losses(methods, model, n, d, eps, repeats, loss=sin_theta):
    quietly()
    drawn = [make_spiked(n, d, random_state=seed, **MODELS[model]) for seed in range(repeats)]
    tables, truth, rng = np.array([X for X, _ in drawn]), drawn[0][1], np.random.default_rng(n)
    means = {
        name: float(np.mean([loss(found, truth) for found in method(tables, eps, 1e-5, rng)]))
        for name, (method, *_) in methods.items()
    }
    return {"model": model, "n": n, "d": d, "ε": eps, **means}


def draw(results, methods, x, label, path):
    table = pd.DataFrame(results)
    heights = table["d"].nunique()
    figure, axes = plt.subplots(
        heights,
        3,
        figsize=(10, 1.3 + 2.3 * heights),
        sharex=True,
        sharey=True,
        layout="constrained",
    )
    panels = table.groupby(["d", "model"], sort=False)
    for ax, ((d, model), panel) in zip(axes.flat, panels, strict=True):
        for name, (_, colour, line) in methods.items():
            ax.plot(panel[x], panel[name], line, color=colour, markersize=3.5, label=name)
        ax.set(
            title=f"{model}, d={d}", xlabel=x, ylabel=label, xscale="log" if x == "ε" else "linear"
        )
        ax.label_outer()
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.savefig(path, dpi=80)


def europe(folder, repeats, path):
    """The map in each method's directions. The points are rows, so this picture is not private."""
    X = real_tables(folder)["europe, rotated"]
    countries = pd.read_csv(folder / "europe.csv")["country"]
    classical, rng = top_directions(np.cov(X.T), 2), np.random.default_rng(0)
    found = {"classical PCA": [classical]}
    for name, (method, *_) in METHODS.items():
        if name != "paper: spiked":  # It needs the true eigenvalues.
            found[name] = method(
                np.array([rng.permutation(X) for _ in range(repeats)]), 2, 1e-4, rng
            )
    figure, axes = plt.subplots(
        2, 4, figsize=(11, 5.6), sharex=True, sharey=True, layout="constrained"
    )
    homes = pd.DataFrame(X @ classical.T).groupby(countries).transform("mean").to_numpy()
    for ax, (name, runs) in zip(axes.flat, found.items(), strict=True):
        errors = [sin_theta(run, classical) for run in runs]
        typical = runs[np.argsort(errors)[len(runs) // 2]]
        left, _, right = np.linalg.svd(typical @ classical.T)
        scores = X @ typical.T @ left @ right
        ax.scatter(*scores.T, c=np.arctan2(*homes.T), s=3, cmap="twilight")
        ax.set_title(f"{name}\nmean sinΘ {np.mean(errors):.2f}", fontsize=10)
    figure.savefig(path, dpi=70)


def main():
    parser = command_line(__doc__)
    parser.add_argument("--out", type=Path, default=Path("build/figures"))
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    repeats = 3 if options.quick else 100
    sizes = [250, 2000] if options.quick else [250, 500, 750, 1000, 1500, 2000]
    budgets = [0.1, 4] if options.quick else [0.1, 0.25, 0.5, 1, 2, 4]

    def run(methods, settings, **params):
        return Parallel(-1)(delayed(losses)(methods, *each, repeats, **params) for each in settings)

    results = run(METHODS, [(m, n, d, 0.5) for d in (5, 10, 25) for m in MODELS for n in sizes])
    draw(results, METHODS, "n", "mean sinΘ", options.out / "sample_size.png")
    print_table("At (0.5, 1e-5)", results)
    results = run(METHODS, [(m, 2000, 10, eps) for m in MODELS for eps in budgets])
    draw(results, METHODS, "ε", "mean sinΘ", options.out / "budget.png")
    print_table("At n=2000, d=10", results)
    results = run(
        PAIRINGS, [(m, n, 25, 0.5) for m in MODELS for n in sizes], loss=projection_distance
    )
    draw(results, PAIRINGS, "n", "mean projection distance", options.out / "pairing.png")
    print_table("All pairs against paired differences", results)
    if options.data:
        europe(options.data, repeats, options.out / "europe.png")


if __name__ == "__main__":
    main()
