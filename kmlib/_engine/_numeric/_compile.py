"""The one way kernels are compiled and cached."""

import gc
import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding, ir
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from ._cache import KernelCache


@cache
def _digest(file: Path) -> str:
    """A digest of a file and of the kernel files that it imports.

    Kernels inline each other across files, so the name under which one is cached carries this digest.
    """
    source = file.read_text("utf-8")
    imported = [
        file.parents[len(dots) - 1].joinpath(*name.split(".")).with_suffix(".py")
        for dots, name in re.findall(r"^from (\.+)([\w.]+) import", source, re.MULTILINE)
    ]
    parts = [_digest(path) for path in imported if path.is_file() and path.stem not in ("_cache", "_threads")]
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


class _OuterCompiler(Compiler):
    def compile_extra(self, function: Callable) -> Any:
        """Numba makes millions of small objects, which the collector would look through again and again."""
        collecting = gc.isenabled()
        try:
            gc.disable()
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


def kernel(*, allocates: bool = False, inner: bool = False, **options: Any) -> Callable[[Callable], Any]:
    """Compile a function. An `inner` one is called by other kernels only, and needs no Python wrapper.

    Kernels that do not allocate skip reference counting, whose atomic updates make threads contend.
    """
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "no_cpython_wrapper": inner}
    options["_nrt"] = allocates

    def compile_function(function: Callable) -> Any:
        function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename))}"
        if inner:
            return numba.njit(pipeline_class=_InnerCompiler, **options)(function)
        dispatcher: Any = numba.njit(pipeline_class=_OuterCompiler, **options)(function)
        dispatcher._cache = KernelCache(function)
        return dispatcher

    return compile_function
