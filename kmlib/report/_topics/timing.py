"""What a request costs, and how much each method gains over refitting."""

from collections.abc import Iterable

import pandas as pd

from .._analysis import _checks as checks
from .._analysis._methods import CONVERGED, STREAMED, VARIANTS, deletion_name
from .._analysis._numbers import figures, milliseconds, percent, times
from .._analysis._report import Report
from .._render._figure import Figure, log_scale
from .._render._table import Table
from .._render._text import Text
from ._cells import marked, per_dataset, speedup_grid, time_cell
from ._marks import HOLLOW, RANGE, curve, panel_titles
from ._phrases import averaging, overall, span, speedups


def trajectory_plot(report: Report) -> Figure:
    """The paper's Figure 1."""
    few, many = (
        report.speedup("kmeans", "kmeans_refit", report.names, short=short) for short in (True, False)
    )
    figure = Figure(
        "paper_figure_1",
        f"The paper's Figure 1: replay's gain over our refit is {times(few.value)} early on and "
        f"{times(many.value)} by the end",
        panel_titles(report),
        note=f"Ten iterations. The title compares ten requests with all. {RANGE} {HOLLOW}",
    )
    for axes, dataset in zip(figure.axes, report.names, strict=True):
        for method in STREAMED:
            runs = report.runs("trajectory", dataset=dataset, method=method)
            curve(
                axes,
                runs.assign(ms=1000 * runs["amortized_seconds"]),
                "n_deletions",
                "ms",
                method,
                deletion_name(method),
            )
        log_scale(axes.xaxis)
        log_scale(axes.yaxis)
        axes.set(xlabel="Requests so far", ylabel="Amortized time (ms)")
    figure.legend(4)
    return report.keep(figure)


def speedups_table(report: Report) -> Table:
    """What a user gains over the usual practice."""
    return speedup_grid(
        report,
        "speedups",
        f"Amortized speed-up over a scikit-learn refit for each request, over {report.requests} at ten "
        "iterations.",
        {
            deletion_name(method): (method, "sklearn_refit")
            for method in ("kmeans_refit", *VARIANTS, "kmeans")
        },
        "Our refit shows what faster code alone gains. The other columns multiply that by the algorithm's "
        "gain.",
    )


def algorithm_speedups_table(report: Report) -> Table:
    """What the algorithms gain, with the speed of the code held equal."""
    return speedup_grid(
        report,
        "algorithm_speedups",
        f"Amortized speed-up over our own refit, over {report.requests} at ten iterations.",
        {deletion_name(method): (method, "kmeans_refit") for method in STREAMED[2:]},
        "The paper's procedures are the test of its claims. The plain Q and DC columns add our shortcuts.",
    )


def timing_finding(report: Report) -> Text:
    methods = ("kmeans", *VARIANTS)
    seconds = pd.DataFrame({method: report.deletion(method).mean() for method in methods}).dropna(how="all")
    fastest = seconds.idxmin(axis=1)
    leads = [
        f"{deletion_name(method)} on {report.listing(list(fastest.index[fastest == method]))}"
        for method in methods
        if (fastest == method).any()
    ]
    return Text(
        f"Our code alone refits at {overall(report, 'kmeans_refit', 'sklearn_refit')} the speed of "
        f"scikit-learn. With the code held equal, replay gains {overall(report, 'kmeans', 'kmeans_refit')}, "
        f"Q {overall(report, 'qkmeans', 'kmeans_refit')} and DC "
        f"{overall(report, 'dckmeans', 'kmeans_refit')}, the last two with our shortcuts. When every fit "
        f"runs at its defaults, replay gains {overall(report, 'kmeans', 'kmeans_refit', CONVERGED)} over "
        f"our refit. {averaging(report)}",
        f"The fastest method at ten iterations is {'; '.join(leads) or 'not known'}.",
    )


def quantized_cost_finding(report: Report) -> Text:
    return Text(
        f"The share of requests on which the paper's rule retrains is "
        f"{span(report, checks.refit_share(report, 'qkmeans_paper'), percent)}. Charged a full fit for each "
        "(a projection), Q's speed-up over our refit is "
        f"{span(report, speedups(report, 'qkmeans_paper', 'kmeans_refit'), times)}. Resuming from the "
        f"first changed step multiplies that by {overall(report, 'qkmeans', 'qkmeans_paper')} in the "
        "geometric mean."
    )


def divided_cost_finding(report: Report) -> Text:
    return Text(
        f"By the paper's procedure, DC's speed-up over our refit (whose time is projected) is "
        f"{span(report, speedups(report, 'dckmeans_paper', 'kmeans_refit'), times)}. Replaying the leaf "
        f"multiplies that by {overall(report, 'dckmeans', 'dckmeans_paper')} in the geometric mean."
    )


def latency_table(report: Report) -> Table:
    def rows_of(dataset: str) -> Iterable[list[str]]:
        for method in STREAMED:
            waits = [
                report.deletion(method, f"{column}_seconds")[dataset].mean()
                for column in ("fit", "median", "p99")
            ]
            cells = [figures(1000 * seconds) for seconds in waits]
            if method == "qkmeans_paper":
                cells[1:] = [marked(cell, True) for cell in cells[1:]]
            yield [
                deletion_name(method),
                *cells,
                time_cell(report, method, dataset),
                percent(checks.refit_share(report, method)[dataset]),
            ]

    return per_dataset(
        report,
        "latency",
        f"Milliseconds for the fit and for a request, over {report.requests} at ten iterations.",
        ["Method", "Fit", "Median", "99th percentile", "Amortized", "Refits"],
        rows_of,
        "Means over the replicates. The refit baselines time only their first few requests, so their 99th "
        "percentile is close to their slowest.",
    )


def latency_finding(report: Report) -> Text:
    median, tail = (report.deletion("kmeans", column).mean() for column in ("median_seconds", "p99_seconds"))
    return Text(
        f"Replay's median request takes {span(report, median, milliseconds)}. The 99th percentile, as a "
        f"multiple of the median, is {span(report, tail / median, times)}."
    )
