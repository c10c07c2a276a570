"""The threads of the mixture's EM: Python's own, each calling a BLAS that is held to one thread."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any
from weakref import WeakSet

from threadpoolctl import ThreadpoolController

from ._numeric._threads import borrowed_threads

_libraries = cache(ThreadpoolController)  # finding them takes milliseconds


class _SerialBlas:
    """The limit holds for the whole process, so the first thread to come sets it, and the last lifts it."""

    def __init__(self) -> None:
        self._limit: Any = None
        self.forget_users()

    def forget_users(self) -> None:
        """They are threads, which a forked child lacks. Its own first use lifts a limit that they left."""
        self._lock = threading.RLock()
        self._users: WeakSet[Any] = WeakSet()  # weak, since Ctrl-C can keep a user from signing off

    @contextmanager
    def __call__(self) -> Iterator[None]:
        user = threading.Event()  # any object that can be weakly referenced
        try:
            with self._lock:
                self._users.add(user)
                limit = _libraries().limit(limits=1, user_api="blas")  # one left behind may have been undone
                self._limit = self._limit or limit
            yield
        finally:
            with self._lock:
                self._users.discard(user)
                if not self._users and self._limit is not None:
                    limit, self._limit = self._limit, None
                    limit.restore_original_limits()


serial_blas = _SerialBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=serial_blas.forget_users)


@contextmanager
def workers() -> Iterator[Callable]:
    """Yield a `map` over as many threads as the kernels may use."""
    with serial_blas(), borrowed_threads() as n_threads:
        if n_threads == 1:
            yield map
        else:
            with ThreadPoolExecutor(n_threads) as pool:
                yield pool.map
