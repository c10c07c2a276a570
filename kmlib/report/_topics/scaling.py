"""Cost against the numbers of rows, columns and clusters."""

from .._analysis import _checks as checks
from .._analysis._numbers import figures
from .._analysis._report import Report
from .._render._figure import Figure, log_scale
from .._render._text import Text, bullets
from ._marks import RANGE, curve
from ._phrases import said

_NOISE = 1.5  # two growths in time that differ by less than this factor count as equal


def scaling_plot(report: Report) -> Figure:
    """The cost of a fit and of a request against n, d and k, on generated data."""
    dimensions = {"n_rows": "Rows n", "n_features": "Columns d", "k": "Clusters k"}
    base = dict(zip("ndk", report.profile.scaling_base, strict=True))
    held = [
        ", ".join(f"{symbol} = {size:,}" for symbol, size in base.items() if symbol != free) for free in base
    ]
    figure = Figure(
        "scaling",
        _growth(report, "n_rows", "rows").removesuffix("."),
        [*held, "", "", ""],
        columns=3,
        height=2.6,
        note=f"Synthetic blobs, ten iterations. Medians are over the timed requests. {RANGE}",
    )
    costs = {"fit_seconds": "One fit (ms)", "median_seconds": "Median request (ms)"}
    panels = [(column, axis) for column in costs for axis in dimensions]
    for axes, (column, axis) in zip(figure.axes, panels, strict=True):
        for method, runs in report.runs("scaling", axis=axis).groupby("method", sort=False):
            timed = runs.assign(ms=1000 * runs[column], projected=False)
            curve(axes, timed, "value", "ms", report.look(str(method), deleting=True))
        log_scale(axes.xaxis, most_ticks=3 if axis == "n_rows" else 5)
        log_scale(axes.yaxis)
        axes.set(xlabel=dimensions[axis], ylabel=costs[column] if axis == "n_rows" else "")
    figure.legend()
    return report.keep(figure)


def _growth(report: Report, axis: str, noun: str) -> str:
    size, fit, request = (
        checks.growth(report, axis, "kmeans", column).value
        for column in ("value", "fit_seconds", "median_seconds")
    )
    lead = "grows" if fit > _NOISE * request else "shrinks" if request > _NOISE * fit else "changes little"
    return said(
        f"Replay's lead {lead} with the number of {noun}. With {figures(size).removesuffix('.0')} times as "
        f"many, a fit takes {figures(fit)} times as long, and the median replay {figures(request)} times."
    )


def scaling_finding(report: Report) -> Text:
    nouns = {"n_rows": "rows", "n_features": "columns", "k": "clusters"}
    return Text(bullets(_growth(report, *pair) for pair in nouns.items()))
