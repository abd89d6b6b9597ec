"""The four scree methods on light tails, heavy tails and contamination."""

import math

import numpy as np

from benchmarks.common import command_line, print_table
from skdppca import PrivateScree

METHODS = ["adaptive", "clipped", "huber", "pmwm"]


def contaminated(rng, shape):
    scores = rng.standard_normal(shape)
    scores[: shape[0] // 200] = 30
    return scores


# Each has unit variance, apart from the 0.5% of contaminated rows.
LAWS = {
    "Gaussian": lambda rng, shape: rng.standard_normal(shape),
    "t₃": lambda rng, shape: rng.standard_t(3, shape) / math.sqrt(3),
    "lognormal": lambda rng, shape: rng.lognormal(size=shape) / math.sqrt(math.e * (math.e - 1)),
    "contaminated": contaminated,
}


def errors(method, law, n, variances, repeats, unit=1.0, directions="identity"):
    """Relative errors, one row for each fit. The scores have a mean of 3."""
    found = []
    for seed in range(repeats):
        scores = LAWS[law](np.random.default_rng(seed), (n, len(variances))) * np.sqrt(variances)
        scree = PrivateScree(1, 1e-6, method, directions=directions, random_state=seed)
        found.append(scree.fit((scores + 3) * unit).explained_variance_ / unit**2)
    return np.array(found) / variances - 1


def main():
    repeats = 10 if command_line(__doc__).parse_args().quick else 100
    three, twenty = [10, 5, 2], 10 * 0.8 ** np.arange(20)
    settings = {
        **{law: (law, 10_000, three, repeats) for law in LAWS},
        "Gaussian, units 1e-6": ("Gaussian", 10_000, three, repeats, 1e-6),
        "Gaussian, units 1e6": ("Gaussian", 10_000, three, repeats, 1e6),
        "Gaussian, private directions": ("Gaussian", 10_000, three, repeats, 1.0, "private"),
        "Gaussian, 20 columns": ("Gaussian", 10_000, twenty, repeats),
        "t₃, n=200,000": ("t₃", 200_000, three, repeats // 5),
    }
    rows = []
    for name, setting in settings.items():
        rows.append({"scores": name})
        for method in METHODS:
            error = errors(method, *setting)
            rows[-1][method] = f"{np.median(np.abs(error)):.1%} ({np.median(error):+.1%})"
    print_table("Median absolute (and signed) relative error; n=10,000 at (1, 1e-6)", rows)

    rows = []
    for directions in "identity", "private":
        rows.append({"directions": directions})
        for method in METHODS:
            error = errors(method, "Gaussian", 2000, [10, 5], 4 * repeats, directions=directions)
            rows[-1][method] = f"{np.mean(np.abs(error).max(axis=1) < 0.25):.0%}"
    print_table("Runs with both variances within a quarter; two columns, n=2000", rows)


if __name__ == "__main__":
    main()
