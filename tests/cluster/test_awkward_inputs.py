"""Kinds of input that trouble clustering tools."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from cluster_support import (
    Ledger,
    assert_same_bits,
    assert_same_model,
    blobs,
    both_dtypes,
    every_estimator,
    every_k_means,
    quietly,
)
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from kmlib import BisectingKMeans, DCKMeans, GaussianMixture, KMeans, QKMeans


def assert_finite(model, X, k):
    assert model.cluster_centers_.shape == (k, X.shape[1])
    assert np.isfinite(model.cluster_centers_).all()
    assert np.isfinite(model.score(X))
    np.testing.assert_array_equal(model.predict(X), model.labels_)


@every_estimator
def test_fewer_distinct_rows_than_clusters(estimator):
    X = blobs(6)[np.arange(20) % 6]
    with pytest.warns(UserWarning, match=r"\b6\b.*\b8\b|\b8\b.*\b6\b"):
        model = estimator(8, random_state=0).fit(X)
    assert_finite(model, X, 8)


@every_estimator
@both_dtypes
@pytest.mark.parametrize(
    ("X", "k"),
    [
        pytest.param(np.full((30, 3), 0.7), 3, id="all rows equal"),
        pytest.param(np.zeros((30, 3)), 3, id="all zero"),
        pytest.param(np.c_[blobs(30), np.ones(30), np.zeros(30)], 3, id="constant columns"),
        pytest.param(blobs(30, d=1), 3, id="one column"),
        pytest.param(blobs(30), 1, id="k = 1"),
        pytest.param(blobs(12), 12, id="k = n"),
        pytest.param(blobs(1), 1, id="one row"),
        pytest.param(blobs(30) * 1e-42, 3, id="denormal in float32"),
        pytest.param(blobs(30) * 1e30, 3, id="squares overflow float32"),
    ],
)
def test_degenerate_data_gives_a_finite_model(estimator, dtype, X, k):
    with quietly():
        assert_finite(estimator(k, random_state=0).fit(X.astype(dtype)), X.astype(dtype), k)


@every_estimator
def test_squares_that_overflow_float64_are_refused(estimator):
    with quietly(), pytest.raises(ValueError, match="beyond"):
        estimator(3, random_state=0).fit(blobs() * 1e200)


@pytest.mark.parametrize(
    ("model", "weights"),
    [
        (KMeans(2, init=[[5], [99]]), None),
        (KMeans(2, init=[[0], [11]]), [1, 1, 0, 0]),
        (GaussianMixture(2, means_init=[[5], [99]]), None),
    ],
    ids=["far start", "no weight", "mixture"],
)
def test_an_empty_cluster_draws_a_warning(model, weights):
    with pytest.warns(ConvergenceWarning, match="Only 1 of the 2 clusters") as caught:
        model.fit([[0], [1], [10], [11]], sample_weight=weights)
    assert [each.filename for each in caught] == [__file__]


@pytest.mark.filterwarnings("error")
def test_a_cluster_of_one_row_is_not_empty_and_requests_never_warn():
    X = np.append(np.zeros(4001), 50)[:, None]
    model = KMeans(2, init=[[0], [49]]).fit(X, ids=range(4002))
    model.delete(4001)
    assert (set(model.labels_), model.verify()) == ({0}, True)


def test_more_clusters_than_a_byte_can_number():
    ledger = Ledger(KMeans(300, max_iter=5, random_state=0), blobs(1500))
    assert len(set(ledger.model.labels_)) == 300
    for row_id in range(10):
        ledger.delete(row_id)
    ledger.check()


def test_leaves_with_few_or_no_rows_pass_on_what_they_have():
    X = blobs(12)
    model = DCKMeans(4, n_leaves=64, random_state=0).fit(X)
    assert np.bincount(model.leaves_).max() < 4
    assert sorted(model.leaf_centers_.tolist()) == sorted(X.tolist())
    assert_finite(model, X, 4)


@pytest.mark.parametrize("estimator", [KMeans, BisectingKMeans])
@pytest.mark.parametrize(("k", "expected"), [(2, [2, 7]), (3, [2, 7, 300])])
@pytest.mark.parametrize("seed", range(5))
def test_weights_eighteen_orders_apart(estimator, k, expected, seed):
    X, weights = np.c_[[2.0, 2, 7, 7, 300, 300]], [1e9] * 4 + [1e-9] * 2
    model = estimator(k, random_state=seed).fit(X, sample_weight=weights)
    np.testing.assert_allclose(np.sort(model.cluster_centers_.ravel()), expected, rtol=1e-15)


@pytest.mark.parametrize(
    "model",
    [KMeans(4), QKMeans(4, epsilon=2**-6), DCKMeans(4, n_leaves=4), BisectingKMeans(4), GaussianMixture(4)],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.parametrize("seed", range(3))
def test_rows_of_zero_weight_are_never_seeds_and_move_no_centre(model, seed):
    X = np.r_[blobs(100), blobs(100, seed=1) + 0.5]
    model = clone(model).set_params(random_state=seed)
    with quietly():
        weighted = clone(model).fit(X, sample_weight=np.repeat([1.0, 0.0], 100))
    assert max(getattr(weighted, "seed_ids_", [0])) < 100
    np.testing.assert_allclose(weighted.cluster_centers_, model.fit(X[:100]).cluster_centers_, rtol=1e-12)


@both_dtypes
def test_integer_weights_equal_repeated_rows(dtype):
    X, counts = blobs(dtype=dtype), np.random.default_rng(0).integers(0, 5, 200)
    weighted = KMeans(4, init=X[:4]).fit(X, sample_weight=counts)
    repeated = KMeans(4, init=X[:4]).fit(np.repeat(X, counts, axis=0))
    assert_same_bits(weighted.cluster_centers_, repeated.cluster_centers_)
    assert weighted.inertia_ == pytest.approx(repeated.inertia_, rel=1e-12)


@every_estimator
def test_a_large_offset_in_float32_keeps_the_partition(estimator):
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=600)
    X = (truth[:, None] * [1, 0] + rng.normal(0, 0.02, (600, 2))).astype(np.float32)
    with quietly():
        near, far = (estimator(3, random_state=0).fit(rows) for rows in (X, X + np.float32(20_000)))
    assert adjusted_rand_score(near.labels_, truth) == adjusted_rand_score(far.labels_, truth) == 1


@both_dtypes
def test_an_outlier_costs_the_other_centres_no_precision(dtype):
    X = np.r_[blobs(), [[1e12, 1e12, 1e12]]].astype(dtype)
    model = KMeans(4, random_state=0).fit(X)
    for label, center in enumerate(model.cluster_centers_):
        members = X[model.labels_ == label]
        exact = [float(sum(map(Fraction, column.tolist())) / len(members)) for column in members.T]
        np.testing.assert_array_max_ulp(center, np.array(exact, dtype), maxulp=1)


@every_estimator
@both_dtypes
def test_a_deleted_outlier_leaves_no_trace(estimator, dtype):
    with quietly():
        ledger = Ledger(estimator(4, random_state=0), np.r_[blobs(), [[1e12, 1e12, 1e12]]].astype(dtype))
        ledger.delete(200)
    ledger.check()


@both_dtypes
def test_an_outlier_that_is_no_seed_leaves_no_trace(dtype):
    X = np.r_[blobs(), [[1e12, 1e-12, -1e12]]].astype(dtype)
    ledger = Ledger(KMeans(4, init=X[:4], random_state=0), X)
    ledger.delete(200)
    ledger.check()


def spoiled(value):
    X = blobs(20)
    X[7, 1] = value
    return X


@every_estimator
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"X": spoiled(np.nan)}, "NaN"),
        ({"X": spoiled(np.nan).astype(np.float32)}, "NaN"),
        ({"X": spoiled(-np.inf)}, "inf"),
        ({"X": [["a", "b"]] * 20}, "string|text"),
        ({"X": np.array([["a", "b"]] * 20)}, "string|text"),
        ({"X": np.empty((0, 3))}, "0 sample|no rows"),
        ({"X": blobs(2)}, "n_samples=2|2 rows"),
        ({"ids": range(19)}, "ids"),
        ({"ids": [1, *"abcdefghijklmnopqrs"]}, "ids"),
        ({"ids": [None, *"abcdefghijklmnopqrs"]}, "ids"),
        ({"ids": np.arange(20) / 2}, "ids"),
        ({"sample_weight": np.ones(19)}, "sample_weight"),
        ({"sample_weight": np.r_[-1, np.ones(19)]}, "(?i)negative"),
        ({"sample_weight": np.r_[np.nan, np.ones(19)]}, "NaN|finite"),
        ({"sample_weight": np.zeros(20)}, "zero"),
    ],
    ids=lambda value: value if isinstance(value, str) else next(iter(value)),
)
def test_bad_input_is_refused_with_its_cause(estimator, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        estimator(3).fit(**{"X": blobs(20)} | arguments)


@every_estimator
def test_a_refused_fit_keeps_the_earlier_model(estimator):
    ledger = Ledger(estimator(3, random_state=0), blobs(d=5))
    with pytest.raises(ValueError, match="NaN"):
        ledger.model.fit(spoiled(np.nan))
    ledger.delete(0)
    ledger.check()
    np.testing.assert_array_equal(ledger.model.predict(ledger.X[1:]), ledger.model.labels_)


@pytest.mark.parametrize(
    ("estimator", "name", "value"),
    [
        (KMeans, "n_clusters", 0),
        (KMeans, "n_clusters", 2.5),
        (KMeans, "max_iter", -1),
        (KMeans, "tol", -1),
        (KMeans, "init", "random"),
        (KMeans, "init", np.zeros((2, 3))),
        (KMeans, "init", np.full((8, 3), np.nan)),
        (QKMeans, "epsilon", 0),
        (QKMeans, "epsilon", np.inf),
        (QKMeans, "gamma", -0.1),
        (DCKMeans, "n_leaves", 0),
        (BisectingKMeans, "n_trials", 0),
        (GaussianMixture, "covariance_type", "tied"),
        (GaussianMixture, "reg_covar", -1),
        (GaussianMixture, "weights_init", [0.5]),
        (GaussianMixture, "means_init", np.zeros((1, 2))),
        (GaussianMixture, "precisions_init", -np.eye(3)[None]),
        (GaussianMixture, "precisions_init", np.tril(np.ones((1, 3, 3)))),
    ],
)
def test_a_bad_parameter_is_named(estimator, name, value):
    with pytest.raises(ValueError, match=name):
        estimator(**{name: value}).fit(blobs())


def read_only(X, _):
    X.flags.writeable = False
    return X


def memory_mapped(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


@every_estimator
@pytest.mark.parametrize(
    "convert",
    [
        pytest.param(lambda X, _: X, id="plain"),
        pytest.param(lambda X, _: X.astype(np.int64), id="integer"),
        pytest.param(lambda X, _: X.astype(bool), id="boolean"),
        pytest.param(lambda X, _: X.astype(">f8"), id="big-endian"),
        pytest.param(lambda X, _: np.asfortranarray(X), id="fortran"),
        pytest.param(lambda X, _: np.repeat(X, 2, axis=1)[:, ::2], id="strided"),
        pytest.param(lambda X, _: pd.DataFrame(X, columns=list("abcdefgh")), id="frame"),
        pytest.param(lambda X, _: X.tolist(), id="lists"),
        read_only,
        memory_mapped,
    ],
)
def test_any_container_is_accepted_and_never_modified(estimator, convert, tmp_path):
    X = np.random.default_rng(0).integers(2, size=(60, 8)).astype(float)
    given = convert(X.copy(), tmp_path)
    model, plain = (estimator(3, random_state=0).fit(rows, ids=range(60)) for rows in (given, X))
    np.testing.assert_array_equal(model.predict(given), plain.labels_)
    for fitted in (model, plain):
        fitted.delete([0, 1])
    assert_same_model(model, plain)
    np.testing.assert_array_equal(given, X)


@every_estimator
def test_the_caller_may_change_its_arrays_after_the_fit(estimator):
    X, ids, weights = blobs(), np.arange(200), np.linspace(1, 2, 200)
    ledger = Ledger(estimator(3, random_state=0), X.copy(), ids.copy(), weights.copy())
    ledger.model = estimator(3, random_state=0).fit(X, ids=ids, sample_weight=weights)
    X[:], ids[:], weights[:] = 0, 0, 0
    ledger.delete(list(range(50)))
    ledger.check()


@every_estimator
def test_attributes_read_earlier_do_not_change_with_a_deletion(estimator):
    model = estimator(3, random_state=0).fit(blobs(), ids=range(200))
    model.delete(0)
    held = [model.cluster_centers_, model.labels_, model.ids_]
    copies = [array.copy() for array in held]
    for row_id in range(1, 20):
        model.delete(row_id)
    for array, copy in zip(held, copies, strict=True):
        assert_same_bits(array, copy)


@every_k_means
@both_dtypes
def test_centres_keep_the_data_type(estimator, dtype):
    assert estimator(3, random_state=0).fit(blobs(dtype=dtype)).cluster_centers_.dtype == dtype
