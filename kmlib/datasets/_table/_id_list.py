"""The ids of a request: one a line, or a table's id column. A doubt stops it, and is never guessed away."""

import re
from collections.abc import Container
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from . import _delimited
from ._cells import contains, is_among, name_key, quote
from ._columns import Column, find_column
from ._formats import is_text, read_grid
from ._grid import Grid, text_cells
from ._names import read_text_ids, tidy_ids
from ._selection import naming

_SAMPLE_ROWS = 200
_SEPARATORS = "\t;|,"
_NO_SEPARATOR = "\x1f"


def read_id_list(path: Path, id_name: str, known: Container[str]) -> tuple[list[str], list[str]]:
    """Return the ids and the notes. A row with a `known` id is never skipped as a header or a title."""
    with naming(path.name):
        grid = _grid(path, id_name)
        if grid.names is None:
            column = _listed_column(grid, id_name, known)
        else:
            columns = [Column(number, name, grid.cells[number]) for number, name in grid.names.items()]
            nameless = len(columns) == 1 and not columns[0].name
            column = columns[0] if nameless else find_column(columns, id_name, "the model's", by_number=False)
        ids = read_text_ids(column)
        column.reject((ids == "").to_numpy(bool), "the id is missing")
        return ids.tolist(), grid.notes


def _grid(path: Path, id_name: str) -> Grid:
    piped = path.exists() and not path.is_file() and not path.is_dir()  # such input can be read only once
    if not piped and not is_text(path):
        return read_grid(path, [id_name], for_model=True)
    text, guessed = _delimited.decode(path.read_bytes())
    notes = [f"The file is not UTF-8; its encoding is taken to be {guessed}."] if guessed else []
    for separator in _SEPARATORS:
        top = islice(_delimited.split(text, separator, strict=False), _SAMPLE_ROWS)
        if any(sum(map(bool, row)) > 1 and is_among(id_name, row) for row in top):
            return Grid(text_cells(_delimited.split(text, separator)), "text", notes=notes)
    # Each line is one id, which may hold a comma. A spreadsheet pads lines with empty cells.
    text = re.sub(f"(?m)^[ {_SEPARATORS}]+|[ {_SEPARATORS}]+$", "", text)
    return Grid(text_cells(_delimited.split(text, _NO_SEPARATOR)), "text", notes=notes)


def _listed_column(grid: Grid, id_name: str, known: Container[str]) -> Column:
    """The cells that hold ids, without headers, titles and empty rows."""
    cells = grid.cells.apply(tidy_ids)
    filled = (cells != "").astype(bool)
    cells = cells.loc[filled.any(axis=1), filled.any(axis=0)]
    if cells.empty:
        raise ValueError("the file is empty")
    widths, key = filled.loc[cells.index].sum(axis=1), name_key(id_name)
    naming_it = cells.head(_SAMPLE_ROWS).astype(object).map(lambda cell: name_key(cell) == key)
    if not naming_it.any(axis=None):
        return _without_header(cells, id_name, known)

    header = widths[naming_it.index[naming_it.any(axis=1)]].idxmax()
    columns = [Column(number, name, cells[number]) for number, name in cells.loc[header].items() if name]
    column = find_column(columns, id_name, "the model's", by_number=False)
    is_known = np.array([id in known for id in column.cells])
    headers = np.array([name_key(id) == key for id in column.cells])
    if len(columns) == 1:
        column.reject(headers & is_known, "{} could be the header or an id; give that id on the command line")
    else:
        headers &= ~is_known | (cells.index == header)
    # Sorting a file, or joining two, leaves ids above a header.
    like_titles = contains(column.cells, "^$| ") if len(columns) == 1 else widths.to_numpy() < len(columns)
    titles = (cells.index < header) & like_titles & ~is_known & ~headers
    grid.notes += [f"Row {row} is skipped as a title." for row in cells.index[titles]]
    listed = ~headers & ~titles
    overlong = filled.loc[cells.index, columns[-1].number + 1 :].any(axis=1).to_numpy()
    column.reject(listed & overlong, "this row has more cells than the header, so they may have shifted")
    return column.only(listed)


def _without_header(cells: pd.DataFrame, id_name: str, known: Container[str]) -> Column:
    column = Column(cells.columns[0], "", cells.iloc[:, 0])
    is_known = np.array([id in known for id in column.cells])
    advice = f"give one id a line, or a header with the model's id column, {quote(id_name)}"
    if cells.shape[1] > 1 or (contains(column.cells, f"[{_SEPARATORS}]") & ~is_known).any():
        raise ValueError(f"this looks like a table of other columns; {advice}")
    # Under another header, numbers that equal people's ids may be those of orders or tickets.
    coded = contains(column.cells, "[0-9@]")
    if len(coded) > 1 and not is_known[0] and not coded[0] and coded[1:].mean() > 0.5:
        first = f"row {cells.index[0]}, {quote(column.cells.iloc[0])}"
        raise ValueError(f"{first}, looks like the header of another column; {advice}")
    return column
