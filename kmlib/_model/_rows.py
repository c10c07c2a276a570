"""The rows that a model holds, and how they come and go."""

from typing import Any, NamedTuple

import numpy as np

from .._engine._limbs import bit_range
from .._engine._numeric._keyed import fill_keys
from .._engine._points import NO_WEIGHTS, Points, aligned_empty, copy_checked
from ._ids import Index, codes_of, requested, storable
from ._inputs import as_ids, as_weights

_NO_RANKS = np.empty(0, np.int64)
_MOST_SLOTS = 2**31 - 1


class Batch(NamedTuple):
    """Checked rows to add. X and the ids have the types of the model's own."""

    X: np.ndarray
    ids: np.ndarray
    weights: np.ndarray  # empty only when the model has none either

    @property
    def n_weighted(self) -> int:
        return int(np.count_nonzero(self.weights)) if len(self.weights) else len(self.X)


def _spare_slots(n_rows: int) -> int:
    return min(n_rows // 8 + 16, _MOST_SLOTS - n_rows)


def _padded(values: np.ndarray, size: int) -> np.ndarray:
    result = np.zeros(size, values.dtype)
    result[: len(values)] = values
    return result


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
    """Points with ids. A deleted row keeps its position and is overwritten; a new row takes the next one."""

    def __init__(
        self, X: np.ndarray, ids: np.ndarray | None, weights: np.ndarray, codes: np.ndarray | None = None
    ) -> None:
        super().__init__(X, weights, _spare_slots(len(X)))
        n_rows, size = len(X), len(self.data.X)
        self.n_alive = n_rows
        self.n_weighted = int(np.count_nonzero(weights)) if len(weights) else n_rows
        self.ids: np.ndarray = np.arange(size, dtype=np.int64) if ids is None else _padded(ids, size)
        self.strings = self.ids.dtype == object
        self._codes = self.ids
        if self.strings:
            self._codes = _padded(codes_of(self.ids[:n_rows]) if codes is None else codes, size)
        self._index = None if ids is None else Index(self._codes, self.data.alive)  # positions need none
        shared = self._index is not None and self._index.add(0, n_rows)
        self.keys = np.zeros(size, np.uint64)
        fill_keys(self._codes, self._ranks(self.members()) if shared else _NO_RANKS, self.keys[:n_rows])

    def _ranks(self, rows: np.ndarray) -> np.ndarray:
        """The rank of each row within its id. `rows` are ascending, and include all rows of their ids."""
        _, groups, sizes = np.unique(self.ids[rows], return_inverse=True, return_counts=True)
        ranks, shared = np.zeros(len(rows), np.int64), np.flatnonzero(sizes[groups] > 1)
        if len(shared):
            X, weights, _, _, n_features = self.data
            shared = shared[weights[rows[shared]].argsort(kind="stable")] if len(weights) else shared
            shared = shared[groups[shared].argsort(kind="stable")]
            ranks[shared] = _ranks_by_value(X[rows[shared], :n_features], groups[shared])
        return ranks

    def remaining(self, rows: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """Copies of the remaining rows (or of these), their ids, and their weights if they have any."""
        X, weights, alive, _, n_features = self.data
        where = alive if rows is None else rows
        return X[where, :n_features], self.ids[where], weights[where] if len(weights) else None

    def locate(self, request: Any) -> tuple[np.ndarray, tuple]:
        """The positions of the rows with these ids (ascending), and the ids that name no row."""
        alive, wanted = self.data.alive, requested(request, self.strings)
        if self._index is None and len(wanted) == 1 and 0 <= wanted[0] < len(alive) and alive[wanted[0]]:
            return np.array(wanted, np.int32), ()
        ids = storable(wanted, self.strings)
        if self._index is None:
            rows = ids[(ids >= 0) & (ids < len(alive))]
            rows = rows[alive[rows]].astype(np.int32)
        else:
            rows = self._index.find(codes_of(ids))
        held = self.ids[rows].tolist()
        if held == wanted:
            rows.sort()
            return rows, ()
        found = set(wanted).intersection(held)
        rows = np.unique(rows[[id_ in found for id_ in held]] if self.strings else rows)
        return rows, () if len(found) == len(wanted) else tuple(id_ for id_ in wanted if id_ not in found)

    def count_weighted(self, rows: np.ndarray) -> int:
        return int(np.count_nonzero(self.data.weights[rows])) if len(self.data.weights) else len(rows)

    def retire(self, rows: np.ndarray) -> None:
        """Mark rows as deleted. Their values stay readable until `erase`, to be taken out of the sums."""
        self.data.alive[rows[0] if len(rows) == 1 else rows] = False
        self.n_alive -= len(rows)
        self.n_weighted -= self.count_weighted(rows)

    def erase(self, rows: np.ndarray) -> None:
        """Overwrite retired rows. Doing so twice is harmless."""
        where = rows[0] if len(rows) == 1 else rows
        self.data.X[where], self.keys[where] = 0, 0
        if len(self.data.weights):
            self.data.weights[where] = 0
        if self._index is not None:
            self._index.remove(rows)
        if self.strings:
            self.ids[where] = ""

    def batch(self, X: np.ndarray, ids: Any, sample_weight: Any) -> Batch:
        """New rows, in the types of these. Where only one side has weights, the other's are 1."""
        ids, real = as_ids(ids, len(X)), self.data.X.dtype
        if ids.dtype != self.ids.dtype:
            ours, theirs = ("strings", "integers") if self.strings else ("integers", "strings")
            raise ValueError(f"This model's ids are {ours}, but the new ones are {theirs}.")
        if X.dtype != real:
            with np.errstate(over="ignore"):
                given, X = X, X.astype(real)
            if np.isinf(X).any() and np.isfinite(given).all():
                raise ValueError(f"X contains a value too large for this model's type, {real}.")
        if sample_weight is None:
            return Batch(X, ids, np.ones(len(X)) if len(self.data.weights) else NO_WEIGHTS)
        return Batch(X, ids, as_weights(sample_weight, len(X), all_zero=True))

    def stage(self, batch: Batch) -> bool:
        """Check a batch's values and copy them to the spare slots. Says whether replay can take them."""
        stop = self.n_slots + len(batch.X)
        if stop > len(self.data.X):
            self._grow(stop + _spare_slots(stop))
        if self._index is None:
            index = Index(self._codes, self.data.alive)
            index.add(0, self.n_slots)
            self._index = index
        smallest, largest = copy_checked(batch.X, self.data.X[self.n_slots :])
        self.largest = max(self.largest, largest)
        if len(batch.weights) and not len(self.data.weights):
            return False
        # Zeros fit wherever any value does.
        bits = bit_range(smallest or self.largest, largest or self.largest, batch.X.itemsize, batch.weights)
        return self.limbs.hold(self.n_alive + len(batch.X), *bits) and not self.is_sparse()

    def _grow(self, size: int) -> None:
        X, weights, alive, _, _ = self.data
        larger = aligned_empty((size, X.shape[1]), X.dtype)
        larger[: self.n_slots] = X[: self.n_slots]
        weights, alive = _padded(weights, size) if len(weights) else weights, _padded(alive, size)
        ids = _padded(self.ids, size)
        codes = _padded(self._codes, size) if self.strings else ids
        index = Index(codes, alive)
        index.add(0, self.n_slots)
        data = self.data._replace(X=larger, weights=weights, alive=alive)
        vars(self).update(data=data, keys=_padded(self.keys, size), ids=ids, _codes=codes, _index=index)

    def append(self, batch: Batch) -> bool:
        """Bring the staged batch to life. Says whether every earlier row keeps its key."""
        assert self._index is not None
        start, stop = self.n_slots, self.n_slots + len(batch.X)
        self.n_slots = stop
        self.ids[start:stop], self.data.alive[start:stop] = batch.ids, True
        if self.strings:
            self._codes[start:stop] = codes_of(batch.ids)
        if len(self.data.weights):
            self.data.weights[start:stop] = batch.weights
        self.n_alive += stop - start
        self.n_weighted += batch.n_weighted
        if not self._index.add(start, stop):
            fill_keys(self._codes[start:stop], _NO_RANKS, self.keys[start:stop])
            return True
        rows = np.sort(self._index.find(np.unique(self._codes[start:stop])))
        keys, n_earlier = np.empty(len(rows), np.uint64), len(rows) - (stop - start)
        fill_keys(self._codes[rows], self._ranks(rows), keys)
        self.keys[start:stop] = keys[n_earlier:]
        return np.array_equal(self.keys[rows[:n_earlier]], keys[:n_earlier])

    def restore(self, gone: np.ndarray, n_added: int, counts: tuple[int, int, int]) -> None:
        """Undo `retire` and `append`, however far they came. `counts` are the slots and rows from before."""
        added = np.arange(counts[0], counts[0] + n_added, dtype=np.int32)
        self.data.alive[gone], self.data.alive[added] = True, False
        self.erase(added)
        self.n_slots, self.n_alive, self.n_weighted = counts

    def is_sparse(self) -> bool:
        """Whether so many slots are dead that a compact copy repays itself."""
        return self.n_slots - self.n_alive > self.n_alive // 4 + 64

    def compacted(self, last_weights: np.ndarray = NO_WEIGHTS) -> "Rows":
        """A fresh copy of the remaining rows. `last_weights` are those of the newest, if they have any."""
        X, ids, weights = self.remaining()
        if weights is None and len(last_weights):
            weights = np.concatenate([np.ones(len(X) - len(last_weights)), last_weights])
        return Rows(X, ids, NO_WEIGHTS if weights is None else weights, self._codes[self.data.alive])
