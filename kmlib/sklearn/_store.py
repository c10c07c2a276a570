"""The raw rows that a pipeline holds, with room to change a few of them in place."""

from typing import Any

import numpy as np

from ._table import Table

NO_ROWS = np.empty(0, np.int64)


class Store:
    """A table of which only the `alive` rows count. Only one of plain numbers is changed in place."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.size = self.n_alive = len(table.ids)  # positions from `size` on are spare
        self.alive = np.ones(self.size, np.bool_)
        self._index: tuple[dict[Any, int], dict[int, int]] | None = None

    def members(self, gone: np.ndarray = NO_ROWS, staged: np.ndarray = NO_ROWS) -> np.ndarray:
        """The positions of the rows, as they will be after a change."""
        alive = self.alive.copy()
        alive[gone], alive[staged] = False, True
        return np.flatnonzero(alive)

    def remaining(self, gone: np.ndarray = NO_ROWS) -> Table:
        return self.table.take(self.members(gone))

    def find(self, ids: list) -> tuple[np.ndarray, list, list]:
        """The ascending positions of these distinct ids' rows, the ids that have rows, and the others."""
        last, earlier = self._index or self._indexed()
        rows: list[int] = []
        known: list = []
        unknown: list = []
        for id_ in ids:
            row = last.get(id_)
            (unknown if row is None else known).append(id_)
            while row is not None:
                rows.append(row)
                row = earlier.get(row)
        return np.array(sorted(rows), np.int64), known, unknown

    def _indexed(self) -> tuple[dict[Any, int], dict[int, int]]:
        """Each id's last row, and for each row the one before it that has the same id."""
        rows = self.members()
        pairs = self.table.ids[rows].tolist(), rows.tolist()
        index: tuple[dict, dict] = dict(zip(*pairs, strict=True)), {}
        if len(index[0]) < len(rows):
            index[0].clear()
            _enter(index, *pairs)
        self._index = index
        return index

    def stage(self, new: Table) -> np.ndarray:
        """Write new rows into spare positions, where they do not count until `commit`."""
        stop = self.size + len(new.ids)
        if stop > len(self.alive):
            self._grow(stop + stop // 8 + 16)
        table, spare = self.table, slice(self.size, stop)
        table.values[spare], table.ids[spare] = new.values, new.ids
        for name, weights in table.extras.items():
            weights[spare] = new.extras.get(name, 1.0)
        return np.arange(self.size, stop)

    def unstage(self) -> None:
        if self.size < len(self.alive):
            self._wipe(slice(self.size, None))

    def _grow(self, capacity: int) -> None:
        def longer(array: np.ndarray) -> np.ndarray:
            result = np.zeros((capacity, *array.shape[1:]), array.dtype)
            result[: len(array)] = array
            return result

        old = self.table
        extras = {name: longer(extra) for name, extra in old.extras.items()}
        table = old._replace(values=longer(old.values), ids=longer(old.ids), extras=extras)
        vars(self).update(table=table, alive=longer(self.alive))

    def commit(self, gone: np.ndarray, staged: np.ndarray) -> None:
        """One assignment makes the change, so an interrupt leaves `remaining` as before or as after."""
        where = int(gone[0]) if len(gone) == 1 else gone  # a plain index is several times faster
        if len(staged):
            self.alive[np.concatenate([gone, staged])] = np.arange(-len(gone), len(staged)) >= 0
        else:
            self.alive[where] = False
        if self._index is not None:
            for row in gone.tolist():
                self._index[0].pop(self.table.ids[row], None)
                self._index[1].pop(row, None)
            if len(staged):
                _enter(self._index, self.table.ids[staged].tolist(), staged.tolist())
        self._wipe(where)
        self.size += len(staged)
        self.n_alive += len(staged) - len(gone)
        if self.size > 2 * self.n_alive:
            vars(self).update(vars(Store(self.remaining())))

    def _wipe(self, where: Any) -> None:
        self.table.values[where] = self.table.ids[where] = 0
        for weights in self.table.extras.values():
            weights[where] = 0


def _enter(index: tuple[dict[Any, int], dict[int, int]], ids: list, rows: list[int]) -> None:
    last, earlier = index
    for id_, row in zip(ids, rows, strict=True):
        if id_ in last:
            earlier[row] = last[id_]
        last[id_] = row
