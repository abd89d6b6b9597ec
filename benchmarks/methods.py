"""Every method's directions on real tables, raw and standardized, against classical PCA."""

import numpy as np

from benchmarks.common import command_line, print_table, real_tables, top_directions
from skdppca import GDPPCA, baselines
from skdppca.metrics import sin_theta

METHODS = {
    "Kendall": GDPPCA(),
    "3 rounds": GDPPCA(n_rounds=3),
    "spatial signs": GDPPCA(statistic="spatial_sign"),
    "Analyze Gauss": baselines.AnalyzeGaussPCA(),
    "geodesic": baselines.GeodesicDescentPCA(),
    "exponential": baselines.ExponentialPCA(),
    "input perturbation": baselines.InputPerturbationPCA(),
}


def measure(name, X, repeats, k=3):
    covariance = np.cov(X.T)
    classical, best = top_directions(covariance, k), np.linalg.eigvalsh(covariance)[-k:].sum()
    row = {"table": name}
    for method, pca in METHODS.items():
        fits = [
            pca.set_params(n_components=k, random_state=seed).fit(X).components_
            for seed in range(repeats)
        ]
        error = np.mean([sin_theta(V, classical) for V in fits])
        kept = np.mean([np.trace(V @ covariance @ V.T) for V in fits]) / best
        row[method] = f"{error:.2f} ({kept:.0%})"
    return row


def main():
    options = command_line(__doc__).parse_args()
    tables = {"variances falling ninefold": np.random.default_rng(0).normal(size=(5000, 10))}
    tables["variances falling ninefold"] *= 3.0 ** -np.arange(10)
    for name, X in real_tables(options.data).items():
        if name != "europe":
            tables[name] = X
        if not name.startswith("europe"):
            tables[f"{name}, standardized"] = X / X.std(axis=0)
    rows = [measure(name, X, 3 if options.quick else 30) for name, X in tables.items()]
    print_table("Mean sinΘ to the top three (and variance kept) at (1, 1e-6)", rows)


if __name__ == "__main__":
    main()
