"""Validated tables, served to one map-and-sum as float64 chunks of whole units of privacy."""

from skdppca._rows._base import Rows, Weighing
from skdppca._rows._chunks import (
    LONGEST_PAIR_SPAN,
    Chunk,
    pair_spans,
    pairings,
    row_products,
    rows_per_chunk,
    spans,
)
from skdppca._rows._labels import is_null, read_labels
from skdppca._rows._levels import Level, Levels, as_level, by_name, encoded_names, encoded_width
from skdppca._rows._numbers import saturate
from skdppca._rows._read import open_table
from skdppca._rows._source import Reading
from skdppca._rows._transform import map_rows, output_container, with_index

__all__ = [
    "LONGEST_PAIR_SPAN",
    "Chunk",
    "Level",
    "Levels",
    "Reading",
    "Rows",
    "Weighing",
    "as_level",
    "by_name",
    "encoded_names",
    "encoded_width",
    "is_null",
    "map_rows",
    "open_table",
    "output_container",
    "pair_spans",
    "pairings",
    "read_labels",
    "row_products",
    "rows_per_chunk",
    "saturate",
    "spans",
    "with_index",
]
