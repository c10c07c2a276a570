"""Checks of what callers pass: parameters, ids and weights. Each error names its cause."""

import warnings
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

import numpy as np

from .._engine._points import NO_WEIGHTS

LOWEST_ID, HIGHEST_ID = -(2**63), 2**63 - 1


def shown(value: Any) -> str:
    """A wrong argument, for an error message. A collection may be the caller's rows, so it is only named."""
    return repr(value) if value is None or np.isscalar(value) else f"of type {type(value).__name__}"


def check_integer(name: str, value: Any, lowest: int = 1, highest: int = 2**31 - 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not lowest <= int(value) <= highest:
        raise ValueError(f"{name} must be an integer from {lowest} to {highest}, but is {shown(value)}.")
    return int(value)


def check_real(name: str, value: Any, lowest: float = 0.0, highest: float = 1e300) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not lowest <= float(value) <= highest:
        raise ValueError(f"{name} must be a number from {lowest:g} to {highest:g}, but is {shown(value)}.")
    return float(value)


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


def as_ids(values: Any, n_rows: int) -> np.ndarray:
    """A new int64 array, or an object array of `str`. Nothing is converted from one kind to the other."""
    if type(values) is list and len(values) == n_rows == 1 and type(values[0]) is str:
        return np.array(values, dtype=object)  # the usual request, spared the general checks
    if type(values) is list and len(values) == n_rows == 1 and type(values[0]) is int:
        values = np.array(values)
    ids = np.asarray(values) if hasattr(values, "dtype") else np.array(values, dtype=object)
    if ids.shape != (n_rows,):
        raise ValueError(f"ids must hold one id for each of the {n_rows} rows, but has shape {ids.shape}.")
    if ids.dtype.kind not in "iu":
        items = ids.tolist() if ids.dtype.kind in "OUT" else list(ids[:1])
        if all(isinstance(item, str) for item in items):
            return np.array([str.__str__(item) for item in items], dtype=object)
        if not all(map(is_integer, items)):
            kinds = ", ".join(sorted({type(item).__name__ for item in items}))
            raise ValueError(f"ids must be all integers or all strings, with none missing; found {kinds}.")
    if ids.dtype.kind != "i" and not LOWEST_ID <= int(ids.min()) <= int(ids.max()) <= HIGHEST_ID:
        raise ValueError("Integer ids must fit in 64 signed bits; pass larger ones as strings.")
    return ids.astype(np.int64)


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


def default_ids(X: Any) -> tuple[np.ndarray | None, str]:
    """A DataFrame's index, or None for positions; and why they cannot name rows safely, if so."""
    index = getattr(X, "index", None)
    if not hasattr(index, "is_unique"):
        return None, ""
    try:
        ids = as_ids(index, len(X))
    except ValueError:
        return None, "the DataFrame's index was neither all integers nor all strings"
    return (ids, "") if X.index.is_unique else (None, "the DataFrame's index had repeated values")


def warn_if_reordered(X: Any, ids: Any) -> None:
    """pandas would pair these by label. After sorting only X, positions give each row another's id."""
    labelled = hasattr(ids, "iloc") and hasattr(X, "iloc")
    if labelled and not X.index.equals(ids.index) and X.index.isin(ids.index).all():
        warnings.warn(
            "X and ids have the same index labels in different orders, and are paired by position. If that "
            "is meant, pass ids.to_numpy(); otherwise pass ids.loc[X.index].",
            stacklevel=6,
        )


def resolve_ids(table: Any, ids: Any, fitting: bool) -> tuple[Any, Any, str]:
    """The table without its id column, its ids (None for positions), and why they are ambiguous, if so."""
    if isinstance(ids, str) and hasattr(table, "columns"):
        if list(table.columns).count(ids) != 1:
            raise ValueError(f"ids={ids!r} must name one column of X. Pass a single id as a list.")
        return table[[name for name in table.columns if name != ids]], table[ids], ""
    if ids is not None:
        warn_if_reordered(table, ids)
        return table, [ids] if not fitting and isinstance(ids, (str, int, np.integer)) else ids, ""
    if fitting:
        return table, *default_ids(table)
    # A new frame's unnamed index counts from 0, and would name the model's first rows.
    if getattr(getattr(table, "index", None), "name", None) is None:
        raise ValueError("Say whose rows these are: pass ids=..., or a DataFrame with a named index.")
    return table, table.index, ""


def looks_like_ids(y: Any, n_rows: int) -> bool:
    try:
        return n_rows > 2 and len(set(as_ids(y, n_rows).tolist())) > max(2, n_rows // 2)
    except (ValueError, TypeError):
        return False
