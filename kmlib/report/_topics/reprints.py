"""The tables of both publications, with our values beside theirs."""

from collections.abc import Callable, Iterable, Sequence

from .._analysis import _published as published
from .._analysis._methods import (
    AS_PUBLISHED,
    BASELINES,
    CONVERGED,
    METRICS,
    PAPER_ITER,
    PAPER_METHODS,
    REPORT_ITER,
    name,
)
from .._analysis._numbers import mean_sd
from .._analysis._published import PAPER, REPORT
from .._analysis._report import Report
from .._render._table import Table
from .._render._text import Text
from ._cells import SPREAD, per_dataset, sample_note, score_cell, time_cell

_MACHINES = "Published times come from other code on other machines."


_RERUN = "The report ran the authors' code. We run ours, with the paper's ten iterations and rounded epsilon."


_WITHOUT_LABELS = Text("*The table of NMI is left out, because your table has no labels.*")


def _beside_published(
    report: Report,
    source: str,
    number: int,
    caption: str,
    methods: Sequence[str],
    ours: Callable[[str, str], str],
    *,
    seconds: bool = False,
    note: str = "",
) -> Table:
    """A published table with our row above each of its own. Times are shown in milliseconds."""
    cells, origin = published.table(source, number), published.SOURCES[source]

    def rows_of(dataset: str) -> Iterable[list[str]]:
        yield ["Ours", *(ours(method, dataset) for method in methods)]
        if (dataset, methods[0]) in cells:
            yield [origin, *(cells[dataset, method].text(3 if seconds else 0) for method in methods)]

    notes = [SPREAD, note, _MACHINES if seconds and not report.is_own else "", sample_note(report)]
    return per_dataset(
        report,
        f"{origin.lower()}_table_{number}",
        f"{origin}'s Table {number}. {caption}",
        ["Source", *map(name, methods)],
        rows_of,
        " ".join(filter(None, notes)),
    )


def report_quality_table(report: Report, metric: str, rerun: bool = False) -> Table | Text:
    """The report's Table 5, 7 or 9 or, with `rerun`, its Table 4, 6 or 8."""
    number = (published.RERUN_TABLES if rerun else published.BASELINE_TABLES)[metric]
    if metric not in report.metrics:
        return _WITHOUT_LABELS
    max_iter = PAPER_ITER if rerun else REPORT_ITER
    return _beside_published(
        report,
        REPORT,
        number,
        f"The {METRICS[metric]} of "
        + ("the paper's methods." if rerun else "the four baselines, at twenty iterations."),
        PAPER_METHODS if rerun else BASELINES,
        lambda method, dataset: score_cell(report.quality(method, metric, max_iter)[dataset], metric),
        note=_RERUN if rerun else "",
    )


def report_times_table(report: Report, rerun: bool = False) -> Table:
    """The report's Table 3 or, with `rerun`, its Table 2."""
    max_iter = PAPER_ITER if rerun else REPORT_ITER
    procedure = "Q and DC delete by the paper's procedures" if rerun else "Twenty iterations"
    return _beside_published(
        report,
        REPORT,
        2 if rerun else 3,
        f"Amortized milliseconds over the first ten of {report.requests}. {procedure}, and "
        f"{'k-means' if rerun else 'every method'} refits each time.",
        PAPER_METHODS if rerun else BASELINES,
        lambda method, dataset: time_cell(report, AS_PUBLISHED[method], dataset, max_iter, short=True),
        seconds=True,
        note=_RERUN if rerun else "",
    )


def paper_quality_table(report: Report, metric: str) -> Table | Text:
    """The paper's Table 1, 2 or 3."""
    number = list(METRICS).index(metric) + 1
    if metric not in report.metrics:
        return _WITHOUT_LABELS

    def ours(method: str, dataset: str) -> str:
        scores = report.quality(method, metric, CONVERGED if method == "kmeans" else PAPER_ITER)[dataset]
        return mean_sd(scores / report.converged()[dataset].mean() if metric == "loss" else scores)

    measure = "loss ratio" if metric == "loss" else METRICS[metric]
    caption = f"The {measure}, with k-means run to convergence, and Q and DC for ten iterations."
    return _beside_published(report, PAPER, number, caption, PAPER_METHODS, ours)


def paper_times_table(report: Report) -> Table:
    return _beside_published(
        report,
        PAPER,
        4,
        f"Amortized milliseconds over {report.requests}. Q and DC delete by the paper's procedures, and "
        "k-means refits each time.",
        PAPER_METHODS,
        lambda method, dataset: time_cell(report, AS_PUBLISHED[method], dataset),
        seconds=True,
        note=f"The paper's times are over {published.PAPER_REQUESTS:,} requests.",
    )
