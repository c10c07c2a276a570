"""Where a study's rows come from: the profile's data sets or a user's table, each read once."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .. import datasets
from ._profiles import Profile
from ._requests import Order
from ._workload import Workload


@dataclass(eq=False)
class Source:
    """The sets called `names`, or else `data`, read with the `options` of `read_table`."""

    names: tuple[str, ...]
    data: Any
    options: dict[str, Any]
    order: Order

    def __post_init__(self) -> None:
        given = [name for name, value in self.options.items() if value is not None and name != "scale"]
        given += ["scale"] * (self.options["scale"] != "minmax")
        if self.data is None and given:
            raise ValueError(f"Options for your own table ({', '.join(given)}) need data as well.")

    @property
    def dtype(self) -> str:
        return "float64" if self.options["scale"] == "none" else "float32"  # unscaled values may not fit

    @cached_property
    def table(self) -> datasets.Table:
        if isinstance(self.data, datasets.Table):
            return self.data
        given = {name: value for name, value in self.options.items() if value is not None}
        return datasets.read_table(self.data, **given)

    @cached_property
    def workloads(self) -> list[Workload]:
        if self.data is None:
            found = (Workload.of(datasets.load_dataset(name)) for name in self.names)
            return [replace(data, order=self.order) for data in found]
        return [replace(Workload.of(self.table.dataset, self.dtype, self.table), order=self.order)]

    @property
    def own_table(self) -> dict[str, Any] | None:
        """What the manifest says of a user's table."""
        if self.data is None:
            return None
        (data,) = self.workloads
        record = self.options | {"file": data.title, "k": data.k, "notes": self.table.notes}
        # As it will be read back, so that a tuple or a NumPy integer still matches on resuming.
        return json.loads(json.dumps(record, default=lambda value: np.asarray(value).tolist()))

    def check_requests(self, profile: Profile) -> None:
        """Try a user's function now, so that its mistake is one error and not a failure of every run."""
        if callable(self.order):
            for data in self.workloads:
                for seed in range(profile.replicates):
                    data.requests(seed, data.affordable_deletions(profile.n_deletions))
