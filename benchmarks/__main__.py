"""Measure kmlib beside its peers, store the results, and rewrite the tables of docs/speed.md."""

import argparse
import re
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import numba
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from kmlib import settings
from kmlib.datasets import MissingDatasetError

from . import deletions, fits, many, scale, shell, swapped, tables
from .cases import EMBEDDINGS, HUNDRED_CLUSTERS, MANY_CLUSTERS, REAL_SETS, SETS, load_case
from .store import Store
from .streams import Row

ROOT = Path(__file__).parent.parent
GENERATED = ("generated",)


class Section(NamedTuple):
    """One table: how it is measured, how it is shown, and on which cases."""

    measure: Callable[..., Iterator[Row]]
    summarize: Callable[[pd.DataFrame], str]
    cases: tuple[str, ...] = SETS
    by_default: bool = True


SECTIONS = {
    "many": Section(many.many_clusters, tables.many, MANY_CLUSTERS),
    "fit": Section(fits.fit_from_centers, tables.fit),
    "default_fit": Section(swapped.default_fits, tables.default_fits),
    "hundred": Section(swapped.default_fits, tables.default_fits, HUNDRED_CLUSTERS),
    "n_init": Section(swapped.ten_starts, tables.requests),
    "insertion": Section(swapped.insertion, tables.insertion),
    "shell": Section(shell.commands, tables.shell, GENERATED),
    "memory": Section(scale.awkward_shapes, tables.memory, GENERATED),
    "growth_many": Section(scale.growth_with_many_clusters, tables.growth, GENERATED),
    "seeding": Section(fits.fit_with_seeding, tables.duel),
    "agreement": Section(fits.agreement, tables.agreement, REAL_SETS),
    "batch": Section(deletions.batch, tables.batch),
    "file": Section(deletions.through_a_file, tables.file),
    "bisecting": Section(fits.bisecting, tables.duel),
    "mixture": Section(fits.mixture, tables.mixture),
    "scale": Section(scale.botnet_shape, tables.memory, GENERATED),
    "growth": Section(scale.growth, tables.growth, GENERATED),
    "startup": Section(scale.startup, tables.startup, GENERATED),
    # The first downloads a model. The study publishes the other two, which serve here to try out a change.
    "embeddings": Section(many.many_clusters, tables.many, EMBEDDINGS, by_default=False),
    "deletion": Section(deletions.single_requests, tables.requests, by_default=False),
    "defaults": Section(deletions.single_requests_at_defaults, tables.requests, by_default=False),
}


def measure(store: Store, sections: list[str], args: argparse.Namespace) -> list[str]:
    """Measure what the store lacks. One failure does not end a long run; all are returned."""
    failures, left_out = [], set(SETS) - set(args.sets)
    for section in sections:
        run, _, cases, _ = SECTIONS[section]
        for name in cases:
            if name.partition(":")[0] in left_out or (store.has(section, name) and not args.fresh):
                continue
            print(f"Measuring {section}: {name} ", end="", file=sys.stderr, flush=True)
            start = perf_counter()
            try:
                if cases is GENERATED:
                    rows = list(run(args.budget, args.shrink))
                else:
                    case = load_case(name).shrunk(args.shrink)
                    rows = [{"title": case.title, **row} for row in run(case, args.budget)]
            except MissingDatasetError as error:
                print(f"skipped: {error}", file=sys.stderr)
            except Exception:
                traceback.print_exc()
                failures.append(f"{section}: {name}")
            else:
                store.replace(section, name, rows)
                print(f"({perf_counter() - start:.0f} s)", file=sys.stderr)
    return failures


def render(store: Store, sections: list[str]) -> dict[str, str]:
    """Markdown for each stored section, and for "hardware"."""
    stored = {section: rows for section in sections if len(rows := store.read(section))}
    blocks = {}
    for section, rows in stored.items():
        order = rows.set.map(SECTIONS[section].cases.index).argsort(kind="stable")
        blocks[section] = SECTIONS[section].summarize(rows.iloc[order].reset_index(drop=True))
    return blocks | ({"hardware": tables.hardware(pd.concat(stored.values()))} if stored else {})


def fill_page(text: str, blocks: dict[str, str]) -> str:
    """Put each block between its markers, `<!-- bench:NAME -->` and `<!-- /bench -->`."""

    def fill(match: re.Match) -> str:
        return f"<!-- bench:{match[1]} -->\n\n{blocks.get(match[1], 'Not measured.')}\n\n<!-- /bench -->"

    return re.sub(r"<!-- bench:(\w+) -->.*?<!-- /bench -->", fill, text, flags=re.DOTALL)


def _arguments(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    extras = ", ".join(name for name, section in SECTIONS.items() if not section.by_default)
    parser.add_argument(
        "sections", nargs="*", help=f"any of {', '.join(SECTIONS)} (default: all but {extras})"
    )
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--threads", type=int, default=numba.get_num_threads(), help="for every library")
    parser.add_argument(
        "--budget", type=float, default=4.0, help="seconds; every timing is cut short at a multiple of this"
    )
    parser.add_argument("--fresh", action="store_true", help="measure again what is stored for this code")
    parser.add_argument("--render", action="store_true", help="only show what is stored")
    parser.add_argument("--out", type=Path, help="store the results here, and leave docs/speed.md alone")
    parser.add_argument(
        "--shrink", type=int, default=1, metavar="N", help="a trial on 1 row in N; needs --out"
    )
    args = parser.parse_args(argv)
    if unknown := set(args.sections) - set(SECTIONS):
        parser.error(f"no section is called {', '.join(sorted(unknown))}; choose from {', '.join(SECTIONS)}")
    if not 1 <= args.threads <= numba.get_num_threads():
        parser.error(f"--threads must be between 1 and {numba.get_num_threads()}")
    if not 1 <= args.shrink <= 200 or (args.shrink > 1 and args.out is None):
        parser.error("--shrink must be between 1 and 200, and needs --out")
    return args


def main(argv: list[str] | None = None) -> None:
    args = _arguments(argv)
    numba.set_num_threads(args.threads)
    store = Store(args.out or ROOT / "data" / "benchmarks", args.shrink)
    sections = args.sections or [name for name, section in SECTIONS.items() if section.by_default]
    with threadpool_limits(args.threads), settings(allow_centred=True), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the iterations are capped on purpose
        failures = [] if args.render else measure(store, sections, args)
    for name, block in render(store, sections).items():
        print(f"\n## {name}\n\n{block}")
    if args.out is None:
        page = ROOT / "docs" / "speed.md"
        text = page.read_text("utf-8")
        shown = [name for name in SECTIONS if f"<!-- bench:{name} -->" in text]
        page.write_text(fill_page(text, render(store, shown)), "utf-8")
    if failures:
        sys.exit(f"These failed, and the next run tries them again: {'; '.join(failures)}.")


if __name__ == "__main__":
    main()
