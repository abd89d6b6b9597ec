"""From a row-wise function to the user's output."""

from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import validate_data

from skdppca._results import Layout, column_name
from skdppca._support.checks import listed
from skdppca._support.typing import Array, RowMap
from skdppca._tables.array import ArrayRows
from skdppca._tables.levels import Levels, refuse_unknown
from skdppca._tables.numbers import count_non_finite, refuse_non_finite, saturate
from skdppca._tables.reading import as_declared, shell_of
from skdppca._tables.source import Cells, Reading, Source, index_columns, open_source
from skdppca._tables.threads import BLAS, Threads

_WIDE = 256  # columns


def map_rows(
    estimator: Any,
    X: Any,
    function: RowMap,
    reading: Reading,
    *,
    width: int | None = None,
    levels: Levels | None = None,
    cell_by_cell: bool = False,
    keep_sparse: bool = False,
    of_sparse: RowMap | None = None,
) -> Any:
    """Apply `function` to X a chunk at a time, saturating at the largest finite value.

    X must have the columns seen in `fit` or, if `width` is given, that many. `function` sees
    missing cells as NaN, and columns of `levels` as indicators. If `cell_by_cell`, it may leave NaN
    as it is.
    `of_sparse` does the same for complete sparse rows, and is used for a wide table.
    """
    shell = shell_of(X)
    if reading.text != "all":
        # What was a number in `fit` is one now, though a lone None may have made it an object.
        reading = reading._replace(text="parse", declared=tuple(levels or ()), by_position=True)
    if width is None and hasattr(shell, "columns"):
        _check_columns(estimator, shell, open_source(shell, Reading(text="all")))
    source = open_source(shell, reading, int(shell is X), int(width is None))
    d = len(source.kinds)
    if width is None and not hasattr(shell, "columns"):
        validate_data(estimator, source.table, reset=False, skip_check_array=True)
    elif width not in (None, d):
        raise ValueError(f"X has {d} columns, but {width} are expected.")
    cells, names, dtype = source.cells(), source.names, source.dtype
    # Dask has its own threads.
    like, threads = None, Threads.of(getattr(estimator, "n_jobs", None) if shell is X else 1)
    if keep_sparse and sparse.issparse(cells.table):
        like = sparse.csr_array if isinstance(cells.table, sparse.sparray) else sparse.csr_matrix

    def apply(values: Array) -> Array:
        result = function(values)
        output = saturate(result, dtype)
        if cell_by_cell and output is not result:
            output[np.isnan(result) & np.isnan(values)] = np.nan
        return output

    def apply_to_all(cells: Cells) -> Any:
        if levels and reading.known_only:
            refuse_unknown(cells.vocabularies, levels, names)
        # BLAS rounds by its number of threads, so that must not follow the private number of rows.
        with np.errstate(all="ignore"), BLAS.held_at(1):
            return stacked(cells)

    def stacked(cells: Cells) -> Any:
        if of_sparse and sparse.issparse(table := cells.table) and d > _WIDE:
            output = saturate(of_sparse(table), dtype)
            if len(odd := np.flatnonzero(~np.isfinite(table @ np.zeros(d)))):
                output[odd] = chunk_by_chunk(Cells(table[odd], {}))
            return output
        return chunk_by_chunk(cells)

    def chunk_by_chunk(cells: Cells) -> Any:
        rows = ArrayRows.of(cells.table, threads, cells.vocabularies)
        rows = rows.map(lambda values: _checked(values, names, reading), d)
        rows = rows.encoded(levels) if levels else rows
        if like:
            return sparse.vstack([like(apply(chunk.values)) for chunk in rows], "csr")
        output = np.empty((rows.n, *function(np.zeros((0, rows.d))).shape[1:]), dtype)

        def fill(span: tuple[int, int]) -> int:
            output[slice(*span)] = apply(rows.chunk(*span).values)
            return 0

        threads.sum(fill, rows.spans(), None)
        return output

    if shell is X:
        return apply_to_all(cells)
    from skdppca._tables.dask_io import map_lazily

    for_parts = as_declared(source, reading)
    return map_lazily(
        X, lambda part: apply_to_all(open_source(part, for_parts).cells()), apply_to_all(cells)
    )


