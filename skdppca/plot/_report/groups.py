"""The sections on the score plot and on means by group."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from skdppca._fitted.columns import Columns
from skdppca._support.typing import Array
from skdppca.plot._common import short_labels
from skdppca.plot._groups import GroupMeansDisplay
from skdppca.plot._report import explorer
from skdppca.plot._report.section import MOST_SENTENCES, Page, Section, picture
from skdppca.plot._report.table import Series, Table, heaviest
from skdppca.plot._report.tables import with_kinds
from skdppca.plot._scores import ScoreDisplay, clear_groups

_MOST_VECTOR_CELLS = 2500  # each takes 300 bytes
_GROUPS_DRAWN = 60
_FALSE_CLAIMS = 0.01  # the chance that noise alone gives a sentence on one column


class _Means(NamedTuple):
    """A row for each group. A mean that is mostly noise may be NaN."""

    by: str | None
    groups: list[str]
    sizes: Array
    names: list[str]
    values: Array
    errors: Array

    @classmethod
    def of(cls, step: Any, page: Page, columns: Columns, values: Array, errors: Array) -> "_Means":
        groups = ["missing" if label is None else str(label) for label in step.groups_]
        own = (
            values * columns.units[columns.shown]
            + columns.in_own_units(0 * columns.units)[columns.shown]
        )
        errors = errors * columns.units[columns.shown]
        return cls(page.target(step), groups, step.group_sizes_, with_kinds(columns), own, errors)

    @property
    def contrasts(self) -> Array:
        """How far apart the groups lie in each column, in standard deviations of the noise."""
        precisions = (
            np.nan_to_num(self.errors.min(axis=0, initial=np.inf) / self.errors, nan=1.0) ** 2
        )
        offsets = np.nan_to_num(
            self.values - np.nansum(precisions * self.values, axis=0) / precisions.sum(axis=0)
        )
        return np.nan_to_num(
            np.sum((offsets / np.maximum(self.errors, 1e-100)) ** 2, axis=0), posinf=1e300
        )


def of_histogram(histogram: Any, page: Page) -> Iterator[Section]:
    columns = page.columns(histogram)
    axes = [0] if histogram.n_features_in_ == 1 else list(histogram.axes)
    columns = columns._replace(shown=np.array(axes))
    # The picture stays in the units that were counted.
    titles = [
        x + " (scaled)" * bool(columns.units[at] != 1)
        for x, at in zip(with_kinds(columns), axes, strict=True)
    ]

    def draw(ax: Any) -> None:
        legend = ScoreDisplay(histogram).plot(ax).ax_.get_legend()
        for mesh in ax.collections:
            mesh.set_rasterized(histogram.counts_.size > _MOST_VECTOR_CELLS)
        texts = legend.get_texts() if legend else []
        words = [*short_labels([x.get_text() for x in texts]), *short_labels(titles)]
        for text, own in zip([*texts, ax.xaxis.label, ax.yaxis.label], words, strict=False):
            text.set_text(own)

    widget = explorer.scores(histogram, titles) if page.interactive else None
    on_groups = " A cell has the colour of its largest group."
    if widget:
        on_groups = " The cells count the groups that are switched on, and a dot is a group's mean."
    yield Section(
        "Score plot",
        "A score is a row's place along a component. Each cell shows a noisy count of the scores "
        "in it, so no single row is drawn." + on_groups * bool(histogram.groups_ and axes[1:]),
        picture="" if widget else picture(4.0, draw),
        widget=widget,
    )
    if hasattr(histogram, "group_sizes_"):
        values = np.where(clear_groups(histogram)[:, None], histogram.group_means_, np.nan)
        yield _section(
            _Means.of(histogram, page, columns, values, histogram.group_means_std_), drawn=False
        )


def of_group_means(fitted: Any, page: Page) -> Iterator[Section]:
    if not fitted.groups_:
        yield Section("Groups", "No group had enough people to be named.")
    else:
        yield _section(
            _Means.of(fitted, page, page.columns(fitted), fitted.means_, fitted.means_std_),
            drawn=True,
        )


def _section(means: _Means, *, drawn: bool) -> Section:
    by, contrasts = f" by {means.by}" * bool(means.by), means.contrasts
    each = zip(means.names, means.values.T, means.errors.T, contrasts, strict=True)
    series = [Series("Noisy size", means.sizes.round())] + [
        Series(f"Mean of {name}", values, bars=2 * errors, weight=contrast, blank="too few")
        for name, values, errors, contrast in each
    ]
    rows, first = heaviest(means.sizes, _GROUPS_DRAWN), int(contrasts.argmax())
    values, margins = means.values[rows, first], 2 * means.errors[rows, first]
    display = GroupMeansDisplay(
        short_labels([means.groups[row] for row in rows]),
        values,
        (values - margins, values + margins),
        name=short_labels(means.names)[first],
    )
    title = f"Means{by}, ± two standard deviations of the noise"
    return Section(
        f"Groups{by}",
        "The mean of a yes-or-no column is the share that has it. Two groups whose bars overlap "
        "may not differ at all. The bars are for the added noise, and leave out sampling error.",
        [Table(f"means{by}", title, means.by or "Group", means.groups, series, means.sizes)],
        [x for place in heaviest(contrasts, MOST_SENTENCES) for x in _findings(means, place)],
        picture(1.1 + 0.22 * len(rows), display.plot) if drawn and len(rows) > 1 else "",
    )


def _findings(means: _Means, column: int) -> Iterator[str]:
    """A group is named as the highest only if it is clearly above every other."""
    measured = np.flatnonzero(~np.isnan(means.values[:, column]))
    if (k := len(measured)) < 2:
        return
    values, errors = means.values[measured, column], means.errors[measured, column]
    gaps, noise = values[:, None] - values, np.hypot.outer(errors, errors)
    names = [f"“{means.groups[place]}”" for place in measured]
    start = f"On {means.names[column]}, among the groups{f' by {means.by}' * bool(means.by)}"
    start += " that are large enough to measure" * (k < len(means.groups))
    is_above = gaps > -ndtri(_FALSE_CLAIMS / 2) * noise
    ends = [
        f"{names[counts.argmax()]} lies {word}"
        for word, counts in (("highest", is_above.sum(axis=1)), ("lowest", is_above.sum(axis=0)))
        if counts.max() == k - 1
    ]
    excess = gaps + ndtri(_FALSE_CLAIMS / (k * (k - 1))) * noise
    high, low = np.unravel_index(excess.argmax(), excess.shape)
    if ends:
        yield f"{start}, {' and '.join(ends)}."
    elif excess.max() > 0:
        yield f"{start}, {names[high]} lies above {names[low]}. No group is clearly at either end."
    else:
        yield f"{start}, no two differ by more than the noise could explain."
