"""The k-means estimators give the same bits on any thread count, row order and processor."""

import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from cluster_support import ESTIMATORS, K_MEANS, assert_same_bits, blobs, both_dtypes, every_k_means, grid

import kmlib

HERE, PACKAGE = Path(__file__).parent, Path(kmlib.__file__).parent


def fingerprints(estimators):
    """Centres, labels and loss after a fit and after deletions, on inputs large enough for threads."""
    weights = np.random.default_rng(0).random(12_000)
    inputs = {
        "smooth": (blobs(12_000, 19, dtype=np.float32), None),
        "ties": (grid(12_000, 3, dtype=np.float32), None),
        "weighted": (blobs(12_000, 5), weights),
    }
    found = {}
    for estimator in estimators:
        for name, (X, sample_weight) in inputs.items():
            model = estimator(5, max_iter=8, random_state=0).fit(
                X, ids=range(len(X)), sample_weight=sample_weight
            )
            states = [model.cluster_centers_.tobytes()]
            for request in [*range(10), list(range(100, 400))]:
                model.delete(request)
                states.append(model.cluster_centers_.tobytes())
            found[estimator.__name__, name] = (
                *states,
                model.labels_.tobytes(),
                getattr(model, "inertia_", None),
            )
    return found


def run_python(code, folder, **environment):
    environment = os.environ | {key: str(value) for key, value in environment.items()}
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


@pytest.mark.skipif(numba.config.NUMBA_NUM_THREADS < 2, reason="needs two threads")
def test_one_thread_and_two():
    threads, results = numba.get_num_threads(), []
    try:
        for count in (1, 2):
            numba.set_num_threads(count)
            results.append(fingerprints(ESTIMATORS))
    finally:
        numba.set_num_threads(threads)
    assert [key for key in results[0] if results[0][key] != results[1][key]] == []


def test_kernels_compiled_for_a_generic_processor(tmp_path):
    code = "import pickle, sys, test_same_bits_everywhere as t\n"
    code += "pickle.dump(t.fingerprints(t.K_MEANS), sys.stdout.buffer)"
    paths = os.pathsep.join(map(str, [HERE, PACKAGE.parent]))
    output = run_python(code, tmp_path, PYTHONPATH=paths, NUMBA_CPU_NAME="generic", NUMBA_NUM_THREADS=3)
    generic, native = pickle.loads(output), fingerprints(K_MEANS)
    assert [key for key in native if generic[key] != native[key]] == []


@every_k_means
@both_dtypes
@pytest.mark.parametrize("rows", [blobs, grid])
@pytest.mark.parametrize("n_people", [3000, 400])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_shuffle_that_carries_the_ids(estimator, dtype, rows, n_people, weighted):
    rng = np.random.default_rng(0)
    X, ids, order = rows(3000, dtype=dtype), np.arange(3000) % n_people, rng.permutation(3000)
    weights = rng.random(3000) if weighted else np.ones(3000)
    plain, shuffled = (
        estimator(6, random_state=0).fit(
            X[take], ids=ids[take], sample_weight=weights[take] if weighted else None
        )
        for take in (slice(None), order)
    )
    assert_same_bits(shuffled.cluster_centers_, plain.cluster_centers_)
    assert_same_bits(shuffled.labels_, plain.labels_[order])


def test_a_read_only_install_without_a_cache_folder(tmp_path):
    """Root ignores permissions, so plain files stand where the cache folders would be made."""
    shutil.copytree(PACKAGE, tmp_path / "kmlib", ignore=shutil.ignore_patterns("__pycache__"))
    for init in tmp_path.rglob("__init__.py"):
        init.with_name("__pycache__").touch()
    blocked = tmp_path / "kmlib" / "__pycache__"
    code = """
import sys, kmlib, kmlib.cluster
print(kmlib.__file__, *sorted({"matplotlib", "papermill"} & set(sys.modules)))
print(sorted(kmlib.KMeans(2, random_state=0).fit([[0.0], [1], [90], [91]]).cluster_centers_.ravel().tolist()))
"""
    output = run_python(
        code, tmp_path, HOME=blocked, XDG_CACHE_HOME=blocked, NUMBA_CACHE_DIR="", PYTHONPATH=tmp_path
    )
    assert output.decode().splitlines() == [str(tmp_path / "kmlib" / "__init__.py"), "[0.5, 90.5]"]
