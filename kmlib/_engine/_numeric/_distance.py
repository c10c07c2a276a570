"""The fixed-order distance that decides every close call, and bounds on how far centres moved."""

import numpy as np

from ._compile import kernel


@kernel(inner=True)
def squared_distance(X: np.ndarray, row: int, Y: np.ndarray, other: int) -> float:
    """Summed in float64 from the first column to the last: the same bits on every processor."""
    total = 0.0
    for column in range(X.shape[1]):
        gap = np.float64(X[row, column]) - np.float64(Y[other, column])
        total += gap * gap
    return total


@kernel(inner=True, fastmath={"reassoc"})
def squared_distance_above(X: np.ndarray, row: int, Y: np.ndarray, other: int) -> float:
    """A fast and tight upper bound on `squared_distance`; zero only when that is zero."""
    total = 0.0
    for column in range(X.shape[1]):
        gap = np.float64(X[row, column]) - np.float64(Y[other, column])
        total += gap * gap
    return total * (1.0 + 1e-15 * (X.shape[1] + 8))


@kernel(inner=True)
def nearest_centre(X: np.ndarray, row: int, centres: np.ndarray) -> int:
    """The first centre at the least `squared_distance`. The fast distance spares most of them."""
    nearest, least, slack = 0, np.inf, 1.0 + 4e-15 * (X.shape[1] + 8)
    for centre in range(len(centres)):
        if squared_distance_above(X, row, centres, centre) <= least * slack + 1e-300:
            distance = squared_distance(X, row, centres, centre)
            if distance < least:
                nearest, least = centre, distance
    return nearest


@kernel(inner=True)
def tile_error(X: np.ndarray) -> float:
    """The relative rounding error of a distance that is summed in the lanes of a vector."""
    return (X.shape[1] / 8 + 16) * 2.0**-24 if X.itemsize == 4 else (X.shape[1] + 16) * 2.0**-52


@kernel(inner=True)
def underflow_error(X: np.ndarray) -> float:
    """How wrong a distance can be because its squares underflow: `underflow_doubt`, with room to spare."""
    return 1e-15 if X.itemsize == 4 else 1e-149


@kernel()
def assigned_distances(
    X: np.ndarray, rows: np.ndarray, centres: np.ndarray, labels: np.ndarray, out: np.ndarray
) -> None:
    """`squared_distance` from each row to its centre, four rows at a time to hide the adder's latency."""
    last = len(rows) - 1
    for a in range(0, len(rows), 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        xa, xb, xc, xd = X[rows[a]], X[rows[b]], X[rows[c]], X[rows[d]]
        ya, yb, yc, yd = centres[labels[a]], centres[labels[b]], centres[labels[c]], centres[labels[d]]
        ta = tb = tc = td = 0.0
        for j in range(X.shape[1]):
            ga, gb = np.float64(xa[j]) - np.float64(ya[j]), np.float64(xb[j]) - np.float64(yb[j])
            gc, gd = np.float64(xc[j]) - np.float64(yc[j]), np.float64(xd[j]) - np.float64(yd[j])
            ta, tb, tc, td = ta + ga * ga, tb + gb * gb, tc + gc * gc, td + gd * gd
        out[a], out[b], out[c], out[d] = ta, tb, tc, td


@kernel(inner=True, fastmath={"reassoc", "contract"})
def _squared_move(old: np.ndarray, new: np.ndarray, centre: int) -> float:
    total = old.dtype.type(0)
    for column in range(old.shape[1]):
        gap = old[centre, column] - new[centre, column]
        total += gap * gap
    return np.float64(total)


@kernel()
def find_drifts(old: np.ndarray, new: np.ndarray, drifts: np.ndarray) -> float:
    """An upper bound on how far each centre has moved; returns their sum."""
    total, single = 0.0, drifts.itemsize == 4
    slack = 1.0 + 1e-6 + old.shape[1] * (2.0**-24 if single else 2.0**-52)  # covers the rounding
    for centre in range(len(old)):
        moved = np.sqrt(_squared_move(old, new, centre)) * slack + underflow_error(old)
        # No float32 bound exceeds 2e19, so the cap loses nothing, and keeps infinite bounds infinite.
        drifts[centre] = min(moved, 1e37) if single else moved
        total += drifts[centre]
    return total


@kernel()
def margin_lost(old: np.ndarray, new: np.ndarray, by_label: np.ndarray) -> float:
    """The most margin that a row of each label can lose when the centres move; returns the largest."""
    find_drifts(old, new, by_label)
    first = second = by_label.dtype.type(0)
    for moved in by_label:
        first, second = max(first, moved), max(second, min(first, moved))
    for centre in range(len(old)):
        by_label[centre] += second if by_label[centre] == first else first
    return np.float64(first + second)


@kernel(inner=True, forceinline=True)
def _unlike(left: float, right: float) -> bool:
    """Tells 0.0 from -0.0 too, or a centre could keep the sign of a deleted seed."""
    return (left != right) | (np.signbit(left) != np.signbit(right))


@kernel(inner=True)
def differ(left: np.ndarray, right: np.ndarray) -> bool:
    for i in range(left.shape[0]):
        differs = False
        for j in range(left.shape[1]):
            differs |= _unlike(left[i, j], right[i, j])
        if differs:
            return True
    return False


@kernel(inner=True)
def overwrite(target: np.ndarray, source: np.ndarray) -> bool:
    """Copy a matrix, and say whether that changed anything."""
    changed = False
    for i in range(target.shape[0]):
        for j in range(target.shape[1]):
            changed |= _unlike(target[i, j], source[i, j])
            target[i, j] = source[i, j]
    return changed
