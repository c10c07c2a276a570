"""What the five estimators share: fitting with ids, all-or-nothing deletion, verification and saving."""

import threading
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any, Literal, NamedTuple, Self, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils.validation import validate_data

from ._data._inputs import as_ids, as_weights, check_integer, default_ids, looks_like_ids, resolve_seed
from ._data._points import NO_WEIGHTS
from ._data._rows import Rows
from ._engine._assign import UNLABELLED
from ._storage._stored import Contents, StoredClustering

Outcome = Literal["unchanged", "updated", "refit"]
Summary = dict[str, np.ndarray]
_Method = TypeVar("_Method", bound=Callable)


class DeletionResult(NamedTuple):
    """What a request did: the rows removed, the ids that named no row, and the work that it took."""

    n_rows: int
    missing: tuple
    outcome: Outcome


class Fit:
    """A fitted model. This plain one is only a summary, so deleting from it means a refit."""

    n_distinct: int | None = None  # the number of distinct points, when seeding ran out of them

    def __init__(self, summary: Summary) -> None:
        self._summary = summary

    def summary(self) -> Summary:
        """All that is saved and verified: "centres", "n_iter", "converged" and the estimator's own arrays."""
        return self._summary

    def centres(self) -> np.ndarray:
        return self.summary()["centres"].copy()

    def forget(self, rows: np.ndarray) -> Outcome:
        """Drop the retired `rows`, or answer "refit" to have the estimator train anew."""
        return "refit"


class _State:
    """Everything that `fit` leaves behind, in one object, so that a new fit replaces it whole."""

    def __init__(self, params: dict[str, Any], rows: Rows, fit: Fit, ambiguity: str) -> None:
        self.params, self.rows, self.fit, self.ambiguity = params, rows, fit, ambiguity
        self.lock = threading.RLock()
        self.cache: dict[str, Any] = {}
        self.unfinished: np.ndarray | None = None  # the rows of a request that is under way


def _exclusive(method: _Method) -> _Method:
    """Kernels release the GIL, so threads that share a model must take turns with its state."""

    @wraps(method)
    def in_turn(self: "Deletable", *args: Any, **kwargs: Any) -> Any:
        with self._current().lock:
            return method(self, *args, **kwargs)

    return cast(_Method, in_turn)


