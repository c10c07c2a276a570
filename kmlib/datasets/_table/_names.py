"""Read the columns that name things: labels and ids."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from ._cells import INTEGER, MISSING, Fit, as_text, contains, matches, name_key, quote
from ._columns import Column

_WITH_EXPONENT = r"[0-9](?:[.,][0-9]+)?[eE]\+[0-9]+"
_ZERO_FRACTION = "[.,]0{1,2}"  # three zeros could be thousands
_INVISIBLE = "\ufeff\u200b\u200e\u200f\u2060\u202a\u202c\u202d"  # left by joining files, or by pasting


def absent_names(column: Column) -> np.ndarray:
    """Mark the gaps. "NA" may be a real name, such as North America, but not in a column of numbers."""
    cells = as_text(column.cells)
    missing = matches(cells, MISSING)
    among_numbers = missing.any() and not missing.all() and (missing | Fit.of(cells).point).all()
    return missing if among_numbers else (cells == "").to_numpy(bool)


def _read_names(column: Column) -> Column:
    """Read labels or ids as text, in which 7 and 7.0, or two encodings of an accent, are the same."""
    cells = as_text(column.cells)
    if matches(cells, f"{INTEGER}(?:{_ZERO_FRACTION})?").all():
        cells = cells.str.replace(r"[.,]0+$", "", regex=True)
    if contains(cells, r"[^ -~]").any():
        cells = cells.str.normalize("NFC")
    return replace(column, cells=cells)


def read_labels(column: Column, notes: list[str]) -> np.ndarray:
    """Number the classes in order of first appearance."""
    text = _read_names(column)

    def first_row(label: str) -> int:
        return (text.cells == label).idxmax()

    counts = text.cells.value_counts(sort=False).sort_values(ascending=False, kind="stable")
    commonest: dict[str, str] = {}
    for label, count in counts.items():
        usual = commonest.setdefault(name_key(label).rstrip("."), label)
        if usual != label and count == 1 and counts[usual] > 2:
            text.reject(
                (text.cells == label).to_numpy(bool), f"{{}} looks like a misspelling of {quote(usual)}"
            )
        elif usual != label:
            rows = f"{first_row(usual)} and {first_row(label)}"
            notes.append(f"The labels in rows {rows} are spelled almost alike, but are read as two classes.")
        elif re.fullmatch(MISSING, label):
            notes.append(f"The label in row {first_row(label)} is read as a class, not as a missing value.")
    return pd.factorize(text.cells)[0]


def read_ids(column: Column, notes: list[str]) -> np.ndarray:
    """Return integers if that loses nothing, and otherwise strings: 007 is not 7."""
    _reject_rounded(column, as_text(column.cells))
    text = _read_names(column)
    note_repeats(text.cells, notes)
    ids = text.cells.to_numpy(object).astype(str)
    if matches(text.cells, INTEGER).all() and all(abs(int(id)) < 2**63 for id in ids):
        return ids.astype(np.int64)
    return ids


def note_repeats(ids: pd.Series, notes: list[str]) -> None:
    if n_repeats := int(ids.duplicated().sum()):
        notes.append(f"Ids repeat (in {n_repeats:,} rows); deleting an id removes all of its rows.")


def tidy_ids(cells: pd.Series) -> pd.Series:
    """Spell ids as a stored model holds them. Each cell is read alone, so no row changes another's id."""
    cells = as_text(cells)
    if contains(cells, r"[^ -~]").any():
        cells = cells.str.replace(f"[{_INVISIBLE}]", "", regex=True).str.strip().str.normalize("NFC")
    for wrapped in (
        r'^="(.*)"$',  # how exports keep a spreadsheet from reading 007 as a number
        r"^'([=+@-].*)$",  # how they keep it from reading text as a formula
        rf"^(0|-?[1-9][0-9]{{0,14}}){_ZERO_FRACTION}$",  # a whole number that has been a float
    ):
        if contains(cells, wrapped).any():
            cells = cells.str.replace(wrapped, r"\1", regex=True).str.strip()
    return cells


def is_rounded(ids: pd.Series) -> np.ndarray:
    """Mark the ids that have been through a float with too few digits to hold them."""
    return matches(ids, f"-?(?:{_WITH_EXPONENT}|[0-9]{{16,}}{_ZERO_FRACTION})")


def likeness(ids: pd.Series) -> pd.Series:
    """What is left of ids once a spreadsheet or a typist has changed their zeros, marks and letter case."""
    bare = as_text(ids).str.lower().str.replace(r"[ ,.'+\xa0]", "", regex=True)
    return bare.str.lstrip("0")


def read_text_ids(column: Column) -> pd.Series:
    """Read ids for a stored model. They are always text, since their type is part of the model."""
    ids = tidy_ids(column.cells)
    _reject_rounded(column, ids)
    return ids


def _reject_rounded(column: Column, ids: pd.Series) -> None:
    rounded = is_rounded(ids)
    if column.cells.dtype.kind == "f":  # float32 holds no odd number above 16,777,216
        rounded = rounded | (np.abs(np.spacing(column.cells.to_numpy(na_value=np.nan))) > 1)
    fault = "the id {} has been rounded, as spreadsheets do; store ids as text"
    replace(column, cells=ids).reject(rounded, fault)


def reject_two_spellings(column: Column, ids: pd.Series) -> None:
    """In one table, 7 beside 7.0 may be two people, and erasing one would erase both."""
    text = column.as_text()
    fractional = contains(text.cells, f"{_ZERO_FRACTION}$") & (text.cells != ids).to_numpy(bool)
    if fractional.any():
        clashes = fractional & ids.isin(ids[~fractional]).to_numpy(bool)
        text.reject(clashes, "the id {} also occurs without decimals; write each id in one way")
