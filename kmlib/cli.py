"""The `kmlib` command. Each subcommand imports what it needs, so that `--help` and mistakes answer soon."""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, NoReturn

__all__ = ["main"]

_FAILED, _BAD_USAGE, _INTERRUPTED = 1, 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status. A user's mistake is one line on standard error."""
    try:
        arguments = _parser().parse_args(argv)
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
            arguments.run(arguments)
    except _UsageError as error:
        _say(f"error: {error}")
        return _BAD_USAGE
    except (ValueError, KeyError, OSError, ImportError, MemoryError) as error:
        _say(f"error: {_reason(error)}")
        return _FAILED
    except KeyboardInterrupt:
        _say("interrupted: what was finished is kept, and the same command goes on from there.")
        return _INTERRUPTED
    return 0


def _report(arguments: argparse.Namespace) -> None:
    from .pipeline import run_report

    table_options = _table_options(arguments)
    if arguments.data is not None:
        _show(arguments)
    elif table_options:
        raise _UsageError(f"--{next(iter(table_options))} describes your own table, so it needs --data FILE.")
    page = run_report(
        arguments.profile,
        arguments.out,
        data=arguments.data,
        jobs=arguments.jobs,
        scheduler=arguments.scheduler,
        **table_options,
    )
    print(f"The report is ready: {page}")


def _list(arguments: argparse.Namespace) -> None:
    from .datasets import data_home, status

    print(f"Data folder: {data_home()} (KMLIB_DATA names another)")
    for dataset in status():
        rows = "" if dataset.n_rows is None else f"{dataset.n_rows:,} rows"
        print(f"{dataset.name:<10}{dataset.state:<10}{rows:>14}  {dataset.detail}".rstrip())


def _fetch(arguments: argparse.Namespace) -> None:
    from .datasets import fetch

    fetch(arguments.names)


def _show(arguments: argparse.Namespace) -> None:
    from .datasets import read_table

    print(read_table(arguments.data, **_table_options(arguments)).describe(), flush=True)


def _table_options(arguments: argparse.Namespace) -> dict[str, Any]:
    given = {name: getattr(arguments, name) for name in ("k", "label", "id", "scale")}
    return {name: value for name, value in given.items() if value is not None}


class _UsageError(Exception):
    """The command line itself is wrong."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise _UsageError(f"{message} (see `{self.prog} --help`)")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="kmlib", description="k-means that forgets: run the study, and manage its data.")
    parser.add_argument("--version", action="version", version=f"kmlib {version('kmlib')}")
    commands = parser.add_subparsers(required=True)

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
        "--out", metavar="DIR", type=_path, default="kmlib-report", help="where to write (kmlib-report)"
    )
    report.add_argument(
        "--jobs", metavar="N", type=_count, default=1, help="processes for the untimed experiments (1)"
    )
    report.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler for the untimed experiments")
    own_table = report.add_argument_group("your own table")
    table_help = "a CSV, TSV, Parquet, xlsx or NumPy file"
    own_table.add_argument("--data", metavar="FILE", type=_path, help=table_help)
    _add_table_options(own_table)

    data = commands.add_parser("data", help="list or fetch the data sets, or show how a table is read")
    actions = data.add_subparsers(required=True)
    actions.add_parser("list", help="say which sets are whole, a sample or missing").set_defaults(run=_list)
    fetch = actions.add_parser("fetch", help="download data sets into the data folder")
    fetch.set_defaults(run=_fetch)
    fetch.add_argument(
        "names", metavar="NAME", nargs="*", help="from `kmlib data list` (all that are missing)"
    )
    show = actions.add_parser("show", help="print what `kmlib report --data` would read from a file")
    show.set_defaults(run=_show)
    show.add_argument("data", metavar="FILE", type=_path, help=table_help)
    _add_table_options(show)
    return parser


def _add_table_options(parser: "argparse._ActionsContainer") -> None:
    parser.add_argument("--k", type=_count, help="number of clusters (the number of distinct labels)")
    parser.add_argument("--label", metavar="COLUMN", help="true classes, for NMI; never clustered on")
    parser.add_argument("--id", metavar="COLUMN", help="whose row it is; a request erases all rows of one id")
    parser.add_argument("--scale", choices=["minmax", "none"], help="minmax (the default) maps to [0, 1]")


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number of at least 1, not {text!r}")
    return int(text)


def _path(text: str) -> str:
    # An unset shell variable must not stand for the working directory.
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return os.path.expanduser(text)


def _reason(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    if isinstance(error, KeyError) and error.args:
        return str(error.args[0])  # str() of a KeyError adds quotes.
    if isinstance(error, MemoryError):
        return f"Out of memory. {error}"
    return str(error)


def _say(message: str) -> None:
    print("kmlib:", *filter(None, map(str.strip, message.splitlines())), file=sys.stderr)
