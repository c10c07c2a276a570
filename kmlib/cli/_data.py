"""`kmlib data`: list or fetch the paper's sets, or show how a table is read."""

import argparse
from typing import TYPE_CHECKING

from ._arguments import TABLE_HELP, Commands, add_table_options, path, table_options
from ._messages import tell

if TYPE_CHECKING:
    from ..datasets import Table


def add_commands(commands: Commands) -> None:
    data = commands.add_parser("data", help="list or fetch the data sets, or show how a table is read")
    actions = data.add_subparsers(required=True)
    actions.add_parser("list", help="say which sets are whole, a sample or missing").set_defaults(run=_list)
    fetch = actions.add_parser("fetch", help="download data sets into the data folder")
    fetch.set_defaults(run=_fetch)
    fetch.add_argument(
        "names", metavar="NAME", nargs="*", help="from `kmlib data list` (all that are missing)"
    )
    showing = actions.add_parser("show", help="print what `kmlib report --data` would read from a file")
    showing.set_defaults(run=show)
    showing.add_argument("data", metavar="FILE", type=path, help=TABLE_HELP)
    add_table_options(showing)


def _list(arguments: argparse.Namespace) -> None:
    from ..datasets import data_home, status

    print(f"Data folder: {data_home()} (KMLIB_DATA names another)")
    for dataset in status():
        rows = "" if dataset.n_rows is None else f"{dataset.n_rows:,} rows"
        print(f"{dataset.name:<10}{dataset.state:<10}{rows:>14}  {dataset.detail}".rstrip())


def _fetch(arguments: argparse.Namespace) -> None:
    from ..datasets import fetch

    fetch(arguments.names)


def show(arguments: argparse.Namespace) -> "Table":
    from ..datasets import read_table

    table = read_table(arguments.data, **table_options(arguments))
    tell(*table.describe().split("\n"))
    return table
