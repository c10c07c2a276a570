"""The orders in which ids can be erased. Each gives at least `count` ids, and may name one repeatedly."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from ..cluster import KMeans

Order = str | Callable[[np.ndarray, np.ndarray, int], Any]

_STREAM = 1  # of RandomState, which NumPy keeps the same in every release


def _shuffled(values: np.ndarray, seed: int) -> np.ndarray:
    return np.random.RandomState([seed, _STREAM]).permutation(values)


def _uniform(X: np.ndarray, ids: np.ndarray, k: int, seed: int, count: int) -> Any:
    return _shuffled(np.unique(ids), seed)


def _outliers(X: np.ndarray, ids: np.ndarray, k: int, seed: int, count: int) -> Any:
    model = KMeans(k, max_iter=10, random_state=seed).fit(X, ids=ids)
    distances = np.square(X - model.cluster_centers_[model.labels_]).sum(axis=1, dtype=np.float64)
    return ids[np.argsort(-distances, kind="stable")]


def _cluster(X: np.ndarray, ids: np.ndarray, k: int, seed: int, count: int) -> Any:
    labels = KMeans(k, max_iter=10, random_state=seed).fit(X, ids=ids).labels_
    rows = _shuffled(np.arange(len(X)), seed)
    return ids[rows[np.argsort(labels[rows] != labels[rows[0]], kind="stable")]]


def _seeds(X: np.ndarray, ids: np.ndarray, k: int, seed: int, count: int) -> Any:
    # Erasing a seed makes another row a seed, so the stream has to follow a model.
    model, erased = KMeans(k, max_iter=1, random_state=seed).fit(X, ids=ids), []
    for turn in range(count):
        erased.append(model.seed_ids_[turn % k])
        model.delete(erased[-1:])
    return erased


ORDERS = {"uniform": _uniform, "outliers": _outliers, "cluster": _cluster, "seeds": _seeds}


def check_order(order: Any) -> Order:
    if not callable(order) and not (isinstance(order, str) and order in ORDERS):
        raise ValueError(
            f"requests must be one of {', '.join(ORDERS)}, or a function of (X, ids, seed), not {order!r}."
        )
    return order


def stream(order: Order, X: np.ndarray, ids: np.ndarray, k: int, seed: int, count: int) -> list:
    """The first `count` distinct ids to erase."""
    if isinstance(order, str):
        with warnings.catch_warnings(action="ignore"):  # the measured fits record their own
            named = ORDERS[order](X, ids, k, seed, count)
    else:  # copies, so that a function that sorts or shuffles in place cannot alter the data
        named = order(X.copy(), ids.copy(), seed)
    erased = list(dict.fromkeys(np.asarray(list(named)).tolist()))[:count]
    if (found := len(set(ids.tolist()).intersection(erased))) < count:
        raise ValueError(
            f"The requests function must start with {count} distinct ids of the data, but gave {found}."
        )
    return np.asarray(erased, ids.dtype).tolist()  # a float 7.0 names the id 7
