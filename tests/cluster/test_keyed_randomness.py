"""Hashed draws have the distributions that the algorithms call for.

Each test uses seeds 0, 1, 2, ... and would fail by chance for one hash in 10,000.
"""

from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from cluster_support import blobs
from scipy import stats

from kmlib import DCKMeans, KMeans

LEVEL = 1e-4
POINTS = np.array([0.0, 1, 3, 4])


def plus_plus_probability(order, weights):
    """The chance that k-means++ picks POINTS in this order."""
    probability, scores = 1.0, weights
    for count, row in enumerate(order, 1):
        probability *= scores[row] / scores.sum()
        scores = weights * ((POINTS[:, None] - POINTS[list(order[:count])]) ** 2).min(axis=1)
    return probability


def p_value(draws, weights):
    counts = Counter(draws)
    orders = list(permutations(range(len(POINTS)), len(draws[0])))
    expected = [len(draws) * plus_plus_probability(order, weights) for order in orders]
    return stats.chisquare([counts[order] for order in orders], expected).pvalue


@pytest.mark.parametrize(
    ("k", "weights", "ids"),
    [(3, None, [0, 1, 2, 3]), (2, np.array([1, 3, 0.5, 2]), ["a", "b", "ab", "ba"])],
    ids=["plain", "weights and string ids"],
)
def test_seeding_has_the_k_means_plus_plus_distribution(k, weights, ids):
    def draw(seed):
        model = KMeans(k, max_iter=1, random_state=seed).fit(POINTS[:, None], ids=ids, sample_weight=weights)
        return tuple(ids.index(seed_id) for seed_id in model.seed_ids_)

    draws = [draw(seed) for seed in range(2500)]
    weights = np.ones(4) if weights is None else weights
    assert p_value(draws, weights) > LEVEL
    assert p_value(draws, weights * [1.5, 1, 1, 1]) < LEVEL  # the test can see a modest bias


def test_rows_that_share_an_id_draw_separately():
    ids = [0, 0, 0, 1]
    firsts = [KMeans(1, random_state=seed).fit(POINTS[:, None], ids=ids).seed_ids_[0] for seed in range(600)]
    assert stats.binomtest(int(sum(firsts)), 600, 1 / 4).pvalue > LEVEL


def test_the_first_seed_is_uniform_over_many_rows():
    X = blobs(5000, d=1)
    firsts = np.array([KMeans(1, random_state=seed).fit(X).seed_ids_[0] for seed in range(500)])
    for bins in (firsts // 500, firsts % 8):
        assert stats.chisquare(np.bincount(bins)).pvalue > LEVEL


@pytest.mark.parametrize("n_leaves", [5, 8])
@pytest.mark.parametrize(
    "ids",
    [np.arange(8000), np.arange(8000) << 32, np.arange(8000) // 4, [f"c-{i}" for i in range(8000)]],
    ids=["positions", "strided", "repeated", "strings"],
)
def test_leaves_are_uniform_and_independent(n_leaves, ids):
    def leaves(seed):
        return DCKMeans(1, n_leaves=n_leaves, random_state=seed).fit(blobs(8000, d=1), ids=ids).leaves_

    def uniform(values, n_values):
        return stats.chisquare(np.bincount(values, minlength=n_values)).pvalue > LEVEL

    first, second = leaves(0).astype(int), leaves(1).astype(int)
    assert uniform(first, n_leaves)
    assert uniform(first[::2] * n_leaves + first[1::2], n_leaves**2)  # neighbouring rows
    assert uniform(first * n_leaves + second, n_leaves**2)  # neighbouring seeds
