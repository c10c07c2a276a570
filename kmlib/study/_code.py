"""A digest of a user's function or class, which changes when its code does and ignores comments."""

import copyreg
import hashlib
import random
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

_LIBRARY_FOLDERS = [
    Path(__file__).resolve().parents[1],
    *(Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "purelib", "platlib")),
]
_GENERATORS = (random.Random, np.random.RandomState, np.random.Generator)  # their state changes with use


def code_digest(value: Any) -> str:
    """Covers the bytecode of `value`, and the user's functions, classes and values that it refers to.

    Bytecode, because a class that was defined in a notebook has no source file.
    """
    return hashlib.sha256("\0".join(_parts(value, {})).encode(errors="replace")).hexdigest()[:16]


def _is_library(module_name: str | None) -> bool:
    """Whether a module is installed, and so is known by its version and not by its code."""
    if module_name in sys.builtin_module_names:
        return True
    file = getattr(sys.modules.get(module_name or ""), "__file__", None)
    installed = file and any(Path(file).resolve().is_relative_to(folder) for folder in _LIBRARY_FOLDERS)
    return bool(installed) and module_name != "__main__"


def _parts(value: Any, seen: dict[int, Any]) -> Iterator[str]:
    if value is None or isinstance(value, str | bytes | int | float | complex | range | np.generic | Path):
        yield repr(value)
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield f"{value.dtype}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}"
    elif isinstance(value, set | frozenset):
        yield from sorted(map(code_digest, value))
    elif isinstance(value, tuple):
        for part in value:
            yield from _parts(part, seen)
    elif id(value) not in seen:
        seen[id(value)] = value  # kept alive, so that its id is not given to another
        yield from _parts(_contents(value), seen)


def _contents(value: Any) -> tuple:
    if isinstance(value, list | np.ndarray):
        return tuple(value)
    if isinstance(value, dict):
        return tuple(value.items())
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, value.co_consts
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, property | cached_property):
        return (value.fget if isinstance(value, property) else value.func,)
    if isinstance(value, ModuleType | BuiltinFunctionType | np.ufunc):
        return (value.__name__,)
    if isinstance(value, FunctionType) and not _is_library(value.__globals__.get("__name__")):
        captured = tuple(cell.cell_contents for cell in value.__closure__ or ())
        used = _named(value.__globals__, sorted(_names(value.__code__)))
        return value.__code__, value.__defaults__, value.__kwdefaults__, captured, *used
    if hasattr(value, "__wrapped__"):  # static methods, caches, compiled kernels and libraries' decorators
        return value.__wrapped__, getattr(value, "__code__", None)
    if isinstance(value, type | FunctionType) and _is_library(value.__module__):
        return value.__qualname__, getattr(sys.modules[value.__module__.split(".")[0]], "__version__", None)
    if isinstance(value, type):
        # Python and scikit-learn attach bookkeeping of their own, which varies from process to process.
        members = [
            (name, member)
            for name, member in vars(value).items()
            if not name.startswith(("__", "_abc_")) or isinstance(member, FunctionType)
        ]
        return *value.__bases__, *members
    return type(value), _state(value)


def _state(value: Any) -> Any:
    """What an object holds, as `pickle` would find it. A lock or an open file has only its type."""
    if not _is_library(type(value).__module__) and hasattr(value, "__dict__"):
        return vars(value)
    if not isinstance(value, _GENERATORS) and not hasattr(value, "__get__"):
        with suppress(Exception):  # each library has its own way to refuse
            reduce = copyreg.dispatch_table.get(type(value), lambda each: each.__reduce_ex__(4))
            return [list(part) if isinstance(part, Iterator) else part for part in reduce(value)]
    return None


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(
        *(_names(inner) for inner in code.co_consts if isinstance(inner, CodeType))
    )


def _named(namespace: dict[str, Any], names: list[str], within: tuple = ()) -> Iterator[Any]:
    """The values that have these names, here and in the user's modules among them."""
    for value in (namespace[name] for name in names if name in namespace):
        yield value
        if isinstance(value, ModuleType) and not _is_library(value.__name__) and value not in within:
            yield from _named(vars(value), names, (*within, value))
