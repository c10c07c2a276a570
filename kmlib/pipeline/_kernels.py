"""Compiling the kernels ahead of their first use, in two processes."""

import gc
import warnings

import numpy as np
from joblib import Parallel, delayed, parallel_config

from .. import BisectingKMeans, GaussianMixture, KMeans, QKMeans, sklearn


def _exercise(dtype: str) -> None:
    gc.set_threshold(100_000)  # in a worker process; Numba makes millions of small objects
    X = np.random.default_rng(0).random((30_000, 32)).astype(dtype)  # enough rows for the threaded kernels
    with warnings.catch_warnings(action="ignore"):
        for estimator in (KMeans, QKMeans, BisectingKMeans, GaussianMixture, sklearn.KMeans):
            model = estimator(4, max_iter=3, random_state=0).fit(X, ids=np.arange(len(X)))
            model.delete(range(10))
            model.insert(X[:1], ids=[len(X)])
            model.score(X)
        KMeans(40, max_iter=2, random_state=0).fit(X)  # local bounds


def compile_kernels() -> None:
    """Fill the cache on disk for both float types. With a full cache this takes a few seconds."""
    with parallel_config("loky", inner_max_num_threads=2):  # with one, the threaded kernels would be left out
        Parallel(n_jobs=2)(delayed(_exercise)(dtype) for dtype in ("float32", "float64"))
