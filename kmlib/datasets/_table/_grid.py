"""A grid of cells that nothing has interpreted yet, and the limits on its size."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

import pandas as pd
import pyarrow as pa

from ._cells import TEXT, as_text

MAX_CELLS = 50_000_000
MAX_COLUMNS = 2_000
MAX_TEXT_BYTES = 200_000_000  # of a text file, an unpacked workbook, or one column of a Parquet file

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


def text_cells(rows: Iterable[Sequence[str]]) -> pd.DataFrame:
    """Pack rows of any lengths in batches, since Python's strings take many times the room of Arrow's."""
    columns: list[list[pa.Array]] = []
    n_rows = 0
    for batch in _batches(rows):
        packed = [pa.array(cells, pa.large_string()) for cells in zip_longest(*batch, fillvalue="")]
        columns += [[pa.nulls(n_rows, pa.large_string())] for _ in packed[len(columns) :]]
        for chunks, cells in zip_longest(columns, packed, fillvalue=pa.nulls(len(batch), pa.large_string())):
            chunks.append(cells)
        n_rows += len(batch)
    if not columns:
        raise Refusal("the file is empty")
    index = pd.RangeIndex(1, n_rows + 1)
    # Each column's chunks are freed as soon as it is trimmed.
    trimmed = {
        number: as_text(pd.Series(pa.chunked_array(columns.pop(0)), index, TEXT))
        for number in range(1, len(columns) + 1)
    }
    return pd.DataFrame(trimmed, copy=False)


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
