"""What the displays share."""

import decimal
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, takewhile
from typing import Any

from skdppca._support.extras import needs_extra
from skdppca.privacy import PrivacyReport

# Okabe and Ito's palette, which people with any common colour blindness can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
ELLIPSE_RADIUS = math.sqrt(-2 * math.log(0.05))  # holds 95% of a standard Gaussian in the plane
_LONGEST_LABEL = 27  # characters
_MARKERS = "os^Dv*"
_UNNAMED = r"|_nolegend_|_container\d+"  # matplotlib's labels for what has none

# Users' text is shown as typed: a dollar sign starts no mathematics.
AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}


def style(index: int) -> dict[str, str]:
    """The first 42 are distinct."""
    return {"color": COLOURS[index % len(COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}


def axes_or_new(ax: Any, size: tuple[float, float] = (6.0, 4.2)) -> Any:
    if ax is not None:
        return ax
    with needs_extra("plot"):
        import matplotlib.pyplot as plt
    return plt.subplots(figsize=size, layout="constrained")[1]


def checked_names(given: Sequence[Any] | None, own: list[str]) -> list[Any]:
    if given is not None and len(given) != len(own):
        raise ValueError(f"feature_names must hold {len(own)} names.")
    return own if given is None else list(given)


def short_labels(names: Sequence[str]) -> list[str]:
    """Short enough for a picture, as distinct as the names, and with nothing that breaks an SVG."""
    names = ["".join(x if x.isprintable() else " " for x in name) for name in names]
    alike = defaultdict(set)
    for name in names:
        alike[_shortened(name)].add(name)
    labels: dict[str, str] = {}
    for label, group in alike.items():
        # Names that differ only in the middle are shown from where they part.
        start = len([*takewhile(lambda letters: len(set(letters)) == 1, zip(*group, strict=False))])
        own = {x: _from(x, start) if len(group) > 1 else label for x in sorted(group)}
        is_distinct = len(set(own.values())) == len(own)
        labels |= {x: y + f" #{at}" * (not is_distinct) for at, (x, y) in enumerate(own.items(), 1)}
    return [labels[name] for name in names]


def _fitting(text: str, room: int) -> str:
    """Its start. An East Asian letter takes the room of two."""
    widths = accumulate(1 + (unicodedata.east_asian_width(x) in "WF") for x in text)
    return text[: sum(width <= room for width in widths)]


def _shortened(name: str) -> str:
    if _fitting(name, _LONGEST_LABEL) == name:
        return name
    half = _LONGEST_LABEL // 2  # The end may name a level.
    return f"{_fitting(name, half)}…{_fitting(name[::-1], half)[::-1]}"


def _from(name: str, start: int) -> str:
    third = _LONGEST_LABEL // 3
    before = _fitting(name[:start][::-1], third // 2)[::-1]
    rest = before + _fitting(name[start:], third + third // 2)
    return f"{_fitting(name, third)}…{rest}" + "…" * (not name.endswith(rest))


def axis_names(histogram: Any) -> list[str]:
    names = getattr(histogram, "feature_names_in_", None)
    axes = [0] if histogram.n_features_in_ == 1 else histogram.axes
    return [f"PC{axis + 1}" if names is None else names[axis] for axis in axes]


def rounded_up(cost: float) -> str:
    upward = decimal.Context(prec=3, rounding=decimal.ROUND_CEILING)
    return f"{float(upward.create_decimal(str(cost))):g}"


def budget_text(privacy: PrivacyReport) -> str:
    return f"ε = {rounded_up(privacy.eps)}, δ = {rounded_up(privacy.delta)}"


def guarantee_text(privacy: PrivacyReport) -> str:
    private = math.isfinite(privacy.eps)
    return budget_text(privacy) + ", seeded" * privacy.seeded if private else "not private"


def add_caption(ax: Any, privacy: PrivacyReport | None, name: str | None = None) -> None:
    """Write the guarantee above the axes, under those of earlier plots on them."""
    if privacy is None:
        return
    text = guarantee_text(privacy)
    lines = [*ax.get_title(loc="right").splitlines(), f"{name}: {text}" if name else text]
    ax.set_title("\n".join(lines), loc="right", fontsize="small", color="0.3", **AS_TYPED)


def add_legend(ax: Any, handles: Sequence[Any], labels: Sequence[Any], **options: Any) -> None:
    # The labels go in afterwards, since matplotlib drops those that start with an underscore.
    legend = ax.legend(handles, ["-"] * len(handles), frameon=False, **options)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=str(label), **AS_TYPED)


def labelled_line(
    ax: Any, x: Any, y: Any, bars: Any, name: Any, options: dict[str, Any]
) -> tuple[Any, Any]:
    """Draw one more of our curves, and list it beside the other artists. Return it and its name."""
    from matplotlib.cbook import normalize_kwargs
    from matplotlib.container import ErrorbarContainer
    from matplotlib.lines import Line2D

    options = normalize_kwargs(options, Line2D)
    name = options.pop("label", name)
    earlier = [each for each in ax.containers if isinstance(each, ErrorbarContainer)]
    defaults = {} if "fmt" in options else style(len(earlier))
    curve = ax.errorbar(x, y, bars, **{**defaults, "markersize": 5, "capsize": 3, **options})
    if name is not None:
        curve.set_label(name)
    if name is not None or ax.get_legend():
        # Curves are listed even if their names start with an underscore.
        curves = [
            each for each in [*earlier, curve] if not re.fullmatch(_UNNAMED, each.get_label() or "")
        ]
        others = [
            each
            for each in ax.get_legend_handles_labels()[0]
            if not isinstance(each, ErrorbarContainer)
        ]
        add_legend(ax, others + curves, [each.get_label() for each in others + curves])
    return curve.lines[0], name
