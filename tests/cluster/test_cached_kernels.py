"""Cached kernels load safely, in whatever order and at whatever moments other processes compiled them."""

import os
import subprocess
import sys
from pathlib import Path

import kmlib

KERNELS = """
from kmlib._engine._numeric._compile import kernel

@kernel()
def item_size(values):
    return values.itemsize
"""
IMPORTS = "import numba, numpy as np\nfrom kernels import item_size\n"
# Each of two racing processes would find no index, and so take the first file name for its own version.
RACING = "numba.core.caching.IndexDataCacheFile._load_index = lambda self: {}\n"


def run(folder, code):
    environment = os.environ | {"PYTHONPATH": str(Path(kmlib.__file__).parents[1])}
    done = subprocess.run(
        [sys.executable, "-c", IMPORTS + code], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_versions_that_were_compiled_in_a_race_all_load_with_the_thread_pool_started(tmp_path):
    (tmp_path / "kernels.py").write_text(KERNELS)
    sizes = "print(item_size(np.ones(1, 'f4')), item_size(np.ones(1, 'f8')))\n"
    assert run(tmp_path, RACING + sizes) == ["4", "8"]

    # `threading_layer` raises unless the pool, which cached parallel kernels link to, is loaded.
    report = "numba.threading_layer()\nprint(item_size.stats.cache_hits.total())"
    assert run(tmp_path, sizes + report) == ["4", "8", "2"]
