"""Bisecting k-means, weighted k-means and the mixture, beside plain k-means."""

from collections.abc import Iterable

import pandas as pd

from .._analysis import _checks as checks
from .._analysis import _published as published
from .._analysis._methods import AS_PUBLISHED, BASELINES, METRICS, REPORT_ITER, RIVALS, name
from .._analysis._numbers import FEWEST_FOR_INTERVAL, difference, figures, fixed
from .._analysis._published import REPORT
from .._analysis._report import Report
from .._render._figure import Figure, log_scale
from .._render._table import Table
from .._render._text import Text, bullets, share_of
from ._cells import SPREAD, per_dataset, sample_note, score_cell, time_cell
from ._marks import RANGE, bands_height, dots, extra_loss
from ._phrases import best_and_worst, how_many, said, span

_WORKING_NMI = 0.25


def baseline_table(report: Report, method: str) -> Table:
    """One of the report's further baselines by every score, beside plain k-means."""

    def rows_of(dataset: str) -> Iterable[list[str]]:
        for shown in ("kmeans", method):
            scores = (
                score_cell(report.as_baseline(shown, metric)[dataset], metric) for metric in report.metrics
            )
            yield [f"{name(shown)}, ours", *scores]
        tables = [published.table(REPORT, published.BASELINE_TABLES[metric]) for metric in report.metrics]
        if (dataset, method) in tables[0]:
            yield [f"{name(method)}, report", *(cells[dataset, method].text() for cells in tables)]

    return per_dataset(
        report,
        f"baseline_{method}",
        f"{name(method)} beside plain k-means, at twenty iterations. Lower is better for loss, and higher "
        "for the rest.",
        ["Method", *(METRICS[metric][0].upper() + METRICS[metric][1:] for metric in report.metrics)],
        rows_of,
        f"{SPREAD} {sample_note(report)}",
    )


def baselines_plot(report: Report) -> Figure:
    loss = {method: report.as_baseline(method, "loss") for method in BASELINES}
    lowest = pd.DataFrame({method: scores.mean() for method, scores in loss.items()})
    wins = int((lowest["kmeans"] <= lowest.min(axis=1)).sum())
    score = report.metrics[-1]
    figure = Figure(
        "baselines",
        f"Of the four baselines, plain k-means has the lowest mean loss on "
        f"{share_of(wins, len(lowest), 'data set')}",
        ["Lower is better", "Higher is better", "Lower is better"],
        columns=3,
        height=bands_height(report),
        note=f"Twenty iterations. {RANGE}",
    )
    losses, scores, fits = {}, {}, {}
    for method in BASELINES:
        look, scored = report.look(method), report.as_baseline(method, score)
        fit = 1000 * report.deletion(AS_PUBLISHED[method], "fit_seconds", REPORT_ITER, short=True)
        losses[look] = extra_loss(loss[method], loss["kmeans"])
        scores[look], fits[look] = (scored.mean(), scored), (fit.mean(), fit)
    panels = {"Loss above k-means (%)": losses, METRICS[score]: scores, "One fit (ms)": fits}
    for axes, (label, series) in zip(figure.axes, panels.items(), strict=True):
        dots(report, axes, series)
        axes.set_xlabel(label)
    log_scale(figure.axes[2].xaxis, most_ticks=4)
    figure.legend(4)
    return report.keep(figure)


def baseline_finding(report: Report, method: str) -> Text:
    """How one of the report's further baselines compares with plain k-means."""
    loss, seconds = (
        (report.as_baseline(method, metric).mean() / report.as_baseline("kmeans", metric).mean()).dropna()
        for metric in ("loss", "amortized_seconds")
    )
    rival = RIVALS.get(method, name(method)).capitalize()
    quality = said(
        f"{rival} has a lower mean loss than plain k-means on {how_many(loss < 1)}. Its loss is "
        f"{best_and_worst(report, loss)}."
    )
    cost = said(
        f"It is slower than k-means on {how_many(seconds > 1)}. A refit takes "
        f"{span(report, seconds, lambda ratio: f'{figures(ratio)} times as long')}."
    )
    failed = [dataset for dataset in report.names if report.quality(method)[dataset].isna().any()]
    return Text(
        quality,
        _match_with_classes(report, method),
        cost,
        f"**Some fits failed** on {report.listing(failed)}." * bool(failed),
    )


def _match_with_classes(report: Report, method: str) -> str:
    """Where the NMI differs from that of k-means by more than its interval or range."""
    theirs, plain = (report.as_baseline(one, "nmi") for one in (method, "kmeans"))
    gains = {dataset: difference(theirs[dataset], plain[dataset]) for dataset in report.names}
    groups = {
        "clearly better than k-means does": [one for one, gain in gains.items() if gain.low > 0],
        "clearly worse than k-means does": [one for one, gain in gains.items() if gain.high < 0],
        "as well as k-means does, within chance,": [
            one for one, gain in gains.items() if gain.low <= 0 <= gain.high
        ],
    }
    parts = [
        f"{how} on {'every data set' if sets == report.names else report.listing(sets)}"
        for how, sets in groups.items()
        if sets
    ]
    few = " With so few replicates, this is only a hint." * (report.profile.replicates < FEWEST_FOR_INTERVAL)
    return f"By the NMI, it matches the true classes {'. It matches them '.join(parts)}.{few}" * bool(parts)


def bisecting_check_finding(report: Report) -> Text:
    points = (
        said(
            f"On {report.name(dataset)} our bisecting k-means "
            f"{'works' if ours >= _WORKING_NMI else '**does not work**'}. Its NMI is {fixed(ours)}, where "
            f"the report prints {printed}. We ask for at least {_WORKING_NMI}, which is well above chance."
        )
        for dataset, printed, ours in checks.bisecting(report)
        if dataset in report.names
    )
    return Text(
        bullets(points)
        or "The report's doubtful NMI for this method is on Celltype and Covtype, which are not in this run."
    )


def weighted_replay_finding(report: Report) -> Text:
    speedup = report.speedup("weighted", "weighted_refit", report.names, REPORT_ITER, short=True)
    return Text(
        said(
            "A weighted model can also delete by exact replay. Over ten requests, that is on average "
            f"{figures(speedup.value)} times as fast as refitting. The first fit is counted, so even free "
            "deletions would be only about eleven times as fast."
        )
    )


def missing_cells_table(report: Report) -> Table | Text:
    found = [gap for gap in checks.gaps(report) if gap.dataset in report.names]
    if not found:
        return Text("*None of those cells belongs to the data of this run.*")

    def row(gap: checks.Gap) -> list[str]:
        measure = METRICS.get(gap.metric, "amortized ms")
        if gap.metric == "amortized_seconds":
            value = time_cell(report, AS_PUBLISHED[gap.method], gap.dataset, REPORT_ITER, short=True)
        else:
            value = score_cell(gap.ours, gap.metric)
        return [f"Table {gap.table}", report.label(gap.dataset), name(gap.method), measure, value]

    header = ["In the report", "Data set", "Method", "Measure", "Ours"]
    caption = "The cells that the report printed as NA."
    return report.keep(Table("missing_cells", caption, header, list(map(row, found)), SPREAD))


def missing_cells_finding(report: Report) -> Text:
    gaps = checks.gaps(report)
    filled = [gap for gap in gaps if gap.ours.notna().any()]
    sampled = sum(gap.dataset not in report.comparable for gap in filled)
    return Text(
        f"This run measures {share_of(len(filled), len(gaps), 'cell')} that the report left as NA."
        + f" Of those, {sampled} are measured on a sample." * bool(sampled)
    )
