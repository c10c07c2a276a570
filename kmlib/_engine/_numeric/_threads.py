"""How many of Numba's threads the kernels may use, on any threading layer and after any fork."""

import contextlib
import importlib
import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from numba.core.compiler_lock import global_compiler_lock

parallel: Any = importlib.import_module("numba.np.ufunc.parallel")  # some of its names appear at run time
_FORKED_WITHOUT_EXEC = 0x40  # Linux's PF_FORKNOEXEC


def _inherited_a_pool() -> bool:
    """Whether this process is a fork whose parent may have started OpenMP before kmlib was imported."""
    try:
        flags = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6])
        return bool(flags & _FORKED_WITHOUT_EXEC) and (
            parallel._is_initialized or b"/libgomp.so" in Path("/proc/self/maps").read_bytes()
        )
    except OSError:  # not Linux, so not GNU OpenMP
        return False


_OWNER = None if _inherited_a_pool() else os.getpid()
_WORKQUEUE = threading.RLock()


def forked() -> bool:
    """Whether this process is a fork, in which GNU OpenMP aborts as soon as a second thread is used."""
    return os.getpid() != _OWNER


def thread_count() -> int:
    """The most threads that `borrowed_threads` can give. Numba's own getter takes two locks on each call."""
    if forked():
        return 1
    return parallel._get_num_threads() if parallel._is_initialized else parallel.get_num_threads()


class borrowed_threads:
    """How many threads the block's kernels may use. With one, they must enter no parallel region.

    The workqueue layer aborts the process when two Python threads use it at once. There, the first to
    come has the pool, and the others work alone rather than wait.
    """

    __slots__ = ("_has_the_queue",)

    def __enter__(self) -> int:
        count = thread_count()
        exclusive = count > 1 and parallel._threading_layer == "workqueue"
        self._has_the_queue = exclusive and _WORKQUEUE.acquire(blocking=False)
        return 1 if exclusive and not self._has_the_queue else count

    def __exit__(self, *_: object) -> None:
        if self._has_the_queue:
            _WORKQUEUE.release()


def each_in_a_thread(work: Callable[[Any], Any], items: Sequence) -> list:
    """`work` on each item, side by side. The kernels within then use one thread each.

    The caller works too: with only a pool's `map`, a request to several small runs takes a third longer.
    """
    n_threads, results = thread_count(), [None] * len(items)
    if n_threads < 2 or len(items) < 2 * n_threads:
        return list(map(work, items))
    waiting: deque = deque([*enumerate(items), *[None] * n_threads])

    def take_turns() -> None:
        try:
            parallel.set_num_threads(1)
            for place, item in iter(waiting.popleft, None):
                results[place] = work(item)
        except BaseException:
            waiting.extendleft([None] * n_threads)  # the others stop too
            raise
        finally:
            parallel.set_num_threads(n_threads)

    with ThreadPoolExecutor(n_threads - 1) as pool:
        helpers = [pool.submit(take_turns) for _ in range(n_threads - 1)]
        take_turns()
        for helper in helpers:
            helper.result()
    return results


def _leave_the_start_method_open() -> None:
    """To make a lock between processes, Numba fixes multiprocessing's start method for the whole program.

    It does without that lock under "spawn", and `_fork_between_compilations` does its job for forks.
    """
    if parallel._backend_init_process_lock is None:
        parallel._backend_init_process_lock = contextlib.nullcontext()


def _fork_between_compilations() -> None:
    """A child would wait for ever for a lock of Numba's that another thread held at the fork."""
    if hasattr(os, "register_at_fork"):
        # Hooks before a fork run in reverse, so the compiler's lock is taken first, as in Numba.
        for lock in (parallel._backend_init_thread_lock, global_compiler_lock._lock):
            os.register_at_fork(
                before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
            )


_leave_the_start_method_open()
_fork_between_compilations()
