"""A Parquet file's columns. A tiny file can unpack to gigabytes, so text is measured before it is loaded."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ._cells import is_among
from ._grid import MAX_TEXT_BYTES, Grid, check_size, typed_grid

_FEWEST_ROWS_PER_BATCH = 256


def read_parquet(path: Path, wanted: Sequence[str]) -> Grid:
    with pq.ParquetFile(path) as file:
        n_rows, schema = file.metadata.num_rows, file.schema_arrow
        check_size(n_rows * file.metadata.num_columns, file.metadata.num_columns)
        unread = {field.name: reason for field in schema if (reason := _why_unread(file, field))}
        columns: list[tuple[str, Any]] = []
        for number, name in enumerate(schema.names):
            if name in unread:
                values = np.broadcast_to(np.nan, n_rows)
            else:
                values = _values(file.read([name]).column(schema.get_all_field_indices(name).index(number)))
            columns.append(("" if name.startswith("__index_level_") else name, values))  # pandas' name for it
    # pandas stores an index of evenly spaced integers as a range in the metadata, not as a column.
    for index in (schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict) and index["name"] not in schema.names and is_among(index["name"], wanted):
            positions = range(index["start"], index["stop"], index["step"])
            if len(positions) == n_rows:  # otherwise another program has filtered the rows since
                columns.append((str(index["name"]), np.array(positions)))
    grid = typed_grid(columns, "Parquet")
    grid.unread = {number: unread[name] for number, name in enumerate(schema.names, 1) if name in unread}
    return grid


def _why_unread(file: pq.ParquetFile, field: pa.Field) -> str | None:
    if pa.types.is_nested(field.type):
        return "lists or records"
    if pa.types.is_primitive(field.type) or not _holds_too_much_text(file, field.name):
        return None
    return f"more than {MAX_TEXT_BYTES / 1e6:,.0f} MB of text"


def _holds_too_much_text(file: pq.ParquetFile, name: str) -> bool:
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    places = [place for place, column in enumerate(file.schema) if column.path == name]
    stored = [group.column(place).total_uncompressed_size for group in groups for place in places]
    if sum(stored) > MAX_TEXT_BYTES:
        return True
    # A value is stored once however often it repeats, and none is longer than the chunk that holds it.
    batch_size = max(_FEWEST_ROWS_PER_BATCH, MAX_TEXT_BYTES // 8 // max(stored + [1]))
    n_bytes = 0
    for batch in file.iter_batches(batch_size, columns=[name], use_threads=False):
        n_bytes += sum(_decoded(column).nbytes for column in batch.columns)
        if n_bytes > MAX_TEXT_BYTES:
            return True
    return False


def _decoded(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def _values(column: pa.ChunkedArray) -> pd.Series:
    column = _decoded(column)
    # With a gap, pandas would turn integers into floats, and so round long ids.
    if pa.types.is_decimal(column.type) or (pa.types.is_integer(column.type) and column.null_count):
        column = column.cast(pa.string())
    return column.to_pandas()
