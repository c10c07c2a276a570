"""Cases worked by hand, then the fast algorithms against slow ones and against scikit-learn."""

import math

import naive_kmeans as naive
import numpy as np
import pytest
import sklearn.cluster
from cluster_support import assert_same_bits, blobs, both_dtypes, every_k_means, grid, quietly

from kmlib import BisectingKMeans, DCKMeans, KMeans, QKMeans
from kmlib.cluster._divide import auto_leaves
from kmlib.cluster._quantized import auto_epsilon

N = 120
RANDOM = np.random.default_rng(0)
PROBLEMS = {
    "plain": (blobs(N), list(range(N)), None),
    "ties, repeated ids": (grid(N), [i % 30 - 5 for i in range(N)], None),
    "weights, string ids": (blobs(N, 9), [f"é{i % 70}" for i in range(N)], RANDOM.random(N).round(1)),
    "wide range": (
        blobs(N, 2) * 10.0 ** RANDOM.integers(-9, 9, (N, 1)),
        list(range(N)),
        9.0 ** RANDOM.normal(size=N),
    ),
}


@pytest.fixture(params=[(name, dtype) for name in PROBLEMS for dtype in ("float32", "float64")], ids=" ".join)
def problem(request):
    """A function that fits an estimator, and the same input as the slow versions take it."""
    X, ids, sample_weight = PROBLEMS[request.param[0]]
    X, weights = X.astype(request.param[1]), np.ones(N) if sample_weight is None else sample_weight
    with quietly():
        yield (
            lambda model: model.fit(X, ids=ids, sample_weight=sample_weight),
            (X, weights, naive.row_keys(X, ids, weights)),
        )


def test_lloyd_worked_by_hand():
    # Centres 0, 2 -> 0, 8 -> 1, 11, and a third iteration finds that no label changes.
    model = KMeans(2, init=[[0], [2]]).fit([[0], [2], [10], [12]])
    assert model.cluster_centers_.tolist() == [[1], [11]]
    assert (model.labels_.tolist(), model.inertia_, model.n_iter_, model.converged_) == (
        [0, 0, 1, 1],
        4,
        3,
        True,
    )
    assert model.transform([[4]]).tolist() == [[3, 7]]
    assert model.score([[4], [9]], sample_weight=[2, 1]) == -22


def test_a_tie_goes_to_the_lowest_index_and_an_empty_cluster_keeps_its_centre():
    model = KMeans(3, init=[[2], [0], [99]], max_iter=1).fit([[0], [1], [2]])
    assert model.cluster_centers_.tolist() == [[1.5], [0], [99]]
    assert (model.predict([[0.75]]).tolist(), model.converged_) == ([0], False)


@pytest.mark.parametrize(("tol", "n_iter"), [(36, 1), (35.9, 2), (10, 2), (9.9, 3)])
def test_tol_bounds_the_total_squared_movement(tol, n_iter):
    assert KMeans(2, init=[[0], [2]], tol=tol).fit([[0], [2], [10], [12]]).n_iter_ == n_iter


@pytest.mark.parametrize(("max_iter", "tol"), [(2, 0), (300, 0), (300, 1e-3)])
def test_k_means_equals_the_slow_version(problem, max_iter, tol):
    fit, (X, weights, keys) = problem
    model = fit(KMeans(5, max_iter=max_iter, tol=tol, random_state=3))
    centers, _, n_iter = naive.k_means(X, weights, keys, 5, 3, max_iter, tol=tol)
    assert model.seed_ids_.tolist() == model.ids_[naive.seeds(X, weights, keys, 5, 3)].tolist()
    assert_same_bits(model.cluster_centers_, centers)
    assert (model.n_iter_, model.labels_.tolist()) == (n_iter, naive.nearest(X, centers).tolist())
    assert model.inertia_ == pytest.approx(float(naive.loss(X, weights, centers)), rel=1e-14)


@pytest.mark.parametrize(("epsilon", "gamma", "max_iter"), [(2**-4, 0.2, 300), (0.003, 0.9, 3)])
def test_q_k_means_equals_the_slow_version(problem, epsilon, gamma, max_iter):
    fit, rows = problem
    model = fit(QKMeans(5, epsilon=epsilon, gamma=gamma, max_iter=max_iter, random_state=3))
    centers, steps = naive.q_k_means(*rows, 5, 3, max_iter, epsilon, gamma)
    assert_same_bits(model.cluster_centers_, centers)
    assert model.n_iter_ == len(steps) - 1


def test_q_k_means_snaps_more_columns_than_one_block_of_phases():
    X, weights = np.random.default_rng(0).random((8, 1030)), np.ones(8)
    model = QKMeans(2, epsilon=0.01, gamma=1.0, max_iter=1, random_state=0).fit(X)
    centers, _ = naive.q_k_means(X, weights, naive.row_keys(X, range(8), weights), 2, 0, 1, 0.01, 1.0)
    assert_same_bits(model.cluster_centers_, centers)
    assert not np.isin(centers, X).any()  # the step was accepted


