"""Replacing a saved model without undoing an erasure, or leaving one behind."""

import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from . import _file, _lock
from ._history import codes_of, distinct, history_of, keys_of
from ._leftovers import remove_leftovers

if TYPE_CHECKING:
    from ..cluster._stored import Stored

_WAYS_OUT = (
    "Nothing was saved. Make the change inside `with kmlib.edit(path) as model:`, "
    "or overwrite the file with save(path, force=True)."
)


def save(model: "Stored", path: str | os.PathLike, force: bool = False) -> _file.Digests:
    target, keys, history = _lock.resolved(path), keys_of(path), history_of(model)
    with _lock.locked(target, model):
        header, arrays = model._snapshot()  # under the lock, so that the last file is the newest state
        codes, visit = distinct(codes_of(arrays)), history.last_visit(keys)
        present = None if force else _file.stated_checksum(target)
        if visit and present and present != visit.checksum:
            _refuse_to_bring_back(history.held_at(visit, codes), target, path)
        _warn_of_hard_links(codes, target, path)
        remove_leftovers(target, header)
        # Recorded first, since an interrupt can follow a rename that has given the file these ids.
        history.record(keys, codes, None)
        try:
            digests = _file.write(target, header, arrays, model._format_version)
        except BaseException:
            if present and present == _file.stated_checksum(target):  # untouched, so a retry may go ahead
                history.confirm(keys, present)
            raise
        history.confirm(keys, digests.checksum)
        return digests


def _codes_in(target: Path) -> np.ndarray:
    return distinct(codes_of(_file.read(target).arrays))


def _refuse_to_bring_back(codes: np.ndarray, target: Path, path: str | os.PathLike) -> None:
    changed = f"Another writer has changed {path} since this model loaded or saved it"
    try:
        count = len(np.setdiff1d(codes, _codes_in(target), assume_unique=True))
    except (ValueError, PermissionError) as error:
        raise FileExistsError(f"{changed}, and its ids cannot be read ({error}). {_WAYS_OUT}") from None
    if count:
        ids = "1 id" if count == 1 else f"{count:,} ids"
        danger = f"this stale model would bring back {ids} that the file no longer holds"
        raise FileExistsError(f"{changed}, and {danger}. {_WAYS_OUT}")


def _warn_of_hard_links(codes: np.ndarray, target: Path, path: str | os.PathLike) -> None:
    """A rename replaces one name, and the file's other names keep the old rows."""
    try:
        keeps_rows = target.stat().st_nlink > 1 and len(np.setdiff1d(_codes_in(target), codes, True)) > 0
    except (OSError, ValueError):
        return
    if keeps_rows:
        message = f"{path} has another hard link, which keeps the rows that this save drops; remove that too."
        warnings.warn(message, stacklevel=4)
