"""What a set of results depends on. Runs are mixed only when all of it is the same."""

import hashlib
import platform
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numba

_PACKAGE = Path(__file__).resolve().parents[1]
_MEASURING_CODE = ("_engine", "_model", "cluster", "sklearn", "study")
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba")
_OWN_TABLES = ("columns", "clusters")


@cache
def code_hash() -> str:
    """A hash of the measuring code's text, by which a worker is known to run the same version."""
    paths = [path for part in _MEASURING_CODE for path in (_PACKAGE / part).rglob("*.py")]
    # Read as text, so that a checkout with Windows line ends has the same hash.
    texts = sorted(f"{path.relative_to(_PACKAGE).as_posix()}\0{path.read_text('utf-8')}\0" for path in paths)
    return hashlib.sha256("".join(texts).encode()).hexdigest()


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


def differences(stored: dict[str, Any], wanted: dict[str, Any]) -> list[str]:
    """The keys of `wanted` that a stored manifest does not match, each with the reason where one helps."""
    if "units" in wanted and "units" not in stored:
        # An earlier release recorded no units, and no true fingerprint for the two tables that use them.
        unknown = {name: new for name, new in wanted.get("behaviour", {}).items() if name in _OWN_TABLES}
        stored = stored | {"units": wanted["units"], "behaviour": stored.get("behaviour", {}) | unknown}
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
