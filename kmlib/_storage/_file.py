"""The saved-model container: a JSON header, raw arrays and a checksum. `docs/format.md` defines it."""

import hashlib
import json
import math
import os
import struct
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._files import replacing

Arrays = dict[str, np.ndarray]
VERSION = 3  # the newest that this kmlib reads
MAGIC = b"\x89kmlib\r\n"
_PREFIX = struct.Struct("<8sIQ")  # magic, version, header length
_ALIGNMENT = 64
_DTYPES = ("<f4", "<f8", "<i4", "<i8", "|b1")
_CHECKSUM_BYTES = 32


class Digests(NamedTuple):
    """Two SHA-256 digests of a file."""

    checksum: bytes  # its last bytes, which cover all before them
    sha256: str  # of the whole, as `sha256sum` prints it


class Content(NamedTuple):
    """What a file holds."""

    header: dict[str, Any]
    arrays: Arrays
    version: int
    digests: Digests


def check_version(version: int, subject: str) -> None:
    if version > VERSION:
        raise ValueError(
            f"{subject} has format version {version}, newer than this kmlib's {VERSION}; upgrade kmlib."
        )


def _digests(body: Iterable[Any]) -> Digests:
    """Both digests from one pass over the pieces that come before the checksum."""
    running = hashlib.sha256()
    for piece in body:
        running.update(piece)
    checksum = running.digest()
    running.update(checksum)
    return Digests(checksum, running.hexdigest())


def _start_hashing(body: list) -> Callable[[], Digests]:
    """Hash on another core, while the caller writes or parses. The returned function waits for the result."""
    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(_digests, body).result
    except RuntimeError:  # Python is shutting down, as for a save from `atexit`
        return partial(_digests, body)
    finally:
        pool.shutdown(wait=False)


def _pieces(header: dict[str, Any], arrays: Arrays, version: int) -> Iterator[Any]:
    strings = {name: array.tolist() for name, array in arrays.items() if array.dtype.kind in "OUT"}
    numbers = {
        name: np.asarray(arrays[name], arrays[name].dtype.newbyteorder("<"), order="C")
        for name in sorted(arrays.keys() - strings.keys())
    }
    layout = [[name, array.dtype.str, array.shape] for name, array in numbers.items()]
    text = json.dumps(header | {"arrays": layout, "strings": strings}, sort_keys=True, separators=(",", ":"))
    yield _PREFIX.pack(MAGIC, version, len(text)) + text.encode("ascii")
    offset = _PREFIX.size + len(text)
    for array in numbers.values():
        yield bytes(-offset % _ALIGNMENT)
        yield array.reshape(-1).view(np.uint8)
        offset += -offset % _ALIGNMENT + array.nbytes


def write(target: Path, header: dict[str, Any], arrays: Arrays, version: int) -> Digests:
    """Replace the file in one step. A new file is private to its owner, since it holds the rows."""
    body = list(_pieces(header, arrays, version))
    digests = _start_hashing(body)
    with replacing(target, private=True) as file:
        file.writelines(body)
        file.write((found := digests()).checksum)
    return found


def digests_of(header: dict[str, Any], arrays: Arrays) -> Digests:
    """Those of the file that `write` would make."""
    return _digests(_pieces(header, arrays, VERSION))


def to_bytes(header: dict[str, Any], arrays: Arrays) -> bytes:
    body = b"".join(_pieces(header, arrays, VERSION))
    return body + hashlib.sha256(body).digest()


def read(path: str | os.PathLike) -> Content:
    """The file's content, once its checksum and layout are found sound. The arrays share one buffer."""
    with open(path, "rb") as file:
        _version_and_length(file.read(_PREFIX.size), path)  # before a large file of another kind is read
        file.seek(0)
        return from_bytes(np.fromfile(file, np.uint8), path)


def _version_and_length(prefix: bytes, path: str | os.PathLike) -> tuple[int, int]:
    if not prefix or not MAGIC.startswith(prefix[: len(MAGIC)]):
        raise ValueError(f"{path} is not a saved kmlib model.")
    if len(prefix) < _PREFIX.size:
        raise ValueError(f"{path} is truncated.")
    _, version, length = _PREFIX.unpack(prefix)
    check_version(version, str(path))
    return version, length


def from_bytes(content: np.ndarray, path: str | os.PathLike) -> Content:
    version, length = _version_and_length(content[: _PREFIX.size].tobytes(), path)
    body = content[:-_CHECKSUM_BYTES]
    hashing, parts = _start_hashing([body.data]), None
    # These errors can quote the file, and with it somebody's id.
    with suppress(ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
        parts = _unpack(body, _PREFIX.size + length)
    if (digests := hashing()).checksum != content[-_CHECKSUM_BYTES:].tobytes():
        raise ValueError(f"{path} is truncated or damaged: its checksum does not match.")
    if parts is None:
        raise ValueError(f"{path} is not a valid kmlib model: its header or layout is malformed.")
    return Content(*parts, version, digests)


def _unpack(body: np.ndarray, offset: int) -> tuple[dict[str, Any], Arrays]:
    header, arrays = json.loads(str(body[_PREFIX.size : offset].data, "ascii")), {}
    for name, strings in header.pop("strings").items():
        if type(strings) is not list or not set(map(type, strings)) <= {str}:
            raise TypeError("not a list of strings")
        arrays[name] = np.array(strings, dtype=object)
    for name, dtype, shape in header.pop("arrays"):
        sizes_fit = len(shape) <= 8 and all(type(size) is int and 0 <= size < 2**31 for size in shape)
        if type(name) is not str or name in arrays or dtype not in _DTYPES or not sizes_fit:
            raise ValueError("not the description of an array")
        offset += -offset % _ALIGNMENT
        array = np.frombuffer(body, dtype, math.prod(shape), offset).reshape(shape)
        if dtype == "|b1" and (array.view(np.uint8) > 1).any():
            raise ValueError("not a truth value")
        arrays[name] = array.astype(array.dtype.newbyteorder("="), copy=False)
        offset += array.nbytes
    if offset != len(body):
        raise ValueError("the arrays do not fill the file")
    return header, arrays
