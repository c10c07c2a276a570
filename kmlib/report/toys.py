"""Ready-made pictures of fitted models in the plane. The notebooks draw their own, with `demo`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from . import demo
from ._analysis._methods import BLUE, GREEN, RED
from ._analysis._report import Report
from ._render._figure import Figure
from ._render._text import count


def _figure(name: str, title: str, panels: Sequence[str], note: str = "", same_plane: bool = True) -> Figure:
    height = 2.8 if len(panels) < 3 else 1.9
    figure = Figure(f"toy_{name}", title, panels, columns=3, height=height, note=f"Synthetic data. {note}")
    for axes in figure.axes:
        axes.set(xlabel="x₁", aspect="equal")
        if same_plane and axes is not figure.axes[0]:
            axes.sharex(figure.axes[0])
            axes.sharey(figure.axes[0])
        axes.grid(visible=False)
        axes.locator_params(nbins=4)
    figure.axes[0].set_ylabel("x₂")
    return figure


def _scatter(axes: Axes, points: np.ndarray, **style: Any) -> None:
    axes.scatter(points[:, 0], points[:, 1], **style)


def _rings(axes: Axes, points: np.ndarray, label: str, colour: str = "black") -> None:
    _scatter(axes, points, s=70, facecolors="none", edgecolors=colour, linewidths=1.3, label=label, zorder=5)


def _nearest(X: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.linalg.norm(X[:, None] - centres, axis=2).argmin(axis=1)


def lloyd(report: Report, X: np.ndarray, steps: Sequence[np.ndarray]) -> Figure:
    """`steps` holds the centres from the seeds onward."""
    panels = ["The k-means++ seeds", f"After {count(len(steps) - 1, 'iteration')}"]
    figure = _figure("lloyd", "Lloyd's algorithm moves each centre to the mean of its nearest rows", panels)
    for axes, centres in zip(figure.axes, (steps[0], steps[-1]), strict=True):
        demo.clusters(axes, X, _nearest(X, centres))
        _rings(axes, steps[0], "Seed")
    for path in np.stack(steps, axis=1):
        figure.axes[1].plot(*path.T, ".-", color="black", linewidth=1, markersize=4, label="Path of a centre")
    demo.mark(figure.axes[1], steps[-1], "Centre", "cross")
    figure.legend()
    return report.keep(figure)


def bisecting(report: Report, X: np.ndarray, models: Sequence[Any]) -> Figure:
    panels = [count(len(model.cluster_centers_), "cluster") for model in models]
    figure = _figure(
        "bisecting", "Bisecting k-means splits the cluster with the largest loss, and repeats", panels
    )
    for axes, model in zip(figure.axes, models, strict=True):
        demo.clusters(axes, X, model.labels_)
        demo.mark(axes, model.cluster_centers_, "Centre", "cross")
    figure.legend()
    return report.keep(figure)


def weighted(report: Report, X: np.ndarray, weights: np.ndarray, plain: Any, model: Any) -> Figure:
    title = "Weights pull each centre towards its heavy rows"
    figure = _figure(
        "weighted", title, ["Equal weights", "Heavier towards the top"], "A row's area is its weight."
    )
    for axes, fitted, size in zip(
        figure.axes, (plain, model), (7, 9 * weights / weights.mean()), strict=True
    ):
        demo.clusters(axes, X, fitted.labels_, size=size)
        demo.mark(axes, fitted.cluster_centers_, "Centre", "cross")
    _rings(figure.axes[1], plain.cluster_centers_, "Centre with equal weights")
    figure.legend()
    return report.keep(figure)


def mixture(report: Report, X: np.ndarray, plain: Any, model: Any) -> Figure:
    title = "A mixture learns each cluster's shape, where k-means assumes round ones"
    figure = _figure(
        "mixture", title, ["k-means", "Gaussian mixture"], "Ellipses lie two standard deviations out."
    )
    for axes, fitted in zip(figure.axes, (plain, model), strict=True):
        demo.clusters(axes, X, fitted.predict(X))
        demo.mark(axes, fitted.cluster_centers_, "Centre", "cross")
    for mean, covariance in zip(model.means_, model.covariances_, strict=True):
        demo.ellipse(figure.axes[1], mean, covariance)
    figure.legend()
    return report.keep(figure)


def quantized(
    report: Report, X: np.ndarray, means: np.ndarray, centres: np.ndarray, epsilon: float
) -> Figure:
    """`means` holds the clusters' means before and after each deletion; `centres` are the snapped ones."""
    title = "Deletions move a mean, but Q's centre stays while the mean stays in its cell"
    figure = _figure(
        "quantized", title, ["One step on the lattice", "The marked cell, enlarged"], same_plane=False
    )
    whole, cell = figure.axes
    demo.clusters(whole, X, _nearest(X, centres))
    whole.set(xlim=(0, 1), ylim=(0, 1))
    for dimension, draw in enumerate((whole.axvline, whole.axhline)):
        first = (centres[0, dimension] + epsilon / 2) % epsilon
        for border in np.arange(first, 1, epsilon):
            draw(border, color="0.8", linewidth=0.6, zorder=0)
    for axes, shown in ((whole, centres), (cell, centres[:1])):
        axes.add_patch(Rectangle(centres[0] - epsilon / 2, epsilon, epsilon, fill=False, color="black"))
        demo.mark(axes, shown, "Centre, snapped to the lattice", "cross")
    cell.plot(
        *means[:, 0].T,
        ".-",
        color=BLUE,
        markersize=3,
        linewidth=0.7,
        label=f"The mean, over {count(len(means) - 1, 'deletion')}",
    )
    figure.legend()
    return report.keep(figure)


