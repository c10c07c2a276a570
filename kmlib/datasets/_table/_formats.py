"""Open a user's file, within the size limits, as a grid of cells that nothing has interpreted yet."""

import math
import warnings
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from . import _delimited
from ._cells import TEXT, as_text, is_number, name_key

MAX_CELLS = 50_000_000
MAX_COLUMNS = 2_000
MAX_TEXT_BYTES = 200_000_000  # also for the unpacked text of a workbook

_ROWS_PER_BATCH = 20_000
_REFUSED = {
    b"\xd0\xcf\x11\xe0": "an old .xls or a password-protected workbook; save it as xlsx or CSV",
    b"\x1f\x8b": "a gzip archive; unpack it first",
    b"%PDF": "a PDF document, not a table",
}


@dataclass
class Grid:
    """`cells` has the file's row numbers as its index and column numbers as its columns, both from 1."""

    cells: pd.DataFrame
    format: str
    names: dict[int, str] | None = None  # None while a header may still be among the cells
    prefers_point: bool = True  # whether 1.234 is a fraction when nothing else in the file tells
    notes: list[str] = field(default_factory=list)


def read_grid(path: Path, wanted: Sequence[str]) -> Grid:
    """Recognise the format by its first bytes. `wanted` holds the names of the label and id columns."""
    with path.open("rb") as file:
        start = file.read(8)
    if not start:
        raise ValueError("the file is empty")
    for signature, kind in _REFUSED.items():
        if start.startswith(signature):
            raise ValueError(f"this is {kind}")
    if not start.startswith((b"PAR1", b"\x93NUMPY", b"PK\x03\x04")):
        if path.suffix.lower() in (".xlsx", ".parquet", ".npy", ".npz"):
            raise ValueError(f"not a {path.suffix} file, despite its name; if it is text, rename it to .csv")
        return _read_text(path)
    try:
        if start.startswith(b"PAR1"):
            return _read_parquet(path)
        if start.startswith(b"PK"):
            return _read_zip(path, wanted)
        with path.open("rb") as file:
            _check_npy_header(file)
        return _typed_grid(_array_columns(np.load(path)), "NumPy array")
    except (_Refusal, MemoryError):
        raise
    except Exception as error:  # each library has its own ways to fail on a damaged file
        raise ValueError(f"the file is damaged or cut short ({' '.join(str(error).split())})") from error


class _Refusal(ValueError):
    """A sound file that we will not read."""


