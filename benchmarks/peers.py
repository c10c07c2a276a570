"""The other k-means libraries. Those that are not installed are left out."""

from collections.abc import Callable, Mapping
from importlib.util import find_spec
from typing import Any

import numba
import numpy as np
import sklearn.cluster
from threadpoolctl import threadpool_limits

from .timing import Row, race, seconds, timer

PEERS = {"sklearn": "scikit-learn", "sklearnex": "scikit-learn-intelex", "faiss": "faiss-cpu"}


def peer_fits(X: np.ndarray, centers: np.ndarray, n_iter: int) -> dict[str, Callable[[], object]]:
    """For each installed peer, a call that runs `n_iter` Lloyd iterations from `centers`."""
    k, threads = len(centers), numba.get_num_threads()
    options = {"init": centers, "n_init": 1, "max_iter": n_iter, "tol": 0}
    fits = {"sklearn": lambda: sklearn.cluster.KMeans(k, **options).fit(X)}
    if find_spec("sklearnex"):
        import sklearnex.cluster

        fits["sklearnex"] = lambda: sklearnex.cluster.KMeans(k, n_jobs=threads, **options).fit(X)
    if find_spec("faiss"):
        import faiss

        faiss.omp_set_num_threads(threads)
        whole = {"niter": n_iter, "max_points_per_centroid": len(X)}  # by default it fits a sample
        fits["faiss"] = lambda: faiss.Kmeans(X.shape[1], k, **whole).train(X, init_centroids=centers)
    return fits


def race_with_sklearn(
    ours: Mapping[str, Callable[[], float]], theirs: Any, X: np.ndarray, budget: float, warm_up: bool = True
) -> Row:
    """Race against a scikit-learn estimator, which counts at the better of two settings.

    Within one of its fits, spinning BLAS threads can slow its own OpenMP loops and its other BLAS. So it
    also runs with one BLAS thread, except on wide data, where BLAS does most of the work.
    """

    def with_one_blas_thread() -> float:
        with threadpool_limits(1, user_api="blas"):
            return seconds(theirs.fit, X)

    settings = {"sklearn_all_blas": timer(theirs.fit, X)}
    if X.shape[1] < 500:
        settings["sklearn_one_blas"] = with_one_blas_thread
    row = race({**ours, **settings}, budget, warm_up)
    return row | {"sklearn_seconds": min(row[f"{name}_seconds"] for name in settings)}
