"""How exact sums are split into limbs for a range of values, and which later rows the split still serves."""

import math
from typing import NamedTuple

import numpy as np

_LOWEST_BIT = -1074  # of any float64


class Limbs(NamedTuple):
    """Sums are exact for up to `most_rows` multiples of 2**bottom that lie below 2**top."""

    top: int
    bottom: int
    most_rows: int
    splitters: np.ndarray  # each rounds a value to its limb's unit, when added and subtracted

    def hold(self, n_rows: int, top: int, bottom: int) -> bool:
        return n_rows <= self.most_rows and top <= self.top and bottom >= self.bottom


def bit_range(smallest: float, largest: float, itemsize: int, weights: np.ndarray) -> tuple[int, int]:
    """The top and bottom of weights and weighted values, from the values' extreme non-zero magnitudes."""
    top, bottom = math.frexp(largest)[1], math.frexp(smallest)[1] - (24 if itemsize == 4 else 53)
    if len(weights):
        top = max(top, 0) + math.frexp(weights.max())[1]
        bottom = min(bottom, 0) + math.frexp(weights.min(where=weights > 0, initial=1.0))[1] - 53
    return top, max(bottom, _LOWEST_BIT)


def plan_limbs(n_rows: int, top: int, bottom: int) -> Limbs:
    """The fewest limbs that serve. Their unused bits make room for more, larger and smaller rows."""
    bits = min(50, 52 - n_rows.bit_length())
    n_limbs = max(1, -((bottom - top) // bits))
    unused = n_limbs * bits - (top - bottom)
    doublings = min(4, unused // (2 * n_limbs))
    bits -= doublings
    top += (unused - doublings * n_limbs) // 2
    units = [max(top - bits * (limb + 1), _LOWEST_BIT) for limb in range(n_limbs)]
    return Limbs(top, units[-1], 2 ** (52 - bits) - 1, np.array([math.ldexp(1.5, 52 + u) for u in units]))
