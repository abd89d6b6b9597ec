"""The scaler and GDPPCA on raw tables, with (1, 1e-6) split evenly between them."""

import warnings

import numpy as np

from benchmarks.common import command_line, print_table, real_tables
from skdppca import GDPPCA, PrivateStandardScaler, UtilityWarning, split_budget


def wide_sparse(octaves):
    """5,000 x 60 with three factors, three quarters zeros, and units spread over `octaves`."""
    rng = np.random.default_rng(0)
    latent = rng.standard_normal((5000, 3)) @ rng.standard_normal((3, 60))
    latent = (latent + rng.standard_normal((5000, 60))) / 2
    X = np.maximum(latent - np.quantile(latent, 0.75, axis=0), 0)
    return X * np.exp2(rng.uniform(-octaves / 2, octaves / 2, 60))


def measure(name, X, repeats):
    eps = split_budget(1, 1e-6, [1, 1])[0].eps
    correlation = np.corrcoef(X.T)
    best = np.linalg.eigvalsh(correlation)[-3:].sum()
    results = []
    for seed in range(repeats):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UtilityWarning)
            scaler = PrivateStandardScaler(eps, random_state=seed).fit(X)
        V = GDPPCA(eps, n_components=3, random_state=seed).fit(scaler.transform(X)).components_
        ratios = scaler.scale_ / X.std(axis=0)
        off = np.mean(np.abs(np.log2(ratios)) > 1)
        results.append(
            [np.trace(V @ correlation @ V.T) / best, np.median(abs(ratios - 1)), off, bool(caught)]
        )
    kept, error, off, warned = np.mean(results, axis=0)
    return {
        "table": f"{name}, {len(X):,} × {X.shape[1]}",
        "top-3 variance kept": f"{kept:.1%}",
        "its 10th percentile": f"{np.quantile(np.array(results)[:, 0], 0.1):.1%}",
        "median scale error": f"{error:.1%}",
        "columns off by 2×": f"{off:.1%}",
        "fits that warn": f"{warned:.0%}",
    }


def main():
    options = command_line(__doc__).parse_args()
    tables = real_tables(options.data)
    tables |= {"sparse, one unit": wide_sparse(0), "sparse, units 1e5 apart": wide_sparse(17)}
    rows = [measure(name, X, 5 if options.quick else 50) for name, X in tables.items()]
    print_table("Means over fits", rows)


if __name__ == "__main__":
    main()
