"""A fit and its deletions in a process of their own, so that the peak memory is theirs alone."""

import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numba
import numpy as np
from sklearn.base import clone

from .peak import resident_bytes
from .streams import Row, requests, stream, warm_up


def in_a_fresh_process(model: Any, X: np.ndarray, n_requests: int, budget: float) -> Row:
    warm_up(_brief(model), X)  # fills the cache, since compiling in the child would count towards its peak
    with TemporaryDirectory() as folder:
        np.save(path := Path(folder, "rows.npy"), X)
        for _ in range(2):
            with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as child:
                job = child.submit(_fit_and_forget, model, path, n_requests, numba.get_num_threads(), budget)
            if not (row := job.result())["repeated"]:
                break
    title = f"{len(X):,} x {X.shape[1]}, {X.dtype} (generated)"
    return {"title": title, "method": _name(model), "k": model.n_clusters, "input_bytes": X.nbytes, **row}


def _brief(model: Any) -> Any:
    return clone(model).set_params(max_iter=min(model.max_iter, 25))


def _name(model: Any) -> str:
    starts = f", n_init={model.n_init}" if getattr(model, "n_init", "auto") != "auto" else ""
    return f"kmlib.{model._format_name}{starts}"


def _fit_and_forget(model: Any, path: Path, n_requests: int, threads: int, budget: float) -> Row:
    numba.set_num_threads(threads)
    warnings.simplefilter("ignore")
    X = np.load(path)
    warm_up(_brief(model), X)
    wanted, ids = requests(len(X), 0, n_requests), np.arange(len(X))
    before = resident_bytes(peak=False)
    row = stream(model, X, wanted, budget, ids=ids)
    return row | {"added_bytes": resident_bytes(peak=True) - before}
