"""A grid of cells that nothing has interpreted yet, and the limits on its size."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ._cells import TEXT, as_text
from ._columns import Column

MAX_CELLS = 50_000_000
MAX_COLUMNS = 2_000
MAX_TEXT_BYTES = 200_000_000  # of a text file, an unpacked workbook, or one column of a Parquet file

SAMPLE_ROWS = 200  # in which the separator, the sheet and the header are sought
_CELLS_PER_BATCH = 500_000


@dataclass
class Grid:
    """`cells` has the file's row numbers as its index and column numbers as its columns, both from 1."""

    cells: pd.DataFrame
    format: str
    names: dict[int, str] | None = None  # None while a header may still be among the cells
    prefers_point: bool = True  # whether 1.234 is a fraction when nothing else in the file tells
    notes: list[str] = field(default_factory=list)
    unread: dict[int, str] = field(default_factory=dict)  # why these columns were never loaded
    lengths: np.ndarray | None = None  # the cells that each row of a text file has, empty ones included

    def columns(self) -> list[Column]:
        return [Column(number, name, self.cells[number]) for number, name in (self.names or {}).items()]

    def end_before(self, column: int, rows: pd.Index) -> np.ndarray:
        """Mark the rows that lack this column. A cell may be lost anywhere in them, and shift the rest."""
        return np.zeros(len(rows), bool) if self.lengths is None else self.lengths[rows - 1] < column


class Refusal(ValueError):
    """A sound file that we will not read."""


class NoRows(Refusal):
    """A table with its header, but without rows."""


def check_size(n_cells: int, n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise Refusal(f"{n_columns:,} columns are more than the limit of {MAX_COLUMNS:,}")
    if n_cells > MAX_CELLS:
        raise Refusal(f"the table has more than the limit of {MAX_CELLS:,} cells; use a sample of its rows")


def check_text_size(n_bytes: int) -> None:
    if n_bytes > MAX_TEXT_BYTES:
        raise Refusal(
            f"{n_bytes / 1e6:,.0f} MB of text is more than the limit of {MAX_TEXT_BYTES / 1e6:,.0f} MB; "
            "use a sample of its rows, or save it as Parquet"
        )


def text_grid(rows: Iterable[Sequence[str]], kind: str, notes: list[str]) -> Grid:
    """Pack rows of any lengths in batches, since Python's strings take many times the room of Arrow's."""
    columns: list[list[pa.Array]] = []
    lengths: list[int] = []
    for batch in _batches(rows):
        packed = [pa.array(cells, pa.large_string()) for cells in zip_longest(*batch, fillvalue="")]
        columns += [[pa.nulls(len(lengths), pa.large_string())] for _ in packed[len(columns) :]]
        for chunks, cells in zip_longest(columns, packed, fillvalue=pa.nulls(len(batch), pa.large_string())):
            chunks.append(cells)
        lengths += map(len, batch)
    if not columns:
        raise Refusal("the file is empty")
    index = pd.RangeIndex(1, len(lengths) + 1)
    # Each column's chunks are freed as soon as it is trimmed.
    trimmed = {
        number: as_text(pd.Series(pa.chunked_array(columns.pop(0)), index, TEXT))
        for number in range(1, len(columns) + 1)
    }
    return Grid(pd.DataFrame(trimmed, copy=False), kind, notes=notes, lengths=np.array(lengths, np.int16))


def without_empty(cells: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows and columns that hold any text, and which of their cells do."""
    filled = (cells != "").astype(bool)
    kept = filled.any(axis=1), filled.any(axis=0)
    if not kept[0].any():
        raise ValueError("the file is empty")
    return cells.loc[kept], filled.loc[kept]


def _batches(rows: Iterable[Sequence[str]]) -> Iterator[list[Sequence[str]]]:
    batch, width = [], 1
    for n_rows, row in enumerate(rows, 1):
        width = max(width, len(row))
        check_size(n_rows * width, width)
        batch.append(row)
        if len(batch) * width >= _CELLS_PER_BATCH:
            yield batch
            batch = []
    yield batch


def typed_grid(columns: list[tuple[str, Any]], kind: str) -> Grid:
    cells = pd.DataFrame({number: values for number, (_, values) in enumerate(columns, 1)}, copy=False)
    cells.index = pd.RangeIndex(1, len(cells) + 1)
    return Grid(cells, kind, {number: name for number, (name, _) in enumerate(columns, 1)})
