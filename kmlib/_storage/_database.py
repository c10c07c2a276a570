"""A store's file: tapes of bytes in an SQLite database, which gives them transactions and recovery.

SQLite leaves stale copies of what it moves between the pages of a table, even with `secure_delete`. It never
moves an overflow page. So a tape is cut into blocks whose padding fills exactly the part that stays in the
table, and is only ever overwritten in place. `docs/storage.md` defines the format.
"""

import errno
import os
import sqlite3
import threading
import weakref
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import groupby
from pathlib import Path
from typing import Any, Self

import numpy as np

from .._files import create_private

VERSION = 1
_SIGNATURE, _APPLICATION = b"SQLite format 3\0", b"kmlb"
_SCHEMA = "CREATE TABLE blocks (number INTEGER PRIMARY KEY, bytes BLOB NOT NULL)"
_SQLITE_PAGE = 4096
_PAGE = _SQLITE_PAGE - 4  # what an overflow page holds
_CONTENT = _PAGE - 4  # the rest is a checksum
_PADDING, _PAGES_IN_BLOCK = 500, 8
_PAGES_IN_TAPE = 2**40
_MOST_PENDING_PAGES = 1024
_ERRORS = {
    sqlite3.SQLITE_FULL: errno.ENOSPC,
    sqlite3.SQLITE_IOERR: errno.EIO,
    sqlite3.SQLITE_CANTOPEN: errno.EIO,
    sqlite3.SQLITE_READONLY: errno.EACCES,
    sqlite3.SQLITE_PERM: errno.EACCES,
    sqlite3.SQLITE_BUSY: errno.ETIMEDOUT,
}


