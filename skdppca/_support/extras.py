"""Optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into one that names the extra to install."""
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"This feature needs the {extra!r} extra, skdppca[{extra}]. From a clone, run: "
            f'pip install ".[{extra}]" ({error})'
        ) from error
