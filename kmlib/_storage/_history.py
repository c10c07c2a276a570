"""What a model remembers of its files, so that a stale save can be told from a deliberate insertion.

An id that the model holds and a changed file lacks is either new, or was erased by the other writer. It
is new if the model had never had it when it last met the file.
"""

import hashlib
import os
import secrets
import threading
import weakref
from typing import Any, NamedTuple

import numpy as np

from ._file import Arrays

_SALT = secrets.randbits(63)
_NEVER = np.iinfo(np.int32).max


def codes_of(arrays: Arrays) -> np.ndarray:
    """A number for each id of a snapshot, which means nothing outside this process."""
    names = ["ids"] if "ids" in arrays else sorted(name for name in arrays if name.endswith(".ids"))
    parts = [
        arrays[name].astype(np.int64)
        if arrays[name].dtype.kind in "iu"
        else np.fromiter(map(hash, arrays[name].ravel().tolist()), np.int64)
        for name in names
    ]
    return np.concatenate([np.empty(0, np.int64), *parts], axis=None) ^ _SALT


def distinct(codes: np.ndarray) -> np.ndarray:
    """The codes in order, once each. `np.unique` is many times slower."""
    ordered = np.sort(codes)
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])


def keys_of(path: str | os.PathLike) -> tuple[bytes, ...]:
    """Names for a file: where it lies, then as it was called, since a link can be pointed elsewhere."""
    names = (os.path.realpath(path), os.path.abspath(path))
    return tuple(hashlib.sha256(os.fsencode(os.path.normcase(name))).digest()[:16] for name in names)


class Visit(NamedTuple):
    """The last time that a model was loaded from a file, or saved to it."""

    epoch: int
    checksum: bytes | None


class History:
    """Every id that a model had at any visit, and the epoch in which it came. New ids begin an epoch."""

    def __init__(self) -> None:
        self.visits: dict[bytes, Visit] = {}
        self._known = np.empty(0, np.int64), np.empty(0, np.int32)  # sorted codes, and their epochs

    def _epochs(self, codes: np.ndarray) -> np.ndarray:
        known, epochs = self._known
        if not len(known):
            return np.full(len(codes), _NEVER, np.int32)
        places = known.searchsorted(codes).clip(max=len(known) - 1)
        return np.where(known[places] == codes, epochs[places], _NEVER)

    def last_visit(self, keys: tuple[bytes, ...]) -> Visit | None:
        return next((self.visits[key] for key in keys if key in self.visits), None)

    def held_at(self, visit: Visit, codes: np.ndarray) -> np.ndarray:
        """Those of the codes that the model had by the time of this visit."""
        return codes[self._epochs(codes) <= visit.epoch]

    def record(self, keys: tuple[bytes, ...], codes: np.ndarray, checksum: bytes | None) -> None:
        """Note a visit with these `distinct` codes."""
        with _turn:
            (known, epochs), new = self._known, codes[self._epochs(codes) == _NEVER]
            epoch = int(epochs.max(initial=0)) + bool(len(new))
            if len(new):
                places = known.searchsorted(new)
                self._known = np.insert(known, places, new), np.insert(epochs, places, epoch)
            self.visits = self.visits | dict.fromkeys(keys, Visit(epoch, checksum))

    def confirm(self, keys: tuple[bytes, ...], checksum: bytes) -> None:
        """The save that was just recorded has left a file with this checksum."""
        with _turn:
            self.visits = self.visits | {key: self.visits[key]._replace(checksum=checksum) for key in keys}

    def portable(self, arrays: Arrays) -> tuple[dict[bytes, int], np.ndarray]:
        """For a pickle: the epochs of the visits, and of the remaining ids.

        The checksums stay behind, since one would confirm a guess at an erased row.
        """
        codes, visits = codes_of(arrays), self.visits
        order = codes.argsort()
        epochs = np.empty(len(codes), np.int32)
        epochs[order] = self._epochs(codes[order])
        return {key: visit.epoch for key, visit in visits.items()}, epochs

    def resume(self, portable: tuple[dict[bytes, int], np.ndarray], arrays: Arrays) -> None:
        visits, epochs = portable
        codes = codes_of(arrays)
        order = np.flatnonzero(epochs != _NEVER)
        order = order[codes[order].argsort()]
        self._known = codes[order], epochs[order]
        # An epoch whose ids have all gone must not be given out again.
        latest = int(self._known[1].max(initial=0))
        self.visits = {key: Visit(min(epoch, latest), None) for key, epoch in visits.items()}


# Kept beside the models, not in them, so that no fit, successful or not, can lose a history.
_HISTORIES: dict[int, History] = {}
_turn = threading.RLock()


def history_of(model: Any) -> History:
    with _turn:
        if id(model) not in _HISTORIES:
            weakref.finalize(model, _HISTORIES.pop, id(model), None).atexit = False
            _HISTORIES[id(model)] = History()
        return _HISTORIES[id(model)]


def _free_lock() -> None:
    global _turn
    _turn = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_free_lock)
