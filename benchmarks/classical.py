"""PrivatePCA against scikit-learn's answer and beside GDPPCA. Medians at (1, 1e-6)."""

import numpy as np

from benchmarks.common import MODELS, command_line, print_table, real_tables, variance_lost, warns
from skdppca import (
    GDPPCA,
    PrivateCovariance,
    PrivatePCA,
    PrivateStandardScaler,
    split_budget,
)
from skdppca.datasets import make_spiked
from skdppca.metrics import sin_theta

TABLES = ["adult", "wine_quality", "california_housing", "rand_panel", "nhanes_adults"]
HALF = split_budget(1, 1e-6, [1, 1])[0].eps


def long_tailed_sparse():
    """5,000 x 60 with three factors, three quarters zeros, lognormal tails and mixed units."""
    rng = np.random.default_rng(0)
    z = (
        rng.standard_normal((5000, 3)) @ rng.standard_normal((3, 60))
        + rng.standard_normal((5000, 60))
    ) / 2
    return np.where(z > np.quantile(z, 0.75, axis=0), np.exp(z), 0) * np.exp2(
        rng.uniform(-5, 5, 60)
    )


def medians(measure, repeats):
    return np.median([measure(seed) for seed in range(repeats)], axis=0)


def worst(estimates, exact):
    return np.abs(estimates / exact - 1).max()


def standardized(name, X, repeats):
    correlation = np.corrcoef(X.T)
    ratios, upper = (
        np.linalg.eigvalsh(correlation)[::-1][:3] / X.shape[1],
        np.triu_indices(X.shape[1], 1),
    )

    def measure(seed):
        pca, rich = (
            PrivatePCA(3, eps=eps, standardize=True, random_state=seed).fit(X) for eps in (1, 8)
        )
        scaled = PrivateStandardScaler(HALF, random_state=seed).fit_transform(X)
        robust = GDPPCA(HALF, n_components=3, random_state=seed).fit(scaled)
        errors = (PrivateCovariance(random_state=seed).fit(X).correlation_ - correlation)[upper]
        losses = [variance_lost(each.components_, correlation) for each in (pca, robust, rich)]
        return *losses, worst(pca.explained_variance_ratio_, ratios), np.sqrt(np.mean(errors**2))

    ours, robust, rich, ratio, rms = medians(measure, repeats)
    return {
        "table": f"{name}, {len(X):,} × {X.shape[1]}",
        "PrivatePCA": f"{ours:.2%}",
        "scaler and GDPPCA": f"{robust:.2%}",
        "PrivatePCA at ε = 8": f"{rich:.3%}",
        "worst ratio error": f"{ratio:.1%}",
        "correlations, rms": f"{rms:.3f}",
    }


def raw(name, X, repeats):
    covariance = np.cov(X.T)
    exact = np.linalg.eigvalsh(covariance)[::-1][:3]

    def measure(seed):
        pca, robust = (
            kind(n_components=3, random_state=seed).fit(X) for kind in (PrivatePCA, GDPPCA)
        )
        along = [
            worst(np.diag(f.components_ @ covariance @ f.components_.T), exact)
            for f in (pca, robust)
        ]
        shift = np.abs((pca.mean_ - X.mean(axis=0)) / X.std(axis=0)).max()
        return *along, worst(pca.explained_variance_, exact), shift

    ours, robust, reported, shift = medians(measure, repeats)
    return {
        "table": name,
        "PrivatePCA": f"{ours:.1%}",
        "GDPPCA": f"{robust:.0%}" if robust < 10 else "over 1000%",
        "explained_variance_": f"{reported:.1%}",
        "worst mean_, in deviations": f"{shift:.2f}",
    }


def model(name, repeats):
    def measure(seed):
        X, truth = make_spiked(2000, 10, random_state=seed, **MODELS[name])
        fits = (kind(n_components=2, random_state=seed).fit(X) for kind in (PrivatePCA, GDPPCA))
        return [sin_theta(each.components_, truth) for each in fits]

    return {
        "model": name,
        **dict(zip(["PrivatePCA", "GDPPCA"], medians(measure, repeats), strict=True)),
    }


def by_person(repeats):
    def measure(seed, rows):
        X, truth = make_spiked(2000 * rows, 20, random_state=seed)
        pca = PrivatePCA(2, random_state=seed).fit(X, persons=np.arange(len(X)) // rows)
        return sin_theta(pca.components_, truth)

    one, fifty = (medians(lambda seed, rows=rows: measure(seed, rows), repeats) for rows in (1, 50))
    return {"one row": one, "50 rows": fifty, "ratio": fifty / one}


def awkward_columns(n, repeats):
    rng = np.random.default_rng(0)
    columns = {
        "0/1, 1% ones": rng.random(n) < 0.01,
        "0/1, 0.3% ones": rng.random(n) < 0.003,
        "lognormal, σ = 1": rng.lognormal(0, 1, n),
        "lognormal, σ = 2": rng.lognormal(0, 2, n),
    }
    for name, column in columns.items():
        X = np.column_stack([column, rng.standard_normal((n, 4))])

        def measure(seed, X=X):
            scaler, fitted = (
                kind(random_state=seed) for kind in (PrivateStandardScaler, PrivateCovariance)
            )
            warned = np.mean([warns(scaler, X), warns(fitted, X)])
            return (
                fitted.location_[0],
                fitted.covariance_[0, 0],
                scaler.mean_[0],
                scaler.var_[0],
                warned,
            )

        found = np.array(list(map(measure, range(repeats))))
        shares = np.median(found[:, :-1], axis=0) / ([X[:, 0].mean(), X[:, 0].var()] * 2)
        names = "covariance: mean", "variance", "scaler: mean", "its variance"
        row = {"column": name, **{key: f"{x:.2f}" for key, x in zip(names, shares, strict=True)}}
        yield row | {"fits that warn": f"{found[:, -1].mean():.0%}"}


def main():
    options = command_line(__doc__).parse_args()
    repeats, tables = 5 if options.quick else 41, real_tables(options.data, TABLES)
    rows = [
        standardized(*each, repeats)
        for each in (tables | {"sparse, long tails": long_tailed_sparse()}).items()
    ]
    print_table("Standardized: the share of the best top-3 variance that is lost", rows)
    rows = [raw(*each, repeats) for each in tables.items()]
    print_table("Raw: the worst error in the variance along the top three components", rows)
    print_table("sinΘ on the paper's models, 2,000 × 10", [model(name, repeats) for name in MODELS])
    print_table("sinΘ with 2,000 persons, d = 20", [by_person(repeats)])
    print_table("Estimate over truth, in 20,000 × 5", list(awkward_columns(20_000, repeats)))


if __name__ == "__main__":
    main()
