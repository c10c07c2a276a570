"""One CSV of measurements per section. Each row names the machine and the code that made it."""

import hashlib
import platform
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import numba
import pandas as pd

import kmlib.cluster
import kmlib.sklearn
from kmlib._files import write_atomically
from kmlib.study._manifest import _processor

from .peers import PEERS
from .streams import Row

_NOT_MEASURING = {"__main__.py", "markdown.py", "store.py", "tables.py"}


class Store:
    """The measurements in one folder."""

    def __init__(self, folder: Path, shrink: int = 1) -> None:
        self.folder = folder
        self.stamp = {
            "processor": _processor(),
            "threads": numba.get_num_threads(),
            "versions": _versions(),
            "code": _code_digest(),
            "shrink": shrink,
        }

    def read(self, section: str) -> pd.DataFrame:
        path = self.folder / f"{section}.csv"
        if not path.exists():
            return pd.DataFrame(columns=["set", *self.stamp])
        return pd.read_csv(path, dtype={"code": str})

    def has(self, section: str, name: str) -> bool:
        """Whether this machine has measured the set with the present code."""
        rows = self.read(section)
        return bool(_matching(rows, {"set": name, **self.stamp}).any())

    def replace(self, section: str, name: str, measured: list[Row]) -> None:
        """Store a set's rows. Rows from another machine go, so that no mean mixes two machines."""
        old = self.read(section)
        machine = {key: self.stamp[key] for key in ("processor", "threads", "shrink")}
        kept = old[_matching(old, machine) & (old.set != name)].to_dict("records")
        rows = pd.DataFrame(kept + [{"set": name, **row, **self.stamp} for row in measured])
        write_atomically(
            self.folder / f"{section}.csv", rows.to_csv(index=False, float_format="%.6g").encode()
        )


def _matching(rows: pd.DataFrame, values: Row) -> pd.Series:
    return (rows[list(values)] == pd.Series(values)).all(axis=1)


def _versions() -> str:
    found = [f"Python {platform.python_version()}"]
    for package in ("numpy", "numba", *PEERS.values()):
        with suppress(PackageNotFoundError):
            found.append(f"{package} {version(package)}")
    return ", ".join(found)


def _code_digest() -> str:
    folders = [Path(file).parent for file in (kmlib.cluster.__file__, kmlib.sklearn.__file__, __file__)]
    files = [
        path for folder in folders for path in sorted(folder.rglob("*.py")) if path.name not in _NOT_MEASURING
    ]
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:12]
