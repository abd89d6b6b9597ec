"""The one walk over pipelines, column transformers, searches and whatever else holds estimators.

Types must match exactly, as a subclass can do anything.
"""

import copy
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer

from skdppca._support.checks import is_one_of


class Continuation:
    """A step that holds a fitted model, and maps each row of that model's output."""

    source_: Any


def is_written_here(node: Any) -> bool:
    return type(node).__module__.startswith("skdppca.")


def is_continuation(node: Any) -> bool:
    return isinstance(node, Continuation) and is_written_here(node)


def is_idle(node: Any) -> bool:
    return is_one_of(node, ["passthrough", "drop", None])


def final(node: Any) -> Any:
    """A fitted search's best estimator. Any other is its own."""
    return getattr(node, "best_estimator_", node)


def children(node: Any) -> list[tuple[Any, Any]] | None:
    """What a container holds, with the names. To this, a search is one estimator."""
    kind = type(node)
    if kind in (Pipeline, FeatureUnion):
        return list(node.steps if kind is Pipeline else node.transformer_list)
    if kind is FrozenEstimator:
        return [("frozen", node.estimator)]
    if is_continuation(node):
        return [("source", node.source_)]
    if kind in (list, tuple):
        return [x if _is_named(x) else (place, x) for place, x in enumerate(node)]
    if kind is not ColumnTransformer:
        return None
    if not hasattr(node, "transformers_"):
        return [*(each[:2] for each in node.transformers), ("remainder", node.remainder)]
    return [(name, x) for name, x, columns in fitted_entries(node) if not selects_nothing(columns)]


def fitted_entries(split: Any) -> list[tuple[str, Any, Any]]:
    """Those of a ColumnTransformer, which turns "passthrough" into an estimator as it is fitted."""
    return [
        (name, "passthrough" if type(x) is FunctionTransformer and x.func is None else x, columns)
        for name, x, columns in split.transformers_
    ]


def _is_named(entry: Any) -> bool:
    """Whether it is an entry of a Pipeline's ``steps``."""
    return type(entry) is tuple and len(entry) == 2 and isinstance(entry[0], str)


def selects_nothing(columns: Any) -> bool:
    chosen = np.asarray(columns)
    return chosen.size == 0 or (chosen.dtype == bool and not chosen.any())


def walk(node: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Everything in it with its path, in order. A container comes after what it holds."""
    for name, child in children(node) or ():
        yield from walk(child, f"{path}{name}: ")
    yield path, node


def leaves(node: Any) -> list[Any]:
    """All that are no containers, and do something."""
    return [each for _, each in walk(node) if children(each) is None and not is_idle(each)]


def with_winners(node: Any) -> Iterator[Any]:
    """As `walk`, with the best estimator of each of our searches in its place."""
    for _, each in walk(node):
        is_search = is_written_here(each) and final(each) is not each
        yield from with_winners(final(each)) if is_search else [each]


def steps_of(node: Any, *, subclasses: bool = False) -> list[Any]:
    """The steps that a row passes in turn: those of nested Pipelines, or else the one estimator."""
    if type(node) is Pipeline or (subclasses and isinstance(node, Pipeline)):
        return [x for _, step in node.steps for x in steps_of(step, subclasses=subclasses)]
    return [] if is_idle(node) else [node]


def opened(node: Any) -> list[Any]:
    """As `steps_of`, with the fitted steps that a search, a continuation or a freezer holds."""
    found = []
    for step in steps_of(node):
        if is_continuation(step):
            found += [*opened(step.source_), step]
        elif type(step) is FrozenEstimator:
            found += opened(step.estimator)
        else:
            found += [step] if final(step) is step else opened(final(step))
    return found


def with_last_opened(node: Any) -> list[Any]:
    """As `steps_of`, up to the model that a last search, continuation or freezer holds."""
    *earlier, last = steps_of(node) or [None]
    if is_continuation(last) or type(last) is FrozenEstimator:
        return earlier + with_last_opened(last.source_ if is_continuation(last) else last.estimator)
    return earlier + ([last] if final(last) is last else with_last_opened(final(last)))


def copied(node: Any, change: Callable[[Any], None]) -> Any:
    """A copy of it and of all its steps, on each of which `change` is called. They share arrays."""
    if type(node) is FrozenEstimator:
        return FrozenEstimator(copied(node.estimator, change))
    twin = copy.copy(node)
    for holder in {"steps", "transformer_list", "transformers_"} & set(
        getattr(twin, "__dict__", ())
    ):
        entries = [(x[0], copied(x[1], change), *x[2:]) for x in getattr(twin, holder)]
        setattr(twin, holder, entries)
    for holder in {"best_estimator_", "source_"} & set(getattr(twin, "__dict__", ())):
        setattr(twin, holder, copied(getattr(twin, holder), change))
    change(twin)
    return twin
