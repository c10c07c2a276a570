"""What the five estimators share: fitting with ids, verification, saving and the fitted attributes."""

import warnings
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import ConvergenceWarning

from .._engine._assign import UNLABELLED
from .._engine._points import NO_WEIGHTS
from .._model._display import Discreet
from .._model._inputs import as_ids, as_weights, check_integer, looks_like_ids, resolve_seed
from .._model._requests import DeletionResult as DeletionResult  # released pickles name it here
from .._model._requests import Requests
from .._model._rows import Rows
from .._model._state import Fit, State, Summary, exclusive
from ._stored import Contents, StoredClustering


class Deletable(Discreet, Requests, StoredClustering, ClusterMixin, BaseEstimator):
    """A clustering that can forget rows.

    A subclass provides `_checked_params`, `_train`, `_label` (for `labels_`), `predict` and `score`, and
    names its cluster-count parameter in `_size_parameter`. Its fitted attributes are properties that read
    `_summary()`; what is costly goes through `_cached`, and what reads the state twice is `exclusive`.
    """

    random_state: Any

    def _checked_params(self, X: np.ndarray) -> dict[str, Any]:
        """Every constructor argument but `random_state`, checked, as a plain scalar or a new array."""
        raise NotImplementedError

    def _label(self, rows: Rows) -> np.ndarray:
        """The labels of the remaining rows."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None, *, ids: Any = None, sample_weight: Any = None) -> Self:
        """Fit to a copy of X, shape (n_rows, n_features).

        `ids` name the rows for requests: all integers or all strings, and one id may name several rows.
        Pass one for each row, or the name of a column, which is then not clustered. They default to a
        DataFrame's index, otherwise to positions. `y` is ignored.
        """
        # A draft is fitted, so that other threads, or a failure, find the previous model whole.
        draft: Any = object.__new__(type(self))
        vars(draft).update(vars(self))
        draft._fit(X, y, ids, sample_weight, warn=True)
        with self._state.lock if "_state" in vars(self) else nullcontext():
            self.__dict__ = vars(draft)
        return self

    def _fit(self, table: Any, y: Any, ids: Any, sample_weight: Any, warn: bool) -> None:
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
        self._state = State(params, rows, self._train(rows, params), ambiguity)
        if warn:
            self._warn(self._state)

    def _warn(self, state: State) -> None:
        """Tell the caller of `fit` about doubtful input. Requests never warn, since a warning may raise."""
        size, n_distinct = state.params[self._size_parameter], state.fit.n_distinct
        if n_distinct is not None and n_distinct < size:
            message = (
                f"X has only {n_distinct} distinct rows with a positive weight, fewer than "
                f"{self._size_parameter}={size}; some clusters will be empty."
            )
        elif (n_used := self._n_used(state)) < size:
            message = (
                f"Only {n_used} of the {size} clusters hold rows with a positive weight. "
                f"Start from other centres, or lower {self._size_parameter}."
            )
        else:
            return
        warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def _n_used(self, state: State) -> int:
        """How many clusters are not empty."""
        labels, weights = self._labels(), state.rows.data.weights
        labels = labels[weights[state.rows.data.alive] > 0] if len(weights) else labels
        size = state.params[self._size_parameter]
        sample = labels[:: 1 + len(labels) // (200 * size)]  # which usually meets every cluster
        if np.bincount(sample, minlength=size).all():
            return size
        return int(np.count_nonzero(np.bincount(labels)))

    def fit_predict(self, X: Any, y: Any = None, *, ids: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit, and return `labels_`."""
        return self.fit(X, y, ids=ids, sample_weight=sample_weight).labels_

    @exclusive
    def verify(self) -> bool:
        """Refit on the remaining rows, and say whether that gives this model, bit for bit."""
        state = self._current()
        X, ids, weights = state.rows.remaining()
        fresh = type(self)(**state.params)
        fresh._fit(X, None, ids, weights, warn=False)
        ours, theirs = (model._summary() | {"labels": model._labels()} for model in (self, fresh))
        same = all(ours[name].tobytes() == array.tobytes() for name, array in theirs.items())
        if not same:
            self._explain_mismatch(ours, theirs)
        return same

    def _explain_mismatch(self, ours: Summary, fresh: Summary) -> None:
        """Warn if the difference that `verify` found has a harmless cause."""

    @exclusive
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

    def _summary(self) -> Summary:
        return self._cached("summary", lambda rows: self._current().fit.summary())

    @exclusive
    def _cached(self, name: str, compute: Callable[[Rows], Any]) -> Any:
        """A value computed on demand, and kept until the next request."""
        state = self._current()
        if name not in state.cache:
            state.cache[name] = compute(state.rows)
        return state.cache[name]

    @property
    @exclusive
    def cluster_centers_(self) -> np.ndarray:
        """The centres, shape (n_clusters, n_features)."""
        return self._current().fit.centres()

    def _labels(self) -> np.ndarray:
        def compute(rows: Rows) -> np.ndarray:
            known = self._current().fit.labels()
            return self._label(rows) if known is None else known

        return self._cached("labels", compute)

    @property
    def labels_(self) -> np.ndarray:
        """The cluster of each remaining row, in the order of `ids_`."""
        return self._labels().copy()

    @property
    @exclusive
    def ids_(self) -> np.ndarray:
        """The id of each remaining row, in the order in which the rows came."""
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
