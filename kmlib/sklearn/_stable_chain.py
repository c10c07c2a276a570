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
from sklearn import config_context
from sklearn.base import clone
from sklearn.impute import SimpleImputer

from .._engine._points import NO_WEIGHTS
from .._model._ids import codes_of
from .._model._rows import Rows
from .._model._state import Fit, State
from ..cluster._base import Deletable
from ._chain import Chain, Plan, Request
from ._imputing import PutOff, statistics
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


def chain_for(recipe: Recipe, table: Table) -> Chain:
    """An unfitted chain of the fastest kind that suits these steps and rows."""
    numbers_only = table.form in ("frame", "array") and not table.others
    if has_stable_steps(recipe) and numbers_only and table.extras.keys() <= {recipe.last_weights}:
        gaps = np.isnan(table.values).sum(axis=0) if np.isnan(table.values.min()) else None
        imputes = any(type(step) is SimpleImputer for step in recipe.transformers)
        if gaps is None or (imputes and gaps.max() < len(table.ids)):  # an imputer drops an empty column
            return StableChain(recipe, Store(table), NO_ROWS if gaps is None else np.flatnonzero(gaps))
    return Chain(recipe, Store(table))


class StableChain(Chain):
    def __init__(self, recipe: Recipe, store: Store, gappy: np.ndarray) -> None:
        super().__init__(recipe, store)
        kinds = {type(step): step for step in recipe.transformers}
        self._imputer, self._scaler = kinds.get(SimpleImputer), kinds.get(StableScaler)
        self._gappy = gappy  # the columns that have gaps
        self._no_fill = np.full(store.table.values.shape[1], np.nan)
        self._put_off = None if self._imputer is None else PutOff(self._imputer, store)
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
        self._tally = Tally(self._fill(rows)).changed(table.values, rows)
        self._rounded = self._round(lambda: rows)
        self._renew_transformers()
        return self._named(self._scaled(rows))

    def _fill(self, rows: np.ndarray) -> np.ndarray:
        fill, table = self._no_fill.copy(), self.store.table
        if len(self._gappy):
            fill[self._gappy] = statistics(self._imputer, table, rows, self._gappy).astype(table.values.dtype)
        return fill

    def _round(self, rows: Callable[[], np.ndarray]) -> np.ndarray:
        if self._scaler is None:
            return np.repeat([[0.0], [1.0]], len(self._no_fill), axis=1)
        return self._tally.rounded(self._scaler.method == "minmax", self.store.table.values, rows)

    def _scaled(self, rows: np.ndarray) -> np.ndarray:
        return scaled(self.store.table.values, rows, self._tally.fill, self._rounded)

    def _named(self, X: np.ndarray) -> Any:
        return X if self._names is None else pd.DataFrame(X, columns=self._names, copy=False)

    def _renew_transformers(self) -> None:
        self.transformers = [copy.copy(step) for step in self.transformers]
        for step in self.transformers:
            if type(step) is StableScaler:
                step.center_, step.scale_ = self._rounded.copy()
            elif type(step) is SimpleImputer:
                step.statistics_ = self._put_off

    def _waiting(self) -> list:
        """The imputer, unless its statistics have been worked out."""
        return [s for s in self.transformers if type(s) is SimpleImputer and s.statistics_ is self._put_off]

    def settle(self) -> bool:
        for step in (waiting := self._waiting()):
            step.statistics_ = np.asarray(self._put_off)
        return bool(waiting)

    def commit(self, gone: np.ndarray, staged: np.ndarray) -> None:
        super().commit(gone, staged)
        if self._put_off is not None:
            self._put_off.known = None
            if not self._waiting():
                self._renew_transformers()

    def plan_in_place(self, request: Request) -> Plan | None:
        store, new, staged = self.store, request.new, NO_ROWS
        if new is not None:
            if new.others or not new.extras.keys() <= store.table.extras.keys():
                return None
            staged = store.stage(new)
        after = copy.copy(self)
        after._tally = self._tally.changed(store.table.values, staged, request.gone)
        rows, refilled = partial(store.members, request.gone, staged), False
        if len(self._gappy) or (new is not None and after._tally.gaps.any()):
            gaps = after._tally.gaps
            if self._imputer is None or gaps.max() == store.n_alive - len(request.gone) + len(staged):
                return None
            after._gappy = np.flatnonzero(gaps)
            fill = after._fill(rows())
            moved = fill.view(np.int64) != self._tally.fill.view(np.int64)
            if moved.any():
                after._tally = Tally(fill).changed(store.table.values, rows())
                refilled = (gaps > np.isnan(store.table.values[staged]).sum(axis=0))[moved].any()
        after._rounded = after._round(rows)
        if not refilled and after._rounded.tobytes() == self._rounded.tobytes():
            added = None if new is None else after._named(after._scaled(staged))
            return Plan(after, replays=True, added=added, staged=staged)
        after._renew_transformers()
        after._retrain(self, request, rows())
        return Plan(after, replays=False, staged=staged)

    def _retrain(self, old: "StableChain", request: Request, rows: np.ndarray) -> None:
        """Like `fit_last`, but never with more than two scaled copies of the rows in memory."""
        last, weights = old.last, self._weights(rows)
        if len(rows) < getattr(last, last._size_parameter) or (len(weights) and not weights.any()):
            return self.fit_last(self._named(self._scaled(rows)), rows)  # which says what is wrong
        with last._state.lock:
            state = last._current()
            codes = state.rows._codes[state.rows.members()][old.staying(request)]
            stand_in = Rows(np.zeros_like(self.store.table.values[:1]), None, NO_WEIGHTS)

            def take_rows_back() -> None:  # at its next use, which comes only if this request fails
                state.rows = old._scaled_rows(old.store.members())

            vars(state).update(fit=Fit(state.fit.summary()), rows=stand_in, repair=take_rows_back)
        if request.new is not None:
            codes = np.concatenate([codes, codes_of(request.new.ids)])
        scaled_rows, fresh = self._scaled_rows(rows, codes), object.__new__(type(last))
        fit = last._train(scaled_rows, state.params)
        vars(fresh).update(vars(last), _state=State(state.params, scaled_rows, fit, state.ambiguity))
        self.last = fresh

    def _weights(self, rows: np.ndarray) -> np.ndarray:
        return next((weights[rows] for weights in self.store.table.extras.values()), NO_WEIGHTS)

    def _scaled_rows(self, rows: np.ndarray, codes: np.ndarray | None = None) -> Rows:
        return Rows(self._scaled(rows), self.store.table.ids[rows], self._weights(rows), codes)