def is_store(path: str | os.PathLike) -> bool:
    """Whether this is a readable file that begins as a store does."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(path, "rb") as file:
        header = file.read(72)
    return header.startswith(_SIGNATURE) and header[68:] == _APPLICATION


def journal_of(path: Path) -> Path:
    return path.with_name(f"{path.name}-journal")


def _checksum(content: Any, page: int) -> bytes:
    return zlib.crc32(content, zlib.crc32(page.to_bytes(8, "little"))).to_bytes(4, "little")


def _offset(page: int) -> int:
    return _PADDING + page % _PAGES_IN_BLOCK * _PAGE


class Database:
    """An open store. `read` and `write` belong inside a `transaction`."""

    def __init__(self, path: Path, timeout: float, new: bool = False) -> None:
        """A `new` one is an empty file that nobody else knows yet, so it needs no journal."""
        self.path, self._timeout, self._new = path, timeout, new
        self._journal = journal_of(path)
        self._busy = threading.RLock()
        self._pending: dict[int, bytearray] = {}
        with _opening:
            _OPEN.add(self)
        self._connect()
        self._identity: os.stat_result | None = os.fstat(self._file.fileno())

    def _connect(self) -> None:
        self._process, self._file = os.getpid(), self.path.open("rb", buffering=0)
        try:
            with self._busy, self._plain_errors():
                uri = f"{self.path.as_uri()}?mode=rw"
                self._sql = sqlite3.connect(
                    uri, timeout=self._timeout, isolation_level=None, check_same_thread=False, uri=True
                )
        except BaseException:
            self._file.close()
            raise
        self._close = weakref.finalize(self, _close, self._sql, self._file)
        self._close.atexit = False
        try:
            with self._busy, self._plain_errors():
                self._lay_out() if self._new else self._check()
        except BaseException:
            self._close()
            raise

    def _lay_out(self) -> None:
        self._sql.executescript(
            f"PRAGMA page_size = {_SQLITE_PAGE}; PRAGMA auto_vacuum = NONE; PRAGMA journal_mode = MEMORY;"
            f"PRAGMA synchronous = OFF; PRAGMA application_id = {int.from_bytes(_APPLICATION)};"
            f"PRAGMA user_version = {VERSION}; {_SCHEMA}"
        )

    def _check(self) -> None:
        """Any other schema is refused, since a view or a trigger would be code from the file."""
        application, version, page_size, auto_vacuum = (
            self._sql.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("application_id", "user_version", "page_size", "auto_vacuum")
        )
        if application != int.from_bytes(_APPLICATION):
            raise ValueError(f"{self.path} is not a kmlib store.")
        if version > VERSION:
            raise ValueError(
                f"{self.path} has store version {version}, newer than this kmlib's {VERSION}; upgrade kmlib."
            )
        schema = self._sql.execute("SELECT CAST(sql AS BLOB) FROM sqlite_master").fetchall()
        if (version, page_size, auto_vacuum, schema) != (VERSION, _SQLITE_PAGE, 0, [(_SCHEMA.encode(),)]):
            raise self.damaged("its layout has been changed")
        # Any other journal keeps old pages after a commit. EXTRA also syncs the removal of this one.
        self._sql.executescript(
            "PRAGMA journal_mode = DELETE; PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON"
        )

    def damaged(self, cause: str) -> ValueError:
        return ValueError(f"{self.path} is damaged, or is not a kmlib store: {cause}.")

    def replaced(self) -> OSError:
        """From now on every use raises this: the new file may hold people who had been erased."""
        self._identity = None
        return OSError(f"{self.path} has been replaced since it was opened. Open it again.")

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            if code := _ERRORS.get(getattr(error, "sqlite_errorcode", 0) & 0xFF):
                raise OSError(code, f"{os.strerror(code)} ({error})", str(self.path)) from error
            raise self.damaged("SQLite cannot read it") from None
        except UnicodeDecodeError:  # of SQLite's own message, which quotes the damage
            raise self.damaged("SQLite cannot read it") from None

    def _check_open(self) -> None:
        if self._file.closed:
            raise ValueError(f"The store {self.path} is closed.")
        if self._identity is None or not os.path.samestat(os.stat(self.path), self._identity):
            raise self.replaced()
        if self._process != os.getpid():  # a connection must not be used on both sides of a fork
            self._close()
            self._connect()

    def stamp(self) -> bytes:
        """SQLite's count of commits. Reading it from the file's header takes no lock."""
        with self._busy:
            self._check_open()
            self._file.seek(24)
            return self._file.read(4)

    @contextmanager
    def transaction(self, writes: bool = False) -> Iterator[None]:
        """All or nothing, and durable once the block ends. The caller holds the file's lock."""
        with self._busy, self._plain_errors():
            self._check_open()
            try:
                self._sql.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
                if writes and not self._new:
                    self._prepare_journal()
                yield
                self._flush()
                self._sql.execute("COMMIT")
            finally:
                self._pending.clear()
                self._sql.rollback()

    def _prepare_journal(self) -> None:
        """SQLite would give its journal the writer's group and the folder's access list."""
        with suppress(FileNotFoundError):
            self._journal.unlink()  # SQLite has just rolled back any that mattered
        with create_private(self._journal, like=self.path) as journal:
            journal.write(b"\0")  # SQLite resets the mode of an empty one

    def read(self, tape: int, start: int, stop: int) -> np.ndarray:
        """These bytes of a tape, as they were before any `write` of this transaction."""
        if not 0 <= start <= stop <= start + os.fstat(self._file.fileno()).st_size:
            raise self.damaged("it is shorter than it says")
        base, first = tape * _PAGES_IN_TAPE, start // _CONTENT
        pages = range(base + first, base - (-stop // _CONTENT))
        result = np.empty(len(pages) * _CONTENT, np.uint8)
        view = result.data
        for i, content in enumerate(self._contents(pages)):
            view[i * _CONTENT : (i + 1) * _CONTENT] = content
        return result[start - first * _CONTENT : stop - first * _CONTENT]

    def _contents(self, pages: range) -> Iterator[memoryview]:
        for block, members in groupby(pages, lambda page: page // _PAGES_IN_BLOCK):
            with self._block(block, readonly=True) as blob:
                found = [(page, memoryview(blob[_offset(page) : _offset(page) + _PAGE])) for page in members]
            for page, stored in found:
                if _checksum(stored[:_CONTENT], page) != stored[_CONTENT:]:
                    raise self.damaged("a checksum does not match")
                yield stored[:_CONTENT]

    def _block(self, block: int, readonly: bool) -> Any:
        return closing(self._sql.blobopen("blocks", "bytes", block, readonly=readonly))

    def write(self, tape: int, start: int, data: Any) -> None:
        """Overwrite or extend a tape with bytes, or with a flat array of them."""
        rest = memoryview(data)
        page, offset = divmod(tape * _PAGES_IN_TAPE * _CONTENT + start, _CONTENT)
        while rest:
            piece, rest = rest[: _CONTENT - offset], rest[_CONTENT - offset :]
            if page not in self._pending:
                if len(self._pending) >= _MOST_PENDING_PAGES:
                    self._flush()
                self._provide(page // _PAGES_IN_BLOCK)
                self._pending[page] = bytearray(*self._contents(range(page, page + 1)))
            self._pending[page][offset : offset + len(piece)] = piece
            page, offset = page + 1, 0

    def _provide(self, block: int) -> None:
        if not self._sql.execute("SELECT 1 FROM blocks WHERE number = ?", (block,)).fetchall():
            blank, pages = bytes(_CONTENT), range(block * _PAGES_IN_BLOCK, (block + 1) * _PAGES_IN_BLOCK)
            content = bytes(_PADDING) + b"".join(blank + _checksum(blank, page) for page in pages)
            self._sql.execute("INSERT INTO blocks VALUES (?, ?)", (block, content))

    def _flush(self) -> None:
        for page, content in self._pending.items():
            with self._block(page // _PAGES_IN_BLOCK, readonly=False) as blob:
                blob.seek(_offset(page))
                blob.write(content + _checksum(content, page))
        self._pending.clear()

    def close(self) -> None:
        with self._busy:
            self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _close(connection: sqlite3.Connection, file: Any) -> None:
    connection.close()
    file.close()


# A child would inherit SQLite's record of a transaction, and wait for it for ever. So a fork waits instead.
_OPEN: "weakref.WeakSet[Database]" = weakref.WeakSet()
_opening = threading.Lock()
_held_for_fork: list = []


def _before_fork() -> None:
    _opening.acquire()
    _held_for_fork.append(_opening)
    for database in list(_OPEN):
        database._busy.acquire()
        _held_for_fork.append(database._busy)


def _after_fork() -> None:
    locks, _held_for_fork[:] = _held_for_fork[::-1], []
    for lock in locks:
        lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
