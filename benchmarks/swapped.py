"""Like against like: `kmlib.sklearn.KMeans` beside the class that it replaces, with the same arguments."""

from collections.abc import Iterator
from time import perf_counter
from typing import Any

import numpy as np
import sklearn.cluster

from kmlib.sklearn import KMeans
from kmlib.study._clock import (
    better_blas_threads,
    blas_threads,
    fit_with_labels,
    seconds,
    settle,
    without_compiling,
)

from .cases import Case
from .peers import WIDE
from .streams import Row, requests, stream, warm_up


def default_fits(case: Case, budget: float) -> Iterator[Row]:
    """Both at their defaults. The time and the loss depend on the seed, so each seed has a row."""
    X = case.X.astype(np.float32)
    fit_with_labels(KMeans(case.k, random_state=0), X)
    blas = _better_blas(X, case.k)
    for seed in _seeds(3, 30, budget):
        ours, theirs = KMeans(case.k, random_state=seed), sklearn.cluster.KMeans(case.k, random_state=seed)
        settle()
        fit = without_compiling(seconds, fit_with_labels, ours, X)
        row = {"kmlib_seconds": fit, "kmlib_loss": ours.inertia_}
        yield {"k": case.k, "seed": seed, "n_iter": ours.n_iter_, **row, **_their_fit(theirs, X, blas)}


def ten_starts(case: Case, budget: float) -> Iterator[Row]:
    """One fit and 1,000 requests with n_init=10, beside one such fit by scikit-learn."""
    X = case.X.astype(np.float32)
    warm_up(KMeans(case.k, n_init=2, random_state=0), X)
    blas = _better_blas(X, case.k)
    for seed in _seeds(1, 3, budget):
        ours, theirs = (
            kind(case.k, n_init=10, random_state=seed) for kind in (KMeans, sklearn.cluster.KMeans)
        )
        row = stream(ours, X, requests(len(X), seed), 2 * budget, ids=np.arange(len(X)))
        yield {"seed": seed, **row, **_their_fit(theirs, X, blas)}


def insertion(case: Case, budget: float) -> Iterator[Row]:
    """The same 1,000 rows, deleted from a default model one at a time, and inserted into one without them."""
    X, ids = case.X.astype(np.float32), np.arange(len(case.X))

    def insert(model: Any, row: int) -> str:
        outcome = model.insert(X[row : row + 1], ids=[row]).outcome
        _ = model.cluster_centers_
        return outcome

    warm_up(KMeans(case.k, random_state=0), X)
    for seed in _seeds(1, 3, budget):
        model, rows = KMeans(case.k, random_state=seed), requests(len(X), seed)
        others = np.delete(ids, rows)
        yield {"request": "delete", "seed": seed, **stream(model, X, rows, budget, ids=ids)}
        yield {
            "request": "insert",
            "seed": seed,
            **stream(model, X[others], rows, budget, insert, ids=others),
        }


def _seeds(fewest: int, most: int, budget: float) -> Iterator[int]:
    """Seeds from 0, for as long as the budget lasts."""
    deadline = perf_counter() + budget
    for seed in range(most):
        if seed >= fewest and perf_counter() > deadline:
            return
        yield seed


def _better_blas(X: np.ndarray, k: int) -> int | None:
    model = sklearn.cluster.KMeans(k, max_iter=30, random_state=0)
    model.fit(X[: 10 * k + 1000])
    return None if X.shape[1] >= WIDE else better_blas_threads(lambda: model.fit(X), budget=0.5)


def _their_fit(model: Any, X: np.ndarray, blas: int | None) -> Row:
    settle()
    with blas_threads(blas):
        taken = seconds(model.fit, X)
    return {"sklearn_seconds": taken, "sklearn_loss": model.inertia_, "sklearn_n_iter": model.n_iter_}
