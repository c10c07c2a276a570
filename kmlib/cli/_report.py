"""`kmlib report`: run the study."""

import argparse
import os

from ._arguments import TABLE_HELP, Commands, UsageError, add_table_options, count, path, table_options
from ._data import show


def add_commands(commands: Commands) -> None:
    report = commands.add_parser(
        "report",
        help="run the study and write report.html",
        description="Measure, execute the notebooks and write report.html. Run it again to resume.",
    )
    report.set_defaults(run=_report)
    report.add_argument(
        "--profile",
        choices=["quick", "paper"],
        default="quick",
        help="quick (the default) takes minutes and no download; paper is the full protocol",
    )
    report.add_argument(
        "--out", metavar="DIR", type=path, default="kmlib-report", help="where to write (kmlib-report)"
    )
    report.add_argument(
        "--jobs", metavar="N", type=count, default=1, help="processes for the untimed experiments (1)"
    )
    report.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler for the untimed experiments")
    own_table = report.add_argument_group("your own table")
    own_table.add_argument("--data", metavar="FILE", type=path, help=TABLE_HELP)
    add_table_options(own_table)


def _report(arguments: argparse.Namespace) -> None:
    options = table_options(arguments)
    if options and arguments.data is None:
        raise UsageError(
            f"--{next(iter(options)).replace('_', '-')} describes your own table, so it needs --data FILE."
        )
    from ..pipeline import run_report

    data = arguments.data
    if data is not None:
        table = show(arguments)
        data = data if os.path.isfile(data) else table  # `kmlib fit` needs the file; a pipe reads only once
    page = run_report(
        arguments.profile,
        arguments.out,
        data=data,
        jobs=arguments.jobs,
        scheduler=arguments.scheduler,
        **options,
    )
    print(f"The report is ready: {page}")
