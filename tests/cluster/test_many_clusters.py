"""Local bounds and the memory budget change the speed, and never a result."""

import tracemalloc
from fractions import Fraction

import naive_kmeans as naive
import numpy as np
import pytest
from cluster_support import Ledger, assert_same_bits, assert_same_model, blobs, both_dtypes, grid, quietly
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

import kmlib
import kmlib.sklearn
from kmlib import BisectingKMeans, DCKMeans, KMeans, QKMeans
from kmlib._engine import _anchors, _run
from kmlib._engine._loss import has_lower_loss

SHAPES = {
    "blobs": lambda X, rng: X,
    "ties": lambda X, rng: np.round(X * 4) / 4,
    "offset": lambda X, rng: X + 20_000,
    "two far groups": lambda X, rng: X + 1e5 * rng.integers(2, size=(len(X), 1)),
    "outlier": lambda X, rng: X * np.where(np.arange(len(X)) == 0, 1e12, 1)[:, None],
    "squares overflow float32": lambda X, rng: X * 1e19,
    "squares underflow float32": lambda X, rng: X * 1e-22,
}


@pytest.fixture
def renewals(monkeypatch):
    """The iterations that got a new anchor."""
    steps, renew = [], _anchors.Anchors._renewed
    monkeypatch.setattr(
        _anchors.Anchors, "_renewed", lambda self, step, *rest: steps.append(step) or renew(self, step, *rest)
    )
    return steps


def with_local_bounds(wanted):
    """Local bounds at any size and from 16 clusters on, or never."""
    patch = pytest.MonkeyPatch()
    patch.setattr(_run, "suits_local_bounds", lambda n_rows, centres: wanted and len(centres) >= 16)
    return patch


@both_dtypes
def test_many_clusters_follow_the_naive_algorithm_through_renewed_anchors(dtype, renewals):
    X = blobs(3000, d=64, k=30, spread=0.3, dtype=dtype)
    model = KMeans(120, init=X[:120], max_iter=4).fit(X, ids=range(3000))
    assert renewals, "this shape is meant to use local bounds"
    renewals.clear()
    for first in range(200, 1400, 100):
        model.delete(range(first, first + 100))
    assert renewals
    kept = np.r_[X[:200], X[1400:]]
    centres = naive.lloyd(kept, np.ones(len(kept)), X[:120], 4)[0]
    assert_same_bits(model.cluster_centers_, centres)
    assert model.labels_.tolist() == model.predict(kept).tolist() == naive.nearest(kept, centres).tolist()


@settings(max_examples=120)
@given(
    st.integers(0, 2**31),
    st.sampled_from([KMeans, QKMeans, kmlib.sklearn.KMeans]),
    st.sampled_from(list(SHAPES)),
    st.sampled_from([np.float32, np.float64]),
    st.sampled_from([0, 30_000, 300_000, "auto"]),
    st.booleans(),
)
def test_requests_equal_a_plain_fit_under_any_bounds_and_budget(seed, estimator, shape, dtype, budget, local):
    rng = np.random.default_rng(seed)
    k, n = int(rng.choice([3, 17, 40, 70])), int(rng.integers(300, 900))
    X = SHAPES[shape](blobs(n + 150, d=int(rng.integers(1, 20)), k=9, seed=seed), rng).astype(dtype)
    weights = rng.integers(3, size=len(X)) * 0.3 if rng.random() < 0.3 else np.ones(len(X))
    options = {QKMeans: {"epsilon": 0.01}, kmlib.sklearn.KMeans: {"n_init": 2}}.get(estimator, {})
    model = estimator(k, max_iter=int(rng.choice([1, 5, 40])), random_state=seed, **options)
    held, arrived = np.arange(n), n
    patch = with_local_bounds(local)
    try:
        with kmlib.settings(replay_memory=budget), quietly():
            model.fit(X[held], ids=held, sample_weight=weights[held])
            for count in rng.choice([1, 1, 1, 25], size=6):
                gone, new = rng.choice(held, count, replace=False), np.arange(arrived, arrived + count)
                model.delete(gone)
                if rng.random() < 0.3:
                    assert len(model.labels_) == len(held) - count
                model.insert(X[new], ids=new, sample_weight=weights[new])
                held, arrived = np.r_[np.setdiff1d(held, gone), new], arrived + count
            assert len(model.labels_) == n
    finally:
        patch.undo()
    with quietly():
        assert_same_model(model, clone(model).fit(X[held], ids=held, sample_weight=weights[held]))
    assert model.labels_.tolist() == naive.nearest(X[held], model.cluster_centers_).tolist()


