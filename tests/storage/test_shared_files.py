"""Several writers of one file: no erasure is undone, and no copy of an erased row stays behind."""

import copy
import hashlib
import multiprocessing
import os
import pickle
import random
import signal
import stat
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from cluster_support import ESTIMATORS, blobs
from sklearn.cluster import Birch
from sklearn.preprocessing import StandardScaler

import kmlib.sklearn
from kmlib import KMeans, edit, load
from kmlib._load import editing
from kmlib._storage import _lock

unix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs forks, links and owners")
X = blobs(1100, 2)
IDS = [f"person-{i:04}" for i in range(len(X))]
COPIES = [
    copy.copy,
    copy.deepcopy,
    pytest.param(lambda model: pickle.loads(pickle.dumps(model)), id="pickle"),
]


def fitted(rows=range(60), seed=0):
    rows = list(rows)
    return KMeans(3, max_iter=3, random_state=seed).fit(X[rows], ids=[IDS[row] for row in rows])


@pytest.fixture
def path(tmp_path):
    fitted().save(tmp_path / "model.kmlib")
    return tmp_path / "model.kmlib"


def erase(path, row):
    with edit(path) as model:
        model.delete(IDS[row])


def held(path):
    return {IDS.index(name) for name in load(path).ids_}


def assert_refused(model, path, reason="bring back 1 id "):
    before = Path(path).read_bytes()
    with pytest.raises(FileExistsError, match=f"{reason}.*force=True") as caught:
        model.save(path)
    assert "person" not in str(caught.value) and Path(path).read_bytes() == before


def in_a_fork(function, *args):
    process = multiprocessing.get_context("fork").Process(target=function, args=args, daemon=True)
    process.start()
    return process


def ended(process):
    process.join(600)
    return process.exitcode


def test_edit_saves_unless_the_block_raises(path):
    erase(path, 1)
    with pytest.raises(ZeroDivisionError), edit(path) as model:
        model.delete(IDS[2])
        raise ZeroDivisionError
    assert held(path) == set(range(60)) - {1} and os.listdir(path.parent) == [path.name]


