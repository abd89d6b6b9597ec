"""Tables like those that analysts bring."""

import numpy as np
import pandas as pd


def survey(n, rng):
    """Numbers in unlike units and two categories, from two factors."""
    wealth, size = rng.normal(size=(2, n))
    own = iter(rng.normal(0, 0.6, (7, n)))
    return pd.DataFrame(
        {
            "income": 50 + 12 * (wealth + next(own)),
            "school": np.array(["low", "mid", "high"])[np.digitize(wealth + next(own), [-1, 0.3])],
            "rooms": 5 + wealth + next(own),
            "debt": -3 * (wealth + next(own)),
            "height": 170 + 8 * (size + next(own)),
            "sex": np.where(size + next(own) > 0, "m", "f"),
            "weight": 75 + 9 * (size + next(own)),
        }
    )


def questionnaire(n, rng, factors=3, items=5):
    """Correlated factors of unlike strength, each with items of its own."""
    scores = rng.normal(size=(n, factors)) + 0.5 * rng.normal(size=(n, 1))
    pattern = np.kron(np.diag(np.linspace(1.3, 0.8, factors)), np.linspace(1, 0.5, items))
    return scores @ pattern + rng.normal(0, 0.7, (n, factors * items))


def standardized_flags(n, d, most, rng):
    """Gaussian columns between flags, whose shares of the rows rise from 5% to `most`."""
    X = rng.normal(size=(n, d))
    flags = X[:, ::2]
    flags[:] = rng.random(flags.shape) < np.linspace(0.05, most, flags.shape[1])
    return (X - X.mean(axis=0)) / X.std(axis=0)
