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
    nearest, least = 0, np.inf
    for centre in range(len(centres)):
        distance = squared_distance(X, row, centres, centre)
        if distance < least:
            nearest, least = centre, distance
    return nearest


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


@kernel()
def margin_lost(old: np.ndarray, new: np.ndarray, by_label: np.ndarray) -> float:
    """The most margin that a row of each label can lose when the centres move; returns the largest."""
    real = by_label.dtype.type
    first = second = real(0)
    for centre in range(len(old)):
        # The factor covers rounding to float32; the term covers values and squares that underflow.
        moved = np.sqrt(squared_distance_above(old, centre, new, centre)) * (1.0 + 1e-6)
        # No float32 bound exceeds 2e19, so the cap loses nothing, and keeps infinite bounds infinite.
        by_label[centre] = min(moved + 1e-37, 1e37) if by_label.itemsize == 4 else moved + 1e-150
        first, second = max(first, by_label[centre]), max(second, min(first, by_label[centre]))
    for centre in range(len(old)):
        by_label[centre] += second if by_label[centre] == first else first
    return np.float64(first + second)
