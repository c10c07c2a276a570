"""Lloyd's assignment step, for the rows whose bound no longer vouches for their label.

A row's margin is its distance to the second-nearest centre minus that to the nearest. Its bound stays
below the margin, and is spent when it no longer exceeds the clock.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import prange
from numba.cpython.unsafe.numbers import trailing_zeros

from ._compile import kernel
from ._distance import nearest_centre
from ._exact import TOUCHED, add_row
from ._simd import TILE, WORD, nearest_in_tile, on_stack, spent_mask

UNLABELLED = np.iinfo(np.uint16).max
SHRINK = 1.0 - 2.0**-22  # keeps a bound a bound when it is rounded to float32
_BATCH = 192
_ROOM = _BATCH + WORD + 2 * TILE
_STRIPE = 8 * WORD  # threads take stripes in turn, which balances sorted data


class Sweep(NamedTuple):
    """One pass over a list of bounds, whose length is a multiple of WORD."""

    centres: np.ndarray
    members: np.ndarray  # entry -> row
    labels: np.ndarray  # entry -> cluster
    bounds: np.ndarray  # by entry, or by place in `watched`
    watched: np.ndarray  # place -> entry; empty when every entry has a bound
    clock: float
    # When `lost` is not empty, bounds start as old_bounds - lost[old_labels], and labels as old_labels.
    lost: np.ndarray
    old_bounds: np.ndarray
    old_labels: np.ndarray


@kernel(inner=True)
def _recheck(data: Any, job: Any, places: np.ndarray, rows: np.ndarray, count: int, sums: np.ndarray) -> None:
    X = data.X
    nearest, margins = on_stack(_ROOM, np.int32), on_stack(_ROOM, X.dtype)
    error = (X.shape[1] / 8 + 16) * 2.0**-24 if X.itemsize == 4 else (X.shape[1] + 16) * 2.0**-52
    for i in range(count, count + 2 * TILE):
        rows[i] = rows[count - 1]
    for at in range(0, count, TILE):
        nearest_in_tile(X, rows, at, job.centres, error, nearest, margins)
        for i in range(np.uint64(at), np.uint64(min(at + TILE, count))):
            row, place, label, margin = np.int64(rows[i]), places[i], np.int64(nearest[i]), margins[i]
            if not margin > 0:
                label, margin = nearest_centre(X, row, job.centres), X.dtype.type(0)
            job.bounds[place] = (job.clock + margin) * SHRINK
            entry = job.watched[place] if len(job.watched) else place
            previous = np.int64(job.labels[entry])
            if label != previous:
                job.labels[entry] = label
                if len(sums):
                    add_row(data, row, 1.0, sums, label)
                    if previous != UNLABELLED:
                        add_row(data, row, -1.0, sums, previous)


@kernel(inner=True)
def _sweep_stripes(data: Any, job: Any, part: int, n_parts: int, sums: np.ndarray) -> int:
    places, rows = on_stack(_ROOM, np.uint32), on_stack(_ROOM, np.int32)
    count, total, size = np.int64(0), 0, len(job.bounds)
    for start in range(part * _STRIPE, size, n_parts * _STRIPE):
        stop = min(start + _STRIPE, size)
        if len(job.lost):
            for i in range(np.uint64(start), np.uint64(stop)):
                job.labels[i] = job.old_labels[i]
                job.bounds[i] = (job.old_bounds[i] - job.lost[job.old_labels[i]]) * SHRINK
        for word in range(start, stop, WORD):
            spent = spent_mask(job.bounds, word, job.clock / SHRINK)
            while spent:
                place = np.uint32(word + trailing_zeros(spent))
                spent &= spent - 1
                row = np.uint32(job.members[job.watched[place] if len(job.watched) else place])
                if data.alive[row]:
                    places[np.uint64(count)], rows[np.uint64(count)] = place, row
                    count += 1
                else:
                    job.bounds[place] = np.inf
            if count >= _BATCH:
                _recheck(data, job, places, rows, count, sums)
                count, total = 0, total + count
    if count:
        _recheck(data, job, places, rows, count, sums)
    return total + count


@kernel(inner=True, allocates=True)
def _sweep_part(data: Any, job: Any, part: int, sums: np.ndarray, spare: np.ndarray) -> int:
    return _sweep_stripes(data, job, part, len(spare) + 1, spare[part - 1] if part else sums)


@kernel(inner=True, parallel=True)
def _sweep_in_threads(data: Any, job: Any, sums: np.ndarray, spare: np.ndarray) -> int:
    total = 0
    for part in prange(len(spare) + 1):
        total += _sweep_part(data, job, np.int64(part), sums, spare)
    return total


@kernel()
def sweep(data: Any, job: Any, sums: np.ndarray, spare: np.ndarray) -> int:
    """Relabel the rows with spent bounds, move them between `sums`, and return how many were rechecked.

    `spare` holds zeroed sums for each extra thread. The sums are exact, so threads cannot change them.
    """
    if len(spare) == 0:
        return _sweep_stripes(data, job, np.int64(0), np.int64(1), sums)
    total = _sweep_in_threads(data, job, sums, spare)
    for part in range(len(spare)):
        for cluster in range(len(sums)):
            if spare[part, cluster, 0, TOUCHED]:
                for limb in range(sums.shape[1]):
                    for column in range(sums.shape[2]):
                        sums[cluster, limb, column] += spare[part, cluster, limb, column]
                        spare[part, cluster, limb, column] = 0.0
    return total