def divided(
    report: Report, X: np.ndarray, leaves: np.ndarray, row: int, before: np.ndarray, model: Any
) -> Figure:
    """`before` holds the leaves' centres before `model` deleted the row at position `row`."""
    title = "DC-k-means refits only the deleted row's leaf, and the root"
    figure = _figure(
        "divided", title, [f"One leaf of {model.n_leaves_}", "The root clusters the leaves' centres"]
    )
    leaf, root = figure.axes
    for axes in figure.axes:
        demo.clusters(axes, X)
    _scatter(leaf, X[leaves == leaves[row]], s=12, color=GREEN, label="Row in that leaf")
    _rings(leaf, X[[row]], "Deleted row", RED)
    moved = (before != model.leaf_centers_).any(axis=1)
    _scatter(root, model.leaf_centers_[~moved], s=22, color=BLUE, marker="^", label="Leaf centre, untouched")
    _scatter(
        root, model.leaf_centers_[moved], s=50, color=RED, marker="^", label="Leaf centre, moved", zorder=5
    )
    demo.mark(root, model.cluster_centers_, "Root centre", "cross")
    figure.legend()
    return report.keep(figure)


def replay(
    report: Report, X: np.ndarray, erased: np.ndarray, centres: np.ndarray, margins: np.ndarray, reach: float
) -> Figure:
    """`reach` is the most that deleting the rows `erased` can have taken from any row's margin."""
    at_risk = margins <= reach
    deletions = count(len(erased), "deletion")
    title = f"After {deletions}, only {at_risk.sum():,} of {len(X):,} rows can have changed sides"
    figure = _figure(
        "replay",
        title,
        ["Rows at risk lie along the borders", "Most margins are far too wide"],
        same_plane=False,
    )
    plane, histogram = figure.axes
    demo.clusters(plane, X, size=3)
    _scatter(plane, X[at_risk], s=16, color=RED, linewidths=0, label="Row to recheck", zorder=3)
    _scatter(plane, X[erased], s=9, color=BLUE, marker="+", linewidths=0.7, label="Deleted row")
    demo.mark(plane, centres, "Centre", "cross")
    bins = np.arange(0, margins.max() + reach, max(reach, margins.max() / 200))
    histogram.hist([margins[at_risk], margins[~at_risk]], list(bins), stacked=True, color=[RED, "0.75"])
    histogram.set(aspect="auto", xlabel="Margin: second-nearest minus nearest distance", ylabel="Rows")
    figure.legend()
    return report.keep(figure)


def shortcuts(
    report: Report, X: np.ndarray, erased: np.ndarray, fresh: np.ndarray, centres: Mapping[str, np.ndarray]
) -> Figure:
    """`centres` holds each way's result, and `fresh` that of a fit which never saw the rows `erased`."""
    title = "A deletion is exact only if every centre lands on that of the fresh fit"
    figure = _figure("shortcuts", title, list(centres))
    for axes, found in zip(figure.axes, centres.values(), strict=True):
        demo.clusters(axes, np.delete(X, erased, axis=0))
        _scatter(axes, X[erased], s=7, color=RED, linewidths=0, label="Deleted row")
        demo.mark(axes, found, "Centre after the deletion", "cross")
        _scatter(
            axes,
            fresh,
            s=190,
            facecolors="none",
            edgecolors=BLUE,
            linewidths=1.3,
            label="Centre of the fresh fit",
        )
    figure.legend()
    return report.keep(figure)
