"""Unpacking of the upstream zip files, and of the RAR files inside Botnet's."""

import shutil
import subprocess
import sys
import tempfile
import zipfile
import zlib
from pathlib import Path

BOTNET_ZIP = "detection+of+iot+botnet+attacks+n+baiot.zip"


def extract(member: str, archive: Path, folder: Path) -> Path:
    """Copy the entry whose path ends in `member` into `folder`. The archive never chooses where we write."""
    try:
        with zipfile.ZipFile(archive) as zipped:
            name = next((name for name in zipped.namelist() if f"/{name}".endswith(f"/{member}")), member)
            (target := folder / Path(member).name).write_bytes(zipped.read(name))
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError) as error:
        raise ValueError(f"not a complete zip archive ({error})") from error
    return target


def find_rar_reader() -> str:
    """Return the path of bsdtar, which Windows calls tar, or say how to install it."""
    if bsdtar := shutil.which("tar" if sys.platform == "win32" else "bsdtar"):
        return bsdtar
    raise FileNotFoundError(
        "Botnet's archive holds RAR files, and bsdtar is not installed to unpack them: run "
        "`apt install libarchive-tools`, `dnf install bsdtar` or `conda install -c conda-forge libarchive`"
    )


def unpack_botnet(archive: Path, folder: Path) -> None:
    """Write the Danmini doorbell's eleven CSV files under the names that Kaggle's copy gives them."""
    extract("Danmini_Doorbell/benign_traffic.csv", archive, folder).replace(folder / "1.benign.csv")
    for family in ("gafgyt", "mirai"):
        # Each family gets its own folder, since both have a scan.csv and a udp.csv.
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            rar = extract(f"Danmini_Doorbell/{family}_attacks.rar", archive, Path(scratch))
            run = subprocess.run([find_rar_reader(), "-xf", rar.name], cwd=scratch, capture_output=True)
            if run.returncode:
                raise OSError(f"bsdtar could not unpack {rar.name}: {run.stderr.decode(errors='replace')}")
            for attack in list(Path(scratch).rglob("*.csv")):
                attack.replace(folder / f"1.{family}.{attack.name}")
