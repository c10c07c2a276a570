"""Which rows an iteration must recheck when there are few clusters, and each row has one bound.

Bounds hold at an iteration's *anchor*, the centres of its last full sweep. Rows whose bound is within a
radius go on a short watch list, where a clock adds up the centres' steps. While the centres stay within
that radius of the anchor no other row can change sides, so a request reads the list alone. A listed row is
rechecked when both the clock and the drift from the anchor have used up its bound.
"""

from typing import Any

import numpy as np

from ._assign import WORK_FOR_THREADS, Sweep, sweep_within
from ._numeric._compile import kernel
from ._numeric._distance import margin_lost, overwrite
from ._numeric._simd import WORD, count_bits, lowest_bit, spent_mask
from ._record import ANCHOR, CLOCK, RADIUS, RECHECKED, WATCHED

_BY_CLOCK, _AT_ANCHOR = range(2)  # the second axis of Record.watch_bounds
_FEW_ROWS = 4  # for each centre; rechecking so few is cheaper than measuring the centres' drift


@kernel(inner=True)
def _start_watch(record: Any, t: int, step: float) -> None:
    """List the rows within the widest radius that fits, unless one more such step would leave it."""
    bounds, gauges, room = record.bounds[t], record.gauges[t], record.watched.shape[1]
    radius = max(64.0 * step, gauges[RADIUS], 1e-30)
    while True:
        limit, count = bounds.dtype.type(min(radius, 1e30)), 0
        for word in range(0, len(bounds), WORD):
            count += count_bits(spent_mask(bounds, word, limit))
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
            record.watched[t, count], record.watch_labels[t, count] = entry, record.labels[t, entry]
            record.watch_bounds[t, _BY_CLOCK, count] = bounds[entry]
            record.watch_bounds[t, _AT_ANCHOR, count] = bounds[entry]
            count += 1
    gauges[RADIUS], gauges[CLOCK], gauges[WATCHED] = limit, 0.0, count
    for place in range(count, room):
        record.watch_bounds[t, _BY_CLOCK, place] = np.inf


@kernel(inner=True)
def distrust(record: Any, t: int, entry: int) -> None:
    """Have a new entry rechecked as soon as the centres move."""
    gauges = record.gauges[t]
    record.bounds[t, entry], place = 0.0, int(gauges[WATCHED])
    if place == record.watched.shape[1]:
        gauges[RADIUS] = 0.0  # the list is full, so the next sweep is a full one
    elif place >= 0:
        record.watched[t, place], record.watch_labels[t, place] = entry, record.labels[t, entry]
        record.watch_bounds[t, _BY_CLOCK, place] = record.watch_bounds[t, _AT_ANCHOR, place] = 0.0
        gauges[WATCHED] += 1


@kernel(inner=True)
def assign_by_margins(
    data: Any, work: Any, record: Any, t: int, centres: np.ndarray, source: Any, s: int, step: float
) -> int:
    """Bring iteration t's labels and sums to `centres`, from the bounds of iteration s of `source`.

    `step` is the most margin lost since iteration t's last sweep, or negative if the iteration is new.
    """
    gauges, lost, recorded, watching = record.gauges[t], work.lost, step >= 0, False
    if recorded:
        if gauges[WATCHED] < 0 and record.watched.shape[1]:
            _start_watch(record, t, step)
        gauges[CLOCK] = (gauges[CLOCK] + step) * (1.0 + 1e-15)
        watching = gauges[WATCHED] >= 0 and gauges[CLOCK] < gauges[RADIUS]
    if s >= 0 and (not watching or gauges[RECHECKED] > _FEW_ROWS * len(centres)):
        drift = margin_lost(source.centres[s, ANCHOR], centres, lost)
        watching |= recorded and gauges[WATCHED] >= 0 and drift < gauges[RADIUS]
    else:
        lost = lost[:0]
    s = max(s, 0)
    if watching:
        size, clock = (int(gauges[WATCHED]) + WORD - 1) // WORD * WORD, gauges[CLOCK]
        bounds, old_bounds = record.watch_bounds[t, _BY_CLOCK, :size], record.watch_bounds[t, _AT_ANCHOR]
        old_labels = record.watch_labels[t]
    else:
        size, clock, bounds, old_bounds = 0, 0.0, record.bounds[t], source.bounds[s]
        old_labels, gauges[WATCHED], gauges[CLOCK] = source.labels[s], -1.0, 0.0
        overwrite(record.centres[t, ANCHOR], centres)
    job = Sweep(
        centres, work.members, record.labels[t], bounds, record.watched[t, :size], clock,
        lost, old_bounds, old_labels, record.bounds[t],
    )  # fmt: skip
    effort = gauges[RECHECKED] * (centres.size + 128) + 8 * len(bounds) * (not watching)
    helpers = len(work.spare) if effort > WORK_FOR_THREADS else 0
    rechecked = sweep_within(data, job, record.sums[t], work.spare[:helpers])
    gauges[RECHECKED] = rechecked if recorded else 0
    return rechecked
