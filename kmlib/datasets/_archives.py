"""Unpacking of the upstream zip files, and of the RAR files inside Botnet's."""

import shutil
import subprocess
import tempfile
import zipfile
import zlib
from pathlib import Path


def extract(member: str, archive: Path, folder: Path) -> Path:
    """Copy the entry whose path ends in `member` into `folder`. The archive never chooses where we write."""
    target = folder / Path(member).name
    try:
        with zipfile.ZipFile(archive) as zipped:
            matches = [name for name in zipped.namelist() if f"/{name}".endswith(f"/{member}")]
            if not matches:
                raise ValueError(f"the zip archive holds no {member}")
            with zipped.open(matches[0]) as source, target.open("wb") as file:
                shutil.copyfileobj(source, file)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise ValueError(f"not a complete zip archive ({error})") from error
    return target


def find_rar_reader() -> str:
    """Return the path of bsdtar, or say how to install it."""
    if bsdtar := shutil.which("bsdtar"):
        return bsdtar
    tar = shutil.which("tar")  # on Windows and macOS this is bsdtar under another name
    if tar and b"bsdtar" in subprocess.run([tar, "--version"], capture_output=True).stdout:
        return tar
    raise FileNotFoundError(
        "Botnet's archive holds RAR files, and bsdtar is not installed to unpack them: run "
        "`apt install libarchive-tools`, `dnf install bsdtar` or `conda install -c conda-forge libarchive`"
    )


def unpack_botnet(archive: Path, folder: Path) -> None:
    """Write the Danmini doorbell's eleven CSV files under the names that Kaggle's copy gives them."""
    bsdtar = find_rar_reader()
    extract("Danmini_Doorbell/benign_traffic.csv", archive, folder).replace(folder / "1.benign.csv")
    for family in ("gafgyt", "mirai"):
        # Each family gets its own folder, since both have a scan.csv and a udp.csv.
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            rar = extract(f"Danmini_Doorbell/{family}_attacks.rar", archive, Path(scratch))
            run = subprocess.run([bsdtar, "-xf", rar.name], cwd=scratch, capture_output=True)
            if run.returncode:
                reason = " ".join(run.stderr.decode(errors="replace").split())
                raise OSError(f"bsdtar could not unpack {rar.name}: {reason}")
            for attack in list(Path(scratch).rglob("*.csv")):
                attack.replace(folder / f"1.{family}.{attack.name}")
