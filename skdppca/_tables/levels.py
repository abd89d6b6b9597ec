"""The levels of a category, in a form that does not depend on which row spelled them."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from skdppca._support.typing import Array
from skdppca._tables.chunks import Chunk, Step
from skdppca._tables.labels import is_null, plain_label, read_labels

Level = str | int | float | None  # None is a missing cell
# For each column of levels, by position: all that occur in it, which is private, or those kept.
Vocabularies = Mapping[int, list[Level]]
Levels = Mapping[int, tuple[Level, ...]]
_FLOAT_INTERVAL = re.compile(r"([(\[]-?\d+)\.0(, -?\d+)\.0([)\]])")


def as_level(label: Any) -> Level:
    """A fresh Python number or text. It is a function of the one label, so no other can sway it."""
    if isinstance(label, np.float32 | np.float16):
        label = float(str(label))  # as it would be typed
    if is_null(label):
        return None
    if hasattr(label, "year") and getattr(label, "tzinfo", None) is None:
        label = np.datetime64(label)
    if isinstance(label, np.datetime64):
        label = np.datetime_as_string(label, "auto")
    label = plain_label(label)
    if type(label) in (int, float):
        return label
    # A pickle shows which of its strings are one object.
    return str(label).encode("utf-8", "surrogatepass").decode("utf-8", "surrogatepass")


def by_name(levels: Collection[Level]) -> list[Level]:
    """Numbers, then text, then the missing level."""
    texts = sorted(level for level in levels if isinstance(level, str))
    numbers = sorted(level for level in levels if isinstance(level, int | float))
    return [*numbers, *texts, *[None] * (None in levels)]


def read_levels(column: Any, n_rows: int) -> tuple[Array, list[Level]]:
    """Each row's place in the column's vocabulary, and that vocabulary."""
    codes, distinct = read_labels("X", column, n_rows, spelled=as_level)
    levels = distinct.tolist() if distinct.dtype.kind in "Oiu" else list(map(as_level, distinct))
    vocabulary: dict[Level, int] = {}
    return merged_places([*levels, None], vocabulary)[codes], list(vocabulary)


def merged_places(levels: Iterable[Level], vocabulary: dict[Level, int]) -> Array:
    """Each level's place in the vocabulary, which grows to hold it."""
    return np.array([vocabulary.setdefault(level, len(vocabulary)) for level in levels], np.int64)


def encoded_width(d: int, levels: Levels) -> int:
    return d + sum(map(len, levels.values()))


def one_hot(d: int, vocabularies: Vocabularies, levels: Levels) -> Step:
    """The numeric columns, then for each other one its kept levels' indicators and "infrequent"."""
    numeric, targets = [place for place in range(d) if place not in levels], {}
    start = len(numeric)
    for place, kept in sorted(levels.items()):
        places = {level: start + index for index, level in enumerate(kept)}
        places = {_with_integer_ends(level): at for level, at in places.items()} | places
        start += len(kept) + 1
        targets[place] = np.array([places.get(level, start - 1) for level in vocabularies[place]])

    def encode(chunk: Chunk) -> Chunk:
        values = np.zeros((len(chunk.values), start))
        values[:, : len(numeric)] = chunk.values[:, numeric]
        for place, target in targets.items():
            values[np.arange(len(values)), target[chunk.values[:, place].astype(int)]] = 1.0
        if chunk.observed is None:
            return chunk._replace(values=values)
        observed = np.ones(values.shape, dtype=bool)
        observed[:, : len(numeric)] = chunk.observed[:, numeric]
        return chunk._replace(values=values, observed=observed)

    return encode


def _with_integer_ends(level: Level) -> Level:
    """A stored model may have "(0.0, 18.0]" for a level that is "(0, 18]"."""
    ends = _FLOAT_INTERVAL.fullmatch(level) if isinstance(level, str) else None
    return "".join(ends.groups()) if ends else level


def encoded_names(names: Iterable[Any], levels: Levels) -> Array:
    names = [str(name) for name in names]
    result = dict.fromkeys(name for place, name in enumerate(names) if place not in levels)
    for place, kept in sorted(levels.items()):
        for level in [*("missing" if level is None else level for level in kept), "infrequent"]:
            name = f"{names[place]}_{level}"
            while name in result:
                name += "_"
            result[name] = None
    return np.array(list(result), dtype=object)
