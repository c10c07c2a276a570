"""A model's own copy of its rows, in the layout that the kernels read."""

import math
from contextlib import nullcontext
from typing import NamedTuple

import numba
import numpy as np

from ._limbs import bit_range, plan_limbs
from ._numeric._compile import kernel
from ._numeric._simd import VECTOR_BYTES, copy_padded
from ._numeric._threads import borrowed_threads

LARGEST_VALUE = 1e100  # leaves room for weighted sums of squares in float64
NO_WEIGHTS = np.empty(0)
_CACHE_LINE = 64
_ONE_THREAD = nullcontext(1)


class Data(NamedTuple):
    """What kernels know of the rows."""

    X: np.ndarray  # padded with zero columns
    weights: np.ndarray  # empty when every row weighs one
    alive: np.ndarray
    splitters: np.ndarray
    n_features: int


def aligned_empty(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """An array that starts on a cache line, so that no vector load straddles two."""
    raw = np.empty(math.prod(shape) * dtype.itemsize + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % _CACHE_LINE)


@kernel()
def _copy_rows(source: np.ndarray, target: np.ndarray, start: int, stop: int, extremes: np.ndarray) -> None:
    extremes[0], extremes[1] = copy_padded(source, target, start, stop)


@kernel(parallel=True)
def _copy_in_threads(source: np.ndarray, target: np.ndarray, extremes: np.ndarray) -> None:
    n_rows, n_parts = len(source), len(extremes)
    for part in numba.prange(n_parts):
        i = np.int64(part)
        _copy_rows(source, target, i * n_rows // n_parts, (i + 1) * n_rows // n_parts, extremes[i])


def copy_checked(X: np.ndarray, target: np.ndarray) -> tuple[float, float]:
    """Copy X to the first rows of `target`. Returns its least non-zero and its largest magnitude."""
    source = np.ascontiguousarray(X).view()
    source.flags.writeable = False  # one compiled version serves read-only input too
    with borrowed_threads() if X.size > 300_000 else _ONE_THREAD as n_threads:
        extremes = np.empty((n_threads, 2), X.dtype)
        if n_threads > 1:
            _copy_in_threads(source, target, extremes)
        else:
            _copy_rows(source, target, 0, len(X), extremes[0])
    least, most = extremes.T.tolist()
    if not all(value <= LARGEST_VALUE for value in most):
        target[: len(X)] = 0
        _refuse_values(X)
    return min(*least, max(most)), max(most)


class Points:
    """Copies a float32 or float64 matrix, checking its values and finding its range on the way.

    The arrays end in `spare` slots for later rows. These are not alive, and their part of X is undefined.
    """

    def __init__(self, X: np.ndarray, weights: np.ndarray = NO_WEIGHTS, spare: int = 0) -> None:
        n_rows, n_features = X.shape
        lanes = VECTOR_BYTES // X.itemsize
        self.keys = np.empty(0, np.uint64)  # set by whoever names the rows
        self.n_slots = n_rows  # the positions that have been given to a row
        copy = aligned_empty((n_rows + spare, -(-n_features // lanes) * lanes), X.dtype)
        smallest, self.largest = copy_checked(X, copy)
        self.limbs = plan_limbs(n_rows, *bit_range(smallest, self.largest, X.itemsize, weights))
        alive = np.ones(len(copy), np.bool_)
        if spare:
            alive[n_rows:] = False
            weights = np.concatenate([weights, np.zeros(spare)]) if len(weights) else weights
        self.data = Data(copy, weights, alive, self.limbs.splitters, n_features)

    @property
    def diameter(self) -> float:
        """An upper bound on the distance between two rows."""
        return 2.001 * self.largest * math.sqrt(self.data.n_features)

    def members(self) -> np.ndarray:
        """The positions of the remaining rows."""
        everyone, alive = np.arange(self.n_slots, dtype=np.int32), self.data.alive[: self.n_slots]
        return everyone if alive.all() else everyone[alive]

    def padded(self, centres: np.ndarray) -> np.ndarray:
        result = np.zeros((len(centres), self.data.X.shape[1]), self.data.X.dtype)
        result[:, : self.data.n_features] = centres
        return result

    def trimmed(self, centres: np.ndarray) -> np.ndarray:
        return centres[:, : self.data.n_features].copy()


def _refuse_values(X: np.ndarray) -> None:
    row, column = np.argwhere(~np.isfinite(X) | (np.abs(X, dtype=np.float64) > LARGEST_VALUE))[0]
    value = X[row, column]
    cause = (
        "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"a value beyond {LARGEST_VALUE:g}"
    )
    raise ValueError(f"X contains {cause} at row {row}, column {column}; remove or replace that value.")
