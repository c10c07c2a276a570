"""The seeding engine against naive races: at large k, in threads, at extreme scales, and under requests."""

import itertools
from collections import Counter

import naive_kmeans
import naive_swap
import numba
import numpy as np
import pytest
from cluster_support import blobs, both_dtypes, grid
from scipy import stats
from sklearn.cluster import kmeans_plusplus

from kmlib._engine import _seeding
from kmlib._engine._points import NO_WEIGHTS
from kmlib._engine._seeding import Seeding
from kmlib._engine._variance import MeanVariance
from kmlib._model._rows import Rows
from kmlib.sklearn import KMeans

LEVEL = 1e-4  # each statistical test would fail by chance for one hash in 10,000
NOBODY = np.empty(0, np.int32)
every_method = pytest.mark.parametrize("method", ["plain", "greedy", "random"])


def numbered(X, weights):
    return Rows(X, np.arange(len(X)), weights)


def naive_seeds(method, X, weights, keys, k, seed):
    if method == "plain":
        return naive_kmeans.seeds(X, weights, keys, k, seed)
    if method == "random":
        return naive_swap.random_seeds(weights, keys, k, seed, 0)
    return naive_swap.greedy_seeds(X, weights, keys, k, seed, 0)[0]


AWKWARD = {
    "blobs": blobs(150, 11),
    "float32": blobs(150, 11, dtype=np.float32),
    "ties": grid(150, 3, side=4),
    "few distinct rows": grid(70, 2, side=3),
    "offset float32": (blobs(100, 2) * 10 + 20_000).astype(np.float32),
    "float32 squares that overflow": blobs(70, 3, dtype=np.float32) * np.float32(1e20),
    "float32 squares that underflow": blobs(70, 3, dtype=np.float32) * np.float32(1e-22),
    "float64 squares that underflow": blobs(70, 3) * 1e-158,
    "an outlier": np.vstack([blobs(99, 2), [[1e12, 0]]]),
}


@every_method
@pytest.mark.parametrize("X", AWKWARD.values(), ids=AWKWARD)
def test_seeds_equal_the_naive_ones(method, X):
    for seed, weights in enumerate([NO_WEIGHTS, np.random.default_rng(0).choice([0, 0.3, 1, 7], len(X))]):
        rows = numbered(X, weights)
        expected = naive_seeds(method, X, weights if seed else np.ones(len(X)), rows.keys[: len(X)], 19, seed)
        assert Seeding(rows, rows.members(), 19, seed, 0, method).seeds.tolist() == expected


@every_method
@both_dtypes
def test_threads_and_pauses_change_no_seed(method, dtype, monkeypatch):
    rows = numbered(grid(3000, 5, dtype=dtype), NO_WEIGHTS)
    for name in ("_ROWS_FOR_THREADS", "_WORK_FOR_THREADS", "_WORK_PER_CALL"):
        monkeypatch.setattr(_seeding, name, 10**12)
    alone = Seeding(rows, rows.members(), 60, 0, 0, method).seeds
    for name, value in (("_ROWS_FOR_THREADS", 0), ("_WORK_FOR_THREADS", 0), ("_WORK_PER_CALL", 25_000)):
        monkeypatch.setattr(_seeding, name, value)
    if numba.get_num_threads() < 2:
        pytest.skip("needs two threads")
    assert Seeding(rows, rows.members(), 60, 0, 0, method).seeds.tolist() == alone.tolist()


@every_method
@pytest.mark.parametrize("X", [blobs(900, 9, dtype=np.float32), grid(900, 3, side=6)], ids=["blobs", "ties"])
def test_kept_seeds_equal_new_ones_at_large_k(method, X):
    rng = np.random.default_rng(0)
    rows, held = numbered(X, rng.choice([0.5, 1, 3], len(X))), np.arange(600, dtype=np.int32)
    seeding, endings = Seeding(rows, held, 40, 0, 0, method), Counter()
    for new in range(600, 750):
        gone = rng.choice(held, 1) if new % 3 else NOBODY
        added = np.array([new], np.int32) if new % 3 < 2 else NOBODY
        held = np.concatenate([np.setdiff1d(held, gone), added])
        endings[seeding.repair(held) if seeding.screen(gone, added) else "screened"] += 1
        assert seeding.seeds.tolist() == Seeding(rows, held, 40, 0, 0, method).seeds.tolist()
    assert endings["screened"] > 40 and endings[True] > 5
    assert endings[False] > 5 or method != "greedy"  # a candidate changed, and the seeds stood


