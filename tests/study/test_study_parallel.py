"""Untimed runs give the same results wherever they run; timed runs stay here."""

import os
import socket
import sys

import pytest
from study_support import TINY, assert_same_untimed_results

from kmlib.study import Study, _tasks
from kmlib.study._tasks import Task, execute, run_all

TABLES = ["datasets", "convergence", "quality", "audit"]
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}


def process_ids(jobs, scheduler):
    """Where a timed and an untimed run were made, in the order in which they ended."""

    def report():
        return {"table": [{"pid": os.getpid()}]}

    finished = []
    tasks = [Task(report, (), ("table",), {"timed": timed}, timed) for timed in (True, False)]
    run_all(tasks, jobs, scheduler, finished.append)
    return [(row["timed"], row["pid"] == os.getpid()) for run in finished for row in run.rows["table"]]


def test_two_jobs_give_identical_results(tmp_path, measured):
    assert_same_untimed_results(Study(TINY, tmp_path, jobs=2), measured, TABLES)
    assert process_ids(2, None) == [(False, False), (True, True)]


def test_a_dask_cluster_gives_identical_results(tmp_path, measured):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **LOOPBACK) as cluster:
        address = cluster.scheduler_address
        assert_same_untimed_results(Study(TINY, tmp_path, scheduler=address), measured, TABLES)
        assert process_ids(1, address) == [(False, False), (True, True)]


def test_a_scheduler_that_does_not_answer_is_named(tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(_tasks, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(OSError, match=f"No Dask scheduler answers at {address}"):
            Study(TINY, tmp_path, scheduler=address).results("convergence")


def test_a_scheduler_without_workers_is_named(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(_tasks, "_CONNECT_SECONDS", 2)
    with (
        distributed.LocalCluster(n_workers=0, **LOOPBACK) as cluster,
        pytest.raises(OSError, match="has no workers"),
    ):
        Study(TINY, tmp_path, scheduler=cluster.scheduler_address).results("convergence")


def test_a_scheduler_without_dask_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ValueError, match=r"dask\[distributed\]"):
        Study(TINY, tmp_path, scheduler="never contacted").results("convergence")


def test_a_worker_with_other_code_refuses():
    with pytest.raises(ValueError, match="another version of kmlib"):
        execute(Task(dict, (), (), {}), "the hash of other code")
