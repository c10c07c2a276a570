"""How many of Numba's threads the kernels may use, and two guards against GNU OpenMP's habits."""

import contextlib
import importlib
import os
from collections.abc import Iterator

import numba

_OWNER = os.getpid()


def forked() -> bool:
    """Whether this process is a fork, in which GNU OpenMP aborts as soon as a second thread is used."""
    return os.getpid() != _OWNER


def thread_count() -> int:
    return 1 if forked() else numba.get_num_threads()


@contextlib.contextmanager
def borrowed_threads() -> Iterator[int]:
    """How many threads the block's kernels may use. With one, they must enter no parallel region."""
    yield thread_count()


def _load_openmp_with_short_spins() -> None:
    """By default a thread spins for milliseconds at each barrier.

    When another program holds a core, that starves the thread being waited for, and a deletion takes
    tens of times longer. The setting is read when the library loads, so the environment is left as found.
    """
    if "GOMP_SPINCOUNT" in os.environ or "OMP_WAIT_POLICY" in os.environ:
        return
    os.environ["GOMP_SPINCOUNT"] = "5000"
    try:
        with contextlib.suppress(ImportError):
            importlib.import_module("numba.np.ufunc.omppool")
    finally:
        del os.environ["GOMP_SPINCOUNT"]


_load_openmp_with_short_spins()
