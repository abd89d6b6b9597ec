"""The kinds of entry that a document has. Each can write a value, check the result, and read it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from skdppca._support.checks import is_number

Sizes = dict[str, int]  # the length of each named axis, as far as it is known
_REQUIRED = object()


class Kind(Protocol):
    def write(self, value: Any) -> Any: ...
    def check(self, data: Any, name: str, sizes: Sizes) -> None: ...
    def read(self, data: Any) -> Any: ...


def require(holds: Any, name: str, takes: str) -> None:
    if not holds:
        raise ValueError(f"{name} must be {takes}")


def _itself(value: Any) -> Any:
    return value


@dataclass(frozen=True)
class Plain:
    takes: str
    accepts: Callable[[Any], Any]
    write: Callable[[Any], Any] = _itself
    read: Callable[[Any], Any] = _itself

    def check(self, data: Any, name: str, sizes: Sizes) -> None:
        require(self.accepts(data), name, f"{self.takes}, not {data!r:.80}")


@dataclass(frozen=True)
class Numbers:
    """An array with a letter for each axis, or one number. A capital is an axis of any length."""

    axes: str = ""
    least: float = -math.inf
    may_overflow: bool = False
    dtype: type = np.float64

    def write(self, value: Any) -> Any:
        return value if self.axes else float(value)

    def check(self, data: Any, name: str, sizes: Sizes) -> None:
        if self.axes:
            is_array = isinstance(data, np.ndarray) and data.dtype == self.dtype
            require(is_array, name, f"an array of {np.dtype(self.dtype)}")
        else:
            require(is_number(data), name, "a number")
        shape = np.shape(data)
        axes = zip(self.axes, shape, strict=False)
        fits = all(axis.isupper() or sizes.setdefault(axis, size) == size for axis, size in axes)
        require(fits and len(shape) == len(self.axes), name, "of a shape that fits the rest")
        values = np.asarray(data, np.float64)
        require(not np.isnan(values).any(), name, "free of NaN")
        require(self.may_overflow or np.isfinite(values).all(), name, "finite")
        require((values >= self.least).all(), name, f"at least {self.least:g}")

    def read(self, data: Any) -> Any:
        return data if self.axes else float(data)


@dataclass(frozen=True)
class ListOf:
    """A list in a document, and a tuple in a record."""

    entry: Kind

    def write(self, value: Any) -> Any:
        return [self.entry.write(each) for each in value]

    def check(self, data: Any, name: str, sizes: Sizes) -> None:
        require(isinstance(data, list), name, "a list")
        for each in data:
            self.entry.check(each, f"each of {name}", sizes)

    def read(self, data: Any) -> Any:
        return tuple(map(self.entry.read, data))


class Key(NamedTuple):
    field: str  # of the record
    kind: Kind
    absent: Any = _REQUIRED  # the value for which the key is left out

    def leaves_out(self, value: Any) -> bool:
        return isinstance(value, type(self.absent)) and (
            self.absent is not _REQUIRED and value == self.absent
        )


@dataclass(frozen=True)
class Record:
    """An object whose keys fill the fields of a record. Other fields are not stored."""

    build: Any
    keys: Mapping[str, Key]
    rules: Callable[[Any, Sizes], None] | None = None  # for what concerns several keys

    def write(self, value: Any) -> Any:
        fields = ((name, key, getattr(value, key.field)) for name, key in self.keys.items())
        return {name: key.kind.write(x) for name, key, x in fields if not key.leaves_out(x)}

    def check(self, data: Any, name: str, sizes: Sizes) -> None:
        require(isinstance(data, dict), name, "an object")
        if unknown := data.keys() - self.keys.keys():
            raise UnknownNameError(f"the key {min(map(str, unknown))!r:.80}")
        for own, key in self.keys.items():
            if own in data or key.absent is _REQUIRED:
                key.kind.check(data[own], own, sizes)
        if self.rules:
            self.rules(data, sizes)

    def read(self, data: Any) -> Any:
        fields = {
            key.field: key.kind.read(data[name]) if name in data else key.absent
            for name, key in self.keys.items()
        }
        return self.build(**fields)


class UnknownNameError(ValueError):
    """A later release may have added it. To ignore it could give wrong results."""
