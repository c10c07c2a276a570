"""`kmlib verify`: refit and compare, and look for people who should be gone. It needs only to read."""

import argparse

from ..._load import _opened
from .._messages import counted, some, stage
from ._people import People
from ._recipe import fit_options


def run(arguments: argparse.Namespace) -> None:
    stage(f"Opening {arguments.model}")
    model, digests = _opened(arguments.model)
    people = People(model)
    ids = people.requested([], arguments.absent) if arguments.absent else []
    if present := [id for id in ids if id in people.held]:
        raise ValueError(
            f"{arguments.model} still holds {len(present):,} of the listed ids: {some(present)}."
        )
    people.warn_of_lookalikes(ids)
    rows = counted(len(model.ids_), "row")
    stage(f"Fitting {rows}")
    if not model.verify():
        raise ValueError(f"{arguments.model} differs from a fresh fit on its {rows}.")
    print(f"{arguments.model} equals a fresh fit on its {rows}.")
    if arguments.absent:
        print(f"It holds none of the {counted(len(ids), 'listed id')}.")
    if options := fit_options(model):
        print(f"Options of kmlib fit: {options}")
    print(f"SHA-256: {digests.sha256}")
