"""Large inputs, memory and start-up. All the data here is generated, with `shrink` times fewer rows."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from statistics import mean, median
from tempfile import TemporaryDirectory

import numpy as np

import kmlib.sklearn
from kmlib import KMeans
from kmlib.datasets import make_gaussian
from kmlib.study._clock import fit_with_labels, race, seconds

from .deletions import METHODS
from .memory import in_a_fresh_process
from .streams import ITERATIONS, N_REQUESTS, Row

_FIRST_FIT = """
import kmlib, numpy
X = numpy.random.default_rng(0).random((1000, 5))
kmlib.KMeans(3).fit(X).labels_
"""
_ALL_ESTIMATORS = """
for name in "KMeans", "QKMeans", "DCKMeans", "BisectingKMeans", "GaussianMixture":
    model = getattr(kmlib, name)(3, random_state=0).fit(X, ids=numpy.arange(len(X)))
    for row_id in range(5):
        model.delete(row_id)
    model.predict(X)
"""


def awkward_shapes(budget: float, shrink: int) -> Iterator[Row]:
    """Default fits to uniform rows, which have no clusters and so take the most iterations."""
    for model, n_rows, n_features in (
        (KMeans(20), 1_000_000, 2),
        (KMeans(500), 100_000, 8),
        (KMeans(100), 10_000, 1000),
        (kmlib.sklearn.KMeans(20, n_init=10), 300_000, 2),
    ):
        X = np.random.default_rng(0).random((n_rows // shrink, n_features))
        model.set_params(n_clusters=min(model.n_clusters, len(X) // 10), random_state=0)
        yield in_a_fresh_process(model, X, 100, budget)


def growth_with_many_clusters(budget: float, shrink: int) -> Iterator[Row]:
    """A fit of 1,024 clusters to 100,000 rows of 128 columns, and to 1,000,000."""
    k = min(1024, 10_000 // shrink)
    X = _gaussian(1_000_000 // shrink, 128, k)
    for n_rows in (len(X) // 10, len(X)):
        yield in_a_fresh_process(KMeans(k, max_iter=25, random_state=0), X[:n_rows], 0, budget)


def botnet_shape(budget: float, shrink: int) -> Iterator[Row]:
    """A fit and 1,000 requests at the shape of the whole Botnet set."""
    X = _gaussian(1_018_298 // shrink, 115, 11)
    for method in METHODS.values():
        yield in_a_fresh_process(method(11, max_iter=ITERATIONS, random_state=0), X, N_REQUESTS, budget)


def growth(budget: float, shrink: int) -> Iterator[Row]:
    """Five clusters, on 100,000 rows of 25 columns and on 1,000,000.

    The sizes' fits take turns, and each is the mean of five seeds, because bounds skip more for some seeds.
    """

    def mean_fit(X: np.ndarray) -> float:
        models = (KMeans(5, max_iter=ITERATIONS, random_state=seed) for seed in range(5))
        return mean(seconds(fit_with_labels, model, X) for model in models)

    tables = {str(n_rows): _gaussian(n_rows // shrink, 25, 5) for n_rows in (100_000, 1_000_000)}
    fits = race({name: partial(mean_fit, X) for name, X in tables.items()}, budget)
    for name, X in tables.items():
        row = in_a_fresh_process(KMeans(5, max_iter=ITERATIONS, random_state=0), X, N_REQUESTS, budget)
        yield row | {"fit_seconds": fits[f"{name}_seconds"]}


def startup(budget: float, shrink: int) -> Iterator[Row]:
    """Whole Python processes, with empty caches of kernels and bytecode, and then with full ones."""
    with TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache, "PYTHONPYCACHEPREFIX": cache}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)

        def run(code: str) -> float:
            return seconds(subprocess.run, [sys.executable, "-c", code], env=environment, check=True)

        yield {
            "title": "1,000 x 5 (generated)",
            "compile_fit_seconds": run(_FIRST_FIT),
            "compile_rest_seconds": run(_FIRST_FIT + _ALL_ESTIMATORS),
            "cached_seconds": median(run(_FIRST_FIT) for _ in range(3)),
        }


def _gaussian(n_rows: int, n_features: int, k: int) -> np.ndarray:
    return make_gaussian(n_rows, n_features, k).X.astype(np.float32)
