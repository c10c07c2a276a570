"""An erasure that is on disk when it returns, by each route, beside scikit-learn's refit."""

from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from math import inf
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import numba
import numpy as np
import pandas as pd

import kmlib
from kmlib.report import fmt
from kmlib.sklearn import KMeans
from kmlib.study import DEFAULT_ITERATIONS
from kmlib.study._clock import fit_with_labels, seconds, timed
from kmlib.study._methods import Recipe
from kmlib.study._metrics import loss
from kmlib.study._tables import Row
from kmlib.study._workload import Workload

from .benchmark import Benchmark, time_requests
from .cases import SETS, Case, first_rows
from .fits import one_fit
from .page import by_case, span, speedups
from .peak import resident_bytes

_SEEDS, _REQUESTS = 3, 1000
_REWRITES = 3  # requests by the routes that write the whole file, whose time hardly varies
_WARM_UP_ROWS = 25_000  # enough for every kernel that a large fit uses
_TENTH, _LARGEST = Case("gaussian"), Case("gaussian", 5, 25, 1_000_000)
_CASES = (*(Case(name, n_features=128 if name == "mnist" else 0) for name in SETS), _LARGEST)
_ROUTES = {"memory": "In memory only", "store": "`Store`", "save": "`delete`, `save`", "edit": "`kmlib.edit`"}


def _named(rows: Any) -> list[str]:
    return [f"c-{row:07}" for row in rows]


def _fitted(X: np.ndarray, ids: list[str], k: int, seed: int) -> KMeans:
    return fit_with_labels(KMeans(k, random_state=seed), X, ids=ids)


def _folder() -> TemporaryDirectory:
    """In the working folder, since the temporary one may be in memory, where a sync costs nothing."""
    return TemporaryDirectory(prefix=".benchmark-", dir=Path.cwd())


def durable(data: Workload, budget: float) -> Iterator[Row]:
    with kmlib.settings(allow_centred=True):  # principal components
        _erase_by_each_route(first_rows(data, _WARM_UP_ROWS), 0, 50)
        opening = _opening(data) if data.name == _LARGEST.name else {}
        for seed in range(_SEEDS):
            yield {"seed": seed} | _erase_by_each_route(data, seed, _REQUESTS) | opening


def _erase_by_each_route(data: Workload, seed: int, count: int) -> Row:
    """The mean time of a request, none of which is projected, and both sides' loss on the remaining rows."""
    erased = data.requests(seed, data.affordable_deletions(count))
    ids, model = _named(erased), _fitted(data.X, _named(data.ids), data.k, seed)
    with _folder() as folder:
        with kmlib.Store.create(Path(folder, "store"), model) as store:
            commits = _time_commits(store)
            times = {"store": _mean_seconds(partial(_erase, store, store.model), ids)}
            centres = store.model.cluster_centers_
        times["memory"] = _mean_seconds(partial(_erase, model, model), ids)
        assert np.array_equal(centres, model.cluster_centers_)
        model.save(file := Path(folder, "model"))
        others = model.ids_[:: len(model.ids_) // (2 * _REWRITES)].tolist()
        times["save"] = _mean_seconds(partial(_erase_and_save, model, file), others[:_REWRITES])
        times["edit"] = _mean_seconds(partial(_edit, file), others[-_REWRITES:])
    remaining = data.without(erased)
    rest = replace(data, X=data.X[remaining], ids=data.ids[remaining])
    row = {f"{route}_seconds": taken for route, taken in times.items()}
    row |= {"n_requests": len(ids), "disk_seconds": fmean(commits), "kmlib_loss": loss(rest.X, centres)}
    return row | one_fit("sklearn", rest, Recipe("sklearn_refit", DEFAULT_ITERATIONS, seed))


def _mean_seconds(request: Callable[[str], Any], ids: list[str]) -> float:
    return time_requests(request, ids, inf)["mean_seconds"]


def _time_commits(store: Any) -> list[float]:
    """A list that gets the time which each of the store's requests spends on its file."""
    commit, times = store._keeper.commit, []
    store._keeper.commit = lambda *change: times.append(seconds(commit, *change))
    return times


def _erase(writer: Any, model: KMeans, id_: str) -> None:
    writer.delete(id_)
    _ = model.cluster_centers_


def _erase_and_save(model: KMeans, file: Path, id_: str) -> None:
    model.delete(id_)
    model.save(file)


def _edit(file: Path, id_: str) -> None:
    with kmlib.edit(file) as model:
        model.delete(id_)


def _opening(data: Workload) -> Row:
    """A fit, and the opening of its store, each in a fresh process so that the peak is its own."""
    row = {}
    with _folder() as folder:
        for name, part in (("small", first_rows(data, _WARM_UP_ROWS)), ("whole", data)):
            np.save(Path(folder, f"{name}.npy"), part.X)
            model = _fitted(part.X, _named(part.ids), part.k, 0)
            with kmlib.Store.create(Path(folder, name), model) as store:
                store.delete(model.ids_[len(part.X) // 2])  # a store that is in use has holes
        for name, job in (("fit", partial(_read_and_fit, data.k)), ("open", _open_and_erase)):
            with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as child:
                measured = child.submit(_time_and_memory, job, folder, numba.get_num_threads())
                row[f"{name}_seconds"], row[f"{name}_bytes"] = measured.result()
    return row


def _time_and_memory(job: Callable[[Path], float], folder: str, threads: int) -> tuple[float, int]:
    numba.set_num_threads(threads)
    job(Path(folder, "small"))
    before = resident_bytes(peak=False)
    return job(Path(folder, "whole")), resident_bytes(peak=True) - before


def _read_and_fit(k: int, path: Path) -> float:
    """The rows and ids count towards a fit's memory, but making them is off its clock."""
    X = np.load(path.with_suffix(".npy"))
    return seconds(_fitted, X, _named(range(len(X))), k, 0)


def _open_and_erase(path: Path) -> float:
    """The first request counts, so that nothing can be put off until then."""
    store, taken = timed(kmlib.Store, path)
    with store:
        return taken + seconds(store.delete, *_named([0]))


def _show_routes(rows: pd.DataFrame) -> pd.DataFrame:
    cases = by_case(rows)
    ratios = {label: cases["sklearn_seconds"] / cases[f"{route}_seconds"] for route, label in _ROUTES.items()}
    lines = {"Route": list(ratios), "Over scikit-learn's refit": list(map(speedups, ratios.values()))}
    if _LARGEST.name in cases.index:
        lines["On the largest"] = [fmt.times(ratio[_LARGEST.name]) for ratio in ratios.values()]
    return pd.DataFrame(lines | {"Our loss": span(cases["kmlib_loss"] / cases["sklearn_loss"], fmt.excess)})


def _show_growth(rows: pd.DataFrame) -> pd.DataFrame:
    lines = []
    for _, case in by_case(rows).filter([_TENTH.name, _LARGEST.name], axis=0).iterrows():
        line = {"Rows": f"{case['n_rows']:,.0f}", "A commit": fmt.milliseconds(case["disk_seconds"])}
        if pd.notna(case.get("open_seconds")):
            line["Opening over a fit: time"] = fmt.times(case["open_seconds"] / case["fit_seconds"])
            line["Memory"] = fmt.times(case["open_bytes"] / case["fit_bytes"])
        lines.append(line)
    return pd.DataFrame(lines)


BENCHMARKS = {"durable": Benchmark(durable, _CASES, {"durable": _show_routes, "opening": _show_growth})}
