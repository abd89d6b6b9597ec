"""Writing a file whole or not at all."""

import os
import shutil
import uuid
from pathlib import Path


def check_path(path: object) -> None:
    """Before the model is looked at, so that swapped arguments are named as such."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"The model comes first and the path second; got a {type(path).__name__}.")
    if os.fspath(path).endswith(("/", os.sep)):  # pathlib would drop it, and write a file there
        raise IsADirectoryError(f"The path must name a file, not a folder: {os.fspath(path)}")


def write_whole(path: str | os.PathLike[str], text: str) -> None:
    """If this fails, or the process dies, whatever was at `path` is still there."""
    target = Path(path).expanduser().resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.new")
    try:
        # The draft is never open to more people than the file that it replaces.
        draft.touch(0o600 if (replaces := target.exists()) else 0o666, exist_ok=False)
        with draft.open("w", encoding="utf-8", errors="xmlcharrefreplace") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        if replaces:
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    finally:
        if os.path.lexists(draft):
            draft.unlink()
