"""The paper's speed-ups, set by set: in time, in counted distances, and by what Q's lattice predicts."""

import math
from collections.abc import Iterable

import numpy as np

from .._analysis import _checks as checks
from .._analysis import _published as published
from .._analysis._methods import AS_PUBLISHED, SHORT
from .._analysis._numbers import MISSING, figures, geometric_mean, milliseconds, percent, times
from .._analysis._report import Report
from .._render._table import Table, marked
from .._render._text import Text, bullets, share_of
from ._cells import per_dataset, result, sample_note
from ._phrases import NOT_MEASURED, each_set, said, span

_NONE_PUBLISHED = Text("*The paper has no speed-up for the data of this run.*")
_CLOSE = 2  # two rates agree within this factor
# The clusters in the paper's sets. Its baseline's loop visits each pair of a row and a centre.
_PAPER_K = {"celltype": 4, "covtype": 7, "mnist": 10, "postures": 5, "botnet": 11, "gaussian": 5}


def typical_speedups(report: Report) -> tuple[float, float, float]:
    """Geometric means over Q and DC on the full-size sets: as published, as timed and as counted."""
    found = checks.published_speedups(report, report.comparable)
    if not found:
        return math.nan, math.nan, math.nan
    return (
        geometric_mean([one.published for one in found]),
        geometric_mean([one.timed.value for one in found]),
        geometric_mean([one.counted.value for one in found]),
    )


def published_speedups_table(report: Report) -> Table | Text:
    rows = []
    for one in checks.published_speedups(report, report.names):
        binding = one.dataset in report.comparable and not report.too_few_sets and report.stream == "uniform"
        projected = report.projected("kmeans_refit") | report.projected(AS_PUBLISHED[one.method])
        cells = [
            marked(one.timed.text(times), projected[one.dataset]),
            result(one.reaches(one.timed), binding),
        ]
        cells += [one.counted.text(times), result(one.reaches(one.counted), binding)]
        rows.append([report.label(one.dataset), SHORT[one.method], times(one.published), *cells])
    if not rows:
        return _NONE_PUBLISHED
    if not report.too_few_sets:
        printed, timed, counted = map(times, typical_speedups(report))
        rows.append(["The full-size sets", "Geometric mean", printed, marked(timed, True), "", counted, ""])
    return report.keep(
        Table(
            "published_speedups",
            f"Speed-ups over a refit, by the paper's procedures, over {report.requests}.",
            ["Data set", "Method", "Paper", "By the clock", "Result", "In distances", "Result"],
            rows,
            f"A case passes if it reaches half of the paper's speed-up. {sample_note(report)}",
        )
    )


def published_speedups_finding(report: Report) -> Text:
    """Why each speed-up that falls short of the paper's does so."""
    found = checks.published_speedups(report, report.comparable)
    if (
        not found
        or report.datasets["n_deletions"].min() < published.PAPER_REQUESTS
        or report.stream != "uniform"
    ):
        return Text(
            f"*Explaining the gaps takes the paper's sets and its {published.PAPER_REQUESTS:,} random "
            "requests.*"
        )
    printed, timed, counted = map(times, typical_speedups(report))
    gaps = [one for one in found if False in (one.reaches(one.timed), one.reaches(one.counted))]
    return Text(
        said(
            f"On the full-size sets, the paper's typical speed-up is {printed}, and ours is {timed} by the "
            "clock.",
            f"In counted distances ours is {counted}." * (counted != MISSING),
            "These cases fall short of half the paper's value." * bool(gaps),
        ),
        bullets(
            f"**{SHORT[one.method]} on {report.name(one.dataset)}.** {_gap(report, one)}" for one in gaps
        ),
    )


