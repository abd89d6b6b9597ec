"""How well the warnings, the error estimates, "mle", the group plots and planning hold up."""

import itertools
import math
import warnings

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import special_ortho_group

from benchmarks.classical import TABLES
from benchmarks.common import (
    command_line,
    print_table,
    quietly,
    real_frame,
    real_tables,
    variance_lost,
)
from skdppca import GDPPCA, PrivatePCA, PrivateScoreHistogram, UtilityWarning, utility_curve

SPECTRA = {
    "two spikes": lambda d: np.r_[10, 5, np.ones(d - 2)],
    "strong spikes": lambda d: np.r_[3 * d, d, np.ones(d - 2)],
    "weak spikes": lambda d: np.r_[3, 2, np.ones(d - 2)],
    "geometric": lambda d: 0.7 ** np.arange(d),
    "power law": lambda d: 1 / np.arange(1, d + 1),
    "flat": lambda d: np.ones(d),
}
KINDS = {"GDPPCA": GDPPCA, "PrivatePCA": PrivatePCA}


def gaussian(n, d, spectrum, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) * np.sqrt(SPECTRA[spectrum](d))
    return X @ special_ortho_group.rvs(d, random_state=rng) + rng.normal(size=d)


def with_a_far_group(n, d, size, seed=0):
    """Spikes of 25 and 16, and first rows so far out along a third direction that it has 49."""
    rng = np.random.default_rng(seed)
    axes = np.linalg.qr(rng.normal(size=(d, 3)))[0].T
    scores = np.c_[rng.normal(size=(n, 2)) * [5, 4], (np.arange(n) < size) * 7 * (n / size) ** 0.5]
    return scores @ axes + rng.normal(size=(n, d)), axes[2]


