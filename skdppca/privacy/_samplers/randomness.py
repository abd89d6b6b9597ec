"""The source of every random bit in a fit."""

import os
import zlib

import numpy as np
from scipy.special import ndtri

from skdppca._support.checks import check_integer
from skdppca._support.typing import Array, Seed


def check_seed(random_state: Seed) -> None:
    if not isinstance(random_state, np.random.RandomState | np.random.Generator):
        check_integer("random_state", random_state, 0, also=[None])


class Randomness:
    """Random bytes: the operating system's, or repeatable ones if seeded.

    `domain` separates the streams that different classes derive from the same seed. `uniform`,
    `normal` and `exponential` are floating-point draws; releases use the exact ones of `Budget`.
    """

    def __init__(self, random_state: Seed, domain: str) -> None:
        self.seeded = random_state is not None
        self._bytes = self._bytes_for_splits = os.urandom
        if isinstance(random_state, np.random.RandomState | np.random.Generator):
            random_state = int.from_bytes(random_state.bytes(32))
        if random_state is not None:
            seed = np.random.SeedSequence(
                int(random_state), spawn_key=[zlib.crc32(domain.encode())]
            )
            # Two streams, so that how much noise a table needs cannot shift a later split.
            self._bytes_for_splits = np.random.default_rng(seed).bytes
            self._bytes = np.random.default_rng(seed.spawn(1)[0]).bytes

    def _words(self, size: int) -> Array:
        """Independent, uniform 64-bit integers."""
        return np.frombuffer(self._bytes(8 * size), dtype="<u8")

    def uniform(self, size: int) -> Array:
        """Draws from (0, 1]. They have 128 bits, so tails are cut only beyond 2**-129."""
        words = self._words(2 * size)
        return (words[:size] + (words[size:] + 0.5) * 2.0**-64) * 2.0**-64

    def normal(self, size: int) -> Array:
        # Both tails come from the lower one, where floats near 0 resolve it.
        signs = 1.0 - 2.0 * (np.frombuffer(self._bytes(size), dtype=np.uint8) & 1)
        return signs * ndtri(self.uniform(size) / 2)

    def exponential(self, size: int) -> Array:
        return -np.log(self.uniform(size))

    def integer(self, stop: int) -> int:
        """An exactly uniform draw from range(stop), for stop up to 2**128."""
        while (draw := int.from_bytes(self._bytes(32))) >= 2**256 - 2**256 % stop:
            pass
        return draw % stop

    def shuffler(self) -> np.random.Generator:
        """A generator for sampling and splitting rows. Its draws are never released."""
        return np.random.default_rng(int.from_bytes(self._bytes_for_splits(32)))
