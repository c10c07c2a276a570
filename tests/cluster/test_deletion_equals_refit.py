"""The promise: after any deletions, a model equals a fresh fit on the remaining rows, bit for bit."""

import numpy as np
import pytest
from cluster_support import Ledger, blobs, both_dtypes, every_estimator, every_fast_method, quietly
from drawn_inputs import IDS, OPTIONS, ROWS, WEIGHTS
from hypothesis import given, settings
from hypothesis import strategies as st

from kmlib import DCKMeans, GaussianMixture, KMeans, QKMeans


def seeds_of(model):
    return np.unique(getattr(model, "seed_ids_", model.ids_))


@every_estimator
@settings(max_examples=100)
@given(data=st.data())
def test_any_requests_on_small_inputs(estimator, data):
    def one_of(kinds):
        return kinds[data.draw(st.sampled_from(list(kinds)))]

    rng = np.random.default_rng(data.draw(st.integers(0, 2**32)))
    n, d, k = data.draw(st.integers(60, 300)), data.draw(st.integers(1, 18)), data.draw(st.integers(1, 9))
    X = one_of(ROWS)(rng, n, d).astype(data.draw(st.sampled_from(["float32", "float64"])))
    options = data.draw(st.fixed_dictionaries(OPTIONS[estimator]))
    max_iter = data.draw(st.sampled_from([1, 3, 10] if estimator is GaussianMixture else [1, 3, 10, 300]))
    model = estimator(k, max_iter=max_iter, random_state=int(rng.integers(2**31)), **options)
    with quietly():
        ledger = Ledger(model, X, one_of(IDS)(rng, n), one_of(WEIGHTS)(rng, n))
        for request in data.draw(
            st.lists(st.sampled_from(["one", "one", "seed", "batch"]), min_size=1, max_size=6)
        ):
            present = seeds_of(model) if request == "seed" else np.unique(ledger.ids[ledger.kept])
            size = 1 + len(present) // 8 if request == "batch" else 1
            ledger.delete(rng.choice(present, size, replace=False))
            ledger.check_centers()
        ledger.check()


LONG_RUNS = {
    "replay": KMeans(6, max_iter=10),
    "replay to convergence": KMeans(5),
    "replay with tol": KMeans(5, tol=1e-5),
    "replay with many clusters": KMeans(21, max_iter=6),
    "quantized": QKMeans(5, max_iter=10),
    "quantized, fine": QKMeans(5, max_iter=10, epsilon=2**-9, gamma=0.9),
    "divided": DCKMeans(5, max_iter=10),
    "divided, weighted leaves": DCKMeans(4, n_leaves=3, weight_leaves=True),
}


@pytest.mark.parametrize("name", LONG_RUNS)
@pytest.mark.parametrize(
    ("rows", "d", "weights", "dtype"),
    [
        ("blobs", 12, "none", np.float32),
        ("uniform", 2, "real", np.float64),
        ("ties", 4, "integer, some zero", np.float32),
        ("offset", 3, "none", np.float32),
    ],
)
def test_a_long_run_of_requests_on_thousands_of_rows(name, rows, d, weights, dtype):
    """Bounds and watch lists age over many requests, so small inputs cannot show their faults."""
    rng = np.random.default_rng(len(name) + d)
    X = ROWS[rows](rng, 5000, d).astype(dtype)
    model = type(LONG_RUNS[name])(**LONG_RUNS[name].get_params() | {"random_state": d})
    with quietly():
        ledger = Ledger(model, X, weights=WEIGHTS[weights](rng, len(X)))
        order = rng.permutation(len(X))
        for count, row_id in enumerate(order[:300]):
            ledger.delete(int(row_id))
            if count % 10 == 0:
                ledger.check_centers()
            if count == 150:
                ledger.delete(order[-400:])
        ledger.check()


@every_fast_method
def test_deletions_that_all_push_the_centres_one_way(estimator):
    X = blobs(3000, 2, spread=0.12, dtype=np.float32)
    ledger = Ledger(estimator(4, max_iter=12, random_state=0), X)
    for count, row_id in enumerate(np.argsort(X[:, 0])[:900]):
        ledger.delete(int(row_id))
        if count % 15 == 0:
            ledger.check_centers()
    ledger.check()