def test_editing_a_missing_file_leaves_nothing(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"), edit(tmp_path / "absent"):
        pass
    assert not os.listdir(tmp_path)


def test_an_edit_knows_the_digests_before_and_after(path):
    before = hashlib.sha256(path.read_bytes()).hexdigest()
    with editing(path) as opened:
        opened.model.delete(IDS[0])
        assert (opened.sha256, opened.save()) == (before, hashlib.sha256(path.read_bytes()).hexdigest())


def test_a_stale_save_is_refused_until_it_is_forced(path):
    stale = load(path)
    erase(path, 1)
    stale.delete(IDS[2])
    for _ in range(2):
        assert_refused(stale, path)
    stale.save(path, force=True)
    stale.save(path)
    assert held(path) == set(range(60)) - {2}


def test_a_model_goes_stale_after_a_save_too_and_in_spite_of_saves_elsewhere(path):
    model = fitted()
    model.save(path)
    erase(path, 1)
    model.save(path.with_name("backup"))
    assert_refused(model, path)


@pytest.mark.parametrize("duplicate", COPIES)
def test_a_copy_is_as_stale_as_its_original_and_may_still_insert(path, duplicate):
    model = load(path)
    model.insert(X[[70]], ids=[IDS[70]])
    twin = duplicate(duplicate(model))
    twin.insert(X[[71]], ids=[IDS[71]])
    twin.save(path)
    assert held(path) == {*range(60), 70, 71}
    twin = duplicate(twin)
    erase(path, 71)
    assert_refused(twin, path)


@pytest.mark.parametrize("ids", [np.array(IDS), np.arange(len(X))], ids=["text", "integers"])
@pytest.mark.parametrize(
    "model",
    [
        *(estimator(2, random_state=0) for estimator in (*ESTIMATORS, kmlib.sklearn.KMeans)),
        kmlib.sklearn.make_pipeline(kmlib.sklearn.StableScaler(), kmlib.sklearn.KMeans(2, random_state=0)),
        kmlib.sklearn.make_pipeline(StandardScaler(), Birch(n_clusters=2)),
    ],
    ids=lambda model: type(model).__name__,
)
def test_every_kind_of_model_can_be_edited_and_goes_stale(model, ids, tmp_path):
    path = tmp_path / "model.kmlib"
    model.fit(X[:40], ids=ids[:40]).save(path)
    stale = [model, load(path), pickle.loads(pickle.dumps(model)), copy.copy(model), copy.deepcopy(model)]
    with edit(path) as current:
        current.delete(ids[1])
    for each in [*stale, pickle.loads(pickle.dumps(stale[1])).fit(X[:50], ids=ids[:50])]:
        assert_refused(each, path)
    current.insert(X[[1]], ids=ids[[1]])
    current.save(path)
    assert ids[1] in load(path).ids_


def test_a_pickle_holds_neither_the_path_nor_the_checksum_of_an_earlier_file(path):
    model = load(path)
    model.delete(IDS[1])
    traces = [path.name.encode(), path.read_bytes()[-32:], IDS[1].encode()]
    assert not any(trace in pickle.dumps(model) for trace in traces)


def test_a_refit_does_not_make_a_stale_model_fresh(path):
    model = load(path)
    erase(path, 1)
    assert_refused(model.set_params(n_clusters=4).fit(X[:80], ids=IDS[:80]), path)


def test_other_overwrites_work(path):
    behind = load(path)
    erase(path, 1)
    behind.delete(IDS[1])
    behind.insert(X[[70]], ids=[IDS[70]])
    behind.save(path)  # the file has changed, but 70 was never in it
    behind.insert(X[[1]], ids=[IDS[1]])
    behind.save(path)  # nobody else has written, so 1 returns on purpose
    assert held(path) == {*range(60), 70}
    fitted(range(100, 200)).save(path)  # a model that never met the file
    path.unlink()
    behind.save(path)
    path.write_text("no model")
    behind.save(path)
    assert held(path) == {*range(60), 70}


def test_a_changed_file_that_cannot_be_read_is_not_overwritten(path):
    model = load(path)
    erase(path, 1)
    path.write_bytes(path.read_bytes()[:-5])
    assert_refused(model, path, "cannot be read")


@pytest.mark.parametrize("moment", ["before the rename", "after the rename"])
def test_a_save_that_failed_can_be_repeated_but_undoes_no_erasure(path, monkeypatch, moment):
    def fail(*_):
        raise OSError(5, "Input/output error")

    model = load(path)
    model.insert(X[[70]], ids=[IDS[70]])
    with monkeypatch.context() as patch, pytest.raises(OSError, match="Input/output"):
        patch.setattr(f"kmlib._files.{'_sync' if moment.startswith('before') else '_sync_folder'}", fail)
        model.save(path)
    if moment.startswith("before"):
        model.save(path)
    erase(path, 70)
    assert_refused(model, path)


@unix_only
def test_every_way_to_name_the_file_leads_to_the_same_check(path, monkeypatch):
    link = path.with_name("link")
    link.symlink_to(path)
    monkeypatch.chdir(path.parent)
    models = [load(name) for name in (path, link, path.name)]
    erase(link, 1)
    for model in models:
        for name in (path, link, path.name):
            assert_refused(model, name)
    assert link.is_symlink()


@unix_only
def test_a_link_that_was_pointed_elsewhere_has_changed(path):
    link, newer = path.with_name("current"), path.with_name("newer")
    link.symlink_to(path)
    model = load(link)
    fitted(range(1, 60)).save(newer)
    link.unlink()
    link.symlink_to(newer)
    assert_refused(model, link)


@unix_only
def test_a_hard_link_that_keeps_erased_rows_is_pointed_out(path):
    os.link(path, path.with_name("twin"))
    with pytest.warns(UserWarning, match="hard link"):
        erase(path, 1)
    assert 1 not in held(path)


def test_saves_inside_an_edit(path):
    with pytest.raises(FileExistsError, match="bring back"), edit(path) as model:
        model.delete(IDS[1])
        model.save(path)
        with ThreadPoolExecutor(1) as pool:
            pool.submit(lambda: (model.delete(IDS[2]), model.save(path))).result(60)
        with pytest.raises(RuntimeError, match="already editing"), edit(path):
            pass
        other = load(path)
        other.delete(IDS[3])
        other.save(path)
    assert held(path) == set(range(60)) - {1, 2, 3} and os.listdir(path.parent) == [path.name]


def test_threads_that_edit_take_turns(path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda row: erase(path, row), range(40)))
    assert held(path) == set(range(40, 60))


def test_a_slow_save_is_not_overtaken_by_a_newer_one(path, monkeypatch):
    model, syncing, sync = load(path), threading.Event(), os.fsync

    def slow_the_first_time(descriptor):
        if not syncing.is_set():
            syncing.set()
            time.sleep(0.2)
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", slow_the_first_time)
    with ThreadPoolExecutor(1) as pool:
        older = pool.submit(model.save, path)
        syncing.wait(60)
        model.delete(IDS[1])
        model.save(path)
        older.result()
    assert 1 not in held(path)


@pytest.mark.parametrize("seed", range(4))
def test_writers_at_random_against_plain_sets(path, seed):
    """Each writer is a model, the rows that it should hold, and those that it had when it met the file."""
    rng, arrivals = random.Random(seed), iter(range(60, len(X)))
    stored, refusals = set(range(60)), 0
    writers = [(load(path), stored, stored) for _ in range(3)]
    for _ in range(120):
        turn, action = rng.randrange(3), rng.choice(["load", "delete", "insert", "pickle", "save", "save"])
        model, rows, met = writers[turn]
        if action == "load":
            model, rows, met = load(path), stored, stored
        elif action == "delete":
            row = rng.choice(sorted(rows))
            model.delete(IDS[row])
            rows = rows - {row}
        elif action == "insert":
            row = next(arrivals)
            model.insert(X[[row]], ids=[IDS[row]])
            rows = rows | {row}
        elif action == "pickle":
            model = pickle.loads(pickle.dumps(model))
        elif erased := rows & met - stored:
            assert_refused(model, path, f"bring back {len(erased)} id")
            refusals += 1
        else:
            model.save(path)
            stored = met = rows
        writers[turn] = model, rows, met
        assert held(path) == stored
    assert refusals


