"""A table's column: how users name it, and how messages point at its cells."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ._cells import as_text, name_key, quote


@dataclass(frozen=True, eq=False)
class Column:
    number: int
    name: str
    cells: pd.Series  # indexed by the file's row numbers

    def __str__(self) -> str:
        return f"{self.number} ({quote(self.name)})" if self.name else str(self.number)

    @property
    def title(self) -> str:
        return self.name or f"column {self.number}"

    def reject(self, faulty: np.ndarray, fault: str) -> None:
        """Raise for the first faulty cell, if there is one. `{}` in `fault` stands for the cell."""
        if n_faulty := int(faulty.sum()):
            position = int(faulty.argmax())
            fault = fault.replace("{}", quote(str(self.cells.iloc[position])), 1)
            more = f" ({n_faulty:,} such cells in this column)" if n_faulty > 1 else ""
            raise ValueError(f"row {self.cells.index[position]}, column {self}: {fault}{more}")

    def as_text(self) -> "Column":
        return replace(self, cells=as_text(self.cells))

    def only(self, rows: np.ndarray) -> "Column":
        return self if rows.all() else replace(self, cells=self.cells[rows])


def find_column(columns: list[Column], wanted: str, option: str, by_number: bool = True) -> Column:
    """Find a column by its exact name, then by its name in any case and spacing, then by its number."""
    found = (
        [column for column in columns if column.title == wanted]
        or [column for column in columns if name_key(column.name) == name_key(wanted)]
        or [column for column in columns if by_number and str(column.number) == wanted.strip()]
    )
    if len(found) > 1:
        advice = "give the column's number" if by_number else "rename one"
        raise ValueError(f"{option} {quote(wanted)} fits the columns {listed(found)}; {advice}")
    if not found:
        raise ValueError(f"{option} {quote(wanted)} is not a column; the columns are {listed(columns)}")
    return found[0]


def listed(items: Sequence[object], limit: int = 12) -> str:
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(map(str, items[:limit])) + more


def as_option(columns: list[Column]) -> str:
    """The columns as one would type them after --exclude."""
    plain = (column.name if column.name and "," not in column.name else column.number for column in columns)
    return shlex.quote(",".join(map(str, plain)))
