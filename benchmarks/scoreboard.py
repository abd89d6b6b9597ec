"""Accuracy on 106 real tables. It needs the `scoreboard` extra."""

import argparse
import math
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from tqdm import tqdm

from benchmarks.common import print_table
from benchmarks.scoreboard_fits import PARTS, TABLES, measured

FAR_OFF, CLOSE = 1.5, 1.2  # factors in a variance
RESAMPLES = 300


def is_wrong(fits):
    return (fits.lost > 0.1) | (fits.variance_factor > FAR_OFF)


def is_bad(fits):
    return is_wrong(fits) | (fits.score_factor > FAR_OFF)


def is_good(fits):
    return (fits.lost < 0.03) & (fits.variance_factor < CLOSE) & (fits.score_factor < CLOSE)


def is_off(fits):
    return fits.variance_factor > math.exp(0.2)


def is_harmful(fits):
    return fits.gain < -0.02


FIGURES = {
    "pca": {
        "wrong": lambda fits: is_wrong(fits).mean(),
        "score factor over 1.5": lambda fits: (fits.score_factor > FAR_OFF).mean(),
        "score factor over 5": lambda fits: (fits.score_factor > 5).mean(),
        "bad, with no warning": lambda fits: (is_bad(fits) & ~fits.warned).mean(),
        "any warning": lambda fits: fits.warned.mean(),
        "a warning, among the good fits": lambda fits: fits.warned[is_good(fits)].mean(),
        "median lost": lambda fits: fits.lost.median(),
        "bars that cover, with no warning": lambda fits: fits.covered[~fits.warned].mean(),
    },
    "scree": {
        "bars that cover, with no warning": lambda fits: fits.covered[~fits.warned].mean(),
        "any warning": lambda fits: fits.warned.mean(),
    },
    "tuning": {"off": lambda fits: is_off(fits).mean()},
    "predictors": {
        "gain under -0.02": lambda fits: is_harmful(fits).mean(),
        "median gain over the exact one": lambda fits: (fits.gain / fits.exact_gain).median(),
    },
}
# What counts as a failure of one fit, and the measures to show of the tables with the most.
FAILURES = {
    "pca": (is_bad, ["lost", "variance_factor", "score_factor"]),
    "scree": (lambda fits: (1 - fits.covered) * ~fits.warned, ["covered"]),
    "tuning": (is_off, ["variance_factor"]),
    "predictors": (is_harmful, ["gain", "exact_gain"]),
}


def run(parts, seeds, jobs):
    tasks = (delayed(measured)(name, parts, seeds) for name in TABLES)
    tables = tqdm(Parallel(jobs, return_as="generator")(tasks), total=len(TABLES), unit="table")
    return pd.DataFrame([fit for table in tables for fit in table])


def percent(share):
    return f"{share:.2%}" if abs(share) < 0.01 else f"{share:.1%}"


def print_shares(fits):
    for part, own in fits.groupby("part", sort=False):
        cases = dict(list(own.groupby("case", sort=False)))
        rows = [
            {"figure": name} | {case: percent(figure(each)) for case, each in cases.items()}
            for name, figure in FIGURES[part].items()
        ]
        print_table(f"{part}: {own.table.nunique()} tables, {len(own):,} fits", rows)


def print_worst(fits, count):
    for part, own in fits.groupby("part", sort=False):
        fails, shown = FAILURES[part]
        by_table = own.assign(failed=fails(own)).groupby(["table", "case", "rows", "columns"])
        tables = by_table[["failed", "warned"]].mean().join(by_table[shown].median())
        worst = tables.sort_values(["failed", "warned"], ascending=[False, True])[:count]
        title = f"{part}: the worst tables, with the shares of their fits and the median measures"
        print_table(title, worst.reset_index().to_dict("records"))


def print_comparison(first, second):
    """The noise is the deviation of the change when the tables are drawn again, in pairs."""
    rng = np.random.default_rng(0)
    for part in first.part[first.part.isin(second.part)].unique():
        rows = []
        for case in first.case[first.part == part].unique():
            runs = [
                x[(x.part == part) & (x.case == case)].set_index("table") for x in (first, second)
            ]
            tables = runs[0].index.intersection(runs[1].index).unique()
            draws = rng.choice(tables, (RESAMPLES, len(tables)))
            resampled = [[x.loc[draw] for x in runs] for draw in draws]
            for name, figure in FIGURES[part].items():
                before, after = map(figure, runs)
                noise = np.nanstd([figure(new) - figure(old) for old, new in resampled])
                shares = {
                    "first": before,
                    "second": after,
                    "change": after - before,
                    "noise": noise,
                }
                rows.append(
                    {"case": case, "figure": name}
                    | {key: percent(share) for key, share in shares.items()}
                    | {"over twice the noise": "yes" if abs(after - before) > 2 * noise else ""}
                )
        print_table(part, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=list(PARTS), default=list(PARTS))
    parser.add_argument("--fits", type=int, default=3, help="of each table and case")
    parser.add_argument("--seed", type=int, default=0, help="that of the first fit")
    parser.add_argument("--jobs", type=int, default=-1, help="processes")
    parser.add_argument("--worst", type=int, default=10, help="how many tables to list")
    parser.add_argument("--save", type=Path, help="write every fit's measures to this CSV file")
    parser.add_argument(
        "--compare", nargs=2, type=Path, help="show two saved runs, and fit nothing"
    )
    options = parser.parse_args()
    if options.compare:
        print_comparison(*map(pd.read_csv, options.compare))
        return
    fits = run(options.parts, range(options.seed, options.seed + options.fits), options.jobs)
    if options.save:
        fits.to_csv(options.save, index=False)
    print_shares(fits)
    if options.worst:
        print_worst(fits, options.worst)


if __name__ == "__main__":
    main()
