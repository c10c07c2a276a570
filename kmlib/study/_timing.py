"""The clock: one fit and a stream of requests, and the figures that follow from their times."""

import warnings
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import inf
from time import perf_counter
from typing import Any

import numpy as np

from ._methods import METHODS, Recipe
from ._workload import Workload

MAX_TIMED_REFITS = 10


@dataclass(frozen=True)
class Snapshot:
    """What a model showed at one moment, copied so that it can be scored after the clock has stopped."""

    centers: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(cls, model: Any) -> "Snapshot":
        return cls(np.array(model.cluster_centers_), np.array(model.labels_))


@dataclass(frozen=True)
class Request:
    """One timed request."""

    seconds: float
    outcome: str
    deleted_seed: bool = False
    rechecked: int | None = None


@dataclass
class Run:
    """A timed fit and the requests after it. `snapshots` is keyed by the number of requests answered."""

    fit_seconds: float
    n_iter: int
    converged: bool
    always_refits: bool
    snapshots: dict[int, Snapshot]
    requests: list[Request] = field(default_factory=list)
    priced: bool = False  # some times are charged, not measured

    def summary(self, n_deletions: int) -> dict[str, Any]:
        """The cost of the fit and the first `n_deletions` requests, projecting those not timed."""
        timed = self.requests[:n_deletions]
        seconds = np.array([request.seconds for request in timed])
        # The first request may build the deletion state, a cost that does not recur.
        recurring = seconds if self.always_refits or len(timed) == 1 else seconds[1:]
        total = self.fit_seconds + seconds.sum() + (n_deletions - len(timed)) * recurring.mean()
        outcomes = [request.outcome for request in timed]
        rechecked = [request.rechecked for request in timed if request.rechecked is not None]
        return {
            "n_deletions": n_deletions,
            "n_timed": len(timed),
            "projected": self.priced or len(timed) < n_deletions,
            "fit_seconds": self.fit_seconds,
            "amortized_seconds": total / n_deletions,
            "median_seconds": np.median(seconds),
            "p99_seconds": np.quantile(seconds, 0.99),
            "unchanged": outcomes.count("unchanged"),
            "updated": outcomes.count("updated"),
            "refits": n_deletions if self.always_refits else outcomes.count("refit"),
            "seeds_deleted": sum(request.deleted_seed for request in timed),
            "rechecked": np.mean(rechecked) if rechecked else np.nan,
            "n_iter": self.n_iter,
        }

    def by_papers_rule(self, refit_seconds: float) -> "Run":
        """This Q-k-means run, had it retrained from scratch whenever a stored step changed."""
        requests = [
            request
            if request.outcome == "unchanged"
            else replace(request, seconds=refit_seconds, outcome="refit")
            for request in self.requests
        ]
        return replace(self, requests=requests, priced=True)


def timed_fit(data: Workload, recipe: Recipe, kept: np.ndarray | None = None) -> tuple[Any, float]:
    fit = recipe.prepare(data, kept)
    start = perf_counter()
    model = fit()
    return model, perf_counter() - start


def _seed_ids(model: Any) -> list:
    return list(getattr(model, "seed_ids_", ()))


def _timed_delete(model: Any, id_: Any, seed_ids: list) -> Request:
    start = perf_counter()
    outcome = model.delete(id_).outcome
    _ = model.cluster_centers_  # the protocol wants a usable model after every request
    seconds = perf_counter() - start
    rechecked = None if outcome == "refit" else getattr(model, "n_rechecked_", None)
    return Request(seconds, outcome, id_ in seed_ids, rechecked)


def time_run(
    data: Workload,
    recipe: Recipe,
    ids: list,
    *,
    allowed_seconds: float = inf,
    snapshots: Collection[int] = (),
) -> Run:
    """Fit, then erase `ids` one at a time until they or the time allowed run out."""
    method = METHODS[recipe.method]
    _warm_up(data, recipe)
    model, fit_seconds = timed_fit(data, recipe)
    converged = bool(getattr(model, "converged_", False))
    run = Run(fit_seconds, int(model.n_iter_), converged, method.always_refits, {0: Snapshot.of(model)})
    if method.always_refits and fit_seconds >= allowed_seconds:
        run.requests.append(Request(fit_seconds, "refit"))  # a refit is this fit with one id less
        return run

    seed_ids = _seed_ids(model)
    spent = fit_seconds if method.always_refits else 0.0
    for count, id_ in enumerate(ids[:MAX_TIMED_REFITS] if method.always_refits else ids, start=1):
        if method.deletes:
            request = _timed_delete(model, id_, seed_ids)
            if request.deleted_seed:  # only then do the seeds change, and reading them disturbs the caches
                seed_ids = _seed_ids(model)
        else:
            request = Request(timed_fit(data, recipe, data.without(ids[:count]))[1], "refit")
        run.requests.append(request)
        if count in snapshots:
            run.snapshots[count] = Snapshot.of(model)
        if method.always_refits or count > 1:  # building the deletion state is not held against a run
            spent += request.seconds
        if spent >= allowed_seconds:
            break
    return run


_warm: set[tuple] = set()


def _warm_up(data: Workload, recipe: Recipe) -> None:
    """Compile and load the method's code, its deletion paths included, on a part of the rows."""
    if (recipe.method, data.key) in _warm:
        return
    _warm.add((recipe.method, data.key))
    method = METHODS[recipe.method]
    part = np.arange(len(data.X)) < max(2_000 if method.always_refits else 20_000, 2 * data.k)
    ids = np.unique(data.ids[part]).tolist()
    # Whatever is wrong with the data shows again in the timed run, which records it.
    with warnings.catch_warnings(action="ignore"), suppress(ValueError):
        model = replace(recipe, max_iter=2).fit(data, part)
        if method.deletes and not method.always_refits:
            for request in [*ids[:20], ids[20 : len(ids) // 2]]:
                model.delete(request)
            model.delete(_seed_ids(model)[-1:])
