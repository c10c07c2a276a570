"""The `kmlib` command. Each subcommand imports what it needs, so that `--help` and mistakes answer soon."""

import argparse
import io
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import version

from . import _data, _models, _report
from ._arguments import Parser, UsageError
from ._messages import reason, say

__all__ = ["main"]

_FAILED, _BAD_USAGE, _INTERRUPTED = 1, 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status. A user's mistake is one line on standard error."""
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors in ("strict", "surrogateescape"):
        sys.stdout.reconfigure(errors="backslashreplace")  # a column's name may not fit the code page
    arguments = argparse.Namespace(
        own_process=argv is None,
        interrupted="what was finished is kept, and the same command goes on from there.",
    )
    try:
        _parser().parse_args(argv, arguments)
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
            arguments.run(arguments)
    except UsageError as error:
        say(f"error: {error}")
        return _BAD_USAGE
    except (ValueError, KeyError, OSError, ImportError, MemoryError) as error:
        say(f"error: {reason(error)}")
        return _FAILED
    except KeyboardInterrupt:
        say(f"interrupted: {arguments.interrupted}")
        return _INTERRUPTED
    return 0


def _parser() -> argparse.ArgumentParser:
    description = "k-means that forgets: keep a model of a table, erase people from it, or run the study."
    parser = Parser(prog="kmlib", description=description)
    parser.add_argument("--version", action="version", version=f"kmlib {version('kmlib')}")
    commands = parser.add_subparsers(required=True)
    for group in (_models, _report, _data):
        group.add_commands(commands)
    return parser
