"""How well a model does, from a table of its outputs that may end with the targets.

Squares are averaged as in `PrivateScree`. Every bar allows for what was clipped.
"""

import math
from collections.abc import Mapping

import numpy as np

from skdppca._analysis import ranking
from skdppca._analysis.histogram import with_total
from skdppca._analysis.known import Known
from skdppca._analysis.shortfalls import Code, Shortfalls
from skdppca._analysis.thresholds import SURE_Z
from skdppca._mechanisms.common.clips import private_clip, typical_length
from skdppca._mechanisms.common.marginals import private_quantiles
from skdppca._mechanisms.common.samples import samples_of, side_sample, tail_sample
from skdppca._mechanisms.predictors.targets import thinned, with_known_targets
from skdppca._mechanisms.robust.centre import private_centre
from skdppca._mechanisms.scree.settings import Scree
from skdppca._mechanisms.scree.variances import Squares, private_variances
from skdppca._results import Outcome, Scores
from skdppca._statistics import transforms
from skdppca._statistics.counts import counts_by_label, group_sizes
from skdppca._statistics.exact import distinct_values
from skdppca._statistics.judging import LARGEST_LOSS, UNKNOWN, errors_and_offsets, judged
from skdppca._statistics.means import mean_in_box
from skdppca._support.typing import Array
from skdppca._tables import Level, Rows, saturate
from skdppca.privacy import Budget, Noisy

# The budget, in the order of the steps. Each is a share of what is left when its step starts.
_VERDICTS_SHARE = 0.12  # how many rows are right, wrong, or have a label that is no class
_LOSS_SHARE = 0.25
_EDGES_SHARE = 0.25  # for two classes, the quantiles of the log odds; their counts get the rest
_CENTRE_SHARE = 0.25  # a regression's target's mean
_LENGTH_SHARE = 0.2  # the most for a typical distance

_CENTRE_ENOUGH = 300  # mu n
_LEAST_LOSS_CLIP = 3.0  # that of a class which was given a chance of 5%
_UNSEEN = 1.4  # times the noise of a mean: a few far rows can hide in that of its histogram
_SURE_AND_WRONG = 0.35  # of that noise, for such rows beyond the cap on a loss
_ROUNDING = 1e-14
_QUANTILES = (np.arange(400) + 0.5) / 400
_MOST_UNKNOWN = 0.01  # warn if this many rows have a label that is no class
_MOSTLY_NOISE = 0.1  # or if a share may be this far off, or a size by twice this part of itself
_SIZES = ("log_loss", "rmse", "inertia")


def classifier_scores(rows: Rows, budget: Budget, *, classes: tuple[Level, ...]) -> Outcome:
    k, persons_per_weight = len(classes), 1 / rows.weighing.mean_positive_weight
    rows = transforms.with_label_places(rows, (None, *classes))
    rows = transforms.above(rows, -1, 0)  # The missing label has the first place.
    rows = judged(transforms.rescaled(rows, np.arange(rows.d) == rows.d - 1), k)

    verdicts = group_sizes(rows.columns([0]), UNKNOWN + 1)
    (right, wrong, unknown), std = budget.part(_VERDICTS_SHARE).release("verdicts", verdicts)
    unknown *= unknown > SURE_Z * std
    right, wrong = max(right, 0.0), max(wrong, 0.0)
    total = max(right + wrong + unknown, std, np.finfo(float).tiny)
    accuracy, rows = right / total, thinned(rows, total / rows.weight, 2 * std / rows.weight)
    scores = {"accuracy": Noisy(accuracy, std / total * math.hypot(accuracy, 1 - accuracy))}

    loss, cap = _mean_loss(rows.columns([2]), budget.part(_LOSS_SHARE))
    scores["log_loss"] = loss

    if k == 2:
        scores["roc_auc"], counts, surest = _ranked(rows.columns([3, 4]), budget)
        # A dozen people of whom the model is sure and wrong would not show, but add much.
        unseen = _SURE_AND_WRONG * max(min(surest, LARGEST_LOSS) - cap, 0.0) * loss.std / cap
        scores["log_loss"] = loss._replace(std=math.hypot(loss.std, unseen))
    else:
        table = counts_by_label(rows.columns([1, 4]), k, np.arange(k - 1) + 0.5)
        counts = budget.gaussian("confusion", table)
    confusion, is_right = np.zeros((k, k)), np.eye(k, dtype=bool)
    for cells, count in (is_right, right), (~is_right, wrong):
        confusion[cells] = with_total(counts[cells], count) if count else 0.0
    share = min(unknown / total, 1.0)
    shortfalls = Code.UNKNOWN_LABELS.when(share > _MOST_UNKNOWN, share=share)
    return _outcome(scores, shortfalls, confusion * persons_per_weight)


