"""One k-means run over some of a model's rows, kept so that it can be replayed without a row."""

import numpy as np

from .._data._points import Points, aligned_empty
from .._numeric._distance import assigned_distances, margin_lost
from .._numeric._exact import EXTRA_COLUMNS, exact_sum
from .._numeric._simd import WORD
from .._numeric._threads import forked, thread_count
from ._assign import UNLABELLED, Sweep, sweep
from ._update import Rule
from ._walk import ANCHOR, CONVERGED, RUNNING, Record, walk

_STRETCH = 16  # iterations allocated at a time, so that a large max_iter costs nothing
NO_ROWS = np.empty(0, np.int32)
_NOTHING, _NO_WATCH = np.empty(0, np.int64), np.empty(0, np.uint32)


def _whole_words(count: int) -> int:
    return -(-count // WORD) * WORD


def _zeroed_sums(points: Points, n_clusters: int, copies: int) -> np.ndarray:
    data = points.data
    return np.zeros((copies, n_clusters, len(data.splitters), data.X.shape[1] + EXTRA_COLUMNS))


def _spare_sums(points: Points, job: Sweep, sums: np.ndarray) -> np.ndarray:
    helpers = thread_count() - 1 if len(job.members) * job.centres.size > 200_000 else 0
    return _zeroed_sums(points, len(sums), helpers)


def assign(points: Points, members: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The nearest of the padded `centres` for each member."""
    size = _whole_words(len(members))
    labels, bounds = np.full(size, UNLABELLED, np.uint16), np.zeros(size, centres.dtype)
    bounds[len(members) :] = np.inf
    job = Sweep(centres, members, labels, bounds, _NO_WATCH, 0.0, bounds[:0], bounds, labels)
    no_sums = _zeroed_sums(points, 0, 1)[0]
    sweep(points.data, job, no_sums, _spare_sums(points, job, no_sums))
    return labels[: len(members)].astype(np.int32)


def loss(points: Points, members: np.ndarray, centres: np.ndarray, labels: np.ndarray) -> float:
    """The weighted sum of squared distances from the members to the centres that they are labelled with."""
    distances = np.empty(len(members))
    assigned_distances(points.data.X, members, centres, labels, distances)
    if len(points.data.weights):
        distances *= points.data.weights[members]
    return exact_sum(distances)


class Run:
    """Lloyd's algorithm on the rows `members` (ascending), from the padded centres `start`.

    `share` is this run's part of the memory budget, where several runs cover the same rows.
    """

    def __init__(
        self, points: Points, members: np.ndarray, start: np.ndarray, rule: Rule, share: float = 1.0
    ) -> None:
        self.points, self.members, self.start, self.rule = points, members, start, rule
        self.centres = np.zeros_like(start)
        self.n_recorded, self.n_rechecked, self.converged = 0, 0, False
        self._records: list[Record] = []
        self._lost = np.empty(len(start), start.dtype)
        self._spare = _zeroed_sums(points, len(start), thread_count() - 1)
        self._walk(_NOTHING)

    @property
    def n_iter(self) -> int:
        # Q-k-means assigns once more than it updates, to learn the loss of its last centres.
        return self.n_recorded - (self.rule.epsilon > 0)

    def replay(
        self, gone: np.ndarray, added: np.ndarray = NO_ROWS, start: np.ndarray | None = None,
        tol: float | None = None,
    ) -> bool:  # fmt: skip
        """Run again without the rows `gone` and with the rows `added`. Says whether anything changed.

        Both are ascending. `gone` are marked dead but still readable; `added` lie after every member.
        `start` and `tol` replace the run's own.
        """
        if tol is not None:
            self.rule = self.rule._replace(tol=tol)
        if start is not None:
            self.start = start
        if not len(added) and start is None:
            return self._walk(self.members.searchsorted(gone))
        members = np.concatenate([self.members, added])
        self.members, self.n_recorded, self._records = members[self.points.data.alive[members]], 0, []
        return self._walk(_NOTHING)

    def final_sums(self) -> np.ndarray:
        """The exact sums under the final centres, by which `has_lower_loss` compares runs."""
        return self.final_partition()[1]

    def final_labels(self) -> np.ndarray:
        """The nearest final centre of each remaining member."""
        return self.final_partition()[0][self.points.data.alive[self.members]]

    def last_sums(self) -> np.ndarray:
        """The exact sums from which the final centres were computed."""
        return self._records[-1].sums[(self.n_recorded - 1) % _STRETCH]

    def final_partition(self) -> tuple[np.ndarray, np.ndarray]:
        """Labels and sums under the final centres, which an unconverged run has not assigned yet."""
        record, t = self._records[-1], (self.n_recorded - 1) % _STRETCH
        old = record.bounds[t], record.labels[t]
        bounds, labels, sums = np.empty_like(old[0]), np.empty_like(old[1]), record.sums[t].copy()
        margin_lost(record.centres[t, ANCHOR], self.centres, self._lost)
        job = Sweep(self.centres, self.members, labels, bounds, _NO_WATCH, 0.0, self._lost, *old)
        sweep(self.points.data, job, sums, _spare_sums(self.points, job, sums))
        return labels[: len(self.members)].astype(np.int32), sums

    def _walk(self, gone: np.ndarray) -> bool:
        records, recorded = self._records, self.n_recorded
        spare = self._spare[:0] if forked() else self._spare
        status, index, changed, self.n_rechecked = RUNNING, 0, False, 0
        while status == RUNNING:
            if index == len(records):
                records.append(self._new_record(index * _STRETCH))
            status, self.n_recorded, rechecked, moved = walk(
                self.points.data, self.members, self.rule, records[index], records[max(index - 1, 0)],
                index * _STRETCH, recorded, gone, self.start, self.centres, self._lost, spare,
            )  # fmt: skip
            index, changed, self.n_rechecked = index + 1, changed or moved, self.n_rechecked + rechecked
        del records[index:]
        self.converged = status == CONVERGED
        return changed or (self.rule.epsilon > 0 and self.n_recorded != recorded)

    def _new_record(self, first: int) -> Record:
        length = min(_STRETCH, self.rule.max_iter + (self.rule.epsilon > 0) - first)
        size, real = _whole_words(len(self.members)), self.start.dtype
        # A long watch list is slow to scan and a short one is often rebuilt; n^(1/3) balances the two.
        room = min(size, _whole_words(int(256 * size ** (1 / 3))))
        if 4 * len(self.members) < len(self.points.data.X):
            room = 0  # one leaf of many sees too few deletions to repay a list
        return Record(
            centres=aligned_empty((length, 4, *self.start.shape), real),
            sums=np.empty((length, *self._spare.shape[1:])),
            labels=np.empty((length, size), np.uint16),
            bounds=np.empty((length, size), real),
            watched=np.empty((length, room), np.uint32),
            watch_bounds=np.empty((length, room), real),
            gauges=np.empty((length, 4)),
        )
