"""Writing a file so that a crash, a power cut or a full disk leaves either its old content or its new."""

import errno
import os
import re
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

# The group is the target's `short_name`. Earlier releases left it out.
PARTIAL_NAME = re.compile(r"\.(?:(.+)\.)?[0-9a-f]{32}\.part", re.DOTALL)
_ACCESS_LIST = "system.posix_acl_access"


def short_name(path: Path) -> str:
    """The file's name, cut so that the name of a hidden companion stays within 255 bytes."""
    return os.fsencode(path.name)[:200].decode(sys.getfilesystemencoding(), "ignore") or "_"


def write_atomically(path: Path, content: bytes | Iterable[bytes], private: bool = False) -> None:
    """Replace `path` by `content`, whole or in pieces, in one durable step, creating its folder if need be.

    A `private` file is open to those who could open the one that it replaces, or else to its owner alone.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{short_name(path)}.{uuid4().hex}.part")
    mode = 0o600 if private else 0o666
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if private and path.is_file():
                _copy_access(path, file.fileno())
            for piece in [content] if isinstance(content, bytes) else content:
                file.write(piece)
            file.flush()
            _sync(file.fileno())
        partial.replace(path)
        _sync_folder(path.parent)
    except OSError as error:
        # A failed write names no file, and a failed open names the temporary one.
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def _copy_access(source: Path, descriptor: int) -> None:
    if sys.platform == "win32":
        return
    old = source.stat()
    mode = stat.S_IMODE(old.st_mode)
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with suppress(OSError):  # only root may give a file away
            os.fchown(descriptor, owner, group)
    if os.fstat(descriptor).st_gid != old.st_gid:
        mode &= ~stat.S_IRWXG  # those rights were meant for another group
    if sys.platform == "linux":
        with suppress(OSError):
            os.setxattr(descriptor, _ACCESS_LIST, os.getxattr(source, _ACCESS_LIST))
    os.fchmod(descriptor, mode)


def _sync(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":  # there, fsync stops at the drive's cache
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def _sync_folder(folder: Path) -> None:
    """Until the folder is synced, a power cut can bring the old file back."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except PermissionError:  # Windows, or a folder that may be written but not listed
        return
    try:
        _sync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some file systems cannot sync a folder
            raise
    finally:
        os.close(descriptor)
