"""A model's own copy of its rows, in the layout that the kernels read."""

import math
from typing import NamedTuple

import numba
import numpy as np

from .._numeric._compile import kernel
from .._numeric._exact import plan_limbs
from .._numeric._simd import VECTOR_BYTES, copy_padded
from .._numeric._threads import thread_count

LARGEST_VALUE = 1e100  # leaves room for weighted sums of squares in float64
NO_WEIGHTS = np.empty(0)
_CACHE_LINE = 64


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


class Points:
    """Copies a float32 or float64 matrix, checking its values and finding its range on the way."""

    def __init__(self, X: np.ndarray, weights: np.ndarray = NO_WEIGHTS) -> None:
        n_rows, n_features = X.shape
        lanes = VECTOR_BYTES // X.itemsize
        self.keys = np.empty(0, np.uint64)  # set by whoever names the rows
        copy = aligned_empty((n_rows, -(-n_features // lanes) * lanes), X.dtype)
        source = np.ascontiguousarray(X).view()
        source.flags.writeable = False  # one compiled version serves read-only input too
        if X.size > 300_000 and thread_count() > 1:
            extremes = np.empty((thread_count(), 2), X.dtype)
            _copy_in_threads(source, copy, extremes)
        else:
            extremes = np.empty((1, 2), X.dtype)
            _copy_rows(source, copy, 0, n_rows, extremes[0])
        least, most = extremes.T.tolist()
        if not all(value <= LARGEST_VALUE for value in most):
            _refuse_values(X)
        self.largest = largest = max(most)
        splitters = plan_limbs(n_rows, min(*least, largest), largest, 24 if X.itemsize == 4 else 53, weights)
        self.diameter = 2.001 * largest * math.sqrt(n_features)
        self.data = Data(copy, weights, np.ones(n_rows, np.bool_), splitters, n_features)

    def members(self) -> np.ndarray:
        """The positions of the remaining rows."""
        everyone = np.arange(len(self.data.alive), dtype=np.int32)
        return everyone if self.data.alive.all() else everyone[self.data.alive]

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
        "NaN"
        if np.isnan(value)
        else "infinity"
        if np.isinf(value)
        else f"{value:g}, beyond {LARGEST_VALUE:g},"
    )
    raise ValueError(f"X contains {cause} at row {row}, column {column}; remove or replace that value.")
