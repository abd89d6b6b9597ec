"""What a report says in words: the guarantee, what to beware of, and the methods."""

import math
from collections.abc import Sequence
from typing import Any

from scipy.special import ndtr, ndtri

from skdppca._estimators.base import LARGEST_USUAL_EPS, is_ours
from skdppca._estimators.state import fit_of
from skdppca._estimators.walk import is_continuation, leaves, walk, with_winners
from skdppca._results import Layout, Shortfall
from skdppca._support.checks import is_one_of
from skdppca.plot._common import budget_text, rounded_up
from skdppca.privacy import PrivacyReport

_FALSE_ALARMS = 0.05
_SIGNS = {
    "kendall": "the normalized differences between rows",
    "spatial_sign": "the normalized offsets of the rows from a centre",
    "covariance": "the rows themselves",
}
_MEANS = {
    "adaptive": "jointly clipped means",
    "clipped": "clipped means",
    "huber": "Huber means (Yu, Ren and Zhou 2024)",
    "pmwm": "winsorized means (Ramsay and Spicker 2025)",
}
_BASELINES = {
    "AnalyzeGaussPCA": "a noisy second moment of clipped rows (Dwork et al. 2014)",
    "ExponentialPCA": "the exponential mechanism (Chaudhuri, Sarwate and Sinha 2013)",
    "GeodesicDescentPCA": "noisy geodesic descent (Maunu, Yu and Lerman 2022)",
    "InputPerturbationPCA": "clipped rows with noise added to each",
    "SpikedCovariancePCA": "a noisy projector (Cai, Xia and Zha 2024)",
}
# What each shortfall means to a reader who does not know the library.
_IN_PLAIN_WORDS = {
    "There were too few people for this much privacy, so some of the results are mostly noise. "
    "Trust only what the bars and intervals support.": (
        *("TOO_FEW_PEOPLE", "MOSTLY_NOISE", "NOISY_CORRELATIONS", "NOISY_COUNTS"),
        *("NOISY_QUANTILES", "NOISY_PREDICTOR", "NOISY_CLUSTERS", "NOISY_SCORES"),
    ),
    "The added noise may have changed some components or factors, or their variances, by much.": (
        *("NOISY_COMPONENTS", "UNSTABLE_FACTORS"),
    ),
    "Some groups, classes or clusters have too few people for their figures to be trusted.": (
        *("NOISY_GROUPS", "RARE_CLASSES", "EMPTY_CLUSTERS"),
    ),
    "Some people's values lie far from the others', and were pulled in to protect them. The "
    "results describe the other people, and understate how much the whole table varies.": (
        *("LOW_VARIANCES", "CLIP_TOO_LOW", "LONG_TAILS", "FAR_ROWS", "FAR_TARGETS", "FAR_ERRORS"),
    ),
    "The typical size of some values could not be measured privately, so the figures that rest on "
    "them may be far off.": (
        *("CENTRE_NOT_FOUND", "CENTRE_TOO_FAR", "FRAME_NOT_FOUND", "ROW_SCALE_NOT_FOUND"),
        *("COLUMN_SCALE_NOT_FOUND", "EMPTY_COLUMNS"),
    ),
    "Many values lie outside the range that was stated for them, and counted as its nearest end.": (
        "OUTSIDE_BOUNDS",
    ),
    "Some columns were hardly ever filled in together, so how they relate is a guess.": (
        "NEVER_TOGETHER",
    ),
    "Many people have a category, class or group that was too rare to be named, or was not on the "
    "list. They were pooled or left out.": (
        *("POOLED_SHARE", "RARE_LEVELS", "UNLISTED_LEVELS", "UNNAMED_CLASSES"),
        *("UNLISTED_CLASSES", "UNNAMED_GROUPS"),
    ),
    "Some people have a class that the model does not know, and count as predicted wrongly.": (
        "UNKNOWN_LABELS",
    ),
    "A weight was given to a class that the model does not have, and had no effect.": (
        "UNUSED_WEIGHTS",
    ),
    "Some columns that look like amounts were analysed as categories with no order.": (
        *("NUMBERS_AS_LEVELS", "ORDER_IGNORED"),
    ),
    "The model could do no better than the average, and so predicts that for everyone.": (
        "WORSE_THAN_THE_MEAN",
    ),
    "The settings that were tried could not be told apart, so the safest was used.": (
        "SEARCH_UNDECIDED",
    ),
    "Some people's weights, or their numbers of rows, could not count in full.": (
        *("ROWS_CAPPED", "WEIGHTS_TRIMMED", "WEIGHT_SCALE_NOT_FOUND"),
    ),
}
PLAIN_WORDS = {code: words for words, codes in _IN_PLAIN_WORDS.items() for code in codes}
_OTHER_SHORTFALL = "The analysis gave a warning, which the notes for its author spell out."