def test_q_k_means_is_unchanged_exactly_when_the_paper_would_not_retrain():
    X, weights = blobs(N, 2), np.ones(N)
    keys = naive.row_keys(X, range(N), weights)
    model = QKMeans(3, epsilon=2**-4, max_iter=10, random_state=0).fit(X, ids=range(len(X)))
    steps = [naive.q_k_means(X[n:], weights[n:], keys[n:], 3, 0, 10, 2**-4, 0.2)[1] for n in range(31)]
    stable = [np.array_equal(steps[n], steps[n + 1]) for n in range(30)]
    assert [model.delete(n).outcome == "unchanged" for n in range(30)] == stable
    assert 0 < sum(stable) < 30


@pytest.mark.parametrize(("n_leaves", "weight_leaves"), [(4, False), (4, True), (32, True)])
def test_dc_k_means_equals_the_slow_version(problem, n_leaves, weight_leaves):
    fit, rows = problem
    model = fit(DCKMeans(4, n_leaves=n_leaves, weight_leaves=weight_leaves, max_iter=3, random_state=3))
    centers, leaf_centers = naive.dc_k_means(*rows, 4, 3, 3, n_leaves, weight_leaves)
    assert_same_bits(model.leaf_centers_, leaf_centers)
    assert_same_bits(model.cluster_centers_, centers)


def test_bisecting_equals_the_slow_version(problem):
    fit, rows = problem
    model = fit(BisectingKMeans(4, n_trials=3, max_iter=3, random_state=3))
    centers, labels = naive.bisecting_k_means(*rows, 4, 3, 3, 3)
    assert_same_bits(model.cluster_centers_, centers)
    assert model.labels_.tolist() == model.predict(rows[0]).tolist() == labels.tolist()


@both_dtypes
@pytest.mark.parametrize("d", [1, 7, 8, 9, 33, 300])
@pytest.mark.parametrize("k", [2, 7, 17, 40])
def test_rows_within_rounding_of_a_boundary_get_the_fixed_order_label(dtype, d, k):
    rng = np.random.default_rng(d * k)
    centers = rng.random((k, d)).astype(dtype)
    midpoints = centers[rng.integers(k, size=(2, 300))].mean(axis=0)
    X = midpoints * (1 + np.finfo(dtype).eps * rng.integers(-2, 3, midpoints.shape).astype(dtype))
    model = KMeans(k, init=centers).fit(centers)
    np.testing.assert_array_equal(model.predict(X), naive.nearest(X, centers))


@both_dtypes
def test_skipping_rows_by_their_bounds_changes_no_step(dtype):
    X = np.random.default_rng(0).random((4000, 3)).astype(dtype)
    model, centers = KMeans(9, init=X[:9]).fit(X), X[:9]
    for _ in range(model.n_iter_):
        centers = KMeans(9, init=centers, max_iter=1).fit(X).cluster_centers_  # one step has no bounds
    assert model.n_iter_ > 20 and model.n_rechecked_ < len(X) * model.n_iter_ / 2
    assert_same_bits(model.cluster_centers_, centers)


@pytest.mark.parametrize("weights", [None, np.linspace(0.1, 3, 3000)], ids=["plain", "weighted"])
@pytest.mark.parametrize("max_iter", [3, 300])
def test_agrees_with_scikit_learn(weights, max_iter):
    X = blobs(3000, 6, spread=0.2)
    options = {"init": X[:7], "max_iter": max_iter, "tol": 0}
    ours = KMeans(7, **options).fit(X, sample_weight=weights)
    theirs = sklearn.cluster.KMeans(7, n_init=1, **options).fit(X, sample_weight=weights)
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, rtol=1e-12)
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X), rtol=1e-9)
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    assert (ours.n_iter_, ours.inertia_) == (theirs.n_iter_, pytest.approx(theirs.inertia_, rel=1e-12))


@every_k_means
def test_inertia_is_the_loss_of_the_labels(estimator):
    X, weights = blobs(), np.linspace(0, 2, 200)
    model = estimator(4, random_state=0).fit(X, sample_weight=weights)
    expected = weights @ ((X - model.cluster_centers_[model.labels_]) ** 2).sum(axis=1)
    assert model.inertia_ == -model.score(X, sample_weight=weights) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("n", "d", "k", "epsilon", "n_leaves"),
    [
        (12_009, 10, 4, 2**-5, 16),
        (15_120, 52, 7, 2**-4, 16),
        (60_000, 784, 10, 2**-2, 32),
        (74_975, 15, 5, 2**-5, 32),
        (1_018_298, 115, 11, 2**-5, 64),
        (100_000, 25, 5, 2**-5, 32),
    ],
)
def test_the_heuristics_at_the_papers_shapes(n, d, k, epsilon, n_leaves):
    assert (auto_epsilon(n, k, d), auto_leaves(n)) == (epsilon, n_leaves)


def test_the_heuristics_follow_the_papers_formulas():
    for n in (int(1.1**power) for power in range(200)):
        assert auto_leaves(n) == 2 ** round(0.3 * math.log2(n)) or n in (2**5, 2**15, 2**25)  # exact ties
        assert auto_epsilon(n, 7, 13) == 2.0 ** round(-math.log10(n / (7 * 13**1.5)) - 3)


def test_auto_epsilon_warns_far_from_the_unit_cube():
    with pytest.warns(UserWarning, match=r"\[0, 1\]"):
        QKMeans(3).fit(blobs() * 255)
