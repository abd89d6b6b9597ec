"""Tables, timing and printing that the benchmarks share."""

import argparse
import math
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import special_ortho_group

from skdppca import PrivacyWarning, UtilityWarning

Z_95 = 1.96
NOT_FEATURES = ["person", "WTMEC2YR", "quality"]
MODELS = {"Gaussian": {}, "t": {"distribution": "t"}, "contaminated": {"contamination": 0.05}}


def quietly():
    """Benchmarks go to budgets that are meant to draw warnings."""
    warnings.simplefilter("ignore", UtilityWarning)
    warnings.simplefilter("ignore", PrivacyWarning)


def command_line(description):
    quietly()
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help="fewer repetitions, smaller tables")
    parser.add_argument("--data", type=Path, help="a folder of CSV tables; see docs/benchmarks.md")
    return parser


def real_frame(folder, name):
    """A table as it comes, or None if the folder lacks it."""
    path = folder and folder / f"{name}.csv"
    return pd.read_csv(path) if path and path.exists() else None


def real_tables(folder, names=("adult", "california_housing", "europe", "wine_quality")):
    """The numeric features and complete rows of each table. Europe is also rotated."""
    tables = {}
    for name in names:
        if (frame := real_frame(folder, name)) is None:
            continue
        features = frame.drop(columns=NOT_FEATURES, errors="ignore").select_dtypes("number")
        X = features.dropna().to_numpy(float)
        tables[name] = X
        if name == "europe":  # Its true directions are the axes.
            tables["europe, rotated"] = X @ special_ortho_group.rvs(X.shape[1], random_state=0)
    return tables


def classical_sigma(sensitivity, eps, delta):
    """The calibration that the papers use."""
    return sensitivity * math.sqrt(2 * math.log(1.25 / delta)) / eps


def top_directions(matrix, k):
    return np.linalg.eigh(matrix)[1].T[::-1][:k]


def variance_lost(components, matrix):
    """The share of the best variance of as many directions that these components miss."""
    best = np.linalg.eigvalsh(matrix)[-len(components) :].sum()
    return 1 - np.trace(components @ matrix @ components.T) / best


def warns(estimator, *arguments, **given):
    """Fit, and return whether the fit warned."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", UtilityWarning)
        estimator.fit(*arguments, **given)
    return bool(caught)


def worst_factor(estimates, exact):
    """The largest ratio, either way."""
    ratios = np.maximum(estimates, 1e-150) / np.maximum(exact, 1e-150)
    return max(ratios.max(), 1 / ratios.min())


def score_factor(pca, X):
    """By what factor, at worst, the scores' variances differ from ``explained_variance_``."""
    return worst_factor(pca.explained_variance_, pca.transform(X).var(axis=0))


def symmetric_noise(d, sigma, rng):
    """Deviation sigma on the diagonal and sigma / sqrt(2) off it."""
    square = rng.normal(0, sigma, (d, d))
    return (square + square.T) / 2


def best_times(contenders, repeats, pause=0.0):
    """Run the contenders in turn, each after a `pause`, and return the least time of each."""
    best = [math.inf] * len(contenders)
    for _ in range(repeats):
        for index, contender in enumerate(contenders):
            time.sleep(pause)
            start = time.perf_counter()
            contender()
            best[index] = min(best[index], time.perf_counter() - start)
    return best


def print_table(title, rows):
    """Print dicts as a Markdown table."""
    header = list(dict.fromkeys(key for row in rows for key in row))
    lines = [header, ["---"] * len(header), *([row.get(key, "") for key in header] for row in rows)]
    print(f"\n{title}\n")
    for line in lines:
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in line)
        print("| " + " | ".join(cells) + " |", flush=True)
