"""Lloyd's assignment step, for the rows whose bound no longer vouches for their label.

A row's margin is its distance to the second-nearest centre minus that to the nearest. Its bound stays
below the margin, and is spent when it no longer exceeds the clock.
"""

from typing import Any, NamedTuple

import numpy as np

from ._numeric._compile import kernel
from ._numeric._distance import nearest_centre, tile_error
from ._numeric._exact import TOUCHED, add_row
from ._numeric._parallel import in_parts
from ._numeric._simd import (
    SHRINK,
    TILE,
    WORD,
    count_bits,
    fetch_ends,
    inherit,
    lowest_bit,
    nearest_in_tile,
    on_stack,
    spent_mask,
)

UNLABELLED = np.iinfo(np.uint16).max
WORK_FOR_THREADS = 150_000  # in multiply-adds; below it, waking a thread costs more than it saves
_BATCH, _AT_ONCE = 192, 6
_AHEAD = 4 * TILE  # rows fetched before their turn
_ROOM = _BATCH + WORD + _AHEAD + TILE
_STRIPE = 8 * WORD  # threads take stripes in turn, which balances sorted data


class Sweep(NamedTuple):
    """One pass over a list of bounds, whose length is a multiple of WORD."""

    centres: np.ndarray
    members: np.ndarray  # entry -> row
    labels: np.ndarray  # entry -> cluster
    bounds: np.ndarray  # by entry, or by place in `watched`
    watched: np.ndarray  # place -> entry; empty when every entry has a bound
    clock: float
    # Unless `lost` is empty, a row's margin is also at least old_bounds - lost[its label]. A full sweep
    # starts from that and from old_labels. For a watch list, both go by place.
    lost: np.ndarray
    old_bounds: np.ndarray
    old_labels: np.ndarray
    anchored: np.ndarray  # for a watch list: every entry's bound at the anchor


@kernel(inner=True, forceinline=True)
def move_row(data: Any, row: int, old: int, new: int, sums: np.ndarray) -> None:
    """Move a row between two clusters' sums, unless none are kept. Either label may be UNLABELLED."""
    for label, sign in ((new, 1.0), (old, -1.0)):
        if len(sums) and label != UNLABELLED:
            add_row(data, row, sign, sums, label)


@kernel(inner=True)
def merge_spare(sums: np.ndarray, spare: np.ndarray) -> None:
    """Add the other threads' sums to `sums`, and zero them. Being exact, they add up in any order."""
    for part in range(len(spare)):
        for cluster in range(len(sums)):
            if spare[part, cluster, 0, TOUCHED]:
                for limb in range(sums.shape[1]):
                    for column in range(sums.shape[2]):
                        sums[cluster, limb, column] += spare[part, cluster, limb, column]
                        spare[part, cluster, limb, column] = 0.0


@kernel(inner=True)
def _recheck(
    data: Any, job: Any, places: np.ndarray, rows: np.ndarray, known: np.ndarray, count: int, sums: np.ndarray
) -> None:
    """Measure `count` rows, whose labels were `known`, and renew the bounds at their `places`."""
    X, real = data.X, data.X.dtype.type
    nearest, margins, calm = on_stack(_ROOM, np.int32), on_stack(_ROOM, X.dtype), on_stack(_ROOM, X.dtype)
    error = tile_error(X)
    for i in range(_AHEAD + TILE):
        rows[np.uint64(count + i)] = rows[count - 1]
    for i in range(_AHEAD):
        fetch_ends(X, rows[i])
    for at in range(0, count, TILE):
        for i in range(TILE):
            fetch_ends(X, rows[np.uint64(at + _AHEAD + i)])
        nearest_in_tile(X, rows, at, job.centres, error, nearest, margins)
    clock = real(job.clock * SHRINK)
    for i in range(count):
        calm[i] = margins[i] if nearest[i] == known[i] else real(0)
        margins[i] = (clock + margins[i]) * real(SHRINK)
    for i in range(count):
        job.bounds[places[i]] = margins[i]
    # Few rows change sides or are too close to call. Finding them by mask spares a branch on every row.
    for word in range(0, count, WORD):
        special = spent_mask(calm, word, real(0))
        while special and word + lowest_bit(special) < count:
            i = word + lowest_bit(special)
            special &= special - 1
            row, place, label = np.int64(rows[i]), places[i], np.int64(nearest[i])
            if not data.alive[row]:
                job.bounds[place] = np.inf
                continue
            if not margins[i] > clock:
                label, job.bounds[place] = nearest_centre(X, row, job.centres), 0.0
            if label != known[i]:
                entry = job.watched[place] if len(job.watched) else place
                job.labels[entry] = label
                if len(job.watched):  # the bounds at the anchor vouched for the old label
                    job.old_bounds[place] = job.anchored[entry] = 0.0
                    job.old_labels[place] = label
                move_row(data, row, np.int64(known[i]), label, sums)


