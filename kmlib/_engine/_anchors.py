"""When to rank all centres anew, and which earlier ranking an iteration with many clusters uses instead.

Costs are counted in the multiply-adds of a full ranking. They steer the speed, never a result.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ._assign import WORK_FOR_THREADS
from ._local import STRIPE, LocalSweep, local_sweep
from ._numeric._distance import find_drifts
from ._numeric._ranking import LISTED, SAFE_NORM
from ._points import Points
from ._record import Budget, whole_words
from ._sketch import NO_SCREEN, Screen, Sketch, describe_moves, room_for_moves

_WORK_PER_CALL = 10**10  # Python sees Ctrl-C only between calls
_STAGGER = 16  # keeps the places of one entry's list out of the same cache set
_SAMPLED_STRIPES = 3
_DEAREST_PASS = 0.4  # as a share of a full ranking: beyond it, ranking is better at once
_MOST_DEBT = 0.8  # and this much, spent over several passes, pays for one too


def suits_local_bounds(n_rows: int, centres: np.ndarray) -> bool:
    """One bound a row is faster for few or narrow centres, and for runs too small to repay the set-up."""
    k, width = centres.shape
    return k >= 32 and k * width >= 1024 and n_rows * k * width >= 2e7 and width <= 2**16


class Assignment(NamedTuple):
    """Labels and sums that are to be brought to `centres`."""

    members: np.ndarray
    centres: np.ndarray
    moved: np.ndarray  # -1 for each centre that has stood still since the labels were right, else 1
    labels: np.ndarray
    sums: np.ndarray
    spare: np.ndarray


class Anchor:
    """A set of centres, and each entry's nearest among them."""

    def __init__(self, centres: np.ndarray, n_entries: int, budget: Budget) -> None:
        self.centres, self.n_ranked, self._budget = centres.copy(), 0, budget
        self._spread = np.inf
        self.ranks = self._room_for(n_entries)

    def _room_for(self, n_entries: int) -> np.ndarray:
        ranks = np.empty((LISTED, whole_words(n_entries) + _STAGGER), self.centres.dtype)
        self._budget.charge(ranks, ranks.nbytes + self.centres.nbytes)
        return ranks

    def sweep_of(self, task: Assignment, drifts: np.ndarray, screen: Screen = NO_SCREEN) -> LocalSweep:
        """The job that labels all members, ranking those that have no ranks yet."""
        members, centres, moved, labels = task[:4]
        if self.ranks.shape[1] < len(labels):
            old, self.ranks = self.ranks, self._room_for(len(labels))
            self.ranks[:, : self.n_ranked] = old[:, : self.n_ranked]
        anchor = self._expansion() if self.n_ranked < len(members) else (centres[0], centres, drifts)
        signed = np.ones(1 << (len(centres) - 1).bit_length(), drifts.dtype)
        signed[: len(centres)] = drifts * moved
        ranking = self.ranks, self.n_ranked, signed, (-drifts).argsort()
        if len(screen.codes):
            describe_moves(screen, self.centres, centres)
        return LocalSweep._make(
            (centres, members, labels, *anchor, *ranking, screen, self._spread, 0, 1, len(members))
        )

    def _expansion(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        # Rounding grows with the distance from the origin, so that lies amid the centres, outliers aside.
        some = np.sort(self.centres[:: len(self.centres) // 15], axis=0)
        origin = some[len(some) // 2]
        with np.errstate(all="ignore"):
            gaps = origin - self.centres
            norms = np.einsum("ij,ij->i", gaps, gaps)
            if not norms.max() < np.finfo(norms.dtype).max / SAFE_NORM:
                norms[:] = np.nan  # every bound is then zero
            self._spread = float(norms.max())
            return origin, 2 * gaps, norms


@dataclass
class _Usage:
    """An iteration's anchor, and what using it has cost."""

    anchor: Anchor
    debt: float = 0.0  # what a newer anchor would have saved
    fresh: float = 0.0  # the cost of a pass when the anchor was new
    cost: float = np.inf  # of the last pass
    drift: float = 0.0  # at the last pass, summed over the centres
    renewed: bool = False


class Anchors:
    """The anchors of one run. Iterations share one until using it has cost about as much as a new one."""

    def __init__(self, points: Points, budget: Budget) -> None:
        self._points, self._budget = points, budget
        self._usages: list[_Usage] = []
        self._moves: tuple[np.ndarray, ...] = ()

    def _screen(self, centres: np.ndarray) -> Screen:
        """The sketch is made at its first use, if the rows are wide and the budget has room."""
        points, sketch = self._points, self._points.sketch
        if sketch is None and 0 < Sketch.bytes_for(points.data.X) < self._budget.free / 2:
            points.sketch = sketch = Sketch(points)
            self._budget.charge(sketch.rows, sketch.rows.nbytes)
        if sketch is None:
            return NO_SCREEN
        if not self._moves:
            self._moves = room_for_moves(centres)
            self._budget.charge(self._moves[1], self._moves[0].nbytes)
        sketch.cover(points.data.X[: points.n_slots])
        return Screen(sketch.rows, sketch.origin, *self._moves)

    def keep(self, n_steps: int) -> None:
        del self._usages[n_steps:]

    def assign(self, step: int, task: Assignment) -> int:
        """Carry out an iteration's assignment, and count the rows that were in doubt."""
        data, centres, spare = self._points.data, task.centres, task.spare
        n_rows, (k, width) = len(task.members), centres.shape
        ranking = n_rows * (k * (width + 16) + 8 * width + 200)

        def run(job: LocalSweep, expected: float) -> tuple[int, float]:
            helpers = spare if expected + 100 * n_rows // job.stride > 8 * WORK_FOR_THREADS else spare[:0]
            chunk = max(1, int(_WORK_PER_CALL * n_rows / (expected + 1)) // STRIPE)
            counts = np.zeros(4, int)
            for first in range(0, -(-n_rows // STRIPE), chunk):
                part = job._replace(first=job.first + first, stop=min(n_rows, (first + chunk) * STRIPE))
                counts += local_sweep(data, part, task.sums, helpers)
            doubtful, read, distances, products = counts.tolist()
            screening = doubtful * (500 + 2 * width) * (products > 0) + products * (width // 2 + 32)
            return doubtful, read * (800 + 15 * width) + 2 * distances * (width + 16) + screening

        usage, drifts, drift = self._nearest(step, centres)
        if usage is not None:
            few_moved = np.count_nonzero(task.moved > 0) < k / 50
            job = usage.anchor.sweep_of(task, drifts, NO_SCREEN if few_moved else self._screen(centres))
            expected, unranked = usage.cost, ranking * (1 - job.n_ranked / n_rows)
            if few_moved:
                expected = min(expected, 0.05 * ranking)
            elif not (drift <= 1.5 * usage.drift and expected < 0.1 * ranking):
                stride = max(4, n_rows // (STRIPE * _SAMPLED_STRIPES))
                expected = stride * run(job._replace(first=stride // 2, stride=stride), 0)[1]
            debt = usage.debt + max(0.0, expected - usage.fresh)
            if expected < _DEAREST_PASS * ranking and (usage.renewed or debt < _MOST_DEBT * ranking):
                read, usage.cost = run(job, expected + unranked)
                if usage.renewed:
                    usage.fresh, usage.renewed = usage.cost, False
                usage.debt, usage.drift = usage.debt + max(0.0, usage.cost - usage.fresh), drift
                usage.anchor.n_ranked = n_rows
                return read
            del job
        anchor = self._renewed(step, centres, len(task.labels))
        find_drifts(centres, centres, drifts)
        run(anchor.sweep_of(task, drifts), ranking)
        anchor.n_ranked = n_rows
        return n_rows

    def _nearest(self, step: int, centres: np.ndarray) -> tuple[_Usage | None, np.ndarray, float]:
        """Give the iteration the nearer of its own anchor and that of the iteration before."""
        usages, drifts = self._usages, np.empty(len(centres), centres.dtype)
        if not usages:
            return None, drifts, 0.0
        if step == len(usages):
            before = usages[-1]
            usages.append(_Usage(before.anchor, debt=before.debt))
        usage = usages[step]
        drift = find_drifts(usage.anchor.centres, centres, drifts)
        if step and (rival := usages[step - 1].anchor) is not usage.anchor:
            rival_drifts = np.empty_like(drifts)
            if (rival_drift := find_drifts(rival.centres, centres, rival_drifts)) < drift:
                usage.anchor, usage.cost, drifts, drift = rival, np.inf, rival_drifts, rival_drift
        return usage, drifts, drift

    def _renewed(self, step: int, centres: np.ndarray, n_entries: int) -> Anchor:
        """A new anchor, or the old one moved if nobody shares it or the budget is spent."""
        usages = self._usages
        if not usages:
            usages.append(_Usage(Anchor(centres, n_entries, self._budget)))
            return usages[0].anchor
        anchor, replayed = usages[step].anchor, usages[step].drift > 0
        shared = sum(usage.anchor is anchor for usage in usages) > 1
        if shared and self._budget.free > anchor.ranks.nbytes + centres.nbytes:
            anchor = Anchor(centres, n_entries, self._budget)
        else:
            anchor.centres[:], anchor.n_ranked = centres, 0
        usages[step] = _Usage(anchor, renewed=replayed)
        return anchor
