"""People's rows for a stored model: text ids, and numbers that are neither scaled nor filled in."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ._cells import name_key, quote
from ._names import absent_names, note_repeats, read_text_ids, reject_two_spellings
from ._selection import complete_rows, naming, select


class Records(NamedTuple):
    rows: pd.DataFrame  # indexed by id, under the id column's name
    ids: pd.Index  # also of the rows that were dropped for their gaps
    notes: tuple[str, ...]


def read_records(
    path: Path,
    id: str,
    columns: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    missing: str = "refuse",
    owner: str | None = None,
) -> Records:
    """Read as `read_table` does. An `owner`, such as "the model", has fixed the columns and `missing`."""
    with naming(path.name):
        # With medians, a column must not come and go with the one person who has a value in it.
        keep_empty = missing == "median"
        found = select(
            path, {"--id": id}, columns, exclude, for_model=True, keep_empty=keep_empty, owner=owner
        )
        id_column, notes = found.roles["--id"], found.notes
        names = [column.title for column in (id_column, *found.features)]
        if owner and columns:
            names = [id, *columns]
        elif repeated := [name for name, n in Counter(map(name_key, names)).items() if n > 1]:
            raise ValueError(f"several columns are named {quote(repeated[0])}; rename or --exclude one")

        gaps, nameless = found.gaps(), absent_names(id_column)
        advice = f"fill them in, since {owner} cannot take them" if owner else None
        kept = complete_rows(gaps, {id_column: nameless}, missing, notes, advice)
        if columns is None:
            reason = "It is kept for later updates; if it is meant for text, --exclude it."
            notes += [f"Column {column} has no values. {reason}" for column in gaps if gaps[column].all()]
        named = id_column.only(~nameless)
        ids = read_text_ids(named)
        reject_two_spellings(named, ids)
        note_repeats(ids, notes)

    X = np.empty((kept.sum(), len(found.features)))
    for place, (column, values) in enumerate(found.features.items()):
        X[:, place] = np.where(gaps[column], np.nan, values + 0.0)[kept]  # one NaN and one zero, in bits
    index = pd.Index(ids.array, name=names[0])
    if owner:  # that its other columns are left out is no news
        found.left_out.clear()
    return Records(pd.DataFrame(X, index[kept[~nameless]], names[1:], copy=False), index, found.all_notes())


def in_order_of_ids(rows: pd.DataFrame) -> pd.DataFrame:
    """Sort by id, whole numbers first and by size, and one person's rows by their values."""
    ids = pa.array(rows.index, pa.large_string())
    keys = {"digits": pc.if_else(pc.ascii_is_decimal(ids), pc.binary_length(ids), None), "id": ids}
    if not rows.index.is_unique:
        keys |= {str(place): values for place, values in enumerate(rows.to_numpy().T)}
    order = np.asarray(pc.sort_indices(pa.table(keys), [(key, "ascending") for key in keys]), np.intp)
    pa.default_memory_pool().release_unused()  # Arrow would keep the room of the table that it has read
    return pd.DataFrame(rows.to_numpy()[order], rows.index[order], rows.columns, copy=False)
