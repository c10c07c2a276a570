"""One walk along Lloyd's iterations, which both fits and replays.

Every iteration keeps its centres, sums, labels and bounds. A new iteration starts from the one before it;
a recorded one starts from its own past. Either way only rows with spent bounds are rechecked.

Bounds hold at an iteration's *anchor*, the centres of its last full sweep. Rows whose bound is within a
radius go on a short watch list, where a clock adds up the centres' steps. While the centres stay within
that radius of the anchor no other row can change sides, so a deletion reads the list alone.
"""

from typing import Any, NamedTuple

import numpy as np

from .._numeric._compile import kernel
from .._numeric._distance import margin_lost
from .._numeric._exact import add_row
from .._numeric._simd import WORD, lowest_bit, spent_mask
from ._assign import UNLABELLED, Sweep, sweep
from ._update import has_lower_loss, quantize, settled, take_means

CURRENT, ANCHOR, MEANS, SNAPPED = range(4)  # the second axis of Record.centres
_RADIUS, _CLOCK, _WATCHED, _RECHECKED = range(4)  # the second axis of Record.gauges
RUNNING, CONVERGED, EXHAUSTED = range(3)
_WORK_FOR_THREADS = 150_000  # in multiply-adds; below it, waking a thread costs more than it saves


class Record(NamedTuple):
    """A stretch of iterations; the first axis of every array is the iteration."""

    centres: np.ndarray
    sums: np.ndarray
    labels: np.ndarray
    bounds: np.ndarray
    watched: np.ndarray
    watch_bounds: np.ndarray
    gauges: np.ndarray


@kernel(inner=True)
def _same(left: np.ndarray, right: np.ndarray) -> bool:
    for i in range(left.shape[0]):
        differs = False
        for j in range(left.shape[1]):
            differs |= left[i, j] != right[i, j]
        if differs:
            return False
    return True


@kernel(inner=True)
def _overwrite(target: np.ndarray, source: np.ndarray) -> bool:
    """Copy a matrix, and say whether that changed anything."""
    changed = False
    for i in range(target.shape[0]):
        for j in range(target.shape[1]):
            changed |= target[i, j] != source[i, j]
            target[i, j] = source[i, j]
    return changed


@kernel(inner=True)
def _start_watch(record: Any, t: int, step: float) -> None:
    """List the rows within the widest radius that fits, unless one more such step would leave it."""
    bounds, gauges, room = record.bounds[t], record.gauges[t], record.watched.shape[1]
    radius = max(64.0 * step, gauges[_RADIUS], 1e-30)
    while True:
        limit, count = bounds.dtype.type(min(radius, 1e30)), 0
        for bound in bounds:
            count += not bound > limit
        if count <= room:
            break
        radius = limit * (0.8 * room / count)
        if radius < max(2.0 * step, 1e-30):
            return
    count = 0
    for word in range(0, len(bounds), WORD):
        near = spent_mask(bounds, word, limit)
        while near:
            entry = word + lowest_bit(near)
            near &= near - 1
            record.watched[t, count], record.watch_bounds[t, count] = entry, bounds[entry]
            bounds[entry] = 0.0  # its label may now change, so the next full sweep must recheck it
            count += 1
    while count % WORD:
        record.watch_bounds[t, count] = np.inf
        count += 1
    gauges[_RADIUS], gauges[_CLOCK], gauges[_WATCHED] = limit, 0.0, count


@kernel(inner=True)
def _begin(record: Any, t: int, n_members: int, previous: Any, before: int) -> None:
    """Give a new iteration the sums of the one before it, or an empty start when `before` is negative."""
    sums = record.sums[t]
    for c in range(sums.shape[0]):
        for limb in range(sums.shape[1]):
            for j in range(sums.shape[2]):
                sums[c, limb, j] = previous.sums[before, c, limb, j] if before >= 0 else 0.0
    record.gauges[t, _RADIUS] = 0.0
    if before < 0:
        for entry in range(record.bounds.shape[1]):
            record.labels[t, entry] = UNLABELLED if entry < n_members else 0
            record.bounds[t, entry] = 0.0 if entry < n_members else np.inf


