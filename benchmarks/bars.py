"""Error bars of variances, loadings and group means, and variances that few people hold."""

import math

import numpy as np
import pandas as pd

from benchmarks.common import Z_95, command_line, print_table, real_frame, warns
from benchmarks.trust import with_a_far_group
from skdppca import PrivatePCA, PrivateScoreHistogram


def claims():
    """500,000 x 8, all 0 but for the gamma claims of 5,000 people."""
    rng, X = np.random.default_rng(0), np.zeros((500_000, 8))
    X[:5000] = rng.gamma(2, 8, (5000, 1)) * rng.gamma(4, 0.25, (5000, 8))
    return X


def shared_by_few(name, X, repeats):
    exact, ratios, warned = np.linalg.eigvalsh(np.cov(X.T))[-1], [], []
    for seed in range(repeats):
        pca = PrivatePCA(2, random_state=seed)
        warned.append(warns(pca, X))
        ratios.append(pca.explained_variance_[0] / exact)
    low, median, high = np.quantile(ratios, [0, 0.5, 1])
    return {
        "table": name,
        "median": f"{median:.2f}",
        "range": f"{low:.2f} to {high:.2f}",
        "fits that warn": f"{np.mean(warned):.0%}",
    }


def coverage(name, z, warned):
    """Summarize errors over their bars, an array for each fit, in the fits that did not warn."""
    quiet = [np.ravel(each) for each, warning in zip(z, warned, strict=True) if not warning]
    row = {"bars": name, "fits that do not warn": f"{len(quiet)} of {len(z)}"}
    if not quiet:
        return row
    sizes = np.abs(np.concatenate(quiet))
    return row | {
        "covered": f"{np.mean(sizes < Z_95):.0%}",
        "width over that needed": f"{Z_95 / np.quantile(sizes, 0.95):.2f}",
    }


def three_factors(n, d, rng):
    loadings = rng.normal(size=(3, d)) * [[1], [0.7], [0.5]]
    X = rng.normal(size=(n, 3)) @ loadings + rng.normal(size=(n, d))
    return X * rng.lognormal(0, 0.3, d)


def variance_bars(name, draw, repeats, standardize=False):
    z, warned = [], []
    for seed in range(repeats):
        X, weights = draw(np.random.default_rng(seed))
        pca = PrivatePCA(3, standardize=standardize, random_state=seed)
        warned.append(warns(pca, X, weights=weights))
        exact = np.corrcoef(X.T) if standardize else np.cov(X.T, aweights=weights)
        errors = pca.explained_variance_ - np.linalg.eigvalsh(exact)[::-1][:3]
        z.append(errors / pca.explained_variance_std_)
    return coverage(name, z, warned)


def level_bars(frame, repeats):
    """The loadings of the named levels of NHANES' text columns, with its weights."""
    X, weights = frame.drop(columns="WTMEC2YR"), frame["WTMEC2YR"]
    exact = PrivatePCA(3, eps=math.inf, standardize=True).fit(X, weights=weights)
    loadings = pd.DataFrame(exact.components_, columns=exact.encoded_feature_names_)
    z, warned = [], []
    for seed in range(repeats):
        pca = PrivatePCA(3, standardize=True, random_state=seed)
        warned.append(warns(pca, X, weights=weights))
        names, (low, high) = pca.encoded_feature_names_, pca.component_intervals()
        V = loadings.reindex(columns=names).to_numpy()
        V = V * np.sign(np.nansum(V * pca.components_, axis=1, keepdims=True))
        levels = [name not in X and not name.endswith("infrequent") for name in names]
        errors, half_widths = (V - (low + high) / 2)[:, levels], (high - low)[:, levels] / 2
        z.append(Z_95 * errors / half_widths)
    return coverage("levels' loadings, NHANES with text and weights", z, warned)


def group_bars(n, eps, repeats):
    """Five groups of 50% to 4% of the rows. In every other table one score is lognormal."""
    z, warned = [], []
    for seed in range(repeats):
        rng = np.random.default_rng(seed)
        labels = rng.choice(5, n, p=[0.5, 0.25, 0.13, 0.08, 0.04])
        X = rng.normal(size=(n, 2)) * [1.5, 1] + rng.normal(0, 0.6, (5, 2))[labels]
        if seed % 2:
            X[:, 0] = 3 * np.exp(X[:, 0] / 4)
        histogram = PrivateScoreHistogram(eps, groups=range(5), random_state=seed)
        warned.append(warns(histogram, X, labels))
        exact = [X[labels == group].mean(axis=0) for group in range(5)]
        z.append((histogram.group_means_ - exact) / histogram.group_means_std_)
    return coverage(f"group means, {n:,} rows, ε = {eps:g}", z, warned)


def error_bars(folder, repeats):
    for n, d in (1500, 8), (5000, 10), (20_000, 10), (20_000, 40):
        yield variance_bars(
            f"variances, standardized, {n:,} × {d}",
            lambda rng, n=n, d=d: (three_factors(n, d, rng), None),
            repeats,
            standardize=True,
        )
    weightings = {
        "10% with weight 9": lambda rng: np.where(rng.random(12_000) < 0.1, 9.0, 1),
        "5% with weight 60": lambda rng: np.where(rng.random(12_000) < 0.05, 60.0, 1),
        "1% with weight 60": lambda rng: np.where(rng.random(12_000) < 0.01, 60.0, 1),
        "lognormal weights": lambda rng: rng.lognormal(size=12_000),
    }
    for name, weigh in weightings.items():
        yield variance_bars(
            f"variances, {name}",
            lambda rng, weigh=weigh: (rng.normal(0, [3, 2, 1.4, 1, 1, 1], (12_000, 6)), weigh(rng)),
            repeats,
        )
    if (frame := real_frame(folder, "nhanes_adults")) is not None:
        yield level_bars(frame, repeats // 2)
    for n, eps in (8000, 0.5), (8000, 2), (50_000, 1):
        yield group_bars(n, eps, repeats)


def main():
    options = command_line(__doc__).parse_args()
    repeats = 4 if options.quick else 20
    print_table("95% error bars", list(error_bars(options.data, 2 * repeats)))
    rows = [
        shared_by_few("5,000 claims in 500,000 × 8", claims(), repeats // 2),
        shared_by_few(
            "4,000 far people in 2,000,000 × 20",
            with_a_far_group(2_000_000, 20, 4000)[0],
            repeats // 2,
        ),
    ]
    print_table("The first variance over the exact one", rows)


if __name__ == "__main__":
    main()
