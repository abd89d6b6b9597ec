"""What a fit leaves behind: frozen records of public and released values.

Nothing that is stored names them. `_format/schema.py` says which fields are stored, and as what.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, TypeVar

from skdppca._support.typing import Array
from skdppca.privacy import PrivacyReport

Values = TypeVar("Values")


def column_name(label: Any) -> str:
    """A column's label as text. The parts of a MultiIndex label are joined by underscores."""
    return "_".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)


@dataclass(frozen=True)
class Layout:
    """What is public about a table. `n` counts its persons, never its rows."""

    n: int
    d: int
    names: tuple[str, ...] | None
    dtype: Any  # of the results
    sparse: bool
    lazy: bool = False
    unit: str = "row"
    weighted: bool = False
    flags: tuple[int, ...] = ()  # the columns of boolean dtype
    labelled: tuple[int, ...] = ()  # those that are read as levels
    keys: tuple[Any, ...] | None = None  # a frame's column labels, if they are not `names`
    sites: int = 1  # how many tables were merged
    disjoint: bool = False  # whether the guarantee takes some of them to share nobody
    complete: bool = False  # whether no column's dtype can hold a missing cell
    frame: bool = False  # whether it was a data frame
    boolean_target: bool = False  # whether y has a boolean dtype
    target: str | None = None  # the name of y
    effective: float | None = None  # Kish's effective number of persons: a release, unlike the rest

    @property
    def columns(self) -> Sequence[Any]:
        """How parameters and messages name each column."""
        return self.names or self.keys or range(self.d)

    @property
    def display_names(self) -> list[str]:
        """How plots, reports and files name each column: x0, x1, ... if it has no label."""
        return [*map(column_name, self.names or self.keys or (f"x{at}" for at in range(self.d)))]

    def at(self, places: Sequence[int]) -> "Layout":
        """That of a table with these of its columns."""

        def among(marked: tuple[int, ...]) -> tuple[int, ...]:
            return tuple(new for new, old in enumerate(places) if old in marked)

        names, keys = (x and tuple(x[at] for at in places) for x in (self.names, self.keys))
        flags, labelled = among(self.flags), among(self.labelled)
        return replace(self, d=len(places), names=names, keys=keys, flags=flags, labelled=labelled)

    def sample_size(self) -> float:
        """How many equally weighted persons would give the same sampling error."""
        if self.effective is None and self.weighted:
            raise ValueError(
                "sampling=True needs the effective number of people, which this weighted fit from "
                "an earlier release did not keep. Fit it again."
            )
        return self.effective or self.n


class Shortfall(NamedTuple):
    """A way in which a fit fell short: the name of a `shortfalls.Code`, and its words."""

    code: str
    text: str


class Outcome(NamedTuple):
    """What a mechanism returns."""

    values: Any
    shortfalls: tuple[Shortfall, ...] = ()


@dataclass(frozen=True)
class Fit(Generic[Values]):
    """Everything that a fitted estimator knows."""

    layout: Layout
    values: Values
    privacy: PrivacyReport
    shortfalls: tuple[Shortfall, ...] = ()


@dataclass(frozen=True)
class Scatter:
    """A released matrix, the noise deviation on its diagonal, and a bound on its true trace.

    If the matrix is G' M G for the M that got the noise, `gain` is G. The noise variances of M's
    entries are multiplied by `spread`. Its columns' scales may have relative `scale_errors` too.
    """

    matrix: Array
    noise: float
    bound: float
    gain: Array | None = None
    spread: Array | None = None
    scale_errors: Array | None = None
    diagonal_noise: Array | None = None  # what the diagonal had, if scale_errors stand for it now


@dataclass(frozen=True)
class Variances:
    """The variances along the components, and the mean variance of the other directions."""

    values: Array
    noise: Array
    ratios: Array
    rest: float
    floored: Array  # `values` and then `rest`, each safe to divide by
    dropped: Array | None = None  # rows of the variances released but not kept, and their noise


@dataclass(frozen=True)
class Subspace:
    """A centre, directions and, if they were released, the variances along them."""

    mean: Array
    components: Array
    variances: Variances | None
    scatter: Scatter | None = None
    statistic: str | None = None
    radius: float | None = None
    scales: Array | None = None  # by which the centred rows are divided
    levels: dict[int, tuple[Any, ...]] | None = None  # the named ones of each labelled column
    places: Array | None = None  # the components' among the scatter's eigenvectors, if reordered
    bias: float = 0.0  # how far each variance may be off beyond its noise, as far as releases show
    basis: Array | None = None  # the rows on whose scores the scatter is, if not on the columns
    strays: Array | None = None  # each component's squared tangent out of their span
    trimming_error: float = 0.0  # as in `Covariance`
    limits: Array | None = None  # as in `Covariance`
    kept: float = 1.0  # as in `Covariance`
    cut: Array | None = None  # the part of each variance's bar that is for what was clipped away


