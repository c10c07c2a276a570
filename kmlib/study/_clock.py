"""The one timer of the study and the benchmarks, and the rules that keep a comparison fair."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import cache, partial
from statistics import median
from time import perf_counter, process_time, sleep
from typing import Any

import numba
from numba.core.event import install_recorder
from threadpoolctl import ThreadpoolController

_ROUNDS = 5
_TURN_SECONDS = 0.04
repeats: list[None] = []  # an entry for each run of this process that was made twice


def timed(function: Callable, *args: Any, **kwargs: Any) -> tuple[Any, float]:
    """The result of one call, and the seconds that it took."""
    start = perf_counter()
    result = function(*args, **kwargs)
    return result, perf_counter() - start


def seconds(function: Callable, *args: Any, **kwargs: Any) -> float:
    """Time one call."""
    return timed(function, *args, **kwargs)[1]


def without_compiling(run: Callable[[], Any]) -> Any:
    """The result of a timed run, made again if a rare kernel had to be compiled in spite of the warm-up."""
    with install_recorder("numba:compile") as compilations:
        result = run()
    if not compilations.buffer:
        return result
    repeats.append(None)
    return run()


def last_step(model: Any) -> Any:
    """The clustering at the end of a pipeline, or the model itself."""
    return model.steps[-1][1] if hasattr(model, "steps") else model


def fit_with_labels(model: Any, X: Any, **arguments: Any) -> Any:
    """What counts as a fit. Our labels are computed on demand, and every peer's fit includes its own."""
    model.fit(X, **arguments)
    _ = last_step(model).labels_
    return model


def answer_request(model: Any, ids: Any) -> str:
    """What counts as a request: the deletion, and usable centres after it. Returns the outcome."""
    result = model.delete(ids)
    _ = last_step(model).cluster_centers_
    return getattr(result, "outcome", "updated")


def settle() -> None:
    """Wait until the last contestant's threads sleep.

    OpenMP and BLAS workers spin for up to 200 ms after their job, and would take cores from the next library.
    """
    for _ in range(25):
        used = process_time()
        sleep(0.012)
        if process_time() - used < 0.002:
            return


def race(
    contestants: Mapping[str, Callable[[], float]], budget: float, warm_up: bool = True
) -> dict[str, Any]:
    """Return each contestant's median time as NAME_seconds, and the number of rounds.

    A contestant returns the seconds that it took, so it can prepare off the clock. A fast one runs
    several times in its turn. No round starts once `budget` seconds have passed.
    """
    if warm_up:
        for contestant in contestants.values():
            contestant()
    times: dict[str, list[float]] = {name: [] for name in contestants}
    deadline, rounds = perf_counter() + budget, 0
    while rounds == 0 or (rounds < _ROUNDS and perf_counter() < deadline):
        rounds += 1
        for name, contestant in contestants.items():
            settle()
            end_of_turn = perf_counter() + _TURN_SECONDS
            times[name].append(contestant())
            while perf_counter() < end_of_turn:
                times[name].append(contestant())
    return {f"{name}_seconds": median(values) for name, values in times.items()} | {"rounds": rounds}


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def blas_threads(count: int | None) -> AbstractContextManager:
    """Limit BLAS to `count` threads within a block. None leaves it as it is."""
    return _thread_pools().limit(limits=count, user_api="blas")


def better_blas_threads(fit: Callable[[], object], budget: float) -> int:
    """One BLAS thread or as many as we have: whichever makes a peer's warmed-up `fit` faster.

    Within one of scikit-learn's fits, spinning BLAS threads can slow its own OpenMP loops.
    """

    def under(count: int) -> float:
        with blas_threads(count):
            return seconds(fit)

    counts = sorted({1, numba.get_num_threads()})
    if len(counts) == 1:
        return 1
    times = race({str(count): partial(under, count) for count in counts}, budget, warm_up=False)
    return min(counts, key=lambda count: times[f"{count}_seconds"])
