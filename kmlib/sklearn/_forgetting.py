"""What can be asked of a pipeline that holds its rows."""

import warnings
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from .._model._ids import requested, unknown_ids
from .._model._inputs import shown
from .._model._requests import DeletionResult, UpdateResult
from .._model._state import exclusive
from ..cluster._base import Deletable
from ._arguments import HOW_TO_GIVE_IDS, by_step, ids_for_request, split_params
from ._chain import Chain, Request
from ._holding import Holding
from ._mirrors import Mirror, leaves
from ._recipe import has_code, is_active
from ._stable_chain import StableChain, chain_for, has_stable_steps
from ._store import NO_ROWS
from ._table import as_rows, read_table


def _same(ours: Any, theirs: Any) -> bool:
    """Whether two results are equal, bit for bit."""
    if sparse.issparse(ours):
        ours, theirs = ((m.indptr, m.indices, m.data) for m in map(sparse.csr_matrix, (ours, theirs)))
        return all(map(_same, ours, theirs))
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    if ours.dtype == object:
        return pd.Series(ours.ravel()).equals(pd.Series(theirs.ravel()))
    return ours.shape == theirs.shape and ours.tobytes() == theirs.tobytes()


def _output(steps: list, X: Any) -> Any:
    for step in steps:
        X = step.transform(X) if is_active(step) and hasattr(step, "transform") else X
    return X


