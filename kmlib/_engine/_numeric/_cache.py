"""Compiled kernels on disk. Numba's own cache ignores a folder that it cannot write to, as in an image."""

import hashlib
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from uuid import uuid4

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.np.ufunc.parallel import _launch_threads
from platformdirs import user_cache_path


class KernelCache(NullCache):
    """One file for each version of a kernel, so that processes may compile at the same time, in any order."""

    def __init__(self, function: Callable) -> None:
        self._function = function

    def _files(self, signature: Any, codegen: Any) -> list[Path]:
        """Where a version may lie, in the order in which to try writing it."""
        source = Path(self._function.__code__.co_filename)
        beside = source.with_name("__pycache__")
        if not (chosen := numba.config.CACHE_DIR):  # type: ignore[attr-defined]
            folders = [beside, user_cache_path("kmlib", appauthor=False) / "kernels"]
        else:
            folders = [Path(chosen) / "kmlib", *([] if os.access(beside, os.W_OK) else [beside])]
        facts = signature, codegen.magic_tuple(), numba.__version__, sys.implementation.cache_tag
        version = hashlib.sha256(repr(facts).encode()).hexdigest()[:12]
        return [folder / f"{source.stem}.{self._function.__qualname__}-{version}.nbc" for folder in folders]

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        _launch_threads()  # which gives kernels their entry to the thread pool
        rtsys.initialize(target_context)  # all that loading needs of `refresh`, which takes a while
        for file in self._files(sig, target_context.codegen()):
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                return CompileResult._rebuild(target_context, *pickle.loads(file.read_bytes()))
        _say_that_it_compiles()
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        for file in self._files(sig, cres.codegen):
            draft = file.with_suffix(f".{uuid4().hex}")
            with suppress(OSError):  # with no folder to write to, each process compiles
                file.parent.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(dumps(cres._reduce()))
                draft.replace(file)
                return


@cache  # once in a process
def _say_that_it_compiles() -> None:
    """Only to somebody who is waiting: a notebook that is run by a program takes no input."""
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    if getattr(getattr(shell, "kernel", None), "_allow_stdin", False) or (sys.stderr and sys.stderr.isatty()):
        print("kmlib is compiling kernels for this machine. That happens only once.", file=sys.stderr)
