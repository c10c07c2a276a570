"""The other k-means libraries, each at its best thread setting. Those that are not installed are left out."""

from collections.abc import Callable
from functools import partial
from importlib.metadata import distributions
from importlib.util import find_spec
from typing import Any

import numba
import numpy as np
import sklearn.cluster
from threadpoolctl import ThreadpoolController

from kmlib.study._clock import blas_threads, fit_with_labels, race, seconds, timed
from kmlib.study._metrics import loss
from kmlib.study._tables import Row

PEERS = {
    "sklearn": "scikit-learn",
    "sklearnex": "scikit-learn-intelex",
    "faiss": "faiss-cpu",
    "superkmeans": "superkmeans",
}
WIDE = 500  # from so many columns on, BLAS does most of scikit-learn's work, and one thread of it never wins
_TRIAL_ITERATIONS = 3


def _sklearn(X: np.ndarray, start: np.ndarray, n_iter: int, threads: int) -> np.ndarray:
    model = sklearn.cluster.KMeans(len(start), init=start, n_init=1, max_iter=n_iter, tol=0)
    return model.fit(X).cluster_centers_


def _sklearnex(X: np.ndarray, start: np.ndarray, n_iter: int, threads: int) -> np.ndarray:
    from sklearnex.cluster import KMeans

    model = KMeans(len(start), init=start, n_init=1, max_iter=n_iter, tol=0, n_jobs=threads)
    return model.fit(X).cluster_centers_


def _faiss(X: np.ndarray, start: np.ndarray, n_iter: int, threads: int) -> np.ndarray:
    import faiss

    whole = {"max_points_per_centroid": len(X), "min_points_per_centroid": 1}  # by default it fits a sample
    model = faiss.Kmeans(X.shape[1], len(start), niter=n_iter, **whole)
    model.train(X, init_centroids=start)
    return np.asarray(model.centroids)


def _superkmeans(X: np.ndarray, start: np.ndarray, n_iter: int, threads: int) -> np.ndarray:
    """It takes no starting centres, and draws its own."""
    from superkmeans import SuperKMeans

    whole = {"sampling_fraction": 1.0, "max_points_per_cluster": len(X), "early_termination": False}
    model = SuperKMeans(len(start), X.shape[1], hierarchical=False, iters=n_iter, n_threads=threads, **whole)
    return model.train(X)


_LLOYD = {"sklearn": _sklearn, "sklearnex": _sklearnex, "faiss": _faiss, "superkmeans": _superkmeans}


def peer_versions() -> dict[str, str]:
    return {package: found.version for package in PEERS.values() for found in distributions(name=package)}


def race_with_peers(ours: Any, X: np.ndarray, budget: float, **others: Callable[[], float]) -> Row:
    """Race our fit from given centres against as many Lloyd iterations by every peer."""
    n_iter, start = fit_with_labels(ours, X).n_iter_, ours.init
    peers = [name for name in PEERS if find_spec(name)]
    for name in peers:  # which loads their libraries, so that the controller finds them
        _LLOYD[name](X[: 50 + 2 * len(start)], start, 1, numba.get_num_threads())
    pools, centers = ThreadpoolController(), {}

    def fit(name: str, iterations: int, threads: int, blas: int) -> float:
        with pools.limit(limits=threads), pools.limit(limits=blas, user_api="blas"):
            centers[name], taken = timed(_LLOYD[name], X, start, iterations, threads)
        return taken

    most = numba.get_num_threads()
    settings = {f"{threads}/{blas}": (threads, blas) for threads, blas in ((most, most), (most, 1), (1, 1))}
    best = {}
    for name in peers:
        trials = {key: partial(fit, name, _TRIAL_ITERATIONS, *setting) for key, setting in settings.items()}
        times = race(trials, budget / 20, warm_up=False)
        best[name] = min((times[f"{key}_seconds"], key) for key in settings)[1]
    contestants = {name: partial(fit, name, n_iter, *settings[best[name]]) for name in peers}
    row = race(
        {"kmlib": partial(seconds, fit_with_labels, ours, X), **contestants, **others}, budget, warm_up=False
    )
    losses = {
        f"{name}_loss": loss(X, at) for name, at in (centers | {"kmlib": ours.cluster_centers_}).items()
    }
    return row | losses | {f"{name}_threads": key for name, key in best.items()} | {"n_iter": n_iter}


def race_with_sklearn(ours: Any, theirs: Any, X: np.ndarray, budget: float) -> Row:
    """Race two warmed-up estimators. scikit-learn's counts at the better of all BLAS threads and one."""

    def under(count: int) -> float:
        with blas_threads(count):
            return seconds(theirs.fit, X)

    counts = {numba.get_num_threads()} | ({1} if X.shape[1] < WIDE else set())
    settings = {f"blas_{count}": partial(under, count) for count in counts}
    row = race({"kmlib": partial(seconds, fit_with_labels, ours, X), **settings}, budget, warm_up=False)
    return row | {"sklearn_seconds": min(row[f"{name}_seconds"] for name in settings)}
