"""Cells as people write them: either decimal mark, thousands marks, signs, stray spaces, any letter case."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pd.StringDtype("pyarrow")
Mark = Literal[".", ","]

MISSING = r"(?i:|na|n/a|n\.a\.|nan|null|none|<na>|\?|\.|-+|#[a-z/0]+[!?]?)"
INFINITE = r"(?i:[+-]?(?:inf|infinity|∞))"
INTEGER = r"(?:0|-?[1-9][0-9]{0,18})"
TOTAL = r"(?i:(?:grand |sub)?(?:totals?|sum|summe|gesamt|totale|totaal) ?:?)"
_SYMBOL = "[$€£¥₹%]"
_GROUP_MARKS = " \u00a0\u202f'’"


def _pattern(mark: Mark) -> str:
    thousands = _GROUP_MARKS + ("," if mark == "." else ".")
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}][0-9]{{3}})+)"
    fraction = "[.][0-9]*" if mark == "." else ",[0-9]+"  # "5." is a number, but "5," ends a cell
    digits = rf"(?:{whole}(?:{fraction})?|[{mark}][0-9]+)(?:[eE][+\-−]?[0-9]+)?"
    amount = rf"(?:{_SYMBOL}[ \xa0]?{digits}|{digits}(?:[ \xa0]?{_SYMBOL})?)"
    return rf"(?:[+\-−]?{amount}|{_SYMBOL}[\-−]{digits}|\({amount}\)|{amount}-)"


_PATTERNS: dict[Mark, str] = {".": _pattern("."), ",": _pattern(",")}
_ANY_NUMBER = re.compile("|".join(_PATTERNS.values()))


def as_text(cells: pd.Series) -> pd.Series:
    """Return the cells as text without surrounding spaces; absent values become ""."""
    try:
        text = cells.astype(TEXT)
    except UnicodeDecodeError:  # raw bytes, such as images or binary ids
        text = cells.map(repr, na_action="ignore").astype(TEXT)
    return text.fillna("").str.strip()


def name_key(name: str) -> str:
    """Reduce a name to what matters when two are compared."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def is_among(name: object, names: Iterable[str]) -> bool:
    return name is not None and name_key(str(name)) in map(name_key, names)


def quote(text: str) -> str:
    """Show a user's text in a message: on one line, and not at any length."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def is_number(cell: str) -> bool:
    return _ANY_NUMBER.fullmatch(cell) is not None


def matches(cells: pd.Series, pattern: str) -> np.ndarray:
    """Mark the text cells that match `pattern` from end to end."""
    return contains(cells, f"^(?:{pattern})$")


def contains(cells: pd.Series, pattern: str) -> np.ndarray:
    # Through pandas, parsing the pattern would cost more than matching a column of a wide table.
    return np.asarray(pc.match_substring_regex(pa.array(cells), pattern), bool)


@dataclass(frozen=True)
class Fit:
    """Which cells of a column are numbers under a decimal point, and which under a decimal comma."""

    point: np.ndarray
    comma: np.ndarray

    @classmethod
    def of(cls, cells: pd.Series) -> "Fit":
        return cls(matches(cells, _PATTERNS["."]), matches(cells, _PATTERNS[","]))

    @property
    def mark(self) -> Mark | None:
        """The decimal mark that fits more cells, or None if the column does not tell."""
        lead = int(self.point.sum()) - int(self.comma.sum())
        return "." if lead > 0 else "," if lead < 0 else None


def symbols(cells: pd.Series) -> pd.Series:
    """Return each cell's currency or percent sign, or ""."""
    return cells.str.replace(f"[^{_SYMBOL[1:]}+", "", regex=True)


def parse(cells: pd.Series, mark: Mark) -> tuple[np.ndarray, list[str]]:
    """Convert cells that all fit `mark`. Also name each liberty that was taken, for the user to check."""
    liberties = []
    if contains(cells, r"[^0-9.eE+\-]|-$" if mark == "." else r"[^0-9eE+\-]|-$").any():
        thousands = f"[{_GROUP_MARKS}{',' if mark == '.' else '.'}]"
        for pattern, replacement, liberty in (
            (rf"[ \xa0]?{_SYMBOL}[ \xa0]?", "", "currency and percent signs are ignored"),
            (r"^\((.*)\)$", r"-\1", "numbers in brackets are read as negative"),
            (r"^(.*)-$", r"-\1", "a trailing minus is read as a sign"),
            (thousands, "", f"{'commas' if mark == '.' else 'points'} or spaces are read as thousands marks"),
            (",", ".", "commas are read as decimal marks"),
        ):
            if contains(cells, pattern.replace("(.*)", ".*")).any():
                cells = cells.str.replace(pattern, replacement, regex=True)
                liberties.append(liberty)
        cells = cells.str.replace("−", "-", regex=False)
    return np.asarray(pa.array(cells).cast(pa.float64())), liberties
