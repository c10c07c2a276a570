"""The chain of a SimpleImputer, a StableScaler and one of our estimators, whose requests read few rows.

Either transformer may be absent. Both are fitted here from running sums, to the bits that their own `fit`
would give. A request reads the whole table only if the scaled rows change, or if there are gaps to fill.
"""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.mixins import NDArrayOperatorsMixin
from sklearn import config_context
from sklearn.base import clone
from sklearn.impute import SimpleImputer

from ..cluster._base import Deletable
from ._chain import Chain, Plan, Request
from ._recipe import Recipe, is_active
from ._rounding import Tally, scaled
from ._scaler import StableScaler
from ._store import NO_ROWS, Store
from ._table import Table


def has_stable_steps(recipe: Recipe) -> bool:
    steps = recipe.transformers
    if steps and type(steps[0]) is SimpleImputer:
        imputer = steps.pop(0)
        seeks_nan = isinstance(imputer.missing_values, float) and np.isnan(imputer.missing_values)
        if not seeks_nan or imputer.add_indicator or not isinstance(imputer.strategy, str):
            return False
    ours = isinstance(recipe.steps[-1][1], Deletable)
    return ours and [type(step) for step in steps] in ([], [StableScaler]) and not recipe.params


def _is_plain(recipe: Recipe, table: Table) -> bool:
    """Whether the rows are numbers, with at most the last step's weights."""
    weighted = table.extras.keys() <= {f"{recipe.steps[-1][0]}__sample_weight"}
    return weighted and table.form in ("frame", "array") and not table.others


def chain_for(recipe: Recipe, table: Table) -> Chain:
    """An unfitted chain of the fastest kind that suits these steps and rows."""
    if has_stable_steps(recipe) and _is_plain(recipe, table):
        gaps = np.isnan(table.values).sum(axis=0) if np.isnan(table.values.min()) else None
        imputes = any(type(step) is SimpleImputer for step in recipe.transformers)
        if gaps is None or (imputes and gaps.max() < len(table.ids)):  # an imputer drops an empty column
            return StableChain(recipe, Store(table), NO_ROWS if gaps is None else np.flatnonzero(gaps))
    return Chain(recipe, Store(table))


def _statistics(imputer: SimpleImputer, table: Table, rows: np.ndarray, columns: Any) -> np.ndarray:
    """What the imputer would learn from these rows, for these columns."""
    if imputer.strategy == "median":  # its own way sorts several copies of the table
        values = (table.values[rows, j] for j in np.arange(table.values.shape[1])[columns])
        return np.array([np.median(column[~np.isnan(column)]) for column in values], table.values.dtype)
    return clone(imputer).fit(table.take(rows).presented()).statistics_[columns]


class _PutOff(NDArrayOperatorsMixin):
    """Stands in for an imputer's `statistics_`, which need a pass over the rows, until they are read."""

    def __init__(self, imputer: SimpleImputer, store: Store) -> None:
        self._imputer, self._store = imputer, store
        self.known: np.ndarray | None = None

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        if self.known is None:
            self.known = _statistics(self._imputer, self._store.table, self._store.members(), slice(None))
        return np.array(self.known, dtype)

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


class StableChain(Chain):
    def __init__(self, recipe: Recipe, store: Store, gappy: np.ndarray) -> None:
        super().__init__(recipe, store)
        kinds = {type(step): step for step in recipe.transformers}
        self._imputer, self._scaler = kinds.get(SimpleImputer), kinds.get(StableScaler)
        self._gappy = gappy  # the columns that have gaps
        self._no_fill = np.full(store.table.values.shape[1], np.nan)
        self._put_off = None if self._imputer is None else _PutOff(self._imputer, store)
        self._names: Any = None  # of the last step's columns, if it is given a DataFrame

    def fit_transformers(self) -> Any:
        # A fit to one row of zeros checks the parameters, and sets every attribute but the statistics.
        table, self.transformers = self.store.table, []
        X = table._replace(values=np.zeros_like(table.values[:1])).presented()
        with config_context(transform_output="default"):
            for _, template in self.recipe.steps[:-1]:
                step = clone(template, safe=False)
                X = step.fit_transform(X) if is_active(step) else X
                self.transformers.append(step)
        self._names = getattr(X, "columns", None)
        rows = self.store.members()
        return self._recount(rows, self._fill(rows))

    def _fill(self, rows: np.ndarray) -> np.ndarray:
        fill, table = self._no_fill.copy(), self.store.table
        if len(self._gappy):
            statistics = _statistics(self._imputer, table, rows, self._gappy)
            fill[self._gappy] = statistics.astype(table.values.dtype)
        return fill

    def _round(self, rows: Callable[[], np.ndarray]) -> np.ndarray:
        if self._scaler is None:
            return np.repeat([[0.0], [1.0]], len(self._no_fill), axis=1)
        return self._tally.rounded(self._scaler.method == "minmax", self.store.table.values, rows)

    def _recount(self, rows: np.ndarray, fill: np.ndarray) -> Any:
        self._tally = Tally(fill).changed(self.store.table.values, rows)
        self._rounded = self._round(lambda: rows)
        self._renew_transformers()
        return self._scaled(rows)

    def _scaled(self, rows: np.ndarray) -> Any:
        X = scaled(self.store.table.values, rows, self._tally.fill, self._rounded)
        return X if self._names is None else pd.DataFrame(X, columns=self._names, copy=False)

    def _renew_transformers(self) -> None:
        self.transformers = [copy.copy(step) for step in self.transformers]
        for step in self.transformers:
            if type(step) is StableScaler:
                step.center_, step.scale_ = self._rounded.copy()
            elif type(step) is SimpleImputer:
                step.statistics_ = self._put_off

    def _imputers(self) -> list:
        return [step for step in self.transformers if type(step) is SimpleImputer]

    def settle(self) -> bool:
        waiting = [step for step in self._imputers() if step.statistics_ is self._put_off]
        for step in waiting:
            step.statistics_ = np.asarray(self._put_off)
        return bool(waiting)

    def commit(self, gone: np.ndarray, staged: np.ndarray) -> None:
        super().commit(gone, staged)
        if self._put_off is not None:
            self._put_off.known = None
            if self._imputers()[0].statistics_ is not self._put_off:
                self._renew_transformers()

    def plan_in_place(self, request: Request) -> Plan | None:
        store, new, staged = self.store, request.new, NO_ROWS
        if new is not None:
            if new.others or not new.extras.keys() <= store.table.extras.keys():
                return None
            staged = store.stage(new)
        after = object.__new__(StableChain)
        vars(after).update(vars(self))
        after._tally = self._tally.changed(store.table.values, staged, request.gone)
        rows = partial(store.members, request.gone, staged)
        fill = self._tally.fill
        if len(self._gappy) or (new is not None and after._tally.gaps.any()):
            size = store.n_alive - len(request.gone) + len(staged)
            if self._imputer is None or after._tally.gaps.max() == size:
                return None
            after._gappy = np.flatnonzero(after._tally.gaps)
            fill = after._fill(rows())
        if fill is not self._tally.fill and fill.tobytes() != self._tally.fill.tobytes():
            # The other rows may still stand, if a column's only gaps came or went.
            counted = rows()
            return after.plan_last(self, request, after._recount(counted, fill), counted)._replace(
                staged=staged
            )
        after._rounded = after._round(rows)
        if after._rounded.tobytes() == self._rounded.tobytes():
            return Plan(after, None if new is None else after._scaled(staged), staged)
        after._renew_transformers()
        counted = rows()
        after.refit_last(self, after._scaled(counted), counted)
        return Plan(after, None, staged)