class Deletable(StoredClustering, ClusterMixin, BaseEstimator):
    """A clustering that can forget rows.

    A subclass provides `_checked_params`, `_train`, `_label` (for `labels_`), `predict` and `score`, and
    names its cluster-count parameter in `_size_parameter`. Its fitted attributes are properties that read
    `_summary()`; what is costly goes through `_cached`. It is listed in `kmlib.cluster._load`.
    """

    _size_parameter = "n_clusters"
    random_state: Any

    def _checked_params(self, X: np.ndarray) -> dict[str, Any]:
        """Every constructor argument but `random_state`, checked, as a plain scalar or a new array."""
        raise NotImplementedError

    def _train(self, rows: Rows, params: dict[str, Any]) -> Fit:
        """Fit to the remaining rows. `params` are frozen, with the resolved seed as "random_state"."""
        raise NotImplementedError

    def _label(self, rows: Rows) -> np.ndarray:
        """The labels of the remaining rows."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None, *, ids: Any = None, sample_weight: Any = None) -> Self:
        """Fit to a copy of X, shape (n_rows, n_features).

        `ids` name the rows for `delete`: all integers or all strings, and one id may name several rows.
        They default to a DataFrame's index, otherwise to positions. `y` is ignored.
        """
        before = self.__dict__.copy()
        try:
            self._state = self._fitted_state(X, y, ids, sample_weight)
        except BaseException:
            self.__dict__ = before  # a failed fit leaves the previous model whole
            raise
        return self

    def _fitted_state(self, table: Any, y: Any, ids: Any, sample_weight: Any) -> _State:
        X = self._matrix(table, reset=True)
        size = check_integer(self._size_parameter, getattr(self, self._size_parameter), 1, UNLABELLED)
        if len(X) < size:
            raise ValueError(f"X has n_samples={len(X)} rows, fewer than {self._size_parameter}={size}.")
        params = self._checked_params(X) | {"random_state": resolve_seed(self.random_state)}
        if ids is None and y is not None and looks_like_ids(y, len(X)):
            warnings.warn("y is ignored, but looks like ids; pass them as fit(X, ids=...).", stacklevel=3)
        ids, ambiguity = default_ids(table, len(X)) if ids is None else (as_ids(ids, len(X)), "")
        rows = Rows(X, ids, as_weights(sample_weight, len(X)))
        state = _State(params, rows, self._train(rows, params), ambiguity)
        self._warn(state)
        return state

    def _warn(self, state: _State) -> None:
        """Tell the caller of `fit` about doubtful input. Deletions never warn, since a warning may raise."""
        size, n_distinct = state.params[self._size_parameter], state.fit.n_distinct
        if n_distinct is not None and n_distinct < size:
            message = (
                f"X has only {n_distinct} distinct rows with a positive weight, fewer than "
                f"{self._size_parameter}={size}; some clusters will be empty."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def _matrix(self, X: Any, *, reset: bool = False, finite: bool = False) -> np.ndarray:
        """X as float32 or float64. `Points` checks the values as it copies them; else pass `finite`."""
        plain = type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype in (np.float32, np.float64)
        if plain and reset and not finite:  # scikit-learn's checks take as long as a small fit
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
            return X
        return validate_data(self, X, reset=reset, dtype=[np.float64, np.float32], ensure_all_finite=finite)

    def fit_predict(self, X: Any, y: Any = None, *, ids: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit, and return `labels_`."""
        return self.fit(X, y, ids=ids, sample_weight=sample_weight).labels_

    @_exclusive
    def delete(self, ids: Any, missing: Literal["raise", "ignore"] = "raise") -> DeletionResult:
        """Forget every row with one of these ids, leaving the model that a fit without them would give.

        The request is all or nothing. An unknown id raises `KeyError`, unless `missing="ignore"`.
        """
        state = self._current()
        if missing not in ("raise", "ignore"):
            raise ValueError(f"missing must be 'raise' or 'ignore', but is {missing!r}.")
        if state.ambiguity:
            raise ValueError(f"Cannot tell which rows are meant: {state.ambiguity}. Fit again with ids=...")
        rows = state.rows
        gone, unknown = rows.locate(ids)
        if unknown and missing == "raise":
            listed = ", ".join(map(repr, unknown[:20])) + (
                f" and {len(unknown) - 20} more" * (len(unknown) > 20)
            )
            raise KeyError(f"Unknown or already deleted ids: {listed}. Nothing was deleted.")
        if not len(gone):
            return DeletionResult(0, unknown, "unchanged")
        size, left = state.params[self._size_parameter], rows.n_alive - len(gone)
        if left < size:
            raise ValueError(
                f"That leaves {left} rows, fewer than {self._size_parameter}={size}. Nothing was deleted."
            )
        if rows.count_weighted(gone) == rows.n_weighted:
            raise ValueError("That would leave only rows of zero weight. Nothing was deleted.")
        state.unfinished = gone  # from here on the request counts: `_current` completes it if we cannot
        state.cache = {}
        rows.retire(gone)
        outcome = state.fit.forget(gone)
        rows.erase(gone)
        if outcome == "refit":
            state.fit = Fit({})  # frees the old bounds before new ones are made
            state.fit = self._train(rows, state.params)
        state.unfinished = None
        return DeletionResult(len(gone), unknown, outcome)

    @_exclusive
    def verify(self) -> bool:
        """Refit on the remaining rows, and say whether that gives this model, bit for bit."""
        state = self._current()
        X, ids, weights = state.rows.remaining()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            fresh = type(self)(**state.params).fit(X, ids=ids, sample_weight=weights)
        ours, theirs = (model._summary() | {"labels": model.labels_} for model in (self, fresh))
        return all(ours[name].tobytes() == array.tobytes() for name, array in theirs.items())

    @_exclusive
    def _contents(self) -> Contents:
        state = self._current()
        names = getattr(self, "feature_names_in_", None)
        return Contents(state.params, *state.rows.remaining(), state.fit.summary(), names, state.ambiguity)

    def _adopt(self, contents: Contents) -> None:
        rows = Rows(contents.X, contents.ids, NO_WEIGHTS if contents.weights is None else contents.weights)
        self._state = _State(contents.params, rows, Fit(contents.summary), contents.ambiguity)
        self.n_features_in_ = contents.X.shape[1]
        if contents.feature_names is not None:
            self.feature_names_in_ = contents.feature_names

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in self.__dict__

    def _current(self) -> _State:
        state = self.__dict__.get("_state")
        if state is None:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")
        if state.unfinished is not None:
            with state.lock:
                if state.unfinished is not None:  # interrupted: rebuild, since the sums may be half updated
                    rows = state.rows.without(state.unfinished)
                    fit = self._train(rows, state.params)
                    vars(state).update(rows=rows, fit=fit, cache={}, unfinished=None)  # in one step
        return state

    def _summary(self) -> Summary:
        return self._cached("summary", lambda rows: self._current().fit.summary())

    @_exclusive
    def _cached(self, name: str, compute: Callable[[Rows], Any]) -> Any:
        """A value computed on demand, and kept until the next deletion."""
        state = self._current()
        if name not in state.cache:
            state.cache[name] = compute(state.rows)
        return state.cache[name]

    @property
    @_exclusive
    def cluster_centers_(self) -> np.ndarray:
        """The centres, shape (n_clusters, n_features)."""
        return self._current().fit.centres()

    @property
    def labels_(self) -> np.ndarray:
        """The cluster of each remaining row, in the original order."""
        return self._cached("labels", self._label).copy()

    @property
    @_exclusive
    def ids_(self) -> np.ndarray:
        """The id of each remaining row, in the original order."""
        rows = self._current().rows
        return rows.ids[rows.data.alive]

    @property
    def n_iter_(self) -> int:
        """The number of iterations that ran."""
        return int(self._summary()["n_iter"])

    @property
    def converged_(self) -> bool:
        """Whether the fit stopped by its own rule, not at `max_iter`."""
        return bool(self._summary()["converged"])

    @property
    def seed_(self) -> int:
        """The integer that `random_state` was resolved to."""
        return self._current().params["random_state"]
