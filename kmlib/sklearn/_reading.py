"""One form for the rows that steps are fitted to and the rows that they later transform."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_object_dtype


def without_column(X: Any, name: Any) -> Any:
    if name is not None and isinstance(X, pd.DataFrame) and name in X.columns:
        X = X.copy(deep=False)  # `drop` takes several times as long
        del X[name]
    return X


class Reading(NamedTuple):
    id_column: Any
    gap: Any  # what stands for missing text
    in_microseconds: bool  # since a scaler reads a time as a count of whatever unit it has

    def of(self, X: Any) -> Any:
        X = without_column(X, self.id_column)
        if isinstance(X, np.ndarray) and X.dtype == object:
            return np.where(pd.isna(X), self.gap, X)
        if isinstance(X, pd.DataFrame):
            for j, dtype in enumerate(X.dtypes):
                if dtype.kind not in "iuf" and (column := self._changed(X.iloc[:, j])) is not None:
                    X = X.copy(deep=False)
                    X.isetitem(j, column)
        return X

    def _changed(self, column: pd.Series) -> pd.Series | None:
        dtype = column.dtype
        if dtype.kind in "mM":
            convert = self.in_microseconds and not isinstance(dtype, pd.ArrowDtype)
            return column.dt.as_unit("us") if convert else None
        marks_otherwise = self.gap is None or is_object_dtype(dtype) or getattr(dtype, "na_value", 0) is pd.NA
        if marks_otherwise and column.hasnans:
            return pd.Series(np.where(column.isna(), self.gap, column.astype(object)), column.index, object)
        return None
