"""Drawing and display for the notebooks' demonstrations. The methods themselves are in the notebooks."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Ellipse

from ._analysis._methods import BLUE, GREEN, METHODS, ORANGE, PINK, RED, SKY
from ._analysis._numbers import figures
from ._analysis._report import Report
from ._render._figure import Figure
from ._render._table import Table

_COLOURS = np.array([BLUE, ORANGE, GREEN, PINK, SKY, RED])
_MARKS: dict[str, dict[str, Any]] = {
    "cross": {"s": 70, "color": "black", "marker": "X", "edgecolors": "white", "zorder": 4},
    "ring": {"s": 110, "facecolors": "none", "edgecolors": "black", "linewidths": 1.2, "zorder": 5},
    "dot": {"s": 14, "color": RED, "linewidths": 0, "zorder": 3},
    "speck": {"s": 4, "color": RED, "linewidths": 0, "zorder": 3},
    "plus": {"s": 30, "color": BLUE, "marker": "+", "linewidths": 1, "zorder": 3},
}
_DIGITS_ACROSS = 10


def require(name: str, value: Any, low: float, high: float) -> None:
    """Refuse a parameter outside `low` to `high`. If `high` is an integer, the value must be one too."""
    whole = isinstance(high, Integral)
    of_its_kind = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (of_its_kind and low <= value <= high):
        kind = "whole number" if whole else "number"
        raise ValueError(f"{name} must be a {kind} from {low:g} to {high:g}, but is {value!r}.")


def chart(name: str, title: str, panels: Sequence[str] = ("",), note: str = "") -> Figure:
    """Empty panels under a title. `name` is the stem of the figure's files."""
    return Figure(name, title, panels, height=2.9 if len(panels) < 3 else 2.5, note=note)


def plane(name: str, title: str, panels: Sequence[str] = ("",), note: str = "") -> Figure:
    """Empty panels for rows of two columns."""
    figure = chart(name, title, panels, f"Synthetic blobs. {note}".strip())
    for axes in figure.axes:
        axes.set(xlabel="x₁", ylabel="x₂", aspect="equal")
        axes.grid(visible=False)
        axes.locator_params(nbins=4)
    return figure


def clusters(
    axes: Axes, X: np.ndarray, labels: Any = None, centres: np.ndarray | None = None, size: Any = 7
) -> None:
    """Draw rows in their clusters' colours, or in grey, and the centres as crosses."""
    colours = "0.75" if labels is None else _COLOURS[labels % len(_COLOURS)]
    axes.scatter(X[:, 0], X[:, 1], s=size, c=colours, alpha=0.6, linewidths=0)
    if centres is not None:
        mark(axes, centres, "Centre", "cross")


def mark(axes: Axes, points: np.ndarray, label: str, style: str = "ring") -> None:
    """Draw points as a "ring", "cross", "dot", "speck" or "plus", with an entry in the legend."""
    axes.scatter(*points.T, label=label, **_MARKS[style])


def ellipse(axes: Axes, mean: np.ndarray, covariance: np.ndarray) -> None:
    """Outline a normal distribution, two standard deviations out."""
    variances, directions = np.linalg.eigh(covariance)
    angle = np.degrees(np.arctan2(directions[1, 0], directions[0, 0]))
    width, height = 4 * np.sqrt(variances)
    axes.add_patch(Ellipse((mean[0], mean[1]), width, height, angle=angle, fill=False, color="black"))


def lattice(axes: Axes, offset: np.ndarray, spacing: float) -> None:
    """Draw the walls of a lattice's cells behind what the panel already holds."""
    axes.autoscale_view()
    axes.set_autoscale_on(False)
    limits = axes.get_xlim(), axes.get_ylim()
    upright, level = (
        np.arange(low + (start + spacing / 2 - low) % spacing, high, spacing)
        for start, (low, high) in zip(offset, limits, strict=True)
    )
    style: dict[str, Any] = {"color": "0.75", "linewidth": 0.6, "zorder": 0}
    axes.vlines(upright, *limits[1], **style)
    axes.hlines(level, *limits[0], **style)


def digits(axes: Axes, rows: np.ndarray) -> None:
    """Draw rows of 64 pixels, from 0 to 1, as pictures side by side."""
    images = np.reshape(rows, (-1, 8, 8))
    across = min(len(images), _DIGITS_ACROSS if len(images) > 12 else 4)
    sheet = np.full((9 * -(-len(images) // across) - 1, 9 * across - 1), np.nan)
    for place, image in enumerate(images):
        top, left = 9 * (place // across), 9 * (place % across)
        sheet[top : top + 8, left : left + 8] = image
    axes.imshow(sheet, cmap="Greys", vmin=-0.08, vmax=1)
    axes.set_axis_off()


def palette(*methods: str) -> list[str]:
    """The colours that these methods have in every figure of the study."""
    return [METHODS[method].colour for method in methods]


def log_ticks(axes: Axes, values: Any) -> None:
    """Make the horizontal axis logarithmic, with a tick at each of the values."""
    ticks = np.unique(values)
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:.4g}" for tick in ticks])
    axes.minorticks_off()


def show(report: Report, figure: Figure) -> Figure:
    """Gather the panels' legends below them, save the figure with the others, and return it for display."""
    for axes in figure.axes:
        if legend := axes.get_legend():
            legend.remove()
    figure.legend()
    return report.keep(figure)


def table(frame: pd.DataFrame, caption: str) -> Table:
    """A whole frame with its index, to four digits, written the same way by every version of pandas."""
    frame = frame.reset_index()
    rows = [[_cell(value) for value in row] for row in frame.itertuples(index=False)]
    return Table("demo", caption, [str(name) for name in frame.columns], rows)


def _cell(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if isinstance(value, float):
        return figures(value, 4) if value else "0"
    return str(value)