def _gap(report: Report, one: checks.Speedup) -> str:
    def mean(method: str, column: str) -> float:
        return report.deletion(method, column)[one.dataset].mean()

    refit, request = (mean(method, "median_seconds") for method in ("kmeans_refit", AS_PUBLISHED[one.method]))
    enough = one.reaches(one.counted)
    if one.method == "qkmeans":
        rate = checks.refit_share(report, "qkmeans_paper")[one.dataset]
        work = f"Q retrains on {percent(rate)} of the requests"
        fit = mean("qkmeans_paper", "fit_seconds")
        clock = (
            f"Our refit takes {milliseconds(refit)}. Beside it, Q's typical request takes "
            f"{milliseconds(request)}, and each retrain {milliseconds(fit)}."
        )
        allowed = checks.retrains(report, one.dataset).allowed / published.PAPER_REQUESTS
        short = f"{work}, and the paper's times leave room for {percent(allowed, 2)}."
    else:
        leaves = report.datasets.at[one.dataset, "n_leaves"]
        work = f"a request refits one of {leaves} leaves and the root"
        clock = (
            f"Those two small fits take {milliseconds(request)}. That is {percent(request / refit, 0)} of "
            f"the time of our whole refit, although a leaf holds only {percent(1 / leaves, 0)} of the rows."
        )
        short = f"With {leaves} leaves, a request refits about one row in {leaves}, which bounds the gain."
    if enough is None:
        return said(f"Here {work}.", clock) + " This run did not count distances."
    if enough:
        return said(
            f"The work is saved, but not the time: {work}, for a gain of {times(one.counted.value)} in "
            "distances.",
            clock,
        )
    return said(
        f"The work itself is too much: the gain is {times(one.counted.value)} even in distances.",
        short,
        clock * (one.timed.value < checks.SPEEDUP_SHARE * one.counted.value),
    )


def retrains_table(report: Report) -> Table | Text:
    if report.runs("lattice").empty:
        return NOT_MEASURED

    def rows_of(dataset: str) -> Iterable[list[str]]:
        steps, predicted, observed, allowed = checks.retrains(report, dataset)
        # A count's interval is cut at zero.
        counts = (one._replace(low=max(one.low, 0)).text(_tenths) for one in (predicted, observed))
        yield [_tenths(steps), *counts, _tenths(allowed)]

    return per_dataset(
        report,
        "retrains",
        f"Q's retrains per {published.PAPER_REQUESTS:,} requests, measured over {report.requests}.",
        ["Steps", "The lattice predicts", "We observe", "The paper's times allow"],
        rows_of,
        "The last column takes all other requests to be free, and charges a retrain only for as many of the "
        "baseline's ten iterations as our Q takes steps.",
    )


def _tenths(value: float) -> str:
    return f"{value:z,.1f}" if math.isfinite(value) else MISSING


def retrains_finding(report: Report) -> Text:
    rates = {dataset: checks.retrains(report, dataset) for dataset in report.names}
    agreement = each_set(
        report, lambda dataset: rates[dataset].observed.value / (rates[dataset].predicted.value or math.nan)
    ).dropna()
    if agreement.empty:
        return NOT_MEASURED
    close = agreement.between(1 / _CLOSE, _CLOSE)
    paragraphs = [
        f"Our count of retrains is within a factor of two of the prediction on "
        f"{share_of(close.sum(), len(close), 'data set')}. As a multiple of the prediction, it is "
        f"{span(report, agreement, times)}. Retrains come in bursts, while a centre sits at the edge of its "
        "lattice cell, so a small count is a rough one."
    ]
    for dataset, rate in rates.items():
        if rate.predicted.value > _CLOSE * rate.allowed:
            (speedup,) = published.paper_speedups([dataset], "qkmeans")
            paragraphs.append(
                f"**On {report.name(dataset)}, the paper's speed-up is more than its own lattice allows.** "
                f"Its {times(speedup)} leaves room for {_tenths(rate.allowed)} retrains in "
                f"{published.PAPER_REQUESTS:,} requests. The lattice predicts "
                f"{_tenths(rate.predicted.value)}, and we observe {_tenths(rate.observed.value)}. "
                f"{_slow_baseline(dataset)}"
            )
    return Text(*paragraphs)


def _slow_baseline(dataset: str) -> str:
    """Whether the paper's baseline is out of line on this set, which would inflate its speed-up."""
    seconds = published.table(published.PAPER, 4)
    cost = {one: seconds[one, "kmeans"].mean / (published.PAPER_ROWS[one] * k) for one, k in _PAPER_K.items()}
    slower = cost[dataset] / np.median([each for one, each in cost.items() if one != dataset])
    if slower < _CLOSE:
        return "The paper prints no count of retrains, so the cause cannot be told from its tables."
    return (
        "One clue lies in the paper's own times: for each row and centre, its baseline takes "
        f"{figures(slower, 2)} times as long here as is typical of its other sets. If Q's runs were not "
        "slowed alike, that inflates the speed-up by the same factor. The paper prints no count of "
        "retrains that could settle it."
    )
