"""The ids of a model's rows, and a hash table that finds an id's rows in constant time."""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from .._engine._numeric._compile import kernel
from ._inputs import HIGHEST_ID, LOWEST_ID, is_integer

_END = -1


def codes_of(ids: np.ndarray) -> np.ndarray:
    """The 64-bit code of each id. Two strings may share one."""
    if ids.dtype != object:
        return ids
    texts = (text.encode("utf-8", "surrogatepass") for text in ids.tolist())
    digests = b"".join([hashlib.blake2b(text, digest_size=8).digest() for text in texts])
    return np.frombuffer(digests, "<i8").astype(np.int64)


def requested(request: Any, strings: bool) -> list:
    """The distinct ids of a request, as plain `str` or `int`."""
    kind: type = str if strings else int
    if type(request) is kind:
        return [request]
    if isinstance(request, (int, np.integer, str, bytes)) or not isinstance(request, Iterable):
        request = [request]
    elif isinstance(request, np.ndarray) and request.dtype.kind in "iuUO" and request.ndim < 2:
        request = request.reshape(-1).tolist()
    elif getattr(request, "ndim", 1) != 1:
        raise ValueError("Pass one id or a flat collection of ids, not a table.")
    ids = [id_ if type(id_) is kind else _converted(id_, strings) for id_ in request]
    return ids if len(ids) == 1 else list(dict.fromkeys(ids))


def _converted(id_: Any, strings: bool) -> int | str:
    if not isinstance(id_, (np.integer, str)) and not is_integer(id_):
        raise ValueError(f"An id is an integer or a string, but got a value of type {type(id_).__name__}.")
    if isinstance(id_, str) != strings:
        raise KeyError(
            f"{id_!r} is no id of this model, whose ids are {'strings' if strings else 'integers'}."
        )
    return str.__str__(id_) if isinstance(id_, str) else int(id_)


def unknown_ids(ids: tuple, consequence: str = "") -> KeyError:
    listed = ", ".join(map(repr, ids[:20])) + f" and {len(ids) - 20} more" * (len(ids) > 20)
    return KeyError(f"Unknown or already deleted ids: {listed}.{consequence}")


def storable(ids: list, strings: bool) -> np.ndarray:
    """Those of the requested ids that a row can have."""
    if strings:
        return np.array(ids, object)
    return np.array([id_ for id_ in ids if LOWEST_ID <= id_ <= HIGHEST_ID], np.int64)


@kernel(inner=True)
def _bucket(code: int, heads: np.ndarray) -> Any:
    """Neighbouring codes get neighbouring buckets, so that consecutive ids stay in the cache."""
    block = (np.uint64(code) >> np.uint64(4)) * np.uint64(0x9E3779B97F4A7C15)
    block = (block ^ (block >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return (np.int64(block >> np.uint64(33)) + (code & 15)) & (len(heads) - 1)


@kernel()
def _link(heads: Any, links: Any, codes: Any, alive: Any, start: int, stop: int) -> bool:
    shared = False
    for row in range(start, stop):
        if alive[row]:
            bucket = _bucket(codes[row], heads)
            other = heads[bucket]
            while other != _END and not shared:
                shared, other = alive[other] and codes[other] == codes[row], links[other]
            links[row] = heads[bucket]
            heads[bucket] = row
    return shared


@kernel()
def _unlink(heads: Any, links: Any, codes: Any, alive: Any, rows: np.ndarray) -> None:
    for row in rows:
        bucket = _bucket(codes[row], heads)
        while heads[bucket] != _END and not alive[heads[bucket]]:
            heads[bucket] = links[heads[bucket]]
        other = heads[bucket]
        while other != _END:
            while links[other] != _END and not alive[links[other]]:
                links[other] = links[links[other]]
            other = links[other]
        codes[row] = 0


@kernel()
def _find(heads: Any, links: Any, codes: Any, alive: Any, wanted: np.ndarray, found: np.ndarray) -> int:
    """Fill `found` as far as it reaches, and return how many rows there are."""
    count = 0
    for code in wanted:
        row = heads[_bucket(code, heads)]
        while row != _END:
            if alive[row] and codes[row] == code:
                if count < len(found):
                    found[count] = row
                count += 1
            row = links[row]
    return count


class Index:
    """Chains of the rows whose codes share a bucket. Every single write leaves the chains whole."""

    def __init__(self, codes: np.ndarray, alive: np.ndarray) -> None:
        heads = np.full(1 << (len(codes) - 1).bit_length(), _END, np.int32)
        self._arrays = heads, np.empty(len(codes), np.int32), codes, alive

    def add(self, start: int, stop: int) -> bool:
        """Enter the live rows of this range, and say whether one has the code of another live row."""
        return _link(*self._arrays, start, stop)

    def remove(self, rows: np.ndarray) -> None:
        """Take out these dead rows, and overwrite their codes."""
        _unlink(*self._arrays, rows)

    def find(self, codes: np.ndarray) -> np.ndarray:
        """The live rows that have one of these codes, in no order."""
        found = np.empty(len(codes), np.int32)
        count = _find(*self._arrays, codes, found)
        if count > len(found):
            found = np.empty(count, np.int32)
            _find(*self._arrays, codes, found)
        return found[:count]
