"""Plain k-means: whether it has the published quality, and when to stop it."""

from collections.abc import Iterable

from .._analysis import _checks as checks
from .._analysis import _published as published
from .._analysis._methods import CONVERGED, REPORT_ITER
from .._analysis._numbers import excess, figures, percent
from .._analysis._published import REPORT
from .._analysis._report import Report
from .._render._figure import Figure, log_scale
from .._render._table import Table
from .._render._text import Text, count, share_of
from ._cells import SPREAD, check_grid, per_dataset, sample_note, score_cell
from ._marks import RANGE, curve, panel_titles
from ._phrases import how_many, miss, said, span


def baseline_check_table(report: Report) -> Table | Text:
    caption = "Our k-means at twenty iterations against the report's Tables 5 and 9."
    return check_grid(report, "check_baseline", caption, checks.baseline(report))


def baseline_check_finding(report: Report) -> Text:
    """Whether k-means has the report's loss and NMI, and how it misses where it does not."""
    found = [check for check in checks.binding(report, checks.baseline(report)) if check.passed is not None]
    if not found:
        return Text("This run has none of the report's data sets at full size, so it cannot check that.")
    agreeing = share_of(sum(bool(check.passed) for check in found), len(found), "value")
    return Text(
        f"On the full-size data sets, our k-means matches {agreeing} that the report prints for loss and "
        "NMI.",
        *(
            miss(report, check, report.quality("kmeans", check.metric)[check.dataset])
            for check in found
            if not check.passed
        ),
    )


def iterations_table(report: Report) -> Table:
    limits = (5, 10, REPORT_ITER)

    def rows_of(dataset: str) -> Iterable[list[str]]:
        losses = (report.quality("kmeans", "loss", limit)[dataset] for limit in (*limits, CONVERGED))
        gain = percent(checks.left_to_gain(report, dataset), 2)
        yield ["Ours", *(score_cell(loss, "loss") for loss in losses), gain]
        if (dataset, "kmeans") in published.table(REPORT, 1):
            cells = (published.table(REPORT, 1, limit)[dataset, "kmeans"] for limit in limits)
            yield ["Report", *(cell.text() for cell in cells), "", ""]

    return per_dataset(
        report,
        "report_table_1",
        "Report's Table 1. The loss of k-means by its limit on iterations.",
        ["Source", *(f"{limit} iterations" for limit in limits), "Converged", "Left to gain"],
        rows_of,
        f'{SPREAD} "Left to gain" is how far the loss at twenty iterations lies above the converged loss. '
        + sample_note(report),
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
        curve(axes, runs[runs["dataset"] == dataset], "max_iter", "extra", report.look("kmeans"))
        axes.axvline(REPORT_ITER, color="0.3", linestyle=":", label="The report's choice")
        log_scale(axes.xaxis)
        axes.set(xlabel="Limit on iterations", ylabel="Left to gain (%)")
    figure.legend()
    return report.keep(figure)


def convergence_finding(report: Report) -> Text:
    steps = report.converged("n_iter").mean().dropna()
    gap = report.quality("kmeans").mean() / report.converged().mean()
    spread = (report.converged().max() / report.converged().min()).dropna()
    luck = said(
        "The luck of the seeds matters more than the limit of twenty on "
        f"{how_many(spread > gap[spread.index])}. The unluckiest replicate converges to more loss than "
        f"the luckiest, by {span(report, spread - 1, percent)}."
    )
    return Text(
        said(
            f"An average run needs more than twenty iterations on {how_many(steps > REPORT_ITER)}. It "
            f"needs {span(report, steps, lambda mean: count(round(mean), 'iteration'))}.",
            f"Stopping at twenty raises the loss by {span(report, gap - 1, percent)}.",
        ),
        luck * (report.profile.replicates > 1),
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
        "What each value of tol saves and costs: the mean iterations, and the loss above that at tol = 0.",
        ["Measure", *(f"tol = {tol:g}" for tol in values)],
        rows_of,
    )
