"""PrivateQuantileTransformer: its quintiles, PCA after it, synthetic rows, and its speed."""

import warnings

import numpy as np
from scipy.stats import ks_2samp, rankdata, spearmanr
from sklearn.pipeline import make_pipeline

from benchmarks.classical import HALF
from benchmarks.common import (
    best_times,
    command_line,
    print_table,
    real_tables,
    score_factor,
    warns,
)
from benchmarks.shapes import peak_mib
from skdppca import PrivatePCA, PrivateQuantileTransformer, PrivateStandardScaler


def median_and_worst(values, digits):
    return f"{np.median(values):.{digits}f} ({np.max(values):.{digits}f})"


def quintiles(sigma, repeats):
    errors = []
    for seed in range(repeats):
        X = np.random.default_rng(seed).lognormal(10, sigma, (8000, 1))
        fitted = PrivateQuantileTransformer(0.5, n_quantiles=6, random_state=seed).fit(X)
        ranks = np.mean(fitted.quantiles_[1:-1, 0] >= X, axis=0)
        errors.append(np.abs(ranks - [0.2, 0.4, 0.6, 0.8]).max())
    return {"σ": sigma, "largest error in rank": median_and_worst(errors, 4)}


def pipeline(k, seed):
    """The transformer and PrivatePCA, with (1, 1e-6) split evenly."""
    return make_pipeline(
        PrivateQuantileTransformer(HALF, output_distribution="normal", random_state=2 * seed),
        PrivatePCA(k, eps=HALF, random_state=2 * seed + 1),
    )


def scores(table, repeats):
    alone, after, warned = [], [], []
    for seed in range(repeats):
        X = table[np.random.default_rng(seed).permutation(len(table))[:6000]]
        alone.append(score_factor(PrivatePCA(3, standardize=True, random_state=seed).fit(X), X))
        steps = pipeline(3, seed)
        warned.append(warns(steps, X))
        after.append(score_factor(steps[1], steps[0].transform(X)))
    return {
        "score factor, PrivatePCA alone": median_and_worst(alone, 2),
        "after the transformer": median_and_worst(after, 2),
        "pipelines that warn": f"{np.mean(warned):.0%}",
    }


def synthetic_rows(X, repeats):
    exact, upper = spearmanr(X).statistic, np.triu_indices(X.shape[1], 1)
    distances, errors = [], []
    for seed in range(repeats):
        transformer, pca = pipeline(X.shape[1], seed).fit(X)
        rows = transformer.inverse_transform(pca.sample(20_000, random_state=seed))
        distances.append(np.median(ks_2samp(rows, X, method="asymp").statistic))
        # A column that is nearly all 0 can come out constant, and then has no correlations.
        with warnings.catch_warnings(action="ignore"):
            found = np.nan_to_num(np.corrcoef(rankdata(rows, axis=0).T))
        errors.append(np.sqrt(np.mean((found - exact)[upper] ** 2)))
    return {
        "median column's KS distance": median_and_worst(distances, 3),
        "rank correlations, rms": median_and_worst(errors, 3),
    }


def speed(n):
    X = np.random.default_rng(0).standard_normal((n, 100))
    fits = [lambda: PrivateQuantileTransformer().fit(X), lambda: PrivateStandardScaler().fit(X)]
    ours, scaler = best_times(fits, 3)
    return {
        "table": f"{n:,} × 100",
        "seconds": ours,
        "over the scaler's": ours / scaler,
        "peak MiB": peak_mib(fits[0]),
    }


def main():
    options = command_line(__doc__).parse_args()
    repeats = 4 if options.quick else 30
    rows = [quintiles(sigma, repeats) for sigma in (0.5, 1, 2)]
    print_table("Quintiles of 8,000 lognormal values at ε = 0.5: median (worst)", rows)
    rows = [
        {"table": name} | scores(X, repeats) | synthetic_rows(X, repeats // 3)
        for name, X in real_tables(options.data, ["adult", "california_housing"]).items()
    ]
    print_table("Scores of 6,000 rows, and synthetic rows of the whole table: median (worst)", rows)
    print_table("Fit", [speed(10**5 if options.quick else 10**6)])


if __name__ == "__main__":
    main()
