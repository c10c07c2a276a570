"""Three deletions that are wrong on purpose, for the audit to catch. Never use them to forget."""

from typing import Any, Self

import numpy as np

from ..cluster import KMeans


class _Shortcut:
    """Fits an honest `KMeans`, and leaves `delete` to a subclass."""

    def __init__(self, n_clusters: int, *, max_iter: int = 300, random_state: int = 0) -> None:
        self.n_clusters, self.max_iter, self.random_state = n_clusters, max_iter, random_state

    def fit(self, X: np.ndarray, *, ids: np.ndarray | None = None) -> Self:
        self._X = np.array(X)
        self._ids = np.arange(len(X)) if ids is None else np.array(ids)
        self._kept = np.ones(len(X), dtype=bool)
        self._labels = np.zeros(len(X), dtype=np.intp)
        self._seed = self.random_state
        self._train(self._kept)
        return self

    @property
    def labels_(self) -> np.ndarray:
        return self._labels[self._kept]

    def _train(self, rows: np.ndarray) -> None:
        model = KMeans(self.n_clusters, max_iter=self.max_iter, random_state=self._seed)
        model.fit(self._X[rows], ids=self._ids[rows])
        self.cluster_centers_ = np.array(model.cluster_centers_)
        self._labels[rows], self.seed_ids_ = model.labels_, model.seed_ids_

    def _rows_of(self, ids: Any) -> np.ndarray:
        return np.flatnonzero(np.isin(self._ids, ids) & self._kept)


class ZeroRow(_Shortcut):
    """Overwrites the rows with zeros and goes on training with them."""

    def delete(self, ids: Any) -> None:
        rows = self._rows_of(ids)
        self._X[rows] = 0
        self._kept[rows] = False
        self._train(np.ones_like(self._kept))


class PaperShift(_Shortcut):
    """Moves the centre of a row p by -p / s, where s is the size of its cluster."""

    def delete(self, ids: Any) -> None:
        for row in self._rows_of(ids):
            cluster = self._labels[row]
            self.cluster_centers_[cluster] -= self._X[row] / np.count_nonzero(self.labels_ == cluster)
            self._kept[row] = False


class FreshRandomness(_Shortcut):
    """Keeps its random draws unless a seed is erased, and then draws all anew. Lucky draws thus survive."""

    def delete(self, ids: Any) -> None:
        self._kept[self._rows_of(ids)] = False
        self._seed += bool(np.isin(ids, self.seed_ids_).any())
        self._train(self._kept)


SHORTCUTS = {"zero_row": ZeroRow, "paper_shift": PaperShift, "fresh_randomness": FreshRandomness}
