"""Opening a saved model."""

import os
from typing import Any

from . import _file
from ._stored import restore


def load(path: str | os.PathLike) -> Any:
    """Read a model written by `save`. This runs no code from the file, and fits nothing."""
    header, arrays = _file.read(path)
    try:
        return restore(header, arrays)
    except (KeyError, TypeError, AttributeError, IndexError, ValueError) as error:
        raise ValueError(f"{path} is not a valid kmlib model ({type(error).__name__}: {error}).") from error
