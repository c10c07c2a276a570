"""The study: measure once, read many times."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from .. import datasets
from .._resources import data_dir
from ._experiments import generated
from ._manifest import conditions, profile_of
from ._metrics import release_distances
from ._plan import plan
from ._profiles import PROFILES, Profile
from ._store import Store
from ._tables import EXPERIMENTS
from ._tasks import Finished, Task, run_all
from ._workload import Workload


class Study:
    """The experiments of one profile, and the folder that holds their results.

    Parameters
    ----------
    profile : "quick", "paper" or a `Profile`.
    out_dir : results are measured into its `results` folder, and resumed from there.
        With None, the committed results of the paper profile are read and nothing is written.
    data, k, label, id, scale : a table to study in place of the profile's data sets,
        as for `kmlib.datasets.read_table`.
    jobs : processes for the untimed runs; -1 means one for each core.
    scheduler : address of a Dask scheduler for the untimed runs, in place of `jobs`.
    """

    def __init__(
        self,
        profile: str | Profile = "paper",
        out_dir: str | os.PathLike | None = None,
        *,
        data: str | os.PathLike | None = None,
        k: int | None = None,
        label: str | None = None,
        id: str | None = None,
        scale: str = "minmax",
        jobs: int = 1,
        scheduler: str | None = None,
    ) -> None:
        if not isinstance(profile, Profile):
            if profile not in PROFILES:
                raise ValueError(f"Unknown profile {profile!r}. Choose {' or '.join(PROFILES)}.")
            profile = PROFILES[profile]
        if data is None and (k, label, id, scale) != (None, None, None, "minmax"):
            raise ValueError("k, label, id and scale describe your own table, so they need data as well.")
        if out_dir is None and (data is not None or profile != PROFILES["paper"]):
            raise ValueError(
                "Only the paper profile on its own data is committed. Give an out_dir to measure."
            )
        if not isinstance(jobs, int) or (jobs < 1 and jobs != -1):
            raise ValueError(f"jobs must be a positive whole number, or -1 for every core, not {jobs!r}.")
        if scheduler is not None and jobs != 1:
            raise ValueError("Give either jobs or a scheduler, not both.")
        self._profile = profile if data is None else replace(profile, datasets=("own",))
        self.out_dir = None if out_dir is None else Path(out_dir)
        self._store = Store((self.out_dir or data_dir()) / "results")
        self._data = None if data is None else Path(data)
        self._table_options: dict[str, Any] = {"k": k, "label": label, "id": id, "scale": scale}
        self._dtype = "float64" if scale == "none" else "float32"  # unscaled values may not fit float32
        self._jobs, self._scheduler = jobs, scheduler

    @classmethod
    def read(cls, folder: str | os.PathLike) -> "Study":
        """Open a `results` folder as it is. Needs no data, measures nothing and writes nothing."""
        study = cls()
        study._store = Store(Path(folder))
        return study

    @property
    def profile(self) -> Profile:
        """The settings under which the results are, or were, measured."""
        return self._profile if self.out_dir else profile_of(self.manifest)

    @property
    def manifest(self) -> dict[str, Any]:
        """What was measured, with what code and where."""
        if self.out_dir:
            self._complete([], progress=False)
        return self._store.manifest()

    def results(self, name: str) -> pd.DataFrame:
        """One of `EXPERIMENTS`, after measuring whatever it still lacks."""
        if name not in EXPERIMENTS:
            raise ValueError(f"Unknown experiment {name!r}. Choose from {', '.join(EXPERIMENTS)}.")
        if self.out_dir:
            self._complete([name], progress=False)
        return self._store.read_table(name)

    def measure_all(self, progress: bool = True) -> None:
        """Measure whatever is missing, and check every table."""
        if self.out_dir:
            self._complete(EXPERIMENTS, progress)
        for name in EXPERIMENTS:
            self._store.read_table(name)

    @cached_property
    def _workloads(self) -> list[Workload]:
        if self._data is None:
            return [Workload.of(datasets.load_dataset(name)) for name in self._profile.datasets]
        table = datasets.read_table(self._data, **self._table_options)
        return [Workload.of(table.dataset, self._dtype, table.notes)]

    @cached_property
    def _conditions(self) -> dict[str, Any]:
        own_table = None
        if self._data is not None:
            (table,) = self._workloads
            own_table = self._table_options | {
                "file": table.title,
                "k": int(table.k),
                "notes": [*table.notes],
            }
        digests = {data.name: data.digest for data in self._workloads}
        return conditions(self._profile, digests, own_table, self._dtype)

    def _complete(self, tables: Sequence[str], progress: bool) -> None:
        store = self._store
        store.require(self._conditions)
        if store.is_started() and all(map(store.has_table, tables)):
            return
        tasks = plan(self._profile, self._workloads)
        with store.writing(self._conditions):
            missing = {table for table in tables if not store.has_table(table)}
            self._run([task for task in tasks if missing.intersection(task.tables)], progress)
            # A run can fill several tables, so more than those asked for may now be complete.
            for table in EXPERIMENTS:
                sources = [task for task in tasks if table in task.tables]
                if not store.has_table(table) and all(store.has_run(task.name) for task in sources):
                    runs = [store.read_run(task.name) for task in sources]
                    rows = [row for run in runs for row in run.rows[table]]
                    store.write_table(table, rows, sum(run.seconds for run in runs))

    def _run(self, tasks: list[Task], progress: bool) -> None:
        pending = []
        for task in tasks:
            if self._store.has_run(task.name):
                self._store.read_run(task.name)  # report damage now, not after hours of measuring
            else:
                pending.append(task)
        done = len(tasks) - len(pending)
        with tqdm(
            desc="Measuring", total=len(tasks), initial=done, unit="run", mininterval=1, disable=not progress
        ) as bar:

            def keep(finished: Finished) -> None:
                self._store.write_run(finished)
                bar.set_postfix_str(finished.name, refresh=False)
                bar.update()

            try:
                run_all(pending, self._jobs, self._scheduler, keep)
            finally:
                release_distances()
                generated.cache_clear()
