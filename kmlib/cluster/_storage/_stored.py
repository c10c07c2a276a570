"""Saving and pickling: what a model hands to its file, and takes back from it."""

import importlib
import os
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from .._data._inputs import as_ids, as_weights
from . import _file

Arrays = dict[str, np.ndarray]
_KINDS: dict[str, type["Stored"]] = {}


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
        """A new model from a snapshot that may be hostile, so everything is checked. Nothing is fitted."""
        raise NotImplementedError

    def _snapshot(self) -> tuple[dict[str, Any], Arrays]:
        """A description that depends on the remaining rows alone: plain values, and named arrays."""
        raise NotImplementedError

    def _restore(self, header: dict[str, Any], arrays: Arrays) -> None:
        raise NotImplementedError

    def save(self, path: str | os.PathLike) -> None:
        """Write the model and its remaining rows to one file, atomically. `kmlib.load` reads it."""
        _file.write(path, *self._snapshot(), self._format_version)

    def __getstate__(self) -> dict[str, Any]:
        fields = {name: value for name, value in self.__dict__.items() if name != "_state"}
        if "_state" in self.__dict__:
            fields["_snapshot"] = (self._format_version, *self._snapshot())
        return fields

    def __setstate__(self, fields: dict[str, Any]) -> None:
        self.__dict__.update({name: value for name, value in fields.items() if name != "_snapshot"})
        if "_snapshot" in fields:
            version, header, arrays = fields["_snapshot"]
            _file.check_version(version, "This pickle")
            self._restore(header, arrays)


class StoredClustering(Stored):
    """The header and arrays of a clustering's `Contents`."""

    _size_parameter: str

    @classmethod
    def _from_snapshot(cls, header: dict[str, Any], arrays: Arrays) -> Self:
        starts = {name: array.copy() for name, array in unprefixed("param.", arrays).items()}
        model = cls(**header["params"], **starts)
        X, centres = arrays["X"], arrays["fit.centres"]
        if X.dtype.kind != "f" or centres.shape != (getattr(model, model._size_parameter), X.shape[1]):
            raise ValueError("its centres do not match its rows")
        model._restore(header, arrays)
        return model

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
        def group(prefix: str) -> Arrays:
            return {k.removeprefix(prefix): np.array(v) for k, v in arrays.items() if k.startswith(prefix)}

        X, names = arrays["X"], header["feature_names"]
        weights = as_weights(arrays["weights"], len(X)) if "weights" in arrays else None
        names = None if names is None else np.array(names, dtype=object)
        params, ids = header["params"] | group("param."), as_ids(arrays["ids"], len(X))
        self._adopt(Contents(params, X, ids, weights, group("fit."), names, header["ambiguous_ids"]))
