"""Loading OpenMP with short spins. By default a thread spins for milliseconds at each barrier.

When another program holds a core, that starves the thread being waited for, and a deletion takes tens of
times longer. The setting is read when the library loads, so the environment is left as found.
conda-forge's scikit-learn loads the same library, so `import kmlib` runs this module first.
"""

import contextlib
import importlib
import os

if "GOMP_SPINCOUNT" not in os.environ and "OMP_WAIT_POLICY" not in os.environ:
    os.environ["GOMP_SPINCOUNT"] = "5000"
    try:
        with contextlib.suppress(ImportError):
            importlib.import_module("numba.np.ufunc.omppool")
    finally:
        del os.environ["GOMP_SPINCOUNT"]
