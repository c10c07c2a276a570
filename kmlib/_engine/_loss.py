"""The loss of a clustering, and the exact comparison of two losses."""

import math

import numpy as np

from ._numeric._compile import kernel
from ._numeric._distance import assigned_distances
from ._numeric._exact import MASS, exact_sum
from ._numeric._simd import fma, on_stack
from ._points import Points

# A product of three floats can lie far outside their range, so losses are compared as long integers.
_DIGIT_BITS, _N_DIGITS, _LOWEST_EXPONENT = 28, 256, -3500


def loss(points: Points, members: np.ndarray, centres: np.ndarray, labels: np.ndarray) -> float:
    """The weighted sum of squared distances from the members to the centres that they are labelled with."""
    distances = np.empty(len(members))
    assigned_distances(points.data.X, members, centres, labels, distances)
    if len(points.data.weights):
        distances *= points.data.weights[members]
    return exact_sum(distances)


@kernel(inner=True, fastmath={"reassoc"})
def rough_loss(centres: np.ndarray, sums: np.ndarray) -> tuple[float, float]:
    """The loss less the rows' squared norms, and a bound on its rounding error."""
    loss = size = 0.0
    for c in range(len(centres)):
        for limb in range(sums.shape[1]):
            mass = sums[c, limb, MASS]
            for j in range(centres.shape[1]):
                value = np.float64(centres[c, j])
                square, cross = mass * value * value, 2.0 * value * sums[c, limb, j]
                loss, size = loss + (square - cross), size + (abs(square) + abs(cross))
    return loss, (size * 2.0**-52 + 1e-300) * (sums.size + 8)


@kernel(inner=True)
def _add_product(digits: np.ndarray, a: float, b: float, c: float) -> None:
    """Add a * b * c to a long integer, with neither rounding nor underflow."""
    (a, a_exponent), (b, b_exponent), (c, c_exponent) = math.frexp(a), math.frexp(b), math.frexp(c)
    high, low = a * b, fma(a, b, -(a * b))
    for term in (high * c, fma(high, c, -(high * c)), low * c, fma(low, c, -(low * c))):
        fraction, exponent = math.frexp(term)
        position = a_exponent + b_exponent + c_exponent + exponent - 53 - _LOWEST_EXPONENT
        whole, (digit, shift) = np.int64(fraction * 2.0**53), divmod(position, _DIGIT_BITS)
        low_part, high_part = (whole & (2**_DIGIT_BITS - 1)) << shift, (whole >> _DIGIT_BITS) << shift
        digits[digit] += low_part & (2**_DIGIT_BITS - 1)
        digits[digit + 1] += (low_part >> _DIGIT_BITS) + (high_part & (2**_DIGIT_BITS - 1))
        digits[digit + 2] += high_part >> _DIGIT_BITS


@kernel(inner=True)
def _add_loss(digits: np.ndarray, sign: float, centres: np.ndarray, sums: np.ndarray) -> None:
    for c in range(len(centres)):
        for limb in range(sums.shape[1]):
            for j in range(centres.shape[1]):
                value = np.float64(centres[c, j])
                if value != 0.0:
                    _add_product(digits, sign * sums[c, limb, MASS], value, value)
                    _add_product(digits, -2.0 * sign, value, sums[c, limb, j])


@kernel()
def has_lower_loss(centres: np.ndarray, sums: np.ndarray, rival: np.ndarray, rival_sums: np.ndarray) -> bool:
    """Compare, exactly, the losses of two clusterings of the same rows, without reading a row."""
    (loss, doubt), (rival_loss, rival_doubt) = rough_loss(centres, sums), rough_loss(rival, rival_sums)
    if abs(loss - rival_loss) > doubt + rival_doubt:
        return loss < rival_loss
    digits, carry = on_stack(_N_DIGITS, np.int64), 0
    for digit in range(_N_DIGITS):
        digits[digit] = 0
    _add_loss(digits, 1.0, centres, sums)
    _add_loss(digits, -1.0, rival, rival_sums)
    for digit in range(_N_DIGITS):
        carry = (carry + digits[digit]) >> _DIGIT_BITS
    return carry < 0
