"""The time of deletion on the paper's sets, beside a refit."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import sklearn.cluster

from kmlib import DCKMeans, KMeans, QKMeans, load
from kmlib.study._clock import answer_request, fit_with_labels, race, seconds, timed, timer

from .cases import Case
from .peers import race_with_sklearn
from .streams import ITERATIONS, Row, requests, stream, warm_up

METHODS = {"KMeans": KMeans, "QKMeans": QKMeans, "DCKMeans": DCKMeans}


def single_requests(case: Case, budget: float) -> Iterator[Row]:
    """One fit and 1,000 requests at ten iterations, for three seeds."""
    return _streams(case, budget, METHODS, max_iter=ITERATIONS, tol=0)


def single_requests_at_defaults(case: Case, budget: float) -> Iterator[Row]:
    """The same for KMeans, with both libraries at their defaults, which run to convergence."""
    return _streams(case, budget, {"KMeans": KMeans}, max_iter=300, tol=1e-4)


def _streams(case: Case, budget: float, methods: dict[str, Any], max_iter: int, tol: float) -> Iterator[Row]:
    """A refit per request costs one fit per request; cutting the row out of X is left off its clock."""
    X = case.X.astype(np.float32)
    for method in methods.values():
        warm_up(method(case.k, max_iter=max_iter, random_state=0), X)
    for seed in range(3):
        options = {"max_iter": max_iter, "random_state": seed}
        theirs = sklearn.cluster.KMeans(case.k, n_init=1, tol=tol, **options).fit(X[:3000])
        refits = race_with_sklearn(KMeans(case.k, **options), theirs, X, budget / 4)
        for name, method in methods.items():
            row = stream(method(case.k, **options), X, requests(len(X), seed), 5 * budget)
            yield {"method": name, "seed": seed, "sklearn_loss": theirs.inertia_, **refits, **row}


def batch(case: Case, budget: float) -> Iterator[Row]:
    """One request for 1,000 ids: as the first request after the fit, and as the second."""
    X = case.X.astype(np.float32)
    ids = requests(len(X), seed=0)
    other = min(set(range(len(ids) + 1)) - set(ids))

    def delete_batch(model: Any, after_another: bool) -> float:
        fit_with_labels(model, X, ids=np.arange(len(X)))
        if after_another:
            model.delete(other)
        return seconds(answer_request, model, ids)

    for name, method in METHODS.items():
        model = method(case.k, max_iter=ITERATIONS, random_state=0)
        warm_up(model, X)
        contestants: dict[str, Callable[[], float]] = {
            "fit": timer(fit_with_labels, model, X, ids=np.arange(len(X))),
            "first": partial(delete_batch, model, False),
            "later": partial(delete_batch, model, True),
        }
        yield {"method": name, **race(contestants, budget / 4, warm_up=False)}


def through_a_file(case: Case, budget: float) -> Iterator[Row]:
    """What a request costs when the model is not kept in memory: load, delete, save."""
    X = case.X.astype(np.float32)
    model = KMeans(case.k, max_iter=ITERATIONS, random_state=0)
    warm_up(model, X)
    row = race({"fit": timer(fit_with_labels, model, X, ids=np.arange(len(X)))}, budget)
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.kmlib")
        model.save(path)
        rounds = []
        for row_id in requests(len(X), seed=0, count=3):
            model, loading = timed(load, path)
            rounds.append((loading, seconds(model.delete, row_id), seconds(model.save, path)))
        for step, times in zip(("load", "delete", "save"), zip(*rounds, strict=True), strict=True):
            row[f"{step}_seconds"] = median(times)
        yield row | {"file_bytes": path.stat().st_size}
