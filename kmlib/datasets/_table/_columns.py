"""Turn a table's columns into features, labels and ids, or say which cell stands in the way."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ._cells import (
    INFINITE,
    INTEGER,
    MISSING,
    TOTAL,
    Fit,
    Mark,
    as_text,
    contains,
    matches,
    name_key,
    parse,
    quote,
    symbols,
)

_LARGEST = 1e150  # squared distances overflow beyond this
_NO_VALUE = "the value is missing; fill it in, or remove the row or the column"


@dataclass(frozen=True, eq=False)
class Column:
    number: int
    name: str
    cells: pd.Series  # indexed by the file's row numbers

    def __str__(self) -> str:
        return f"{self.number} ({quote(self.name)})" if self.name else str(self.number)

    def reject(self, faulty: np.ndarray, fault: str) -> None:
        """Raise for the first faulty cell, if there is one. `{}` in `fault` stands for the cell."""
        if n_faulty := int(faulty.sum()):
            position = int(faulty.argmax())
            fault = fault.replace("{}", quote(str(self.cells.iloc[position])))
            more = f" ({n_faulty:,} such cells in this column)" if n_faulty > 1 else ""
            raise ValueError(f"row {self.cells.index[position]}, column {self}: {fault}{more}")

    def as_text(self) -> "Column":
        return Column(self.number, self.name, as_text(self.cells))


def find_column(columns: list[Column], wanted: str, option: str) -> Column:
    """Find a column by its exact name, then by its name in any case and spacing, then by its number."""
    found = (
        [column for column in columns if column.name == wanted]
        or [column for column in columns if name_key(column.name) == name_key(wanted)]
        or [column for column in columns if str(column.number) == wanted.strip()]
    )
    if len(found) > 1:
        raise ValueError(
            f"{option} {quote(wanted)} fits the columns {_listed(found)}; give the column's number"
        )
    if not found:
        raise ValueError(f"{option} {quote(wanted)} is not a column; the columns are {_listed(columns)}")
    return found[0]


def _listed(columns: list[Column], limit: int = 12) -> str:
    more = f" and {len(columns) - limit:,} more" if len(columns) > limit else ""
    return ", ".join(map(str, columns[:limit])) + more


def read_features(
    columns: list[Column], prefers_point: bool, notes: list[str]
) -> tuple[dict[Column, np.ndarray], dict[Column, str]]:
    """Return the values of each number column, and the reason for leaving out each other column."""
    values: dict[Column, np.ndarray] = {}
    left_out: dict[Column, str] = {}
    written: dict[Column, tuple[Column, Fit]] = {}
    remarks: dict[str, list[Column]] = defaultdict(list)
    for column in columns:
        if column.cells.dtype.kind in "iuf" and column.cells.notna().any():
            column.reject(column.cells.isna().to_numpy(), _NO_VALUE)
            values[column] = column.cells.to_numpy(np.float64)
            continue
        text = column.as_text()
        missing, fit = matches(text.cells, MISSING), Fit.of(text.cells)
        numbers = fit.point | fit.comma
        if missing.all():
            left_out[column] = "no values"
        elif column.cells.dtype.kind not in "mMc" and 2 * numbers.sum() >= (~missing).sum():
            text.reject(missing, _NO_VALUE)
            text.reject(matches(text.cells, INFINITE), "{} is not a finite number")
            text.reject(~numbers, "{} is not a number; correct it, or remove the row or the column")
            written[column] = text, fit
        elif 2 * (truths := matches(text.cells, "(?i:true|false)")).sum() > (~missing).sum():
            text.reject(missing, _NO_VALUE)
            text.reject(~truths, "{} is neither true nor false")
            values[column] = matches(text.cells, "(?i:true)").astype(np.float64)
            remarks["true and false are read as 1 and 0"].append(column)
        else:
            # No cell is quoted here: the reason goes into reports, and such columns often name people.
            some = f", except for {numbers.sum():,} of {len(numbers):,} cells" if numbers.any() else ""
            left_out[column] = f"not numbers{some}"
            if (totals := matches(text.cells, TOTAL)).any():
                row = text.cells.index[totals.argmax()]
                notes.append(f"Row {row} looks like a total in column {column}, but is read as data.")

    marks = {fit.mark for _, fit in written.values()} - {None}
    for column, (text, fit) in written.items():
        mark = _decimal_mark(text, fit, marks, prefers_point, remarks["points are read as decimal marks"])
        signs = symbols(text.cells)
        if (signed := (signs != "").to_numpy(bool)).any():
            usual = signs.mode().iloc[0] if signed.all() else signs.iloc[int(signed.argmax())]
            odd = (signs != usual).to_numpy(bool) if signed.mean() > 0.5 else signed
            text.reject(odd, "{} is not in the same unit as the rest of the column")
        values[column], liberties = parse(text.cells, mark)
        if contains(text.cells, "^0[0-9]+$").any():
            liberties.append("leading zeros suggest codes, but they are read as amounts")
        for liberty in liberties:
            remarks[liberty].append(column)

    for column, numbers in values.items():
        column.reject(np.isinf(numbers), "{} is not a finite number")
        column.reject(np.abs(numbers) > _LARGEST, f"{{}} is beyond the limit of {_LARGEST:g}")
    notes += [f"In column {_listed(where)}, {remark}." for remark, where in remarks.items() if where]
    return {column: values[column] for column in columns if column in values}, left_out


def _decimal_mark(
    column: Column, fit: Fit, marks: set[Mark | None], prefers_point: bool, assumed: list[Column]
) -> Mark:
    """Settle 1.234 and 1,234 by the column itself, then by the `marks` that the other columns show."""
    if fit.mark or not fit.point.all():
        mark = fit.mark or "."
        column.reject(~(fit.point if mark == "." else fit.comma), "{} has another decimal mark than the rest")
        return mark
    points, commas = contains(column.cells, "[.]"), contains(column.cells, ",")
    if not (points.any() or commas.any()) or marks == {"."}:
        return "."
    # Where a point is the norm, one column of decimal commas does not turn 1.234 into thousands.
    if marks == {","} and not (prefers_point and points.any()):
        return ","
    if marks or commas.any() or not prefers_point:
        column.reject(
            points | commas,
            "{} could have a decimal mark or a thousands mark; save the table with commas between the "
            "columns, decimal points and no thousands marks",
        )
    assumed.append(column)
    return "."


def _read_names(column: Column) -> Column:
    """Read labels or ids as text, in which 7 and 7.0, or two encodings of an accent, are the same."""
    cells = as_text(column.cells)
    if matches(cells, rf"{INTEGER}(?:[.,]0{{1,2}})?").all():
        cells = cells.str.replace(r"[.,]0+$", "", regex=True)
    if contains(cells, r"[^ -~]").any():
        cells = cells.str.normalize("NFC")
    text = Column(column.number, column.name, cells)
    # "NA" may be a real name, such as North America, but not in a column of numbers.
    missing = matches(cells, MISSING)
    among_numbers = not missing.all() and (missing | Fit.of(cells).point).all()
    text.reject(missing if among_numbers else (cells == "").to_numpy(bool), _NO_VALUE)
    return text


def read_labels(column: Column, notes: list[str]) -> np.ndarray:
    """Number the classes in order of first appearance."""
    text = _read_names(column)
    counts = text.cells.value_counts(sort=False).sort_values(ascending=False, kind="stable")
    commonest: dict[str, str] = {}
    for label, count in counts.items():
        usual = commonest.setdefault(name_key(label).rstrip("."), label)
        if usual != label and count == 1 and counts[usual] > 2:
            text.reject(
                (text.cells == label).to_numpy(bool), f"{{}} looks like a misspelling of {quote(usual)}"
            )
        elif usual != label:
            notes.append(f"The labels {quote(usual)} and {quote(label)} are read as two classes.")
        elif re.fullmatch(MISSING, label):
            notes.append(f"The label {quote(label)} is read as a class, not as a missing value.")
    return pd.factorize(text.cells)[0]


def read_ids(column: Column, notes: list[str]) -> np.ndarray:
    """Return integers if that loses nothing, and otherwise strings: 007 is not 7."""
    text = _read_names(column)
    rounded = matches(text.cells, r"[0-9](?:[.,][0-9]+)?[eE]\+[0-9]+")
    text.reject(rounded, "the id {} has been rounded, as spreadsheets do; store ids as text")
    if n_repeats := int(text.cells.duplicated().sum()):
        notes.append(f"Ids repeat (in {n_repeats:,} rows); deleting an id removes all of its rows.")
    ids = text.cells.to_numpy(object).astype(str)
    if matches(text.cells, INTEGER).all() and all(abs(int(id)) < 2**63 for id in ids):
        return ids.astype(np.int64)
    return ids
