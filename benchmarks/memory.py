"""The job whose peak memory is measured. It imports little but kmlib, since imports count too."""

import re
import sys
from pathlib import Path

import numba
import numpy as np

import kmlib

from .timing import ITERATIONS, Row, stream, warm_up_deletion


def fit_and_forget(path: Path, name: str, k: int, threads: int, budget: float) -> Row:
    numba.set_num_threads(threads)
    model = getattr(kmlib, name)(k, max_iter=ITERATIONS, random_state=0)
    warm_up_deletion(model, np.load(path, mmap_mode="r")[:3000].copy())
    idle = _peak_bytes()
    X = np.load(path)
    row = stream(model, X, 0, budget)
    return row | {"n_rows": len(X), "input_bytes": X.nbytes, "idle_bytes": idle, "peak_bytes": _peak_bytes()}


def _peak_bytes() -> int:
    """The largest resident size of this process so far."""
    if sys.platform == "linux":  # there, getrusage inherits the parent's peak
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