def judged(pca, X, matrix):
    """Fit, and return "bad", "good" or "between", and whether it warned."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", UtilityWarning)
        V = pca.fit(X).components_
    exact = np.linalg.eigvalsh(matrix)[::-1][: len(V)]
    held = (np.diag(V @ matrix @ V.T) / exact).min()
    off = np.exp(np.abs(np.log(pca.explained_variance_ / exact + 1e-99)).max())
    return (
        "bad" if held < 0.5 or off > 2 else "good" if held > 0.9 and off < 1.2 else "between",
        bool(caught),
    )


def grid_case(seed, n, d, eps, spectrum):
    X = gaussian(n, d, spectrum, seed)
    fits = (kind(n_components=2 + seed % 2, eps=eps, random_state=seed) for kind in KINDS.values())
    return [judged(pca, X, np.cov(X.T)) for pca in fits]


def warning_rates(name, case, settings):
    results = Parallel(2)(delayed(case)(seed, *each) for seed, each in enumerate(settings))
    for kind, verdicts in zip(KINDS, zip(*results, strict=True), strict=True):
        row = {"tables": name, "estimator": kind}
        for verdict in "bad", "good":
            warned = [warns for each, warns in verdicts if each == verdict]
            row[f"{verdict} fits that warn"] = f"{np.mean(warned or [0]):.0%} of {len(warned)}"
        yield row


def far_group(n, d, repeats):
    row = {"table": f"{n:,} × {d}"}
    for size in 200, 400, 800, 1600:
        X = with_a_far_group(n, d, size)[0]
        matrix = np.cov(X.T)
        verdicts = [judged(PrivatePCA(1, random_state=seed), X, matrix) for seed in range(repeats)]
        silent = [verdict != "good" and not warns for verdict, warns in verdicts]
        row[f"{size:,} people"] = f"{np.mean(silent):.0%}"
    return row


def error_bars(kind, n, d, spectrum, repeats):
    covered, estimated, true = [], [], []
    for seed in range(repeats):
        X = gaussian(n, d, spectrum, seed)
        pca, exact = (
            KINDS[kind](n_components=2, eps=eps, random_state=seed).fit(X) for eps in (1, math.inf)
        )
        cosines = np.sum(pca.components_ * exact.components_, axis=1)
        (low, high), aligned = (
            pca.component_intervals(),
            exact.components_ * np.sign(cosines)[:, None],
        )
        covered.append((low <= aligned) & (aligned <= high))
        estimated.append(pca.component_errors())
        true.append(np.sqrt(1 - cosines**2))
    ratios = " and ".join(f"{each:.2f}" for each in np.mean(estimated, 0) / np.mean(true, 0))
    return {f"{kind}: covered": f"{np.mean(covered):.1%}", f"{kind}: errors over true": ratios}


def factors(frame, repeats):
    counts, separated = [], []
    for seed in range(repeats):
        counts.append(
            PrivatePCA("mle", eps=2, bounds=(1, 6), random_state=seed).fit(frame).n_components_
        )
        five = PrivatePCA(5, eps=2, bounds=(1, 6), random_state=seed).fit(frame)
        scales = (five.scaled_loadings("varimax") ** 2).reshape(5, 5, 5).sum(axis=1).argmax(axis=1)
        separated.append(len(set(scales)) == 5)
    robust = [
        GDPPCA(2, n_components="mle", random_state=seed).fit(frame.dropna()).n_components_
        for seed in range(repeats)
    ]
    shares = [np.isin(each, [4, 5, 6, 7]).mean() for each in (counts, robust)] + [
        np.mean(separated)
    ]
    names = (
        "PrivatePCA: 4 to 7 factors",
        "GDPPCA, complete rows",
        "varimax gives each scale its own",
    )
    return {name: f"{share:.0%}" for name, share in zip(names, shares, strict=True)}


def smallest_group(method, repeats):
    sizes, errors = [1200, 2000, 3000, 4000, 5000], []
    for seed in range(repeats):
        rng, labels = np.random.default_rng(seed), np.repeat(range(5), sizes)
        X = rng.normal(rng.uniform(-6, 6, (5, 2))[labels])
        fitted = PrivateScoreHistogram(0.45, method=method, groups=range(5), random_state=seed)
        points, drawn = fitted.fit(X, labels).sample(50_000, return_groups=True)
        spread = points[drawn == 0].var(axis=0).mean() ** 0.5
        errors.append(np.abs([np.mean(drawn == 0) * sum(sizes) / 1200 - 1, spread - 1]))
    (share, spread), (high_share, high_spread) = np.quantile(errors, [0.5, 0.9], axis=0)
    return {
        "method": method,
        "share": f"{share:.0%} ({high_share:.0%})",
        "spread": f"{spread:.0%} ({high_spread:.0%})",
    }


def planning(name, X, repeats):
    pca, correlation = PrivatePCA(3, standardize=True), np.corrcoef(X.T)
    curve, row = utility_curve(pca, X, [0.5, 2], n_repeats=repeats, random_state=0), {"table": name}
    for eps, kept in zip(curve.eps, curve.variance_kept, strict=True):
        fits = (pca.set_params(eps=eps, random_state=seed).fit(X) for seed in range(repeats))
        real = np.median([variance_lost(each.components_, correlation) for each in fits])
        row[f"ε = {eps:g}"] = f"{(1 - np.median(kept)) / real:.2f}"
    return row


def main():
    options = command_line(__doc__).parse_args()
    repeats, tables, budgets = (
        20 if options.quick else 40,
        real_tables(options.data, TABLES),
        [0.3, 1, 3],
    )
    grid = itertools.product([300, 1000, 3000, 8000, 20_000], [5, 10, 20, 50], budgets, SPECTRA)
    rows = list(warning_rates("Gaussian grid", grid_case, list(grid) * (1 if options.quick else 2)))
    print_table("Warnings", rows)

    shapes = (30_000, 10), (30_000, 100), (30_000, 200), (30_000, 400), (200_000, 100)
    rows = [far_group(*shape, repeats // 2) for shape in shapes]
    print_table("With a far group, fits that are not good and do not warn", rows)

    quietly()
    cases = [
        (3000, 10, "two spikes"),
        (20_000, 30, "two spikes"),
        (5000, 10, "geometric"),
        (2000, 20, "weak spikes"),
        (5000, 10, "flat"),
    ]
    rows = [
        {"table": f"{case[0]:,} × {case[1]}, {case[2]}"}
        | error_bars("GDPPCA", *case, repeats)
        | error_bars("PrivatePCA", *case, repeats)
        for case in cases
    ]
    print_table("95% intervals, and component_errors of two components", rows)
    if (frame := real_frame(options.data, "bfi")) is not None:
        print_table("bfi at ε = 2", [factors(frame, repeats)])
    rows = [smallest_group(method, repeats) for method in ("add", "sparse")]
    print_table("Errors of the smallest group's synthetic points: median (90th percentile)", rows)
    print_table(
        "The loss that utility_curve predicts, over that of real fits",
        [planning(*each, repeats // 2) for each in tables.items()],
    )


if __name__ == "__main__":
    main()
