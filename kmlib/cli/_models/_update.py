"""`kmlib update`: add people, and replace the rows of those whom the model knows."""

import argparse
import warnings
from typing import Any

import pandas as pd

from ..._load import editing
from ...datasets._table import NoRows, in_order_of_ids
from .._messages import counted, saved, stage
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
        dropped = [id for id in records.ids.unique().tolist() if id in people.held and id not in stored]
        people.warn_of_lookalikes(new)
        _apply(model, people, records.rows, dropped)
        digest = opened.save()
    removed = f" Removed {counted(len(dropped), 'id')} whose new rows have gaps." if dropped else ""
    done = f"Added {counted(len(new), 'id')}, and replaced the rows of {len(stored) - len(new):,}.{removed}"
    print(*records.notes, done, sep="\n")
    print(saved(len(model.ids_), arguments.model, digest))


def _apply(model: Any, people: People, new: pd.DataFrame, dropped: list[str]) -> None:
    ids, gone = people.own_ids(new.index.tolist()), people.own_ids(dropped)
    rows = model.rows() if missing_rule(model) and model.ids_.dtype == object else None
    if rows is None or rows.shape[1] > new.shape[1]:  # Python made the model, or has given it weights
        model.update(new, ids=ids)
        model.delete(gone)
        return
    # `update` would put the rows at the end, and not in the order of the ids. After loading, it too is a fit.
    rows = rows[~rows.index.isin(ids + gone)]
    rows = pd.concat([rows, new]).rename_axis(people.id_name)
    rows = in_order_of_ids(rows)
    fit_rows(model, rows)
