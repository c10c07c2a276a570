"""The one way kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

# Numba refreshes its cache only when a kernel's own file changes, but kernels inline each other across
# files. Cache entries are named after the function, so the name carries a digest of every kernel file.
_KERNEL_FILES = ("_compile", "_simd", "_keyed", "_exact", "_distance", "_assign", "_update", "_walk")
_DIGEST = hashlib.sha256(
    b"".join(Path(__file__).with_name(f"{name}.py").read_bytes() for name in _KERNEL_FILES)
).hexdigest()[:8]


def kernel(*, allocates: bool = False, inner: bool = False, **options: Any) -> Callable[[Callable], Any]:
    """Compile a function. An `inner` one is called by other kernels only, and needs no Python wrapper.

    Kernels that do not allocate skip reference counting, whose atomic updates make threads contend.
    """
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "no_cpython_wrapper": inner}
    options["_nrt"] = allocates or options.get("parallel", False)

    def compile_function(function: Callable) -> Any:
        function.__qualname__ += f"_{_DIGEST}"
        if inner:
            return numba.njit(**options)(function)
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # no writable cache folder: compile in each process
            return numba.njit(**options)(function)

    return compile_function
