"""A ColumnTransformer's branches: which columns each takes, and how to put fitted ones together."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.preprocessing import FunctionTransformer

from skdppca._estimators.walk import fitted_entries, is_idle, steps_of
from skdppca._support.checks import column_places, is_integer, is_one_of
from skdppca._tables import Reading, column_labels, output_container

_REST = "remainder"


class Branch(NamedTuple):
    name: str
    transformer: Any
    places: tuple[int, ...]

    @property
    def is_used(self) -> bool:
        return bool(self.places) and not is_one_of(self.transformer, ["drop"])

    @property
    def width(self) -> int:
        """That of its output, once it is fitted."""
        steps = steps_of(self.transformer) * self.is_used
        return len(steps[-1].get_feature_names_out()) if steps else len(self.places) * self.is_used


def is_split(step: Any) -> bool:
    return type(step) is ColumnTransformer


def branches_of(split: Any, columns: Sequence[Any]) -> list[Branch]:
    """Those that it was given, for a table with these columns, and then its remainder."""
    given = [Branch(name, x, _places(chosen, columns)) for name, x, chosen in split.transformers]
    taken = {place for branch in given for place in branch.places}
    rest = tuple(place for place in range(len(columns)) if place not in taken)
    return [*given, Branch(_REST, split.remainder, rest)]


def fitted_branches(split: Any) -> list[Branch]:
    columns = list(getattr(split, "feature_names_in_", range(split.n_features_in_)))
    return [Branch(name, x, _places(chosen, columns)) for name, x, chosen in fitted_entries(split)]


def _places(chosen: Any, columns: Sequence[Any]) -> tuple[int, ...]:
    if callable(chosen) or np.isscalar(chosen):
        raise ValueError(
            f"Give each branch of the ColumnTransformer a list of columns, not {chosen!r:.80}."
        )
    every = np.arange(len(columns))
    if isinstance(chosen, slice):
        start, stop = chosen.start, chosen.stop
        if isinstance(start, str):
            (start,) = column_places("ColumnTransformer", [start], columns)
        if isinstance(stop, str):  # A slice of names includes its end.
            stop = column_places("ColumnTransformer", [stop], columns)[0] + 1
        return tuple(every[start : stop : chosen.step].tolist())
    # A number is a position, even in a frame whose columns are labelled by numbers.
    keys = [key + len(every) if is_integer(key) and key < 0 else key for key in chosen]
    known = columns if any(isinstance(key, str) for key in keys) else range(len(every))
    return tuple(column_places("ColumnTransformer", keys, known))


def names_levels(selector: Any) -> bool:
    """pandas matches such a dtype by its levels, so one person could decide what is chosen."""
    return any(map(_has_levels, _listed(selector.dtype_include) + _listed(selector.dtype_exclude)))


def without_levels(selector: Any) -> Any:
    """In which any categorical dtype stands for all of them."""
    if not names_levels(selector):
        return selector
    include, exclude = (
        ["category" if _has_levels(each) else each for each in _listed(dtypes)] or None
        for dtypes in (selector.dtype_include, selector.dtype_exclude)
    )
    return make_column_selector(selector.pattern, dtype_include=include, dtype_exclude=exclude)


def _listed(dtypes: Any) -> list[Any]:
    if isinstance(dtypes, Iterable) and not isinstance(dtypes, str):
        return list(dtypes)
    return [] if dtypes is None else [dtypes]


def _has_levels(dtype: Any) -> bool:
    return not callable(dtype) and getattr(dtype, "categories", None) is not None


def with_columns_listed(estimator: Any, shell: Any) -> tuple[Any, Sequence[Any]]:
    """A copy in which a first ColumnTransformer lists its columns, and then all the table's.

    It reads no cell of `shell`.
    """
    if not any(map(is_split, steps_of(estimator)[:1])):
        return estimator, ()
    split, labels = steps_of(twin := clone(estimator))[0], column_labels(shell)
    columns = labels or range(np.shape(shell)[-1])
    split.transformers = [
        (name, x, without_levels(chosen)(shell) if type(chosen) is make_column_selector else chosen)
        for name, x, chosen in split.transformers
    ]
    # Names that are text are kept, as a step's `categories` may use them.
    keys = columns if all(isinstance(x, str) for x in columns) else range(len(columns))
    given = branches_of(split, columns)[:-1]
    split.transformers = [(name, x, [keys[at] for at in places]) for name, x, places in given]
    return twin, columns


def reading_of(step: Any, columns: Sequence[Any] = ()) -> Reading:
    """How one of our estimators, or a ColumnTransformer of them, reads a table of these columns."""
    if not is_split(step):
        return step._reading() if hasattr(step, "_reading") else Reading(missing=True)
    declared: set[int] = set()
    for branch in branches_of(step, columns) if columns else ():
        for first in steps_of(branch.transformer)[:1] * branch.is_used:
            taken = [columns[at] for at in branch.places]
            declared |= {branch.places[at] for at in reading_of(first, taken).named_places(taken)}
    return Reading(missing=True, text="levels", declared=(*sorted(declared),), by_position=True)


def assemble(split: Any, names: Sequence[str] | None, d: int, fitted: Sequence[Branch]) -> None:
    """Make `split` a fitted ColumnTransformer with these branches. No row is read.

    scikit-learn has no public way to do that, so it is fitted on a row of zeros with stand-ins.
    """
    given, remainder, output = split.transformers, split.remainder, output_container(split)
    split.transformers = [(x.name, _stand_in(x), list(x.places)) for x in fitted if x.name != _REST]
    split.remainder = next((_stand_in(x) for x in fitted if x.name == _REST), "drop")
    with config_context(transform_output="default"):
        (split.set_output(transform="default") if output else split).fit(np.zeros((1, d)))
    made = {name: x for name, x, _ in split.transformers_}
    split.transformers, split.remainder = given, remainder
    split.transformers_ = [
        (name, made[name] if is_idle(x) else x, [names[at] if names else at for at in places])
        for name, x, places in fitted
        if name in made
    ]
    if names:
        split.feature_names_in_ = np.array(names, dtype=object)
    if output:  # Its names must then be distinct.
        split.set_output(transform=output).get_feature_names_out()


def _stand_in(branch: Branch) -> Any:
    """A pickle may keep it, so it names no code of ours."""
    resized = FunctionTransformer(np.resize, kw_args={"new_shape": (1, branch.width)})
    return branch.transformer if is_idle(branch.transformer) else resized
