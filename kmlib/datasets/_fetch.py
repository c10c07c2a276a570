"""Download the public sets. A file reaches its place only whole, and after its checks have passed."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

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
    sha256_of,
)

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
            is_good = present.is_file() and sha256_of(present) == download.sha256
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
            fetched = first_source(entry.sources, staging)
            for file in sorted(staging.iterdir()):
                _put_in_place(file, folder, say)
        # Damaged files that the loader prefers would hide the good ones.
        while (preferred := first_source(entry.sources, folder)) and preferred is not fetched:
            _set_aside(folder / preferred.files[0], say)


def _put_in_place(file: Path, folder: Path, say: Say) -> None:
    target = folder / file.name
    if target.is_file() and sha256_of(target) != sha256_of(file):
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
    faults = []
    for url in download.urls:
        say(f"{download.file}: from {url}")
        try:
            with tempfile.TemporaryDirectory(dir=staging) as scratch:
                _download(url, file := Path(scratch, "download"), progress)
                if url.endswith(".zip") and not download.file.endswith(".zip"):
                    file = extract(download.file, file, Path(scratch))
                if sha256_of(file) != download.sha256:
                    raise ValueError("not the expected file (checksum mismatch)")
                file.replace(staging / download.file)
                return
        except (OSError, ValueError) as error:
            faults.append(f"{url}: {error}")
    raise OSError(f"{', '.join(faults)}; you can put {download.file} into {staging.parent} by hand")


def _download(url: str, file: Path, progress: bool) -> None:
    """A fault that may pass becomes a ValueError, after which pooch tries again, three times in all."""
    import pooch  # these are slow to import, and every shell command imports this module
    import requests

    def attempt(*arguments: Any) -> None:
        try:
            pooch.HTTPDownloader(progressbar=progress, chunk_size=1 << 16, timeout=_TIMEOUT)(*arguments)
        except requests.HTTPError as error:
            code = getattr(error.response, "status_code", 500)
            raise (ValueError if code >= 500 or code in (408, 429) else OSError)(
                f"HTTP status {code}"
            ) from None
        except requests.RequestException as error:
            raise ValueError(f"the connection failed ({type(error).__name__})") from None

    pooch.core.stream_download(url, file, None, attempt, retry_if_failed=2)
