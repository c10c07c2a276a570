"""The time of a fit, beside the peers."""

from collections.abc import Callable, Iterator
from typing import Any

import numba
import numpy as np
import sklearn.cluster
import sklearn.mixture

from kmlib import BisectingKMeans, GaussianMixture, KMeans

from .cases import Case, seed_centers
from .peers import peer_fits, race_with_sklearn
from .timing import ITERATIONS, Row, race, timer

_TRIALS = 5


@numba.njit(parallel=True, fastmath=True)
def _read_once(values: np.ndarray) -> float:
    total = np.float32(0)
    for i in numba.prange(len(values)):
        total += values[i]
    return float(total)


def fit_from_centers(case: Case, budget: float) -> Iterator[Row]:
    """Lloyd from given centres: we, every peer, and a loop that only reads the data."""
    X = case.X.astype(np.float32)
    centers = seed_centers(X, case.k)
    ours = KMeans(case.k, init=centers, max_iter=ITERATIONS, random_state=0).fit(X)
    peers = {name: timer(fit) for name, fit in peer_fits(X, centers, ours.n_iter_).items()}
    contestants = {**_our_fits(ours, X), **peers, "read": timer(_read_once, X.ravel())}
    yield {"n_iter": ours.n_iter_, **race(contestants, budget)}


def fit_with_seeding(case: Case, budget: float) -> Iterator[Row]:
    """Each library's own k-means++, then Lloyd."""
    X = case.X.astype(np.float32)
    ours = KMeans(case.k, max_iter=ITERATIONS, random_state=0)
    theirs = sklearn.cluster.KMeans(case.k, n_init=1, max_iter=ITERATIONS, tol=0, random_state=0)
    yield _duel(ours, theirs, X, budget) | {"n_iter": ours.n_iter_, "sklearn_n_iter": theirs.n_iter_}


def agreement(case: Case, budget: float) -> Iterator[Row]:
    """Twenty float64 iterations from the same centres: the times, and the gap between the losses."""
    options: dict[str, Any] = {
        "init": seed_centers(case.X, case.k),
        "max_iter": 20,
        "tol": 0,
        "random_state": 0,
    }
    ours, theirs = KMeans(case.k, **options), sklearn.cluster.KMeans(case.k, n_init=1, **options)
    yield _duel(ours, theirs, case.X, budget) | {"loss_gap": abs(ours.inertia_ / theirs.inertia_ - 1)}


def bisecting(case: Case, budget: float) -> Iterator[Row]:
    """Five k-means++ trials for each split of the cluster with the largest loss."""
    options = {"max_iter": ITERATIONS, "random_state": 0}
    ours = BisectingKMeans(case.k, n_trials=_TRIALS, **options)
    theirs = sklearn.cluster.BisectingKMeans(case.k, init="k-means++", n_init=_TRIALS, tol=0, **options)
    X = case.X.astype(np.float32)
    for model in (ours, theirs):
        model.fit(X[::20])
    yield _duel(ours, theirs, X, budget, warm_up=False)


def mixture(case: Case, budget: float) -> Iterator[Row]:
    """Full-covariance EM from the same start. Both use float64 where scikit-learn fails in float32."""
    n, d = case.X.shape
    # scikit-learn needs up to a minute for one step on MNIST, and seconds on Botnet.
    steps = 1 if d > 500 else 3 if d > 100 else ITERATIONS
    start = GaussianMixture(case.k, max_iter=0, random_state=0).fit(case.X)
    for dtype in (np.float32, np.float64):
        X = case.X.astype(dtype)
        options: dict[str, Any] = {
            "weights_init": start.weights_,
            "means_init": start.means_.astype(dtype),
            "precisions_init": start.precisions_.astype(dtype),
            "max_iter": steps,
            "tol": 0,
            "random_state": 0,
        }
        ours = GaussianMixture(case.k, **options)
        # The start is given; "random_from_data" keeps older releases from running k-means all the same.
        theirs = sklearn.mixture.GaussianMixture(case.k, init_params="random_from_data", **options)
        ours.fit(X[:: n // 200])
        try:
            times = _duel(ours, theirs, X, budget, warm_up=d <= 100)
        except ValueError:
            if dtype is np.float64:
                raise
            continue
        gap = abs(ours.lower_bound_ / theirs.lower_bound_ - 1)
        yield times | {"dtype": X.dtype.name, "n_iter": steps, "likelihood_gap": gap}
        return


def _duel(ours: Any, theirs: Any, X: np.ndarray, budget: float, warm_up: bool = True) -> Row:
    return race_with_sklearn(_our_fits(ours, X), theirs, X, budget, warm_up)


def _our_fits(model: Any, X: np.ndarray) -> dict[str, Callable[[], float]]:
    """Our k-means finds `labels_` and `inertia_` on demand and scikit-learn in `fit`, so time both ways."""
    fits = {"kmlib": timer(model.fit, X)}
    if not isinstance(model, GaussianMixture):
        fits["labelled"] = timer(lambda: model.fit(X).inertia_)
    return fits
