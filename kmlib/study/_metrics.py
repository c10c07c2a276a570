"""Loss, silhouette and NMI. The study scores every model itself, off the clock.

BLAS gets one thread here: it may round differently with more, and scores must not depend on `jobs`.
"""

import numpy as np
from sklearn.metrics import euclidean_distances, normalized_mutual_info_score

from ._clock import blas_threads
from ._timing import Snapshot
from ._workload import Workload, keeping_latest

_BLOCK = 512  # rows converted to float64 at a time


def loss(X: np.ndarray, centers: np.ndarray) -> float:
    """Mean squared distance from a row to its nearest centre."""
    centers = np.asarray(centers, dtype=np.float64)
    origin = np.median(centers, axis=0)  # ranking by dot products needs coordinates near zero
    centers = centers - origin
    half_norms = 0.5 * np.square(centers).sum(axis=1)
    total = 0.0
    with blas_threads(1):
        for start in range(0, len(X), _BLOCK):
            rows = X[start : start + _BLOCK] - origin
            rows -= centers[np.argmax(rows @ centers.T - half_norms, axis=1)]
            total += float(np.vdot(rows, rows))
    return total / len(X)


class Silhouette:
    """The distances within one random sample of rows, computed once to score many labelings."""

    def __init__(self, X: np.ndarray, sample_size: int) -> None:
        self.sample = np.sort(np.random.RandomState(0).permutation(len(X))[:sample_size])
        rows = X[self.sample].astype(np.float64)
        rows -= np.median(rows, axis=0)
        rows /= np.abs(rows).max() or 1.0  # the score ignores the unit, and float32 must hold it
        with blas_threads(1):
            self._distances = euclidean_distances(rows.astype(np.float32))

    def score(self, labels: np.ndarray, kept: np.ndarray) -> float:
        """Mean silhouette of the sampled rows that are `kept`; `labels` covers the kept rows only."""
        present = np.flatnonzero(kept[self.sample])
        positions = (np.cumsum(kept) - 1)[self.sample[present]]
        _, own, sizes = np.unique(labels[positions], return_inverse=True, return_counts=True)
        if not 1 < len(sizes) < len(present):
            return np.nan
        members = np.zeros((len(self.sample), len(sizes)), dtype=np.float32)
        members[present, own] = 1
        with blas_threads(1):
            sums = (self._distances @ members)[present].astype(np.float64)
        each = np.arange(len(present))
        within = sums[each, own] / np.maximum(sizes[own] - 1, 1)
        sums[each, own] = np.inf
        between = (sums / sizes).min(axis=1)
        widest = np.maximum(within, between)
        counted = (sizes[own] > 1) & (widest > 0)  # the others score 0, by convention
        return float(((between - within)[counted] / widest[counted]).sum() / len(present))


@keeping_latest
def _silhouette_of(data: Workload, sample_size: int) -> Silhouette:
    return Silhouette(data.X, sample_size)


def nmi(data: Workload, labels: np.ndarray, kept: np.ndarray | slice = slice(None)) -> float:
    """Agreement with the true classes, or NaN without them."""
    return np.nan if data.y is None else float(normalized_mutual_info_score(data.y[kept], labels))


def scores(data: Workload, model: Snapshot, erased: list, sample_size: int) -> dict[str, float]:
    """All three scores of a model of the rows that remain."""
    kept = data.without(erased)
    return {
        "loss": loss(data.X[kept] if erased else data.X, model.centers),
        "silhouette": _silhouette_of(data, sample_size).score(model.labels, kept),
        "nmi": nmi(data, model.labels, kept),
    }
