"""Measure kmlib beside its peers, store the results, and rewrite the tables of docs/speed.md."""

import argparse
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numba
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from kmlib.datasets import MissingDatasetError

from . import deletions, fits, scale, tables
from .cases import REAL_SETS, SETS, load_case
from .store import Store
from .timing import Row

ROOT = Path(__file__).parent.parent
GENERATED = "generated"


class Section(NamedTuple):
    """One table: how it is measured, how it is shown, and on which sets."""

    measure: Callable[..., Iterator[Row]]
    summarize: Callable[[pd.DataFrame], tables.Summary]
    sets: tuple[str, ...] = SETS


SECTIONS = {
    "fit": Section(fits.fit_from_centers, tables.fit),
    "seeding": Section(fits.fit_with_seeding, tables.seeding),
    "agreement": Section(fits.agreement, tables.agreement, REAL_SETS),
    "deletion": Section(deletions.single_requests, tables.deletion),
    "defaults": Section(deletions.single_requests_at_defaults, tables.defaults),
    "batch": Section(deletions.batch, tables.batch),
    "file": Section(deletions.through_a_file, tables.file),
    "bisecting": Section(fits.bisecting, tables.bisecting),
    "mixture": Section(fits.mixture, tables.mixture),
    "scale": Section(scale.botnet_shape, tables.scale, (GENERATED,)),
    "growth": Section(scale.growth, tables.growth, (GENERATED,)),
    "iterations": Section(scale.iterations, tables.iterations, (GENERATED,)),
    "startup": Section(scale.startup, tables.startup, (GENERATED,)),
}


def measure(store: Store, sections: list[str], sets: list[str], budget: float, fresh: bool) -> None:
    """Measure what the store lacks, loading each set once."""
    for name in [*sets, GENERATED]:
        due = [s for s in sections if name in SECTIONS[s].sets and (fresh or not store.has(s, name))]
        try:
            case = load_case(name) if due and name != GENERATED else None
        except MissingDatasetError as error:
            print(f"Skipping {name}: {error}", file=sys.stderr)
            continue
        for section in due:
            print(f"Measuring {section}: {name}", file=sys.stderr)
            run = SECTIONS[section].measure
            rows = [{"title": case.title, **row} for row in run(case, budget)] if case else list(run(budget))
            store.replace(section, name, rows)


def render(store: Store, sections: list[str]) -> dict[str, str]:
    """Markdown for each stored section, for "targets" and for "hardware"."""
    stored = {section: rows for section in sections if len(rows := store.read(section))}
    blocks, targets = {}, []
    for section, rows in stored.items():
        rows = rows.sort_values("set", key=lambda names: names.map([*SETS, GENERATED].index), kind="stable")
        blocks[section], found = SECTIONS[section].summarize(rows)
        targets += found
    if stored:
        blocks |= {
            "targets": tables.targets(targets),
            "hardware": tables.hardware(pd.concat(stored.values())),
        }
    return blocks


def fill_page(text: str, blocks: dict[str, str]) -> str:
    """Put each block between its markers, `<!-- bench:NAME -->` and `<!-- /bench -->`."""

    def fill(match: re.Match) -> str:
        return f"<!-- bench:{match[1]} -->\n\n{blocks.get(match[1], 'Not measured.')}\n\n<!-- /bench -->"

    return re.sub(r"<!-- bench:(\w+) -->.*?<!-- /bench -->", fill, text, flags=re.DOTALL)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)} (default: all)")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--threads", type=int, default=numba.get_num_threads(), help="for every library")
    parser.add_argument(
        "--budget", type=float, default=25.0, help="seconds after which a timing is cut short"
    )
    parser.add_argument("--fresh", action="store_true", help="measure again what is stored for this code")
    parser.add_argument("--out", type=Path, help="store the results here, and leave docs/speed.md alone")
    args = parser.parse_args(argv)
    if unknown := set(args.sections) - set(SECTIONS):
        parser.error(f"no section is called {', '.join(sorted(unknown))}; choose from {', '.join(SECTIONS)}")
    if not 1 <= args.threads <= numba.get_num_threads():
        parser.error(f"--threads must be between 1 and {numba.get_num_threads()}")

    numba.set_num_threads(args.threads)
    store = Store(args.out or ROOT / "data" / "benchmarks")
    sections = args.sections or list(SECTIONS)
    with threadpool_limits(args.threads), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the iterations are capped on purpose
        measure(store, sections, args.sets, args.budget, args.fresh)
    for name, block in render(store, sections).items():
        print(f"\n## {name}\n\n{block}")
    if args.out is None:
        page = ROOT / "docs" / "speed.md"
        page.write_text(fill_page(page.read_text("utf-8"), render(store, list(SECTIONS))), "utf-8")


if __name__ == "__main__":
    main()
