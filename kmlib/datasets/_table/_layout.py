"""Find the table in a text file or a sheet: its header, and the titles and totals around it."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ._cells import INTEGER, MISSING, TOTAL, is_among, is_number, name_key, quote
from ._columns import listed
from ._grid import SAMPLE_ROWS, Grid, NoRows, without_empty

_EMAIL = r"[^@\s]+@[^@\s]+\.[a-zA-Z]{2,}"


def find_table(grid: Grid, wanted: Sequence[str], id_name: str | None = None) -> Grid:
    """Return the grid with names and data rows only, and a note on every other row that held anything.

    A last row with an id in the column `id_name` is a person's, whatever else it holds.
    """
    cells, filled = without_empty(grid.cells)
    top = cells.head(SAMPLE_ROWS).astype(object)
    header, start = _find_start(top, wanted)
    body = cells.loc[start:]
    names = {column: cells.at[header, column] if header else "" for column in cells}
    id_columns = [column for column in cells if id_name and is_among(names[column], [id_name])]
    end = _find_end(body, id_columns)
    notes = [
        f"Row {row} is skipped as {reason}."
        for reason, rows in (
            ("a title", cells.index[cells.index < (header or start)]),
            ("a total or a footnote", body.index[end:]),
        )
        for row in rows
    ]
    body = body.iloc[:end]
    if body.empty:
        # A lone line without the id column is more likely a failed export's message than a header.
        raise (NoRows if id_columns else ValueError)("there are no rows below the header")
    if n_empty := body.index[-1] - body.index[0] + 1 - len(body):
        notes.append(f"Empty rows within the table are skipped ({n_empty:,}).")
    if header is None:
        notes.append(f"There is no header: row {start} holds numbers, and is read as data.")
    used = filled.loc[body.index]
    last = max(column for column in cells if (names[column] if header else used[column].mean() >= 0.5))
    if (beyond := used.loc[:, last + 1 :]).any(axis=None):
        row = beyond.any(axis=1).idxmax()
        column = beyond.loc[row].idxmax()
        raise ValueError(
            f"row {row}, column {column}: {quote(cells.at[row, column])} lies beyond the last column; "
            "name that column, or look for a stray separator or an unquoted decimal comma"
        )
    if len(short := body.index[grid.end_before(last, body.index)]):
        notes.append(f"Rows with too few cells are taken to lack their last ones: {listed(short, 5)}.")
    names = {column: name for column, name in names.items() if name or used[column].any()}
    return replace(grid, cells=body[list(names)], names=names, notes=grid.notes + notes)


def _find_start(top: pd.DataFrame, wanted: Sequence[str]) -> tuple[int | None, int]:
    """Return the number of the header row, if there is one, and of the first row that may hold data.

    A doubtful row counts as data, where a fault in it is reported, and never as a title.
    """
    filled, numbers = top != "", top.map(is_number)
    words = filled & ~numbers & ~top.map(lambda cell: re.fullmatch(MISSING, cell) is not None)
    lower = top.index[len(top) // 2 :]  # clear of titles
    numeric = numbers.loc[lower].any() & (numbers.loc[lower].sum() >= words.loc[lower].sum())
    width = int((filled.loc[lower].mean() >= 0.5).sum())
    # Export details such as "Rows, 120" fill two cells at most.
    like_data = numbers.loc[:, numeric].any(axis=1) & (filled.sum(axis=1) > min(2, width - 1))
    if not like_data.any():
        return top.index[0], top.index[0] + 1  # the caller reports that no column holds numbers
    first = like_data.idxmax()
    above = top.index[top.index < first]
    # A cell of data can equal a column's name, but the true header then holds at least as many names.
    rivals = [_count_wanted(top.loc[row], wanted) for row in above if filled.loc[row].sum() >= width]
    named = _count_wanted(top.loc[first], wanted) > max(rivals, default=0)
    if named or _is_header_with_numbers(top.loc[first:], numeric):
        return first, first + 1

    n_names = top.where(words).loc[above].nunique(axis=1)[~numbers.loc[above, numeric].any(axis=1)]
    # One name is a title, unless it stands over the table's only column, or the only one beside an index.
    lone_name = (width == 1) | ((width == 2) & filled.iloc[:, -1] & ~filled.iloc[:, 0])
    n_names = n_names[n_names >= 2 - lone_name[n_names.index]]
    if n_names.empty:
        titles = (filled.sum(axis=1) == 1) & words.any(axis=1)
        return None, titles.idxmin()
    # The fullest row is the header. A later one needs an empty row before it, or it may be faulty data.
    fullest = n_names.index[n_names == n_names.max()]
    header = max(row for row in fullest if row == fullest[0] or row - 1 not in top.index)
    _reject_doubtful_header(top.loc[header], words.loc[header] & numeric, wanted)
    below = above[above > header]
    if len(below) and not numbers.loc[below[0]].any() and (units := words.loc[below[0]] & numeric).any():
        raise ValueError(
            f"row {below[0]}, column {units.idxmax()}: {quote(top.at[below[0], units.idxmax()])} is not a "
            "number; if this row holds units or is a second header, remove it"
        )
    return header, header + 1


def _count_wanted(row: pd.Series, wanted: Sequence[str]) -> int:
    return len({name_key(cell) for cell in row if not is_number(cell)}.intersection(map(name_key, wanted)))


def _reject_doubtful_header(row: pd.Series, names_numbers: pd.Series, wanted: Sequence[str]) -> None:
    """A person whose numbers are all missing looks like a header, and would be quoted as one."""
    if not names_numbers.any():
        doubt = "it names no column of numbers"
    elif any(re.fullmatch(_EMAIL, cell) for cell in row):
        doubt = "it holds an email address"
    else:
        return
    if not _count_wanted(row, wanted):
        raise ValueError(
            f"row {row.name} could be the header or a row of data with missing values, since {doubt}; "
            "give the table a header that names every column"
        )


def _is_header_with_numbers(rows: pd.DataFrame, numeric: pd.Series) -> bool:
    """Tell whether the first row names its columns by years, or 0, 1, 2 as pandas does."""
    first = rows.iloc[0]
    counted = [column for column, cell in first.items() if re.fullmatch(INTEGER, cell)]
    values = np.array([float(first[column]) for column in counted])
    steps = np.unique(np.diff(values))
    others = first[numeric].drop(counted, errors="ignore")
    if len(steps) != 1 or steps[0] <= 0 or others.map(is_number).any():
        return False
    fractions = rows.iloc[1:][counted].map(lambda cell: "." in cell or "," in cell)
    if steps[0] == 1 and (values[0] == 0 or 1900 <= values[0] <= 2100):
        if len(others) or fractions.any(axis=None):
            return True
    elif len(values) < 3 or not fractions.any().all():  # otherwise they may be wavelengths, days or doses
        return False
    raise ValueError(
        f"row {rows.index[0]}, column {counted[0]}: {', '.join(first[counted][:3])} could be column names or "
        "data; give the table a header of words"
    )


def _find_end(body: pd.DataFrame, id_columns: list[int]) -> int:
    """Return how many rows are left without footnotes and a closing row of totals."""
    end = len(body)
    for position in range(len(body) - 1, 0, -1):
        texts = list(filter(None, body.iloc[position]))
        if len(texts) > 1 or is_number(texts[0]) or body.shape[1] == 1:
            break
        # A lone text cell may also be a row that was cut short, so a footnote must stand apart.
        if body.index[position] - body.index[position - 1] > 1 or texts[0].startswith(("#", "```")):
            end = position
    if end > 1 and not any(id and not re.fullmatch(TOTAL, id) for id in body.iloc[end - 1][id_columns]):
        for column, cell in body.iloc[end - 1].items():
            if re.fullmatch(TOTAL, cell) and (body[column] == cell).sum() == 1:
                return end - 1
    return end
