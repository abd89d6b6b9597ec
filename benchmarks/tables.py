"""Missing cells and text columns. Medians at (1, 1e-6)."""

import math
import tracemalloc

import numpy as np
import pandas as pd
from scipy.linalg import subspace_angles

from benchmarks.classical import medians
from benchmarks.common import best_times, command_line, print_table, real_frame, variance_lost
from skdppca import PrivateCovariance, PrivatePCA


def pca(seed=None, eps=1.0):
    return PrivatePCA(3, eps=eps, standardize=True, random_state=seed)


def with_missing(name, frame, repeats):
    exact = frame.corr().to_numpy()
    lost = medians(lambda seed: variance_lost(pca(seed).fit(frame).components_, exact), repeats)
    return {"measure": f"{name}: top-3 variance of DataFrame.corr() lost", "value": f"{lost:.2%}"}


def block_of_gaps(noise, repeats):
    """Three factors in 12 columns, half of which are missing together in 40% of 30,000 rows."""

    def measure(seed):
        rng = np.random.default_rng(seed)
        whole = rng.normal(size=(30_000, 3)) @ rng.normal(size=(3, 12))
        whole += rng.normal(0, noise, whole.shape)
        incomplete = rng.random(30_000) < 0.4
        X = np.where(incomplete[:, None] & (np.arange(12) < 6), np.nan, whole)
        errors = PrivateCovariance(random_state=seed).fit(X).correlation_ - np.corrcoef(whole.T)
        kept = [
            (
                fitted.transform(X[incomplete]).std(0) / fitted.transform(whole[incomplete]).std(0)
            ).min()
            for fitted in (pca(seed).fit(X), pca(eps=math.inf).fit(X))
        ]
        return np.abs(errors).max(), *kept

    names = "worst correlation error", "least spread that incomplete rows keep", "the same at ε = ∞"
    for name, value in zip(names, medians(measure, repeats), strict=True):
        yield {"measure": f"A block of gaps, noise {noise}: {name}", "value": value}


def mixed(name, frame, repeats):
    exact = pca(eps=math.inf).fit_transform(frame)

    def measure(seed):
        scores = pca(seed).fit_transform(frame)
        angle = subspace_angles(scores - scores.mean(axis=0), exact).max()
        return abs(np.corrcoef(scores[:, 0], exact[:, 0])[0, 1]), math.cos(angle)

    names = (
        "correlation of the first scores with the exact ones",
        "least canonical correlation of three",
    )
    for measure_name, value in zip(names, medians(measure, repeats), strict=True):
        yield {"measure": f"{name}: {measure_name}", "value": f"{value:.4f}"}


def free_text(n):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(n, 3))).rename(columns=str)
    frame["note"] = [f"note {row}" for row in range(n)]
    (seconds,) = best_times([lambda: pca().fit(frame)], 2)
    tracemalloc.start()
    pca().fit(frame)
    peak = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    return np.array([seconds, peak])


def main():
    options = command_line(__doc__).parse_args()
    repeats, rows = 5 if options.quick else 31, []
    if (frame := real_frame(options.data, "nhanes_adults")) is not None:
        frame = frame.drop(columns="WTMEC2YR")
        rows += [with_missing("NHANES, 17 numeric columns", frame.select_dtypes("number"), repeats)]
        rows += mixed("NHANES with its text", frame, repeats)
    if (frame := real_frame(options.data, "adult_mixed")) is not None:
        rows += mixed("Adult with its text", frame.drop(columns="income"), repeats)
    rows += [row for noise in (0.5, 1) for row in block_of_gaps(noise, repeats)]
    n = 10**5 if options.quick else 10**6
    for name, ratio in zip(["time", "memory"], free_text(n) / free_text(n // 10), strict=True):
        rows.append(
            {"measure": f"{n:,} distinct texts over a tenth as many: {name}", "value": ratio}
        )
    print_table("PrivatePCA(3, standardize=True) and PrivateCovariance", rows)


if __name__ == "__main__":
    main()
