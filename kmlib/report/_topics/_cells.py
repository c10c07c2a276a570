"""What several topics' tables share."""

from collections.abc import Callable, Iterable, Sequence

import pandas as pd

from .._analysis import _checks as checks
from .._analysis._methods import METRICS, PAPER_ITER
from .._analysis._numbers import mean_sd, score_style, times
from .._analysis._report import Report
from .._render._table import Cell, Table, marked
from .._render._text import Text

SPREAD = "Ours: mean ± standard deviation over the replicates."
_SAMPLES = "A sample's value cannot be compared with one published for the whole set."


def score_cell(replicates: pd.Series, metric: str) -> str:
    return mean_sd(replicates, 4 if metric == "loss" else None)


def result(passed: bool | None, binding: bool = True) -> str:
    return (
        "not measured" if passed is None else "no verdict" if not binding else "passes" if passed else "fails"
    )


def time_cell(
    report: Report, method: str, dataset: str, max_iter: int = PAPER_ITER, short: bool = False
) -> str:
    seconds = report.deletion(method, max_iter=max_iter, short=short)[dataset]
    return marked(mean_sd(1000 * seconds, 3), report.projected(method, max_iter, short)[dataset])


def per_dataset(
    report: Report,
    stem: str,
    caption: str,
    header: Sequence[str],
    rows_of: Callable[[str], Iterable[Sequence[Cell]]],
    note: str = "",
) -> Table:
    rows = [[report.label(dataset), *row] for dataset in report.names for row in rows_of(dataset)]
    return report.keep(Table(stem, caption, ["Data set", *header], rows, note))


def sample_note(report: Report) -> str:
    return _SAMPLES if (report.datasets["kind"] == "sample").any() else ""


def check_grid(report: Report, stem: str, caption: str, found: list[checks.Check]) -> Table | Text:
    rows = [
        [
            report.label(check.dataset),
            METRICS.get(check.metric, "loss ratio"),
            check.ours.text(score_style(check.metric)),
            check.printed.text(),
            " to ".join(map(score_style(check.metric), check.accepted)),
            result(check.passed, check.dataset in report.comparable),
        ]
        for check in found
    ]
    if not rows:
        return Text("*No value was published for these data, so there is no table to check.*")
    header = ["Data set", "Value", "Ours", "Published", "Accepted", "Result"]
    return report.keep(Table(stem, caption, header, rows, sample_note(report)))


def speedup_grid(
    report: Report,
    stem: str,
    caption: str,
    pairs: Sequence[tuple[str, str, str]],
    note: str,
    max_iter: int = PAPER_ITER,
) -> Table:
    """`pairs` gives each column's title, its method, and the baseline that this is measured against."""

    def cells(sets: list[str], spread: bool = False) -> Iterable[str]:
        for _, method, over in pairs:
            speedup = report.speedup(method, over, sets, max_iter)
            projected = (report.projected(method, max_iter) | report.projected(over, max_iter))[sets].any()
            yield speedup.spread() if spread else marked(times(speedup.value), projected)

    rows = [[report.label(dataset), *cells([dataset])] for dataset in report.names]
    rows += [["Geometric mean", *cells(report.names)]] if len(report.names) > 1 else []
    if any(spreads := list(cells(report.names, spread=True))):
        rows.append(["Uncertainty", *spreads])
    return report.keep(Table(stem, caption, ["Data set", *(title for title, *_ in pairs)], rows, note))
