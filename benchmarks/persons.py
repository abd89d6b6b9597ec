"""Accuracy and speed with persons and weights, at (1, 1e-6)."""

import importlib
import sys
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from benchmarks.common import (
    best_times,
    command_line,
    print_table,
    real_frame,
    top_directions,
    variance_lost,
)
from skdppca import GDPPCA, PrivateStandardScaler, split_budget
from skdppca.metrics import sin_theta


def scaled_loss(name, X, repeats, **given):
    eps, losses = split_budget(1, 1e-6, [1, 1])[0].eps, []
    covariance = np.cov(X.T, aweights=given.get("weights"))
    correlation = covariance / np.sqrt(np.outer(*[np.diag(covariance)] * 2))
    for seed in range(repeats):
        scaled = PrivateStandardScaler(eps, random_state=seed).fit_transform(X, **given)
        pca = GDPPCA(eps, n_components=3, random_state=seed).fit(scaled, **given)
        losses.append(variance_lost(pca.components_, correlation))
    median, high = np.quantile(losses, [0.5, 0.9])
    return {"table": name, "median": f"{median:.1%}", "90th percentile": f"{high:.1%}"}


def strata(n, heavy, unit, repeats):
    errors = []
    for seed in range(repeats):
        rng = np.random.default_rng(seed)
        is_heavy = rng.random((n, 1)) < heavy
        X = rng.normal(size=(n, 5)) * np.where(is_heavy, [5, 1, 1, 1, 1], [1, 2.5, 1, 1, 1])
        X[:, 2:3] += 3 * is_heavy
        weights = np.where(is_heavy[:, 0], 9, 1) * unit
        pca = GDPPCA(n_components=1, random_state=seed).fit(X, weights=weights)
        covariance = np.cov(X.T, aweights=weights / unit)
        shift = (pca.mean_ - np.average(X, 0, weights)) / np.sqrt(np.diag(covariance))
        variance = pca.explained_variance_[0] / np.linalg.eigvalsh(covariance)[-1] - 1
        angle = sin_theta(pca.components_, top_directions(covariance, 1))
        errors.append([angle, abs(variance), np.abs(shift).max()])
    names = "sinΘ", "variance error", "largest error of mean_, in deviations"
    row = {"rows": f"{n:,}", "heavy stratum": f"{heavy:.0%}", "unit": f"{unit:g}"}
    return row | dict(zip(names, np.median(errors, axis=0), strict=True))


def other_checkout(folder):
    """The package in another checkout, imported beside this one."""
    others = {name: module for name, module in sys.modules.items() if "skdppca" not in name}
    with (
        mock.patch.dict(sys.modules, others, clear=True),
        mock.patch.object(sys, "path", [str(folder), *sys.path]),
    ):
        return importlib.import_module("skdppca")


def contests(n, d, baseline):
    rng = np.random.default_rng(0)
    X, ids = rng.standard_normal((n, d)), np.arange(n) // 5

    def fit(kind, **given):
        return lambda: (kind(n_components=5) if "PCA" in kind.__name__ else kind()).fit(X, **given)

    forms = {"sorted ids": ids, "shuffled ids": rng.permutation(ids)}
    forms["text ids"] = pd.Series(forms["shuffled ids"]).astype(str)
    for kind in GDPPCA, PrivateStandardScaler:
        fits = {name: fit(kind, persons=persons) for name, persons in forms.items()}
        if baseline:
            fits["other checkout, by row"] = fit(getattr(baseline, kind.__name__))
        by_row, *times = best_times([fit(kind), *fits.values()], 7 if n > 10**5 else 30)
        row = {"fit": f"{kind.__name__}, {n:,} × {d}", "seconds by row": by_row}
        yield row | {name: time / by_row for name, time in zip(fits, times, strict=True)}


def main():
    parser = command_line(__doc__)
    parser.add_argument("--baseline", type=Path, help="another checkout, to time beside this one")
    options = parser.parse_args()
    repeats, rows = 5 if options.quick else 50, []
    if (frame := real_frame(options.data, "rand_panel")) is not None:
        persons, X = frame.pop("person"), frame.to_numpy()
        rows.append(scaled_loss("RAND by row", X, repeats))
        rows.append(scaled_loss("RAND by person", X, repeats, persons=persons))
    if (frame := real_frame(options.data, "nhanes_adults")) is not None:
        frame = frame.select_dtypes("number").dropna()
        weights, X = frame.pop("WTMEC2YR").to_numpy(), frame.to_numpy()
        rows.append(scaled_loss("NHANES, complete rows", X, repeats))
        rows.append(scaled_loss("the same, weighted", X, repeats, weights=weights))
    print_table("Best top-3 variance of the correlation matrix lost by scaler and GDPPCA", rows)

    cases = [
        (20_000, 0.5, 1),
        (20_000, 0.5, 1e-9),
        (20_000, 0.1, 1e9),
        (5000, 0.5, 1),
        (5000, 0.1, 1),
    ]
    print_table("Two strata weighted 9 to 1; medians", [strata(*case, repeats) for case in cases])

    baseline = options.baseline and other_checkout(options.baseline)
    shapes = [(2000, 10), (100_000, 20), (1_000_000, 100)][: 2 if options.quick else 3]
    if baseline:
        warnings.simplefilter("ignore", baseline.PrivacyWarning)
    rows = [row for shape in shapes for row in contests(*shape, baseline)]
    print_table("Time with five rows a person, over the time by row", rows)


if __name__ == "__main__":
    main()
