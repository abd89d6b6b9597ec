import matplotlib
import numpy as np
import pytest
from hypothesis import settings

matplotlib.use("agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture
def X():
    return np.random.default_rng(0).normal(size=(5000, 4)) * [3, 2, 1, 0.5]
