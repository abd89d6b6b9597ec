"""Validated tables, served to one map-and-sum as float64 chunks of whole persons."""

from skdppca._tables.chunks import (
    LONGEST_PAIR_SPAN,
    Chunk,
    Converting,
    OwnedChunk,
    pair_spans,
    pairings,
    row_products,
    rows_per_chunk,
    spans,
)
from skdppca._tables.labels import is_null, read_labels
from skdppca._tables.levels import (
    Level,
    Levels,
    as_level,
    as_number,
    by_name,
    encoded_names,
    encoded_width,
)
from skdppca._tables.numbers import saturate
from skdppca._tables.output import map_rows, output_container, with_index
from skdppca._tables.persons import read_persons
from skdppca._tables.reading import open_table, shell_of
from skdppca._tables.rows import Rows, Weighing
from skdppca._tables.source import Reading, column_labels, shares_memory
from skdppca._tables.targets import with_labels, with_numeric_target

__all__ = [
    "LONGEST_PAIR_SPAN",
    "Chunk",
    "Converting",
    "Level",
    "Levels",
    "OwnedChunk",
    "Reading",
    "Rows",
    "Weighing",
    "as_level",
    "as_number",
    "by_name",
    "column_labels",
    "encoded_names",
    "encoded_width",
    "is_null",
    "map_rows",
    "open_table",
    "output_container",
    "pair_spans",
    "pairings",
    "read_labels",
    "read_persons",
    "row_products",
    "rows_per_chunk",
    "saturate",
    "shares_memory",
    "shell_of",
    "spans",
    "with_index",
    "with_labels",
    "with_numeric_target",
]
