"""Opening a saved model, to read it or to change it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from ._model._stored import kind_of
from ._storage import _file, _lock
from ._storage._save import save
from ._storage._visits import Visit, look_at, record_visit


def restore(header: dict[str, Any], arrays: _file.Arrays, refit: bool = False) -> Any:
    """The model that an untrusted snapshot describes. To `refit`, it needs and reads no result."""
    import_module("kmlib.sklearn" if header["estimator"].startswith("sklearn.") else "kmlib.cluster")
    return kind_of(header)._from_snapshot(header, arrays, refit)


def _opened(path: str | os.PathLike) -> tuple[Any, _file.Digests]:
    seen = look_at(path)  # before reading, so that a change in between makes a copy of the model stale
    header, arrays, version, digests = _file.read(path)
    invalid = f"{path} is not a valid kmlib model"
    try:
        model = restore(header, arrays)
    except ValueError as error:
        raise ValueError(f"{invalid}: {str(error).rstrip('.')}.") from None
    except (LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        raise ValueError(f"{invalid}: a part is missing or malformed ({type(error).__name__}).") from None
    if version < (2 if model._format_name.startswith("sklearn.") else 1):
        raise ValueError(f"{invalid}: format version {version} has no {model._format_name}.")
    record_visit(model, path, Visit(digests.checksum, seen.stamp if seen else None))
    return model, digests


def load(path: str | os.PathLike) -> Any:
    """Read a model written by `save`. This runs no code from the file.

    It fits nothing but a pipeline's transformers, and its last step if that is scikit-learn's.
    A file that is damaged, foreign, invalid or of a newer format raises `ValueError`.
    """
    return _opened(path)[0]


class Editing(NamedTuple):
    """A model whose file is locked, and the file's SHA-256 as it was loaded."""

    model: Any
    target: Path
    sha256: str

    def save(self) -> str:
        """Save durably, and return the file's new SHA-256."""
        return save(self.model, self.target).sha256


@contextmanager
def editing(path: str | os.PathLike) -> Iterator[Editing]:
    """Lock and load. The caller saves, and can write a receipt before the next writer has its turn."""
    target = _lock.resolved(path)
    os.stat(path)  # a mistyped name should leave no lock file
    with _lock.locked(target) as hold:
        if hold.guest is not None:
            raise RuntimeError(f"This thread is already editing {path}; use the model that it has open.")
        model, digests = _opened(path)
        hold.guest = model
        try:
            yield Editing(model, target, digests.sha256)
        finally:
            hold.guest = None


@contextmanager
def edit(path: str | os.PathLike) -> Iterator[Any]:
    """Lock a saved model, load it for the block, and save it unless the block raises.

    Other edits and saves of the file wait for their turn, in this process or any other. `load` never
    waits. A process that is killed frees the lock, and leaves the file whole.
    """
    with editing(path) as opened:
        yield opened.model
        opened.save()