@kernel(inner=True)
def _assign(
    data: Any, members: np.ndarray, record: Any, t: int, centres: np.ndarray, source: Any, s: int,
    recorded: bool, lost: np.ndarray, spare: np.ndarray,
) -> int:  # fmt: skip
    """Bring iteration t's labels and sums to `centres`, from the bounds of iteration s of `source`."""
    gauges, watching = record.gauges[t], False
    if recorded:
        step = margin_lost(record.centres[t, CURRENT], centres, lost)
        if gauges[_WATCHED] < 0 and record.watched.shape[1]:
            _start_watch(record, t, step)
        gauges[_CLOCK] = (gauges[_CLOCK] + step) * (1.0 + 1e-15)
        watching = gauges[_WATCHED] >= 0 and gauges[_CLOCK] < gauges[_RADIUS]
    if not watching and s >= 0:
        drift = margin_lost(source.centres[s, ANCHOR], centres, lost)
        watching = recorded and gauges[_WATCHED] >= 0 and drift < gauges[_RADIUS]
    if watching:
        size, clock = int(gauges[_WATCHED]), gauges[_CLOCK]
        bounds, lost = record.watch_bounds[t, :size], lost[:0]
    else:
        size, clock = 0, 0.0
        bounds, lost = record.bounds[t], lost[: len(lost) if s >= 0 else 0]
        gauges[_WATCHED], gauges[_CLOCK] = -1.0, 0.0
        _overwrite(record.centres[t, ANCHOR], centres)
    s = max(s, 0)
    job = Sweep(
        centres, members, record.labels[t], bounds, record.watched[t, :size], clock,
        lost, source.bounds[s], source.labels[s],
    )  # fmt: skip
    work = gauges[_RECHECKED] * (centres.size + 128) + 8 * len(bounds) * (not watching)
    helpers = len(spare) if work > _WORK_FOR_THREADS else 0
    rechecked = sweep(data, job, record.sums[t], spare[:helpers])
    gauges[_RECHECKED] = rechecked if recorded else 0
    return rechecked


@kernel()
def walk(
    data: Any, members: np.ndarray, rule: Any, record: Any, previous: Any, first: int, n_recorded: int,
    gone: np.ndarray, start: np.ndarray, result: np.ndarray, lost: np.ndarray, spare: np.ndarray,
) -> tuple[int, int, int, bool]:  # fmt: skip
    """Run the iterations of `record`, the first of which is number `first`, without the entries in `gone`.

    `previous` is the stretch before. Returns the status, the number of iterations now recorded, the rows
    rechecked, and whether anything changed: the result, or for Q-k-means any step.
    """
    quantized, rechecked, changed = rule.epsilon > 0.0, 0, False
    for t in range(len(record.centres)):
        step, recorded, sums = first + t, first + t < n_recorded, record.sums[t]
        earlier = record if t else previous
        before = t - 1 if t or not first else len(previous.centres) - 1
        centres = earlier.centres[before, SNAPPED if quantized else MEANS] if step else start
        moved = not recorded or not _same(record.centres[t, CURRENT], centres)
        if moved and recorded and step:
            # When a deletion has sent the run another way, the iteration before is nearer than the past.
            strayed = margin_lost(record.centres[t, CURRENT], centres, lost)
            recorded = strayed < 1.5 * margin_lost(earlier.centres[before, ANCHOR], centres, lost)
        if recorded:
            for entry in gone:
                add_row(data, np.int64(members[entry]), -1.0, sums, np.int64(record.labels[t, entry]))
        else:
            _begin(record, t, len(members), earlier, before)
        if moved:
            if not recorded or len(gone) > 1:  # the last deletion's work is no guide to this
                record.gauges[t, _RECHECKED] = len(members)
            source, s = (record, t) if recorded else (earlier, before)
            rechecked += _assign(data, members, record, t, centres, source, s, recorded, lost, spare)
            _overwrite(record.centres[t, CURRENT], centres)
            changed |= quantized
        means = record.centres[t, MEANS]
        take_means(sums, centres, not recorded, means)
        if quantized and step:
            accepted = earlier.centres[before, CURRENT]
            if not has_lower_loss(centres, sums, accepted, earlier.sums[before]):
                return CONVERGED, step + 1, rechecked, _overwrite(result, accepted) | changed
            if step == rule.max_iter:
                return EXHAUSTED, step + 1, rechecked, _overwrite(result, centres) | changed
        if quantized:
            quantize(rule, step, data.n_features, sums, centres, means, record.centres[t, SNAPPED])
        else:
            converged = settled(centres, means, rule.tol)
            if converged or step + 1 == rule.max_iter:
                return CONVERGED if converged else EXHAUSTED, step + 1, rechecked, _overwrite(result, means)
    return RUNNING, first + len(record.centres), rechecked, changed
