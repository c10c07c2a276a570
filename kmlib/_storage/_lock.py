"""One writer at a time for each saved file, among threads and processes.

The lock is the operating system's, on an empty hidden file beside the model, so a killed holder frees it.
That file stays: were it removed, two hosts that cache a network folder could each lock a file of that name.
On Unix it is not `filelock`'s, which would add a quarter to the time of a store's request, and whose
releases differ in whether they remove the file and in what a fork inherits.
"""

import math
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .._files import short_name

_POLL_SECONDS = 0.001


class Hold:
    """A lock that this process has. The `guest` model may be saved under it from any thread."""

    def __init__(self) -> None:
        self.thread, self.turn = threading.current_thread(), threading.RLock()
        self.guest: object = None


_HOLDS: dict[Path, Hold] = {}
_DESCRIPTORS: set[int] = set()


def lock_file(target: Path) -> Path:
    return target.with_name(f".{short_name(target)}.lock")


def resolved(path: str | os.PathLike) -> Path:
    """The file behind any links. Were a link replaced, the old file and its deleted rows would survive."""
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write to {path}: the folder {target.parent} does not exist.")
    if target.is_dir():
        raise IsADirectoryError(f"Cannot write to {path}: it is a folder.")
    if os.path.lexists(target) and not target.is_file():
        raise OSError(f"Cannot write to {path}: it is not a regular file.")
    return target


@contextmanager
def locked(target: Path, model: object = None, timeout: float = math.inf) -> Iterator[Hold]:
    """Wait for the lock of a resolved path, unless this thread has it or `model` is its guest."""
    path = lock_file(target)
    hold = _HOLDS.get(path)
    if hold and (hold.thread is threading.current_thread() or (model is not None and hold.guest is model)):
        if model is None:
            yield hold
            return
        with hold.turn:
            if _HOLDS.get(path) is hold:
                yield hold
                return
    with _system_lock(path, target, timeout):
        hold = _HOLDS[path] = Hold()
        try:
            yield hold
        finally:
            if _HOLDS.get(path) is hold:  # a fork's is not
                with hold.turn:
                    del _HOLDS[path]


if sys.platform == "win32":
    from filelock import FileLock

    def _system_lock(path: Path, target: Path, timeout: float) -> FileLock:
        return FileLock(path, timeout)

else:
    import fcntl

    @contextmanager
    def _system_lock(path: Path, target: Path, timeout: float) -> Iterator[None]:
        process, descriptor = os.getpid(), _open(path, target)
        try:
            _DESCRIPTORS.add(descriptor)
            _acquire(descriptor, target, timeout)
            yield
        finally:
            if os.getpid() == process:
                fcntl.flock(descriptor, fcntl.LOCK_UN)
                _DESCRIPTORS.discard(descriptor)
                os.close(descriptor)

    def _acquire(descriptor: int, target: Path, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        while True:
            with suppress(BlockingIOError):
                return fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if timeout == math.inf else fcntl.LOCK_NB))
            if time.monotonic() >= deadline:
                raise TimeoutError(
                    f"Another thread or process has kept {target} busy for {timeout:g} s. Nothing was "
                    "changed. Try again, or open the store with a longer timeout."
                )
            time.sleep(_POLL_SECONDS)

    def _open(path: Path, target: Path) -> int:
        """Whoever may replace the model must be able to open this file, whoever made it."""
        while True:
            with suppress(FileNotFoundError):
                access = os.O_RDWR if os.access(path, os.W_OK) else os.O_RDONLY  # NFS needs the first
                return os.open(path, access | os.O_NOFOLLOW | os.O_NONBLOCK)
            try:
                descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666)
            except FileExistsError:
                continue
            except OSError as error:
                raise OSError(error.errno, error.strerror, str(target)) from error
            with suppress(OSError):
                os.fchmod(descriptor, 0o666)
            return descriptor

    def _let_go() -> None:
        """A child would otherwise keep its parent's locks alive, and then wait for them."""
        _HOLDS.clear()
        while _DESCRIPTORS:
            os.close(_DESCRIPTORS.pop())

    os.register_at_fork(after_in_child=_let_go)