@dataclass(frozen=True)
class Rotation:
    """The scaled loadings times `matrix` are the rotated ones."""

    method: str
    normalize: bool
    matrix: Array
    congruences: Array


@dataclass(frozen=True)
class Moments:
    """Each column's mean and variance."""

    means: Array | None
    variances: Array | None


@dataclass(frozen=True)
class Quantiles:
    """A row for each of some evenly spaced ranks from 0 to 1."""

    values: Array


@dataclass(frozen=True)
class Histogram:
    """Counts by group, x and y, the deviation of their noise, and the edges on each axis."""

    counts: Array
    noise: float
    edges: Sequence[Array]
    groups: tuple[Any, ...] | None
    sizes: Array
    cleaned: Array  # the counts without what is only noise, adding up to the sizes
    means: Array | None = None  # of each group, in x and y
    mean_errors: Array | None = None


@dataclass(frozen=True)
class Linear:
    """Predictions or logits: at_mean + slopes @ ((x - mean) / scales), of the encoded columns."""

    mean: Array
    scales: Array
    slopes: Array  # a row for each prediction
    at_mean: Array
    levels: dict[int, tuple[Any, ...]] | None = None  # the named ones of each labelled column
    classes: tuple[Any, ...] | None = None  # of a classifier
    errors: Array | None = None  # the deviation of each slope from the population's
    logit_errors: Array | None = None  # roughly the same, of a classifier's
    precision: Array | None = None  # of the standardized columns, for filling gaps
    # The deviations of the target and of the errors serve only the fit, and are not stored.
    target_scale: float = 1.0
    residual_scale: float = 1.0


@dataclass(frozen=True)
class Clusters:
    """Centres, how many persons each has, and the root of the table's total variance."""

    centres: Array
    sizes: Array
    spread: float = 1.0  # for comparing a search's candidates, and not stored


@dataclass(frozen=True)
class Steps:
    """The layout and the values of each step of a pipeline."""

    layouts: tuple[Layout, ...]
    values: tuple[Any, ...]


@dataclass(frozen=True)
class Branches:
    """The columns and the steps of each branch of a ColumnTransformer, its remainder last."""

    places: tuple[tuple[int, ...], ...]
    steps: tuple[Steps, ...]


@dataclass(frozen=True)
class GroupMeans:
    """Each array but the sizes has a row for each group, and a column for each of the table's."""

    groups: tuple[Any, ...]
    sizes: Array
    means: Array
    errors: Array  # how far privacy may have moved each mean
    sampling_errors: Array  # and the error of having only a sample
    bounds: Array | None = None  # lows and highs as two rows, if any column has them


@dataclass(frozen=True)
class Scores:
    """How well a model did on some rows."""

    names: tuple[str, ...]
    values: Array
    errors: Array
    confusion: Array | None = None  # persons, by true and by predicted class


@dataclass(frozen=True)
class Choice:
    """The winner of a search, and its refit with what that cost."""

    index: int
    refit: Steps
    mu: float


@dataclass(frozen=True)
class Covariance:
    """A mean, deviations with n as their divisor, and correlations that may not be definite.

    A column whose scale is unknown has a deviation of 0.
    """

    mean: Array
    deviations: Array
    correlation: Scatter
    bessel: float
    kept: float = 1.0  # about how much of the variance the clip left
    root: Array | None = None  # in the non-private mode, R with R'R the correlations
    centred: bool = True  # whether it is presented about the mean, or the origin
    together: Array | None = None  # the share of rows that have each two cells, if any lack one
    mean_noise: Array | None = None  # the deviation of the noise in each mean
    sources: tuple[str, ...] = ()  # of a merged one, a fingerprint of each site's
    levels: dict[int, tuple[Any, ...]] | None = None  # the named ones of each labelled column
    located: Array | None = None  # whether each column's mean and scale were found, if not all were
    weight_error: float = 0.0  # relative, in the sum of the weights, which divides all variances
    trimming_error: float = 0.0  # how far the cap on weights may have moved a correlation
    limits: Array | None = None  # the lows and the highs at which the fit capped each column
