"""A table sorted by cluster, on two local Dask workers and in memory."""

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

from benchmarks.common import best_times, command_line, print_table
from skdppca import GDPPCA
from skdppca.datasets import make_spiked
from skdppca.metrics import sin_theta


def main():
    n = 80_000 if command_line(__doc__).parse_args().quick else 400_000
    X, truth = make_spiked(n, 20, random_state=0)
    # Four clusters along the first component, which blocks within a chunk would not see.
    X += np.repeat([-9, -3, 3, 9], n // 4)[:, None] * truth[0]
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster) as client:
        blocks = client.scatter(np.split(X, 8))
        table = da.concatenate([da.from_delayed(block, (n // 8, 20), float) for block in blocks])
        fits = {"Dask": GDPPCA(n_components=2), "in memory": GDPPCA(n_components=2)}
        times = best_times([lambda: fits["Dask"].fit(table), lambda: fits["in memory"].fit(X)], 3)
    rows = [
        {"input": name, "sinΘ": sin_theta(pca.components_, truth), "seconds": seconds}
        for (name, pca), seconds in zip(fits.items(), times, strict=True)
    ]
    print_table(f"{n:,} × 20 at (1, 1e-6)", rows)


if __name__ == "__main__":
    main()
