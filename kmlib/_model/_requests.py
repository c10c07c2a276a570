"""What can be asked of a fitted model: to delete, insert, update and show a person's rows."""

from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from .._engine._run import NO_ROWS
from ._ids import unknown_ids
from ._inputs import resolve_ids, shown
from ._matrix import as_matrix
from ._rows import Batch, Rows
from ._state import Fit, State, Stateful, exclusive

if TYPE_CHECKING:
    import pandas as pd

_Work = Literal["unchanged", "updated", "refit"]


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


class Requests(Stateful):
    """Checks each request in full, and only then hands it to the state."""

    _size_parameter = "n_clusters"

    def _train(self, rows: Rows, params: dict[str, Any]) -> Fit:
        """Fit to the remaining rows. `params` are frozen, with the resolved seed as "random_state"."""
        raise NotImplementedError

    def _resolve_ids(self, table: Any, ids: Any, reset: bool) -> tuple[Any, Any, str]:
        """The table without its id column, its ids, and why requests must be refused, if so.

        `reset` is true in `fit`, where None for the ids means positions. The ids are checked afterwards.
        """
        return resolve_ids(table, ids, reset)

    def _matrix(self, X: Any, *, reset: bool = False, finite: bool = False) -> np.ndarray:
        """X as float32 or float64. `Points` checks the values as it copies them; else pass `finite`."""
        return as_matrix(self, X, reset, finite)

    @exclusive
    def delete(self, ids: Any, missing: Literal["raise", "ignore"] = "raise") -> DeletionResult:
        """Forget every row with one of these ids, leaving the model that a fit without them would give.

        The request is all or nothing. An unknown id raises `KeyError`, unless `missing="ignore"`.
        """
        if missing not in ("raise", "ignore"):
            raise ValueError(f"missing must be 'raise' or 'ignore', but is {shown(missing)}.")
        state = self._changeable()
        gone, unknown = state.rows.locate(ids)
        if unknown and missing == "raise":
            raise unknown_ids(unknown, " Nothing was deleted.")
        outcome = self._change(state, gone, None) if len(gone) else "unchanged"
        return DeletionResult(len(gone), unknown, outcome)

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

    @exclusive
    def _add(self, table: Any, ids: Any, sample_weight: Any, replace: bool) -> UpdateResult:
        state = self._changeable()
        table, ids, ambiguity = self._resolve_ids(table, ids, reset=False)
        if ambiguity or ids is None:
            raise ValueError(f"Cannot tell whose rows these are: {ambiguity or 'no ids'}. Pass ids=...")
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

    def _changeable(self) -> State:
        state = self._unambiguous()
        if state.keeper is not None and state.keeper != id(self):
            raise ValueError(
                "This model is the last step of a Pipeline, which must forget as a whole. "
                "Make the request to the pipeline. Nothing was changed."
            )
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
        outcome = state.change(gone, batch, self._train)
        return "refit" if outcome == "reseeded" else outcome

    @exclusive
    def rows(self, ids: Any = None) -> "pd.DataFrame":
        """A copy of the rows with these ids, or of all rows, in the model's order and indexed by id.

        A model with weights gives them in a last column, "sample_weight". An unknown id raises `KeyError`.
        """
        import pandas as pd

        state = self._current() if ids is None else self._unambiguous()
        found, unknown = (None, ()) if ids is None else state.rows.locate(ids)
        if unknown:
            raise unknown_ids(unknown)
        X, held, weights = state.rows.remaining(found)
        index = pd.Index(held, held.dtype, name=None if state.ambiguity else "id")
        table = pd.DataFrame(X, index, getattr(self, "feature_names_in_", None), copy=False)
        if weights is not None:
            table.insert(X.shape[1], "sample_weight", weights, allow_duplicates=True)
        return table
