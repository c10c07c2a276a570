"""The time of deletion, beside a refit by scikit-learn and by kmlib."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import sklearn.cluster

from kmlib import DCKMeans, KMeans, QKMeans, load

from .cases import Case
from .peers import race_with_sklearn
from .timing import ITERATIONS, Row, race, requests, seconds, stream, timer, warm_up_deletion

METHODS = {"KMeans": KMeans, "QKMeans": QKMeans, "DCKMeans": DCKMeans}
_SEEDS = range(3)


def single_requests(case: Case, budget: float) -> Iterator[Row]:
    """One fit and 1,000 requests at ten iterations, for three seeds."""
    X = case.X.astype(np.float32)
    for method in METHODS.values():
        warm_up_deletion(method(case.k, max_iter=ITERATIONS, random_state=0), X)
    for seed in _SEEDS:
        options = {"max_iter": ITERATIONS, "random_state": seed}
        theirs = sklearn.cluster.KMeans(case.k, n_init=1, tol=0, **options)
        refits = _refits(KMeans(case.k, **options), theirs, X, budget)
        for name, method in METHODS.items():
            yield {
                "method": name,
                "seed": seed,
                **refits,
                **stream(method(case.k, **options), X, seed, budget),
            }


def single_requests_at_defaults(case: Case, budget: float) -> Iterator[Row]:
    """The same for KMeans, with both libraries at their defaults, which run to convergence."""
    X = case.X.astype(np.float32)
    warm_up_deletion(KMeans(case.k, random_state=0), X)
    for seed in _SEEDS:
        ours, theirs = KMeans(case.k, random_state=seed), sklearn.cluster.KMeans(case.k, random_state=seed)
        refits = _refits(ours, theirs, X, budget) | {"n_iter": ours.n_iter_, "sklearn_n_iter": theirs.n_iter_}
        yield {"method": "KMeans", "seed": seed, **refits, **stream(ours, X, seed, budget)}


def batch(case: Case, budget: float) -> Iterator[Row]:
    """One request for 1,000 ids: as the first request after the fit, and as the second."""
    X = case.X.astype(np.float32)
    ids = requests(len(X), seed=0)
    other = min(set(range(len(ids) + 1)) - set(ids))

    def delete_batch(model: Any, after_another: bool) -> float:
        model.fit(X)
        if after_another:
            model.delete(other)
        return seconds(model.delete, ids)

    for name, method in METHODS.items():
        model = method(case.k, max_iter=ITERATIONS, random_state=0)
        warm_up_deletion(model, X)
        contestants: dict[str, Callable[[], float]] = {
            "fit": timer(model.fit, X),
            "first": partial(delete_batch, model, False),
            "later": partial(delete_batch, model, True),
        }
        yield {"method": name, **race(contestants, budget / 2, warm_up=False)}


def through_a_file(case: Case, budget: float) -> Iterator[Row]:
    """What a request costs when the model is not kept in memory: load, delete, save."""
    X = case.X.astype(np.float32)
    model = KMeans(case.k, max_iter=ITERATIONS, random_state=0)
    warm_up_deletion(model, X)
    row = race({"fit": timer(model.fit, X)}, budget)
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.kmlib")
        model.save(path)
        rounds = []
        for row_id in requests(len(X), seed=0)[:3]:
            loading = seconds(load, path)
            model = load(path)
            rounds.append((loading, seconds(model.delete, row_id), seconds(model.save, path)))
        for step, times in zip(("load", "delete", "save"), zip(*rounds, strict=True), strict=True):
            row[f"{step}_seconds"] = median(times)
        yield row | {"file_bytes": path.stat().st_size}


def _refits(ours: Any, theirs: Any, X: np.ndarray, budget: float) -> Row:
    """A refit per request costs one fit per request; cutting the row out of X is left off its clock."""
    theirs.fit(X[:3000])
    return race_with_sklearn({"kmlib": timer(ours.fit, X)}, theirs, X, budget / 4, warm_up=False)
