"""Builders of scikit-learn's models, and of the pipelines that mix its steps with ours."""

from typing import Any, Self

import numpy as np
from sklearn import cluster, pipeline
from sklearn.preprocessing import StandardScaler

from ..sklearn import KMeans, make_pipeline


def sklearn_kmeans(k: int, *, max_iter: int, **parameters: Any) -> cluster.KMeans:
    """Under a limit below its default, it stops by the same rule as ours. Otherwise it keeps its defaults."""
    model = cluster.KMeans(k, **parameters)
    return model if max_iter == model.max_iter else model.set_params(max_iter=max_iter, tol=0)


def _plain_seeds(X: np.ndarray, k: int, random_state: Any) -> np.ndarray:
    return cluster.kmeans_plusplus(X, k, random_state=random_state, n_local_trials=1)[0]


def sklearn_plain_kmeans(k: int, **parameters: Any) -> cluster.KMeans:
    """The algorithm of `kmlib.KMeans`: one draw for each seed, and no tolerance."""
    return cluster.KMeans(k, init=_plain_seeds, n_init=1, tol=0, **parameters)


def minibatch(k: int, *, max_iter: int, random_state: int) -> cluster.MiniBatchKMeans:
    """Its limit counts passes over the rows, so it keeps its own unless ours is lower."""
    return cluster.MiniBatchKMeans(k, max_iter=min(max_iter, 100), random_state=random_state)


def sklearn_pipeline(k: int, **parameters: Any) -> pipeline.Pipeline:
    return pipeline.make_pipeline(StandardScaler(), cluster.KMeans(k, **parameters))


class _LastStepOnly(pipeline.Pipeline):
    """The mistake that is easy to make: the clustering forgets, and the scaler before it does not."""

    def fit(self, X: np.ndarray, *, ids: np.ndarray) -> Self:
        return super().fit(X, kmeans__ids=ids)

    def delete(self, ids: Any) -> Any:
        return self[-1].delete(ids)


def last_step_only(k: int, **parameters: Any) -> pipeline.Pipeline:
    return _LastStepOnly([("scaler", StandardScaler()), ("kmeans", KMeans(k, **parameters))])


def our_pipeline(scaler: type, k: int, **parameters: Any) -> Any:
    return make_pipeline(scaler(), KMeans(k, **parameters))
