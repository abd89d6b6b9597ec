"""Speed, as ratios between contenders that run in turn in one process."""

import math

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.common import best_times, command_line, print_table
from skdppca import GDPPCA


def gaussian(n, d):
    return np.random.default_rng(0).standard_normal((n, d))


def all_pairs(X, n_jobs=1):
    pca = GDPPCA(center=False, scree=None, block_size=None, n_jobs=n_jobs)
    return lambda: pca.fit(X)


def default_fit(X, **params):
    return lambda: GDPPCA(n_components=5, **params).fit(X)


def loop_over_rows(X):
    total = np.zeros((X.shape[1],) * 2)
    for i in range(len(X) - 1):
        differences = X[i + 1 :] - X[i]
        differences /= np.linalg.norm(differences, axis=1, keepdims=True)
        total += differences.T @ differences
    return total / math.comb(len(X), 2)


def ratio(name, first, second, repeats):
    times = best_times([first, second], repeats)
    return {
        "first / second": name,
        "first (s)": times[0],
        "second (s)": times[1],
        "ratio": times[0] / times[1],
    }


def main():
    repeats = 1 if command_line(__doc__).parse_args().quick else 5
    X = gaussian(5000, 20)
    with threadpool_limits(1):
        rows = [ratio("row loop / all pairs", lambda: loop_over_rows(X), all_pairs(X), repeats)]
    X = gaussian(200_000, 20)
    rows.append(ratio("200,000 / 20,000 rows", default_fit(X), default_fit(X[:20_000]), repeats))
    X = gaussian(2000, 10)
    rows.append(ratio("whole fit / all pairs, 2000", default_fit(X), all_pairs(X), repeats))
    print_table("Time", rows)


if __name__ == "__main__":
    main()
