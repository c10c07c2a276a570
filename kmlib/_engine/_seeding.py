"""Seeds that are kept current as rows come and go, and a run that starts from them.

A request marks the rounds whose outcome it may change as *stale*. Those are run again, and once a seed
differs, so are all later ones.
"""

import math
from contextlib import nullcontext
from typing import Any, Literal

import numpy as np

from ._greedy import GAIN, amend_gains, exact_gains, surely_beats, weigh
from ._numeric._compile import kernel
from ._numeric._distance import squared_distance_above
from ._numeric._keyed import SEEDING, exponential, stream, uniform
from ._numeric._simd import TILE, WORD
from ._numeric._threads import borrowed_threads
from ._points import Points
from ._race import BY_DISTANCE, BY_NOVELTY, UNPREPARED, Field, Races, run_all_rounds, run_rounds
from ._run import NO_ROWS, Run
from ._settings import progress_bar

Method = Literal["plain", "greedy", "random"]
_ROWS_FOR_THREADS = 30_000  # in a race; below it, waking a thread costs more than it saves
_WORK_FOR_THREADS = 300_000  # the same for weighing candidates, in multiply-adds
_SMALL_RACE = 30_000  # rows times rounds
_WORK_PER_CALL = 50_000_000  # in hashes; Python sees Ctrl-C only between calls


@kernel()
def _screen(
    X: np.ndarray, weights: np.ndarray, keys: np.ndarray, rows: np.ndarray, arriving: bool, fields: tuple,
    n_distinct: int, gains: np.ndarray, stale: np.ndarray,
) -> bool:  # fmt: skip
    """Take rows through the stored rounds, mark those that they may change, and say whether there are any."""
    races = Races(*fields)
    n_trials, found = races.winners.shape[1], False
    for listed in rows:
        row, distance = np.int64(listed), np.inf
        weight = weights[row] if len(weights) else 1.0
        for round_ in range(len(stale) if weight else 0):
            if round_:
                seed = np.int64(races.seeds[round_ - 1])
                above = squared_distance_above(X, row, X, seed) if races.kind == BY_DISTANCE else 1.0
                distance = min(distance, above)
            contested = 0 < round_ < n_distinct
            reach = weight * (distance + 1e-300) if contested else weight
            doubtful = arriving and round_ == n_distinct and distance > 0.0
            for trial in range(n_trials if contested else 1):
                if arriving:
                    draw = uniform(stream(races.seed, races.purpose, round_ * n_trials + trial), keys[row])
                    bar = races.scores[round_, trial] * (1.0 - 1e-9)
                    doubtful |= reach >= bar * draw and reach / exponential(draw) >= bar
                else:
                    doubtful |= races.winners[round_, trial] == row
            if contested and n_trials > 1 and not doubtful:
                doubtful = not amend_gains(
                    X, row, weight if arriving else -weight, distance,
                    races.winners[round_], np.int64(races.seeds[round_]), gains[round_],
                )  # fmt: skip
            stale[round_] |= doubtful
            found |= doubtful
    return found


