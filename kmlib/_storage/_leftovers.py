"""Removing the partial files of killed saves, which hold rows that may since have been erased."""

import os
from pathlib import Path

from .._files import PARTIAL_NAME, short_name
from . import _file, _lock
from ._database import is_store


def remove_leftovers(target: Path, force: bool = False) -> None:
    """Remove the folder's abandoned partial models, whatever their name: the target may have had another.

    The caller holds the target's lock, so none of its name is in use.
    """
    try:
        names = [name for name in os.listdir(target.parent) if name.endswith(".part")]
    except PermissionError:
        return
    for match in filter(None, map(PARTIAL_NAME.fullmatch, names)):
        partial, owner = target.with_name(match[0]), match[1]
        if owner == short_name(target) or _is_an_abandoned_model(partial, owner):
            try:
                partial.unlink(missing_ok=True)
            except OSError as error:
                if not force:
                    raise FileExistsError(
                        f"A killed save has left {partial}, which would keep the old rows, and it cannot be "
                        f"removed: {error.strerror}. Nothing was saved. Remove it, and try again."
                    ) from error


def _is_an_abandoned_model(partial: Path, owner: str | None) -> bool:
    try:
        with partial.open("rb") as file:
            is_model = file.read(len(_file.MAGIC)) == _file.MAGIC or is_store(partial)
        if not is_model or owner is None:
            return is_model
        with _lock.locked(partial.parent / owner, timeout=0):
            return True
    except OSError:  # it is another user's, or its writer is at work
        return False
