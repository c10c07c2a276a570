"""What a study measures: its rows, each read once, its runs, and what the manifest says of them."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..datasets import Table, load_dataset, read_table
from . import _command
from ._code import code_digest
from ._methods import Method
from ._plan import plan
from ._profiles import Profile
from ._requests import Order
from ._tasks import Task
from ._workload import Workload


@dataclass(eq=False)
class Subject:
    """The profile's data sets, or else `data`, read with the `options` of `read_table`."""

    profile: Profile
    data: Any
    options: dict[str, Any]
    methods: dict[str, Method]
    order: Order
    folder: Path  # of the results

    def __post_init__(self) -> None:
        self._given = {name: value for name, value in self.options.items() if value is not None}
        if self._given.get("scale") == "minmax":
            del self._given["scale"]
        if self.data is None and self._given:
            raise ValueError(f"Options for your own table ({', '.join(self._given)}) need data as well.")

    @cached_property
    def workloads(self) -> list[Workload]:
        if self.data is None:
            return [Workload.of(load_dataset(name), order=self.order) for name in self.profile.datasets]
        table = self.data if isinstance(self.data, Table) else read_table(self.data, **self._given)
        return [Workload.of(table.dataset, self._dtype, table=table, order=self.order)]

    @cached_property
    def tasks(self) -> list[Task]:
        commands = _command.tasks(self.data, self.options, self.workloads[0])
        return plan(self.profile, self.workloads, self.methods, self.folder) + commands

    @property
    def _dtype(self) -> str:
        return "float64" if self.options["scale"] == "none" else "float32"  # unscaled values may not fit

    @cached_property
    def record(self) -> dict[str, Any]:
        """The manifest's account of all this."""
        record: dict[str, Any] = {
            "profile": self.profile.name,
            "settings": asdict(self.profile),
            "data": {data.name: data.digest for data in self.workloads},
            "own_table": None,
            "dtype": self._dtype,
            "methods": {
                name: {"label": method.label or name, "code": code_digest(vars(method) | {"label": ""})}
                for name, method in self.methods.items()
            },
            "requests": {"name": self.order, "code": None}
            if isinstance(self.order, str)
            else {"name": getattr(self.order, "__name__", "custom"), "code": code_digest(self.order)},
        }
        for data in self.workloads:
            if table := data.table:
                notes = [
                    note for note in table.notes if not any(why in note for why in table.left_out.values())
                ]
                found = {"file": data.title, "k": data.k, "notes": notes, "left_out": table.left_out}
                record["own_table"] = self.options | found
                # Scaled rows stay the same when a column is renamed, or gets another unit.
                record["units"] = code_digest((table.columns, table.values))
        # As it will be read back, so that a tuple or a NumPy integer still matches on resuming.
        return json.loads(json.dumps(record, default=lambda value: np.asarray(value).tolist()))

    def check_requests(self) -> None:
        """Try a user's function now, so that its mistake is one error and not a failure of every run."""
        if callable(self.order):
            for data in self.workloads:
                for seed in range(self.profile.replicates):
                    data.requests(seed, data.affordable_deletions(self.profile.n_deletions))
