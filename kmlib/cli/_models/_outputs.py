"""Checks of where a command will write, made before it changes anything."""

import os
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..._storage._lock import resolved


def output_path(path: str, inputs: Iterable[str | None]) -> Path:
    """The file behind any links, if it can be written and is none of the command's `inputs`."""
    target = resolved(path)
    try:
        tempfile.TemporaryFile(dir=target.parent).close()
        with suppress(FileNotFoundError):
            target.stat()  # fails for a name that is too long
    except OSError as error:
        raise OSError(f"Cannot write to {path}: {error.strerror}.") from error
    for file in filter(None, inputs):
        if target.exists() and os.path.exists(file) and target.samefile(file):
            raise ValueError(f"Writing to {path} would destroy {file}; choose another name.")
    return target
