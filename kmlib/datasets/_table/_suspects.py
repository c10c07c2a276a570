"""Numbers that may not be amounts: an index, ids, classes, codes, dates, a mark for gaps, or totals."""

import re

import numpy as np

from ._columns import Column, as_option
from ._numbers import Features

_SPREADSHEET_DAYS = (36_526, 49_310)  # the years 2000 to 2034
_ID_WORDS = {"id", "uid", "uuid", "identifier", "rowid", "userid", "customerid", "custid", "clientid"}
_SERIAL_WORDS = {"#", "no", "nr", "num", "number", "key", "index", "serial", "row"}
_CODE_WORDS = {"code", "postcode", "postal", "zip", "zipcode", "plz", "fips", "sku", "isbn", "ean", "phone"}
_CLASS_WORDS = {
    *("class", "label", "target", "category", "cluster", "segment", "group", "type", "outcome"),
    *("species", "variety", "cultivar", "region", "channel"),
}
_MOST_CLASSES = 50


def saved_index(features: Features) -> Column | None:
    """The only column without a name, if it holds distinct whole numbers."""
    unnamed = [column for column in features if not column.name]
    if len(unnamed) != 1 or len(features) == 1:
        return None
    values = features[unnamed[0]]
    return unnamed[0] if _are_whole(values) and len(np.unique(values)) == len(values) else None


def doubts(column: Column, values: np.ndarray, chosen: bool) -> list[str]:
    """Notes on a column that is clustered. One that the user has `chosen` is taken to be meant."""
    rows = column.cells.index
    if (gaps := np.isnan(values)).any():
        rows, values = rows[~gaps], values[~gaps]
    notes = []
    if not chosen and _are_whole(values) and (kind := _kind(column.name, values)):
        what, other_option = kind
        notes.append(
            f"Column {column} {what} but is clustered; to prevent that, pass --exclude {as_option([column])}"
            + (f", or name it with {other_option}." if other_option else ".")
        )
    for end, sign in (("lowest", 1), ("highest", -1)):
        if len(values) and _stands_apart(sign * values):
            marked = values == sign * (sign * values).min()
            value = f"{values[marked][0]:g}"
            # A customary code says nothing of a person, but any other value might.
            shown = f", {value}," if re.fullmatch(r"0|-1|-[1-9]0+|-?9[9.]+", value) else ""
            notes.append(
                f"In column {column}, the {end} value{shown} fills {marked.sum():,} rows, from row "
                f"{rows[marked.argmax()]} on, and lies far outside the rest. It is read as data; if it marks "
                "gaps, empty those cells and pass --missing."
            )
    return notes


def _are_whole(values: np.ndarray) -> bool:
    return len(values) >= 3 and bool((values == np.round(values)).all())


def _kind(name: str, values: np.ndarray) -> tuple[str, str] | None:
    """What whole numbers look like, by their name or their pattern, and the option that is meant for it."""
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#", name)]
    n_distinct, steps = len(np.unique(values)), np.diff(values)
    counts_up = (steps == 1).all() or (len(values) >= 20 and (steps > 0).all())
    serial = n_distinct == len(values) and _SERIAL_WORDS.intersection(words)
    if _ID_WORDS.intersection(words) or counts_up or serial:
        return "looks like an id", "--id"
    if _CODE_WORDS.intersection(words):
        return "looks like a code", ""
    if 2 <= n_distinct <= min(_MOST_CLASSES, len(values) - 1):
        in_blocks = np.count_nonzero(steps) == n_distinct - 1 and len(values) >= 5 * n_distinct
        if _CLASS_WORDS.intersection(words[-1:] + words[:1]) or in_blocks:
            return "looks like a class", "a report's --label"
    if _SPREADSHEET_DAYS[0] <= values.min() < values.max() <= _SPREADSHEET_DAYS[1]:
        return "may hold dates as a spreadsheet's day numbers,", ""
    return None


def _stands_apart(values: np.ndarray) -> bool:
    """Whether the lowest value is frequent, and lies far below all others."""
    lowest = values.min()
    marked = values == lowest
    if marked.sum() < max(2, len(values) / 200) or len(np.unique(rest := values[~marked])) < 3:
        return False
    gap = rest.min() - lowest
    # A code such as -200 can be nearer than a wide column's range, but is then its only negative value.
    only_negative = lowest <= -1 and lowest == round(lowest) and rest.min() >= 0
    return gap > np.ptp(rest) or (only_negative and (gap > 1 or np.ptp(rest) > 10))


def reject_totals(features: Features) -> None:
    """Catch an unmarked row of totals. Few rows, or columns of mostly zeros, can add up by chance."""
    columns = features.values()
    if (
        all(len(x) >= 6 and np.isclose(np.nansum(x[:-1]), x[-1], rtol=1e-6, atol=0) for x in columns)
        and max(np.count_nonzero(np.nan_to_num(x[:-1])) for x in columns) >= 5
    ):
        row = next(iter(features)).cells.index[-1]
        raise ValueError(f"row {row} is the sum of the rows above it in every column; remove the totals")
