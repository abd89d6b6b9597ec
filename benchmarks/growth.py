"""How time and memory grow when a table has ten times the rows."""

from functools import partial

import numpy as np

from benchmarks.common import best_times, command_line, print_table
from benchmarks.shapes import gaussian, peak_mib
from skdppca import (
    GDPPCA,
    PrivateGroupMeans,
    PrivateKMeans,
    PrivateLinearRegression,
    PrivateLogisticRegression,
    PrivatePCA,
    evaluate,
    rotate,
)


def works(n):
    X, rng = gaussian(n, 20), np.random.default_rng(0)
    y, groups = X[:, 0] + rng.normal(size=n), rng.integers(51, size=n)
    pca, classifier = PrivatePCA(5).fit(X), PrivateLogisticRegression().fit(X, y > 0)
    return {
        "PrivatePCA": partial(pca.fit, X),
        "GDPPCA": partial(GDPPCA(n_components=5).fit, X),
        "PrivateLinearRegression": partial(PrivateLinearRegression().fit, X, y),
        "PrivateLogisticRegression": partial(classifier.fit, X, y > 0),
        "PrivateKMeans": partial(PrivateKMeans(5).fit, X),
        "PrivateGroupMeans": partial(PrivateGroupMeans().fit, X, groups),
        "evaluate": partial(evaluate, classifier, X, y > 0),
        "rotated scores": partial(rotate(pca).transform, X),
    }


def main():
    n = 20_000 if command_line(__doc__).parse_args().quick else 200_000
    rows, usual, large = [], works(n), works(10 * n)
    for name in usual:
        before, after = best_times([usual[name], large[name]], 3)
        low, high = peak_mib(usual[name]), peak_mib(large[name])
        row = {"work": name, "seconds": before, "time grows by": after / before}
        rows.append(row | {"peak MiB": low, "memory grows by": high / low})
    print_table(f"From {n:,} to {10 * n:,} rows of 20 columns", rows)


if __name__ == "__main__":
    main()
