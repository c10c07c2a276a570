"""Threads and forks, as a script, because Numba's threading layer is chosen once in each process."""

import faulthandler
import multiprocessing
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

X = np.random.default_rng(0).random((30_000, 12), np.float32)  # enough for every kernel to use threads


def fitted():
    import kmlib

    return kmlib.KMeans(8, max_iter=4, random_state=0).fit(X, ids=range(len(X)))


def in_a_fork(function):
    if (child := os.fork()) == 0:
        import signal

        signal.alarm(240)
        try:
            function()
            os._exit(0)
        finally:
            sys.excepthook(*sys.exc_info())
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0, "the child failed, hung or was killed"


def import_in_a_fork_of_a_parallel_program():
    import numba

    @numba.vectorize(["float32(float32)"], target="parallel")
    def doubled(value):
        return 2 * value

    doubled(X)
    assert "kmlib" not in sys.modules
    in_a_fork(fitted)


def the_host_keeps_its_choices():
    fitted().delete(0)
    modules = list(sys.modules)
    assert multiprocessing.get_start_method(allow_none=True) is None
    assert "GOMP_SPINCOUNT" not in os.environ
    if "numba.np.ufunc.omppool" in modules:  # under conda, the first of these to load sets the spin count
        assert modules.index("numba.np.ufunc.omppool") < min(
            place for place, name in enumerate(modules) if name.startswith("sklearn")
        )


def threads_at_once():
    from kmlib.sklearn import KMeans

    shared = fitted()
    labels = shared.predict(X)

    def work(_):
        own = fitted()
        for row in range(10):
            assert (shared.predict(X) == labels).all()
            own.delete(row)
        many = KMeans(100, max_iter=4, random_state=0).fit(
            X, ids=np.arange(len(X))
        )  # which has other kernels
        many.delete([0, many.seed_ids_[-1]])
        return own.cluster_centers_.tobytes(), many.labels_.tobytes()

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(work, range(4))) == {work(None)}


def forks_while_a_thread_deletes_and_saves():
    model, done = fitted(), threading.Event()

    def delete_and_save():
        for row in range(len(X) // 2):
            model.delete(list(range(2 * row, 2 * row + 2)))
            if row % 4 == 0:
                model.save("model")
            if done.is_set():
                return

    def child():
        model.predict(X)
        assert model.verify()
        model.save("child", force=True)

    with ThreadPoolExecutor(1) as pool:
        work = pool.submit(delete_and_save)
        try:
            for _ in range(6):
                in_a_fork(child)
        finally:
            done.set()
        work.result()


def a_fork_while_a_thread_holds_the_locks():
    import numba
    from numba.core.compiler_lock import global_compiler_lock

    from kmlib._engine._numeric._threads import borrowed_threads

    model, holding, done = fitted(), threading.Event(), threading.Event()

    def hold():
        with borrowed_threads(), model._state.lock:
            with global_compiler_lock:
                holding.set()
                done.wait(0.2)
            done.wait()

    def child():
        assert numba.njit(lambda: 1)() == 1
        model.delete(0)
        model.save("child")

    with ThreadPoolExecutor(1) as pool:
        pool.submit(hold)
        holding.wait()
        try:
            in_a_fork(child)
        finally:
            done.set()


if __name__ == "__main__":
    faulthandler.dump_traceback_later(500, exit=True)
    for case in sys.argv[1:]:
        globals()[case]()
