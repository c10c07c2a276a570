"""An 8-bit copy of wide rows, which settles most rechecks after reading a fraction of the bytes.

When a centre c moves by m, a row's squared distance to it *shifts* by m.(2c + m - 2o) - 2 m.(x - o), for any
origin o. Only the last product needs the row, and small integers give it closely, since its error is in
proportion to the move. With x - o = s q + e, and m = t p + f, where q and p are whole,

    m.(x - o) = s t (p.q) + m.e + f.(s q),    and the last two terms are at most |m| |e| + |f| |s q|.

p.q is exact. Everything else is in float64, whose rounding `_ROUNDING` and `_UNDERFLOW` cover.
"""

import threading
from typing import Any, NamedTuple

import numpy as np

from ._numeric._compile import kernel
from ._numeric._products import ROW_FACTS, STEP
from ._points import Points, aligned_empty

_FEWEST_BYTES = 768  # in a row; shorter ones are measured as fast as they are screened
_MOST_COLUMNS = 2**16
_ROUNDING, _UNDERFLOW = 1e-10, 1e-140
_SCALE, _ERROR, _NORM = range(3)  # a row's facts: s, and bounds on |e| and |s q|
_FACTOR, _LOWEST, _HIGHEST, _BY_ERROR, _BY_NORM = _MOVE_FACTS = range(5)
_DOUBLE = np.dtype(np.float64)


class Screen(NamedTuple):
    """The sketch of the rows, and room to describe moves. With no such room, nothing is screened."""

    rows: np.ndarray
    origin: np.ndarray
    codes: np.ndarray
    facts: np.ndarray


NO_SCREEN = Screen(np.empty((0, 0)), np.empty(0), np.empty((0, 0), np.int16), np.empty((0, 0)))


def _padded_width(X: np.ndarray) -> int:
    return -(-X.shape[1] // STEP) * STEP


@kernel(fastmath={"reassoc", "nnan", "nsz"})
def _encode(
    X: np.ndarray, origin: np.ndarray, gaps: np.ndarray, facts: np.ndarray, codes: np.ndarray
) -> None:
    for row in range(len(X)):
        most = error = norm = 0.0
        for j in range(X.shape[1]):
            gaps[j] = X[row, j] - origin[j]
            most = max(most, abs(gaps[j]))
        scale = max(most, _UNDERFLOW) / 127
        inverse = 1 / scale
        for j in range(X.shape[1]):
            code = np.rint(gaps[j] * inverse)
            codes[row, 8 * ROW_FACTS + j] = np.int32(code)
            error, norm = error + (gaps[j] - scale * code) ** 2, norm + code * code
        facts[row, _SCALE], facts[row, _NORM] = scale, scale * np.sqrt(norm)
        facts[row, _ERROR] = np.sqrt(error) + _ROUNDING * facts[row, _NORM] + _UNDERFLOW


class Sketch:
    """Each row's codes, behind its `ROW_FACTS`. Whoever erases a row zeroes it here too."""

    def __init__(self, points: Points) -> None:
        X, members, self._n_covered = points.data.X, points.members(), 0
        self.rows = aligned_empty((len(X), ROW_FACTS + _padded_width(X) // 8), _DOUBLE)
        self._lock = threading.Lock()  # runs may be replayed side by side
        self.origin = X[members[:: len(members) // 64 + 1]].mean(axis=0, dtype=np.float64)

    @staticmethod
    def bytes_for(X: np.ndarray) -> int:
        """0 if X is not suited to a sketch."""
        suited = X.shape[1] * X.itemsize >= _FEWEST_BYTES and X.shape[1] <= _MOST_COLUMNS
        return suited * len(X) * (8 * ROW_FACTS + _padded_width(X))

    def cover(self, X: np.ndarray) -> None:
        """Encode the rows that have come since the last call."""
        with self._lock:
            if len(new := self.rows[self._n_covered : len(X)]):
                new[:] = 0
                _encode(X[self._n_covered :], self.origin, np.empty(X.shape[1]), new, new.view(np.int8))
                self._n_covered = len(X)


def room_for_moves(centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    codes = aligned_empty((len(centres), _padded_width(centres)), np.dtype(np.int16))
    codes.fill(0)
    return codes, np.empty((len(centres), len(_MOVE_FACTS)))


@kernel(inner=True, fastmath={"reassoc"})
def _add_up(a: float, b: float) -> float:
    """A sum that may be taken in any order, among differences that may not."""
    return a + b


@kernel()
def describe_moves(screen: Any, old: np.ndarray, new: np.ndarray) -> None:
    """Note the codes of each centre's move, and the terms that `shift` needs."""
    root = np.sqrt(old.shape[1])
    for centre in range(len(old)):
        size = constant = reach = 0.0
        for j in range(old.shape[1]):
            move, offset = np.float64(new[centre, j]) - old[centre, j], old[centre, j] - screen.origin[j]
            size, reach = _add_up(size, move * move), _add_up(reach, offset * offset)
            constant = _add_up(constant, move * (move + 2 * offset))
        size = np.sqrt(size) * (1 + _ROUNDING) + _UNDERFLOW
        # Then no code overflows, and by Cauchy-Schwarz neither does its product with a row.
        scale = size / min(32_000.0, 2.0**23 / root)
        inverse, facts = 1 / scale, screen.facts[centre]
        for j in range(old.shape[1]):
            screen.codes[centre, j] = np.int32(
                np.rint((np.float64(new[centre, j]) - old[centre, j]) * inverse)
            )
        doubt = _ROUNDING * size * (size + 2 * np.sqrt(reach)) + _UNDERFLOW**2
        facts[_FACTOR], facts[_LOWEST], facts[_HIGHEST] = -2 * scale, constant - doubt, constant + doubt
        facts[_BY_ERROR], facts[_BY_NORM] = 2 * size, scale * root + 8 * _ROUNDING * size


@kernel(inner=True, forceinline=True)
def shift(screen: Any, row: int, place: int, product: int) -> tuple[float, float]:
    """Bounds from below and above on the shift in a row's squared distance."""
    own, move = screen.rows[np.uint64(row)], screen.facts[np.uint64(place)]
    term = own[_SCALE] * move[_FACTOR] * product
    doubt = own[_ERROR] * move[_BY_ERROR] + own[_NORM] * move[_BY_NORM]
    return move[_LOWEST] + term - doubt, move[_HIGHEST] + term + doubt
