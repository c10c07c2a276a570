"""What the four k-means estimators share: prediction and loss from their centres, and a replayable fit."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .._engine._loss import loss
from .._engine._points import NO_WEIGHTS, Points
from .._engine._run import NO_ROWS, Run, assign
from .._engine._seeding import SeededRun
from .._model._inputs import as_weights
from .._model._state import Fit, Outcome, Summary, exclusive
from ._base import Deletable


def _result(centres: np.ndarray, n_iter: int, converged: bool) -> Summary:
    return {"centres": centres, "n_iter": np.array(n_iter, np.int64), "converged": np.array(converged)}


def run_summary(run: Run) -> Summary:
    return _result(run.points.trimmed(run.centres), run.n_iter, run.converged)


class ReplayFit(Fit):
    """One run over all rows, which follows every request by replay."""

    def __init__(self, run: Run) -> None:
        self.run = run

    def summary(self) -> Summary:
        return self.checkpoint()()

    def checkpoint(self) -> Callable[[], Summary]:
        """A subclass adds its own arrays here, since `summary` follows from this."""
        run = self.run
        points, centres, n_iter, converged = run.points, run.centres.copy(), run.n_iter, run.converged
        seeds = run.seeds if isinstance(run, SeededRun) else NO_ROWS

        def summary() -> Summary:
            places = points.members().searchsorted(seeds.astype(np.int32)).astype(np.int64)
            return _result(points.trimmed(centres), n_iter, converged) | {"seed_rows": places}

        return summary

    def centres(self) -> np.ndarray:
        return self.run.points.trimmed(self.run.centres)

    def labels(self) -> np.ndarray | None:
        return self.run.final_labels()

    def update(self, gone: np.ndarray, added: np.ndarray) -> Outcome:
        run = self.run
        if not isinstance(run, SeededRun):
            return "updated" if run.replay(gone, added) else "unchanged"
        changed = run.update(gone, added)
        return "reseeded" if run.reseeded else "updated" if changed else "unchanged"


class Centroids(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Deletable):
    """A deletable clustering that is described by its centres."""

    _takes_the_nearest_centre = True

    def _label(self, rows: Points) -> np.ndarray:
        return assign(rows, rows.members(), rows.padded(self.cluster_centers_))

    def _loss(self, points: Points, labels: np.ndarray) -> float:
        return loss(points, points.members(), points.padded(self.cluster_centers_), labels)

    def _blocks(self, X: Any) -> Iterator[Any]:
        """The table whole, unless it is sparse and must be made dense."""
        yield self._features(X)

    def _points(self, X: Any, weights: np.ndarray = NO_WEIGHTS) -> Points:
        return Points(X.astype(np.promote_types(X.dtype, self.cluster_centers_.dtype), copy=False), weights)

    def predict(self, X: Any) -> np.ndarray:
        """The cluster of each row of X."""
        parts = [self._label(self._points(self._matrix(part))) for part in self._blocks(X)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    @exclusive
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted sum of squared distances from the rows of X to their centres."""
        weights = NO_WEIGHTS if sample_weight is None else as_weights(sample_weight, np.shape(X)[0])
        start, total = 0, 0.0
        for matrix in map(self._matrix, self._blocks(X)):
            points, start = self._points(matrix, weights[start : start + len(matrix)]), start + len(matrix)
            total += self._loss(points, self._label(points))
        return -total

    def transform(self, X: Any) -> np.ndarray:
        """The distance from each row of X to each centre, shape (n_rows, n_clusters)."""
        from scipy.spatial.distance import cdist

        centres = self.cluster_centers_
        matrices = (self._matrix(part, finite=True) for part in self._blocks(X))
        parts = [cdist(matrix, centres).astype(matrix.dtype, copy=False) for matrix in matrices]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def fit_transform(
        self, X: Any, y: Any = None, *, ids: Any = None, sample_weight: Any = None
    ) -> np.ndarray:
        """Fit, and return `transform(X)`."""
        return self.fit(X, y, ids=ids, sample_weight=sample_weight).transform(X)

    @property
    def inertia_(self) -> float:
        """The weighted sum of squared distances from the remaining rows to their centres."""
        return self._cached("inertia", lambda state: self._loss(state.rows, self._labels()))

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class Seeded(Centroids):
    """One whose result is a `ReplayFit`'s."""

    @property
    @exclusive
    def seed_ids_(self) -> np.ndarray:
        """The ids of the rows that the run started from, in the order drawn; none if `init` gave it."""
        return self.ids_[self._summary()["seed_rows"]]
