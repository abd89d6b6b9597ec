"""The levels of a category, in a form that does not depend on which row spelled them."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from skdppca._results import column_name
from skdppca._support.checks import listed
from skdppca._support.typing import Array
from skdppca._tables.chunks import Chunk, Step
from skdppca._tables.labels import is_null, plain_label, read_labels

Level = str | int | float | None  # None is a missing cell
# For each column of levels, by position: all that occur in it, which is private, or those kept.
Vocabularies = Mapping[int, list[Level]]
Levels = Mapping[int, tuple[Level, ...]]
_FLOAT_INTERVAL = re.compile(r"([(\[]-?\d+)\.0(, -?\d+)\.0([)\]])")
# As Python and pandas spell one: "1 day, 0:00:30" and "1 days 00:00:30".
_DURATION = re.compile(r"(?:(-?\d{1,9}) days?,? \+?)?(\d\d?):(\d\d):(\d\d)(?:\.(\d{1,9}))?")
# The lengths are limited, as `int` raises for a very long text.
_NUMBER = re.compile(r"[+-]?(\d{1,99}(\.\d{0,99})?|\.\d{1,99})([eE][+-]?\d{1,3})?")
_FLAGS = {"false": 0, "true": 1}


def as_level(label: Any) -> Level:
    """A fresh Python number or text. It is a function of the one label, so no other can sway it."""
    if hasattr(label, "as_py"):  # an Arrow scalar
        label = np.float32(label.as_py()) if label.type == "float32" else label.as_py()
    if isinstance(label, np.float32 | np.float16):
        label = float(str(label))  # as it would be typed
    if is_null(label):
        return None
    if hasattr(label, "year") and getattr(label, "tzinfo", None) is None:
        label = np.datetime64(label)
    if isinstance(label, np.datetime64):
        label = np.datetime_as_string(label, "auto")
    if hasattr(label, "to_timedelta64"):
        label = label.to_timedelta64()
    if isinstance(label, np.timedelta64) and label.dtype == "m8[ns]" and not int(label) % 1000:
        label = label.astype("m8[us]")  # In nanoseconds it would become a bare integer.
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
        targets[place] = start + places_among(kept, vocabularies[place])
        start += len(kept) + 1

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


def places_among(kept: Sequence[Level], levels: Iterable[Level]) -> Array:
    """For each level on its own, the place of the kept one with its value, or else len(kept).

    The same spelling wins. Text also matches the number that it spells, but never other text that
    spells that number: the codes "1.1" and "1.10" differ.
    """
    exact = {level: at for at, level in enumerate(kept)}
    tidy = {_tidied(level): at for level, at in exact.items()}
    of_texts = {as_number(level): at for level, at in exact.items() if isinstance(level, str)}
    of_numbers = {level: at for level, at in exact.items() if isinstance(level, int | float)}
    of_texts.pop(None, None)

    def place(level: Level) -> int:
        if (at := exact.get(level)) is not None or (at := tidy.get(_tidied(level))) is not None:
            return at
        others: Mapping[Any, int] = of_numbers if isinstance(level, str) else of_texts
        return others.get(as_number(level), len(kept)) if others else len(kept)

    return np.fromiter(map(place, levels), np.int64)


def as_number(level: Level) -> int | float | None:
    """The number that a level is or spells, if any. Dask turns a column of objects into text."""
    if not isinstance(level, str):
        return level
    if not _NUMBER.fullmatch(text := level.strip()):
        return _FLAGS.get(text.lower())
    return int(text) if text.lstrip("+-").isdigit() else float(text)


def _tidied(level: Level) -> Level:
    """One form for texts that differ in outer spaces, or spell one interval or one duration."""
    if not isinstance(level, str):
        return level
    text = level.strip()
    if "," in text and (ends := _FLOAT_INTERVAL.fullmatch(text)):
        return "".join(ends.groups())
    if ":" in text and (parts := _DURATION.fullmatch(text)):
        days, hours, minutes, seconds = map(int, parts.groups("0")[:4])
        seconds += 60 * (minutes + 60 * (hours + 24 * days))
        return seconds * 10**9 + int((parts[5] or "").ljust(9, "0"))  # as NumPy counts it
    return text


def refuse_unknown(vocabularies: Vocabularies, levels: Levels, names: Sequence[Any]) -> None:
    """Raise for a cell that has a value, but none of the kept levels. No fit may call this."""
    for place, kept in sorted(levels.items()):
        own = [level for level in vocabularies[place] if level is not None]
        if unknown := [own[at] for at in np.flatnonzero(places_among(kept, own) == len(kept))]:
            raise ValueError(
                f"Column {names[place]!r} has the unknown levels {listed(unknown, 3)}; the fit "
                f"named {listed(kept)}. They are new, or were too rare to name. Correct them, list "
                'them in categories, or pool them with handle_unknown="infrequent".'
            )


def encoded_names(names: Iterable[Any], levels: Levels) -> Array:
    """Those of `one_hot`'s columns, all distinct."""
    names = [*map(column_name, names)]
    wanted = [name for place, name in enumerate(names) if place not in levels]
    for place, kept in sorted(levels.items()):
        spelled = [*("missing" if level is None else level for level in kept), "infrequent"]
        wanted += [f"{names[place]}_{level}" for level in spelled]
    result: dict[str, None] = {}
    for name in wanted:
        while name in result:
            name += "_"
        result[name] = None
    return np.array(list(result), dtype=object)
