"""Checks of what callers pass: parameters and weights. Each error names its cause."""

from collections.abc import Callable
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

import numpy as np

from .._engine._points import NO_WEIGHTS

Check = Callable[[str, Any], Any]  # of a parameter's name and value. It gives the value as a plain scalar


def shown(value: Any) -> str:
    """A wrong argument, for an error message. A collection may be the caller's rows, so it is only named."""
    return repr(value) if value is None or np.isscalar(value) else f"of type {type(value).__name__}"


def check_integer(name: str, value: Any, lowest: int = 1, highest: int = 2**31 - 1) -> int:
    if not is_integer(value) or not lowest <= int(value) <= highest:
        raise ValueError(f"{name} must be an integer from {lowest} to {highest}, but is {shown(value)}.")
    return int(value)


def check_real(name: str, value: Any, lowest: float = 0.0, highest: float = 1e300) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not lowest <= float(value) <= highest:
        raise ValueError(f"{name} must be a number from {lowest:g} to {highest:g}, but is {shown(value)}.")
    return float(value)


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, (bool, np.bool_)):
        raise ValueError(f"{name} must be True or False, but is {shown(value)}.")
    return bool(value)


def one_of(*choices: str, otherwise: str = "") -> Check:
    def check(name: str, value: Any) -> str:
        if isinstance(value, str) and value in choices:
            return str(value)
        raise ValueError(
            f"{name} must be {' or '.join(map(repr, choices))}{otherwise}, but is {shown(value)}."
        )

    return check


def auto_or(check: Callable, *limits: float) -> Check:
    auto = one_of("auto", otherwise=" or a positive integer" if check is check_integer else " or a number")
    return lambda name, value: auto(name, value) if isinstance(value, str) else check(name, value, *limits)


def resolve_seed(random_state: Any) -> int:
    if random_state is None:
        return int(np.random.randint(2**31 - 1))
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31 - 1))
    return check_integer("random_state", random_state, 0, 2**63 - 1)


def is_integer(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def as_weights(values: Any, n_rows: int, *, all_zero: bool = False) -> np.ndarray:
    if values is None:
        return NO_WEIGHTS
    weights = None
    with suppress(TypeError, ValueError):  # whose messages quote a value
        weights = np.array(np.asarray(values), dtype=np.float64) + 0.0
    if weights is None:
        raise ValueError("sample_weight must hold numbers, one for each row.")
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight must hold one weight for each of {n_rows} rows, but has shape {weights.shape}."
        )
    for cause, wrong in (
        ("NaN or infinity", ~np.isfinite(weights)),
        ("a negative weight", weights < 0),
        ("a non-zero weight outside [1e-100, 1e50]", (weights > 1e50) | ((weights > 0) & (weights < 1e-100))),
    ):
        if wrong.any():
            raise ValueError(f"sample_weight contains {cause} at row {wrong.argmax()}.")
    if not all_zero and not weights.any():
        raise ValueError("Every sample weight is zero; at least one must be positive.")
    return weights
