"""A SimpleImputer's statistics, for only some columns or only when they are read."""

from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from sklearn.base import clone
from sklearn.impute import SimpleImputer

from ._store import Store
from ._table import Table


def statistics(imputer: SimpleImputer, table: Table, rows: np.ndarray, columns: Any) -> np.ndarray:
    """What the imputer would learn from these rows, for these columns."""
    if imputer.strategy == "median":  # its own way sorts several copies of the table
        values = (table.values[rows, j] for j in np.arange(table.values.shape[1])[columns])
        return np.array([np.median(column[~np.isnan(column)]) for column in values], table.values.dtype)
    return clone(imputer).fit(table.take(rows).presented()).statistics_[columns]


class PutOff(NDArrayOperatorsMixin):
    """Stands in for an imputer's `statistics_`, which need a pass over the rows, until they are read."""

    def __init__(self, imputer: SimpleImputer, store: Store) -> None:
        self._imputer, self._store = imputer, store
        self.known: np.ndarray | None = None

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        if self.known is None:
            self.known = statistics(self._imputer, self._store.table, self._store.members(), slice(None))
        return np.array(self.known, dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        arrays = (np.asarray(value) if isinstance(value, PutOff) else value for value in inputs)
        return getattr(ufunc, method)(*arrays, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)

    def __getitem__(self, where: Any) -> Any:
        return np.asarray(self)[where]

    def __len__(self) -> int:
        return self._store.table.values.shape[1]

    def __reduce__(self) -> Any:
        return np.asarray(self).__reduce__()

    def __repr__(self) -> str:
        return repr(np.asarray(self))