def detection_rate(privacy: PrivacyReport) -> str:
    """That of the best test between two neighbours, at 5% false alarms, rounded up."""
    return f"{math.ceil(1000 * ndtr(privacy.mu + ndtri(_FALSE_ALARMS))) / 10:g}%"


def table_size(layout: Layout) -> str:
    counted = "people" if layout.unit == "person" else "rows"
    columns = f"{layout.d:,} column{'s' * (layout.d != 1)}"
    return " and ".join([f"{layout.n:,} {counted}"] * bool(layout.n) + [columns] * bool(layout.d))


def shortfalls(fitted: Any) -> list[Shortfall]:
    """Those that the fits and the rotations warned of."""
    nodes = [node for _, node in walk(fitted)]
    found = [x for node in nodes if is_ours(node) for x in fit_of(node).shortfalls]
    return [
        *dict.fromkeys(found + [x for y in filter(is_continuation, nodes) for x in y._shortfalls()])
    ]


def cautions(steps: Sequence[Any], privacy: PrivacyReport, warned: list[Shortfall]) -> list[str]:
    """The warnings that the fits gave, and those that their settings call for."""
    n = max(fit_of(step).layout.n for step in steps)
    units = {step.privacy_.unit for step in steps if step.privacy_.mu}
    applies = {
        "Only some steps were told which rows belong to one person, so the guarantee is for single "
        "rows.": len(units) > 1,
        f"An ε above {LARGEST_USUAL_EPS} gives little privacy.": privacy.eps > LARGEST_USUAL_EPS,
        "δ is at least one over the number of people, which is too large to rule out the "
        "publication of whole rows.": privacy.delta * n >= 1,
        "The directions were drawn in floating point, so the guarantee holds only up to its "
        "rounding.": any(each.mechanism.startswith("exponential") for each in privacy.releases),
    }
    settings = [text for text, holds in applies.items() if holds and privacy.eps < math.inf]
    return [*dict.fromkeys(settings + [PLAIN_WORDS.get(x.code, _OTHER_SHORTFALL) for x in warned])]


def methods(fitted: Any, layout: Layout, privacy: PrivacyReport, version: str) -> str:
    """A paragraph to quote."""
    steps = [node for _, node in walk(fitted) if is_ours(node) or is_continuation(node)]
    weighted = ", with weights," * any(fit_of(x).layout.weighted for x in filter(is_ours, steps))
    sentences = [
        f"A table of {table_size(layout)} was analysed{weighted} using skdppca {version}.",
        *(sentence for step in steps for sentence in _sentences(step)),
    ]
    if privacy.eps == math.inf:
        return " ".join([*sentences, "The analysis as a whole has no privacy guarantee."])
    unit = "all of one person's rows" if privacy.unit == "person" else "one row"
    gaussian = (
        f" (μ = {rounded_up(privacy.mu)} in Gaussian differential privacy; Dong, Roth and Su 2022)"
    )
    sentences.append(
        f"All reported values together are differentially private with {budget_text(privacy)}"
        f"{gaussian * bool(privacy.delta)}, for tables that differ by replacing {unit}"
        f"{', provided that the random seed stays secret' * privacy.seeded}."
    )
    if any(
        hasattr(step, "components_") or hasattr(step, "covariance_")
        for step in with_winners(fitted)
    ):
        sentences.append(
            "Intervals for variances, loadings and correlations leave out sampling error."
        )
    return " ".join(sentences)


