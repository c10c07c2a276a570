"""Removing the partial files of killed saves, which hold rows that may since have been erased."""

import json
import os
import warnings
from pathlib import Path
from typing import Any

from .._files import PARTIAL_NAME, short_name
from . import _file, _lock


def remove_leftovers(target: Path, header: dict[str, Any]) -> None:
    """Remove this model's partial files. The caller holds the lock, so none of its name is in use.

    One that bears no name, or a name that the model has since lost, is known by its header.
    """
    try:
        names = [name for name in os.listdir(target.parent) if name.endswith(".part")]
    except PermissionError:
        return
    for match in filter(None, map(PARTIAL_NAME.fullmatch, names)):
        partial, owner = target.with_name(match[0]), match[1]
        if owner == short_name(target) or _is_an_abandoned_copy(partial, owner, target, header):
            try:
                partial.unlink(missing_ok=True)
            except OSError as error:
                message = f"Cannot remove {partial}, which may hold erased rows: {error.strerror}."
                warnings.warn(message, stacklevel=2)


def _is_an_abandoned_copy(partial: Path, owner: str | None, target: Path, header: dict[str, Any]) -> bool:
    if not partial.is_file() or (owner is not None and os.path.lexists(target.parent / owner)):
        return False
    found = _file.opening_header(partial)
    alike = bool(found) and _identity(found) in map(_identity, (header, _file.opening_header(target)))
    return alike and (owner is None or _lock.is_free(target.parent / owner))


def _identity(header: dict[str, Any]) -> str:
    """The part of a header that no request changes."""
    return json.dumps([header.get(key) for key in ("estimator", "params", "feature_names")], sort_keys=True)
