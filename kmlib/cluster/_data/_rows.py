"""The rows that a model holds, and the ids that name them."""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from .._numeric._keyed import fill_keys
from ._inputs import HIGHEST_ID, LOWEST_ID, is_integer
from ._points import NO_WEIGHTS, Points

_NO_RANKS = np.empty(0, np.int64)


def _string_code(text: Any) -> bytes:
    return hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8).digest()


def _ranks_by_value(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each row's place within its group (ascending), comparing the columns from left to right."""
    bits = np.ascontiguousarray(values).view(f"i{values.itemsize}")
    lowest = np.iinfo(bits.dtype).min
    # Big-endian bytes of these integers sort as the floats do.
    ordered = np.where(bits < 0, ~bits, bits ^ lowest).astype(f">i{values.itemsize}")
    order = ordered.view(f"S{ordered.shape[1] * values.itemsize}")[:, 0].argsort(kind="stable")
    order = order[groups[order].argsort(kind="stable")]
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order)) - groups.searchsorted(groups)
    return ranks


class Rows(Points):
    """Points with ids. A deleted row keeps its position, and is overwritten."""

    def __init__(self, X: np.ndarray, ids: np.ndarray | None, weights: np.ndarray) -> None:
        super().__init__(X, weights)
        self.n_alive = len(X)
        self.n_weighted = int(np.count_nonzero(weights)) if len(weights) else len(X)
        self.ids: np.ndarray = np.arange(len(X)) if ids is None else ids
        self._order = None if ids is None else ids.argsort(kind="stable")
        self._strings = self.ids.dtype == object
        codes = self.ids
        if self._strings:
            codes = np.frombuffer(b"".join(map(_string_code, self.ids.tolist())), "<i8").astype(np.int64)
        self.keys = np.empty(len(X), np.uint64)
        fill_keys(codes, self._ranks(X), self.keys)

    def _ranks(self, X: np.ndarray) -> np.ndarray:
        if self._order is None:
            return _NO_RANKS
        ordered = self.ids[self._order]
        starts = np.concatenate([[True], ordered[1:] != ordered[:-1], [True]])
        shared = ~(starts[:-1] & starts[1:])
        if not shared.any():
            return _NO_RANKS
        rows, weights = self._order[shared], self.data.weights
        by_weight = weights[rows].argsort(kind="stable") if len(weights) else np.arange(len(rows))
        groups = starts[:-1].cumsum()[shared]
        order = by_weight[groups[by_weight].argsort(kind="stable")]
        ranks = np.zeros(len(X), np.int64)
        ranks[rows[order]] = _ranks_by_value(X[rows[order]], groups)
        return ranks

    def remaining(self) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """Copies of the remaining rows, their ids, and their weights if they have any."""
        X, weights, alive, _, n_features = self.data
        return X[alive, :n_features], self.ids[alive], weights[alive] if len(weights) else None

    def locate(self, request: Any) -> tuple[np.ndarray, tuple]:
        """The positions of the rows with these ids, and the ids that name no row."""
        alive = self.data.alive
        single = isinstance(request, (int, np.integer, str, bytes)) or not isinstance(request, Iterable)
        wanted = self._checked([request] if single else request)
        if self._order is None and len(wanted) == 1 and 0 <= wanted[0] < len(alive) and alive[wanted[0]]:
            return np.array(wanted, np.int32), ()
        storable = wanted if self._strings else [id_ for id_ in wanted if LOWEST_ID <= id_ <= HIGHEST_ID]
        ids = np.array(storable, self.ids.dtype)
        rows = ids[(ids >= 0) & (ids < len(alive))] if self._order is None else self._order[self._places(ids)]
        rows = rows[alive[rows]].astype(np.int32)
        rows.sort()
        found = set(self.ids[rows].tolist())
        return rows, () if len(found) == len(wanted) else tuple(id_ for id_ in wanted if id_ not in found)

    def _checked(self, request: Any) -> list:
        """The distinct ids of a request, as plain `int` or `str`."""
        if isinstance(request, np.ndarray) and request.dtype.kind in "iuUO" and request.ndim < 2:
            request = request.reshape(-1).tolist()
        elif getattr(request, "ndim", 1) != 1:
            raise ValueError("delete takes one id or a flat collection of ids, not a table.")
        kind: type = str if self._strings else int
        ids = [id_ if type(id_) is kind else self._converted(id_) for id_ in request]
        return ids if len(ids) == 1 else list(dict.fromkeys(ids))

    def _converted(self, id_: Any) -> int | str:
        if not isinstance(id_, (np.integer, str)) and not is_integer(id_):
            raise ValueError(f"An id is an integer or a string, but got the {type(id_).__name__} {id_!r}.")
        if isinstance(id_, str) != self._strings:
            raise KeyError(
                f"{id_!r} is no id of this model, whose ids are {'strings' if self._strings else 'integers'}."
            )
        return str.__str__(id_) if isinstance(id_, str) else int(id_)

    def _places(self, ids: np.ndarray) -> Any:
        """Where these distinct ids lie in sorted order: a slice for one, else an array."""
        starts = self.ids.searchsorted(ids, "left", self._order)
        stops = self.ids.searchsorted(ids, "right", self._order)
        if len(ids) == 1:
            return slice(starts.item(), stops.item())
        counts = stops - starts
        return np.repeat(stops - counts.cumsum(), counts) + np.arange(counts.sum())

    def count_weighted(self, rows: np.ndarray) -> int:
        return int(np.count_nonzero(self.data.weights[rows])) if len(self.data.weights) else len(rows)

    def retire(self, rows: np.ndarray) -> None:
        """Mark rows as deleted. Their values stay readable until `erase`, to be taken out of the sums."""
        self.data.alive[rows[0] if len(rows) == 1 else rows] = False
        self.n_alive -= len(rows)
        self.n_weighted -= self.count_weighted(rows)

    def erase(self, rows: np.ndarray) -> None:
        where = rows[0] if len(rows) == 1 else rows
        self.data.X[where], self.keys[where] = 0, 0
        if len(self.data.weights):
            self.data.weights[where] = 0
        if self._order is not None:
            self._overwrite_ids(self.ids[rows], self._order)

    def _overwrite_ids(self, ids: np.ndarray, order: np.ndarray) -> None:
        """A deleted id takes the value of the one before it in sorted order, so searches still work."""
        places = self._places(np.unique(ids) if len(ids) > 1 else ids)
        lowest = "" if self._strings else LOWEST_ID
        if isinstance(places, slice):
            before = order[places.start - 1 : places.start]
            self.ids[order[places]] = self.ids[before] if places.start else lowest
            return
        starts = np.concatenate([[True], places[1:] != places[:-1] + 1])
        before = np.maximum.accumulate(np.where(starts, places - 1, -1))
        fill = self.ids[order[before]]
        fill[before < 0] = lowest
        self.ids[order[places]] = fill

    def without(self, rows: np.ndarray) -> "Rows":
        """A fresh copy that lacks `rows`, however far their deletion from this one has come."""
        self.data.alive[rows] = False
        X, ids, weights = self.remaining()
        return Rows(X, ids, NO_WEIGHTS if weights is None else weights)
