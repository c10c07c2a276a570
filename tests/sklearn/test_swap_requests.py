"""`kmlib.sklearn.KMeans` equals a naive fit, and after any requests it equals a fresh one."""

import warnings

import naive_swap
import numpy as np
import pytest
from cluster_support import assert_same_bits, assert_same_model, blobs, both_dtypes, grid
from sklearn.base import clone

from kmlib.sklearn import KMeans

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def some_rows(X, n_clusters, random_state):
    return X[random_state.permutation(len(X))[:n_clusters]]


SETTINGS = {
    "defaults": {},
    "restarts": {"n_init": 3},
    "random": {"init": "random", "n_init": 3},
    "array": {"init": np.linspace(0, 1, 10).reshape(5, 2)},
    "empty clusters": {"init": np.array([[0.5, 0.51], [9, 9], [0.2, 0.2], [-9, 9], [0.5, 0.51]])},
    "function": {"init": some_rows, "n_init": 2},
    "loose tol": {"tol": 0.05},
    "no tol": {"tol": 0},
    "cut short": {"max_iter": 2, "n_init": 3},
}
every_setting = pytest.mark.parametrize("setting", SETTINGS.values(), ids=SETTINGS)


class Table:
    """A model beside an independent record of the rows that it should hold."""

    def __init__(self, params, X, ids=None, weights=None):
        self.params, self.X, self.weights = params, X, weights
        self.ids = np.arange(len(X)) if ids is None else ids
        self.model = KMeans(**params).fit(X, ids=self.ids, sample_weight=weights)

    def _drop(self, ids):
        kept = ~np.isin(self.ids, ids)
        self.X, self.ids = self.X[kept], self.ids[kept]
        self.weights = None if self.weights is None else self.weights[kept]

    def delete(self, ids):
        self._drop(ids)
        return self.model.delete(ids)

    def add(self, X, ids, weights=None, replace=False):
        self._drop(ids if replace else [])
        self.X, self.ids = np.concatenate([self.X, X]), np.concatenate([self.ids, ids])
        self.weights = None if weights is None else np.concatenate([self.weights, weights])
        return (self.model.update if replace else self.model.insert)(X, ids=ids, sample_weight=weights)

    def fresh(self):
        return clone(self.model).fit(self.X, ids=self.ids, sample_weight=self.weights)

    def naive(self):
        return naive_swap.k_means(self.X, self.ids.tolist(), self.weights, **self.params)

    def check_against_naive(self):
        naive = self.naive()
        assert_same_bits(self.model.cluster_centers_, naive.centres)
        assert self.model.n_iter_ == naive.n_iter
        if naive.seeds:
            assert self.model.seed_ids_.tolist() == self.ids[naive.seeds[naive.best_run]].tolist()
        return naive


def random_request(table, rng, make_rows):
    """Delete, insert or update a few rows, which are often seeds and sometimes far outside the range."""
    known = np.unique(table.ids)
    pool = table.model.seed_ids_ if rng.random() < 0.2 and len(table.model.seed_ids_) else known
    ids, kind = np.unique(rng.choice(pool, rng.integers(1, 4))), rng.integers(4)
    if kind == 0 and len(known) > 15:
        return table.delete(ids)
    if kind == 1:
        ids = known.max() + 1 + np.arange(len(ids))
    X = make_rows(len(ids), seed=rng.integers(1000)) * rng.choice([1, 40, 1e12], p=[0.9, 0.06, 0.04]).item()
    weights = None if table.weights is None else rng.choice([0, 0.3, 1, 2.5], len(ids))
    return table.add(X, ids, weights, replace=kind != 2)


