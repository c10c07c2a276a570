"""What the five estimators share: fitting with ids, requests, verification and saving."""

import warnings
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils.validation import validate_data

from ._data._inputs import as_ids, as_weights, check_integer, looks_like_ids, resolve_ids, resolve_seed
from ._data._points import NO_WEIGHTS
from ._data._rows import Batch, Rows
from ._engine._assign import UNLABELLED
from ._engine._run import NO_ROWS
from ._state import Fit, Outcome, State, Summary
from ._storage._stored import Contents, StoredClustering

if TYPE_CHECKING:
    import pandas as pd

_Work = Literal["unchanged", "updated", "refit"]
_Method = TypeVar("_Method", bound=Callable)


class DeletionResult(NamedTuple):
    """What a request did: the rows removed, the ids that named no row, and the work that it took."""

    n_rows: int
    missing: tuple
    outcome: _Work


class UpdateResult(NamedTuple):
    """What `insert` or `update` did: the rows added, the rows replaced, and the work that it took."""

    n_added: int
    n_removed: int
    outcome: _Work


def _shown(outcome: Outcome) -> _Work:
    return "refit" if outcome == "reseeded" else outcome


def _unknown_ids(ids: tuple, consequence: str = "") -> KeyError:
    listed = ", ".join(map(repr, ids[:20])) + f" and {len(ids) - 20} more" * (len(ids) > 20)
    return KeyError(f"Unknown or already deleted ids: {listed}.{consequence}")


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

    def _fitted_state(self, table: Any, y: Any, ids: Any, sample_weight: Any) -> State:
        forgot_ids = ids is None and y is not None
        table, ids, ambiguity = self._resolve_ids(table, ids, reset=True)
        X = self._matrix(table, reset=True)
        size = check_integer(self._size_parameter, getattr(self, self._size_parameter), 1, UNLABELLED)
        if len(X) < size:
            raise ValueError(f"X has n_samples={len(X)} rows, fewer than {self._size_parameter}={size}.")
        params = self._checked_params(X) | {"random_state": resolve_seed(self.random_state)}
        if forgot_ids and looks_like_ids(y, len(X)):
            warnings.warn("y is ignored, but looks like ids; pass them as fit(X, ids=...).", stacklevel=3)
        rows = Rows(X, None if ids is None else as_ids(ids, len(X)), as_weights(sample_weight, len(X)))
        state = State(params, rows, self._train(rows, params), ambiguity)
        self._warn(state)
        return state

    def _resolve_ids(self, table: Any, ids: Any, reset: bool) -> tuple[Any, Any, str]:
        """The table without its id column, its ids, and why requests must be refused, if so.

        `reset` is true in `fit`, where None for the ids means positions. The ids are checked afterwards.
        """
        return resolve_ids(table, ids, reset)

    def _warn(self, state: State) -> None:
        """Tell the caller of `fit` about doubtful input. Requests never warn, since a warning may raise."""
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
        if (
            plain
            and not finite
            and X.shape[1] == self.n_features_in_
            and "feature_names_in_" not in vars(self)
        ):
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
        if missing not in ("raise", "ignore"):
            raise ValueError(f"missing must be 'raise' or 'ignore', but is {missing!r}.")
        state = self._unambiguous()
        gone, unknown = state.rows.locate(ids)
        if unknown and missing == "raise":
            raise _unknown_ids(unknown, " Nothing was deleted.")
        return DeletionResult(
            len(gone), unknown, self._change(state, gone, None) if len(gone) else "unchanged"
        )

    def insert(self, X: Any, *, ids: Any = None, sample_weight: Any = None) -> UpdateResult:
        """Add rows, for new ids or known ones, leaving the model that a fit with them at the end would give.

        `ids` is one id for each row, or the name of a column; it defaults to a DataFrame's named index.
        The rows are stored in the model's float type. The request is all or nothing.
        """
        return self._add(X, ids, sample_weight, replace=False)

    def update(self, X: Any, *, ids: Any = None, sample_weight: Any = None) -> UpdateResult:
        """Replace all rows of these ids, in one all-or-nothing request. An unknown id is added.

        The arguments are those of `insert`, and the new rows go to the end.
        """
        return self._add(X, ids, sample_weight, replace=True)

    @_exclusive
    def _add(self, table: Any, ids: Any, sample_weight: Any, replace: bool) -> UpdateResult:
        state = self._unambiguous()
        table, ids, ambiguity = self._resolve_ids(table, ids, reset=False)
        if ambiguity or ids is None:
            raise ValueError(
                f"Cannot tell whose rows these are: {ambiguity or 'they have no ids'}. Pass ids=..."
            )
        if hasattr(ids, "__len__") and len(ids) == 0 and len(table) == 0:
            return UpdateResult(0, 0, "unchanged")
        batch = state.rows.batch(self._matrix(table), ids, sample_weight)
        gone = state.rows.locate(batch.ids)[0] if replace else NO_ROWS
        return UpdateResult(len(batch.X), len(gone), self._change(state, gone, batch))

    def _unambiguous(self) -> State:
        state = self._current()
        if state.ambiguity:
            raise ValueError(f"Cannot tell which rows are meant: {state.ambiguity}. Fit again with ids=...")
        return state

    def _change(self, state: State, gone: np.ndarray, batch: Batch | None) -> _Work:
        rows, size = state.rows, state.params[self._size_parameter]
        left, weighted = rows.n_alive - len(gone), rows.n_weighted - rows.count_weighted(gone)
        if batch is not None:
            left, weighted = left + len(batch.X), weighted + batch.n_weighted
        if left < size or not weighted:
            few = f"{left} rows, fewer than {self._size_parameter}={size}"
            raise ValueError(
                f"That leaves {few if left < size else 'only rows of zero weight'}. "
                f"Nothing was {'deleted' if batch is None else 'changed'}."
            )
        return _shown(state.change(gone, batch, self._train))

    @_exclusive
    def rows(self, ids: Any = None) -> "pd.DataFrame":
        """A copy of the rows with these ids, or of all rows, in the model's order and indexed by id.

        A model with weights gives them in a last column, "sample_weight". An unknown id raises `KeyError`.
        """
        import pandas as pd

        state = self._current() if ids is None else self._unambiguous()
        found, unknown = (None, ()) if ids is None else state.rows.locate(ids)
        if unknown:
            raise _unknown_ids(unknown)
        X, held, weights = state.rows.remaining(found)
        index = pd.Index(held, held.dtype, name=None if state.ambiguity else "id")
        table = pd.DataFrame(X, index, getattr(self, "feature_names_in_", None), copy=False)
        if weights is not None:
            table.insert(X.shape[1], "sample_weight", weights, allow_duplicates=True)
        return table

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
        self._state = State(contents.params, rows, Fit(contents.summary), contents.ambiguity)
        self.n_features_in_ = contents.X.shape[1]
        if contents.feature_names is not None:
            self.feature_names_in_ = contents.feature_names

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in self.__dict__

    def _current(self) -> State:
        state = self.__dict__.get("_state")
        if state is None:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")
        if state.repair is not None:
            state.settle()
        return state

    def _summary(self) -> Summary:
        return self._cached("summary", lambda rows: self._current().fit.summary())

    @_exclusive
    def _cached(self, name: str, compute: Callable[[Rows], Any]) -> Any:
        """A value computed on demand, and kept until the next request."""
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

        def compute(rows: Rows) -> np.ndarray:
            known = self._current().fit.labels()
            return self._label(rows) if known is None else known

        return self._cached("labels", compute).copy()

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
