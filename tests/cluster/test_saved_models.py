"""Saved and pickled models: canonical, free of deleted rows, and safe to open."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cluster_support import Ledger, assert_same_model, blobs, both_dtypes, every_estimator, grid
from old_format import in_the_old_format
from sklearn.base import clone

from kmlib import GaussianMixture, KMeans, load
from kmlib._storage import _file

VERSION_1 = Path(__file__).with_name("format_v1")
SECRET = "the-longest-id-belongs-to-the-one-who-leaves"


def saved_bytes(model, folder):
    model.save(folder / "model.kmlib")
    return (folder / "model.kmlib").read_bytes()


def through_a_file(model, folder):
    saved_bytes(model, folder)
    return load(folder / "model.kmlib")


@every_estimator
@both_dtypes
@pytest.mark.parametrize("strings", [False, True])
def test_a_model_that_forgot_is_saved_like_one_that_never_knew(estimator, dtype, strings, tmp_path):
    X, weights = blobs(300, dtype=dtype), np.random.default_rng(0).random(300)
    X[7, 0], weights[7] = 1.234567e-20, 3.14159  # the extremes, which could set the scale of the sums
    ids = [f"p{i % 250}" if strings else 10**15 + 7919 * (i % 250) for i in range(300)]
    ids[7] = SECRET if strings else 0x5EC2E75EC2E75EC2
    ledger = Ledger(estimator(4, random_state=0), X, ids, weights)
    traces = [X[7].tobytes(), X[7, 0].tobytes(), weights[7].tobytes()]
    id_forms = [SECRET.encode(), SECRET.encode("utf-32-le")] if strings else [np.int64(ids[7]).tobytes()]
    for content in (saved_bytes(ledger.model, tmp_path), pickle.dumps(ledger.model)):
        # The search must be able to find the row while it is there.
        assert all(trace in content for trace in traces)
        assert any(form in content for form in id_forms)

    for request in (ids[3], ids[7], ids[20:60], ids[100]):
        ledger.delete(request)
        assert ledger.model.score(X)  # fills whatever is cached on demand
    traces += id_forms + [row.tobytes() for row in X[~ledger.kept]]
    for content in (saved_bytes(ledger.model, tmp_path), pickle.dumps(ledger.model)):
        assert not any(trace in content for trace in traces)
    assert saved_bytes(ledger.model, tmp_path) == saved_bytes(ledger.fresh(), tmp_path)


@every_estimator
def test_identical_rows_of_one_person_are_saved_canonically(estimator, tmp_path):
    ledger = Ledger(estimator(4, random_state=0), grid(400, side=3), ids=np.arange(400) % 20)
    for person in range(10):
        ledger.delete(person)
        assert saved_bytes(ledger.model, tmp_path) == saved_bytes(ledger.fresh(), tmp_path)


@every_estimator
def test_default_ids_leave_no_mark_in_the_file(estimator, tmp_path):
    ledger = Ledger(estimator(4, random_state=0), blobs())
    ledger.delete([0, 17, 199])
    assert saved_bytes(ledger.model, tmp_path) == saved_bytes(ledger.fresh(), tmp_path)


@every_estimator
@pytest.mark.parametrize(
    "restore",
    [
        through_a_file,
        pytest.param(lambda model, _: pickle.loads(pickle.dumps(model)), id="pickle"),
        pytest.param(lambda model, _: copy.deepcopy(model), id="deepcopy"),
    ],
)
def test_a_restored_model_goes_on_deleting_exactly(estimator, restore, tmp_path):
    ids = [f"客{i % 150}" for i in range(200)]
    ledger = Ledger(estimator(4, random_state=0), blobs(dtype=np.float32), ids, np.linspace(0, 2, 200))
    for row_id in ids[:4]:
        original, ledger.model = ledger.model, restore(ledger.model, tmp_path)
        assert type(ledger.model) is estimator
        assert ledger.model.get_params() == original.get_params()
        assert_same_model(ledger.model, original)
        np.testing.assert_array_equal(ledger.model.predict(ledger.X), original.predict(ledger.X))
        ledger.delete(row_id)
        ledger.check()
        assert row_id in original.ids_ and original.verify()


def test_a_file_keeps_column_names_starting_centres_and_the_drawn_seed(tmp_path):
    frame = pd.DataFrame(blobs(), columns=["a", "b", "ç"])
    model = KMeans(np.int64(3), init=blobs()[:3], max_iter=2).fit(frame, ids=range(200))
    loaded = through_a_file(model, tmp_path)
    assert (loaded.seed_, loaded.feature_names_in_.tolist()) == (model.seed_, ["a", "b", "ç"])
    for each in (model, loaded):
        each.delete(5)
    assert_same_model(loaded, model)


def test_ambiguous_ids_stay_ambiguous_in_a_file(tmp_path):
    model = KMeans(3, random_state=0).fit(pd.DataFrame(blobs(), index=[0, 1] * 100))
    with pytest.raises(ValueError, match="ids"):
        through_a_file(model, tmp_path).delete(0)


@pytest.mark.parametrize(
    "name", ["kmeans", "kmeans_given", "qkmeans", "dckmeans", "bisecting", "full", "diag"]
)
def test_files_of_version_1_still_open_and_delete(name, tmp_path):
    """These files are never regenerated. If this fails, the format or a rule of the fit has changed."""
    path = VERSION_1 / f"{name}.kmlib"
    model = load(path)
    assert in_the_old_format(model) == path.read_bytes()
    X, ids, weights = model._state.rows.remaining()
    ledger = Ledger(clone(model), X, ids, weights)
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    if isinstance(model, GaussianMixture):  # its bits depend on the BLAS
        np.testing.assert_allclose(model.covariances_, ledger.model.covariances_, rtol=1e-8)
    else:
        assert_same_model(model, ledger.model)
    ledger.model = model
    ledger.delete(ids[-1])
    ledger.check()


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    model = KMeans(3, random_state=0).fit(blobs(), ids=range(200))
    before = saved_bytes(model, tmp_path)
    model.delete(0)
    monkeypatch.setattr("os.fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        model.save(tmp_path / "model.kmlib")
    assert [path.read_bytes() for path in tmp_path.iterdir() if path.suffix != ".lock"] == [before]


def test_a_truncated_file_is_refused(tmp_path):
    content = saved_bytes(KMeans(3, random_state=0).fit(blobs(20)), tmp_path)
    for length in [*range(0, len(content), 13), len(content) - 1]:
        (tmp_path / "cut.kmlib").write_bytes(content[:length])
        with pytest.raises(ValueError, match="cut.kmlib"):
            load(tmp_path / "cut.kmlib")


def test_a_newer_format_is_refused(tmp_path):
    content = saved_bytes(KMeans(3, random_state=0).fit(blobs(20)), tmp_path)
    (tmp_path / "newer.kmlib").write_bytes(content[:8] + (4).to_bytes(4, "little") + content[12:])
    with pytest.raises(ValueError, match="version 4.*upgrade"):
        load(tmp_path / "newer.kmlib")


@every_estimator
def test_loading_and_predicting_fit_nothing(estimator, tmp_path, monkeypatch):
    model = estimator(3, random_state=0).fit(blobs())
    model.save(tmp_path / "model.kmlib")
    monkeypatch.setattr(estimator, "_train", None)
    np.testing.assert_array_equal(load(tmp_path / "model.kmlib").predict(blobs()), model.labels_)


def test_a_flipped_bit_never_gives_another_model(tmp_path):
    content = saved_bytes(KMeans(3, random_state=0).fit(blobs(20)), tmp_path)
    refused = 0
    for position in range(0, len(content), 7):
        damaged = bytearray(content)
        damaged[position] ^= 1
        (tmp_path / "damaged.kmlib").write_bytes(damaged)
        try:
            model = load(tmp_path / "damaged.kmlib")
        except ValueError:
            refused += 1
        else:
            assert saved_bytes(model, tmp_path) == content
    assert refused


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.mkdir, (self.path,)


@pytest.mark.parametrize("kind", ["text", "pickle", "npz"])
def test_a_foreign_file_is_refused_and_runs_no_code(kind, tmp_path):
    path, payload = tmp_path / "foreign.kmlib", MakesAFolder(tmp_path / "ran")
    with path.open("wb") as file:
        if kind == "npz":
            np.savez(file, rows=np.array([payload], object))
        else:
            file.write(pickle.dumps(payload) if kind == "pickle" else b"x,y\n1,2\n" * 50)
    with pytest.raises(ValueError, match="foreign.kmlib"):
        load(path)
    assert not (tmp_path / "ran").exists()


def test_no_array_of_a_file_shares_memory_with_another(tmp_path):
    """A pipeline keeps X, and erases rows there. Ids or centres behind it would outlive the erasure."""
    KMeans(2, random_state=0).fit(np.eye(9), ids=np.arange(9)).save(tmp_path / "model")
    for array in _file.read(tmp_path / "model").arrays.values():
        assert array.base.base is None and array.base.nbytes == array.nbytes
