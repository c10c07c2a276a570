"""A data set as the experiments use it: rows in the measuring type, ids, weights and requests."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import Any, TypeVar

import numpy as np

from ..datasets import Dataset, Table
from ._requests import Order, stream

_WEIGHTS = 2  # a stream of RandomState, apart from that of the requests

Result = TypeVar("Result")
LATEST: dict[Callable, tuple[list, Any]] = {}  # for each function, its last arguments and their result


@dataclass(frozen=True, eq=False)
class Workload(Dataset):
    """A `Dataset` with explicit ids, and `X` in the type that is measured."""

    ids: np.ndarray = field(repr=False)
    table: Table | None = field(default=None, repr=False)  # of a user's data
    order: Order = "uniform"
    _streams: dict[int, list] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, dataset: Dataset, dtype: str = "float32", **fields: Any) -> "Workload":
        ids = np.arange(len(dataset.X)) if dataset.ids is None else dataset.ids
        fields |= {"X": dataset.X.astype(dtype, copy=False), "ids": ids}
        return cls(**vars(dataset) | fields)

    @property
    def key(self) -> tuple[str, str, int]:
        """Identifies the workload in caches, even after it was sent to another process."""
        return self.digest, self.X.dtype.name, self.k

    def affordable_deletions(self, wanted: int) -> int:
        """At most `wanted` requests, a fifth of the ids, and as many as are sure to leave k rows."""
        sizes = np.sort(np.unique(self.ids, return_counts=True)[1])[::-1]
        safe = int(np.count_nonzero(np.cumsum(sizes) <= len(self.X) - self.k))
        return min(wanted, max(1, len(sizes) // 5), safe)

    def requests(self, seed: int, count: int) -> list:
        """Ids to erase, the same for every method. A shorter stream is the start of a longer one."""
        if len(self._streams.get(seed, ())) < count:
            self._streams[seed] = stream(self.order, self.X, self.ids, self.k, seed, count)
        return self._streams.get(seed, [])[:count]

    def weights(self, seed: int) -> np.ndarray:
        """A weight in (0, 1] for each row, which the row keeps when others are deleted."""
        return 1.0 - np.random.RandomState([seed, _WEIGHTS]).random_sample(len(self.X))

    def rows_of(self, ids: list) -> list[np.ndarray]:
        """The positions of each id's rows."""
        order = np.argsort(self.ids, kind="stable")
        starts, ends = (np.searchsorted(self.ids, ids, side, order) for side in ("left", "right"))
        return [order[start:end] for start, end in zip(starts, ends, strict=True)]

    def part(self, rows: Any) -> "Workload":
        """Only these rows, without their classes."""
        X = self.X[rows]
        return replace(self, X=X, y=None, ids=self.ids[rows], digest=f"{self.digest}, {len(X)} rows")

    def without(self, erased: list) -> np.ndarray:
        """Mask of the rows that remain."""
        return ~np.isin(self.ids, np.asarray(erased, dtype=self.ids.dtype))


def keeping_latest(function: Callable[..., Result]) -> Callable[..., Result]:
    """Cache one result, since it can take 400 MB and the plan goes set by set."""

    @wraps(function)
    def cached(*arguments: Any) -> Result:
        key = [each.key if isinstance(each, Workload) else each for each in arguments]
        if function not in LATEST or LATEST[function][0] != key:
            LATEST.pop(function, None)  # make room first
            LATEST[function] = key, function(*arguments)
        return LATEST[function][1]

    return cached