def _check_size(n_cells: int, n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise _Refusal(f"{n_columns:,} columns are more than the limit of {MAX_COLUMNS:,}")
    if n_cells > MAX_CELLS:
        raise _Refusal(f"the table has more than the limit of {MAX_CELLS:,} cells; use a sample of its rows")


def _check_text_size(n_bytes: int) -> None:
    if n_bytes > MAX_TEXT_BYTES:
        raise _Refusal(
            f"{n_bytes / 1e6:,.0f} MB of text is more than the limit of {MAX_TEXT_BYTES / 1e6:,.0f} MB; "
            "use a sample of its rows, or save it as Parquet"
        )


def _text_cells(rows: Iterable[Sequence[str]]) -> pd.DataFrame:
    """Pack rows of any lengths in batches, since Python's strings take many times the room of Arrow's."""
    rows, batches, n_rows, width = iter(rows), [], 0, 0
    while batch := list(islice(rows, _ROWS_PER_BATCH)):
        n_rows, width = n_rows + len(batch), max(width, *map(len, batch))
        _check_size(n_rows * width, width)
        columns = enumerate(zip_longest(*batch, fillvalue=""))
        batches.append(pd.DataFrame({n: pd.array(cells, TEXT) for n, cells in columns}, range(len(batch))))
    if not width:
        raise _Refusal("the file is empty")
    cells = pd.concat(batches, ignore_index=True)
    cells = pd.DataFrame({number + 1: as_text(cells[number]) for number in cells})
    return cells.set_axis(cells.index + 1)


def _read_text(path: Path) -> Grid:
    _check_text_size(path.stat().st_size)
    text, guessed = _delimited.decode(path.read_bytes())
    separator = _delimited.find_separator(text)
    if separator != " ":
        _check_size(text.count(separator) + text.count("\n"), 0)
    cells = _text_cells(_delimited.split(text, separator))
    kind = f"text separated by {_delimited.SEPARATORS.get(separator, repr(separator))}"
    notes = [f"The file is not UTF-8; its encoding is taken to be {guessed}."] if guessed else []
    return Grid(cells, kind if cells.shape[1] > 1 else "text", prefers_point=separator != ";", notes=notes)


def _read_zip(path: Path, wanted: Sequence[str]) -> Grid:
    with zipfile.ZipFile(path) as archive:
        members = archive.namelist()
        if all(member.endswith(".npy") for member in members):
            return _read_npz(archive, wanted)
        if "xl/workbook.xml" not in members:
            raise _Refusal(
                "this zip archive is not an xlsx or npz file; unpack it, or save it as xlsx or CSV"
            )
        _check_text_size(sum(member.file_size for member in archive.infolist()))
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, not values
        return _read_workbook(file)


def _read_workbook(file: Any) -> Grid:
    import openpyxl  # slow to import, and needed only here

    def rows_of(sheet: Any) -> Iterable[list[str]]:
        sheet.reset_dimensions()  # some programs record a wrong extent, which would cut the table short
        for row in sheet.iter_rows(values_only=True):
            cells = ["" if value is None else str(value) for value in row]
            while cells and not cells[-1]:  # formatting alone can stretch a row to the sheet's edge
                cells.pop()
            yield cells

    def holds_table(sheet: Any) -> bool:
        return sum(any(map(is_number, row)) for row in islice(rows_of(sheet), 200)) >= 3

    sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
    sheet = min(sheets, key=lambda sheet: (sheet.sheet_state != "visible", not holds_table(sheet)))
    others = ", ".join(repr(other.title) for other in sheets if other is not sheet)
    notes = [f"Only the sheet {sheet.title!r} is read, and not {others}."] if others else []
    return Grid(_text_cells(rows_of(sheet)), "xlsx workbook", notes=notes)


def _read_parquet(path: Path) -> Grid:
    with pq.ParquetFile(path) as file:
        _check_size(file.metadata.num_rows * file.metadata.num_columns, file.metadata.num_columns)
        table = file.read()
    columns = []
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if pa.types.is_decimal(column.type):
            column = column.cast(pa.string())
        unnamed_index = name.startswith("__index_level_")  # pandas' name for it
        columns.append(("" if unnamed_index else name, column.to_pandas()))
    return _typed_grid(columns, "Parquet")


def _check_npy_header(file: Any) -> tuple[int, ...]:
    """Return an array's shape, and refuse the array before any of it is loaded."""
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise _Refusal("the array holds Python objects, which could run code when loaded; save it as numbers")
    n_fields = len(dtype.names or [None])
    _check_size(math.prod(shape) * n_fields, shape[1] if len(shape) == 2 else n_fields)
    return shape


def _array_columns(array: np.ndarray) -> list[tuple[str, Any]]:
    if array.ndim not in (1, 2) or (array.dtype.names and array.ndim == 2):
        raise _Refusal(f"the array has the shape {array.shape}; reshape it to rows and columns")
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    if array.dtype.names:
        return [(name, array[name]) for name in array.dtype.names]
    return [("", column) for column in (array.T if array.ndim == 2 else [array])]


def _read_npz(archive: zipfile.ZipFile, wanted: Sequence[str]) -> Grid:
    """Take the rows from the one matrix, or from `X`, and labels and ids from arrays beside it."""

    def load(name: str) -> np.ndarray:
        with archive.open(f"{name}.npy") as file:
            return np.lib.format.read_array(file)

    shapes = {}
    for member in archive.namelist():
        with archive.open(member) as file:
            shapes[member.removesuffix(".npy")] = _check_npy_header(file)
    matrices = [name for name, shape in shapes.items() if len(shape) == 2] or list(shapes)
    if "X" not in shapes and len(matrices) > 1:
        raise _Refusal(f"any of the arrays {', '.join(matrices)} could be the table; name it X")
    main = "X" if "X" in shapes else matrices[0]
    beside = [name for name in shapes if name != main and name_key(name) in map(name_key, wanted)]
    for name in beside:
        if shapes[name] != shapes[main][:1]:
            raise _Refusal(
                f"the array {name!r} has the shape {shapes[name]}, but {main!r} has {shapes[main]}"
            )
    columns = _array_columns(load(main)) + [(name, _array_columns(load(name))[0][1]) for name in beside]
    grid = _typed_grid(columns, "NumPy archive")
    if others := ", ".join(repr(name) for name in shapes if name not in (main, *beside)):
        grid.notes.append(f"The rows come from the array {main!r}; not used: {others}.")
    return grid


def _typed_grid(columns: list[tuple[str, Any]], kind: str) -> Grid:
    cells = pd.DataFrame({number: values for number, (_, values) in enumerate(columns, 1)})
    names = {number: name for number, (name, _) in enumerate(columns, 1)}
    return Grid(cells.set_axis(pd.RangeIndex(1, len(cells) + 1)), kind, names)
