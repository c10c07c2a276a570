from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import silhouette_score
from study_support import blobs, workload

from kmlib.study._metrics import Silhouette, loss, nmi


def test_loss_by_hand():
    assert loss(np.array([[0.0], [1.0], [4.0], [7.0]]), np.array([[1.0], [5.0]])) == (1 + 0 + 1 + 4) / 4


@pytest.mark.parametrize("offset", [0, 1e9])
def test_loss_equals_the_direct_formula_far_from_the_origin_too(offset):
    X = blobs(1300)[0].astype(np.float64) + offset
    expected = cdist(X, X[:5], "sqeuclidean").min(axis=1).mean()
    assert loss(X, X[:5]) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("sample_size", [700, 10_000])
@pytest.mark.parametrize("share_kept", [1.0, 0.7])
def test_one_matrix_scores_many_labelings_as_scikit_learn_does(sample_size, share_kept):
    X, y = blobs(1300)
    rng = np.random.default_rng(0)
    kept = rng.random(len(X)) < share_kept
    silhouette = Silhouette(X, sample_size)
    assert len(set(silhouette.sample)) == min(sample_size, len(X))
    rows = silhouette.sample[kept[silhouette.sample]]
    with_singleton = np.where(np.arange(len(X)) == rows[0], 9, y)
    for labels in (y, rng.integers(7, size=len(X)), with_singleton):
        expected = silhouette_score(X[rows].astype(np.float64), labels[rows])
        assert silhouette.score(labels[kept], kept) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("unit, offset", [(1, 0), (1e60, 0), (1, 1e9)])
def test_silhouette_of_repeated_rows_in_any_unit(unit, offset):
    X = np.repeat(blobs(6)[0].astype(np.float64), 20, axis=0)
    labels = np.repeat([0, 0, 1, 2, 2, 3], 20)
    expected = silhouette_score(cdist(X, X), labels, metric="precomputed")
    score = Silhouette(X * unit + offset, 1000).score(labels, np.ones(120, bool))
    assert score == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("labels", [np.zeros(9, int), np.arange(9)])
def test_silhouette_is_undefined_for_one_cluster_and_for_singletons(labels):
    assert np.isnan(Silhouette(blobs(9)[0], 100).score(labels, np.ones(9, bool)))


def test_nmi_ignores_the_numbering_and_needs_labels():
    data = workload()
    assert nmi(data, (data.y + 1) % 3) == pytest.approx(1)
    assert np.isnan(nmi(replace(data, y=None), data.y))
