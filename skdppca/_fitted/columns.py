"""Finding a step in a fitted pipeline, and what its columns stand for."""

from itertools import dropwhile
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils.validation import check_is_fitted

from skdppca._analysis.covariance import owners_of
from skdppca._estimators.base import is_ours
from skdppca._estimators.encoder import PrivateOneHotEncoder
from skdppca._estimators.projection import Projection
from skdppca._estimators.state import fit_of
from skdppca._estimators.walk import final, opened, steps_of, walk
from skdppca._fitted.composition import has_cache
from skdppca._fitted.inputs import Input, Labels, inputs_of, steps_before
from skdppca._results import Covariance, Linear
from skdppca._support.checks import is_one_of
from skdppca._support.typing import Array
from skdppca._tables import encoded_names

_LEAST_POOLED = 10  # over mu: fewer people in a pooled level are within the noise of its count


class Columns(NamedTuple):
    """Those that a step analysed, of which a category has one for each level."""

    inputs: list[Input]
    originals: list[str]  # before encoding
    owners: Array  # each one's place among the originals
    shares: Array  # of the rows that have each level, and 0 for a number
    too_rare: Array  # whether each is a level that the fit left out, as noise hid it
    shown: Array  # the places of all but the pooled levels that are only noise

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.inputs]

    @property
    def shown_names(self) -> list[str]:
        return [self.inputs[place].name for place in self.shown]

    @property
    def units(self) -> Array:
        return np.array([each.unit for each in self.inputs])

    def in_own_units(self, values: Array) -> Array:
        """Undo any scaler before the step. The columns are the last axis."""
        return np.array([each.shift for each in self.inputs]) + self.units * values


def find_step(fitted: Any, attribute: str) -> tuple[Any, Pipeline]:
    """The last of our steps with `attribute`, and the part of `fitted` that ends with it."""
    steps = steps_of(fitted)
    cache = next((each.memory for _, each in walk(fitted) if has_cache(each)), None)
    for position, step in reversed(list(enumerate(steps))):
        if is_ours(step):
            check_is_fitted(step)
        for own in reversed(opened(step) * (step is final(step) or is_ours(step))):
            if is_ours(own) and hasattr(own, attribute):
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


def columns_of(step: Any, fitted: Any, labels: Labels = None) -> Columns:
    fit, earlier = fit_of(step), steps_before(step, fitted)
    inputs = inputs_of(step, fitted, labels)
    names = originals = [each.name for each in inputs]
    if levels := getattr(fit.values, "levels", None) or {}:
        names = encoded_names(originals, levels).tolist()
        inputs = [each for place, each in enumerate(inputs) if place not in levels]
        inputs += map(Input, names[len(inputs) :])
    elif earlier and isinstance(earlier[-1], PrivateOneHotEncoder) and hasattr(fit.values, "mean"):
        originals = [each.name for each in inputs_of(earlier[-1], fitted, labels)]
        levels = fit_of(earlier[-1]).values
    owners = owners_of(len(originals), levels)
    if not levels:
        return Columns(inputs, originals, owners, np.zeros(len(owners)), owners < 0, owners)
    is_level = np.isin(owners, list(levels))
    shares, too_rare = fit.values.mean.clip(0, 1) * is_level, is_level & ~_takes_part(fit.values)
    pooled = is_level & (owners != np.append(owners[1:], -1))
    few = shares <= _LEAST_POOLED / (fit.layout.n * fit.privacy.mu)
    shown = np.flatnonzero(~(pooled & (few | too_rare)))
    return Columns(inputs, originals, owners, shares, too_rare & (shares < 0.5), shown)


def _takes_part(values: Any) -> Array:
    """A fit leaves out a level whose variance does not show through the noise."""
    if isinstance(values, Covariance):
        return values.deviations > 0
    if isinstance(values, Linear):
        return np.abs(values.slopes).sum(axis=0) > 0
    if values.scatter is None or values.basis is not None:
        return np.ones(len(values.mean), dtype=bool)
    return np.diag(values.scatter.matrix) != 0
