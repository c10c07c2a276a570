"""The other k-means libraries. Those that are not installed are left out."""

from collections.abc import Callable
from importlib.util import find_spec

import numba
import numpy as np
import sklearn.cluster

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
