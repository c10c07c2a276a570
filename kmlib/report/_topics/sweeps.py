"""Time and loss as a setting of Q or DC changes."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from .._analysis import _checks as checks
from .._analysis._methods import BLUE, METHODS, SHORT, Look
from .._analysis._numbers import excess, figures, percent, setting
from .._analysis._report import Report
from .._render._figure import Figure, log_scale
from .._render._table import Table, marked
from .._render._text import Text, count, listing
from ._cells import per_dataset
from ._marks import HOLLOW, RANGE, line, panel_titles
from ._phrases import NOT_MEASURED, best_and_worst, how_many, said, span

_WEIGHTED = Look("DC with weighted leaves", "#4B2991", "D")
_CLEAR = "We call a difference clear if the ranges of the replicates do not overlap."


def sweep_table(report: Report, parameter: str) -> Table:
    """The numbers behind `plots.sweep`, with a column for each multiple of the paper's setting."""
    factors = sorted(report.runs("sweep", parameter=parameter)["factor"].unique())

    def rows_of(dataset: str) -> Iterable[list[str]]:
        for weighted, group in checks.sweep(report, parameter, dataset).groupby("weight_leaves"):
            points = list(group.set_index("factor").reindex(factors).itertuples())
            prefix = "Weighted: " if weighted else ""
            if not weighted:
                yield [parameter, *(setting(parameter, point.value) for point in points)]
            yield [
                prefix + "time",
                *(marked(figures(1000 * point.seconds), point.projected) for point in points),
            ]
            yield [prefix + "loss", *(excess(point.loss) for point in points)]

    return per_dataset(
        report,
        f"sweep_{parameter}",
        f"Time and loss at multiples of the paper's {parameter}. Time is in amortized milliseconds, with "
        "replay, and loss is the excess over converged k-means.",
        ["Measure", *(f"{factor:g}×" for factor in factors)],
        rows_of,
    )


def sweep_plot(report: Report, parameter: str) -> Figure:
    """Loss and amortized time as `epsilon`, `gamma` or `n_leaves` changes, in one row for each data set."""
    method = "dckmeans" if parameter == "n_leaves" else "qkmeans"
    subject = "number of leaves" if parameter == "n_leaves" else parameter
    swept = _unweighted(report, parameter).values()
    times, losses = (
        how_many(pd.Series([plain[high].min() < plain[low].max() for plain in swept]))
        for low, high in (("fastest", "slowest"), ("lowest", "highest"))
    )
    affected = f"the time{f' on {times},' * (times != losses)} and the loss on {losses}"
    figure = Figure(
        f"sweep_{parameter}",
        f"{SHORT[method]}'s {subject} clearly affects {affected}",
        [title for label in panel_titles(report) for title in (label, "")],
        height=1.5 if len(report.names) > 2 else 2.2,
        note=f"Lower is better. Loss is measured against converged k-means, and times are amortized, with "
        f"replay. {RANGE} {_CLEAR} {HOLLOW}",
    )
    for dataset, loss, time in zip(report.names, figure.axes[::2], figure.axes[1::2], strict=True):
        points, replay = (checks.sweep(report, swept, dataset) for swept in (parameter, "reference"))
        values = points.groupby("factor")["value"].first()
        points = points.assign(place=np.searchsorted(values.index, points["factor"]))
        looks = {False: METHODS[method], True: _WEIGHTED}
        for weighted, group in points.groupby("weight_leaves"):
            look, places = looks[bool(weighted)], group["place"] + 0.08 * bool(weighted)
            line(loss, places, 100 * (group[["loss", "lowest", "highest"]] - 1), look, False)
            line(time, places, 1000 * group[["seconds", "fastest", "slowest"]], look, group["projected"])
        for axes, levels in ((loss, 100 * (replay["loss"] - 1)), (time, 1000 * replay["seconds"])):
            for level in levels:
                ends = [-0.3, len(values) - 0.7]
                axes.plot(ends, [level] * 2, "--", color=BLUE, linewidth=1, label="Exact replay of k-means")
            for place in points.loc[points["heuristic"], "place"]:
                axes.axvline(place, color="0.3", linestyle=":", label="The paper's setting")
            axes.set_xticks(range(len(values)), [setting(parameter, value) for value in values])
            axes.set_xlabel(subject.capitalize(), fontsize=9, labelpad=1)
        log_scale(time.yaxis, most_ticks=4)
        loss.set_ylabel("Extra loss (%)")
        time.set_ylabel("Time (ms)")
    figure.legend(4)
    return report.keep(figure)


def _unweighted(report: Report, parameter: str) -> dict[str, pd.DataFrame]:
    """For each data set that was swept, its settings without weighted leaves."""
    swept = {dataset: checks.sweep(report, parameter, dataset) for dataset in report.names}
    plain = {dataset: settings[~settings["weight_leaves"]] for dataset, settings in swept.items()}
    return {dataset: settings for dataset, settings in plain.items() if len(settings)}


def sweep_finding(report: Report, parameter: str) -> Text:
    """Whether another setting beats the paper's, and for DC what weighting the leaves does."""
    if not (swept := _unweighted(report, parameter)):
        return NOT_MEASURED
    wins = [
        f"{setting(parameter, value)} on {report.name(dataset)}"
        for dataset, plain in swept.items()
        for paper in plain[plain["heuristic"]].to_dict("records")
        for value in plain["value"][
            (plain["slowest"] < paper["fastest"]) & (plain["highest"] < paper["lowest"])
        ]
    ]
    stakes = pd.Series({one: (plain["loss"] / plain["loss"].min()).max() for one, plain in swept.items()})
    text = said(
        f"Some values clearly beat the paper's setting in both loss and time: {listing(wins)}."
        if wins
        else "No value clearly beats the paper's setting in both loss and time.",
        f"Each value has only {count(report.profile.sweep_replicates, 'replicate')}. {_CLEAR}",
        f"A poor choice of `{parameter}` raises the loss by {span(report, stakes - 1, percent)}.",
    )
    if parameter != "n_leaves":
        return Text(text)
    weighted, plain = (
        report.by_seed(report.runs("sweep", parameter=parameter, factor=1, weight_leaves=flag), "loss").mean()
        for flag in (True, False)
    )
    return Text(
        text,
        said(
            "With the paper's number of leaves, weighting their centres lowers the mean loss on "
            f"{how_many((weighted / plain).dropna() < 1)}. With weights, it is "
            f"{best_and_worst(report, weighted / plain)}."
        ),
    )
