"""Download the public sets. A file reaches its place only whole, and after its checks have passed."""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import pooch
import requests
from filelock import FileLock
from tqdm import tqdm

from ._archives import extract, find_rar_reader
from ._builtin import BUILT_IN
from ._catalogue import PUBLIC_SETS, Download, PublicSet
from ._load import (
    MissingDatasetError,
    archive_to_unpack,
    check_name,
    data_home,
    first_source,
    format_size,
    load_dataset,
    read_unpacked,
)

_PAUSES = (0, 1, 3)  # seconds before each round over the mirrors
_TIMEOUT = 30  # seconds of silence from a server
_STAGING_PREFIX = ".partial-"

Say = Callable[[str], None]


def fetch(names: str | Iterable[str] | None = None, *, progress: bool = True) -> None:
    """Put the named public sets, by default all five, whole into `data_home()`.

    Sets that are already whole are left alone. With `progress`, the sizes come first and then a bar for
    each file, on standard error. Every set is tried; one MissingDatasetError then names all that failed.
    """
    names = list(dict.fromkeys([names] if isinstance(names, str) else names or PUBLIC_SETS))
    for name in names:
        check_name(name)

    def say(message: str) -> None:
        if progress:
            print(message, file=sys.stderr, flush=True)

    home = data_home()
    wanted = []
    for name in names:
        if name in BUILT_IN:
            say(f"{name}: built in")
        elif _is_at_hand(PUBLIC_SETS[name], home / name, say):
            say(f"{name}: already here")
        else:
            wanted.append(PUBLIC_SETS[name])
    if wanted:
        sizes = ", ".join(f"{entry.name} {format_size(entry.download_bytes)}" for entry in wanted)
        total = format_size(sum(entry.download_bytes for entry in wanted))
        say(f"To download into {home}: about {total} ({sizes})")

    failures = []
    for entry in wanted:
        try:
            _fetch_set(entry, home / entry.name, say, progress)
            say(f"{entry.name}: ready")
        except (OSError, ValueError) as error:
            failures.append(f"{entry.name} ({error})")
            say(f"{entry.name}: failed")
    if failures:
        raise MissingDatasetError(f"could not fetch {'; '.join(failures)}")


def _is_at_hand(entry: PublicSet, folder: Path, say: Say) -> bool:
    """Tell whether the set is whole without a download. A placed archive is unpacked, to load faster."""
    with suppress(OSError, ValueError):
        if (archive := archive_to_unpack(entry, folder)) and os.access(folder, os.W_OK):
            with _staged(entry, folder, say) as staging:
                archive.unpack(folder / archive.file, staging)
            return True
        return load_dataset(entry.name).kind == "whole"
    return False


def _fetch_set(entry: PublicSet, folder: Path, say: Say, progress: bool) -> None:
    if entry.archive and entry.archive.holds_rar:
        find_rar_reader()  # find out before the download, not after it
    with _staged(entry, folder, say) as staging:
        for download in entry.downloads:
            present = folder / download.file
            is_good = present.is_file() and pooch.file_hash(str(present)) == download.sha256
            if not is_good:
                _try_mirrors(download, staging, say, progress)
            if entry.archive and download.file == entry.archive.file:
                if not is_good:  # keep it even if unpacking fails, for it took long to come
                    _put_in_place(staging / download.file, folder, say)
                say(f"{entry.name}: unpacking")
                entry.archive.unpack(present, staging)
            elif is_good:
                shutil.copyfile(present, staging / download.file)


@contextmanager
def _staged(entry: PublicSet, folder: Path, say: Say) -> Iterator[Path]:
    """Lend an empty folder. If it then holds the whole set, move the files into `folder`."""
    lock = FileLock(folder.with_name(f".{entry.name}.lock"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        locked = lock.acquire()
    except OSError as error:
        raise OSError(
            f"cannot write to {folder}: {error.strerror}; set KMLIB_DATA to another folder"
        ) from error
    with locked:
        for leftover in folder.glob(f"{_STAGING_PREFIX}*"):  # from a fetch that was killed
            shutil.rmtree(leftover)
        with tempfile.TemporaryDirectory(prefix=_STAGING_PREFIX, dir=folder) as scratch:
            staging = Path(scratch)
            yield staging
            read_unpacked(entry, staging)
            fetched = first_source(entry, staging)
            for file in sorted(staging.iterdir()):
                _put_in_place(file, folder, say)
        # Damaged files that the loader prefers would hide the good ones.
        while (preferred := first_source(entry, folder)) and preferred is not fetched:
            _set_aside(folder / preferred.files[0], say)


def _put_in_place(file: Path, folder: Path, say: Say) -> None:
    target = folder / file.name
    if target.is_file() and pooch.file_hash(str(target)) != pooch.file_hash(str(file)):
        _set_aside(target, say)
    file.replace(target)


def _set_aside(file: Path, say: Say) -> None:
    """Rename, and do not delete, a file that someone may have placed by hand."""
    kept = file
    while kept.exists():
        kept = kept.with_name(f"{kept.name}.old")
    file.replace(kept)
    say(f"kept the earlier {file.name} as {kept.name}")


def _try_mirrors(download: Download, staging: Path, say: Say, progress: bool) -> None:
    faults = {}
    urls = list(download.urls)
    for pause in _PAUSES:
        time.sleep(pause if urls else 0)
        for url in list(urls):
            try:
                _download(download, url, staging, progress)
            except (requests.RequestException, ValueError) as error:
                faults[url], may_pass = _diagnose(error)
                say(f"{download.file} from {urlsplit(url).netloc}: {faults[url]}")
                if not may_pass:
                    urls.remove(url)
            else:
                return
    tried = ", ".join(f"{url}: {fault}" for url, fault in faults.items())
    raise OSError(f"{tried}; you can put {download.file} into {staging.parent} by hand")


class _Bar(tqdm):
    def __bool__(self) -> bool:
        return True  # pooch advances only a bar that is true, and tqdm's is not while it has no total


def _download(download: Download, url: str, staging: Path, progress: bool) -> None:
    bar = _Bar(desc=download.file, unit="B", unit_scale=True, leave=False, disable=not progress)
    with bar, tempfile.TemporaryDirectory(dir=staging) as scratch:
        file = Path(scratch, "download")
        pooch.HTTPDownloader(progressbar=bar, chunk_size=1 << 16, timeout=_TIMEOUT)(url, str(file), None)
        if url.endswith(".zip") and not download.file.endswith(".zip"):
            file = extract(download.file, file, Path(scratch))
        if pooch.file_hash(str(file)) != download.sha256:
            raise ValueError("checksum mismatch")
        file.replace(staging / download.file)


def _diagnose(error: Exception) -> tuple[str, bool]:
    """Return a short reason, and whether the same mirror is worth another try."""
    if isinstance(error, requests.HTTPError) and error.response is not None:
        code = error.response.status_code
        return f"HTTP status {code}", code >= 500 or code in (408, 429)
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the download stopped halfway", True
    if isinstance(error, requests.exceptions.SSLError):
        return "the secure connection failed", True
    if isinstance(error, requests.RequestException):
        return "no answer", True
    return "not the expected file (checksum mismatch)", False
