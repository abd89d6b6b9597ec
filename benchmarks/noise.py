"""The time of a million exact Gaussian draws, beside NumPy's and, if it is installed, OpenDP's."""

from importlib.util import find_spec

import numpy as np

from benchmarks.common import best_times, command_line, print_table
from skdppca.privacy import Budget, Randomness, Statistic


def opendp_sampler():
    import opendp.prelude as dp

    dp.enable_features("contrib")
    domain = dp.vector_domain(dp.atom_domain(T=float, nan=False))
    return dp.m.make_gaussian(domain, dp.l2_distance(T=float), scale=1.7)


def main():
    size = 10**5 if command_line(__doc__).parse_args().quick else 10**6
    rng = np.random.default_rng()
    values = rng.uniform(-100, 100, size)
    contenders = {
        "NumPy standard_normal, not exact": lambda: rng.standard_normal(size),
        "skdppca": lambda: Budget(1.0, Randomness(None, "")).gaussian("x", Statistic(values, 1.7)),
    }
    # A mean, as the best run would be one that happened to miss the slow path.
    times = np.mean([best_times(list(contenders.values()), 1) for _ in range(20)], axis=0)
    seconds = dict(zip(contenders, times.tolist(), strict=True))
    if find_spec("opendp"):
        sampler = opendp_sampler()
        (seconds["OpenDP make_gaussian"],) = best_times([lambda: sampler(values)], 1)
    rows = [
        {"sampler": name, "seconds": each, "ratio": each / times[0]}
        for name, each in seconds.items()
    ]
    print_table(f"{size:,} draws", rows)


if __name__ == "__main__":
    main()
