"""Fitted steps with the rows that they were fitted to. This kind suits any steps, and refits on a request."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.utils import _safe_indexing
from threadpoolctl import ThreadpoolController

from .._model._state import Fit
from ..cluster._base import Deletable
from ._recipe import Recipe, encoded_columns, has_code, is_active
from ._store import NO_ROWS, Store
from ._table import Table

_BLOCK = 4096  # rows
_thread_pools = cache(ThreadpoolController)


def _one_thread() -> Any:
    """scikit-learn's k-means, which any step may run, adds up its threads' sums as they happen to finish."""
    return _thread_pools().limit(limits=1, user_api="openmp")


class Request(NamedTuple):
    """The rows to remove, which are all those of `ids`, and the rows to add."""

    gone: np.ndarray
    ids: list
    new: Table | None = None


class Plan(NamedTuple):
    """A request, worked out but not yet applied.

    If it `replays`, `chain` has the old last step, which is still to be asked, with `added` as its new rows.
    If `chain` shares the old store, that is still to be changed, and has the new rows `staged`.
    """

    chain: "Chain"
    replays: bool
    added: Any = None
    staged: np.ndarray = NO_ROWS


class Chain:
    """`steps` are fitted copies of the recipe's, which no caller ever sees."""

    def __init__(self, recipe: Recipe, store: Store) -> None:
        self.recipe, self.store = recipe, store
        self.transformers: list = []  # with "passthrough" where the recipe has it
        self.last: Any = None
        self.labels: np.ndarray | None = None  # of a last step that is not ours

    @property
    def steps(self) -> list:
        return [*self.transformers, self.last]

    def shaped(self, table: Table) -> Table:
        """The table with the dtypes that the steps are to see."""
        if table.form == "sparse" or has_code(self.recipe.steps[:-1]):
            return table
        names = table.names if table.form == "frame" else list(range(table.values.shape[1]))
        whole = encoded_columns(self.recipe.steps[:-1], names or []) - table.others.keys()
        return table._replace(dtypes=dict.fromkeys(whole, np.dtype(np.int64)))

    def input(self, table: Table) -> Any:
        """A copy of the table for the first step."""
        return self.recipe.reading.of(self.shaped(table).presented())

    def _arguments(self, step: str, rows: np.ndarray) -> tuple[Any, dict[str, Any]]:
        """y and the step's fit parameters. They are copies, since a step may keep or change them."""
        given = self.recipe.params | {name: extra[rows] for name, extra in self.store.table.extras.items()}
        prefix = f"{step}__"
        return given.get("y"), {k.removeprefix(prefix): v for k, v in given.items() if k.startswith(prefix)}

    def fit_transformers(self) -> Any:
        """Fit all steps but the last, and return what they make of the rows."""
        X, self.transformers = self.input(self.store.table), []
        with _one_thread(), config_context(transform_output="default"):  # the recipe holds the first fit's
            for name, template in self.recipe.steps[:-1]:
                step: Any = clone(template, safe=False)
                if is_active(step):
                    y, params = self._arguments(name, self.store.members())
                    if hasattr(step, "fit_transform"):
                        X = step.fit_transform(X, y, **params)
                    else:
                        X = step.fit(X, y, **params).transform(X)
                self.transformers.append(step)
        return X

    def fit(self) -> "Chain":
        self.fit_last(self.fit_transformers())
        return self

    def fit_last(self, X: Any, rows: np.ndarray | None = None) -> None:
        """Fit the last step to X, which the transformers made of these rows of the store, or of all."""
        rows = self.store.members() if rows is None else rows
        name, template = self.recipe.steps[-1]
        step: Any = clone(template, safe=False)
        y, params = self._arguments(name, rows)
        if isinstance(step, Deletable):
            step.fit(X, ids=self.store.table.ids[rows] if self.recipe.has_ids else None, **params)
        elif is_active(step):
            with _one_thread():
                if hasattr(step, "fit_predict"):
                    self.labels = np.array(step.fit_predict(X, y, **params))
                else:
                    step.fit(X, y, **params)
        self.last = step

    def settle(self) -> bool:
        """Work out whatever was put off, and say whether there was any."""
        return False

    def plan_in_place(self, request: Request) -> Plan | None:
        """A plan that copies no table, if there is one."""
        return None

    def staying(self, request: Request) -> np.ndarray:
        """The places, among the present rows, of those that a request leaves."""
        members = self.store.members()
        return np.delete(np.arange(len(members)), members.searchsorted(request.gone))

    def plan_after(self, old: "Chain", request: Request) -> Plan:
        """Fit to the rows that a request leaves. The old last step is kept if its other rows stand."""
        X, kept = self.fit_transformers(), old.staying(request)
        if len(kept) and old.holds(X, kept):
            self.last, added = old.last, np.arange(len(kept), self.store.size)
            return Plan(self, replays=True, added=_safe_indexing(X, added) if len(added) else None)
        if isinstance(old.last, Deletable):  # to spare memory, it keeps just its result, as after loading
            with old.last._state.lock:
                state = old.last._current()
                state.fit = Fit(state.fit.summary())
        self.fit_last(X)
        return Plan(self, replays=False)

    def commit(self, gone: np.ndarray, staged: np.ndarray) -> None:
        self.store.commit(gone, staged)

    def holds(self, X: Any, rows: np.ndarray) -> bool:
        """Whether the last step is ours, and these rows of its own have the bits of the first rows of X."""
        if not isinstance(self.last, Deletable):
            return False
        try:
            matrix = self.last._matrix(X)[: len(rows)]
        except (ValueError, TypeError):  # other columns, or input that a fit will refuse in its own words
            return False
        held = self.last._current().rows
        values, places, bits = held.data.X, held.members()[rows], f"i{matrix.itemsize}"
        blocks = (slice(start, start + _BLOCK) for start in range(0, len(rows), _BLOCK))
        return matrix.dtype == values.dtype and all(
            np.array_equal(values[places[block], : matrix.shape[1]].view(bits), matrix[block].view(bits))
            for block in blocks
        )

    def ask_last(self, request: Request, added: Any) -> Any:
        """Make the request to the last step, whose rows it changes in no other way. Returns the outcome."""
        if request.new is None:
            return self.last.delete(request.ids).outcome
        weights = request.new.extras.get(self.recipe.last_weights)
        ask = self.last.update if request.ids else self.last.insert
        return ask(added, ids=request.new.ids, sample_weight=weights).outcome