@every_estimator
@both_dtypes
def test_deleting_down_to_k_rows(estimator, dtype):
    with quietly():
        ledger = Ledger(estimator(3, max_iter=20, random_state=1), blobs(50, dtype=dtype))
        for row_id in np.random.default_rng(0).permutation(50)[3:]:
            ledger.delete(int(row_id))
            ledger.check()


@pytest.mark.parametrize("estimator", [KMeans, QKMeans])
@pytest.mark.parametrize("position", range(4))
def test_deleting_a_seed_refits(estimator, position):
    ledger = Ledger(estimator(4, random_state=0), blobs())
    assert ledger.delete(ledger.model.seed_ids_[position]).outcome == "refit"
    ledger.check()


@every_estimator
def test_deleting_the_last_row_and_then_a_whole_cluster(estimator):
    ledger = Ledger(estimator(4, random_state=0), blobs(spread=0.02))
    ledger.delete(199)
    ledger.check()
    ledger.delete(ledger.model.ids_[ledger.model.labels_ == ledger.model.labels_[0]])
    ledger.check()


def test_emptying_a_cluster_of_given_centres():
    X = blobs(spread=0.02)
    ledger = Ledger(KMeans(4, init=X[:4] + 0.01, random_state=0), X)
    for row_id in ledger.model.ids_[ledger.model.labels_ == ledger.model.labels_[0]]:
        assert ledger.delete(row_id).outcome != "refit"
        ledger.check()


@pytest.mark.parametrize(
    ("estimator", "attribute", "n", "before", "after"),
    [(DCKMeans, "n_leaves_", 326, 8, 4), (QKMeans, "epsilon_", 257, 2**-5, 2**-4)],
)
def test_auto_values_follow_the_remaining_rows(estimator, attribute, n, before, after):
    # n**0.3 passes 2**2.5 at n = 322.5, and n / (k d**1.5) passes 10**1.5 at n = 253.
    ledger = Ledger(estimator(8, random_state=0), blobs(n, d=1))
    assert getattr(ledger.model, attribute) == before
    for row_id in range(8):
        ledger.delete(row_id)
        ledger.check()
    assert getattr(ledger.model, attribute) == after


def changes_in_length(ledger, n_requests):
    lengths = [ledger.model.n_iter_]
    for row_id in range(n_requests):
        ledger.delete(row_id)
        ledger.check()
        lengths.append(ledger.model.n_iter_)
    return np.diff(lengths)


@pytest.mark.parametrize("tol", [0, 1e-5])
def test_a_deletion_can_lengthen_and_shorten_the_run(tol):
    X = np.random.default_rng(0).random((400, 2))
    ledger = Ledger(KMeans(5, init=X[:5] + 1e-9, tol=tol, random_state=0), X)
    changes = changes_in_length(ledger, 120)
    assert changes.min() < 0 < changes.max()


@pytest.mark.parametrize("seed", range(4))
def test_a_deletion_can_lengthen_and_shorten_a_quantized_run(seed):
    ledger = Ledger(QKMeans(5, epsilon=2**-5, random_state=seed), np.random.default_rng(0).random((200, 2)))
    changes = changes_in_length(ledger, 150)
    assert changes.min() < 0 < changes.max()


def test_replay_rechecks_few_rows_and_refits_only_for_seeds():
    X = blobs(20_000, 4, spread=0.05)
    model = KMeans(4, max_iter=10, random_state=0).fit(X, ids=range(len(X)))
    rechecked = []
    for row_id in range(100):
        was_seed = row_id in model.seed_ids_
        assert (model.delete(row_id).outcome == "refit") == was_seed
        rechecked.append(model.n_rechecked_)
    assert np.median(rechecked) < len(X) * model.n_iter_ / 20


@every_fast_method
def test_unchanged_means_that_the_centres_did_not_move(estimator):
    model = estimator(4, max_iter=10, random_state=0).fit(blobs(2000), ids=range(2000))
    outcomes = []
    for row_id in range(100):
        before = model.cluster_centers_.copy()
        outcomes.append(model.delete(row_id).outcome)
        assert outcomes[-1] != "unchanged" or np.array_equal(before, model.cluster_centers_)
    assert set(outcomes) <= {"unchanged", "updated", "refit"}
    assert outcomes.count("refit") < 20
