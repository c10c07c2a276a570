"""One walk along the iterations of k-means, which both fits and replays.

Every iteration keeps its centres, sums, labels and bounds. A new iteration starts from the one before it;
a recorded one starts from its own past. Either way only rows with spent bounds are rechecked.
"""

from typing import Any, NamedTuple

import numpy as np

from ._assign import UNLABELLED, move_row
from ._margins import assign_by_margins, distrust
from ._means import take_means, touch
from ._numeric._compile import kernel
from ._numeric._distance import differ, margin_lost, nearest_centre, overwrite
from ._points import Data
from ._record import ANCHOR, CURRENT, MEANS, NEXT, RADIUS, RECHECKED, VERDICT, Record

# How a walk returns. With the last two it has paused, for its caller to assign by local bounds, or to
# move the empty clusters.
RUNNING, CONVERGED, EXHAUSTED, UNASSIGNED, EMPTIED = range(5)


class Work(NamedTuple):
    """The arrays of a run that belong to no iteration."""

    members: np.ndarray  # entry -> row
    start: np.ndarray
    result: np.ndarray
    lost: np.ndarray  # scratch. At UNASSIGNED, -1 for each centre that has stood still, else 1
    spare: np.ndarray  # zeroed sums for each extra thread


class Leg(NamedTuple):
    """The part of a walk that lies in one record."""

    gone: np.ndarray  # the entries to take out
    n_added: int  # the last so many entries are new
    n_recorded: int
    first: int  # the number of the record's first iteration
    step: int  # the iteration to go on with
    paused: int  # why it paused there, or RUNNING


@kernel(inner=True)
def _begin(data: Any, members: np.ndarray, record: Any, t: int, earlier: Any, before: int) -> None:
    """Give a new iteration the sums of the one before it, or an empty start when `before` is negative."""
    sums, labels, bounds = record.sums[t], record.labels[t], record.bounds[t]
    for c in range(sums.shape[0]):
        for limb in range(sums.shape[1]):
            for j in range(sums.shape[2]):
                sums[c, limb, j] = earlier.sums[before, c, limb, j] if before >= 0 else 0.0
    record.gauges[t, RADIUS] = 0.0
    if before < 0:
        for entry in range(len(labels)):
            labels[entry] = (
                UNLABELLED if entry < len(members) and data.alive[np.uint32(members[entry])] else 0
            )
        for entry in range(len(bounds)):
            bounds[entry] = 0.0 if labels[entry] else np.inf
    elif not len(bounds):  # otherwise the sweep copies the labels along with the bounds
        for entry in range(len(labels)):
            labels[entry] = earlier.labels[before, entry]


@kernel(inner=True)
def _amend(data: Any, members: np.ndarray, leg: Any, record: Any, t: int, centres: np.ndarray) -> None:
    """Take the deleted rows out of a recorded iteration, and put the new rows in."""
    nowhere = np.int64(UNLABELLED)
    for entry in leg.gone:
        move_row(data, np.int64(members[entry]), np.int64(record.labels[t, entry]), nowhere, record.sums[t])
    for entry in range(len(members) - leg.n_added, len(members)):
        row = np.int64(members[entry])
        record.labels[t, entry] = label = nearest_centre(data.X, row, centres)
        move_row(data, row, nowhere, label, record.sums[t])
        if record.bounds.shape[1]:
            distrust(record, t, entry)


@kernel(inner=True)
def _assign(
    data: Any, work: Any, leg: Any, record: Any, t: int, earlier: Any, before: int
) -> tuple[bool, int]:
    """The assignment step. Says whether the centres are not the recorded ones, and counts the rechecks."""
    centres = earlier.centres[before, NEXT] if before >= 0 else work.start
    recorded, by_margins = leg.first + t < leg.n_recorded, record.bounds.shape[1] > 0
    moved, strayed, rechecked = not recorded or differ(record.centres[t, CURRENT], centres), -1.0, 0
    if moved and recorded and by_margins:
        strayed = margin_lost(record.centres[t, CURRENT], centres, work.lost)
        # When a request has sent the run another way, the iteration before is nearer than the past.
        if before >= 0 and strayed > record.gauges[t, RADIUS] / 8:
            recorded = strayed < 1.5 * margin_lost(earlier.centres[before, ANCHOR], centres, work.lost)
    if recorded:
        _amend(data, work.members, leg, record, t, centres)
    else:
        _begin(data, work.members, record, t, earlier, before)
    if moved and by_margins:
        if not recorded or len(leg.gone) + leg.n_added > 1:  # the last request's work is no guide to this
            record.gauges[t, RECHECKED] = len(work.members)
        source, s, step = (record, t, strayed) if recorded else (earlier, before, -1.0)
        rechecked = assign_by_margins(data, work, record, t, centres, source, s, step)
    elif moved:
        labelled_at = record.centres[t, CURRENT] if recorded else earlier.centres[max(before, 0), CURRENT]
        for c in range(len(centres)):
            same = (recorded or before >= 0) and not differ(labelled_at[c : c + 1], centres[c : c + 1])
            work.lost[c] = -1.0 if same else 1.0
    if moved:
        overwrite(record.centres[t, CURRENT], centres)
    if not recorded:
        for cluster in range(len(centres)):
            touch(record.sums[t], cluster)
    return moved, rechecked


def walker(update: Any) -> Any:
    """The walk for one update rule.

    `update(rule, step, n_features, record, t, earlier, before)` is a kernel that finds an iteration's NEXT
    centres from its MEANS. It returns RUNNING, or else CONVERGED or EXHAUSTED, and then NEXT is the result.
    """

    @kernel(inner=True, forceinline=True)
    def walk(rule: Any, fields: tuple) -> tuple[int, int, int, bool, bool]:
        """Run the iterations of a record. `fields` holds the data, work, leg, record and the record before.

        Each comes as a plain tuple, since Numba takes ten times as long to recognise a named one.
        Returns a status, the iteration reached, the rows rechecked, whether any iteration's centres have
        changed, and whether the result has.
        """
        data, work, leg = Data(*fields[0]), Work(*fields[1]), Leg(*fields[2])
        record, previous = Record(*fields[3]), Record(*fields[4])
        rechecked, any_moved, paused = 0, False, leg.paused
        for step in range(leg.step, leg.first + len(record.centres)):
            t = step - leg.first
            earlier = record if t else previous
            before = t - 1 if t or not step else len(previous.centres) - 1
            if paused == RUNNING:
                moved, count = _assign(data, work, leg, record, t, earlier, before)
                rechecked, any_moved = rechecked + count, any_moved | moved
                if moved and not record.bounds.shape[1]:
                    return UNASSIGNED, step, rechecked, any_moved, False
            centres = record.centres[t]
            if step and earlier.gauges[before, VERDICT] != RUNNING:  # a scored run's closing assignment
                verdict = int(earlier.gauges[before, VERDICT])
                return verdict, step, rechecked, any_moved, overwrite(work.result, centres[CURRENT])
            any_empty = paused != EMPTIED and take_means(record.sums[t], centres[CURRENT], centres[MEANS])
            if any_empty and rule.relocate:
                return EMPTIED, step, rechecked, any_moved, False
            verdict, paused = update(rule, step, data.n_features, record, t, earlier, before), RUNNING
            record.gauges[t, VERDICT] = verdict
            if verdict != RUNNING and not rule.scored:
                return verdict, step, rechecked, any_moved, overwrite(work.result, centres[NEXT])
        return RUNNING, leg.first + len(record.centres), rechecked, any_moved, False

    return walk
