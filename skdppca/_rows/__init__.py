"""Validated tables, served to one map-and-sum as float64 chunks of whole units of privacy."""

from skdppca._rows._base import Rows, Weighing
from skdppca._rows._chunks import Chunk, pair_spans, pairings, rows_per_chunk, spans
from skdppca._rows._labels import is_null, read_labels
from skdppca._rows._numbers import saturate
from skdppca._rows._read import Table, map_rows, open_table

__all__ = [
    "Chunk",
    "Rows",
    "Table",
    "Weighing",
    "is_null",
    "map_rows",
    "open_table",
    "pair_spans",
    "pairings",
    "read_labels",
    "rows_per_chunk",
    "saturate",
    "spans",
]