def test_an_exact_tie_between_candidates_does_not_slow_other_rows_requests():
    """Either row of a far pair leaves the same potential, and no other row has a say in that."""
    rows = numbered(np.vstack([[[100, 0], [101, 0]], blobs(200, 2)]), NO_WEIGHTS)
    seedings = (Seeding(rows, rows.members(), 2, seed, 0, "greedy") for seed in range(20))
    tied = next(seeding for seeding in seedings if set(seeding._races.winners[1]) == {0, 1})
    others = np.setdiff1d(rows.members()[2:], tied.seeds).astype(np.int32)
    assert not tied.screen(others[:50], NOBODY)


@pytest.mark.parametrize("weights", [None, np.array([1, 3, 0.5, 2, 1])], ids=["plain", "weighted"])
def test_greedy_seeding_has_scikit_learns_distribution(weights):
    X, n_draws = np.array([[0.0], [1.0], [3.125], [4.5], [7.75]]), 1200
    weights_ = NO_WEIGHTS if weights is None else weights
    rows, generator = numbered(X, weights_), np.random.RandomState(0)

    def ours(method):
        return Counter(
            tuple(Seeding(rows, rows.members(), 3, s, 2**32, method).seeds) for s in range(n_draws)
        )

    def p_value(first, second):
        table = np.array([[first[order], second[order]] for order in itertools.permutations(range(5), 3)])
        common = table.sum(axis=1) >= 10
        return stats.chi2_contingency(np.vstack([table[common], table[~common].sum(axis=0)])).pvalue

    theirs = Counter(
        tuple(kmeans_plusplus(X, 3, sample_weight=weights, random_state=generator)[1]) for _ in range(n_draws)
    )
    assert p_value(ours("greedy"), theirs) > LEVEL
    assert p_value(ours("plain"), theirs) < LEVEL  # the test can tell the two kinds apart


def test_random_starts_are_drawn_by_weight_without_replacement():
    X, weights = np.arange(4.0)[:, None], np.array([1, 3, 0.5, 2])
    models = (KMeans(2, init="random", n_init=1, max_iter=1, random_state=seed) for seed in range(1000))
    counts = Counter(tuple(model.fit(X, sample_weight=weights).seed_ids_) for model in models)
    pairs, shares = list(itertools.permutations(range(4), 2)), weights / weights.sum()
    expected = [1000 * shares[a] * shares[b] / (1 - shares[a]) for a, b in pairs]
    assert stats.chisquare([counts[pair] for pair in pairs], expected).pvalue > LEVEL


VARIANCES = AWKWARD | {
    "constant": np.full((40, 2), 0.1),
    "offset float64": blobs(60, 2) + 1e13,
    "huge": blobs(40, 2) * 1e100 / 2,
}


@pytest.mark.parametrize("X", VARIANCES.values(), ids=VARIANCES)
def test_the_mean_variance_is_the_exact_one_rounded(X):
    rows = numbered(X, NO_WEIGHTS)
    variance = MeanVariance(rows)
    for left in range(len(X), len(X) - 4, -1):
        assert variance.value == naive_swap.mean_variance(X[:left])
        gone = np.array([left - 1], np.int32)
        rows.retire(gone)
        variance.update(gone, NOBODY)


def test_a_variance_halfway_between_two_rounded_values_goes_to_the_even_one():
    X = np.array([[0.0, 0.0], [2.0, 2.0**-5]])  # the variances are 1 and 2**-12
    assert MeanVariance(numbered(X, NO_WEIGHTS)).value == 0.5
    X = np.array([[0.0, 0.0], [2.0, np.nextafter(2.0**-5, 1)]])
    assert MeanVariance(numbered(X, NO_WEIGHTS)).value == 0.5 + 2.0**-12
