"""What several topics' plots share."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .._analysis._methods import Look
from .._analysis._report import Report
from .._render._figure import Figure, literal, log_scale
from ._phrases import averaging

RANGE = "Bars span the replicates."
HOLLOW = "Hollow marks are projected times."

Spread = tuple[pd.Series, pd.DataFrame]  # a value for each data set, and the same for each replicate
Measured = tuple[pd.DataFrame, pd.DataFrame]  # amortized times and losses


def panel_titles(report: Report) -> list[str]:
    return [report.label(dataset) for dataset in report.names]


def line(axes: Axes, xs: Any, values: pd.DataFrame, look: Look, hollow: Any, style: str = "-") -> None:
    """`values` holds the mean, the lowest and the highest at each x. Projected times get `hollow` marks."""
    label, colour, marker = look
    mean, low, high = values.astype(float).replace(np.inf, np.nan).to_numpy().T
    reach = np.abs([mean - low, high - mean])
    axes.errorbar(xs, mean, reach, color=colour, linestyle=style, linewidth=1.2, elinewidth=0.8)
    fill = np.where(np.broadcast_to(hollow, mean.shape), "white", colour)
    axes.scatter(xs, mean, 20, fill, marker=marker, edgecolors=colour, zorder=3)
    axes.plot([], [], color=colour, linestyle=style, marker=marker, markersize=5, label=literal(label))


def curve(axes: Axes, runs: pd.DataFrame, x: str, y: str, look: Look, style: str = "-") -> None:
    """The mean of `y` against `x`, with the replicates' range."""
    if len(runs):
        values = runs.groupby(x)[y].agg(["mean", "min", "max"])
        hollow = runs.groupby(x)["projected"].any() if "projected" in runs else False
        line(axes, values.index, values, look, hollow, style)


def dots(report: Report, axes: Axes, series: dict[Look, Spread]) -> np.ndarray:
    """One band per data set, with each method's value and its replicates' range. Returns the offsets."""
    offsets = (np.arange(len(series)) - (len(series) - 1) / 2) * 0.76 / len(series)
    for ((label, colour, marker), (values, replicates)), offset in zip(series.items(), offsets, strict=True):
        bands = np.arange(len(values))
        reach = np.abs([values - replicates.min(), replicates.max() - values])
        size = 9 if marker == "*" else 5.5
        axes.errorbar(
            values,
            bands + offset,
            xerr=reach,
            fmt=marker,
            c=colour,
            ms=size,
            elinewidth=1,
            label=literal(label),
        )
    leftmost = axes is axes.figure.axes[0]
    axes.set_yticks(bands, [textwrap.fill(report.label(one), 18) * leftmost for one in values.index])
    axes.set_ylim(len(bands) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="y", visible=False)
    for band in bands[1::2]:
        axes.axhspan(band - 0.5, band + 0.5, color="0.96", zorder=0, linewidth=0)
    return offsets


def bands_height(report: Report) -> float:
    return 1.1 + 0.62 * len(report.names)


def ratios(above: pd.DataFrame, below: pd.DataFrame) -> Spread:
    return above.mean() / below.mean(), above / below


def extra_loss(loss: pd.DataFrame, baseline: pd.DataFrame) -> Spread:
    overall, paired = ratios(loss, baseline)
    return 100 * (overall - 1), 100 * (paired - 1)


def speed_and_loss(
    report: Report, name: str, title: str, series: dict[Look, Measured], whose: str, refit: Measured
) -> Figure:
    """Each method's speed-up over a refit, beside its loss against that of the refit."""
    panels = ["Speed: further right is better", "Loss: further left is better"]
    note = f"One fit and {report.requests}. {averaging(report)} {RANGE}"
    figure = Figure(name, title, panels, height=bands_height(report) + 0.2, note=note)
    (speed, loss), (slow, plain) = figure.axes, refit
    dots(report, speed, {look: ratios(slow, fast) for look, (fast, _) in series.items()})
    speed.plot([1, 1], speed.get_ylim(), color="black", linewidth=0.8)
    log_scale(speed.xaxis)
    speed.set_xlabel(f"Speed-up over {whose} refit (×)")
    dots(report, loss, {look: extra_loss(scores, plain) for look, (_, scores) in series.items()})
    loss.axvline(0, color="black", linewidth=0.8, zorder=1)
    loss.set_xlabel(f"Loss above that of {whose} refit (%)")
    figure.legend(3)
    return report.keep(figure)
