"""What a fitted model is made of, and the one place where it changes, all or nothing."""

import os
import threading
import weakref
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, Literal, TypeVar, cast

import numpy as np
from sklearn.exceptions import NotFittedError

from .._engine._points import NO_WEIGHTS
from .._engine._run import NO_ROWS
from ._rows import Batch, Rows

# "refit" asks the estimator to train anew. "reseeded" is done, from other seeds; users see it as "refit".
Outcome = Literal["unchanged", "updated", "reseeded", "refit"]
Summary = dict[str, np.ndarray]
_Method = TypeVar("_Method", bound=Callable)


class Fit:
    """A fitted model. This plain one is only a summary, so any change of its rows means a refit."""

    n_distinct: int | None = None  # the number of distinct points, when seeding ran out of them

    def __init__(self, summary: Summary) -> None:
        self._summary = summary

    def summary(self) -> Summary:
        """All that is saved and verified: "centres", "n_iter", "converged" and the estimator's own arrays."""
        return self._summary

    def checkpoint(self) -> Callable[[], Summary]:
        """Taken before every request. Gives today's summary after a failure, once the rows are back."""
        return self.summary().copy

    def centres(self) -> np.ndarray:
        return self.summary()["centres"].copy()

    def labels(self) -> np.ndarray | None:
        """The labels of the remaining rows, if this fit has a faster way to them than `predict`."""
        return None

    def update(self, gone: np.ndarray, added: np.ndarray) -> Outcome:
        """Drop the rows `gone`, which are retired but readable, and take in the appended rows `added`."""
        return "refit"


class State:
    """Everything that `fit` leaves behind, in one object, so that a new fit replaces it whole."""

    def __init__(self, params: dict[str, Any], rows: Rows, fit: Fit, ambiguity: str) -> None:
        self.params, self.rows, self.fit, self.ambiguity = params, rows, fit, ambiguity
        self.lock = threading.RLock()
        self.cache: dict[str, Any] = {}
        self.keeper: int | None = None  # the `id` of the only estimator that may make requests, if any
        # While a request is under way: what makes the state whole, should it stop here. It can be repeated.
        self.repair: Callable[[], None] | None = None
        _STATES.add(self)

    def settle(self) -> None:
        """Wait for a request that is under way, or clear up after one that was cut short."""
        with self.lock:
            if self.repair is not None:
                self.repair()
                self.repair = None

    def change(self, gone: np.ndarray, batch: Batch | None, train: Callable[[Rows, dict], Fit]) -> Outcome:
        """Remove the rows `gone` and add `batch`. If this raises, the model is as before."""
        old = self.rows
        replayable = batch is None or old.stage(batch)
        counts, n_added = (old.n_slots, old.n_alive, old.n_weighted), 0 if batch is None else len(batch.X)
        self.repair = undo = partial(self._undo, gone, n_added, counts, self.fit.checkpoint())
        try:
            self.cache, rows, added = {}, old, NO_ROWS
            if len(gone):
                rows.retire(gone)
            if batch is not None:
                replayable &= rows.append(batch)
                added = np.arange(counts[0], rows.n_slots, dtype=np.int32)
            outcome = self.fit.update(gone, added) if replayable else "refit"
            if outcome == "refit":
                self.fit = Fit({})  # frees the old bounds before new ones are made
                if not replayable or rows.is_sparse():
                    rows = rows.compacted(NO_WEIGHTS if batch is None else batch.weights)
                self.fit = train(rows, self.params)
            if self.repair is not undo:
                self.repair = undo
                raise RuntimeError("The model was used from within its own request. Nothing was changed.")
            erase = partial(old.erase, gone) if len(gone) else None
            vars(self).update(rows=rows, repair=erase)  # in one step, from which on the request counts
        finally:
            self.settle()
        return outcome

    def _undo(
        self, gone: np.ndarray, n_added: int, counts: tuple[int, int, int], summary: Callable[[], Summary]
    ) -> None:
        """The sums may be half updated, so only the result is kept, as in a loaded model."""
        self.fit, self.cache = Fit({}), {}
        self.rows.restore(gone, n_added, counts)
        self.fit = Fit(summary())


class Stateful:
    """An estimator that has a `State` once it is fitted."""

    _state: State

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in self.__dict__

    def _current(self) -> State:
        state = self.__dict__.get("_state")
        if state is None:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")
        if state.repair is not None:
            state.settle()
        return state


def exclusive(method: _Method) -> _Method:
    """Kernels release the GIL, so threads that share a model must take turns with its state."""

    @wraps(method)
    def in_turn(self: Stateful, *args: Any, **kwargs: Any) -> Any:
        while True:
            state = self._current()
            with state.lock:
                if self.__dict__.get("_state") is state:  # else a new fit came while this thread waited
                    return method(self, *args, **kwargs)

    return cast(_Method, in_turn)


_STATES: "weakref.WeakSet[State]" = weakref.WeakSet()


def _free_locks() -> None:
    """A forked child lacks the threads that held these. It undoes their requests at each model's next use."""
    for state in _STATES:
        state.lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_free_locks)
