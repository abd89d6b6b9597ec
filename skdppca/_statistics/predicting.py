"""What a released predictor makes of a row, and the sums that train one."""

import math
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
from scipy import sparse
from scipy.special import expit, log_softmax, softmax

from skdppca._results import Clusters, Linear
from skdppca._statistics.bounds import bounded_mean, bounded_sum, clip, within_unit_norm
from skdppca._statistics.cells import by_column
from skdppca._statistics.filling import filled, solved
from skdppca._statistics.signs import Winsorized, squared_norms
from skdppca._support.typing import Array, Product, RowMap
from skdppca._tables import Chunk, Levels, Rows, row_products, rows_per_chunk, spans
from skdppca.privacy import Statistic

_LARGEST_FEATURE = 1e50  # so that no product or square of features overflows


def linear_values(model: Linear, product: Product = row_products) -> RowMap:
    """Predictions or logits."""
    return lambda values: product(_standardized(values, model), model.slopes.T) + model.at_mean


def _standardized(values: Array, model: Linear) -> Array:
    """A gap gets its mean, given the other cells if those are modelled."""
    offsets, precision = np.array(values, np.float64, order="C"), model.precision
    missing = np.isnan(offsets)
    by_column(np.subtract, offsets, model.mean, offsets)
    by_column(np.divide, offsets, model.scales, offsets)
    if not missing.any():
        return offsets
    if precision is None:
        return np.where(missing, 0.0, offsets)

    def solve(columns: Array, pulls: Array) -> tuple[Array, Array]:
        return solved(precision[columns[:, :, None], columns[:, None, :]], pulls)

    return filled(offsets, missing, lambda x: row_products(x, precision), solve)[0]


def class_logits(logits: Array, classes: int) -> Array:
    """One for each class. Two classes have a single logit, that of the second."""
    return np.hstack([np.zeros_like(logits), logits]) if classes == 2 else logits


def nearest(values: Array, centres: Array, product: Product = row_products) -> Array:
    """The place of each row's nearest centre."""
    middle = centres.mean(axis=0)  # About it, far-off columns lose no digits.
    apart = centres - middle
    halves, places = squared_norms(apart) / 2, np.empty(len(values), np.intp)
    for start, stop in spans(len(values), rows_per_chunk(len(centres))):
        nearness = product(by_column(np.subtract, values[start:stop], middle), apart.T)
        places[start:stop] = by_column(np.subtract, nearness, halves, nearness).argmax(axis=1)
    return places


def distance_to_nearest(values: Array, centres: Array) -> Array:
    return np.sqrt(squared_norms(values - centres[nearest(values, centres)]))


def distances_to_nearest(rows: Rows, centres: Array) -> Rows:
    """Squared."""
    product = rows.product
    return rows.map(lambda x: squared_norms(x - centres[nearest(x, centres, product)])[:, None], 1)


def predictor_scores(rows: Rows, model: Linear | Clusters, unit: float) -> Rows:
    """Each row's log-likelihood, up to a constant, for comparing predictors.

    Errors count in this `unit`. A regression's rows end with their target.
    """
    if isinstance(model, Clusters):
        return distances_to_nearest(rows, model.centres).map(lambda x: -x / unit**2, 1)
    levels, predict, target = model.levels or {}, linear_values(model), rows.d - 1
    if (classes := model.classes) is None:
        place = target - len(levels)

        def errors(values: Array) -> Array:
            predicted = predict(np.delete(values, place, axis=1))
            return -(((predicted - values[:, [place]]) / unit) ** 2) / 2

        return _of_nan_rows(rows, levels, errors)

    def log_chances(values: Array) -> Array:
        features, labels = np.split(values, [len(model.mean)], axis=1)
        logs = log_softmax(class_logits(predict(features), len(classes)), axis=1)
        # A label that the model does not know has no chance at all.
        logs = np.column_stack([logs[:, : len(classes)], np.full(len(logs), -_LARGEST_FEATURE)])
        return np.take_along_axis(logs, labels.argmax(axis=1)[:, None], axis=1)

    return _of_nan_rows(rows, levels | {target: classes}, log_chances)


def _of_nan_rows(rows: Rows, levels: Levels, function: RowMap) -> Rows:
    return (rows.encoded(levels) if levels else rows).with_nan().map(function, 1)


def with_residuals(rows: Rows, model: Linear, matrix: Array) -> Rows:
    """Of encoded rows that end with their target: the error over `residual_scale`, and then the
    standardized columns times `matrix`."""
    both, product = np.hstack([model.slopes.T, matrix]), rows.product

    def columns(values: Array) -> Array:
        found = product(_standardized(values[:, :-1], model), both)
        errors = (values[:, -1] - model.at_mean - found[:, 0]) / (model.residual_scale or 1.0)
        found[:, 0] = np.nan_to_num(errors)
        return found

    return rows.with_nan().map(columns, 1 + matrix.shape[1])


def squared_overshoots(rows: Rows, model: Linear) -> Rows:
    """How much farther from the mean each prediction is than its target, in `target_scale`."""
    predict = linear_values(model, rows.product)

    def overshoots(values: Array) -> Array:
        sizes = np.abs(np.hstack([predict(values[:, :-1]), values[:, -1:]]) - model.at_mean)
        return (np.fmax(sizes[:, :1] - sizes[:, 1:], 0.0) / (model.target_scale or 1.0)) ** 2

    return rows.with_nan().map(overshoots, 1)


