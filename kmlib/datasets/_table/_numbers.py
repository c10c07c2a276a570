"""Turn columns into numbers, with NaN for a gap, or say which cell stands in the way."""

from collections import defaultdict

import numpy as np

from ._cells import INFINITE, MISSING, TOTAL, Fit, Mark, contains, matches, parse, symbols
from ._columns import Column, as_option, listed

LARGEST_VALUE = 1e100  # the estimators' own limit

Features = dict[Column, np.ndarray]
Remarks = dict[str, list[Column]]


def read_features(
    columns: list[Column], prefers_point: bool, notes: list[str], chosen: bool
) -> tuple[Features, dict[Column, str]]:
    """Return the values of each number column, and the reason for leaving out each other column.

    Columns that the user has `chosen` are never left out. An empty column counts as one of numbers.
    """
    values: Features = {}
    left_out: dict[Column, str] = {}
    written: dict[Column, tuple[Column, Fit, np.ndarray]] = {}
    remarks: Remarks = defaultdict(list)
    for column in columns:
        if column.cells.dtype.kind in "iuf":
            values[column] = column.cells.to_numpy(np.float64, na_value=np.nan)
            continue
        text = column.as_text()
        present = ~matches(text.cells, MISSING)
        text = text.only(present)
        fit = Fit.of(text.cells)
        n_numbers = (fit.point | fit.comma).sum()
        if column.cells.dtype.kind not in "mMc" and 2 * n_numbers >= present.sum():
            written[column] = text, fit, present
        elif 2 * (truths := matches(text.cells, "(?i:true|false)")).sum() > present.sum():
            text.reject(~truths, "{} is neither true nor false")
            values[column] = _with_gaps(matches(text.cells, "(?i:true)"), present)
            remarks["true and false are read as 1 and 0"].append(column)
        elif chosen:
            written[column] = text, fit, present
        else:
            # No cell is quoted here: the reason goes into reports, and such columns often name people.
            some = f", except for {n_numbers:,} of {len(present):,} cells" if n_numbers else ""
            left_out[column] = f"not numbers{some}"
            if (totals := matches(text.cells, TOTAL)).any():
                row = text.cells.index[totals.argmax()]
                notes.append(f"Row {row} looks like a total in column {column}, but is read as data.")

    mixed = [column for column, (_, fit, _) in written.items() if not (fit.point | fit.comma).all()]
    for text, fit, _ in map(written.__getitem__, mixed):
        way_round = "" if chosen else f", or leave out such columns with --exclude {as_option(mixed)}"
        text.reject(matches(text.cells, INFINITE), "{} is not a finite number")
        text.reject(~(fit.point | fit.comma), "{} is not a number; correct it" + way_round)

    marks = {fit.mark for _, fit, _ in written.values()} - {None}
    for column, (text, fit, present) in written.items():
        mark = _decimal_mark(text, fit, marks, prefers_point, remarks["points are read as decimal marks"])
        values[column] = _with_gaps(_amounts(text, mark, remarks), present)

    for column, numbers in values.items():
        column.reject(np.isinf(numbers), "{} is not a finite number")
        column.reject(np.abs(numbers) > LARGEST_VALUE, f"{{}} is beyond the limit of {LARGEST_VALUE:g}")
    notes += [f"In column {listed(where)}, {remark}." for remark, where in remarks.items() if where]
    return {column: values[column] for column in columns if column in values}, left_out


def _with_gaps(numbers: np.ndarray, present: np.ndarray) -> np.ndarray:
    values = np.full(len(present), np.nan)
    values[present] = numbers
    return values


def _amounts(text: Column, mark: Mark, remarks: Remarks) -> np.ndarray:
    signs = symbols(text.cells)
    if (signed := (signs != "").to_numpy(bool)).any():
        usual = signs.mode().iloc[0] if signed.all() else signs.iloc[int(signed.argmax())]
        odd = (signs != usual).to_numpy(bool) if signed.mean() > 0.5 else signed
        text.reject(odd, "{} is not in the same unit as the rest of the column")
    numbers, liberties = parse(text.cells, mark)
    if contains(text.cells, "^0[0-9]+$").any():
        liberties.append("leading zeros suggest codes, but they are read as amounts")
    for liberty in liberties:
        remarks[liberty].append(text)
    return numbers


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
