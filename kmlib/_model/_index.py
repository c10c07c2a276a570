"""A hash table that finds an id's rows in constant time."""

from typing import Any

import numpy as np

from .._engine._numeric._compile import kernel

_END, _OUT = -1, -2  # what the last row of a chain links to, and a row that has been taken out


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
        if links[row] != _OUT:  # or an id with many rows would have its chain read once for each
            bucket, last = _bucket(codes[row], heads), _END
            other = heads[bucket]
            while other != _END:
                following = links[other]
                if alive[other]:
                    last = other
                elif last == _END:
                    heads[bucket], links[other] = following, _OUT
                else:
                    links[last], links[other] = following, _OUT
                other = following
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
    """Chains of the rows whose codes share a bucket."""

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
