"""The clusters' means, from their exact sums, and what becomes of a cluster that has no rows."""

from typing import Any

import numpy as np

from ._assign import UNLABELLED, move_row
from ._numeric._compile import kernel
from ._numeric._distance import assigned_distances
from ._numeric._exact import MASS, TOUCHED, exact_sum, rounded_total
from ._points import Points


@kernel(inner=True)
def touch(sums: np.ndarray, cluster: int) -> None:
    """Have a cluster's mean computed again."""
    sums[cluster, 0, TOUCHED] = 1.0


@kernel(inner=True, forceinline=True)
def _total_of_many(sums: np.ndarray, c: int, j: int) -> float:
    """`rounded_total` of one cluster. The first two limbs settle it, unless it lies near a tie."""
    first, second = sums[c, 0, j], sums[c, 1, j]
    head = first + second
    rest = (first - (head - (head - first))) + (second - (head - first))  # exactly what `head` lacks
    size = abs(rest)
    for limb in range(2, sums.shape[1]):
        rest, size = rest + sums[c, limb, j], size + abs(sums[c, limb, j])
    doubt = size * sums.shape[1] * 2.0**-51
    total = head + (rest - doubt)
    return total if total == head + (rest + doubt) else rounded_total(sums, c, c + 1, j)


@kernel(inner=True)
def take_means(sums: np.ndarray, centres: np.ndarray, out: np.ndarray) -> bool:
    """Write the means of the touched clusters to `out`. Says if any is empty; such a one keeps its centre."""
    n_limbs, width, any_empty = sums.shape[1], out.shape[1], False
    for c in range(len(out)):
        mass = rounded_total(sums, c, c + 1, sums.shape[2] + MASS)
        if mass == 0.0:
            any_empty = True
            for j in range(width):
                out[c, j] = centres[c, j]
        elif sums[c, 0, TOUCHED]:
            if n_limbs == 1:
                for j in range(width):
                    out[c, j] = sums[c, 0, j] / mass
            elif n_limbs == 2:
                for j in range(width):
                    out[c, j] = (sums[c, 0, j] + sums[c, 1, j]) / mass
            else:
                for j in range(width):
                    out[c, j] = _total_of_many(sums, c, j) / mass
        sums[c, 0, TOUCHED] = 0.0
    return any_empty


@kernel()
def _means_without(
    data: Any, rows: np.ndarray, labels: np.ndarray, sums: np.ndarray, centres: np.ndarray, out: np.ndarray
) -> None:
    for i in range(len(rows)):
        move_row(data, np.int64(rows[i]), np.int64(labels[i]), np.int64(UNLABELLED), sums)
    take_means(sums, centres, out)


def relocate(
    points: Points,
    members: np.ndarray,
    labels: np.ndarray,
    sums: np.ndarray,
    centres: np.ndarray,
    means: np.ndarray,
) -> None:
    """Move the empty clusters' `means` to the rows farthest from their centres, which leave their own."""
    data = points.data
    counted = data.alive[members] & (data.weights[members] > 0 if len(data.weights) else True)
    rows, labels = members[counted], labels[: len(members)][counted].astype(np.int32)
    distances = np.empty(len(rows))
    assigned_distances(data.X, rows, centres, labels, distances)
    empty = np.flatnonzero([exact_sum(limbs) == 0 for limbs in sums[:, :, MASS].copy()])
    least = np.partition(distances, -len(empty))[-len(empty)] if len(empty) < len(rows) else 0.0
    far = np.flatnonzero((distances >= least) & (distances > 0))
    far = far[np.lexsort((points.keys[rows[far]], -distances[far]))][: len(empty)]
    _means_without(data, rows[far], labels[far], sums.copy(), centres, means)
    means[empty[: len(far)]] = data.X[rows[far]]
    sums[labels[far], 0, TOUCHED] = 1.0  # a replay must not take their means for those of their sums
