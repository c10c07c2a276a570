"""Drawing for the notebooks' demonstrations. The methods themselves are in the notebooks."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array

from ._figure import Figure
from ._methods import BLUE, GREEN, ORANGE, PINK, RED, SKY

# One for each of up to 50 clusters, with those that are easiest to tell apart first.
_COLOURS = np.vstack(
    [
        to_rgba_array([BLUE, ORANGE, GREEN, PINK, SKY, RED, "#882255", "#332288", "#999933", "#663300"]),
        *(colormaps[name](np.arange(20)) for name in ("tab20b", "tab20c")),
    ]
)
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


def plane(name: str, title: str, panels: Sequence[str] = ("",), note: str = "") -> Figure:
    """Empty panels for rows of two columns."""
    figure = Figure(name, title, panels, note=f"Synthetic blobs. {note}".strip())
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


def log_ticks(axes: Axes, values: Any) -> None:
    """Make the horizontal axis logarithmic, with a tick at each of the values."""
    ticks = np.unique(values)
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:,.4g}" for tick in ticks])
    axes.minorticks_off()
