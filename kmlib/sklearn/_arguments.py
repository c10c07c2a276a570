"""What callers pass to a pipeline: ids, y and the steps' fit parameters."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.utils.metadata_routing import process_routing

from .._model._inputs import as_ids, as_weights, warn_if_reordered
from ._reading import without_column
from ._table import is_weight

HOW_TO_GIVE_IDS = (
    "They can be a column, as in fit(X, ids='customer'), an array, as in fit(X, ids=np.arange(len(X))), "
    "or a DataFrame's index if it has a name."
)


def _index_name(X: Any) -> Any:
    return X.index.name if isinstance(X, (pd.DataFrame, pd.Series)) else None


def _has(X: Any, name: Any) -> bool:
    return name == _index_name(X) or name in getattr(X, "columns", ())


def _named_ids(X: Any, name: Any) -> np.ndarray:
    count = X.columns.tolist().count(name) if isinstance(X, pd.DataFrame) else 0
    if count != 1 and (count or _index_name(X) != name):
        raise ValueError(f"ids={name!r} must name one column of X, or its index. Pass a single id as a list.")
    return as_ids(X[name] if count else X.index, len(X))


def ids_for_fit(X: Any, ids: Any) -> tuple[Any, np.ndarray | None, Any]:
    """X without its id column, the ids if there are any, and the name of their column or index."""
    warn_if_reordered(X, ids)
    if isinstance(ids, (str, int)):
        return without_column(X, ids), _named_ids(X, ids), ids
    if ids is not None:
        return X, as_ids(ids, X.shape[0]), None
    name = _index_name(X)
    if name is None or name in getattr(X, "columns", ()):
        return X, None, None
    try:
        return X, as_ids(X.index, len(X)), name
    except ValueError:  # dates, say, which a program written for scikit-learn may well have
        return X, None, None


def ids_for_request(X: Any, ids: Any, column: Any) -> tuple[Any, np.ndarray]:
    """New rows without their id column, and their ids. `column` is where the fit found its own."""
    warn_if_reordered(X, ids)
    # A bare integer is one row's id, unless it is the name of the id column, as in a table without a header.
    by_number = isinstance(ids, (int, np.integer)) and ids == column and _has(X, column)
    if by_number or (isinstance(ids, str) and isinstance(X, (pd.DataFrame, pd.Series))):
        return without_column(without_column(X, ids), column), _named_ids(X, ids)
    if ids is not None:
        single = isinstance(ids, (str, int, np.integer))
        return without_column(X, column), as_ids([ids] if single else ids, X.shape[0])
    name = _index_name(X) if column is None else column
    # A new frame's unnamed index counts from 0, and would name the pipeline's first rows.
    if name is None or not _has(X, name):
        source = "a named index" if column is None else f"a column or an index named {column!r}"
        raise ValueError(f"Say whose rows these are: pass ids=..., or a DataFrame with {source}.")
    return without_column(X, name), _named_ids(X, name)


def by_step(pipeline: Any, params: dict[str, Any]) -> dict[str, Any]:
    """Fit parameters under "step__name". A bare `sample_weight` is the last step's."""
    names = [name for name, _ in pipeline.steps]
    if params and get_config()["enable_metadata_routing"]:
        routed = process_routing(pipeline, "fit", **params)
        return {
            f"{name}__{key}": value
            for name in names
            for method in ("fit", "fit_transform")
            for key, value in routed.get(name, {}).get(method, {}).items()
        }
    result = {f"{names[-1]}__{k}" if k == "sample_weight" else k: v for k, v in params.items()}
    for key in result:
        if "__" not in key or key.partition("__")[0] not in names:
            raise ValueError(f"{key} is no fit parameter. Write step__parameter, with a step from {names}.")
    return result


def split_params(params: dict[str, Any], n_rows: int) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Copies of the parameters that have a value for each row, and the others."""
    extras, constants = {}, {}
    for name, value in sorted(params.items()):
        if value is None:
            continue
        if is_weight(name):
            extras[name] = as_weights(value, n_rows, all_zero=True)
        elif np.shape(value)[:1] == (n_rows,):
            extra = np.array(value)
            extras[name] = extra.astype(object) if extra.dtype.kind in "US" else extra
        elif name == "y":
            raise ValueError(f"y must hold one value for each of the {n_rows} rows.")
        else:
            constants[name] = value
    return extras, constants