@kernel(inner=True)
def _look_up(job: Any, places: np.ndarray, count: int, rows: np.ndarray, known: np.ndarray) -> Any:
    """Find the rows and labels at these places, and keep and count those with no bound left at all."""
    if not len(job.watched):
        for i in range(count):
            rows[i], known[i] = job.members[places[i]], job.labels[places[i]]
        return count
    kept = np.uint64(0)
    for i in range(count):
        place = places[kept] = places[i]
        kept += np.uint64(not (len(job.lost) and job.old_bounds[place] > job.lost[job.old_labels[place]]))
    every_row = job.members[-1] == len(job.members) - 1
    for i in range(kept):
        entry, known[i] = job.watched[places[i]], job.old_labels[places[i]]
        rows[i] = np.int32(entry) if every_row else job.members[entry]
    return np.int64(kept)


@kernel(inner=True)
def _sweep_stripes(part: int, data: Any, job: Any, sums: np.ndarray, spare: np.ndarray) -> tuple[int]:
    n_parts, sums = len(spare) + 1, spare[part - 1] if part else sums
    places, rows, known = on_stack(_ROOM, np.uint32), on_stack(_ROOM, np.int32), on_stack(_ROOM, np.int32)
    count: Any = np.int64(0)  # a plain 0 would compile `_recheck` a second time, for the literal
    real, total, size, watching = data.X.dtype.type, 0, len(job.bounds), len(job.watched) > 0
    clock, most_lost = real(job.clock / SHRINK), real(0)
    for lost in job.lost[: len(job.lost) * watching]:
        most_lost = max(most_lost, lost)
    # Testing twice is cheaper than a branch, across which LLVM would carry a mask bit by bit.
    second, second_limit = (job.old_bounds, most_lost) if most_lost else (job.bounds, clock)
    for start in range(part * _STRIPE, size, n_parts * _STRIPE):
        for word in range(start, min(start + _STRIPE, size), WORD):
            if len(job.lost) and not watching:
                inherit(job.old_bounds, job.old_labels, job.lost, word, job.bounds, job.labels)
            spent = spent_mask(job.bounds, word, clock) & spent_mask(second, word, second_limit)
            at, count = count, count + count_bits(spent)
            if spent == -1:
                for i in range(WORD):
                    places[np.uint64(at + i)] = word + i
            while spent != -1:  # several at a time, wanted or not, since a branch for each is mispredicted
                for i in range(_AT_ONCE):
                    places[np.uint64(at + i)], spent = word + lowest_bit(spent), spent & (spent - 1)
                at += _AT_ONCE
                if at >= count:
                    break
            last = word + WORD >= min(start + _STRIPE, size) and start + n_parts * _STRIPE >= size
            if count >= _BATCH or last:
                count = _look_up(job, places, count, rows, known)
                if count:
                    _recheck(data, job, places, rows, known, count, sums)
                count, total = 0, total + count
    return (total,)


@kernel(inner=True)
def sweep_within(data: Any, job: Any, sums: np.ndarray, spare: np.ndarray) -> int:
    """Relabel the rows with spent bounds, move them between `sums`, and return how many were rechecked.

    `spare` holds zeroed sums for each extra thread.
    """
    (total,) = in_parts(_sweep_stripes, len(spare) + 1, (data, job, sums, spare))
    merge_spare(sums, spare)
    return total


@kernel()
def sweep(data: Any, job: Any, sums: np.ndarray, spare: np.ndarray) -> int:
    """`sweep_within` for Python. A kernel that called this one would optimize its code twice."""
    return sweep_within(data, job, sums, spare)
