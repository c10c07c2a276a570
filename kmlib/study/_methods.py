"""The registry of methods: how each is built, and how it answers a request."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import sklearn.cluster

from ..cluster import BisectingKMeans, DCKMeans, GaussianMixture, KMeans, QKMeans
from ._shortcuts import SHORTCUTS
from ._workload import Workload

PAPER_ITERATIONS = 10
REPORT_ITERATIONS = 20
DEFAULT_ITERATIONS = 300  # the estimators' default, which stands for "until converged"


@dataclass(frozen=True)
class Method:
    """One way to cluster and to forget.

    Attributes
    ----------
    build : called as `build(k, max_iter=..., random_state=...)`; returns an unfitted estimator.
    always_refits : every request costs a fit, so a few are timed and the rest projected.
    deletes : requests go to the estimator's `delete`. Otherwise the study fits a new one.
    takes_ids, weighted : whether `fit` is given `ids` and `sample_weight`.
    """

    build: Callable[..., Any]
    always_refits: bool = False
    deletes: bool = True
    takes_ids: bool = True
    weighted: bool = False


def _sklearn_kmeans(k: int, *, max_iter: int, random_state: int) -> sklearn.cluster.KMeans:
    # With a set number of iterations, stop by the same rule as ours. Otherwise keep its defaults.
    stopping = {} if max_iter == DEFAULT_ITERATIONS else {"max_iter": max_iter, "tol": 0}
    return sklearn.cluster.KMeans(k, n_init=1, random_state=random_state, **stopping)


METHODS = {
    "kmeans": Method(KMeans),
    "kmeans_refit": Method(KMeans, always_refits=True, deletes=False),
    "sklearn_refit": Method(_sklearn_kmeans, always_refits=True, deletes=False, takes_ids=False),
    "qkmeans": Method(QKMeans),
    "dckmeans": Method(DCKMeans),
    "dckmeans_paper": Method(partial(DCKMeans, replay=False)),
    "weighted": Method(KMeans, weighted=True),
    "weighted_refit": Method(KMeans, always_refits=True, deletes=False, weighted=True),
    "bisecting": Method(BisectingKMeans, always_refits=True),
    "gmm": Method(GaussianMixture, always_refits=True),
    **{name: Method(shortcut) for name, shortcut in SHORTCUTS.items()},
}


@dataclass(frozen=True)
class Recipe:
    """A method with all its parameters: enough to make the same model again."""

    method: str
    max_iter: int
    seed: int
    parameters: dict[str, Any] = field(default_factory=dict)

    def prepare(self, data: Workload, kept: np.ndarray | None = None) -> Callable[[], Any]:
        """Gather the rows now and return the call that fits them, so that a clock sees only the fit."""
        method = METHODS[self.method]
        rows = slice(None) if kept is None else kept
        arguments = {"ids": data.ids[rows]} if method.takes_ids else {}
        if method.weighted:
            arguments["sample_weight"] = data.weights(self.seed)[rows]
        model = method.build(data.k, max_iter=self.max_iter, random_state=self.seed, **self.parameters)
        return partial(model.fit, data.X[rows], **arguments)

    def fit(self, data: Workload, kept: np.ndarray | None = None) -> Any:
        return self.prepare(data, kept)()
