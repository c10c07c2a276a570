"""Large inputs, memory and start-up. All the data here is generated."""

import os
import subprocess
import sys
import tracemalloc
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory

import numba
import numpy as np

from kmlib import KMeans
from kmlib.datasets import make_gaussian

from .deletions import METHODS
from .memory import fit_and_forget
from .timing import ITERATIONS, Row, race, requests, seconds, timer, warm_up_deletion

_FIRST_FIT = """
import kmlib, numpy
X = numpy.random.default_rng(0).random((1000, 5))
kmlib.KMeans(3).fit(X)
"""
_ALL_ESTIMATORS = """
for name in "KMeans", "QKMeans", "DCKMeans", "BisectingKMeans", "GaussianMixture":
    model = getattr(kmlib, name)(3, random_state=0).fit(X)
    for row_id in range(5):
        model.delete(row_id)
    model.predict(X)
"""


def botnet_shape(budget: float) -> Iterator[Row]:
    """A fit and 1,000 requests at the shape of the whole Botnet set."""
    yield from _in_fresh_processes(1_018_298, 115, 11, list(METHODS), 3 * budget)


def growth(budget: float) -> Iterator[Row]:
    """KMeans on 100,000 Gaussian rows and on 1,000,000.

    The sizes' fits take turns, and each is the mean of five seeds, because bounds skip more for some seeds.
    """

    def mean_fit(X: np.ndarray) -> float:
        return mean(seconds(KMeans(5, max_iter=ITERATIONS, random_state=seed).fit, X) for seed in range(5))

    sizes = (100_000, 1_000_000)
    fits = race({str(n): partial(mean_fit, make_gaussian(n).X.astype(np.float32)) for n in sizes}, budget)
    for n_rows in sizes:
        for row in _in_fresh_processes(n_rows, 25, 5, ["KMeans"], 3 * budget):
            yield row | {"fit_seconds": fits[f"{n_rows}_seconds"]}


def iterations(budget: float) -> Iterator[Row]:
    """What max_iter=300 costs beyond the iterations used, and replay's memory per row and iteration."""
    X = make_gaussian().X.astype(np.float32)
    ids = requests(len(X), seed=0)[:20]

    def fit_and_delete(max_iter: int) -> KMeans:
        model = KMeans(5, max_iter=max_iter, random_state=0).fit(X)
        for row_id in ids:
            model.delete(row_id)
            used.append(model.n_iter_)
        return model

    def bytes_held(max_iter: int) -> int:
        tracemalloc.start()
        model = fit_and_delete(max_iter)
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        del model
        return held

    used = [KMeans(5, random_state=0).fit(X).n_iter_]
    fit_and_delete(300)
    enough, few = max(used), min(used) // 2
    yield {
        "title": "Gaussian (generated)",
        "n_iter": enough,
        **race({"default": timer(fit_and_delete, 300), "enough": timer(fit_and_delete, enough)}, budget),
        "default_bytes": bytes_held(300),
        "enough_bytes": bytes_held(enough),
        "bytes_per_row_and_iteration": (bytes_held(2 * few) - bytes_held(few)) / (few * len(X)),
    }


def startup(budget: float) -> Iterator[Row]:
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


def _in_fresh_processes(
    n_rows: int, n_features: int, k: int, methods: list[str], budget: float
) -> Iterator[Row]:
    """Give each method a process of its own, so that the peak memory is that method's alone."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "rows.npy")
        np.save(path, make_gaussian(n_rows, n_features, k).X.astype(np.float32))
        for name in methods:
            # Fill the cache here: compiling in the child would count towards its peak.
            warm_up_deletion(METHODS[name](k, max_iter=ITERATIONS), np.load(path, mmap_mode="r"))
            with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as child:
                job = child.submit(fit_and_forget, path, name, k, numba.get_num_threads(), budget)
                yield {"title": f"{n_rows:,} x {n_features} (generated)", "method": name, **job.result()}
