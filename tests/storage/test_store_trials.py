"""Long runs of requests on a store. KMLIB_TRIALS=20 makes them 20 times as long, which is their full size."""

import multiprocessing
import os
import random
import re
import sqlite3
from contextlib import closing, nullcontext

import numpy as np
from storage_support import bytes_in, disk_that_ends_at, run_while_killing, unix_only

from kmlib import KMeans, Store
from kmlib._storage._save import file_sha256

SCALE = int(os.environ.get("KMLIB_TRIALS", 1))
MARK = b"\xa5\x5a\xc3"


def fitted(rows, ids):
    return KMeans(3, max_iter=3, random_state=0).fit(np.array(rows), ids=list(ids))


def marked_row(number):
    """Floats between 1 and 2, whose low bytes hold a mark and the number, so that a search can find them."""
    return np.frombuffer((MARK + number.to_bytes(3) + b"\xf5\x3f") * 3, "<f8")


def marked_id(number):
    return f"<{number}>" + "x" * (1 + number * 7919 % 150)


def found_in(folder):
    content = bytes_in(folder)
    rows = {int.from_bytes(number) for number in re.findall(MARK + b"(...)\xf5\x3f", content, re.DOTALL)}
    return rows, {int(number) for number in re.findall(rb"<(\d+)>x", content)}


def run_mixed_requests(folder, held, delete, update):
    """Yields how many erased rows and ids the folder holds, at many points. `held` maps people to rows."""
    rng, size = random.Random(0), len(held)
    for number in range(size, size + 1000 * SCALE):
        action, person = rng.choice(["delete", "insert", "update"]), rng.choice(list(held))
        if action == "delete" and len(held) > size // 2:
            delete(marked_id(person))
            del held[person]
        else:
            person = person if action == "update" else number
            update(marked_row(number), marked_id(person))
            held[person] = number
        if number % 20 == 0:
            rows, ids = found_in(folder)
            assert len(rows & set(held.values())) > 0.9 * len(held) < len(ids & held.keys())
            yield len(rows - set(held.values())) + len(ids - held.keys())


def test_no_erased_row_or_id_stays_in_the_folder_and_the_file_stops_growing(tmp_path):
    held = {number: number for number in range(300)}
    with Store.create(tmp_path / "store", fitted([*map(marked_row, held)], map(marked_id, held))) as store:
        requests = run_mixed_requests(tmp_path, held, store.delete, lambda x, id: store.update([x], ids=[id]))
        assert set(requests) == {0}
        assert store.model.verify() and sorted(store.model.ids_) == sorted(map(marked_id, held))
    assert (tmp_path / "store").stat().st_size < 400_000


def test_the_same_search_finds_them_after_plain_deletes(tmp_path):
    held = {number: number for number in range(300)}
    with closing(sqlite3.connect(tmp_path / "plain", isolation_level=None)) as plain:
        plain.executescript("PRAGMA secure_delete = OFF; PRAGMA synchronous = OFF")
        plain.execute("CREATE TABLE rows (id TEXT PRIMARY KEY, x BLOB)")

        def update(x, id):
            plain.execute("REPLACE INTO rows VALUES (?, ?)", (id, x.tobytes()))

        def delete(id):
            plain.execute("DELETE FROM rows WHERE id = ?", (id,))

        for number in held:
            update(marked_row(number), marked_id(number))
        assert any(run_mixed_requests(tmp_path, held, delete, update))


@unix_only
def test_four_processes_while_some_are_killed_and_the_disk_fills(tmp_path):
    """Request r erases person r, corrects them, or adds person -r. None can hide the loss of another."""
    path, each = tmp_path / "store", 60 * SCALE
    old, new = np.random.default_rng(0).random((2, 4 * each, 3))
    with Store.create(path, fitted(old, range(4 * each))) as store:  # the children find the kernels loaded
        store.update(old[:1], ids=[0])
    acknowledged, failures = (multiprocessing.get_context("fork").RawArray("i", 4) for _ in range(2))

    def make(store, request):
        if request % 3 == 0:
            store.delete(request, missing="ignore")
        elif request % 3 == 1:
            store.update(new[[request]], ids=[request])
        elif -request not in store.model.ids_:  # it may have been killed just before it could acknowledge
            store.insert(new[[request]], ids=[-request])

    def work(job):
        with Store(path) as store:
            while acknowledged[job] < each:
                full = random.random() < 0.1
                try:
                    with disk_that_ends_at(random.randrange(200_000)) if full else nullcontext():
                        make(store, each * job + acknowledged[job])
                    acknowledged[job] += 1
                except OSError:
                    assert full
                    failures[job] += 1

    kills = run_while_killing(work, acknowledged, range(5, 4 * each - 20, 12))
    assert kills and sum(failures)
    print(f"{4 * each} requests, {kills} kills, {sum(failures)} failed writes")

    expected = {r: (new if r % 3 == 1 else old)[r] for r in range(4 * each) if r % 3}
    expected |= {-r: new[r] for r in range(2, 4 * each, 3)}
    with Store(path) as store:
        ids = store.model.ids_.tolist()
        assert sorted(ids) == sorted(expected)
        assert file_sha256(store.model) == file_sha256(fitted([expected[id] for id in ids], ids))
    content = bytes_in(tmp_path)
    assert not any(old[r].tobytes() in content for r in range(4 * each) if r % 3 < 2)
