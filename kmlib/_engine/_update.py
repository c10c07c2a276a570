"""Lloyd's update rule: move to the means, and stop when they settle."""

from typing import Any, NamedTuple

import numpy as np

from ._numeric._compile import kernel
from ._numeric._distance import differ, overwrite
from ._record import CURRENT, MEANS, NEXT
from ._walk import CONVERGED, EXHAUSTED, RUNNING, walker


@kernel(inner=True)
def _settled(old: np.ndarray, new: np.ndarray, tol: float) -> bool:
    """Whether the total squared movement is at most `tol`, as it is whenever no label changed."""
    total = 0.0
    for c in range(len(old)):
        for j in range(old.shape[1] if differ(old[c : c + 1], new[c : c + 1]) else 0):
            gap = np.float64(old[c, j]) - np.float64(new[c, j])
            total += gap * gap
            if total > tol:
                return False
    return True


@kernel(inner=True)
def _move_to_means(
    rule: Any, step: int, n_features: int, record: Any, t: int, earlier: Any, before: int
) -> int:
    centres = record.centres[t]
    overwrite(centres[NEXT], centres[MEANS])
    if _settled(centres[CURRENT], centres[NEXT], rule.tol):
        return CONVERGED
    return EXHAUSTED if step + 1 == rule.max_iter else RUNNING


_lloyd = walker(_move_to_means)


@kernel()
def _walk(rule: tuple, fields: tuple) -> tuple:
    return _lloyd(Rule(*rule), fields)


class Rule(NamedTuple):
    """How a run of Lloyd's algorithm updates its centres, and when it stops."""

    max_iter: int
    tol: float = 0.0
    seed: int = 0
    relocate: bool = False  # an empty cluster moves to the row farthest from its centre
    scored: bool = False  # keep the partition under the final centres up to date, for `final_sums`

    @property
    def walk(self) -> Any:
        return _walk

    @property
    def extra_steps(self) -> int:
        """How many more assignments than iterations a run makes."""
        return int(self.scored)
