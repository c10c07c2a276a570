"""What several topics' tables share."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import pandas as pd

from .._analysis import _checks as checks
from .._analysis._methods import METRICS, PAPER_ITER, name
from .._analysis._numbers import MISSING, Style, figures, fixed, mean_sd, times
from .._analysis._report import Report
from .._render._table import PROJECTED, Cell, Table
from .._render._text import Text

SPREAD = "Ours: mean ± standard deviation over the replicates."


INTERVALS = "Brackets hold 95% intervals from the replicates."


_SAMPLES = "A sample's figure cannot be compared with one published for the whole set."


def score_cell(replicates: pd.Series, metric: str) -> str:
    return mean_sd(replicates, 4 if metric == "loss" else None)


def score_style(metric: str) -> Style:
    return partial(figures, digits=4) if metric == "loss" else fixed


def marked(text: str, projected: bool) -> str:
    return text + PROJECTED if projected and text != MISSING else text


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
    def result(check: checks.Check) -> str:
        return ("within" if check.passed else "outside") if check.binding else "no verdict"

    rows = [
        [
            report.label(check.dataset),
            METRICS.get(check.metric, name(check.method)),
            check.ours.text(score_style(check.metric)),
            check.printed.text(),
            " to ".join(map(score_style(check.metric), (check.low, check.high))),
            result(check),
        ]
        for check in found
    ]
    if not rows:
        return Text("*No figure was published for these data, so there is no table to check.*")
    header = ["Data set", "Figure", "Ours", "Published", "Accepted", "Result"]
    return report.keep(Table(stem, caption, header, rows, f"{INTERVALS} {sample_note(report)}"))


def speedup_grid(
    report: Report,
    stem: str,
    caption: str,
    pairs: dict[str, tuple[str, str]],
    note: str,
    max_iter: int = PAPER_ITER,
) -> Table:
    """`pairs` gives, for each column, a method and the baseline that it is measured against."""

    def cells(sets: list[str], interval: bool = False) -> Iterable[str]:
        for method, over in pairs.values():
            speedup = report.speedup(method, over, sets, max_iter)
            projected = (report.projected(method, max_iter) | report.projected(over, max_iter))[sets].any()
            yield marked(
                f"[{figures(speedup.low)}, {figures(speedup.high)}]" if interval else times(speedup.value),
                projected,
            )

    rows = [[report.label(dataset), *cells([dataset])] for dataset in report.names]
    rows += [["Geometric mean", *cells(report.names)]] if len(report.names) > 1 else []
    rows += [["Its 95% interval", *cells(report.names, interval=True)]]
    return report.keep(Table(stem, caption, ["Data set", *pairs], rows, note))
