"""A clustering as a header and arrays."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np

from .._engine._assign import UNLABELLED
from .._engine._points import NO_WEIGHTS
from .._model._ids import as_ids
from .._model._inputs import Check, as_weights, check_integer
from .._model._matrix import check_values
from .._model._naming import IdSource
from .._model._rows import Batch, Rows
from .._model._state import Fit, State, Summary, exclusive
from .._model._stored import Stored, prefixed, unprefixed
from .._storage._file import Arrays
from .._storage._ledger import Records
from ._checks import Spec, check_summary, summary_specs

ROW_ARRAYS = ("X", "ids", "weights")


class StoredClustering(Stored):
    """The parameters, the remaining rows, and the summary of their fit."""

    _size_parameter = "n_clusters"
    _checks: dict[str, Check] = {}  # of the other parameters, but for `random_state` and any arrays

    def _checked_params(self, X: np.ndarray) -> dict[str, Any]:
        """Every constructor argument but `random_state`, checked, as a plain scalar or a new array."""
        checks = {self._size_parameter: check_integer} | self._checks
        return {name: check(name, getattr(self, name)) for name, check in checks.items()}

    def _train(self, rows: Rows, params: dict[str, Any]) -> Fit:
        """Fit to the remaining rows. `params` are frozen, with the resolved seed as "random_state"."""
        raise NotImplementedError

    def _migrated(self, params: dict[str, Any], summary: Summary) -> Summary:
        """The result in a file of version 1 or 2, as today's files have it."""
        return summary

    @exclusive
    def _result(self) -> tuple[dict[str, Any], Arrays]:
        """The snapshot without its rows."""
        state, names = self._current(), getattr(self, "feature_names_in_", None)
        given = {name: value for name, value in state.params.items() if isinstance(value, np.ndarray)}
        header = {
            "estimator": self._format_name,
            "params": {name: value for name, value in state.params.items() if name not in given},
            "feature_names": None if names is None else names.tolist(),
            "ids": state.source._asdict(),
        }
        return header, prefixed("fit.", state.fit.summary()) | prefixed("param.", given)

    @exclusive
    def _snapshot(self) -> tuple[dict[str, Any], Arrays]:
        (header, arrays), (X, ids, weights) = self._result(), self._current().rows.remaining()
        # Weights that are all 1 would only show that a weighted row was once there.
        weighted = {} if weights is None or (weights == 1).all() else {"weights": weights}
        return header, {"X": X, "ids": ids} | weighted | arrays

    @classmethod
    def _from_snapshot(cls, header: dict[str, Any], arrays: Arrays, refit: bool = False) -> Self:
        X = arrays["X"]
        if X.dtype.kind != "f" or X.ndim != 2 or not X.size:
            raise ValueError("its rows are not a table of floats")
        check_values(X)
        if "weights" in arrays:
            Spec(np.float64, (len(X),)).check("weights", arrays["weights"])
        return cls._from_result(header, arrays, X, _rows_of(arrays), refit)

    def _as_records(self) -> tuple[dict[str, Any], Arrays, Records]:
        header, arrays = self._snapshot()
        batch = Batch(arrays["X"], arrays["ids"], arrays.get("weights", NO_WEIGHTS))
        return header, prefixed("param.", unprefixed("param.", arrays)), self._records_of(batch)

    @classmethod
    def _from_records(cls, header: dict[str, Any], arrays: Arrays, records: Records) -> Self:
        weights = records.weights().get("sample_weight")
        rows = {"X": records.X, "ids": records.id_array()} | ({} if weights is None else {"weights": weights})
        return cls._from_snapshot(header, arrays | rows, refit=True)

    def _records_of(self, batch: Batch) -> Records:
        return Records.of(batch.X, batch.ids, {"sample_weight": batch.weights})

    def _batch_of(self, records: Records) -> Batch:
        weights = records.weights().get("sample_weight")
        return self._current().rows.batch(records.X, records.id_array(), weights)

    @classmethod
    def _from_result(
        cls, header: dict[str, Any], arrays: Arrays, like: np.ndarray, rows: Callable[[], Rows], refit: bool
    ) -> Self:
        """A model from an untrusted `_result`, for sound rows that have the shape and type of `like`."""
        if any(name not in ROW_ARRAYS and not name.startswith(("fit.", "param.")) for name in arrays):
            raise ValueError("it holds an unknown array")
        names = header["feature_names"]
        if names is not None and (type(names) is not list or list(map(type, names)) != [str] * like.shape[1]):
            raise ValueError("its column names do not match its rows")
        given = header["params"] | _copies("param.", arrays)
        check_integer(cls._size_parameter, given[cls._size_parameter], 1, min(len(like), UNLABELLED))
        seed = check_integer("random_state", given["random_state"], 0, 2**63 - 1)
        model = cls(**given)
        params = model._checked_params(like) | {"random_state": seed}
        if params.keys() != given.keys():
            raise ValueError(f"its parameters must be {', '.join(sorted(params))}")
        if not refit:
            check_summary(unprefixed("fit.", arrays), summary_specs(cls._format_name, params, like))
        model._adopt(header, arrays, params, rows, like.shape[1])
        if refit:
            model._state.fit = model._train(model._state.rows, params)
        return model

    def _unpickle(self, *parts: Any) -> None:
        header, arrays = parts
        params = header["params"] | _copies("param.", arrays)
        self._adopt(header, arrays, params, _rows_of(arrays), arrays["X"].shape[1])

    def _adopt(
        self, header: dict[str, Any], arrays: Arrays, params: dict, rows: Callable[[], Rows], n_features: int
    ) -> None:
        summary = _copies("fit.", arrays)
        if "ids" in header:
            source = IdSource.stored(**header["ids"])
        elif isinstance(header["ambiguous_ids"], str):
            source, summary = IdSource.stored(not header["ambiguous_ids"]), self._migrated(params, summary)
        else:
            raise ValueError("its ambiguous_ids is not text")
        self._state, self.n_features_in_ = State(params, rows, Fit(summary), source), n_features
        if header["feature_names"] is not None:
            self.feature_names_in_ = np.array(header["feature_names"], dtype=object)


def _copies(prefix: str, arrays: Arrays) -> Arrays:
    """joblib may have mapped a pickle's arrays from its file."""
    return {name: np.array(array) for name, array in unprefixed(prefix, arrays).items()}


def _rows_of(arrays: Arrays) -> Callable[[], Rows]:
    """A model that only predicts never needs its own copy of the rows."""
    X = arrays["X"]
    return partial(Rows, X, as_ids(arrays["ids"], len(X)), as_weights(arrays.get("weights"), len(X)))
