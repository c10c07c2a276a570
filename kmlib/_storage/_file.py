"""The saved-model container: a JSON header, raw arrays and a checksum. `docs/format.md` defines it."""

import hashlib
import json
import math
import os
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from .._files import in_background, replacing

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
    digests = in_background(_digests, body)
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
    with open(path, "rb") as file:
        return parse(file, path)


def parse(file: BinaryIO, path: str | os.PathLike) -> Content:
    """The file's content, once its checksum and layout are found sound.

    Each array gets memory of its own, so that a model can keep one without the ids or results beside it.
    """
    prefix = file.read(_PREFIX.size)
    if not prefix or not MAGIC.startswith(prefix[: len(MAGIC)]):
        raise ValueError(f"{path} is not a saved kmlib model.")
    if len(prefix) < _PREFIX.size:
        raise ValueError(f"{path} is truncated.")
    _, version, length = _PREFIX.unpack(prefix)
    check_version(version, str(path))
    body, end, parts = [prefix], file.seek(0, os.SEEK_END) - _CHECKSUM_BYTES, None
    file.seek(_PREFIX.size)

    def take(n_bytes: int) -> Any:
        """Fewer bytes if the file ends sooner, so that no header can ask for more memory than that."""
        piece: Any = np.empty(max(0, min(n_bytes, end - file.tell())), np.uint8)
        body.append(piece[: file.readinto(piece)])  # type: ignore[attr-defined]
        return body[-1]

    # These errors can quote the file, and with it somebody's id.
    with suppress(ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
        parts = _unpack(json.loads(str(take(length).data, "ascii")), take, file)
    n_unexplained = len(take(end))
    if (digests := _digests(body)).checksum != file.read():
        raise ValueError(f"{path} is truncated or damaged: its checksum does not match.")
    if parts is None or n_unexplained:
        raise ValueError(f"{path} is not a valid kmlib model: its header or layout is malformed.")
    return Content(*parts, version, digests)


def _unpack(header: dict[str, Any], take: Callable[[int], Any], file: BinaryIO) -> tuple[dict, Arrays]:
    arrays = {}
    for name, strings in header.pop("strings").items():
        if type(strings) is not list or not set(map(type, strings)) <= {str}:
            raise TypeError("not a list of strings")
        arrays[name] = np.array(strings, dtype=object)
    for name, dtype, shape in header.pop("arrays"):
        sizes_fit = len(shape) <= 8 and all(type(size) is int and 0 <= size < 2**31 for size in shape)
        if type(name) is not str or name in arrays or dtype not in _DTYPES or not sizes_fit:
            raise ValueError("not the description of an array")
        take(-file.tell() % _ALIGNMENT)
        array = take(math.prod(shape) * np.dtype(dtype).itemsize).view(dtype).reshape(shape)
        if dtype == "|b1" and (array.view(np.uint8) > 1).any():
            raise ValueError("not a truth value")
        arrays[name] = array.astype(array.dtype.newbyteorder("="), copy=False)
    return header, arrays
