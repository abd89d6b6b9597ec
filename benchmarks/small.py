"""Small tables: the variance lost against people, for three kinds of public knowledge."""

from pathlib import Path

import numpy as np

from benchmarks.classical import medians
from benchmarks.common import (
    command_line,
    print_table,
    real_tables,
    top_directions,
    variance_lost,
)
from skdppca import PrivateCovariance, PrivatePCA, merge
from skdppca.metrics import sin_theta

SIZES = {
    "wine_quality": [250, 500, 1000, 2000, 4000],
    "california_housing": [250, 500, 1000, 2000, 4000],
    "nhanes_adults": [500, 1000, 2000, 4000],
    "bfi": [500, 1000, 2000],
}
PUBLIC = 100
KNOWLEDGE = {
    "nothing": lambda table, public: {},
    "bounds": lambda table, public: {"bounds": (table.min(axis=0), table.max(axis=0))},
    "100 public rows": lambda table, public: {"public_rows": public},
}


def split(table, seed):
    """Public rows with each column shuffled on its own, and the other rows in random order."""
    rng = np.random.default_rng(seed)
    rows = rng.permutation(table)
    return rng.permuted(rows[:PUBLIC], axis=0), rows[PUBLIC:]


def loss(table, n, knowledge, repeats):
    def measure(seed):
        public, rows = split(table, seed)
        pca = PrivatePCA(3, standardize=True, random_state=seed, **knowledge(table, public))
        return variance_lost(pca.fit(rows[:n]).components_, np.corrcoef(rows[:n].T))

    return medians(measure, repeats)


def wine_cases(table, repeats):
    cases = KNOWLEDGE | {
        "public rows three times too large": lambda table, public: {"public_rows": 3 * public}
    }
    for name, knowledge in cases.items():
        yield f"6,000 rows, given {name}", loss(table, 6000, knowledge, repeats)

    def ten_sites(seed, knowledge):
        public, rows = split(table, seed)
        fits = [
            PrivateCovariance(random_state=10 * seed + index, **knowledge(table, public)).fit(site)
            for index, site in enumerate(np.array_split(rows, 10))
        ]
        pca = PrivatePCA.from_covariance(merge(fits, disjoint=True), 3, standardize=True)
        return variance_lost(pca.components_, np.corrcoef(rows.T))

    for name in "nothing", "100 public rows":
        lost = medians(lambda seed, name=name: ten_sites(seed, KNOWLEDGE[name]), repeats // 2)
        yield f"ten merged sites, given {name}", lost


def one_spike(d, repeats):
    """10,000 rows with a variance of 6 along one random direction, and 1 along the others."""

    def measure(seed):
        rng = np.random.default_rng(seed)
        spike = rng.normal(size=d)
        X = rng.normal(size=(10_000, d))
        X += rng.normal(0, 5**0.5, (10_000, 1)) * spike / np.linalg.norm(spike)
        components = PrivatePCA(1, random_state=seed).fit(X).components_
        return sin_theta(components, top_directions(np.cov(X.T), 1))

    return medians(measure, repeats)


def draw(losses, path):
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(
        1, len(losses), figsize=(11, 3.2), sharey=True, squeeze=False, layout="constrained"
    )
    for ax, (name, by_size) in zip(axes[0], losses.items(), strict=True):
        for kind, marker in zip(KNOWLEDGE, "os^", strict=True):
            lost = [100 * each[kind] for each in by_size.values()]
            ax.loglog(list(by_size), lost, marker=marker, label=kind)
        ax.set_xticks(list(by_size), [f"{n:,}" for n in by_size])
        ax.set(title=name, xlabel="people")
        ax.yaxis.set_major_formatter("{x:g}%")
        ax.minorticks_off()
        ax.grid(alpha=0.3)
    axes[0, 0].set_ylabel("top-3 variance lost")
    axes[0, -1].legend(title="given", loc="lower left")
    figure.savefig(path, dpi=90)


def main():
    parser = command_line(__doc__)
    parser.add_argument("--figure", type=Path, help="where to draw the losses")
    options = parser.parse_args()
    repeats, tables = 5 if options.quick else 41, real_tables(options.data, SIZES)
    losses = {
        name: {
            n: {kind: loss(table, n, knowledge, repeats) for kind, knowledge in KNOWLEDGE.items()}
            for n in SIZES[name]
        }
        for name, table in tables.items()
    }
    rows = [
        {"table": f"{name}, {n:,} × {tables[name].shape[1]}"}
        | {kind: f"{lost:.2%}" for kind, lost in each.items()}
        for name, by_size in losses.items()
        for n, each in by_size.items()
    ]
    print_table("Standardized: the median share of the best top-3 variance that is lost", rows)
    if options.figure and losses:
        draw(losses, options.figure)
    if "wine_quality" in tables:
        cases = wine_cases(tables["wine_quality"], repeats)
        print_table("Wine", [{"case": name, "lost": f"{lost:.2%}"} for name, lost in cases])
    row = {f"{d} columns": one_spike(d, repeats // 4) for d in (120, 200, 255, 256)}
    print_table("Median sinΘ with one spike in 10,000 rows", [row])


if __name__ == "__main__":
    main()
