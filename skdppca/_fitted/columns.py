"""Finding a step in a fitted pipeline, and what its columns stand for."""

from itertools import dropwhile
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import OneToOneFeatureMixin
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils.validation import check_is_fitted

from skdppca._estimators.base import final, is_ours
from skdppca._estimators.encoder import PrivateOneHotEncoder
from skdppca._estimators.pipelines import steps_of
from skdppca._estimators.projection import Projection
from skdppca._estimators.state import fit_of
from skdppca._fitted.composition import has_cache, nested, opened
from skdppca._results import Covariance, Linear
from skdppca._support.checks import is_one_of
from skdppca._support.typing import Array
from skdppca._tables import encoded_names

_LEAST_POOLED = 10  # over mu: fewer people in a pooled level are within the noise of its count


class Columns(NamedTuple):
    """Those that a step analysed, of which a category has one for each level."""

    names: list[str]
    originals: list[str]  # before encoding
    owners: Array  # each one's place among the originals
    shares: Array  # of the rows that have each level, and 0 for a number
    too_rare: Array  # whether each is a level that the fit left out, as noise hid it
    shown: Array  # the places of all but the pooled levels that are only noise

    @property
    def shown_names(self) -> list[str]:
        return [self.names[place] for place in self.shown]


def find_step(fitted: Any, attribute: str) -> tuple[Any, Pipeline]:
    """The last of our steps with `attribute`, and the part of `fitted` that ends with it."""
    steps = steps_of(fitted)
    cache = next((each.memory for each in nested(fitted) if has_cache(each)), None)
    for position, step in reversed(list(enumerate(steps))):
        if is_ours(step):
            check_is_fitted(step)
            for own in reversed(steps_of(final(step))):
                if hasattr(own, attribute):
                    return own, make_pipeline(*steps[: position + 1], memory=cache)
    raise ValueError(f"This needs a fitted skdppca estimator with {attribute}.")


def find_directions(fitted: Any) -> tuple[Any, Pipeline]:
    """The last PCA that has directions of its own, and the part of `fitted` up to its last PCA."""
    step, chain = find_step(fitted, "components_")
    while only_measures(step, chain):
        step = earlier_pcas(step, chain)[-1]
    return step, chain


def earlier_pcas(step: Any, fitted: Any) -> list[Any]:
    return [each for each in steps_before(step, fitted) if isinstance(each, Projection)]


def only_measures(step: Any, fitted: Any) -> bool:
    """Whether it only gives the variances of an earlier PCA's scores."""
    identity = is_one_of(getattr(step, "directions", None), ["identity"])
    return identity and bool(earlier_pcas(step, fitted))


def sees_whole_table(step: Any, fitted: Any) -> bool:
    """Whether its shares are of the table's variance, and not just of some earlier scores'."""
    return all(
        isinstance(each, Projection) and _only_turns(each)
        for each in dropwhile(lambda x: not isinstance(x, Projection), steps_before(step, fitted))
    )


def _only_turns(pca: Any) -> bool:
    return pca.n_components_ == pca.components_.shape[1] and not getattr(pca, "whiten", False)


def steps_before(step: Any, fitted: Any) -> list[Any]:
    steps = opened(steps_of(fitted))
    return steps[: steps.index(step)] if step in steps else []


def component_names(k: int) -> list[str]:
    return [f"PC{place + 1}" for place in range(k)]


def input_names(step: Any, fitted: Any) -> list[str]:
    """The columns that one of our steps was given. `fitted` is the step, or what holds it."""
    layout, earlier = fit_of(step).layout, steps_before(step, fitted)
    names = None
    for each in earlier:  # Each is asked in turn, as those in between may have seen arrays.
        if isinstance(each, Projection):
            # Another PCA's own components have these names too.
            prefix = "earlier " * isinstance(step, Projection)
            names = [prefix + name for name in component_names(each.n_components_)]
        elif is_ours(each) and hasattr(each, "get_feature_names_out"):
            names = _output_names(each, names)
        elif hasattr(each, "get_feature_names_out"):
            named = hasattr(each, "feature_names_in_")
            names = each.get_feature_names_out(None if named else names)
    if names is None or len(names) != layout.d or (layout.names and not is_ours(earlier[-1])):
        return layout.display_names
    return [*map(str, names)]


def _output_names(step: Any, names: Any) -> Any:
    """scikit-learn's own would be x0, x1, ... for labels that are not text."""
    names = fit_of(step).layout.display_names if names is None else names
    if isinstance(step, PrivateOneHotEncoder):
        return encoded_names(names, fit_of(step).values)
    return names if isinstance(step, OneToOneFeatureMixin) else step.get_feature_names_out()


def columns_of(step: Any, fitted: Any) -> Columns:
    fit, earlier = fit_of(step), steps_before(step, fitted)
    names = originals = input_names(step, fitted)
    if levels := getattr(fit.values, "levels", None) or {}:
        names = encoded_names(originals, levels).tolist()
    elif earlier and isinstance(earlier[-1], PrivateOneHotEncoder) and hasattr(fit.values, "mean"):
        originals, levels = input_names(earlier[-1], fitted), fit_of(earlier[-1]).values
    numbers = [place for place in range(len(originals)) if place not in levels]
    owners = np.array(numbers + [at for at in sorted(levels) for _ in range(len(levels[at]) + 1)])
    if not levels:
        return Columns(names, originals, owners, np.zeros(len(owners)), owners < 0, owners)
    is_level = np.isin(owners, list(levels))
    shares, too_rare = fit.values.mean.clip(0, 1) * is_level, is_level & ~_takes_part(fit.values)
    pooled = is_level & (owners != np.append(owners[1:], -1))
    few = shares <= _LEAST_POOLED / (fit.layout.n * fit.privacy.mu)
    shown = np.flatnonzero(~(pooled & (few | too_rare)))
    return Columns(names, originals, owners, shares, too_rare & (shares < 0.5), shown)


def _takes_part(values: Any) -> Array:
    """A fit leaves out a level whose variance does not show through the noise."""
    if isinstance(values, Covariance):
        return values.deviations > 0
    if isinstance(values, Linear):
        return np.abs(values.slopes).sum(axis=0) > 0
    if values.scatter is None or values.basis is not None:
        return np.ones(len(values.mean), dtype=bool)
    return np.diag(values.scatter.matrix) != 0
