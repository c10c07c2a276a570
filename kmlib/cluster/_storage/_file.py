"""The saved-model container: a JSON header, raw arrays and a checksum. `docs/format.md` defines it."""

import hashlib
import json
import math
import os
import stat
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..._files import write_atomically

VERSION = 2  # the newest that this kmlib reads
_MAGIC = b"\x89kmlib\r\n"
_PREFIX = struct.Struct("<8sIQ")  # magic, version, header length
_ALIGNMENT = 64
_DTYPES = ("<f4", "<f8", "<i4", "<i8", "|b1")
_CHECKSUM_BYTES = 32


def check_version(version: int, subject: str) -> None:
    if version > VERSION:
        raise ValueError(
            f"{subject} has format version {version}, newer than this kmlib's {VERSION}; upgrade kmlib."
        )


def _pieces(header: dict[str, Any], arrays: dict[str, np.ndarray], version: int) -> Iterator[Any]:
    strings = {name: array.tolist() for name, array in arrays.items() if array.dtype.kind in "OUT"}
    numbers = {
        name: np.asarray(arrays[name], arrays[name].dtype.newbyteorder("<"), order="C")
        for name in sorted(arrays.keys() - strings.keys())
    }
    layout = [[name, array.dtype.str, array.shape] for name, array in numbers.items()]
    text = json.dumps(header | {"arrays": layout, "strings": strings}, sort_keys=True, separators=(",", ":"))
    yield _PREFIX.pack(_MAGIC, version, len(text)) + text.encode("ascii")
    offset = _PREFIX.size + len(text)
    for array in numbers.values():
        yield bytes(-offset % _ALIGNMENT)
        yield array.reshape(-1).view(np.uint8)
        offset += -offset % _ALIGNMENT + array.nbytes


def _checksummed(pieces: Iterator[Any]) -> Iterator[Any]:
    checksum = hashlib.sha256()
    for piece in pieces:
        checksum.update(piece)
        yield piece
    yield checksum.digest()


def write(
    path: str | os.PathLike, header: dict[str, Any], arrays: dict[str, np.ndarray], version: int
) -> None:
    """Replace the file in one step. A new file is private to its owner, since it holds the rows."""
    target = Path(path).resolve()  # through a link, or the old file and its deleted rows would survive
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {path}: the folder {target.parent} does not exist.")
    mode = stat.S_IMODE(target.stat().st_mode) if target.is_file() else 0o600
    write_atomically(target, _checksummed(_pieces(header, arrays, version)), mode)


def read(path: str | os.PathLike) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    with open(path, "rb") as file:
        prefix = file.read(_PREFIX.size)
        if not prefix or not _MAGIC.startswith(prefix[: len(_MAGIC)]):
            raise ValueError(f"{path} is not a saved kmlib model.")
        if len(prefix) < _PREFIX.size:
            raise ValueError(f"{path} is truncated.")
        _, version, length = _PREFIX.unpack(prefix)
        check_version(version, str(path))
        file.seek(0)
        content = np.fromfile(file, np.uint8)
    body = content[:-_CHECKSUM_BYTES]
    if hashlib.sha256(body.data).digest() != content[-_CHECKSUM_BYTES:].tobytes():
        raise ValueError(f"{path} is truncated or damaged: its checksum does not match.")
    offset = _PREFIX.size + length
    header = json.loads(body[_PREFIX.size : offset].tobytes())
    arrays = {name: np.array(strings, dtype=object) for name, strings in header.pop("strings").items()}
    for name, dtype, shape in header.pop("arrays"):
        if dtype not in _DTYPES:
            raise ValueError(f"{path} holds an array of the unsupported type {dtype!r}.")
        offset += -offset % _ALIGNMENT
        array = np.frombuffer(body, dtype, math.prod(shape), offset).reshape(shape)
        arrays[name] = array.astype(array.dtype.newbyteorder("="), copy=False)
        offset += array.nbytes
    return header, arrays