def whitened(rows: Rows, mean: Array, matrix: Array) -> Rows:
    """(x - mean) @ matrix of the first columns, with gaps at the mean; then 1; then the others."""
    (d, width), product = matrix.shape, rows.product

    def step(chunk: Chunk) -> Chunk:
        offsets = chunk.values[:, :d] - mean
        if chunk.observed is not None:
            offsets[~chunk.observed[:, :d]] = 0.0
        parts = product(offsets, matrix), np.ones(len(offsets)), chunk.values[:, d:]
        return Chunk(np.column_stack(parts), chunk.weights, chunk.starts)

    return rows.then(step, d=rows.d - d + width + 1)


@dataclass(frozen=True)
class _Gradients:
    """The logistic loss's gradient, shortened to `radius`, in units of the radius.

    A row has its features and then an indicator of each class. With no class, it adds nothing.
    Proof: the gradient is r z' for the residuals r and features z, and has the Frobenius norm
    |r| |z|. Whatever the labels, it is scaled into the unit ball, which has a diameter of 2.
    """

    slopes: Array  # a column for each logit
    radius: float
    least_residual: float  # a smaller |r| counts as this in the clip, which only shortens it more
    product: Product

    def diameter(self, d: int) -> float:
        return 2.0

    def total(self, chunk: Chunk) -> Array:
        p, count = self.slopes.shape
        features = clip(chunk.values[:, :p], -_LARGEST_FEATURE, _LARGEST_FEATURE)
        labels, logits = clip(chunk.values[:, p:], 0.0, 1.0), self.product(features, self.slopes)
        chances = expit(logits) if count == 1 else softmax(logits, axis=1)
        residuals = labels[:, -count:] - chances * reduce(np.maximum, labels.T)[:, None]
        residuals = clip(residuals, -1.0, 1.0)
        sizes = np.maximum(squared_norms(residuals), self.least_residual**2)
        lengths = np.sqrt(sizes * squared_norms(features))
        return features.T @ (
            residuals * (chunk.weights / np.maximum(lengths, self.radius))[:, None]
        )

    confined = staticmethod(within_unit_norm)


def mean_gradient(rows: Rows, slopes: Array, radius: float, longest: float = math.inf) -> Statistic:
    """The direction in which the log-likelihood rises, with each row's part clipped.

    A row longer than `longest` is shortened whatever its label. Otherwise the clip would cut only
    the surprising labels of such rows, and so exaggerate the effect of a rare level or a tail.
    """
    bound = _Gradients(slopes, radius, radius / longest, rows.product)
    return bounded_mean(rows, bound, factor=radius)


@dataclass(frozen=True)
class _InGroups:
    """In the row of a point's group, its offset u from that centre in units of `radius`, then 1.

    Proof: u is shortened to length 1. Two terms in one group differ by |u - v| <= 2. Two in
    different groups differ by sqrt(|u|**2 + 1 + |v|**2 + 1) <= 2. A point with no group has the
    term 0, from which the others are sqrt(2) at most. The convex hull has the same diameter.
    """

    centres: Array
    radius: float
    group_of: RowMap  # of each row alone, whose first columns are its point

    def diameter(self, d: int) -> float:
        return 2.0

    def total(self, chunk: Chunk) -> Array:
        (k, d), groups = self.centres.shape, self.group_of(chunk.values)
        grouped = (groups >= 0) & (groups < k) & (groups == np.floor(groups))
        places, weights = np.where(grouped, groups, 0).astype(int), chunk.weights * grouped
        points = chunk.values[:, :d]
        vectors, factors = Winsorized(self.radius).factored(points, self.centres[places])
        n = len(places)
        members = sparse.csc_array((weights * factors, places, np.arange(n + 1)), (k, n))
        return np.column_stack([members @ vectors, np.bincount(places, weights, k)])

    def confined(self, total: Array) -> Array:
        sizes = np.maximum(total[:, -1], np.sqrt(squared_norms(total[:, :-1])))
        return total / max(math.fsum(sizes), 1.0)


def cluster_sums(rows: Rows, centres: Array, radius: float) -> Statistic:
    """For each centre, the sum of its rows' clipped offsets over `radius`, and their weight."""
    group_of = partial(nearest, centres=centres, product=rows.product)
    return bounded_sum(rows, _InGroups(centres, radius, group_of))


def offsets_from_own(rows: Rows, centres: Array, units: Array | float = 1.0) -> Rows:
    """Of rows that end with their centre's place, which stays. Each centre may have a unit."""
    units = np.broadcast_to(units, centres.shape)

    def offsets(values: Array) -> Array:
        places = np.nan_to_num(values[:, -1]).clip(0, len(centres) - 1).astype(int)
        return np.hstack([(values[:, :-1] - centres[places]) / units[places], values[:, -1:]])

    return rows.map(offsets, rows.d)


def group_sums(rows: Rows, centres: Array, radius: float) -> Statistic:
    """As `cluster_sums`, where a row ends with its centre's place from 0, or else has no group."""
    return bounded_sum(rows, _InGroups(centres, radius, lambda values: values[:, -1]))
