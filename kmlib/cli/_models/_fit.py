"""`kmlib fit`: from a table to a model file."""

import argparse
import os
from pathlib import Path

import numpy as np
import pandas as pd

from ..._load import load
from ..._storage._lock import locked
from ..._storage._save import save
from ...datasets._table import in_order_of_ids, read_records
from ...sklearn import Pipeline
from .._messages import counted, saved, stage
from ._outputs import output_path
from ._people import People
from ._recipe import build, fit_rows


def run(arguments: argparse.Namespace) -> None:
    target, missing = output_path(arguments.out, [arguments.table]), arguments.missing or "refuse"
    model = build(arguments.k, arguments.seed, arguments.scale, missing)
    version = _version(target)
    at_start = _ids_in(target)
    # The table is read under the lock, so a request that comes later is applied to the new model.
    with locked(target):
        replaced = at_start if _version(target) == version else _ids_in(target)
        stage(f"Reading {arguments.table}")
        rows, _, notes = read_records(
            Path(arguments.table), arguments.id, arguments.columns, arguments.exclude or (), missing
        )
        added = set(rows.index.tolist()) - replaced if replaced else set()
        if erased := added & at_start:
            raise ValueError(
                f"Another job has just erased {counted(len(erased), 'id')} from {arguments.out} that "
                f"{arguments.table} still holds. Nothing was saved; take them out of the table."
            )
        print(*notes, f"Columns used: {', '.join(rows.columns)}", sep="\n")
        rows = in_order_of_ids(rows)
        fit_rows(model, rows)
        digest = save(model, target).sha256
    print(_clusters(model))
    if added:
        print(f"The replaced model lacked {counted(len(added), 'id')}. Any that it had erased are back.")
    print(saved(len(rows), arguments.out, digest))


def _version(file: Path) -> tuple[int, ...] | None:
    return ((found := os.stat(file)).st_ino, found.st_mtime_ns, found.st_size) if file.exists() else None


def _ids_in(file: Path) -> set[str]:
    try:
        return set(People(load(file)).held)
    except (OSError, ValueError):  # there is no model yet, or none that could be used
        return set()


def _clusters(model: Pipeline) -> str:
    centres = model[-1].cluster_centers_
    if "scale" in model.named_steps:
        centres = model["scale"].inverse_transform(centres)
    table = pd.DataFrame(centres, columns=model.feature_names_in_).map("{:.6g}".format)
    table.insert(0, "rows", np.bincount(model.labels_, minlength=len(table)), allow_duplicates=True)
    table.insert(0, "cluster", table.index, allow_duplicates=True)
    return table.to_string(index=False)
