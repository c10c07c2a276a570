"""The report's plots. Each function saves its figure with `Report.keep` and returns it."""

import textwrap
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.ticker import MaxNLocator

from . import _checks as checks
from ._figure import Figure, log_scale
from ._methods import (
    AS_PUBLISHED,
    BASELINES,
    METHODS,
    METRICS,
    PAPER_ITER,
    PAPER_METHODS,
    REPORT_ITER,
    STREAMED,
    VARIANTS,
    deletion_name,
    name,
)
from ._numbers import excess, figures, percent, setting, times
from ._report import Report
from ._text import Text, count

_RANGE = "Bars span the replicates."
_HOLLOW = "Hollow marks are projected times."
_WEIGHTED = "#4B2991"  # DC with weighted leaves
_OVER_CONVERGED = "Loss over converged\nk-means (%)"


def _panels(report: Report) -> list[str]:
    return [report.label(dataset) for dataset in report.names]


def _bars(runs: pd.DataFrame, x: str, y: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each value of `x`: itself, the mean of `y`, and the distances to its extremes."""
    summary = runs.groupby(x)[y].agg(["mean", "min", "max"]).astype(float)
    reach = np.abs([summary["mean"] - summary["min"], summary["max"] - summary["mean"]])
    return summary.index.to_numpy(), summary["mean"].to_numpy(), reach


def _curve(axes: Axes, runs: pd.DataFrame, x: str, y: str, method: str, label: str) -> None:
    """The mean of `y` against `x` with the replicates' range. Marks are hollow where a time is projected."""
    if runs.empty:
        return
    _, colour, marker = METHODS[method]
    xs, means, reach = _bars(runs, x, y)
    line = "--" if method.endswith("_paper") else "-"
    axes.errorbar(xs, means, reach, color=colour, linestyle=line, linewidth=1.2, elinewidth=0.8)
    hollow = runs.groupby(x)["projected"].any() if "projected" in runs else np.zeros(len(xs), dtype=bool)
    axes.scatter(xs, means, 20, np.where(hollow, "white", colour), marker=marker, edgecolors=colour, zorder=3)
    axes.plot([], [], color=colour, linestyle=line, marker=marker, markersize=5, label=label)


def _dots(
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
        _, colour, marker = METHODS[method]
        reach = np.abs([values - replicates.min(), replicates.max() - values])
        axes.errorbar(
            values,
            bands + offset,
            xerr=reach,
            fmt=marker,
            color=colour,
            markersize=5.5,
            elinewidth=1,
            label=label,
        )
    axes.set_yticks(bands, [textwrap.fill(label, 18) if first else "" for label in _panels(report)])
    axes.set_ylim(len(bands) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="y", visible=False)
    for band in bands[1::2]:
        axes.axhspan(band - 0.5, band + 0.5, color="0.96", zorder=0, linewidth=0)
    return offsets


def _bands_height(report: Report) -> float:
    return 1.1 + 0.62 * len(report.names)


def _ratios(above: pd.DataFrame, below: pd.DataFrame) -> tuple[pd.Series, pd.DataFrame]:
    return above.mean() / below.mean(), above / below


def _extra_loss(loss: pd.DataFrame, baseline: pd.DataFrame) -> tuple[pd.Series, pd.DataFrame]:
    overall, paired = _ratios(loss, baseline)
    return 100 * (overall - 1), 100 * (paired - 1)


def headline(report: Report) -> Figure:
    replay = report.speedup("kmeans", "sklearn_refit", report.names)
    exact = checks.audits(report)[0].query("method == 'kmeans'")["exact"].all()
    cost = "at no cost in loss" if exact else "but it failed an audit"
    over = (
        f"The title gives the geometric mean of {len(report.names)} sets. " if len(report.names) > 1 else ""
    )
    figure = Figure(
        "headline",
        f"Exact replay deletes at {times(replay.value)} the speed of refitting scikit-learn, {cost}",
        ["Speed: further right is better", "Loss: further left is better"],
        height=_bands_height(report) + 0.2,
        note=f"{over}One fit and {report.requests}, ten iterations. Beyond the first requests, refit "
        f"times are projected. Q and DC include our shortcuts. {_RANGE}",
    )
    speed, loss = figure.axes
    methods = ("kmeans", *VARIANTS, "kmeans_refit")
    labels = [deletion_name(method) for method in methods]
    baseline = report.deletion("sklearn_refit")
    _dots(report, speed, {method: _ratios(baseline, report.deletion(method)) for method in methods}, labels)
    speed.plot([1, 1], speed.get_ylim(), color="black", linewidth=0.8)
    log_scale(speed.xaxis)
    speed.set_xlabel("Speed-up over scikit-learn refit (×)")
    plain = report.quality("kmeans", "loss", PAPER_ITER)
    losses = {
        method: _extra_loss(report.quality(method.removesuffix("_refit"), "loss", PAPER_ITER), plain)
        for method in methods
    }
    _dots(report, loss, losses, labels, first=False)
    loss.axvline(0, color="black", linewidth=0.8, zorder=1)
    loss.set_xlabel("Loss over k-means at ten iterations (%)")
    figure.legend(4)
    return report.keep(figure)


def class_balance(report: Report) -> Figure | Text:
    if "nmi" not in report.metrics:
        return Text("*Your table has no labels, so there are no classes to show.*")
    sizes = {
        dataset: np.sort(np.array(classes.split(), dtype=int))[::-1]
        for dataset, classes in report.datasets["class_sizes"].items()
    }
    skew = {dataset: classes[0] / classes[-1] for dataset, classes in sizes.items()}
    worst = max(skew, key=skew.__getitem__)
    title = (
        f"The largest class has up to {times(skew[worst])} the rows of the smallest, in {report.name(worst)}"
    )
    figure = Figure("class_balance", title, height=0.2 + 0.45 * len(sizes))
    (axes,) = figure.axes
    for band, classes in enumerate(sizes.values()):
        shares = 100 * classes / classes.sum()
        if len(shares) > 50:  # the rest would be too thin to see
            shares = np.append(shares[:50], shares[50:].sum())
        axes.barh(band, shares, left=np.cumsum(shares) - shares, color=["0.45", "0.7"], edgecolor="white")
    axes.set_yticks(range(len(sizes)), _panels(report))
    axes.set(xlim=(0, 100), xlabel="Share of rows (%), one block for each class, largest first")
    axes.invert_yaxis()
    axes.grid(visible=False)
    return report.keep(figure)


def convergence(report: Report) -> Figure:
    runs = report.runs("convergence", parameter="max_iter")
    final = runs.groupby(["dataset", "seed"])["loss"].transform("min")
    runs = runs.assign(extra=100 * (runs["loss"] / final - 1))
    gap = (report.quality("kmeans").mean() / report.converged().mean() - 1).max()
    figure = Figure(
        "convergence",
        f"After twenty iterations, the mean loss is within {percent(gap, 2)} of where it ends",
        _panels(report),
        note=f"Each replicate is measured against its own final loss. {_RANGE}",
    )
    for axes, dataset in zip(figure.axes, report.names, strict=True):
        _curve(axes, runs[runs["dataset"] == dataset], "max_iter", "extra", "kmeans", name("kmeans"))
        axes.axvline(REPORT_ITER, color="0.3", linestyle=":", label="The report's choice")
        log_scale(axes.xaxis)
        axes.set(xlabel="Limit on iterations", ylabel="Loss over final (%)")
    figure.legend()
    return report.keep(figure)


def baselines(report: Report) -> Figure:
    loss = {method: report.as_baseline(method, "loss") for method in BASELINES}
    lowest = pd.DataFrame({method: scores.mean() for method, scores in loss.items()})
    wins = int((lowest["kmeans"] <= lowest.min(axis=1)).sum())
    score = report.metrics[-1]
    figure = Figure(
        "baselines",
        f"Of the four baselines, plain k-means has the lowest mean loss on {wins} of "
        f"{count(len(lowest), 'data set')}",
        ["Lower is better", "Higher is better", "Lower is better"],
        columns=3,
        height=_bands_height(report),
        note=f"Twenty iterations. {_RANGE}",
    )
    labels = [name(method) for method in BASELINES]
    scores = {method: report.as_baseline(method, score) for method in BASELINES}
    fits = {
        method: 1000 * report.deletion(AS_PUBLISHED[method], "fit_seconds", REPORT_ITER, short=True)
        for method in BASELINES
    }
    _dots(
        report, figure.axes[0], {method: _extra_loss(loss[method], loss["kmeans"]) for method in loss}, labels
    )
    for axes, frames in zip(figure.axes[1:], (scores, fits), strict=True):
        _dots(
            report, axes, {method: (frame.mean(), frame) for method, frame in frames.items()}, labels, False
        )
    log_scale(figure.axes[2].xaxis, most_ticks=4)
    for axes, label in zip(
        figure.axes, ("Loss over k-means (%)", METRICS[score], "One fit (ms)"), strict=True
    ):
        axes.set_xlabel(label)
    figure.legend(4)
    return report.keep(figure)


def _extreme(report: Report, ratios: pd.Series) -> str:
    """The highest of the data sets' ratios, and where it is."""
    known = ratios.dropna()
    return f"{excess(known.max())} on {report.name(known.idxmax())}" if len(known) else "not available"


def loss_ratios(report: Report) -> Figure:
    losses = {method: _extra_loss(report.quality(method), report.converged()) for method in VARIANTS}
    worst = [_extreme(report, 1 + losses[method][0] / 100) for method in VARIANTS]
    figure = Figure(
        "loss_ratios",
        f"Against converged k-means, Q's mean loss is at worst {worst[0]}, and DC's {worst[1]}",
        height=_bands_height(report) - 0.5,
        note="Our bars span the replicates, and the paper's one standard deviation each way.",
    )
    (axes,) = figure.axes
    offsets = _dots(report, axes, losses, [name(method) for method in VARIANTS])
    for check in checks.binding(checks.loss_ratios(report)):
        band = report.names.index(check.dataset) + offsets[VARIANTS.index(check.method)] + 0.14
        mean, sd = 100 * (check.printed.mean - 1), 100 * check.printed.sd
        axes.errorbar(
            mean,
            band,
            xerr=sd,
            fmt="|",
            color="black",
            elinewidth=0.8,
            label="The paper's figure for the mark above",
        )
    axes.axvline(0, color="0.3", linewidth=0.8, zorder=1)
    axes.set_xlabel("Loss over converged k-means (%)")
    figure.legend()
    return report.keep(figure)


def _darker(colour: str) -> str:
    return to_hex(0.65 * np.array(to_rgb(colour)))


def sweep(report: Report, parameter: str) -> Figure:
    """Loss against amortized time as `epsilon`, `gamma` or `n_leaves` changes."""
    method = "dckmeans" if parameter == "n_leaves" else "qkmeans"
    _, colour, marker = METHODS[method]
    beaten = [checks.beaten_by_replay(report, parameter, dataset) for dataset in report.names]
    subject = "the number of leaves" if parameter == "n_leaves" else parameter
    figure = Figure(
        f"sweep_{parameter}",
        f"Sweeping {subject}: exact replay is as fast as {name(method)}, with as low a loss, at "
        f"{sum(map(sum, beaten))} of {sum(map(len, beaten))} settings",
        _panels(report),
        height=2.7 if len(report.names) > 2 else None,
        note=f"Numbers give {subject}. Lower left is better. Times include our shortcuts. {_RANGE} {_HOLLOW}",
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


def audit(report: Report) -> Figure:
    audits, shortcuts = checks.audits(report)
    figure = Figure(
        "audit",
        f"The estimators pass {audits['exact'].sum()} of {count(len(audits), 'audit')}, and the faulty "
        f"shortcuts {shortcuts['exact'].sum()} of {len(shortcuts)}",
        height=3.0,
        note=f"One mark for each audit, on {', '.join(_panels(report))}.",
    )
    (axes,) = figure.axes
    groups = list(pd.concat([audits, shortcuts]).groupby("method", sort=False))
    for band, (method, runs) in enumerate(groups):
        gaps = runs["max_center_difference"]
        axes.scatter(
            gaps, np.full(len(gaps), band), color=METHODS[method].colour, marker=METHODS[method].marker
        )
    axes.set_yticks(range(len(groups)), [f"{deletion_name(method)} ({len(runs)})" for method, runs in groups])
    axes.invert_yaxis()
    gaps = pd.concat([audits, shortcuts])["max_center_difference"]
    if (gaps > 0).any():
        smallest, largest = 10 ** np.floor(np.log10(gaps[gaps > 0].min())), gaps.max()
        axes.set_xscale("symlog", linthresh=smallest)
        axes.set_xlim(-smallest / 3, 3 * largest)
    axes.set_xlabel("Largest gap to the fresh fit's centres (0 is exact)")
    figure.legend()
    return report.keep(figure)


def trajectory(report: Report) -> Figure:
    """The paper's Figure 1."""
    few, many = (
        report.speedup("kmeans", "kmeans_refit", report.names, short=short) for short in (True, False)
    )
    figure = Figure(
        "paper_figure_1",
        f"The paper's Figure 1: replay's gain over our refit is {times(few.value)} early on and "
        f"{times(many.value)} by the end",
        _panels(report),
        note=f"Ten iterations. The title compares ten requests with all. {_RANGE} {_HOLLOW}",
    )
    for axes, dataset in zip(figure.axes, report.names, strict=True):
        for method in STREAMED:
            runs = report.runs("trajectory", dataset=dataset, method=method)
            _curve(
                axes,
                runs.assign(ms=1000 * runs["amortized_seconds"]),
                "n_deletions",
                "ms",
                method,
                deletion_name(method),
            )
        log_scale(axes.xaxis)
        log_scale(axes.yaxis)
        axes.set(xlabel="Requests so far", ylabel="Amortized time (ms)")
    figure.legend(4)
    return report.keep(figure)


def scaling(report: Report) -> Figure:
    """The cost of a fit and of a request against n, d and k, on generated data."""
    dimensions = {"n_rows": "Rows n", "n_features": "Columns d", "k": "Clusters k"}
    base = dict(zip("ndk", report.profile.scaling_base, strict=True))
    held = [
        ", ".join(f"{symbol} = {size:,}" for symbol, size in base.items() if symbol != free) for free in base
    ]
    rows, fit, request = (
        checks.growth(report, "n_rows", "kmeans", column)
        for column in ("value", "fit_seconds", "median_seconds")
    )
    figure = Figure(
        "scaling",
        f"On synthetic data, {times(rows.value)} the rows take {times(fit.value)} the time to fit and "
        f"{times(request.value)} the time to delete by replay",
        [*held, "", "", ""],
        columns=3,
        height=2.6,
        note=f"Generated Gaussian data, ten iterations. Medians are over the timed requests. {_RANGE}",
    )
    costs = {"fit_seconds": "One fit (ms)", "median_seconds": "Median request (ms)"}
    panels = [(column, axis) for column in costs for axis in dimensions]
    for axes, (column, axis) in zip(figure.axes, panels, strict=True):
        for method, runs in report.runs("scaling", axis=axis).groupby("method", sort=False):
            _curve(
                axes,
                runs.assign(ms=1000 * runs[column], projected=False),
                "value",
                "ms",
                method,
                deletion_name(method),
            )
        log_scale(axes.xaxis, most_ticks=3 if axis == "n_rows" else 5)
        log_scale(axes.yaxis)
        axes.set(xlabel=dimensions[axis], ylabel=costs[column] if axis == "n_rows" else "")
    figure.legend()
    return report.keep(figure)


def quality_after(report: Report) -> Figure:
    stages = (checks.drift(report, method, "loss") for method in PAPER_METHODS)
    rises = pd.DataFrame([after.mean() / before.mean() for after, before in stages]).max()
    figure = Figure(
        "quality_after",
        f"After {report.requests}, the worst change in a method's mean loss is {_extreme(report, rises)}",
        _panels(report),
        note=f"Loss on the remaining rows, at ten iterations. {_RANGE}",
    )
    for axes, dataset in zip(figure.axes, report.names, strict=True):
        runs = report.runs("quality_after", dataset=dataset)
        counts = np.unique(runs["n_deletions"])
        for shift, method in enumerate(PAPER_METHODS, start=-1):
            own = runs[runs["method"] == method]
            places = np.searchsorted(counts, own["n_deletions"]) + 0.07 * shift
            _curve(axes, own.assign(place=places), "place", "loss", method, name(method))
        axes.set_xticks(range(len(counts)), [figures(number, 1) for number in counts])
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.set(xlabel="Requests so far", ylabel="Loss")
    figure.legend()
    return report.keep(figure)
