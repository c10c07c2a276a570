"""Lloyd's update step, its quantized variant, and the tests that end a run. All work from exact sums."""

from typing import Any, NamedTuple

import numpy as np

from .._numeric._compile import kernel
from .._numeric._exact import MASS, PARTIALS, TOUCHED, accumulate_product, round_partials, rounded_total
from .._numeric._keyed import PHASE, stream, uniform
from .._numeric._simd import fma, on_stack


class Rule(NamedTuple):
    """How a run updates its centres and when it stops."""

    max_iter: int
    tol: float = 0.0
    epsilon: float = 0.0  # positive for Q-k-means, which stops when the loss no longer falls
    gamma: float = 0.0
    seed: int = 0
    relocate: bool = False  # an empty cluster moves to the row farthest from its centre
    scored: bool = False  # keep the partition under the final centres up to date, for `final_sums`


@kernel(inner=True)
def take_means(sums: np.ndarray, centres: np.ndarray, everything: bool, out: np.ndarray) -> None:
    """Write the means of the touched clusters to `out`. An empty cluster keeps its centre."""
    n_limbs, width = sums.shape[1], out.shape[1]
    for c in range(len(out)):
        mass = rounded_total(sums, c, c + 1, sums.shape[2] + MASS)
        if mass == 0.0:
            for j in range(width):
                out[c, j] = centres[c, j]
        elif everything or sums[c, 0, TOUCHED]:
            if n_limbs == 1:
                for j in range(width):
                    out[c, j] = sums[c, 0, j] / mass
            elif n_limbs == 2:
                for j in range(width):
                    out[c, j] = (sums[c, 0, j] + sums[c, 1, j]) / mass
            else:
                for j in range(width):
                    out[c, j] = rounded_total(sums, c, c + 1, j) / mass
        sums[c, 0, TOUCHED] = 0.0


@kernel(inner=True)
def quantize(
    rule: Any,
    step: int,
    n_features: int,
    sums: np.ndarray,
    centres: np.ndarray,
    means: np.ndarray,
    out: np.ndarray,
) -> None:
    """Pull small clusters towards their previous centres, then snap all to this step's lattice."""
    mass_column = sums.shape[2] + MASS
    floor = rule.gamma * rounded_total(sums, np.int64(0), len(out), mass_column) / len(out)
    phases = stream(rule.seed, np.int64(PHASE), step)
    for c in range(len(out)):
        mass = rounded_total(sums, c, c + 1, mass_column)
        for j in range(n_features):
            value, phase = np.float64(means[c, j]), uniform(phases, np.uint64(j)) - 0.5
            if mass < floor:
                value = (mass * value + (floor - mass) * centres[c, j]) / floor
            out[c, j] = rule.epsilon * (phase + np.rint(value / rule.epsilon - phase))
        for j in range(n_features, out.shape[1]):
            out[c, j] = 0.0


@kernel(inner=True)
def settled(old: np.ndarray, new: np.ndarray, tol: float) -> bool:
    """Whether the total squared movement is at most `tol`, as it is whenever no label changed."""
    total = 0.0
    for c in range(len(old)):
        for j in range(old.shape[1]):
            gap = np.float64(old[c, j]) - np.float64(new[c, j])
            total += gap * gap
            if total > tol:
                return False
    return True


@kernel(inner=True, fastmath={"reassoc"})
def _rough_loss(centres: np.ndarray, sums: np.ndarray) -> tuple[float, float]:
    """The loss less the rows' squared norms, and the magnitude of the terms behind it."""
    loss = size = 0.0
    for c in range(len(centres)):
        for limb in range(sums.shape[1]):
            mass = sums[c, limb, MASS]
            for j in range(centres.shape[1]):
                value = np.float64(centres[c, j])
                square, cross = mass * value * value, 2.0 * value * sums[c, limb, j]
                loss, size = loss + (square - cross), size + (abs(square) + abs(cross))
    return loss, size


@kernel(inner=True)
def _accumulate_loss(
    partials: np.ndarray, count: int, sign: float, centres: np.ndarray, sums: np.ndarray
) -> int:
    for c in range(len(centres)):
        for limb in range(sums.shape[1]):
            mass = sign * sums[c, limb, MASS]
            for j in range(centres.shape[1]):
                value = np.float64(centres[c, j])
                count = accumulate_product(partials, count, mass, value * value)
                count = accumulate_product(partials, count, mass, fma(value, value, -(value * value)))
                count = accumulate_product(partials, count, -2.0 * sign * value, sums[c, limb, j])
    return count


@kernel()
def has_lower_loss(centres: np.ndarray, sums: np.ndarray, rival: np.ndarray, rival_sums: np.ndarray) -> bool:
    """Compare, exactly, the losses of two clusterings of the same rows, without reading a row."""
    (loss, size), (rival_loss, rival_size) = _rough_loss(centres, sums), _rough_loss(rival, rival_sums)
    if abs(loss - rival_loss) > (size + rival_size) * (sums.size + 8) * 2.0**-52:
        return loss < rival_loss
    partials = on_stack(PARTIALS, np.float64)
    count = _accumulate_loss(partials, np.int64(0), 1.0, centres, sums)
    return round_partials(partials, _accumulate_loss(partials, count, -1.0, rival, rival_sums)) < 0.0