class Forgetting:
    """Checks each request in full, and only then hands it to the `Holding`."""

    steps: list
    _state: Holding

    def _current(self) -> Holding:
        state = vars(self).get("_state")
        if state is None:
            raise NotFittedError(
                "This Pipeline holds no rows. Fit it as a whole; unless it ends in a clusterer, pass ids=..."
            )
        if state.repair is not None:
            state.settle()
        return state

    def _has_fitted_steps(self) -> bool:
        """False once a step has been replaced. One that was fitted from outside is taken back."""
        state = self._current()
        if not state.is_mirrored_by(self.steps):
            return False
        if not all(map(Mirror.is_true, state.mirrors)):
            self._take_back(state)
        return True

    def _take_back(self, state: Holding) -> None:
        """Whoever fitted a step keeps that object, and the pipeline shows its own fit in a new one."""
        chain, steps = state.chain, list(self.steps)
        sample = chain.input(chain.store.table.take(chain.store.members()[:100]))
        changed = {id(mirror.shown) for mirror in state.mirrors if not mirror.is_true()}
        places = [i for i, (_, step) in enumerate(steps) if changed & set(map(id, leaves([step])))]
        try:  # a second fit to the same rows is common, and deserves no warning
            outputs = [_output(some, sample.copy()) for some in ([s for _, s in steps], chain.steps)]
            harmless = np.allclose(*(o.toarray() if sparse.issparse(o) else o for o in outputs))
        except Exception:
            harmless = False
        for i in places:
            steps[i] = (steps[i][0], clone(steps[i][1], safe=False))
        state.mirror(steps)
        self.steps = steps
        if not harmless:
            warnings.warn(
                f"The steps {[steps[i][0] for i in places]} were fitted apart from this Pipeline, which goes "
                "on with its own fit of them. To change it, fit the whole pipeline again.",
                stacklevel=5,
            )

    def _chain(self, named: bool = False) -> Chain:
        """The fitted steps, for a caller who holds the lock. `named` demands that the rows have ids."""
        if not self._has_fitted_steps():
            raise NotFittedError("A step of this Pipeline has been replaced since its fit; fit it again.")
        chain = self._state.chain
        if named and not chain.recipe.has_ids:
            raise ValueError(
                f"Cannot tell which rows are meant: the pipeline was fitted without ids. {HOW_TO_GIVE_IDS}"
            )
        return chain

    def _find(self, chain: Chain, ids: Any) -> tuple[np.ndarray, list, list]:
        return chain.store.find(requested(ids, chain.store.table.ids.dtype == object))

    @exclusive
    def delete(self, ids: Any, missing: Literal["raise", "ignore"] = "raise") -> DeletionResult:
        """Forget every row with one of these ids, leaving the pipeline that a fit without them would give.

        The request is all or nothing. An unknown id raises `KeyError`, unless `missing="ignore"`.
        """
        if missing not in ("raise", "ignore"):
            raise ValueError(f"missing must be 'raise' or 'ignore', but is {shown(missing)}.")
        chain = self._chain(named=True)
        gone, known, unknown = self._find(chain, ids)
        if unknown and missing == "raise":
            raise unknown_ids(tuple(unknown), " Nothing was deleted.")
        if len(gone) == chain.store.n_alive:
            raise ValueError("That leaves no rows. Nothing was deleted.")
        outcome: Any = self._state.change(Request(gone, known)) if known else "unchanged"
        return DeletionResult(len(gone), tuple(unknown), outcome)

    def insert(self, X: Any, y: Any = None, *, ids: Any = None, **params: Any) -> UpdateResult:
        """Add rows, for new ids or known ones, leaving the pipeline that a fit with them last would give.

        Columns are matched by name. `ids` default to the column or index that `fit` took them from.
        `params` are those of `fit` that have a value for each row. The request is all or nothing.
        """
        return self._add(X, y, ids, params, replace=False)

    def update(self, X: Any, y: Any = None, *, ids: Any = None, **params: Any) -> UpdateResult:
        """Replace all rows of these ids, in one all-or-nothing request. An unknown id is added.

        The arguments are those of `insert`, and the new rows go to the end.
        """
        return self._add(X, y, ids, params, replace=True)

    @exclusive
    def _add(self, X: Any, y: Any, ids: Any, params: dict[str, Any], replace: bool) -> UpdateResult:
        chain = self._chain(named=True)
        held, X = chain.store.table, as_rows(X, empty=True)
        if not X.shape[0] and not np.size(() if isinstance(ids, str) or ids is None else ids):
            return UpdateResult(0, 0, "unchanged")
        X, ids = ids_for_request(X, ids, chain.recipe.id_column)
        if ids.dtype != held.ids.dtype:
            raise ValueError(f"This pipeline's ids are {'strings' if ids.dtype != object else 'integers'}.")
        extras: dict[str, np.ndarray] = {}
        if params or y is not None:
            targets = {"y": y} if has_code(chain.recipe.steps) else {}
            extras, constants = split_params(by_step(self, params) | targets, len(ids))
            if constants:
                raise ValueError(f"{min(constants)} must hold one value for each new row.")
        numeric = has_stable_steps(chain.recipe)
        new = read_table(X, ids, extras, like=held, keep_dtypes=bool(held.dtypes), numeric=numeric)
        gone, known, _ = self._find(chain, ids) if replace else (NO_ROWS, [], [])
        return UpdateResult(len(ids), len(gone), self._state.change(Request(gone, known, new)))

    @exclusive
    def rows(self, ids: Any = None) -> pd.DataFrame:
        """A copy of the raw rows with these ids, or of all rows, in the pipeline's order and indexed by id.

        Any weights or targets follow as further columns. An unknown id raises `KeyError`.
        """
        chain = self._chain(named=ids is not None)
        found, _, unknown = (chain.store.members(), [], []) if ids is None else self._find(chain, ids)
        if unknown:
            raise unknown_ids(tuple(unknown))
        table = chain.store.table.take(found)
        frame = chain.shaped(table).frame()
        name = chain.recipe.id_column
        frame.index = pd.Index(table.ids, name="id" if name is None and chain.recipe.has_ids else name)
        for key, extra in table.extras.items():
            column = extra if extra.ndim == 1 else list(extra)
            frame.insert(frame.shape[1], key, column, allow_duplicates=True)
        return frame

    @exclusive
    def verify(self) -> bool:
        """Fit every step anew to the raw rows, and say whether that gives this pipeline, bit for bit."""
        chain = self._chain()
        fresh = chain_for(chain.recipe, chain.store.remaining())
        table, ours = fresh.store.table, isinstance(chain.last, Deletable)
        with warnings.catch_warnings(action="ignore"):
            X = fresh.fit_transformers()
            if not ours:
                fresh.fit_last(X)
            elif not (
                np.array_equal(chain.last.ids_, table.ids) and chain.holds(X, np.arange(len(table.ids)))
            ):
                return False
            del X
            if isinstance(fresh, StableChain):  # every row was compared above, and one shows the scaler
                table = table.take(np.arange(1))
            pair = (some.transformers if ours else some.steps for some in (chain, fresh))
            outputs = [_output(steps, chain.input(table)) for steps in pair]
        return _same(*outputs) and (chain.last.verify() if ours else _same(chain.labels, fresh.labels))

    @property
    @exclusive
    def ids_(self) -> np.ndarray:
        """The id of each row that the pipeline holds, in the order in which the rows came."""
        store = self._chain().store
        return store.table.ids[store.alive]

    @property
    @exclusive
    def labels_(self) -> np.ndarray:
        """The cluster of each row that the pipeline holds, in the order of `ids_`."""
        chain = self._chain()
        return chain.last.labels_ if chain.labels is None else chain.labels.copy()

    @property
    def id_column_(self) -> Any:
        """The name of the column or index that gave the ids, or None."""
        return self._current().chain.recipe.id_column
