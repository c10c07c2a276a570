"""No notebook calls `toys`, so nothing else would notice if one of its pictures broke."""

import numpy as np
from sklearn.datasets import make_blobs

from kmlib import BisectingKMeans, DCKMeans, GaussianMixture, KMeans
from kmlib.report import Report, toys


def test_each_toy_draws_the_centres_that_it_is_given():
    report, (X, _) = Report(study=None), make_blobs(90, centers=3, random_state=0)
    plain, bisecting, divided, mixture = (
        method(3, random_state=0).fit(X) for method in (KMeans, BisectingKMeans, DCKMeans, GaussianMixture)
    )
    centres, erased = plain.cluster_centers_, np.arange(5)
    drawn = [
        (toys.lloyd(report, X, [X[:3], centres]), plain),
        (toys.bisecting(report, X, [bisecting]), bisecting),
        (toys.weighted(report, X, np.ones(90), plain, plain), plain),
        (toys.mixture(report, X, plain, mixture), mixture),
        (toys.quantized(report, X, np.array([centres, centres]), centres, 0.25), plain),
        (toys.divided(report, X, divided.leaves_, 0, divided.leaf_centers_, divided), divided),
        (toys.replay(report, X, erased, centres, np.linspace(0, 1, 90), 0.1), plain),
        (toys.shortcuts(report, X, erased, X[:3], {"Exact": centres}), plain),
    ]
    for figure, model in drawn:
        marks = [marks.get_offsets() for axes in figure.axes for marks in axes.collections]
        assert any(np.array_equal(points, model.cluster_centers_) for points in marks), figure.name
