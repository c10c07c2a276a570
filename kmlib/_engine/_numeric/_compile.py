"""The one way kernels are compiled and cached."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding, ir
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.np.ufunc.parallel import _launch_threads


@cache
def _digest(file: Path) -> str:
    """A digest of a file and of the kernel files that it imports.

    Numba refreshes its cache only when a kernel's own file changes, but kernels inline each other across
    files. Cache entries are named after the function, so the name carries this digest.
    """
    source = file.read_text("utf-8")
    imported = [
        file.parents[len(dots) - 1].joinpath(*name.split(".")).with_suffix(".py")
        for dots, name in re.findall(r"^from (\.+)([\w.]+) import", source, re.MULTILINE)
    ]
    parts = [_digest(path) for path in imported if path.is_file() and path.stem != "_threads"]
    return hashlib.sha256("".join([source, *parts]).encode()).hexdigest()[:8]


class _OnlyForLinking(JITCodeLibrary):
    """Code that callers take in whole, so that optimizing it and making machine code of it can wait for them.

    Numba would do both for each kernel in a chain of calls, every time with all the kernels below it.
    """

    def _optimize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # which keeps it
        self._finalized = False
        stand_in = self._codegen._create_empty_module(self.name)
        for variable in self._final_module.global_variables:
            if "NumbaEnv" in variable.name:  # Numba stores a pointer there
                pointer = ir.GlobalVariable(stand_in, ir.IntType(64), variable.name)
                pointer.linkage, pointer.initializer = "common", ir.IntType(64)(0)
        self._final_module = binding.parse_assembly(str(stand_in))


class _InnerCompiler(Compiler):
    def compile_extra(self, function: Callable) -> Any:
        self.state.library = _OnlyForLinking(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _Cache(FunctionCache):
    """Numba's cache on disk, made safe for processes that compile at the same time, in any order."""

    def _choose_files(self, signature: Any, codegen: Any) -> None:
        # Numba numbers a function's versions without a lock, so a race could file one under another's name.
        version = hashlib.sha256(f"{signature}{codegen.magic_tuple()}".encode()).hexdigest()[:12]
        name, stamp = f"{self._impl.filename_base}-{version}", self._impl.locator.get_source_stamp()
        self._cache_file = IndexDataCacheFile(self.cache_path, name, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        _launch_threads()  # A kernel compiled against a cached parallel one forgets this, and would crash.
        self._choose_files(sig, target_context.codegen())
        return super().load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        self._choose_files(sig, data.codegen)
        super().save_overload(sig, data)


def kernel(*, allocates: bool = False, inner: bool = False, **options: Any) -> Callable[[Callable], Any]:
    """Compile a function. An `inner` one is called by other kernels only, and needs no Python wrapper.

    Kernels that do not allocate skip reference counting, whose atomic updates make threads contend.
    """
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "no_cpython_wrapper": inner}
    options["_nrt"] = allocates or options.get("parallel", False)

    def compile_function(function: Callable) -> Any:
        function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename))}"
        if inner:
            return numba.njit(pipeline_class=_InnerCompiler, **options)(function)
        dispatcher: Any = numba.njit(**options)(function)
        with suppress(RuntimeError):  # no writable cache folder: compile in each process
            dispatcher._cache = _Cache(function)
        return dispatcher

    return compile_function
