"""Fair timing: contestants take turns, and each starts on an idle machine."""

import time
from collections.abc import Callable, Mapping
from functools import partial
from statistics import median
from typing import Any

import numpy as np

Row = dict[str, Any]
ITERATIONS = 10
N_REQUESTS = 1000
_ROUNDS = 5
_TURN_SECONDS = 0.04


def seconds(function: Callable, *args: Any, **kwargs: Any) -> float:
    """Time one call."""
    start = time.perf_counter()
    function(*args, **kwargs)
    return time.perf_counter() - start


def timer(function: Callable, *args: Any, **kwargs: Any) -> Callable[[], float]:
    """Make a contestant for `race` out of one call."""
    return partial(seconds, function, *args, **kwargs)


def settle() -> None:
    """Wait until the last contestant's threads sleep.

    OpenMP and BLAS workers spin for up to 200 ms after their job, and would take cores from the next library.
    """
    for _ in range(100):
        used = time.process_time()
        time.sleep(0.012)
        if time.process_time() - used < 0.002:
            return


def race(contestants: Mapping[str, Callable[[], float]], budget: float, warm_up: bool = True) -> Row:
    """Return each contestant's median time as NAME_seconds, and the number of rounds.

    A contestant returns the seconds that it took, so it can prepare off the clock. A fast one runs
    several times in its turn. No round starts once `budget` seconds have passed.
    """
    if warm_up:
        for contestant in contestants.values():
            contestant()
    times: dict[str, list[float]] = {name: [] for name in contestants}
    deadline, rounds = time.perf_counter() + budget, 0
    while rounds == 0 or (rounds < _ROUNDS and time.perf_counter() < deadline):
        rounds += 1
        for name, contestant in contestants.items():
            settle()
            end_of_turn = time.perf_counter() + _TURN_SECONDS
            times[name].append(contestant())
            while time.perf_counter() < end_of_turn:
                times[name].append(contestant())
    return {f"{name}_seconds": median(values) for name, values in times.items()} | {"rounds": rounds}


def requests(n_rows: int, seed: int) -> list[int]:
    """Ids to delete: uniform, without replacement."""
    return np.random.default_rng(seed).choice(n_rows, N_REQUESTS, replace=False).tolist()


def stream(model: Any, X: np.ndarray, seed: int, budget: float) -> Row:
    """Time one fit and 1,000 single deletions, reading the centres after each.

    Once `budget` seconds have passed, the rest is projected from the mean so far. That mean leaves out
    the first request, which may build state that later ones reuse.
    """

    def forget(row_id: int) -> np.ndarray:
        outcomes.append(model.delete(row_id).outcome)
        return model.cluster_centers_

    outcomes: list[str] = []
    latencies: list[float] = []
    ids = requests(len(X), seed)
    settle()
    fit = seconds(model.fit, X)
    deadline = time.perf_counter() + budget
    for row_id in ids:
        latencies.append(seconds(forget, row_id))
        if len(latencies) >= 10 and time.perf_counter() > deadline:
            break
    projected = (N_REQUESTS - len(latencies)) * np.mean(latencies[1:])
    return {
        "fit_seconds": fit,
        "amortized_seconds": (fit + sum(latencies) + projected) / N_REQUESTS,
        "median_seconds": median(latencies),
        "n_timed": len(latencies),
        "refits": outcomes.count("refit"),
    }


def warm_up_deletion(model: Any, X: np.ndarray) -> None:
    """Load the compiled code of a fit and of deletions, on a slice of the rows."""
    model.fit(X[:3000])
    for row_id in range(20):
        model.delete(row_id)
    model.delete(list(range(20, 200)))
