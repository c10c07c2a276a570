"""The steps of a report, one at a time: `python -m kmlib.pipeline compile|measure|render|publish`."""

import argparse
import sys
from pathlib import Path

from ..study import PROFILES, Study
from . import render_results
from ._kernels import compile_kernels
from ._publish import copy_committed_results, publish


def _compile(_: argparse.Namespace) -> None:
    print("Compiling the kernels. After installing or upgrading, this takes a minute or two.", flush=True)
    compile_kernels()


def _measure(arguments: argparse.Namespace) -> None:
    study = Study(arguments.profile, arguments.out, jobs=arguments.jobs)
    if arguments.again:
        if arguments.profile == "paper":
            copy_committed_results(arguments.out / "results")
        print(f"Measured again: {', '.join(study.measure_again(*arguments.again))}.")
    else:
        study.measure_all()
    print(f"The results are in {arguments.out / 'results'}.")


def _render(arguments: argparse.Namespace) -> None:
    print(f"The report is ready: {render_results(arguments.results, arguments.out)}")


def _publish(arguments: argparse.Namespace) -> None:
    _render(arguments)
    print(f"Published {publish(arguments.out, arguments.results)} files.")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m kmlib.pipeline")
    steps = parser.add_subparsers(required=True)
    steps.add_parser("compile", help="compile the kernels now, not at first use").set_defaults(run=_compile)
    measure = steps.add_parser("measure", help="measure, and execute no notebook")
    measure.set_defaults(run=_measure)
    measure.add_argument("--profile", choices=PROFILES, default="paper")
    measure.add_argument("--out", type=Path, default="kmlib-paper")
    measure.add_argument("--jobs", type=int, default=1, help="processes for the untimed runs")
    measure.add_argument("--again", nargs="+", metavar="TABLE", help="measure these anew, and keep the rest")
    for name, run, purpose in [
        ("render", _render, "write the report of stored results, with no data"),
        ("publish", _publish, "render, then copy notebooks, figures and results into the checkout"),
    ]:
        step = steps.add_parser(name, help=purpose)
        step.set_defaults(run=run)
        step.add_argument("results", nargs="?", type=Path, help="a results folder (the committed one)")
        step.add_argument("--out", type=Path, default="kmlib-render")
    return parser


if __name__ == "__main__":
    options = _parser().parse_args()
    try:
        options.run(options)
    except (OSError, ValueError) as error:
        sys.exit(f"kmlib: error: {error}")
