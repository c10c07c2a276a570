"""What a set of results depends on. Runs are mixed only when all of it is the same."""

import hashlib
import platform
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numba

from ._profiles import Profile

_PACKAGE = Path(__file__).resolve().parents[1]
# Drawing, downloading and the command line cannot change a measurement, so they are left out.
MEASURING_CODE = (
    "cluster/**/*.py",
    "study/**/*.py",
    "datasets/_builtin.py",
    "datasets/_dataset.py",
    "datasets/_upstream.py",
)
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba")


@cache
def code_hash(package: Path = _PACKAGE) -> str:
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


def conditions(
    profile: Profile, digests: dict[str, str], own_table: dict[str, Any] | None, dtype: str
) -> dict[str, Any]:
    """The part of the manifest that is fixed before the first run."""
    return {
        "profile": profile.name,
        "settings": {key: list(v) if isinstance(v, tuple) else v for key, v in asdict(profile).items()},
        "data": digests,
        "own_table": own_table,
        "dtype": dtype,
        "code": code_hash(),
        "versions": {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
        "processor": _processor(),
        "threads": numba.get_num_threads(),
    }


def profile_of(manifest: dict[str, Any]) -> Profile:
    settings: dict[str, Any] = {
        k: tuple(v) if isinstance(v, list) else v for k, v in manifest["settings"].items()
    }
    return Profile(**settings)
