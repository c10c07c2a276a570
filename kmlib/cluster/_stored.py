"""Saving and pickling: what a model hands to its file, and takes back from it."""

import importlib
import os
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from .._engine._assign import UNLABELLED
from .._model._inputs import as_ids, as_weights, check_integer
from .._storage import _file
from .._storage._file import Arrays
from .._storage._save import save
from .._storage._visits import portable_visits, resume_visits
from ._checks import Spec, check_summary, summary_specs

_KINDS: dict[str, type["Stored"]] = {}
_ROW_ARRAYS = ("X", "ids", "weights")


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {prefix + name: array for name, array in arrays.items()}


def unprefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def restore(header: dict[str, Any], arrays: Arrays) -> Any:
    """The model that an untrusted snapshot describes, be it a whole file's or nested in another's."""
    name = header["estimator"]
    if name.startswith("sklearn."):
        importlib.import_module("kmlib.sklearn")
    if name not in _KINDS:
        raise ValueError("it names no estimator that this kmlib has")
    return _KINDS[name]._from_snapshot(header, arrays)


class Contents(NamedTuple):
    """All that is stored of a clustering. It depends on the remaining rows alone."""

    params: dict[str, Any]
    X: np.ndarray
    ids: np.ndarray
    weights: np.ndarray | None
    summary: Arrays
    feature_names: np.ndarray | None
    ambiguity: str


class Stored:
    """A model that can be saved and pickled. Its fitted state is the attribute `_state`.

    A subclass that sets `_format_name` can be loaded under that name, which its header gives as "estimator".
    The ids of its rows go in an array named "ids", or "PREFIX.ids" if a nested model holds them.
    """

    _format_name: ClassVar[str]
    _format_version: ClassVar[int] = 1

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "_format_name" in vars(cls):
            _KINDS[cls._format_name] = cls

    @classmethod
    def _from_snapshot(cls, header: dict[str, Any], arrays: Arrays) -> Self:
        """A new model from a snapshot that may be hostile, so everything is checked."""
        raise NotImplementedError

    def _snapshot(self) -> tuple[dict[str, Any], Arrays]:
        """A description that depends on the remaining rows alone: plain values, and named arrays."""
        raise NotImplementedError

    def _restore(self, header: dict[str, Any], arrays: Arrays) -> None:
        raise NotImplementedError

    def save(self, path: str | os.PathLike, *, force: bool = False) -> None:
        """Write the model and its remaining rows to one file, atomically. `kmlib.load` reads it.

        If another writer has changed the file since this model loaded or saved it, and writing would bring
        back an id that the file no longer holds, this raises `FileExistsError`, unless `force=True`.
        To change a file that others use, see `kmlib.edit`.
        """
        save(self, path, force)

    def __getstate__(self) -> dict[str, Any]:
        fields = {name: value for name, value in self.__dict__.copy().items() if name != "_state"}
        if "_state" in self.__dict__:
            header, arrays = self._snapshot()
            fields["_snapshot"] = (self._format_version, header, arrays)
            if visits := portable_visits(self):  # a copy can go stale just as well
                fields["_visits"] = visits
        return fields

    def __setstate__(self, fields: dict[str, Any]) -> None:
        self.__dict__.update(
            {k: v for k, v in fields.items() if k not in ("_snapshot", "_visits", "_history")}
        )
        if "_snapshot" in fields:
            version, header, arrays = fields["_snapshot"]
            _file.check_version(version, "This pickle")
            self._restore(header, arrays)
            resume_visits(self, fields)


class StoredClustering(Stored):
    """The header and arrays of a clustering's `Contents`."""

    _size_parameter: str

    @classmethod
    def _from_snapshot(cls, header: dict[str, Any], arrays: Arrays) -> Self:
        X = arrays["X"]
        if X.dtype.kind != "f" or X.ndim != 2 or not X.size:
            raise ValueError("its rows are not a table of floats")
        if "weights" in arrays:
            Spec(np.float64, (len(X),)).check("weights", arrays["weights"])
        contents = _contents_of(header, arrays)
        params, _, _, _, summary, names, ambiguity = contents
        if any(name not in _ROW_ARRAYS and not name.startswith(("fit.", "param.")) for name in arrays):
            raise ValueError("it holds an unknown array")
        if names is not None and (names.shape != X.shape[1:] or set(map(type, names)) != {str}):
            raise ValueError("its column names do not match its rows")
        if not isinstance(ambiguity, str):
            raise ValueError("its ambiguous_ids is not text")
        model, params = cls._params_from_file(params, X)
        contents = contents._replace(params=params)
        check_summary(summary, model._summary_specs(contents))
        model._adopt(contents)  # which checks the rows' values as it copies them
        return model

    @classmethod
    def _params_from_file(cls, params: dict[str, Any], X: np.ndarray) -> tuple[Self, dict[str, Any]]:
        """An unfitted model with these parameters, and the parameters as `fit` would freeze them."""
        check_integer(cls._size_parameter, params[cls._size_parameter], 1, min(len(X), UNLABELLED))
        seed = check_integer("random_state", params["random_state"], 0, 2**63 - 1)
        model = cls(**params)
        checked = model._checked_params(X) | {"random_state": seed}
        if checked.keys() != params.keys():
            raise ValueError(f"its parameters must be {', '.join(sorted(checked))}")
        return model, checked

    def _summary_specs(self, contents: Contents) -> dict[str, Spec]:
        """What each array of the result must be like."""
        return summary_specs(self._format_name, contents.params, contents.X)

    def _checked_params(self, X: np.ndarray) -> dict[str, Any]:
        raise NotImplementedError

    def _contents(self) -> Contents:
        raise NotImplementedError

    def _adopt(self, contents: Contents) -> None:
        raise NotImplementedError

    def _snapshot(self) -> tuple[dict[str, Any], Arrays]:
        params, X, ids, weights, summary, names, ambiguity = self._contents()
        arrays = {"X": X, "ids": ids} | ({} if weights is None else {"weights": weights})
        arrays |= {f"fit.{name}": array for name, array in summary.items()}
        arrays |= {f"param.{name}": v for name, v in params.items() if isinstance(v, np.ndarray)}
        header = {
            "estimator": self._format_name,
            "params": {name: v for name, v in params.items() if not isinstance(v, np.ndarray)},
            "feature_names": None if names is None else names.tolist(),
            "ambiguous_ids": ambiguity,
        }
        return header, arrays

    def _restore(self, header: dict[str, Any], arrays: Arrays) -> None:
        self._adopt(_contents_of(header, arrays))


def _contents_of(header: dict[str, Any], arrays: Arrays) -> Contents:
    def copies(prefix: str) -> Arrays:  # a view would keep the whole file in memory, rows and all
        return {name: np.array(array) for name, array in unprefixed(prefix, arrays).items()}

    X, names = arrays["X"], header["feature_names"]
    weights = as_weights(arrays["weights"], len(X)) if "weights" in arrays else None
    names = None if names is None else np.array(names, dtype=object)
    params, ids = header["params"] | copies("param."), as_ids(arrays["ids"], len(X))
    return Contents(params, X, ids, weights, copies("fit."), names, header["ambiguous_ids"])
