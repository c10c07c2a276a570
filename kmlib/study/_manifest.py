"""What a set of results depends on. Runs are mixed only when all of it is the same."""

import hashlib
import platform
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numba

from ._code import code_digest
from ._methods import Method
from ._profiles import Profile
from ._requests import Order

_PACKAGE = Path(__file__).resolve().parents[1]
MEASURING_CODE = ("cluster/**/*.py", "sklearn/**/*.py", "study/**/*.py")
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba")


@cache
def code_hash(package: Path = _PACKAGE) -> str:
    """A hash of the measuring code's text, by which a worker is known to run the same version."""
    digest = hashlib.sha256()
    for name in sorted(
        path.relative_to(package).as_posix() for part in MEASURING_CODE for path in package.glob(part)
    ):
        # Read as text, so that a checkout with Windows line ends has the same hash.
        digest.update(f"{name}\0{(package / name).read_text(encoding='utf-8')}\0".encode())
    return digest.hexdigest()


def _processor() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def machine() -> dict[str, Any]:
    """Where the runs are made."""
    return {
        "versions": {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
        "processor": _processor(),
        "threads": numba.get_num_threads(),
    }


def subject(
    profile: Profile,
    digests: dict[str, str],
    own_table: dict[str, Any] | None,
    dtype: str,
    methods: Mapping[str, Method],
    order: Order,
) -> dict[str, Any]:
    """What is measured."""
    return {
        "profile": profile.name,
        "settings": {key: list(v) if isinstance(v, tuple) else v for key, v in asdict(profile).items()},
        "data": digests,
        "own_table": own_table,
        "dtype": dtype,
        "methods": {
            name: {"label": method.label or name, "code": code_digest(vars(method) | {"label": ""})}
            for name, method in methods.items()
        },
        "requests": {"name": order, "code": None}
        if isinstance(order, str)
        else {"name": getattr(order, "__name__", "custom"), "code": code_digest(order)},
    }


def differences(stored: dict[str, Any], wanted: dict[str, Any]) -> list[str]:
    """The keys of `wanted` that a stored manifest does not match, each with the reason where one helps."""
    return [
        key + (f" ({_REASONS[key](stored[key], value)})" if key in _REASONS and key in stored else "")
        for key, value in wanted.items()
        if stored.get(key) != value
    ]


def _method_change(then: dict[str, Any], now: dict[str, Any]) -> str:
    if then.keys() != now.keys():
        return f"measured with {', '.join(then) or 'none added'}, now {', '.join(now) or 'none added'}"
    name = next(name for name in now if now[name] != then[name])
    return f"the {'code' if now[name]['code'] != then[name]['code'] else 'label'} of {name} has changed"


def _stream_change(then: dict[str, Any], now: dict[str, Any]) -> str:
    if then["name"] == now["name"]:
        return f"the code of {now['name']} has changed"
    return f"measured with {then['name']}, now {now['name']}"


def _behaviour_change(then: dict[str, str], now: dict[str, str]) -> str:
    changed = [table for table in now | then if then.get(table) != now.get(table)]
    return f"kmlib now gives other results for {', '.join(changed)}"


_REASONS = {"methods": _method_change, "requests": _stream_change, "behaviour": _behaviour_change}


def profile_of(manifest: dict[str, Any]) -> Profile:
    settings: dict[str, Any] = {
        k: tuple(v) if isinstance(v, list) else v for k, v in manifest["settings"].items()
    }
    return Profile(**settings)