def with_index(estimator: BaseEstimator, X: Any, output: Any) -> Any:
    """Give the output a Dask or Arrow table's index, if `set_output` asks for pandas."""
    held = index_columns(X) if hasattr(X, "column_names") else []
    if held and hasattr(frame := _sample_output(estimator), "iloc"):
        alone = X.select(held).to_pandas()  # They are its index already, if the metadata says so.
        return type(frame)(output, (alone.set_index(held) if alone.shape[1] else alone).index)
    if shell_of(X) is X or not hasattr(X, "columns") or not hasattr(output, "compute"):
        return output
    frame = _sample_output(estimator)
    if hasattr(frame, "iloc"):
        from skdppca._tables.dask_io import computed_with_index

        blocks, index = computed_with_index(output)
        return type(frame)(np.concatenate(blocks), index)
    return output if isinstance(frame, np.ndarray) else output.compute()


def output_container(estimator: BaseEstimator) -> str | None:
    """The library that the estimator's own `set_output` named, if any."""
    with config_context(transform_output="default"):
        library = output_library(estimator)
    return None if library == "numpy" else library


def output_library(estimator: BaseEstimator) -> str:
    """By its own `set_output`, or by scikit-learn's configuration."""
    return type(_sample_output(estimator)).__module__.partition(".")[0]


def _sample_output(estimator: BaseEstimator) -> Any:
    probe = _OutputProbe()
    probe.__dict__ = dict(vars(estimator))
    return probe.transform(None)


class _OutputProbe(TransformerMixin, BaseEstimator):
    """scikit-learn has no public way to ask which container an estimator's output will have."""

    def transform(self, X: Any) -> Any:
        return np.zeros((1, 1))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        return np.array(["probe"], dtype=object)


def _checked(values: Array, names: Sequence[Any], reading: Reading) -> Array:
    refuse_non_finite(count_non_finite(values), names, missing_allowed=reading.missing)
    return values


def _check_columns(estimator: Any, X: Any, source: Source) -> None:
    """Of a frame. scikit-learn checks labels only if they are text, and 1.6 only in pandas."""
    layout, labels = estimator._fit.layout, list(source.names)
    if hasattr(estimator, "feature_names_in_"):
        expected = list(estimator.feature_names_in_)
        if labels == expected:
            return
        if hasattr(X, "iloc"):
            validate_data(estimator, X, reset=False, skip_check_array=True)
        wrong = not hasattr(X, "iloc") or _is_mislabelled(labels, layout)
    else:
        expected = list(layout.columns)
        if not (wrong := _is_mislabelled(labels, layout)):
            table = nw.to_native(source.table, pass_through=True)  # without its index columns
            validate_data(estimator, table, reset=False, skip_check_array=True)
    if wrong:
        raise ValueError(
            "The feature names should match those that were passed during fit, in the same "
            f"order: expected {listed(expected, 30)}, got {listed(labels, 30)}."
        )


def _is_mislabelled(labels: list[Any], layout: Layout) -> bool:
    """Labels are compared as text too, which is how a saved model holds dates and intervals."""
    if not (layout.frame or layout.names or layout.keys) or labels == list(layout.columns):
        return False
    got, expected = ([*map(column_name, each)] for each in (labels, layout.columns))
    if sorted(got) == sorted(expected):
        return got != expected
    # 0, 1, ... say nothing of what a column holds, and of new text labels scikit-learn warns.
    unchecked = labels == [*range(len(labels))] or all(type(each) is str for each in labels)
    return bool(layout.keys) and not unchecked
