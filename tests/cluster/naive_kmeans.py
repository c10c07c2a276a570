"""Slow and obvious versions of the four k-means algorithms, which share no code with kmlib.

They follow the rules of format version 1: its hash, its rounding and its ties. Sums are fractions.
"""

import hashlib
import math
from fractions import Fraction

import numpy as np

SEEDING, PHASE, LEAF, ROOT, SPLIT = range(5)
MASK = 2**64 - 1


def mix(state):
    state = (state + 0x9E3779B97F4A7C15) & MASK
    state = ((state ^ state >> 30) * 0xBF58476D1CE4E5B9) & MASK
    state = ((state ^ state >> 27) * 0x94D049BB133111EB) & MASK
    return state ^ state >> 31


def uniform(seed, purpose, round_, key):
    stream = mix(mix(mix(seed) ^ purpose) ^ round_)
    return ((mix(stream ^ int(key)) >> 12) + 0.5) / 2**52


def row_keys(X, ids, weights):
    """A hash of each row's id, plus its rank by value among that id's rows."""
    keys, seen = np.empty(len(X), np.uint64), {}
    for row in sorted(range(len(X)), key=lambda row: (X[row].tolist(), weights[row])):
        code = ids[row]
        if isinstance(code, str):
            code = int.from_bytes(hashlib.blake2b(code.encode(), digest_size=8).digest(), "little")
        seen[code] = seen.get(code, -1) + 1
        keys[row] = (mix(code & MASK) + seen[code]) & MASK
    return keys


def squared_distances(X, centers):
    gaps = X[:, None].astype(float) - centers.astype(float)
    return np.cumsum(gaps**2, axis=2)[:, :, -1]  # unlike sum, cumsum adds from left to right


def nearest(X, centers):
    return squared_distances(X, centers).argmin(axis=1)


def fractions(array):
    return np.vectorize(Fraction, otypes=[object])(array.astype(float))


def loss(X, weights, centers):
    gaps = fractions(X) - fractions(centers)[nearest(X, centers)]
    return fractions(weights) @ (gaps**2).sum(axis=1)


def seeds(X, weights, keys, k, seed, purpose=SEEDING):
    """Each seed is the row with the largest weight * D^2 / Exp(1)."""
    chosen = []
    for round_ in range(k):
        scores = weights * squared_distances(X, X[chosen]).min(axis=1) if chosen else weights
        waits = [-math.log1p(-uniform(seed, purpose, round_, key)) for key in keys]
        chosen.append(np.argmax((scores if scores.any() else weights) / waits))
    return chosen


def means_and_masses(X, weights, centers):
    labels, means = nearest(X, centers), centers.copy()
    masses = np.array([math.fsum(weights[labels == j]) for j in range(len(centers))])
    for j in np.flatnonzero(masses):
        totals = fractions(weights[labels == j]) @ fractions(X[labels == j])
        means[j] = totals.astype(float) / masses[j]
    return means, masses


def lloyd(X, weights, centers, max_iter, tol=0):
    """Return the centres, the masses that they are the means of, and the number of iterations."""
    n_iter, movement = 0, np.inf
    while n_iter < max_iter and movement > tol:
        means, masses = means_and_masses(X, weights, centers)
        n_iter, movement, centers = n_iter + 1, ((means.astype(float) - centers) ** 2).sum(), means
    return centers, masses, n_iter


def k_means(X, weights, keys, k, seed, max_iter, purpose=SEEDING, tol=0):
    return lloyd(X, weights, X[seeds(X, weights, keys, k, seed, purpose)], max_iter, tol)


def q_k_means(X, weights, keys, k, seed, max_iter, epsilon, gamma):
    """Return the accepted centres, and those of every step tried, starting with the seeds."""
    centers = X[seeds(X, weights, keys, k, seed)]
    steps, floor = [centers], gamma * math.fsum(weights) / k
    for step in range(max_iter):
        means, masses = means_and_masses(X, weights, centers)
        means = means.astype(float)
        for j in np.flatnonzero(masses < floor):
            means[j] = (masses[j] * means[j] + (floor - masses[j]) * centers[j].astype(float)) / floor
        phase = np.array([uniform(seed, PHASE, step, column) - 0.5 for column in range(X.shape[1])])
        steps.append((epsilon * (phase + np.rint(means / epsilon - phase))).astype(X.dtype))
        if loss(X, weights, steps[-1]) >= loss(X, weights, centers):
            break
        centers = steps[-1]
    return centers, steps


def dc_k_means(X, weights, keys, k, seed, max_iter, n_leaves, weight_leaves):
    """Return the root's centres, and the points that it clustered."""
    leaves = np.array([int(uniform(seed, LEAF, 0, key) * n_leaves) for key in keys])
    passed = []
    for leaf in range(n_leaves):
        rows = np.flatnonzero((leaves == leaf) & (weights > 0))
        rows = rows[keys[rows].argsort()]
        points, masses = X[rows], weights[rows]
        if len(rows) >= k:
            points, masses, _ = k_means(points, masses, keys[rows], k, seed, max_iter)
        passed += [(points[j], masses[j], mix(leaf * k + j)) for j in range(len(points))]
    points, masses, root_keys = zip(*passed, strict=True)
    points, masses = np.array(points), np.array(masses) if weight_leaves else np.ones(len(points))
    return k_means(points, masses, root_keys, k, seed, max_iter, ROOT)[0], points


def bisecting_k_means(X, weights, keys, k, seed, max_iter, n_trials):
    """Return the centres and the labels."""
    centers, labels = np.zeros((k, X.shape[1]), X.dtype), np.zeros(len(X), int)
    for new in range(1, k):
        losses = [loss(X[labels == j], weights[labels == j], centers[[j]]) for j in range(new)]
        parent = losses.index(max(losses))
        rows = np.flatnonzero(labels == parent)
        purposes = range(SPLIT + (new - 1) * n_trials, SPLIT + new * n_trials)
        trials = [k_means(X[rows], weights[rows], keys[rows], 2, seed, max_iter, p)[0] for p in purposes]
        trial_losses = [loss(X[rows], weights[rows], pair) for pair in trials]
        centers[[parent, new]] = trials[trial_losses.index(min(trial_losses))]
        labels[rows[nearest(X[rows], centers[[parent, new]]) == 1]] = new
    return centers, labels
