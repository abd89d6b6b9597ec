"""Validated rows, served as float64 chunks to one map-and-sum."""

from skdppca._rows._base import Rows
from skdppca._rows._numbers import saturate
from skdppca._rows._read import column_names, is_dask, map_rows, read_rows

__all__ = ["Rows", "column_names", "is_dask", "map_rows", "read_rows", "saturate"]
