"""k-means++ as a race of keyed draws, and a run that starts from its winners."""

from typing import Any

import numpy as np

from .._data._points import Points
from .._numeric._compile import kernel
from .._numeric._distance import squared_distance, squared_distance_above
from .._numeric._keyed import SEEDING, exponential, stream, uniform
from ._run import NO_ROWS, Run
from ._update import Rule


@kernel(allocates=True)
def _race(
    data: Any,
    keys: np.ndarray,
    members: np.ndarray,
    diameter: float,
    seed: int,
    purpose: int,
    seeds: np.ndarray,
) -> int:
    """k-means++ as a race: each seed is the row with the largest weight * D^2 / Exp(1).

    Fills `seeds` with rows, and returns how many of them are distinct points. D^2 only falls as seeds are
    added and Exp(1) is at least its uniform draw, so a stale bound rules out nearly every row unread.
    """
    X, weights = data.X, data.weights
    above, measured = np.empty(len(members)), np.empty(len(members), np.uint16)
    for entry in range(len(members)):
        above[entry], measured[entry] = diameter * diameter, 0
    round_: Any = np.int64(0)  # a plain 0 would compile every callee a second time, for the literal
    n_distinct, winner = len(seeds), round_
    while round_ < len(seeds):
        by_distance = 0 < round_ < n_distinct
        draws, best, bar, winner = stream(seed, purpose, round_), 0.0, 0.0, -1
        for entry in range(len(members)):
            row = np.int64(np.uint32(members[entry]))
            draw, score = uniform(draws, keys[row]), weights[row] if len(weights) else 1.0
            if score * (above[entry] if by_distance else 1.0) <= bar * draw:
                continue
            if by_distance:
                while measured[entry] < round_ and score * above[entry] > bar * draw:
                    above[entry] = min(
                        above[entry], squared_distance_above(X, row, X, seeds[measured[entry]])
                    )
                    measured[entry] += 1
                if score * above[entry] <= bar * draw:
                    continue
                distance = np.inf
                for earlier in range(round_):
                    distance = min(distance, squared_distance(X, row, X, seeds[earlier]))
                score *= distance
            score /= exponential(draw)
            if score > best or (score == best and winner >= 0 and keys[row] < keys[winner]):
                best, winner = score, row
                bar = best * (1.0 - 1e-9) if best > 1e-280 else 0.0
        if winner < 0 and by_distance:  # every row lies on a seed: run this round and the rest by weight
            n_distinct = round_
        else:
            seeds[round_] = winner
            round_ += 1
    return n_distinct


def choose_seeds(
    points: Points, members: np.ndarray, k: int, seed: int, purpose: int
) -> tuple[np.ndarray, int]:
    """The k-means++ seeds among the rows `members`, and how many of them are distinct points."""
    seeds = np.empty(k, np.int64)
    return seeds, _race(points.data, points.keys, members, points.diameter, seed, purpose, seeds)


class SeededRun(Run):
    """A run from k-means++ seeds."""

    def __init__(
        self, points: Points, members: np.ndarray, k: int, rule: Rule, purpose: int = SEEDING
    ) -> None:
        self.seeds, self.n_distinct = choose_seeds(points, members, k, rule.seed, purpose)
        self._seed_set, self._purpose, self.reseeded = set(self.seeds.tolist()), purpose, False
        super().__init__(points, members, points.data.X[self.seeds], rule)

    def starts_from(self, rows: np.ndarray) -> bool:
        """Whether one of the rows is a seed. If none is, the other rows give the same seeds."""
        return not self._seed_set.isdisjoint(rows.tolist())

    def update(self, gone: np.ndarray, added: np.ndarray = NO_ROWS) -> bool:
        """`replay`, from the seeds that the new set of rows gives. `reseeded` says whether those changed."""
        self.reseeded = False
        if len(added) or self.starts_from(gone):
            members = np.concatenate([self.members, added])
            members, old = members[self.points.data.alive[members]], self.seeds
            self.seeds, self.n_distinct = choose_seeds(
                self.points, members, len(old), self.rule.seed, self._purpose
            )
            self._seed_set, self.reseeded = set(self.seeds.tolist()), not np.array_equal(old, self.seeds)
        return self.replay(gone, added, self.points.data.X[self.seeds] if self.reseeded else None)
