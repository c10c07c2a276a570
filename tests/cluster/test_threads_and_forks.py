"""Threads and forks work under Numba's default threading layer, and under the one that macOS gets."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import kmlib

FORKS = ["forks_while_a_thread_deletes_and_saves", "a_fork_while_a_thread_holds_the_locks"]
every_layer = pytest.mark.parametrize("layer", ["default", "workqueue"])


def run_cases(cases, layer, folder):
    environment = {k: v for k, v in os.environ.items() if k not in ("OMP_WAIT_POLICY", "GOMP_SPINCOUNT")}
    environment |= {"NUMBA_THREADING_LAYER": layer, "NUMBA_NUM_THREADS": "2"}
    environment["PYTHONPATH"] = str(Path(kmlib.__file__).parent.parent)
    command = [sys.executable, Path(__file__).with_name("concurrency_cases.py"), *cases]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@every_layer
def test_threads_forks_and_the_start_method(layer, tmp_path):
    run_cases(
        ["the_host_keeps_its_choices", "threads_at_once", *FORKS * hasattr(os, "fork")], layer, tmp_path
    )


@every_layer
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_of_a_parallel_program_imports_kmlib(layer, tmp_path):
    run_cases(["import_in_a_fork_of_a_parallel_program"], layer, tmp_path)