def _sentences(step: Any) -> list[str]:
    if is_continuation(step):
        normalized = " with Kaiser's normalization" * step._rotation.normalize
        return [f"They were rotated by {step.rotation_}{normalized}."]
    name, values = type(step).__name__, fit_of(step).values
    noisy = "noisy, clipped" if step.privacy_.mu < math.inf else "exact"
    match name:
        case "PrivateGridSearch":
            chosen = "Parameters were chosen from a list, within the same privacy budget."
            return [
                chosen,
                *(each for own in leaves(step.best_estimator_) for each in _sentences(own)),
            ]
        case "PrivateStandardScaler":
            done = [
                word for word, on in [("centred", step.with_mean), ("scaled", step.with_std)] if on
            ]
            return [f"Columns were {' and '.join(done)} by {noisy} moments."] * bool(done)
        case "PrivateQuantileTransformer":
            scale = "normal scores" if step.output_distribution == "normal" else "ranks"
            return [f"Values were replaced by their {scale} among {noisy} quantiles."]
        case "PrivateLinearRegression":
            return [f"A linear regression was computed from {noisy} moments."]
        case "PrivateLogisticRegression":
            weighted = ", with its classes weighted," * bool(step.class_weight)
            return [f"A logistic regression{weighted} was fitted from {noisy} sums."]
        case "PrivateGroupMeans":
            return [f"Means by group were computed from {noisy} sums."]
        case "Evaluation":
            return [f"The model's scores were computed from {noisy} sums."]
        case "PrivateKMeans":
            return [f"Clusters were found by k-means on {noisy} sums."]
        case "PrivateImputer":
            fills = f"{noisy} means" if step.privacy_.mu else "public constants"
            return [f"Missing cells were filled with {fills}."]
        case "PrivateOneHotEncoder":
            return ["Categories were one-hot encoded, with rare or unlisted levels pooled."]
        case "PrivateScoreHistogram":
            counts = "noisy" if step.counts_std_ else "exact"
            return [f"Scores were summarized by a two-dimensional histogram of {counts} counts."]
        case "PrivateCovariance":
            return [f"Means and covariances were estimated from {noisy} moments.", *_sites(step)]
        case "PrivatePCA":
            matrix = "covariance" if values.scales is None else "correlation"
            mixed = ", with categories as in factor analysis of mixed data" * bool(values.levels)
            source = f"the {matrix} matrix, estimated from {noisy} moments{mixed}"
            count = ["Their number was chosen by parallel analysis (Horn 1965)."]
            count *= is_one_of(step.n_components, ["parallel"])
            return [f"{_components(step)} of {source}.", *count, *_sites(step)]
    return _robust_sentences(step)


def _robust_sentences(step: Any) -> list[str]:
    name, values = type(step).__name__, fit_of(step).values
    if name in _BASELINES:
        directions = f"{_components(step)} by {_BASELINES[name]}."
    elif values.statistic is None:
        directions = "The directions were given, not estimated."
    else:
        directions = (
            f"{_components(step)} by g-DPPCA (Kim and Jung 2025), from the second moments of "
            f"{_SIGNS[values.statistic]}."
        )
    method = step.method if name == "PrivateScree" else step.scree
    variances = f"Their variances are {_MEANS.get(method)} of the squared scores."
    return [directions] + [variances] * bool(method)


def _components(step: Any) -> str:
    k = step.n_components_
    return f"We found {k} principal component{'s' * (k != 1)}"


def _sites(step: Any) -> list[str]:
    layout = fit_of(step).layout
    word = " The guarantee assumes that nobody is at two sites, and that membership is public."
    pooled = f"The moments were pooled from {layout.sites} sites.{word * layout.disjoint}"
    return [pooled] * (layout.sites > 1)
