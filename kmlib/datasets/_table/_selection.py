"""Decide what each column of a table is for, and what becomes of the rows with gaps."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from ._columns import Column, find_column, listed
from ._formats import Source, read_grid
from ._grid import NoRows
from ._layout import find_table
from ._numbers import Features, read_features
from ._suspects import doubts, reject_totals, saved_index

Gaps = dict[Column, np.ndarray]


@dataclass
class Selection:
    format: str
    roles: dict[str, Column]  # by option: "--id", "--label"
    features: Features  # with NaN for a gap
    left_out: dict[Column, str]
    notes: list[str]

    def gaps(self) -> Gaps:
        return {column: np.isnan(values) for column, values in self.features.items()}

    def all_notes(self) -> tuple[str, ...]:
        return (*self.notes, *(f"Column {c} is left out: {reason}." for c, reason in self.left_out.items()))


@contextmanager
def naming(title: str) -> Iterator[None]:
    """Put the table's name before the message of any fault in it."""
    try:
        yield
    except ValueError as error:
        raise (NoRows if isinstance(error, NoRows) else ValueError)(f"{title}: {error}") from error


def select(
    source: Source,
    roles: dict[str, str],
    chosen: Sequence[str] | None,
    excluded: Sequence[str],
    *,
    for_model: bool = False,
    keep_empty: bool = False,
    owner: str | None = None,
) -> Selection:
    """Read the `chosen` columns, or else all columns of numbers but the `excluded` and those with `roles`.

    With an `owner`, such as "the model", the names are its own and not the user's, so none is a number.
    """
    wanted = [*roles.values(), *(chosen or ()), *excluded]
    grid = read_grid(source, wanted, for_model)
    if grid.names is None:
        grid = find_table(grid, wanted, roles.get("--id") if for_model else None)
    if not len(grid.cells):
        raise NoRows("the table has no rows")
    columns = grid.columns()

    def find(name: str, option: str) -> Column:
        column = find_column(columns, name, f"{owner}'s" if owner else option, by_number=not owner)
        if column.number in grid.unread and option != "--exclude":
            raise ValueError(f"column {column} cannot be used: it holds {grid.unread[column.number]}")
        return column

    taken = {role: find(name, role) for role, name in roles.items()}
    others = [column for column in columns if column not in taken.values()]
    left_out = {column: grid.unread[column.number] for column in others if column.number in grid.unread}
    if chosen is None:
        unwanted = [find(name, "--exclude") for name in excluded]
        left_out |= {column: "named in --exclude" for column in others if column in unwanted}
        candidates = [column for column in others if column not in left_out]
    else:
        candidates = list(dict.fromkeys(find(name, "--columns") for name in chosen))
        for role, column in taken.items():
            if column in candidates:
                raise ValueError(f"column {column} is named in both {role} and --columns")
        left_out |= {column: "not in --columns" for column in others if column not in candidates}

    features, unusable = read_features(candidates, grid.prefers_point, grid.notes, chosen is not None)
    if chosen is None:
        empty = [column for column, values in features.items() if np.isnan(values).all()]
        unusable |= {column: "no values" for column in empty if not (keep_empty and column.name)}
        if index := saved_index({column: x for column, x in features.items() if column not in unusable}):
            unusable[index] = "whole numbers without a name, taken for a saved row index"
        features = {column: values for column, values in features.items() if column not in unusable}
    left_out = dict(sorted((left_out | unusable).items(), key=lambda item: item[0].number))
    if not features:
        reasons = [f"column {column}: {reason}" for column, reason in left_out.items()]
        raise ValueError("; ".join(["no column of numbers is left to cluster", *reasons[:3]]))
    reject_totals(features)
    for column, values in features.items():
        grid.notes += doubts(column, values, chosen is not None)
    return Selection(grid.format, taken, features, left_out, grid.notes)


def complete_rows(
    numbers: Gaps, names: Gaps, missing: str, notes: list[str], advice: str | None = None
) -> np.ndarray:
    """Mark the rows to keep, given the gaps among `numbers` and among `names`, which no median can fill."""
    refused = {"refuse": numbers | names, "median": names, "keep": names, "drop": {}}[missing]
    if found := [column for column, gaps in refused.items() if gaps.any()]:
        first = min(found, key=lambda column: (refused[column].argmax(), column.number))
        if advice is None:
            advice = "fill them in, or pass --missing drop to leave out those rows"
            advice += "" if any(column in names for column in found) else ", or --missing median"
        raise ValueError(
            f"row {first.cells.index[refused[first].argmax()]}, column {first}: the value is missing. "
            f"Gaps: {_counted(refused)}; {advice}"
        )
    gaps = numbers | names
    incomplete = np.logical_or.reduce(list(gaps.values()))
    if missing == "drop" and incomplete.any():
        rows = next(iter(gaps)).cells.index[incomplete]
        notes.append(
            f"Rows with gaps are left out ({len(rows):,} of {len(incomplete):,}): {listed(rows, 5)}. "
            f"Gaps: {_counted(gaps)}."
        )
        return ~incomplete
    if missing == "median" and incomplete.any():
        notes.append(f"Gaps are filled with their column's median: {_counted(gaps)}.")
    return np.ones(len(incomplete), bool)


def _counted(gaps: Gaps) -> str:
    ordered = sorted(gaps, key=lambda column: column.number)
    return listed([f"{gaps[c].sum():,} in column {c}" for c in ordered if gaps[c].any()], 100)
