"""Cached kernels load safely, in whatever order earlier processes compiled them."""

import subprocess
import sys
from pathlib import Path

import kmlib

FIRST_FIT = """
import numba, numpy as np, kmlib

class Untrained(kmlib.KMeans):
    def _train(self, rows, params):
        numba.threading_layer()  # raises unless the thread pool, which cached kernels link to, is loaded
        raise SystemExit(0)

Untrained(1).fit(np.ones((5, 1)))
raise SystemExit("The fit did not train.")
"""


def test_the_thread_pool_is_loaded_before_the_first_small_fit_trains():
    folder = Path(kmlib.__file__).parent.parent
    done = subprocess.run([sys.executable, "-c", FIRST_FIT], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
