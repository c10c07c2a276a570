"""Recognise a user's file, or take a table from memory, and open it as a grid."""

import math
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from . import _delimited
from ._cells import is_among
from ._grid import Grid, Refusal, check_size, check_text_size, text_grid, typed_grid
from ._parquet import read_parquet
from ._workbook import read_workbook

Source: TypeAlias = Path | pd.DataFrame | np.ndarray

_REFUSED = {
    b"\xd0\xcf\x11\xe0": "an old .xls or a password-protected workbook; save it as xlsx or CSV",
    b"\x1f\x8b": "a gzip archive; unpack it first",
    b"%PDF": "a PDF document, not a table",
}
_OTHER_WORKBOOKS = {"xl/workbook.bin": "a binary .xlsb workbook", "content.xml": "an OpenDocument file"}


def read_grid(source: Source, wanted: Sequence[str], for_model: bool = False) -> Grid:
    """`wanted` holds the columns that the user has named. `for_model` says that ids must be read as shown."""
    if isinstance(source, pd.DataFrame):
        return _read_frame(source, wanted)
    if isinstance(source, np.ndarray):
        check_size(source.size, source.shape[1] if source.ndim == 2 else 1)
        return typed_grid(_array_columns(source), "NumPy array")
    if is_text(source):
        return _read_text(source)
    try:
        with source.open("rb") as file:
            if file.peek(4).startswith(b"PAR1"):
                return read_parquet(source, wanted)
            if file.peek(4).startswith(b"PK"):
                return _read_zip(source, wanted, for_model)
            _check_npy_header(file)
        return typed_grid(_array_columns(np.load(source)), "NumPy array")
    except (Refusal, MemoryError):
        raise
    except Exception as error:  # each library has its own ways to fail on a damaged file
        raise ValueError(f"the file is damaged or cut short ({' '.join(str(error).split())})") from error


def is_text(path: Path) -> bool:
    """Tell text from the other formats by the first bytes, and refuse the formats that we do not read."""
    if not path.is_file():
        raise FileNotFoundError(
            f"{path} is a folder, not a file" if path.is_dir() else f"there is no file {path}"
        )
    with path.open("rb") as file:
        start = file.read(8)
    if not start:
        raise ValueError("the file is empty")
    for signature, kind in _REFUSED.items():
        if start.startswith(signature):
            raise ValueError(f"this is {kind}")
    if start.startswith((b"PAR1", b"\x93NUMPY", b"PK\x03\x04")):
        return False
    if path.suffix.lower() in (".xlsx", ".parquet", ".npy", ".npz"):
        raise ValueError(f"not a {path.suffix} file, despite its name; if it is text, rename it to .csv")
    check_text_size(path.stat().st_size)
    return True


def _read_text(path: Path) -> Grid:
    text, notes = _delimited.decode(path.read_bytes())
    separator = _delimited.find_separator(text)
    if separator != " ":
        check_size(text.count(separator) + text.count("\n"), 0)
    rows = _delimited.split(text, separator)
    if separator == "\t" and _delimited.has_doubled_tabs(text):
        rows = ([cell for cell in row if cell.strip()] for row in rows)
        notes.append("Repeated tabs are read as one, since every row then has the same number of cells.")
    grid = text_grid(rows, "text", notes)
    if grid.cells.shape[1] > 1:
        grid.format += f" separated by {_delimited.SEPARATORS.get(separator, repr(separator))}"
    return replace(grid, prefers_point=separator != ";")


def _read_frame(frame: pd.DataFrame, wanted: Sequence[str]) -> Grid:
    check_size(frame.size, frame.shape[1])
    columns = [(str(name), cells.array) for name, cells in frame.items()]
    for level, name in enumerate(frame.index.names):
        if is_among(name, wanted) and name not in frame.columns:
            columns.append((str(name), frame.index.get_level_values(level).array))
    return typed_grid(columns, "pandas table")


def _read_zip(path: Path, wanted: Sequence[str], for_model: bool) -> Grid:
    with zipfile.ZipFile(path) as archive:
        members = archive.namelist()
        if all(member.endswith(".npy") for member in members):
            return _read_npz(archive, wanted)
        if "xl/workbook.xml" in members:
            return read_workbook(path, archive, wanted, for_model)
    for member, kind in _OTHER_WORKBOOKS.items():
        if member in members:
            raise Refusal(f"this is {kind}; save it as xlsx or CSV")
    raise Refusal("this zip archive is not an xlsx or npz file; unpack it, or save it as xlsx or CSV")


def _check_npy_header(file: Any) -> tuple[int, ...]:
    """Return an array's shape, and refuse the array before any of it is loaded."""
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise Refusal("the array holds Python objects, which could run code when loaded; save it as numbers")
    n_fields = len(dtype.names or [None])
    check_size(math.prod(shape) * n_fields, shape[1] if len(shape) == 2 else n_fields)
    return shape


def _array_columns(array: np.ndarray) -> list[tuple[str, Any]]:
    if array.ndim not in (1, 2) or (array.dtype.names and array.ndim == 2):
        raise Refusal(f"the array has the shape {array.shape}; reshape it to rows and columns")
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
        raise Refusal(f"any of the arrays {', '.join(matrices)} could be the table; name it X")
    main = "X" if "X" in shapes else matrices[0]
    beside = [name for name in shapes if name != main and is_among(name, wanted)]
    for name in beside:
        if shapes[name] != shapes[main][:1]:
            raise Refusal(f"the array {name!r} has the shape {shapes[name]}, but {main!r} has {shapes[main]}")
    columns = _array_columns(load(main)) + [(name, _array_columns(load(name))[0][1]) for name in beside]
    grid = typed_grid(columns, "NumPy archive")
    if others := ", ".join(repr(name) for name in shapes if name not in (main, *beside)):
        grid.notes.append(f"The rows come from the array {main!r}; not used: {others}.")
    return grid
