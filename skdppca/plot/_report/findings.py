"""What a report leads with: the results that stand clear of the noise, in sentences."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from skdppca._estimators.state import fit_of
from skdppca._fitted.columns import Columns, columns_of, only_measures, sees_whole_table
from skdppca._support.typing import Array
from skdppca.plot._common import axis_names
from skdppca.plot._report.tables import clear_groups, correlation_bars
from skdppca.plot._report.wording import turned_far

_MOST_SENTENCES = 5  # on components, or on classes
_MOST_NAMED = 4  # columns of each sign in one sentence
_LEAST_NAMED = 0.5  # of the largest weight
_GROUPS_APART_Z = 3  # the two ends of several groups differ by chance more often than one pair


def of_step(step: Any, fitted: Any) -> Iterator[str]:
    columns = columns_of(step, fitted)
    if getattr(step, "n_components_", 0) and not only_measures(step, fitted):
        yield from _components(step, columns, with_shares=sees_whole_table(step, fitted))
    if hasattr(step, "coef_"):
        yield from _coefficients(step, columns)
    if hasattr(step, "covariance_"):
        yield from _correlations(step, columns)
    if hasattr(step, "group_sizes_"):
        yield from _groups(step)
    if hasattr(step, "cluster_sizes_") and (total := step.cluster_sizes_.sum()):
        sizes = step.cluster_sizes_ / total
        least, most = sizes.min(), sizes.max()
        yield f"Each of the {len(sizes)} clusters holds {least:.0%} to {most:.0%} of the table."


def _components(pca: Any, columns: Columns, *, with_shares: bool) -> Iterator[str]:
    k = pca.n_components_
    shares = getattr(pca, "explained_variance_ratio_", None) if with_shares else None
    if shares is not None and k > 1:
        yield f"The {k} components that were kept hold {shares.sum():.0%} of the variance."
    weights = pca.components_
    if hasattr(pca, "component_intervals"):
        weights = weights * (np.multiply(*pca.component_intervals()) > 0)
    turned = turned_far(pca)
    for place, own in enumerate(weights[:_MOST_SENTENCES]):
        name = f"PC{place + 1}" + ("" if shares is None else f" ({shares[place]:.0%})")
        caveat = " The noise may have turned it far." * (place in turned)
        yield f"{name} {_rises_and_falls(own, columns)}.{caveat}"


def _coefficients(model: Any, columns: Columns) -> Iterator[str]:
    slopes = fit_of(model).values.slopes  # for one standard deviation of each column
    if not hasattr(model, "classes_"):
        clear = slopes[0] * (np.multiply(*model.coef_intervals()) > 0)
        yield f"The prediction {_rises_and_falls(clear, columns)}."
    elif len(model.classes_) > 1:
        classes = model.classes_[-len(slopes) :][:_MOST_SENTENCES]
        for label, own in zip(classes, slopes, strict=False):
            yield f"The chance of “{label}” {_rises_and_falls(own, columns)}."


def _rises_and_falls(weights: Array, columns: Columns) -> str:
    weights, names = weights[columns.shown], columns.shown_names
    least, parts = _LEAST_NAMED * np.abs(weights).max(initial=0.0), []
    for verb, own in ("rises", weights), ("falls", -weights):
        largest = np.argsort(-own, kind="stable")[:_MOST_NAMED]
        if named := [names[place] for place in largest if own[place] > least]:
            parts.append(f"{verb} most with {_in_words(named)}")
    return ", and ".join(parts) or "has no column that stands clear of the noise"


def _correlations(fitted: Any, columns: Columns) -> Iterator[str]:
    shown = np.ix_(columns.shown, columns.shown)
    values, owners = fitted.correlation_[shown], columns.owners[columns.shown]
    # Two levels of one category always exclude each other, which is no finding.
    clear = (np.abs(values) - correlation_bars(fitted, columns.shown)) * (owners[:, None] < owners)
    largest = np.argsort(-clear, axis=None, kind="stable")[:_MOST_NAMED]
    names = columns.shown_names
    pairs = [
        f"{names[i]} with {names[j]} ({values[i, j]:z.2f})"
        for i, j in zip(*np.unravel_index(largest, clear.shape), strict=True)
        if clear[i, j] > 0
    ]
    if pairs:
        yield f"The clearest correlations are {_in_words(pairs)}."


def _groups(histogram: Any) -> Iterator[str]:
    if len(clear := np.flatnonzero(clear_groups(histogram))) < 2:
        return
    for axis, name in enumerate(axis_names(histogram)):
        means, errors = histogram.group_means_[:, axis], histogram.group_means_std_[:, axis]
        low, high = clear[np.argsort(means[clear])[[0, -1]]]
        if means[high] - means[low] > _GROUPS_APART_Z * np.hypot(errors[low], errors[high]):
            ends = f"“{histogram.groups_[high]}” lies highest and “{histogram.groups_[low]}” lowest"
            yield f"On {name}, the group {ends}."


def _in_words(names: Sequence[str]) -> str:
    return " and ".join([", ".join(names[:-1]), names[-1]] if names[1:] else names)
