"""`kmlib update`: add people, and replace the rows of those whom the model knows."""

import argparse
import warnings
from typing import Any

import pandas as pd

from ...cluster._storage._load import editing
from ...datasets._table import NoRows, Records, in_order_of_ids
from .._messages import counted, stage
from ._people import People
from ._recipe import fit_rows, missing_rule


def run(arguments: argparse.Namespace) -> None:
    stage(f"Opening {arguments.model}")
    with editing(arguments.model) as opened:
        model, people = opened.model, People(opened.model)
        try:
            records = people.read(arguments.table)
        except NoRows as error:  # a night without changes
            warnings.warn(f"{error}, so nothing changes.", stacklevel=1)
            return
        stored = dict.fromkeys(records.rows.index.tolist())
        new = [id for id in stored if id not in people.held]
        n_dropped = sum(id in people.held and id not in stored for id in records.ids.unique().tolist())
        people.warn_of_lookalikes(new)
        _apply(model, people, records)
        digest = opened.save()
    dropped = f" Removed {counted(n_dropped, 'id')} whose new rows have gaps." if n_dropped else ""
    done = f"Added {counted(len(new), 'id')}, and replaced the rows of {len(stored) - len(new):,}.{dropped}"
    print(*records.notes, done, sep="\n")
    print(f"Saved {counted(len(model.ids_), 'row')} in {arguments.model}.\nSHA-256: {digest}")


def _apply(model: Any, people: People, records: Records) -> None:
    if missing_rule(model) is None:
        model.update(records.rows, ids=people.own_ids(records.rows.index))
        return
    # `update` would put the rows at the end, and not in the order of the ids. After loading, it too is a fit.
    rows = model.rows()
    rows = rows[~rows.index.isin(records.ids)]
    rows = pd.concat([rows, records.rows]).rename_axis(people.id_name)
    rows = in_order_of_ids(rows)
    fit_rows(model, rows)
