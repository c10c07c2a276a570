"""The ids of a request: one a line, or a table's id column. A doubt stops it, and is never guessed away."""

import re
from collections.abc import Container
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from . import _delimited
from ._cells import TOTAL, contains, is_among, matches, name_key, quote
from ._columns import Column, find_column
from ._formats import is_text, read_grid
from ._grid import SAMPLE_ROWS, Grid, text_grid, without_empty
from ._names import read_text_ids, tidy_ids
from ._selection import naming
from ._workbook import HIDDEN_ROWS

_SEPARATORS = "\t;|,"
_NO_SEPARATOR = "\x1f"
_CODED = "[0-9@]"  # found in most ids, and in few names of columns


def read_id_list(path: Path, id_name: str, known: Container[str]) -> tuple[list[str], list[str]]:
    """Return the ids and the notes. A row with a `known` id is never skipped as a header or a title."""
    with naming(path.name):
        grid = _grid(path, id_name)
        if HIDDEN_ROWS in grid.notes:
            raise ValueError(
                "the sheet has hidden rows, which a filter may mean to spare; show or remove them"
            )
        if grid.names is None:
            column = _listed_column(grid, id_name, known)
        else:
            columns = grid.columns()
            nameless = len(columns) == 1 and not columns[0].name
            column = columns[0] if nameless else find_column(columns, id_name, "the model's", by_number=False)
        ids = read_text_ids(column)
        column.reject((ids == "").to_numpy(bool), "the id is missing")
        return ids.tolist(), grid.notes


def _grid(path: Path, id_name: str) -> Grid:
    piped = path.exists() and not path.is_file() and not path.is_dir()  # such input can be read only once
    if not piped and not is_text(path):
        return read_grid(path, [id_name], for_model=True)
    text, notes = _delimited.decode(path.read_bytes())
    for separator in _SEPARATORS:
        top = islice(_delimited.split(text, separator, strict=False), SAMPLE_ROWS)
        if any(sum(map(bool, row)) > 1 and is_among(id_name, row) for row in top):
            return text_grid(_delimited.split(text, separator), "text", notes)
    # Each line is one id, which may hold a comma. A spreadsheet pads lines with empty cells.
    indents = set(re.findall(f"(?m)^([{_SEPARATORS}]*) *[^\n {_SEPARATORS}]", text))
    if len(indents) > 1 and re.search(f"(?m)[^\n{_SEPARATORS}][{_SEPARATORS}]+$", text):
        raise ValueError(f"the values lie in several columns; put them in one, or name one {quote(id_name)}")
    text = re.sub(f"(?m)^[ {_SEPARATORS}]+|[ {_SEPARATORS}]+$", "", text)
    return text_grid(_delimited.split(text, _NO_SEPARATOR), "text", notes)


def _listed_column(grid: Grid, id_name: str, known: Container[str]) -> Column:
    """The cells that hold ids, without headers, titles and empty rows."""
    cells, filled = without_empty(grid.cells.apply(tidy_ids))
    widths, key = filled.sum(axis=1), name_key(id_name)
    top = cells.head(SAMPLE_ROWS)
    if not len(naming_it := top.index[_naming(top, key)]):
        if len(cells) > 1 and cells.iat[0, 0] == "0" and "0" in known:
            grid.notes.append("The first line, 0, is taken as an id, though pandas writes such a header too.")
        return _without_header(cells, id_name, known)

    header = widths[naming_it].idxmax()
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
    like_titles &= cells.index < header
    titles = like_titles & ~is_known & ~headers
    grid.notes += [f"Row {row} is skipped as a title." for row in cells.index[titles]]
    listed, last = ~headers & ~titles, columns[-1].number
    overlong = filled.loc[:, last + 1 :].any(axis=1).to_numpy()
    column.reject(listed & overlong, "this row has more cells than the header, so they may have shifted")
    if column.number > cells.columns[0]:  # a ticket's number, or a count, may be a person's id too
        listed_ids = listed & filled[column.number].to_numpy()
        short = grid.end_before(last, cells.index)
        column.reject(
            listed_ids & short, "this row has fewer cells than the header, so they may have shifted"
        )
        counts = like_titles | matches(cells.iloc[:, 0], f"{TOTAL}|(?i:count|rows):?")
        column.reject(listed_ids & counts, "{} could be an id, or part of a title or a total; mend that row")
    words = cells[listed & ~is_known & ~contains(column.cells, _CODED)]
    if len(moved := words.index[_naming(words, key)]):
        raise ValueError(f"row {moved[0]} looks like a second header, with the ids in another column")
    if len(spanning := cells.index[cells.apply(contains, pattern="\n").any(axis=1)]):
        grid.notes.append(f"A quoted cell in row {spanning[0]} spans several lines, which count as one row.")
    return column.only(listed)


def _naming(cells: pd.DataFrame, key: str) -> np.ndarray:
    """Mark the rows that hold the id column's name."""
    return np.array([key in map(name_key, row) for row in cells.to_numpy()], bool)


def _without_header(cells: pd.DataFrame, id_name: str, known: Container[str]) -> Column:
    column = Column(cells.columns[0], "", cells.iloc[:, 0])
    is_known = np.array([id in known for id in column.cells])
    advice = f"give one id a line, or a header with the model's id column, {quote(id_name)}"
    if cells.shape[1] > 1 or (contains(column.cells, f"[{_SEPARATORS}]") & ~is_known).any():
        raise ValueError(f"this looks like a table of other columns; {advice}")
    # Under another header, numbers that equal people's ids may be those of orders or tickets.
    coded = contains(column.cells, _CODED)
    if len(coded) > 1 and not is_known[0] and not coded[0] and coded[1:].mean() > 0.5:
        first = f"row {cells.index[0]}, {quote(column.cells.iloc[0])}"
        raise ValueError(f"{first}, looks like the header of another column; {advice}")
    return column
