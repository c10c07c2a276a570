"""Ready-made pictures of fitted models in the plane. The notebooks draw their own, with `demo`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.metrics import pairwise_distances_argmin

from ._analysis._methods import RED
from ._analysis._report import Report
from ._render._figure import Figure
from ._render._text import count
from .demo import clusters, ellipse, lattice, mark, plane, show


def lloyd(report: Report, X: np.ndarray, steps: Sequence[np.ndarray]) -> Figure:
    """`steps` holds the centres from the seeds onward."""
    panels = ["The k-means++ seeds", f"After {count(len(steps) - 1, 'iteration')}"]
    figure = plane("toy_lloyd", "Lloyd's algorithm moves each centre to the mean of its nearest rows", panels)
    for axes, centres in zip(figure.axes, (steps[0], steps[-1]), strict=True):
        clusters(axes, X, pairwise_distances_argmin(X, centres), centres)
        mark(axes, steps[0], "Seed")
    for path in np.stack(steps, axis=1):
        figure.axes[1].plot(*path.T, ".-", color="black", linewidth=1, markersize=4, label="Path of a centre")
    return show(report, figure)


def bisecting(report: Report, X: np.ndarray, models: Sequence[Any]) -> Figure:
    title = "Bisecting k-means splits the cluster with the largest loss, and repeats"
    figure = plane("toy_bisecting", title, [count(len(one.cluster_centers_), "cluster") for one in models])
    for axes, model in zip(figure.axes, models, strict=True):
        clusters(axes, X, model.labels_, model.cluster_centers_)
    return show(report, figure)


def weighted(report: Report, X: np.ndarray, weights: np.ndarray, plain: Any, model: Any) -> Figure:
    title, panels = "Weights pull each centre towards its heavy rows", ["Equal weights", "With weights"]
    figure = plane("toy_weighted", title, panels, "A row's area is its weight.")
    clusters(figure.axes[0], X, plain.labels_, plain.cluster_centers_)
    clusters(figure.axes[1], X, model.labels_, model.cluster_centers_, 9 * weights / weights.mean())
    mark(figure.axes[1], plain.cluster_centers_, "Centre with equal weights")
    return show(report, figure)


def mixture(report: Report, X: np.ndarray, plain: Any, model: Any) -> Figure:
    title = "A mixture learns each cluster's shape, where k-means assumes round ones"
    figure = plane("toy_mixture", title, ["k-means", "Mixture"], "Ellipses lie two standard deviations out.")
    for axes, fitted in zip(figure.axes, (plain, model), strict=True):
        clusters(axes, X, fitted.predict(X), fitted.cluster_centers_)
    for mean, covariance in zip(model.means_, model.covariances_, strict=True):
        ellipse(figure.axes[1], mean, covariance)
    return show(report, figure)


def quantized(
    report: Report, X: np.ndarray, means: np.ndarray, centres: np.ndarray, epsilon: float
) -> Figure:
    """`means` holds the clusters' means before and after each deletion; `centres` are the snapped ones."""
    title = "Deletions move a mean, but Q's centre stays while the mean stays in its cell"
    figure = plane("toy_quantized", title, ["One iteration on the lattice", "The ringed centre, enlarged"])
    whole, cell = figure.axes
    clusters(whole, X, pairwise_distances_argmin(X, centres), centres)
    mark(whole, centres[:1], "The centre that we follow")
    mark(cell, centres[:1], "Centre", "cross")
    label = f"Its mean, over {count(len(means) - 1, 'deletion')}"
    cell.plot(*means[:, 0].T, ".-", markersize=3, linewidth=0.7, label=label)
    cell.update_datalim(centres[0] + epsilon * np.array([[-0.6], [0.6]]))
    for axes in figure.axes:
        lattice(axes, centres[0], epsilon)
    return show(report, figure)


def divided(
    report: Report, X: np.ndarray, leaves: np.ndarray, row: int, before: np.ndarray, model: Any
) -> Figure:
    """`before` holds the leaves' centres before `model` deleted the row at position `row`."""
    panels = [f"One leaf of {model.n_leaves_}", "The root clusters the leaves' centres"]
    figure = plane("toy_divided", "DC-k-means refits only the deleted row's leaf, and the root", panels)
    leaf, root = figure.axes
    for axes in figure.axes:
        clusters(axes, X)
    mark(leaf, X[leaves == leaves[row]], "Row in that leaf", "speck")
    mark(leaf, X[[row]], "Deleted row")
    moved = (before != model.leaf_centers_).any(axis=1)
    mark(root, model.leaf_centers_[~moved], "Leaf centre, untouched", "plus")
    mark(root, model.leaf_centers_[moved], "Leaf centre, moved", "dot")
    mark(root, model.cluster_centers_, "Root centre", "cross")
    return show(report, figure)


def replay(
    report: Report, X: np.ndarray, erased: np.ndarray, centres: np.ndarray, margins: np.ndarray, reach: float
) -> Figure:
    """`reach` is the most that deleting the rows `erased` can have taken from any row's margin."""
    at_risk = margins <= reach
    deletions = count(len(erased), "deletion")
    title = f"After {deletions}, only {at_risk.sum():,} of {len(X):,} rows can have changed sides"
    panels = ["Rows at risk lie along the borders", "Most margins are far too wide"]
    figure = plane("toy_replay", title, panels)
    rows, histogram = figure.axes
    clusters(rows, X, centres=centres, size=3)
    mark(rows, X[at_risk], "Row to recheck", "dot")
    mark(rows, X[erased], "Deleted row", "plus")
    bins = np.arange(0, margins.max() + reach, max(reach, margins.max() / 200))
    histogram.hist([margins[at_risk], margins[~at_risk]], list(bins), stacked=True, color=[RED, "0.75"])
    histogram.set(aspect="auto", xlabel="Margin: second-nearest minus nearest distance", ylabel="Rows")
    return show(report, figure)


def shortcuts(
    report: Report, X: np.ndarray, erased: np.ndarray, fresh: np.ndarray, centres: Mapping[str, np.ndarray]
) -> Figure:
    """`centres` holds each way's result, and `fresh` that of a fit which never saw the rows `erased`."""
    title = "A deletion is exact only if every centre lands on that of the fresh fit"
    figure = plane("toy_shortcuts", title, list(centres))
    for axes, found in zip(figure.axes, centres.values(), strict=True):
        clusters(axes, np.delete(X, erased, axis=0), centres=found)
        mark(axes, X[erased], "Deleted row", "speck")
        mark(axes, fresh, "Centre of the fresh fit")
    return show(report, figure)
