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
from .._render._text import Text, bullets
from ._cells import per_dataset, result, sample_note
from ._phrases import NOT_MEASURED, each_set, how_many, said, span

_NONE_PUBLISHED = Text("*The paper has no speed-up for the data of this run.*")
# Why a case falls short by the clock, by whether it reaches the paper's speed-up in counted distances.
_SHORTFALLS = {
    True: "**These cases save the work, but not the time.** They pass in counted distances. But beside a "
    "compiled refit, what little work is left and the fixed cost of a request still weigh heavily.",
    False: "**These cases do not save enough work.** They fall short even in counted distances.",
    None: "**These cases fall short by the clock.** This run did not count their distances.",
}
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
            ["Data set", "Method", "Paper", "By the clock", "Clock test", "In distances", "Distance test"],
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
    paragraphs = [
        said(
            f"On the full-size sets, the paper's typical speed-up is {printed}, and ours is {timed} by the "
            "clock.",
            f"In counted distances ours is {counted}." * (counted != MISSING),
        )
    ]
    for enough, reason in _SHORTFALLS.items():
        if cases := [_gap(report, one) for one in gaps if one.reaches(one.counted) is enough]:
            paragraphs += [reason, bullets(cases)]
    return Text(*paragraphs)


def _gap(report: Report, one: checks.Speedup) -> str:
    def mean(method: str, column: str) -> float:
        return report.deletion(method, column)[one.dataset].mean()

    refit, request = (mean(method, "median_seconds") for method in ("kmeans_refit", AS_PUBLISHED[one.method]))
    if one.method == "qkmeans":
        rate = checks.refit_share(report, "qkmeans_paper")[one.dataset]
        allowed = checks.retrains(report, one.dataset).allowed / published.PAPER_REQUESTS
        work = f"Q refits on {percent(rate)} of the requests."
        bound = f"The paper's times leave room for only {percent(allowed, 2)}."
        clock = (
            f"Each of those takes {milliseconds(mean('qkmeans_paper', 'fit_seconds'))}, and a typical "
            f"request {milliseconds(request)}, while k-means refits in {milliseconds(refit)}."
        )
    else:
        leaves = report.datasets.at[one.dataset, "n_leaves"]
        work = f"A request refits the root and one leaf, which holds {percent(1 / leaves, 0)} of the rows."
        bound = "That share limits the speed-up."
        clock = f"That takes {percent(request / refit, 0)} of the time of a whole refit."
    if one.reaches(one.counted) is False:
        why = said(work, clock * (one.timed.value < checks.SPEEDUP_SHARE * one.counted.value), bound)
    else:
        why = said(work, clock)
    return f"*{SHORT[one.method]} on {report.name(one.dataset)}.* {why}"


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
        f"Q's refits per {published.PAPER_REQUESTS:,} requests, measured over {report.requests}.",
        ["Iterations", "The lattice predicts", "We observe", "The paper's times allow"],
        rows_of,
        "The last column is generous to the paper. It takes all other requests to be free, and charges each "
        "refit only for the iterations that our Q makes, where the paper's k-means makes ten.",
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
        f"The lattice predicts the number of refits to within a factor of two on {how_many(close)}. We "
        f"observe {span(report, agreement, lambda share: f'{share:.0%} of the prediction')}. Refits come in "
        "bursts, while a mean sits at the wall of its cell, so a small count is a rough one."
    ]
    for dataset, rate in rates.items():
        if rate.predicted.value > _CLOSE * rate.allowed:
            (speedup,) = published.paper_speedups([dataset], "qkmeans")
            paragraphs.append(
                f"**On {report.name(dataset)}, the paper's speed-up is more than its own lattice allows.** "
                f"Its {times(speedup)} leaves room for {_tenths(rate.allowed)} refits in "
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
        return "The paper prints no count of refits, so the cause cannot be told from its tables."
    return (
        "One clue lies in the paper's own times: for each row and centre, its k-means takes "
        f"{figures(slower, 2)} times as long here as is typical of its other sets. If Q's runs were not "
        "slowed alike, that inflates the speed-up by the same factor. The paper prints no count of "
        "refits that could settle it."
    )
