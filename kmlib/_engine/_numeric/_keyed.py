"""Keyed randomness: every draw is a hash of (seed, purpose, round, row key).

No draw depends on which other rows exist, or on their order. These hashes are part of the file format.
"""

from typing import Any

import numpy as np

from ._compile import kernel

# Purposes. The trials of bisecting k-means count up from SPLIT.
SEEDING, PHASE, LEAF, ROOT, SPLIT = range(5)
GREEDY, RANDOM = 2**32, 2**33  # the runs of `n_init` count up from these
INCREMENT, FIRST_FACTOR, SECOND_FACTOR = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB


@kernel(inner=True)
def _mix(state: Any) -> Any:
    """One step of SplitMix64."""
    state += np.uint64(INCREMENT)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(FIRST_FACTOR)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(SECOND_FACTOR)
    return state ^ (state >> np.uint64(31))


@kernel(inner=True)
def stream(seed: int, purpose: int, round_: int) -> Any:
    return _mix(_mix(_mix(np.uint64(seed)) ^ np.uint64(purpose)) ^ np.uint64(round_))


@kernel(inner=True)
def uniform(stream_: Any, key: Any) -> float:
    """A draw from the open interval (0, 1)."""
    return (np.int64(_mix(stream_ ^ np.uint64(key)) >> np.uint64(12)) + 0.5) * 2.0**-52


@kernel()
def fill_keys(codes: np.ndarray, ranks: np.ndarray, keys: np.ndarray) -> None:
    """Row keys from the ids' 64-bit codes and the rows' ranks within an id (empty when all are zero)."""
    for row in range(len(keys)):
        keys[row] = _mix(np.uint64(codes[row])) + np.uint64(ranks[row] if len(ranks) else 0)


@kernel()
def fill_leaves(keys: np.ndarray, seed: int, n_leaves: int, leaves: np.ndarray) -> None:
    draws = stream(seed, np.int64(LEAF), np.int64(0))
    for row in range(len(keys)):
        leaves[row] = min(int(uniform(draws, keys[row]) * n_leaves), n_leaves - 1)


@kernel(inner=True)
def exponential(draw: float) -> float:
    """-log(1 - draw), by a series, because libm's last bit differs between platforms."""
    value, halvings = 1.0 - draw, 0
    while value < 0.75:
        value, halvings = 2.0 * value, halvings + 1
    ratio, series = (value - 1.0) / (value + 1.0), 0.0
    for odd in range(25, 0, -2):
        series = series * (ratio * ratio) + 1.0 / odd
    return halvings * 0.6931471805599453 - 2.0 * ratio * series