def killed_while_saving(path, how=signal.SIGKILL):
    def save():
        os.fsync = lambda _: os.kill(os.getpid(), how)
        fitted().save(path)

    assert ended(in_a_fork(save)) == -how
    (partial,) = path.parent.glob(".*.part")
    assert IDS[1].encode() in partial.read_bytes() and stat.S_IMODE(partial.stat().st_mode) == 0o600


@unix_only
@pytest.mark.parametrize(
    "name", ["model.kmlib", "[m]*.kmlib", "ż" * 127], ids=["plain", "pattern", "longest"]
)
@pytest.mark.parametrize("how", ["SIGKILL", "SIGTERM"])
def test_the_next_save_removes_what_a_killed_one_left(tmp_path, name, how):
    killed_while_saving(tmp_path / name, getattr(signal, how))
    fitted(range(2, 60), seed=1).save(tmp_path / name)
    assert os.listdir(tmp_path) == [name]


@unix_only
def test_a_leftover_is_found_after_its_model_was_renamed(path):
    killed_while_saving(path)
    erase(path.rename(path.with_name("renamed")), 1)
    assert not list(path.parent.glob(".*.part"))


def test_leftovers_of_the_first_release_go_and_other_files_stay(path):
    fitted(seed=1).save(other := path.with_name("other"))
    ours, theirs = path.read_bytes(), other.read_bytes()
    doomed = {f".{'a' * 32}.part": ours, f".{'b' * 32}.part": ours[: ours.index(IDS[2].encode())]}
    kept = {
        f".{'c' * 32}.part": theirs,
        f".{'d' * 32}.part": b"a report",
        f".other.{'e' * 32}.part": ours,
        f".being-written.{'f' * 32}.part": ours,
        "download.part": ours,
    }
    for name, content in (doomed | kept).items():
        path.with_name(name).write_bytes(content)
    with _lock.locked(path.with_name("being-written")):
        erase(path, 1)
    assert set(os.listdir(path.parent)) == {path.name, other.name, *kept}


@unix_only
def test_the_file_is_synced_then_renamed_and_then_its_folder_is_synced(path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append((os.fstat(fd).st_ino, 1 in held(path))))
    erase(path, 1)
    assert synced == [(path.stat().st_ino, True), (path.parent.stat().st_ino, False)]


@unix_only
def test_a_save_keeps_the_owner_group_and_permissions(path):
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    owners = (1234, 5678) if os.getuid() == 0 else (os.getuid(), os.getgid())
    os.chown(path, *owners)
    path.chmod(0o640)
    erase(path, 1)
    assert (path.stat().st_uid, path.stat().st_gid, stat.S_IMODE(path.stat().st_mode)) == (*owners, 0o640)


@unix_only
def test_only_a_regular_file_is_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, cause in [("pipe", "not a regular file"), (".", "is a folder"), ("no/model", "does not exist")]:
        with pytest.raises(OSError, match=cause):
            fitted().save(tmp_path / name)


@unix_only
def test_a_child_forked_inside_an_edit_waits_for_its_turn(path):
    with edit(path) as model:
        child = in_a_fork(erase, path, 1)
        child.join(0.2)
        model.delete(IDS[2])
    assert ended(child) == 0 and held(path) == set(range(60)) - {1, 2}


@unix_only
def test_four_processes_erase_250_people_each_while_some_are_killed(tmp_path):
    path, rng = tmp_path / "model.kmlib", random.Random(0)
    fitted(range(len(X))).save(path)
    load(path).delete(IDS[0])  # so that the children find the kernels loaded
    acknowledged = multiprocessing.get_context("fork").RawArray("i", 4)

    def work(job):
        while acknowledged[job] < 250:  # an acknowledged request is never repeated
            with kmlib.edit(path) as model:
                model.delete(IDS[250 * job + acknowledged[job]], missing="ignore")
            acknowledged[job] += 1

    workers, kills = [in_a_fork(work, job) for job in range(4)], 0
    for milestone in range(10, 900, 20):
        while sum(acknowledged) < milestone and any(worker.is_alive() for worker in workers):
            time.sleep(0.004 * rng.random())
        job = rng.randrange(4)
        workers[job].kill()
        assert ended(workers[job]) in (0, -signal.SIGKILL)
        kills += workers[job].exitcode != 0
        workers[job] = in_a_fork(work, job)
    assert [ended(worker) for worker in workers] == [0] * 4 and kills
    assert os.listdir(tmp_path) == [path.name]
    fitted(range(1000, len(X))).save(tmp_path / "fresh")
    assert path.read_bytes() == (tmp_path / "fresh").read_bytes()
