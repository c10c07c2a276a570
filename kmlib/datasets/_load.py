"""Find a set in the data folder, read it, and check that it is the right one."""

import hashlib
import os
import tempfile
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from platformdirs import user_cache_dir

from ._archives import BOTNET_ZIP, extract, unpack_botnet
from ._builtin import BUILT_IN
from ._catalogue import PUBLIC_SETS, SAMPLE, PublicSet, Source
from ._dataset import Dataset, make_dataset

# What the readers' libraries raise on a truncated or foreign file.
_UNREADABLE = (ValueError, LookupError, TypeError, EOFError, OSError, zipfile.BadZipFile, zlib.error)


class MissingDatasetError(FileNotFoundError):
    """A public set is not in the data folder, or could not be fetched."""


@dataclass(frozen=True)
class DatasetStatus:
    """What `load_dataset(name)` would give. `detail` says which files it reads, or what to do next."""

    name: str
    state: Literal["whole", "sample", "synthetic", "missing", "damaged"]
    n_rows: int | None
    detail: str


def data_home() -> Path:
    """Return the data folder: `KMLIB_DATA` if that is set, otherwise the user's cache folder."""
    return Path(os.environ.get("KMLIB_DATA") or user_cache_dir("kmlib")).expanduser().absolute()


def load_dataset(name: str) -> Dataset:
    """Load celltype, covtype, mnist, postures, botnet, gaussian or digits. This never downloads.

    A public set comes whole if its files are in `data_home() / name`, and otherwise from a `sample.npz`
    there. With neither this raises MissingDatasetError; files that fail a check raise ValueError.
    """
    if check_name(name) in BUILT_IN:
        return BUILT_IN[name]()
    entry, folder = PUBLIC_SETS[name], data_home() / name
    try:
        if is_packed(entry, folder):
            with tempfile.TemporaryDirectory() as scratch:  # the data folder may be read-only
                return unpack(entry, folder, Path(scratch))
        if source := first_source((*entry.sources, SAMPLE), folder):
            return _read_checked(entry, source, folder)
    except ValueError as error:
        raise ValueError(
            f"{folder} does not hold the {entry.title} set: {error}; run `kmlib data fetch {name}`"
        ) from error
    raise MissingDatasetError(
        f"{entry.title} is not in {folder}: {_how_to_get(entry)}, "
        "or set KMLIB_DATA to the folder that holds your data sets"
    )


def status() -> list[DatasetStatus]:
    """Read and check every set, and report which are whole, a sample, missing or damaged."""
    return [status_of(name) for name in (*PUBLIC_SETS, *BUILT_IN)]


def status_of(name: str) -> DatasetStatus:
    try:
        dataset = load_dataset(name)
    except MissingDatasetError:
        return DatasetStatus(name, "missing", None, _how_to_get(PUBLIC_SETS[name]))
    except (ValueError, OSError) as error:
        return DatasetStatus(name, "damaged", None, str(error))
    detail = "built in" if name in BUILT_IN else f"in {data_home() / name}"
    if dataset.kind == "sample":
        detail = f"for all {PUBLIC_SETS[name].shape[0]:,} rows, {_how_to_get(PUBLIC_SETS[name])}"
    return DatasetStatus(name, "whole" if dataset.kind == "own" else dataset.kind, len(dataset.X), detail)


def check_name(name: str) -> str:
    if name not in PUBLIC_SETS and name not in BUILT_IN:
        raise ValueError(f"unknown data set {name!r}; choose from {', '.join([*PUBLIC_SETS, *BUILT_IN])}")
    return name


def format_size(n_bytes: int) -> str:
    return f"{n_bytes / 1e9:.1f} GB" if n_bytes >= 1e9 else f"{n_bytes / 1e6:.0f} MB"


def _how_to_get(entry: PublicSet) -> str:
    advice = f"run `kmlib data fetch {entry.name}` (about {format_size(entry.download_bytes)})"
    for source in entry.sources:
        absent = [file for file in source.files if not (data_home() / entry.name / file).is_file()]
        if len(absent) < len(source.files):
            return f"add {', '.join(absent)}, or {advice}"
    return advice


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_packed(entry: PublicSet, folder: Path) -> bool:
    """Whether `folder` holds the set's archive, but not its unpacked files."""
    return (folder / entry.archive).is_file() and not first_source(entry.sources, folder)


def unpack(entry: PublicSet, folder: Path, target: Path) -> Dataset:
    """Write the files of the archive in `folder` to `target`, and check them."""
    if entry.archive == BOTNET_ZIP:
        unpack_botnet(folder / entry.archive, target)
    else:
        extract(entry.sources[-1].files[0], folder / entry.archive, target)
    return _read_checked(entry, entry.sources[-1], target)


def first_source(sources: tuple[Source, ...], folder: Path) -> Source | None:
    return next((each for each in sources if all((folder / file).is_file() for file in each.files)), None)


def _read_checked(entry: PublicSet, source: Source, folder: Path) -> Dataset:
    paths = [folder / file for file in source.files]
    files = paths[0].name + (f" and {len(paths) - 1} more" if len(paths) > 1 else "")
    if source.sha256 and sha256_of(paths[0]) != source.sha256:
        raise ValueError(f"the SHA-256 of {paths[0].name} is not {source.sha256}")
    try:
        X, y = source.read(*paths)
    except PermissionError:
        raise
    except _UNREADABLE as error:
        raise ValueError(f"cannot read {files} ({' '.join(str(error).split())})") from error
    if fault := _find_fault(entry, X, y, is_sample=source is SAMPLE):
        raise ValueError(f"{files} gave {fault}")
    dataset = make_dataset(entry.name, entry.title, X, y, entry.k, "sample" if source is SAMPLE else "whole")
    if source.digest and dataset.digest != source.digest:
        raise ValueError(f"the values in {files} differ from the published ones")
    return dataset


def _find_fault(entry: PublicSet, X: np.ndarray, y: np.ndarray, is_sample: bool) -> str | None:
    n_rows, n_columns = entry.shape
    if X.shape[1:] != (n_columns,) or (len(X) > n_rows if is_sample else len(X) != n_rows):
        return f"the shape {X.shape}, where the whole set has {entry.shape}"
    if y.shape != (len(X),):
        return f"{y.size} labels for {len(X)} rows"
    if y.dtype.kind not in "iuf" or not (np.isfinite(X).all() and np.isfinite(y).all()):
        return "values that are not finite numbers"
    class_sizes = tuple(np.unique(y, return_counts=True)[1].tolist())
    if len(class_sizes) != entry.k:
        return f"{len(class_sizes)} classes in place of {entry.k}"
    if not is_sample and entry.class_sizes and class_sizes != entry.class_sizes:
        return f"class sizes {class_sizes} in place of {entry.class_sizes}"
    return None