@pytest.mark.parametrize("k, d", [(12, 2), (64, 32)], ids=["one bound a row", "local bounds"])
def test_a_budget_binds_and_leaves_the_file_alone(k, d, tmp_path):
    X = np.random.default_rng(0).random((20_000, d), np.float32)
    held, files = {}, {}
    for budget in ("auto", 1_000_000, 0):
        KMeans(k, max_iter=2, random_state=0).fit(X, ids=np.arange(len(X))).delete(
            0
        )  # compiling allocates too
        tracemalloc.start()
        with kmlib.settings(replay_memory=budget):
            model = KMeans(k, max_iter=40, random_state=0).fit(X, ids=np.arange(len(X)))
        for row in range(5):
            model.delete(row)
        held[budget] = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        model.save(tmp_path / f"{budget}.kmlib")
        files[budget] = (tmp_path / f"{budget}.kmlib").read_bytes()
    assert files["auto"] == files[1_000_000] == files[0]
    assert held[0] < held[1_000_000] <= held[0] + 1_050_000 < held["auto"] - 1_000_000


def test_settings_last_until_changed_or_until_their_block_ends(capsys, monkeypatch):
    from kmlib._engine import _settings

    bar, X = _settings._bar_class(), blobs(2000, d=2, spread=1)
    monkeypatch.setattr(_settings, "_bar_class", lambda: lambda **options: bar(**options | {"delay": 0}))
    with kmlib.settings(progress=True):
        kmlib.settings(replay_memory="auto")
        KMeans(9, random_state=0).fit(X)
    assert "Iterations" in capsys.readouterr().err
    KMeans(9, random_state=0).fit(X)
    assert not capsys.readouterr().err
    with pytest.raises(ValueError, match="replay_memory"):
        kmlib.settings(replay_memory="2 GB")


def test_the_first_of_equal_centres_takes_the_rows():
    X = grid(4000, d=40, side=2)
    start = np.tile(X[:70], (2, 1))
    model = KMeans(140, init=start, max_iter=1)
    with quietly():
        model.fit(X)
    assert_same_bits(model.cluster_centers_[70:], start[70:])
    assert model.labels_.tolist() == naive.nearest(X, model.cluster_centers_).tolist()


@pytest.mark.parametrize(
    "scale, weight", [(1e-111, 1e-100), (1e-161, None), (1e-200, 1e-100), (1e-310, None), (1e99, 1e50)]
)
@pytest.mark.parametrize("estimator", [BisectingKMeans, QKMeans, DCKMeans, KMeans, kmlib.sklearn.KMeans])
def test_deletion_is_exact_at_the_ends_of_the_range(estimator, scale, weight):
    options = {QKMeans: {"epsilon": 1e-30}, kmlib.sklearn.KMeans: {"n_init": 4}}.get(estimator, {})
    for seed in range(8, 24):
        X = np.random.default_rng(seed).random((16, 2)) * scale
        X[0] *= 8
        with quietly():
            weights = None if weight is None else np.full(16, weight)
            ledger = Ledger(estimator(2, random_state=0, **options), X, np.arange(16), weights)
            ledger.delete(0)
            ledger.check()


@settings(max_examples=300)
@given(
    st.integers(0, 2**31),
    st.sampled_from([1e-320, 1e-200, 1e-111, 1.0, 1e99]),
    st.sampled_from([1e-100, 1, 1e50]),
)
def test_losses_are_compared_exactly_at_any_magnitude(seed, scale, mass):
    def exact(centres, sums):
        c, s = naive.fractions(centres), naive.fractions(sums).sum(axis=1)
        return sum((s[:, -4:-3] * c * c - 2 * c * s[:, :4]).flat, Fraction(0))

    rng = np.random.default_rng(seed)
    centres, sums = rng.normal(size=(2, 4)) * scale, rng.normal(size=(2, 2, 8)) * scale * mass
    sums[:, :, -4] = rng.random((2, 2)) * mass
    rival = centres.copy()
    rival[0, 0] = np.nextafter(rival[0, 0], rng.choice([-np.inf, rival[0, 0], np.inf]))
    assert has_lower_loss(centres, sums, rival, sums) == (exact(centres, sums) < exact(rival, sums))
