"""The time of one fit and the requests that follow it, by the study's timer."""

from collections.abc import Callable, Sequence
from statistics import median
from time import perf_counter
from typing import Any

import numpy as np
from numba.core.event import install_recorder

from kmlib.study._clock import answer_request, fit_with_labels, projected_total, seconds, settle, timed

Row = dict[str, Any]
ITERATIONS = 10
N_REQUESTS = 1000
_FEWEST_TIMED = 5


def requests(n_ids: int, seed: int, count: int = N_REQUESTS) -> list[int]:
    """Ids to delete: uniform, without replacement, and at most half of them."""
    return np.random.default_rng(seed).choice(n_ids, min(count, n_ids // 2), replace=False).tolist()


def stream(
    model: Any,
    X: np.ndarray,
    wanted: Sequence,
    budget: float,
    answer: Callable[[Any, Any], str] = answer_request,
    **arguments: Any,
) -> Row:
    """Time a fit, then each request. Once those have taken `budget` seconds, the rest is projected.

    If a rare path had to be compiled in spite of the warm-up, everything is timed again.
    """
    with install_recorder("numba:compile") as compilations:
        row = _stream(model, X, wanted, budget, answer, arguments)
    if compilations.buffer:
        row = _stream(model, X, wanted, budget, answer, arguments)
    return row | {"repeated": bool(compilations.buffer)}


def _stream(
    model: Any, X: np.ndarray, wanted: Sequence, budget: float, answer: Callable, arguments: Row
) -> Row:
    arguments = {"ids": np.arange(len(X))} | arguments
    settle()
    fit = seconds(fit_with_labels, model, X, **arguments)
    row = {"fit_seconds": fit, "loss": model.inertia_, "n_iter": model.n_iter_, "n_requests": len(wanted)}
    deadline, answers = perf_counter() + budget, []
    for request in wanted:
        answers.append(timed(answer, model, request))
        if len(answers) >= _FEWEST_TIMED and perf_counter() > deadline:
            break
    if not answers:
        return row | {"n_timed": 0, "median_seconds": np.nan}
    outcomes, latencies = zip(*answers, strict=True)
    total = projected_total(latencies, len(wanted))
    return row | {
        "amortized_seconds": (fit + total) / len(wanted),
        "mean_seconds": total / len(wanted),
        "median_seconds": median(latencies),
        "n_timed": len(latencies),
        "refits": outcomes.count("refit"),
    }


def warm_up(model: Any, X: np.ndarray) -> None:
    """Load the compiled code of a fit and of each kind of request, on a slice of the rows."""
    X = np.array(X[: max(3000, 5 * model.n_clusters)])
    fit_with_labels(model, X, ids=np.arange(len(X)))
    seeds = getattr(model, "seed_ids_", [])
    for request in (*seeds[-1:], 0, 1, list(range(2, len(X) // 20))):
        model.delete(request, missing="ignore")
    model.insert(X[:1], ids=[len(X)])
