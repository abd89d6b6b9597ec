"""What a step of a fitted pipeline was given: the earlier steps, and its columns' meanings."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from skdppca._estimators.base import is_ours
from skdppca._estimators.branches import fitted_branches, is_split
from skdppca._estimators.encoder import PrivateOneHotEncoder
from skdppca._estimators.imputer import PrivateImputer
from skdppca._estimators.projection import Projection
from skdppca._estimators.quantile_transformer import PrivateQuantileTransformer
from skdppca._estimators.scaler import PrivateStandardScaler
from skdppca._estimators.state import fit_of
from skdppca._estimators.walk import is_continuation, opened, with_winners
from skdppca._tables import encoded_names

Labels = Mapping[str, str] | None  # the words that readers should see for some columns


class Input(NamedTuple):
    """A column whose values are (original - shift) / unit, unless they are of another `kind`."""

    name: str
    shift: float = 0.0
    unit: float = 1.0
    kind: str = ""


class _Picked(NamedTuple):
    """On the way into a branch of a ColumnTransformer."""

    split: Any
    places: tuple[int, ...]


def steps_before(step: Any, fitted: Any) -> list[Any]:
    """Those that a row passes on its way to it."""
    if type(fitted) in (list, tuple):
        return next((steps_before(step, x) for x in fitted if _holds(x, step)), [])
    steps = opened(fitted)
    for position, each in enumerate(steps):
        if each is step:
            return steps[:position]
        for _, transformer, places in fitted_branches(each) if is_split(each) else ():
            if _holds(transformer, step):
                return [*steps[:position], _Picked(each, places), *steps_before(step, transformer)]
    return []


def _holds(fitted: Any, step: Any) -> bool:
    return any(each is step for each in with_winners(fitted))


def component_names(k: int, prefix: str = "PC") -> list[str]:
    return [f"{prefix}{place + 1}" for place in range(k)]


def inputs_of(step: Any, fitted: Any, labels: Labels = None) -> list[Input]:
    """`fitted` is the step, or what holds it. With `labels`, the names are for lay readers."""
    found, earlier = None, steps_before(step, fitted)
    for each in earlier:
        found = _after(each, found or _own_inputs(each, labels), labels)
        if isinstance(each, Projection) and isinstance(step, Projection):
            found = [Input(f"earlier {x.name}") for x in found]  # Its own have these names too.
    own = _own_inputs(step, labels)
    if found and len(found) == len(own):
        return found
    return [x._replace(kind="transformed" * bool(earlier)) for x in own]


def _own_inputs(step: Any, labels: Labels) -> list[Input]:
    step = step.split if isinstance(step, _Picked) else step
    unnamed = [f"x{place}" for place in range(getattr(step, "n_features_in_", 0))]
    names = fit_of(step).layout.display_names if is_ours(step) else unnamed
    return [Input((labels or {}).get(x, x)) for x in getattr(step, "feature_names_in_", names)]


def _after(step: Any, given: list[Input], labels: Labels) -> list[Input]:
    """A step's output, or none if that cannot be told."""
    if isinstance(step, _Picked):
        return [given[place] for place in step.places]
    if len(given) != getattr(step, "n_features_in_", None) and not is_continuation(step):
        given = _own_inputs(step, labels)
    if is_split(step):
        return _after_branches(step, given, labels)
    if isinstance(step, Projection) or is_continuation(step):
        prefix = "RC" if is_continuation(step) else "PC"
        return [*map(Input, component_names(step.n_components_, prefix))]
    if isinstance(step, PrivateStandardScaler):
        shifts, units = np.broadcast_arrays(*step._affine(), np.empty(len(given)))[:2]
        return [
            x._replace(shift=x.shift + x.unit * shift, unit=x.unit * unit)
            for x, shift, unit in zip(given, shifts, units, strict=True)
        ]
    if isinstance(step, PrivateQuantileTransformer):
        return [Input(x.name, kind="normal score" if step._is_normal() else "rank") for x in given]
    if isinstance(step, PrivateOneHotEncoder):
        return [*map(Input, encoded_names([x.name for x in given], fit_of(step).values))]
    if isinstance(step, PrivateImputer):
        return given
    if not hasattr(step, "get_feature_names_out"):
        return [Input(x.name, kind="transformed") for x in given]
    names = None if hasattr(step, "feature_names_in_") or not given else [x.name for x in given]
    return [
        Input((labels or {}).get(x, str(x)), kind="transformed")
        for x in step.get_feature_names_out(names)
    ]


def _after_branches(split: Any, given: list[Input], labels: Labels) -> list[Input]:
    outputs = []
    for branch in fitted_branches(split):
        own = [given[place] for place in branch.places] * branch.is_used
        for each in opened(branch.transformer) * branch.is_used:
            own = _after(each, own, labels)
        outputs += [(branch.name, x) for x in own]
    is_distinct = len({x.name for _, x in outputs}) == len(outputs)
    if is_distinct and (labels is not None or not split.verbose_feature_names_out):
        return [x for _, x in outputs]
    return [x._replace(name=f"{name}__{x.name}") for name, x in outputs]
