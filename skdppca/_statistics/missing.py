"""How many cells are missing, whether they are marked or are still NaN in a table as stored."""

from typing import Any

import numpy as np
from scipy import sparse

from skdppca._statistics.bounds import Box, bounded_mean
from skdppca._tables import Chunk, Rows
from skdppca.privacy import Statistic


def incomplete_share(rows: Rows) -> Statistic:
    """The share of the rows that have a missing cell."""

    def incomplete(chunk: Chunk) -> Chunk:
        missing = _missing(chunk)
        counts = (
            missing.sum(axis=1)
            if sparse.issparse(missing) or missing.any()
            else np.zeros(missing.shape[0])
        )
        return Chunk(counts.astype(np.float64)[:, None], chunk.weights, chunk.starts)

    return bounded_mean(rows.then(incomplete, d=1), Box(0.0, 1.0))


def missing_shares(rows: Rows) -> Statistic:
    """The share of each column's cells that are missing."""
    return bounded_mean(rows, _Missing(0.0, 1.0))


class _Missing(Box):
    """Proof: the indicators lie in the box."""

    def total(self, chunk: Chunk) -> Any:
        return _missing(chunk).T @ chunk.weights


def _missing(chunk: Chunk) -> Any:
    values: Any = chunk.values
    if sparse.issparse(values):
        return sparse.csr_array(
            (np.isnan(values.data), values.indices, values.indptr), values.shape
        )
    return np.isnan(values) if chunk.observed is None else ~chunk.observed
