"""The time of a fit by each of the five estimators' algorithms, beside the peers."""

from collections.abc import Iterator
from typing import Any

import numba
import numpy as np
import sklearn.cluster
import sklearn.mixture

from kmlib import BisectingKMeans, GaussianMixture, KMeans
from kmlib.study._clock import fit_with_labels, timer

from .cases import Case, seed_centers
from .peers import WIDE, race_with_peers, race_with_sklearn
from .streams import ITERATIONS, Row

_TRIALS = 5
_WIDE_MIXTURE_ROWS = 10_000


@numba.njit(parallel=True, fastmath=True)
def _read_once(values: np.ndarray) -> float:
    total = np.float32(0)
    for i in numba.prange(len(values)):
        total += values[i]
    return float(total)


def fit_from_centers(case: Case, budget: float) -> Iterator[Row]:
    """Lloyd from given centres: we, every peer, and a loop that only reads the data."""
    X = case.X.astype(np.float32)
    ours = KMeans(case.k, init=seed_centers(X, case.k), max_iter=ITERATIONS, random_state=0)
    _read_once(X.ravel())
    yield race_with_peers(ours, X, budget, read=timer(_read_once, X.ravel()))


def fit_with_seeding(case: Case, budget: float) -> Iterator[Row]:
    """Each library's own k-means++, then Lloyd."""
    ours = KMeans(case.k, max_iter=ITERATIONS, random_state=0)
    theirs = sklearn.cluster.KMeans(case.k, n_init=1, max_iter=ITERATIONS, tol=0, random_state=0)
    yield _duel(ours, theirs, case.X.astype(np.float32), budget)


def agreement(case: Case, budget: float) -> Iterator[Row]:
    """Twenty float64 iterations from the same centres: the times, and the gap between the losses."""
    start = seed_centers(case.X, case.k)
    options: dict[str, Any] = {"init": start, "max_iter": 20, "tol": 0, "random_state": 0}
    ours, theirs = KMeans(case.k, **options), sklearn.cluster.KMeans(case.k, n_init=1, **options)
    yield _duel(ours, theirs, case.X, budget) | {"loss_gap": abs(ours.inertia_ / theirs.inertia_ - 1)}


def bisecting(case: Case, budget: float) -> Iterator[Row]:
    """Five k-means++ trials for each split of the cluster with the largest loss."""
    options = {"max_iter": ITERATIONS, "random_state": 0}
    ours = BisectingKMeans(case.k, n_trials=_TRIALS, **options)
    theirs = sklearn.cluster.BisectingKMeans(case.k, init="k-means++", n_init=_TRIALS, tol=0, **options)
    yield _duel(ours, theirs, case.X.astype(np.float32), budget)


def mixture(case: Case, budget: float) -> Iterator[Row]:
    """Full-covariance EM from the same start. Both use float64 where scikit-learn fails in float32."""
    rows, title, d = case.X, case.title, case.X.shape[1]
    # scikit-learn needs up to a minute for one step on all of MNIST, and seconds on Botnet.
    steps = 1 if d >= WIDE else 3 if d > 100 else ITERATIONS
    if d >= WIDE and len(rows) > _WIDE_MIXTURE_ROWS:
        rows, title = rows[:_WIDE_MIXTURE_ROWS], f"{title}, first {_WIDE_MIXTURE_ROWS:,} rows"
    start = GaussianMixture(case.k, max_iter=0, random_state=0).fit(rows)
    for dtype in (np.float32, np.float64):
        X = rows.astype(dtype)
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
        try:
            ours.fit(X[:: len(X) // 200])
            times = race_with_sklearn(ours, theirs, X, budget)
        except ValueError:
            if dtype is np.float64:
                raise
            continue
        gap = abs(ours.lower_bound_ / theirs.lower_bound_ - 1)
        yield times | {"title": title, "dtype": X.dtype.name, "n_iter": steps, "likelihood_gap": gap}
        return


def _duel(ours: Any, theirs: Any, X: np.ndarray, budget: float) -> Row:
    fit_with_labels(ours, X)
    theirs.fit(X[::20])
    row = race_with_sklearn(ours, theirs, X, budget)
    return row | {"kmlib_loss": ours.inertia_, "sklearn_loss": theirs.inertia_}
