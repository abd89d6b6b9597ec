"""Merging four sites that are split by age, against the exact analysis of all their rows."""

import numpy as np
import pandas as pd

from benchmarks.common import command_line, print_table, real_frame, variance_lost
from skdppca import PrivateCovariance, PrivatePCA, merge

SITES, ROWS = 4, 8000


def synthetic(rng):
    factors = rng.normal(size=(SITES * ROWS, 3))
    columns = factors @ rng.normal(size=(3, 16)) + 2 * rng.normal(size=(len(factors), 16))
    return pd.DataFrame(np.exp(columns / 10)).add_prefix("x").assign(Age=50 + 15 * factors[:, 0])


def measure(name, table, repeats):
    band = pd.qcut(table["Age"].rank(method="first"), SITES, labels=False)
    sites, exact = [table[band == index] for index in range(SITES)], table.corr().to_numpy()

    def lost(covariance):
        pca = PrivatePCA.from_covariance(covariance, 3, standardize=True)
        return variance_lost(pca.components_, exact)

    fits = [[PrivateCovariance().fit(site) for site in sites] for _ in range(repeats)]
    merged = [merge(each, disjoint=True) for each in fits]
    losses = [lost(each) for each in merged]
    spread = np.std([each.covariance_ for each in merged], axis=0)
    bars = np.mean([each.covariance_std_ for each in merged], axis=0)
    return {
        "table": name,
        "merged, median": f"{np.median(losses):.2%}",
        "worst": f"{max(losses):.2%}",
        "one site alone": f"{np.median([lost(site) for each in fits for site in each]):.1%}",
        "true noise over covariance_std_": np.median(spread / bars),
    }


def main():
    options = command_line(__doc__).parse_args()
    tables = {"synthetic": synthetic(np.random.default_rng(0))}
    if (frame := real_frame(options.data, "nhanes_adults")) is not None:
        numbers = frame.drop(columns="WTMEC2YR").select_dtypes("number")
        for name, rows in (
            ("NHANES, complete rows", numbers.dropna()),
            ("NHANES with gaps", numbers),
        ):
            tables[name] = rows.sample(SITES * ROWS, replace=True, random_state=0)
    rows = [measure(*item, 5 if options.quick else 50) for item in tables.items()]
    print_table("Best top-3 variance of the pooled correlation matrix that is lost", rows)


if __name__ == "__main__":
    main()
