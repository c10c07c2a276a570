"""What several topics' plots share."""

import textwrap
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .._analysis._methods import METHODS, Look
from .._analysis._report import Report
from .._render._figure import Figure, literal, log_scale

RANGE = "Bars span the replicates."


HOLLOW = "Hollow marks are projected times."

Measured = tuple[str, pd.DataFrame, pd.DataFrame]  # a label, amortized times and losses


def panel_titles(report: Report) -> list[str]:
    return [report.label(dataset) for dataset in report.names]


def _bars(runs: pd.DataFrame, x: str, y: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each value of `x`: itself, the mean of `y`, and the distances to its extremes."""
    summary = runs.groupby(x)[y].agg(["mean", "min", "max"]).astype(float)
    reach = np.abs([summary["mean"] - summary["min"], summary["max"] - summary["mean"]])
    return summary.index.to_numpy(), summary["mean"].to_numpy(), reach


def curve(
    axes: Axes, runs: pd.DataFrame, x: str, y: str, method: str, label: str, look: Look | None = None
) -> None:
    """The mean of `y` against `x` with the replicates' range. Marks are hollow where a time is projected."""
    if runs.empty:
        return
    _, colour, marker = look or METHODS[method]
    xs, means, reach = _bars(runs, x, y)
    line = "--" if method.endswith("_paper") else "-"
    axes.errorbar(xs, means, reach, color=colour, linestyle=line, linewidth=1.2, elinewidth=0.8)
    hollow = runs.groupby(x)["projected"].any() if "projected" in runs else np.zeros(len(xs), dtype=bool)
    axes.scatter(xs, means, 20, np.where(hollow, "white", colour), marker=marker, edgecolors=colour, zorder=3)
    axes.plot([], [], color=colour, linestyle=line, marker=marker, markersize=5, label=literal(label))


def dots(
    report: Report,
    axes: Axes,
    series: dict[str, tuple[pd.Series, pd.DataFrame]],
    labels: Sequence[str],
    first: bool = True,
) -> np.ndarray:
    """One band per data set, with each method's value and its replicates' range. Returns the offsets."""
    offsets = (np.arange(len(series)) - (len(series) - 1) / 2) * 0.76 / len(series)
    bands = np.arange(len(report.names))
    for (method, (values, replicates)), offset, label in zip(series.items(), offsets, labels, strict=True):
        _, colour, marker = report.look(method)
        reach = np.abs([values - replicates.min(), replicates.max() - values])
        axes.errorbar(
            values,
            bands + offset,
            xerr=reach,
            fmt=marker,
            color=colour,
            markersize=9 if marker == "*" else 5.5,
            elinewidth=1,
            label=literal(label),
        )
    axes.set_yticks(bands, [textwrap.fill(label, 18) if first else "" for label in panel_titles(report)])
    axes.set_ylim(len(bands) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="y", visible=False)
    for band in bands[1::2]:
        axes.axhspan(band - 0.5, band + 0.5, color="0.96", zorder=0, linewidth=0)
    return offsets


def bands_height(report: Report) -> float:
    return 1.1 + 0.62 * len(report.names)


def ratios(above: pd.DataFrame, below: pd.DataFrame) -> tuple[pd.Series, pd.DataFrame]:
    return above.mean() / below.mean(), above / below


def extra_loss(loss: pd.DataFrame, baseline: pd.DataFrame) -> tuple[pd.Series, pd.DataFrame]:
    overall, paired = ratios(loss, baseline)
    return 100 * (overall - 1), 100 * (paired - 1)


def speed_and_loss(
    report: Report, name: str, title: str, note: str, series: dict[str, Measured], baseline: Measured
) -> Figure:
    """Each method's speed-up over a refit, beside its loss against that of the refit."""
    panels = ["Speed: further right is better", "Loss: further left is better"]
    figure = Figure(name, title, panels, height=bands_height(report) + 0.2, note=note)
    (speed, loss), (whose, slow, plain) = figure.axes, baseline
    labels = [label for label, *_ in series.values()]
    dots(report, speed, {method: ratios(slow, fast) for method, (_, fast, _) in series.items()}, labels)
    speed.plot([1, 1], speed.get_ylim(), color="black", linewidth=0.8)
    log_scale(speed.xaxis)
    speed.set_xlabel(f"Speed-up over {whose} refit (×)")
    losses = {method: extra_loss(scores, plain) for method, (*_, scores) in series.items()}
    dots(report, loss, losses, labels, first=False)
    loss.axvline(0, color="black", linewidth=0.8, zorder=1)
    loss.set_xlabel(f"Loss above that of {whose} refit (%)")
    figure.legend(3)
    return report.keep(figure)
