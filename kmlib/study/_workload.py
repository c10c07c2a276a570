"""A data set as the experiments use it: rows in the measuring type, ids, weights and requests."""

from dataclasses import dataclass, field

import numpy as np

from ..datasets import Dataset, Table
from ._requests import Order, stream

_WEIGHTS = 2  # a stream of RandomState, apart from that of the requests


@dataclass(frozen=True, eq=False)
class Workload:
    """The fields of a `Dataset`, with explicit ids and `X` in the type that is measured."""

    name: str
    title: str
    kind: str
    digest: str
    k: int
    X: np.ndarray = field(repr=False)
    y: np.ndarray | None = field(repr=False)
    ids: np.ndarray = field(repr=False)
    table: Table | None = field(default=None, repr=False)  # of a user's data
    order: Order = "uniform"
    _streams: dict[int, list] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, dataset: Dataset, dtype: str = "float32", table: Table | None = None) -> "Workload":
        ids = np.arange(len(dataset.X)) if dataset.ids is None else dataset.ids
        X = dataset.X.astype(dtype, copy=False)
        return cls(
            dataset.name, dataset.title, dataset.kind, dataset.digest, dataset.k, X, dataset.y, ids, table
        )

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
        return self._streams[seed][:count]

    def weights(self, seed: int) -> np.ndarray:
        """A weight in (0, 1] for each row, which the row keeps when others are deleted."""
        return 1.0 - np.random.RandomState([seed, _WEIGHTS]).random_sample(len(self.X))

    def rows_of(self, ids: list) -> list[np.ndarray]:
        """The positions of each id's rows."""
        order = np.argsort(self.ids, kind="stable")
        starts, ends = (np.searchsorted(self.ids, ids, side, order) for side in ("left", "right"))
        return [order[start:end] for start, end in zip(starts, ends, strict=True)]

    def without(self, erased: list) -> np.ndarray:
        """Mask of the rows that remain."""
        return ~np.isin(self.ids, np.asarray(erased, dtype=self.ids.dtype))