class _Contest:
    """The working arrays with which rounds are run, in ascending order."""

    def __init__(self, points: Points, members: np.ndarray, races: Races, n_threads: int) -> None:
        self._points, self._members, self._races = points, members, races
        size, n_trials = -(-len(members) // WORD) * WORD, races.winners.shape[1]
        self._field = Field(
            np.empty(size, np.int32), np.empty(size, np.uint64), np.empty(size), np.empty(size, np.uint16),
            np.array([UNPREPARED]),
        )  # fmt: skip
        self._leaders = np.empty((n_threads if size > _ROWS_FOR_THREADS else 1, 2))
        if n_trials > 1:
            self._near, self._n_measured = np.full(size, np.inf, points.data.X.dtype), 0
            self._totals = np.empty((n_threads, n_trials, 2))

    def race(self, first: int, stop: int, n_distinct: int) -> int:
        points = self._points
        return run_rounds(
            points.data, points.keys, self._members, points.diameter, self._field, self._races,
            first, stop, n_distinct, self._leaders,
        )  # fmt: skip

    def best_candidate(self, round_: int, gains: np.ndarray) -> int:
        """The winner of this round's races that leaves the lowest potential; the first, if they tie."""
        data, seeds, candidates = self._points.data, self._races.seeds, self._races.winners[round_]
        newer, self._n_measured = seeds[self._n_measured : round_], round_
        best = weigh(
            data, self._field.rows, len(self._members), self._near, newer, candidates, self._totals, gains
        )
        if best >= 0:
            return candidates[best]
        best = 0
        for trial in range(1, len(candidates)):
            if gains[trial, GAIN] == -np.inf or surely_beats(gains, best, trial):
                continue
            if surely_beats(gains, trial, best):
                best = trial
                continue
            pair = int(candidates[trial]), int(candidates[best])
            gain, lead = exact_gains(data, self._members, self._near, seeds, round_, *pair)
            # With so little doubt, later requests need not compare these two again.
            doubt = (gain + abs(lead)) * 2.0**-50 + 1e-300
            gains[trial], gains[best] = (gain + lead, doubt), (gain, doubt)
            best = trial if lead > 0 else best
        return candidates[best]


class Seeding:
    """The k seeds among the rows `members`, with the scores and gains that decided each round.

    "plain" is k-means++, "greedy" takes the best of 2 + ln k candidates in each round, and "random" draws
    by weight without replacement. `n_distinct` counts the seeds drawn before no row was left to prefer.
    """

    def __init__(
        self, points: Points, members: np.ndarray, k: int, seed: int, purpose: int, method: Method
    ) -> None:
        self._points, self._greedy, self.n_distinct = points, method == "greedy", k
        shape = (k, 2 + int(math.log(k)) if self._greedy else 1)
        kind, seeds = BY_NOVELTY if method == "random" else BY_DISTANCE, np.zeros(k + TILE, np.int32)
        self._races = Races(seed, purpose, kind, seeds, np.empty(shape, np.int32), np.empty(shape))
        self._gains, self._stale = np.empty((*shape, 2)), np.zeros(k, np.bool_)
        if self._greedy or len(members) * k > _SMALL_RACE:
            self._run_rounds(members, diverged=True)
        else:
            self.n_distinct = run_all_rounds(
                points.data[:], points.keys, members, points.diameter, self._races[:]
            )
        self.seeds = seeds[:k].astype(np.int64)
        self._seed_set = set(self.seeds.tolist())

    def screen(self, gone: np.ndarray, added: np.ndarray) -> bool:
        """Take note of a request, in O(k d) for each row. If this says True, `repair` must follow."""
        found, data = False, self._points.data
        if len(gone) and (self._greedy or not self._seed_set.isdisjoint(gone.tolist())):
            found = self._screen(data, gone, False)
        if len(added):
            found |= self._screen(data, added, True)
        return found

    def _screen(self, data: Any, rows: np.ndarray, arriving: bool) -> bool:
        if len(rows) * self._gains.size * data.X.shape[1] > 20 * _WORK_PER_CALL:
            self._stale[:] = True  # so many rows leave few rounds standing
            return True
        return _screen(
            data.X, data.weights, self._points.keys, rows, arriving, self._races[:],
            self.n_distinct, self._gains, self._stale,
        )  # fmt: skip

    def repair(self, members: np.ndarray) -> bool:
        """Run the stale rounds on the new `members`, and say whether a seed changed."""
        old = self.seeds
        self._run_rounds(members, diverged=False)
        self.seeds = self._races.seeds[: len(old)].astype(np.int64)
        self._seed_set = set(self.seeds.tolist())
        return not np.array_equal(old, self.seeds)

    def _run_rounds(self, members: np.ndarray, diverged: bool) -> None:
        seeds, stale, k = self._races.seeds, self._stale, len(self._stale)
        width, n_trials = self._points.data.X.shape[1], self._gains.shape[1]
        if self.n_distinct < k:  # where the rows run out is found anew
            stale[self.n_distinct :], self.n_distinct = True, k
        work = len(members) * width * n_trials
        threaded = len(members) > _ROWS_FOR_THREADS or (self._greedy and work > _WORK_FOR_THREADS)
        stride = 1 if self._greedy else max(1, _WORK_PER_CALL // (len(members) + k * width))
        bar = progress_bar("Seeds", k)
        with (
            borrowed_threads() if threaded else nullcontext(1) as n_threads,
            nullcontext() if bar is None else bar,
        ):
            contest, round_ = _Contest(self._points, members, self._races, n_threads), 0
            while round_ < k:
                stop = min(round_ + stride, k) if diverged else round_ + 1
                if diverged or stale[round_]:
                    old = seeds[round_]
                    self.n_distinct = contest.race(round_, stop, self.n_distinct)
                    if self._greedy and 0 < round_ < self.n_distinct:
                        seeds[round_] = contest.best_candidate(round_, self._gains[round_])
                    diverged = diverged or seeds[round_] != old or self.n_distinct < k
                if bar is not None:
                    bar.update(stop - round_)
                round_ = stop
        stale[:] = False


class SeededRun(Run):
    """A run from the seeds of a `Seeding`."""

    def __init__(
        self, points: Points, members: np.ndarray, k: int, rule: Any, purpose: int = SEEDING,
        method: Method = "plain", outdated: Run | None = None,
    ) -> None:  # fmt: skip
        self._seeding, self.reseeded = Seeding(points, members, k, rule.seed, purpose, method), False
        super().__init__(points, members, points.data.X.take(self.seeds, 0), rule, outdated)

    @property
    def seeds(self) -> np.ndarray:
        return self._seeding.seeds

    def update(self, gone: np.ndarray, added: np.ndarray = NO_ROWS, tol: float | None = None) -> bool:
        """`replay`, from the seeds that the new set of rows gives. `reseeded` says whether those changed."""
        self.reseeded = False
        if self._seeding.screen(gone, added):
            members = np.concatenate([self.members, added])
            self.reseeded = self._seeding.repair(members[self.points.data.alive[members]])
        return self.replay(gone, added, self.points.data.X[self.seeds] if self.reseeded else None, tol)
