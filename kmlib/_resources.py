"""Where the source, the notebooks and the committed data are, in a wheel and in a checkout."""

import hashlib
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent


def _bundled(name: str) -> Path:
    # A wheel carries these folders inside the package; a checkout keeps them at its top level.
    in_wheel = _PACKAGE / "_bundled" / name
    return in_wheel if in_wheel.is_dir() else _PACKAGE.parent / name


def notebooks_dir() -> Path:
    """The folder of the report's notebooks."""
    return _bundled("notebooks")


def data_dir() -> Path:
    """The folder of `published.csv` and of `results/`, the committed measurements."""
    return _bundled("data")


@cache
def source_digest(folder: Path = _PACKAGE) -> str:
    """A hash of the Python files under a folder, by default kmlib's own, as this process first saw them."""
    # Read as text, so that a checkout with Windows line ends has the same hash.
    texts = {path.relative_to(folder).as_posix(): path.read_text("utf-8") for path in folder.rglob("*.py")}
    return hashlib.sha256(repr(sorted(texts.items())).encode()).hexdigest()
