"""Plain k-means: whether it has the published quality, and when to stop it."""

import math
from collections.abc import Iterable

from .._analysis import _checks as checks
from .._analysis import _published as published
from .._analysis._methods import CONVERGED, REPORT_ITER, name
from .._analysis._numbers import MISSING, excess, figures, percent
from .._analysis._published import REPORT
from .._analysis._report import Report
from .._render._figure import Figure, log_scale
from .._render._table import Table
from .._render._text import Text, count
from ._cells import SPREAD, check_grid, per_dataset, sample_note, score_cell
from ._marks import RANGE, curve, panel_titles
from ._phrases import miss, span


def baseline_check_table(report: Report) -> Table | Text:
    caption = "Our k-means at twenty iterations against the report's Tables 5 and 9."
    return check_grid(report, "check_baseline", caption, checks.baseline(report))


def baseline_check_finding(report: Report) -> Text:
    """Whether k-means has the report's loss and NMI, and how it misses where it does not."""
    found = checks.binding(checks.baseline(report))
    if not found:
        return Text("This run has no set on which to judge that.")
    return Text(
        f"On the whole sets, {sum(check.passed for check in found)} of {count(len(found), 'figure')} agree.",
        *(
            miss(report, check, report.quality("kmeans", check.metric)[check.dataset])
            for check in found
            if not check.passed and math.isfinite(check.ours.value)
        ),
    )


def iterations_table(report: Report) -> Table:
    limits = (5, 10, REPORT_ITER)

    def rows_of(dataset: str) -> Iterable[list[str]]:
        losses = (report.quality("kmeans", "loss", limit)[dataset] for limit in (*limits, CONVERGED))
        yield ["Ours", *(score_cell(loss, "loss") for loss in losses)]
        cells = [published.table(REPORT, 1, limit).get((dataset, "kmeans")) for limit in limits]
        if any(cells):
            yield ["Report", *map(published.text, cells), MISSING]

    return per_dataset(
        report,
        "report_table_1",
        "Report's Table 1. The loss of k-means by its limit on iterations.",
        ["Source", *(f"{limit} iterations" for limit in limits), "Converged"],
        rows_of,
        f"{SPREAD} {sample_note(report)}",
    )


def convergence_plot(report: Report) -> Figure:
    runs = report.runs("convergence", parameter="max_iter")
    final = runs.groupby(["dataset", "seed"])["loss"].transform("min")
    runs = runs.assign(extra=100 * (runs["loss"] / final - 1))
    gap = (report.quality("kmeans").mean() / report.converged().mean() - 1).max()
    figure = Figure(
        "convergence",
        f"After twenty iterations, the mean loss is within {percent(gap, 2)} of where it ends",
        panel_titles(report),
        note=f"Each replicate is measured against its own final loss. {RANGE}",
    )
    for axes, dataset in zip(figure.axes, report.names, strict=True):
        curve(axes, runs[runs["dataset"] == dataset], "max_iter", "extra", "kmeans", name("kmeans"))
        axes.axvline(REPORT_ITER, color="0.3", linestyle=":", label="The report's choice")
        log_scale(axes.xaxis)
        axes.set(xlabel="Limit on iterations", ylabel="Loss over final (%)")
    figure.legend()
    return report.keep(figure)


def convergence_finding(report: Report) -> Text:
    steps = report.converged("n_iter").mean()
    gap = report.quality("kmeans").mean() / report.converged().mean()
    spread = (report.converged().max() / report.converged().min()).dropna()
    wider = spread.index[spread > gap[spread.index]]
    return Text(
        f"The mean number of iterations to convergence is {span(report, steps, figures)}. The extra loss "
        f"from stopping at twenty is {span(report, gap, excess)}. The choice of seed matters more than that "
        f"on {len(wider)} of {count(len(spread), 'data set')}: the worst seed's loss against the best one's "
        f"is {span(report, spread, excess)}."
    )


def tolerances_table(report: Report) -> Table:
    runs = report.runs("convergence", parameter="tol")
    values = sorted(runs["tol"].unique(), reverse=True)
    loss, steps = (
        {tol: report.by_seed(runs[runs["tol"] == tol], column).mean() for tol in values}
        for column in ("loss", "n_iter")
    )

    def rows_of(dataset: str) -> Iterable[list[str]]:
        yield ["Iterations", *(figures(steps[tol][dataset]) for tol in values)]
        yield ["Extra loss", *(excess((loss[tol] / loss[0])[dataset]) for tol in values)]

    return per_dataset(
        report,
        "tolerances",
        "Stopping by tol: the mean iterations used, and the mean loss against that at tol = 0.",
        ["Measure", *(f"tol = {tol:g}" for tol in values)],
        rows_of,
    )