@every_setting
@both_dtypes
@pytest.mark.parametrize("data", [blobs, grid])
def test_any_requests_leave_a_fresh_fit(setting, dtype, data):
    def make_rows(n, seed):
        return data(n, d=2, seed=seed, dtype=dtype)

    for seed in range(2):
        rng = np.random.default_rng(seed)
        weights = rng.choice([0, 0.3, 1, 2.5], 40) if seed else None
        params = {"n_clusters": 5, "random_state": seed} | setting
        table = Table(params, make_rows(40, seed), rng.integers(60, size=40), weights)
        table.check_against_naive()
        for _ in range(25):
            random_request(table, rng, make_rows)
            assert_same_model(table.model, table.fresh())
        table.check_against_naive()


def test_a_deletion_can_change_the_best_run_without_changing_a_seed():
    changes = 0
    for seed in range(6):
        table = Table({"n_clusters": 3, "n_init": 3, "random_state": seed}, blobs(30, 2, 1, seed))
        before = table.check_against_naive()
        for id_ in range(6):
            outcome = table.delete([id_]).outcome
            after = table.check_against_naive()
            changes += outcome == "updated" and after.best_run != before.best_run
            before = after
    assert changes >= 2


@pytest.mark.parametrize("request_kind", ["delete", "insert"])
def test_a_row_that_is_no_candidate_can_change_which_candidate_wins(request_kind):
    def rounds(table):
        naive = table.check_against_naive()
        pairs = zip(naive.candidates[0], naive.seeds[0], strict=True)
        return [(table.ids[rows].tolist(), table.ids[seed]) for rows, seed in pairs]

    changes = 0
    for seed in range(8):
        X = blobs(40, 2, 1, seed)
        table = Table({"n_clusters": 4, "max_iter": 1, "random_state": seed}, X[:30])
        before = rounds(table)
        for step in range(10):
            table.delete([step]) if request_kind == "delete" else table.add(X[[30 + step]], [30 + step])
            after = rounds(table)
            differing = [(old, new) for old, new in zip(before, after, strict=True) if old != new]
            changes += bool(differing) and differing[0][0][0] == differing[0][1][0]
            before = after
    assert changes >= 3


def test_empty_clusters_are_relocated_under_requests():
    table = Table({"n_clusters": 5, "random_state": 0} | SETTINGS["empty clusters"], blobs(40, 2))
    for _ in range(5):
        farthest = naive_swap.squared_distances(table.X, table.params["init"]).min(axis=1).argmax()
        table.delete([table.ids[farthest]])
        assert table.check_against_naive().n_relocated >= 3
        assert len(set(table.model.labels_)) == 5


def test_tol_follows_the_variance_when_an_outlier_comes_and_goes():
    table = Table({"n_clusters": 3, "random_state": 0, "init": blobs(3, 2), "tol": 1e-3}, blobs(200, 2, 1))
    n_iter = table.model.n_iter_
    table.add(np.array([[1e12, 0.5]]), [200])
    table.check_against_naive()
    table.delete([200])
    table.check_against_naive()
    assert table.model.n_iter_ == n_iter > 3


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_too_few_distinct_rows_and_back(init):
    X = np.repeat([[0.0], [1.0], [5.0]], 3, axis=0)
    weights = np.array([1.0, 0, 0, 2, 0, 0, 1, 0, 0])
    table = Table({"n_clusters": 4, "random_state": 1, "init": init, "n_init": 1}, X, weights=weights)
    table.check_against_naive()
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # only `fit` may warn
        for id_, value in enumerate([1.0, 7.0, 8.0, 0.0], 9):
            table.add(np.array([[value]]), [id_], np.ones(1))
            table.check_against_naive()
        for id_ in (10, 1, 11, 3, 9, 6):
            table.delete([id_])
            table.check_against_naive()


@every_setting
def test_the_order_of_the_rows_does_not_matter(setting):
    X, order = grid(120, side=7), np.random.default_rng(0).permutation(120)
    first = KMeans(5, random_state=3, **setting).fit(X, ids=np.arange(120))
    second = clone(first).fit(X[order], ids=order)
    assert_same_bits(second.cluster_centers_, first.cluster_centers_)
    assert_same_bits(second.labels_, first.labels_[order])
