"""What a request costs at ten iterations, and how much each method gains over refitting."""

from collections.abc import Iterable

import pandas as pd

from .._analysis import _checks as checks
from .._analysis._methods import PAPER_ITER, STREAMED, VARIANTS
from .._analysis._numbers import excess, figures, milliseconds, percent, ratio, times
from .._analysis._report import Report
from .._render._figure import Figure, log_scale
from .._render._table import Table, marked
from .._render._text import Text, listing
from ._cells import per_dataset, speedup_grid, time_cell
from ._marks import HOLLOW, RANGE, curve, panel_titles, speed_and_loss
from ._phrases import as_fast, averaging, busy_notice, said, span, speedups, subject


def _deleters(report: Report) -> list[str]:
    return ["kmeans", *VARIANTS, *report.own_methods]


def _title(report: Report, method: str) -> str:
    return report.look(method, deleting=True).name


def _loss(report: Report, method: str) -> pd.DataFrame:
    return report.quality(method, "loss", PAPER_ITER)


def methods_plot(report: Report, name: str = "methods") -> Figure:
    """Speed and loss of each way to delete, against our own refit."""
    series = {
        report.look(one, deleting=True): (report.deletion(one), _loss(report, one))
        for one in _deleters(report)
    }
    gain = as_fast(report, "kmeans", "kmeans_refit")
    title = f"At ten iterations, exact replay is {gain} refitting with the same code"
    refit = report.deletion("kmeans_refit"), _loss(report, "kmeans")
    return speed_and_loss(report, name, title, series, "our", refit)


def trajectory_plot(report: Report) -> Figure:
    """The paper's Figure 1."""
    few, many = (
        report.speedup("kmeans", "kmeans_refit", report.names, short=short).value for short in (True, False)
    )
    figure = Figure(
        "paper_figure_1",
        f"With the first fit counted, replay's speed-up over our refit is {times(few)} after ten requests, "
        f"and {times(many)} after all of them",
        panel_titles(report),
        note=f"This repeats the paper's Figure 1. Ten iterations, {report.requests}. {RANGE} {HOLLOW}",
    )
    for axes, dataset in zip(figure.axes, report.names, strict=True):
        for method in (*STREAMED, *report.own_methods):
            runs = report.runs("trajectory", dataset=dataset, method=method)
            runs, look = runs.assign(ms=1000 * runs["amortized_seconds"]), report.look(method, deleting=True)
            curve(axes, runs, "n_deletions", "ms", look, "--" if method.endswith("_paper") else "-")
        log_scale(axes.xaxis)
        log_scale(axes.yaxis)
        axes.set(xlabel="Requests so far", ylabel="Amortized time (ms)")
    figure.legend(4)
    return report.keep(figure)


def algorithm_speedups_table(report: Report) -> Table:
    """What the algorithms gain, with the speed of the code held equal."""
    return speedup_grid(
        report,
        "algorithm_speedups",
        f"Amortized speed-up over our own refit, over {report.requests} at ten iterations.",
        [(_title(report, method), method, "kmeans_refit") for method in (*STREAMED[2:], *report.own_methods)],
        "We judge the paper's claims by its own procedures. Replay changes the time, and not the model.",
    )


def speedups_table(report: Report) -> Table:
    """What code and algorithm gain together, under the paper's protocol."""
    methods = ("kmeans_refit", *VARIANTS, "kmeans", *report.own_methods)
    return speedup_grid(
        report,
        "speedups",
        f"Amortized speed-up over a refit of scikit-learn, over {report.requests} at ten iterations.",
        [(_title(report, method), method, "sklearn_refit") for method in methods],
        "These are different clusterings: scikit-learn tries several candidates for each seed, which takes "
        "time and tends to lower the loss. Read this table beside that of the losses.",
    )


def losses_table(report: Report) -> Table:
    """The other side of the speed-ups at ten iterations."""
    methods, plain = ["sklearn_refit", *VARIANTS, *report.own_methods], _loss(report, "kmeans")

    def rows_of(dataset: str) -> Iterable[list[str]]:
        others = (ratio(_loss(report, method)[dataset], plain[dataset]).value for method in methods)
        yield [figures(plain[dataset].mean(), 4), *map(excess, others)]

    return per_dataset(
        report,
        "losses",
        "The mean loss of our k-means at ten iterations, and that of the other methods against it.",
        ["Our refit and exact replay", *(report.look(method).name for method in methods)],
        rows_of,
    )


def timing_finding(report: Report) -> Text:
    seconds = pd.DataFrame({one: report.deletion(one).mean() for one in _deleters(report)}).dropna(how="all")
    fastest = seconds.idxmin(axis=1)
    gains = (
        f"{times(report.speedup(method, 'kmeans_refit', report.names).value)} for *{subject(report, method)}*"
        for method in _deleters(report)
    )
    return Text(
        busy_notice(report),
        " ".join(
            f"{subject(report, method)} is the fastest on "
            f"{report.listing(list(fastest.index[fastest == method]))}."
            for method in fastest.unique()
        ),
        said(f"The average speed-up over our own refit is {listing(gains)}.", averaging(report)),
    )


def quantized_cost_finding(report: Report) -> Text:
    return Text(
        said(
            "By the paper's procedure, the share of requests that make Q refit is "
            f"{span(report, checks.refit_share(report, 'qkmeans_paper'), percent)}.",
            "We project its time by charging one fit for each of those. Its speed-up over refitting k-means "
            f"is then {span(report, speedups(report, 'qkmeans_paper', 'kmeans_refit'), times)}.",
            "Q with replay gives the same model, and is on average "
            f"{as_fast(report, 'qkmeans', 'qkmeans_paper')} the paper's procedure.",
        )
    )


def divided_cost_finding(report: Report) -> Text:
    return Text(
        said(
            "By the paper's procedure, DC's speed-up over refitting k-means, whose time is "
            f"projected, is {span(report, speedups(report, 'dckmeans_paper', 'kmeans_refit'), times)}.",
            "DC with replay gives the same model, and is on average "
            f"{as_fast(report, 'dckmeans', 'dckmeans_paper')} the paper's procedure.",
        )
    )


def latency_table(report: Report) -> Table:
    def rows_of(dataset: str) -> Iterable[list[str]]:
        for method in (*STREAMED, *report.own_methods):
            waits = (
                report.deletion(method, f"{one}_seconds")[dataset].mean() for one in ("fit", "median", "p99")
            )
            cells = [figures(1000 * seconds) for seconds in waits]
            if method == "qkmeans_paper":
                cells[1:] = [marked(cell, True) for cell in cells[1:]]
            refits = percent(checks.refit_share(report, method)[dataset])
            yield [_title(report, method), *cells, time_cell(report, method, dataset), refits]

    return per_dataset(
        report,
        "latency",
        f"Milliseconds for the fit and for a request, over {report.requests} at ten iterations.",
        ["Method", "Fit", "Median", "99th percentile", "Amortized", "Refits"],
        rows_of,
        "These are means over the replicates. Only the first few refits of k-means are timed, so their 99th "
        'percentile is close to their slowest. "Refits" is the share of requests that start from nothing.',
    )


def latency_finding(report: Report) -> Text:
    median, tail = (report.deletion("kmeans", column).mean() for column in ("median_seconds", "p99_seconds"))
    return Text(
        said(
            f"With exact replay, the median request takes {span(report, median, milliseconds)}.",
            "The 99th percentile, which one request in a hundred exceeds, is "
            f"{span(report, tail, milliseconds)}.",
        )
    )
