"""A user's own table: what was read from it, and the data set that it gives."""

import os
import re
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from pathlib import Path

import numpy as np

from .._dataset import Dataset, make_dataset, scale_columns
from ._columns import Column, find_column, read_features, read_ids, read_labels
from ._formats import read_grid
from ._layout import find_table

_SCALES = {"minmax": "each column to [0, 1]", "none": "the values as they are"}
_SPREADSHEET_DAYS = (36_526, 49_310)  # the years 2000 to 2034


@dataclass(frozen=True, eq=False)
class Table:
    """What `read_table` found. `notes` has a sentence for everything that was left out or assumed."""

    notes: tuple[str, ...]
    _title: str
    _description: str = field(repr=False)
    _X: np.ndarray = field(repr=False)
    _y: np.ndarray | None = field(repr=False)
    _ids: np.ndarray | None = field(repr=False)
    _k: int | None

    @cached_property
    def dataset(self) -> Dataset:
        """The rows, ready to cluster. This needs `k`, or labels that can be counted."""
        if self._k is None:
            raise ValueError(f"{self._title}: give the number of clusters with --k")
        return make_dataset("own", self._title, self._X, self._y, self._k, "own", self._ids)

    def describe(self) -> str:
        """List the rows, the columns used with their ranges, and the columns left out with the reasons."""
        return self._description


def read_table(
    path: str | os.PathLike[str],
    *,
    k: int | None = None,
    label: str | int | None = None,
    id: str | int | None = None,
    scale: str = "minmax",
) -> Table:
    """Read a CSV, TSV, xlsx, Parquet or NumPy file. Every column of numbers becomes a feature.

    Parameters
    ----------
    k : the number of clusters; by default, the number of distinct labels.
    label, id : the columns with each row's class and id, by name or by number, counting from 1.
    scale : "minmax" scales each column to [0, 1]; "none" keeps the values.

    A missing value, a word among numbers or an ambiguous cell raises ValueError with its row and column.
    """
    path = Path(path).expanduser()
    if scale not in _SCALES:
        raise ValueError(f"scale must be minmax or none, not {scale!r}")
    if k is not None and (isinstance(k, bool) or not isinstance(k, Integral) or k < 1):
        raise ValueError(f"k must be a whole number of at least 1, not {k!r}")
    if not path.is_file():
        raise FileNotFoundError(
            f"{path} is a folder, not a file" if path.is_dir() else f"there is no file {path}"
        )
    roles = {role: str(name) for role, name in (("--label", label), ("--id", id)) if name is not None}
    try:
        return _read(path, None if k is None else int(k), roles, scale)
    except ValueError as error:
        raise ValueError(f"{path.name}: {error}") from error


def _read(path: Path, k: int | None, roles: dict[str, str], scale: str) -> Table:
    grid = read_grid(path, list(roles.values()))
    if grid.names is None:
        grid = find_table(grid, list(roles.values()))
    n_rows, notes = len(grid.cells), grid.notes
    if not n_rows:
        raise ValueError("the table has no rows")
    columns = [Column(number, name, grid.cells[number]) for number, name in (grid.names or {}).items()]
    chosen = {role: find_column(columns, name, role) for role, name in roles.items()}
    others = [column for column in columns if column not in chosen.values()]

    features, left_out = read_features(others, grid.prefers_point, notes)
    _screen_identifiers(features, left_out, notes)
    if not features:
        reasons = [f"column {column}: {reason}" for column, reason in left_out.items()]
        raise ValueError("; ".join(["no column of numbers is left to cluster", *reasons[:3]]))
    X = np.column_stack(list(features.values()))
    _reject_totals(X, grid.cells.index[-1])
    y = read_labels(chosen["--label"], notes) if "--label" in chosen else None
    ids = read_ids(chosen["--id"], notes) if "--id" in chosen else None

    n_classes = 0 if y is None else int(y.max()) + 1
    if k is None and 0 < n_classes <= n_rows / 2:  # with more, the column holds amounts or ids, not classes
        k = n_classes
    if k is not None and k > n_rows:
        raise ValueError(f"k = {k} is more than the table's {n_rows} rows")

    lines = [f"{path.name}: {grid.format}", f"Rows: {n_rows:,}", f"Clusters: {k or 'not given'}"]
    lines.append(f"Scale: {scale} ({_SCALES[scale]})")
    lines.append("Labels: " + ("none" if y is None else f"column {chosen['--label']}, {n_classes:,} classes"))
    lines.append("Ids: " + ("row positions" if ids is None else f"column {chosen['--id']}"))
    lines.append(f"Columns used: {len(features):,}")
    width = max(len(str(column)) for column in features)
    lines += [f"  {column!s:{width}}  {x.min():.10g} to {x.max():.10g}" for column, x in features.items()]
    lines.append(f"Columns left out: {len(left_out):,}")
    lines += [f"  {column}: {reason}" for column, reason in left_out.items()]
    lines += ["Notes:", *(f"  {note}" for note in notes)] if notes else []
    notes += [f"Column {column} is left out: {reason}." for column, reason in left_out.items()]
    X = scale_columns(X) if scale == "minmax" else X
    return Table(tuple(notes), path.name, "\n".join(lines), X, y, ids, k)


def _screen_identifiers(
    features: dict[Column, np.ndarray], left_out: dict[Column, str], notes: list[str]
) -> None:
    """Leave out a saved index, and point at other columns whose numbers may not be amounts."""
    unnamed = [column for column in features if not column.name]
    for column, values in list(features.items()):
        if len(values) < 3 or (values != np.round(values)).any():
            continue
        if unnamed == [column] and len(features) > 1 and len(np.unique(values)) == len(values):
            left_out[column] = "whole numbers without a name, taken for a saved row index"
            del features[column]
        elif (np.diff(values) == 1).all() or re.search(r"(?i:(^|[ _.-])id$)|[a-z]I[Dd]$", column.name):
            notes.append(
                f"Column {column} looks like an id but is clustered; to prevent that, name it with --id."
            )
        elif _SPREADSHEET_DAYS[0] <= values.min() < values.max() <= _SPREADSHEET_DAYS[1]:
            notes.append(f"Column {column} may hold dates as a spreadsheet's day numbers; it is clustered.")


def _reject_totals(X: np.ndarray, last_row: int) -> None:
    """Catch an unmarked row of totals. Few rows, or columns of mostly zeros, can add up by chance."""
    by_chance = len(X) < 6 or np.count_nonzero(X[:-1], axis=0).max() < 5
    if not by_chance and np.allclose(X[:-1].sum(axis=0), X[-1], rtol=1e-6, atol=0):
        raise ValueError(f"row {last_row} is the sum of the rows above it in every column; remove the totals")
