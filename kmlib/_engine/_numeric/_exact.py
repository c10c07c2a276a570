"""Sums without rounding, so that adding a row and taking it out again leaves no trace.

A sum is a few limbs. Each limb counts whole multiples of its own power of two, and stays below 2**53 of
them, so it is an integer that float64 arithmetic adds exactly. How a total is split into limbs depends
on the data's range; its correctly rounded value, which is all that a model uses, does not.

`sums[cluster, limb]` holds the weighted column totals, then the mass and a flag, at MASS and TOUCHED.
"""

from typing import Any

import numpy as np

from ._compile import kernel
from ._simd import deposit_product, deposit_rounding_error, fma, on_stack

EXTRA_COLUMNS, MASS, TOUCHED = 8, -4, -3  # so many that each limb starts on a cache line
PARTIALS = 2112  # non-overlapping float64 values have at least one of 2,098 bit positions each


@kernel(inner=True, forceinline=True)
def add_row(data: Any, row: int, sign: float, sums: np.ndarray, cluster: int) -> None:
    """Add a row to a cluster's sums (sign 1), or take it out (sign -1)."""
    mass, touched = sums.shape[2] + MASS, sums.shape[2] + TOUCHED
    sums[cluster, 0, touched] = 1.0
    weight = sign * data.weights[row] if len(data.weights) else sign
    deposit_product(data.X, row, weight, data.splitters, sums, cluster)
    last = len(data.splitters) - 1
    if len(data.weights):
        deposit_rounding_error(data.X, row, weight, data.splitters, sums, cluster)
        for limb in range(last):
            piece = (weight + data.splitters[limb]) - data.splitters[limb]
            sums[cluster, limb, mass] += piece
            weight -= piece
    sums[cluster, last, mass] += weight


@kernel(inner=True)
def accumulate(partials: np.ndarray, count: int, value: float) -> int:
    """Add to an exact sum held as `count` non-overlapping partials (Shewchuk 1997); return the new count."""
    kept = 0
    for i in range(count):
        total = value + partials[i]
        taken = total - value
        lost = (value - (total - taken)) + (partials[i] - taken)
        value = total
        if lost != 0.0:
            partials[kept] = lost
            kept += 1
    partials[kept] = value
    return kept + (value != 0.0)


@kernel(inner=True)
def accumulate_product(partials: np.ndarray, count: int, a: float, b: float) -> int:
    return accumulate(partials, accumulate(partials, count, a * b), fma(a, b, -(a * b)))


@kernel(inner=True)
def round_partials(partials: np.ndarray, count: int) -> float:
    """The float64 nearest to the sum of the partials."""
    total = 0.0
    for i in range(count - 1, -1, -1):
        rounded = total + partials[i]
        lost = partials[i] - (rounded - total)
        total = rounded
        if lost != 0.0:
            # An apparent tie, which the smaller partials break.
            leaning = i > 0 and (lost < 0.0) == (partials[i - 1] < 0.0)
            if leaning and (total + 2.0 * lost) - total == 2.0 * lost:
                total += 2.0 * lost
            break
    return total


@kernel(inner=True)
def rounded_total(sums: np.ndarray, first: int, stop: int, column: int) -> float:
    """A column's total over the clusters first..stop, correctly rounded."""
    partials, count = on_stack(PARTIALS, np.float64), np.int64(0)
    for cluster in range(first, stop):
        for limb in range(sums.shape[1]):
            if sums[cluster, limb, column] != 0.0:
                count = accumulate(partials, count, sums[cluster, limb, column])
    return round_partials(partials, count)


@kernel()
def exact_sum(values: np.ndarray) -> float:
    """The correctly rounded sum, which is the same in any order."""
    partials, count = on_stack(PARTIALS, np.float64), np.int64(0)
    for value in values:
        count = accumulate(partials, count, value)
    return round_partials(partials, count)