def _mean_loss(losses: Rows, budget: Budget) -> tuple[Noisy, float]:
    """With the cap on each loss."""
    clip = private_clip("loss clip", losses, budget, guess=1.0, noise_factor=1, n=losses.weight)
    cap = min(max(clip.radius, _LEAST_LOSS_CLIP), LARGEST_LOSS)
    (mean,), std = budget.release("log loss", mean_in_box(losses, 0, cap))
    mean = max(mean, std / 2)
    relative = math.hypot(1 / clip.kept - 1, losses.weighing.error)
    return Noisy(mean, math.hypot(_UNSEEN * std, mean * relative)), cap


def _ranked(rows: Rows, budget: Budget) -> tuple[Noisy, Array, float]:
    """From log odds and labels: the AUC, the counts by label and sign, and the surest odds."""
    if budget.exact:
        edges = logits = budget.gaussian("quantiles", distinct_values(rows.columns([0])))
    else:
        known = Known.nothing(1, complete=True)
        part = budget.part(_EDGES_SHARE)
        found = private_quantiles(rows.columns([0]), part, known=known, references=_QUANTILES)
        logits = found.values.values[:, 0]
        edges = ranking.roc_edges(logits, max(rows.weight, 2), math.sqrt(2) / budget.mu)
    edges = np.union1d(edges, 0.0)
    counts = budget.release("confusion", counts_by_label(rows, 2, edges))
    by_sign = np.add.reduceat(counts.estimate, [0, int(edges.searchsorted(0.0)) + 1], axis=1)
    return ranking.roc_auc(counts, edges, logits), by_sign, float(np.abs(logits).max(initial=0.0))


def regression_scores(rows: Rows, budget: Budget) -> Outcome:
    rows = with_known_targets(rows, rows, budget)
    part = budget.part(_CENTRE_SHARE, enough=max(_CENTRE_ENOUGH / rows.weight, budget.mu / 10))
    centre = private_centre(samples_of(rows.columns([1]), budget), part)
    distances = errors_and_offsets(rows, centre.mean[0])
    (squares, errors), shortfalls = _mean_squares(distances, centre.spread or 1.0, budget)
    squares[1] *= math.sqrt(squares[1]) > _ROUNDING * abs(centre.mean[0])  # A constant has none.
    ratio = _ratio(squares, np.hypot(errors, [0.0, centre.error**2]))
    rmse = math.sqrt(squares[0])
    scores = {
        "r2": Noisy(1 - ratio.estimate, ratio.std),
        "rmse": Noisy(rmse, math.sqrt(squares[0] + errors[0]) - rmse),
    }
    return _outcome(scores, shortfalls + Code.ROW_SCALE_NOT_FOUND.when(not centre.found))


def distance_scores(rows: Rows, budget: Budget) -> Outcome:
    """From each row's distance to its cluster, or from its lengths along a PCA and across it."""
    usual, is_found = 1.0, True
    if not budget.exact:
        lengths = transforms.lengths(side_sample(rows, budget))
        usual, is_found = typical_length("length", lengths, budget.part(_LENGTH_SHARE))
    (squares, errors), shortfalls = _mean_squares(rows, usual, budget)
    shortfalls += Code.ROW_SCALE_NOT_FOUND.when(not is_found)
    if rows.d == 1:
        return _outcome({"inertia": Noisy(squares[0], errors[0])}, shortfalls)
    share = _ratio(np.append(squares[0], squares.sum()), np.zeros(2)).estimate
    error = math.hypot((1 - share) * errors[0], share * errors[1]) / (squares.sum() or 1.0)
    return _outcome({"explained_variance_ratio": Noisy(share, error)}, shortfalls)


def _mean_squares(roots: Rows, usual: float, budget: Budget) -> Outcome:
    rows, sample = (transforms.powers(x, 2) for x in (roots, tail_sample(roots, budget)))
    squares = Squares(rows, sample, np.full(rows.d, usual), True)
    released = private_variances(squares, [Scree()], rows.d, budget, rows.n)
    means, errors = (each / rows.bessel for each in released.means)
    cut = released.cut / rows.bessel
    noise = errors * np.sqrt(1 - np.nan_to_num(cut / errors).clip(0, 1) ** 2)
    values = Noisy(np.maximum(means, noise / 2), np.hypot(_UNSEEN * noise, cut))
    return Outcome(values, Code.FAR_ERRORS.when(released.is_cut.any()))


def _ratio(pair: Array, errors: Array) -> Noisy:
    ratio = pair[0] / pair[1] if pair[1] else float(pair[0] > 0)
    return Noisy(ratio, math.hypot(errors[0], ratio * errors[1]) / (pair[1] or 1.0))


def _outcome(
    scores: Mapping[str, Noisy], shortfalls: Shortfalls, confusion: Array | None = None
) -> Outcome:
    values, errors = saturate(np.array(list(scores.values()), np.float64).T, np.float64)
    noisy = errors > _MOSTLY_NOISE * np.where(np.isin(list(scores), _SIZES), 2 * values, 1.0)
    return Outcome(
        Scores(tuple(scores), values, errors, confusion),
        shortfalls + Code.NOISY_SCORES.of_columns(noisy, list(scores)),
    )
