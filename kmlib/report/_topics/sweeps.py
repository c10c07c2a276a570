"""Time and loss as a setting of Q or DC changes."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb

from .._analysis import _checks as checks
from .._analysis._methods import METHODS, name
from .._analysis._numbers import excess, figures, percent, setting
from .._analysis._report import Report
from .._render._figure import Figure, log_scale
from .._render._table import Table
from .._render._text import Text, count
from ._cells import marked, per_dataset
from ._marks import HOLLOW, RANGE, panel_titles
from ._phrases import span, weighting

_WEIGHTED = "#4B2991"  # DC with weighted leaves


_OVER_CONVERGED = "Loss over converged\nk-means (%)"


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
                prefix + "ms",
                *(marked(figures(1000 * point.seconds), point.projected) for point in points),
            ]
            yield [prefix + "loss", *(excess(point.loss) for point in points)]

    return per_dataset(
        report,
        f"sweep_{parameter}",
        f"Mean amortized milliseconds, and mean loss against converged k-means, as {parameter} goes through "
        "multiples of the paper's setting.",
        ["Measure", *(f"{factor:g}×" for factor in factors)],
        rows_of,
    )


def sweep_plot(report: Report, parameter: str) -> Figure:
    """Loss against amortized time as `epsilon`, `gamma` or `n_leaves` changes."""
    method = "dckmeans" if parameter == "n_leaves" else "qkmeans"
    _, colour, marker = METHODS[method]
    beaten = [checks.beaten_by_replay(report, parameter, dataset) for dataset in report.names]
    subject = "the number of leaves" if parameter == "n_leaves" else parameter
    figure = Figure(
        f"sweep_{parameter}",
        f"Sweeping {subject}: exact replay is as fast as {name(method)}, with as low a loss, at "
        f"{sum(map(sum, beaten))} of {sum(map(len, beaten))} settings",
        panel_titles(report),
        height=2.7 if len(report.names) > 2 else None,
        note=f"Numbers give {subject}. Lower left is better. Times include our shortcuts. {RANGE} {HOLLOW}",
    )
    for axes, dataset in zip(figure.axes, report.names, strict=True):
        points = checks.sweep(report, parameter, dataset)
        weighted = points["weight_leaves"]
        _tradeoff(axes, points[~weighted], colour, marker, name(method))
        _tradeoff(axes, points[weighted], _WEIGHTED, "D", "With weighted leaves")
        _tradeoff(
            axes, checks.sweep(report, "reference", dataset), METHODS["kmeans"].colour, "o", "Exact replay"
        )
        chosen = points[points["heuristic"]]
        axes.scatter(
            1000 * chosen["seconds"],
            100 * (chosen["loss"] - 1),
            170,
            "none",
            edgecolors="black",
            label="The paper's setting",
            zorder=4,
        )
        log_scale(axes.xaxis)
        axes.margins(y=0.12)
        axes.set(xlabel="Amortized time (ms)", ylabel=_OVER_CONVERGED)
        figure.annotate(
            axes,
            [
                (
                    1000 * point.seconds,
                    100 * (point.loss - 1),
                    setting(parameter, point.value),
                    _WEIGHTED if point.weight_leaves else _darker(colour),
                )
                for point in points.itertuples()
            ],
        )
    figure.legend(4)
    return report.keep(figure)


def _darker(colour: str) -> str:
    return to_hex(0.65 * np.array(to_rgb(colour)))


def _tradeoff(axes: Axes, points: pd.DataFrame, colour: str, marker: str, label: str) -> None:
    if points.empty:
        return
    x, y = 1000 * points["seconds"], 100 * (points["loss"] - 1)
    across = 1000 * np.abs([points["seconds"] - points["fastest"], points["slowest"] - points["seconds"]])
    up = 100 * np.abs([points["loss"] - points["lowest"], points["highest"] - points["loss"]])
    axes.errorbar(x, y, up, across, fmt="none", ecolor=colour, elinewidth=0.7, alpha=0.4)
    axes.plot(x, y, color=colour, linewidth=1)
    axes.scatter(
        x, y, 28, np.where(points["projected"], "white", colour), marker=marker, edgecolors=colour, zorder=3
    )
    axes.plot([], [], marker, color=colour, label=label)


def sweep_finding(report: Report, parameter: str) -> Text:
    """Whether another setting beats the paper's, and for DC what weighting the leaves does."""
    improved, spans = [], {}
    for dataset in report.names:
        settings = checks.sweep(report, parameter, dataset)
        chosen, plain = settings[settings["heuristic"]], settings[~settings["weight_leaves"]]
        if chosen.empty:
            continue
        paper = chosen.iloc[0]
        spans[dataset] = plain["loss"].div(plain["loss"].min()).max() - 1
        if len(better := plain[(plain["seconds"] < paper["seconds"]) & (plain["loss"] < paper["loss"])]):
            improved.append(
                f"{report.name(dataset)}, at "
                f"{setting(parameter, better.at[better['loss'].idxmin(), 'value'])}"
            )

    text = (
        f"Across the settings of `{parameter}`, the gap from the lowest loss to the highest is "
        f"{span(report, pd.Series(spans, dtype=float), percent)}. Another setting is both faster and lower "
        f"in loss than the paper's on {len(improved)} of "
        f"{count(len(spans), 'data set')}{': ' + '; '.join(improved) if improved else ''}. These are means "
        f"of {count(report.profile.sweep_replicates, 'replicate')}, so read small gaps beside the bars."
    )
    if parameter != "n_leaves":
        return Text(text)
    return Text(
        text, f"At the paper's number of leaves, weighting them changes the loss by {weighting(report)}."
    )
