"""The set-up files agree with each other."""

import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).resolve().parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
CONDA_NAMES = {
    "jupyter-client": "jupyter_client",
    "matplotlib": "matplotlib-base",
    "nbconvert": "nbconvert-core",
    "seaborn": "seaborn-base",
}


def test_conda_environment_has_the_dependencies_and_bounds_of_pyproject():
    extras = PROJECT["optional-dependencies"]
    wanted = [*PROJECT["dependencies"], *extras["lab"], *extras["test"]]
    wanted = [line for line in wanted if ";" not in line]  # conda finds a platform's builds by itself
    expected = [re.sub(r"^[\w-]+", lambda name: CONDA_NAMES.get(name[0], name[0]), line) for line in wanted]

    *packages, from_pip = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]

    assert sorted(packages) == sorted([*expected, "libarchive", "pip", f"python{PROJECT['requires-python']}"])
    assert from_pip == {"pip": ["-e ."]}


def test_the_lock_has_numba_for_every_platform_and_only_public_addresses():
    text = (ROOT / "uv.lock").read_text()
    packages = tomllib.loads(text)["package"]
    for name in ("numba", "llvmlite"):
        wheels = " ".join(
            wheel["url"] for each in packages if each["name"] == name for wheel in each["wheels"]
        )
        for platform in (r"macosx\w*x86_64", r"macosx\w*arm64", r"manylinux\w*x86_64", "win_amd64"):
            assert re.search(f"cp311-{platform}", wheels), (name, platform)
    assert set(re.findall(r"://([^/]*)", text)) == {"pypi.org", "files.pythonhosted.org"}


def test_citation_gives_the_version_and_licence_of_the_package():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text())
    assert (citation["version"], citation["license"]) == (PROJECT["version"], PROJECT["license"])


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
@pytest.mark.parametrize(("fetch_status", "goes_on"), [(0, True), (1, True), (130, False)])
def test_make_paper_goes_on_after_a_failed_download_but_not_after_an_interruption(
    tmp_path, fetch_status, goes_on
):
    for name, script in {"uv": "", "kmlib": f'echo "ran $*"; [ $1 = report ] || exit {fetch_status}'}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    command = ["make", "-s", "-f", ROOT / "Makefile", "paper", "UV=./uv", "BIN=.", "ARGS="]
    make = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    ran = [line for line in make.stdout.splitlines() if line.startswith("ran ")]
    assert ran == ["ran data fetch"] + ["ran report --profile paper --out kmlib-paper"] * goes_on
    assert (make.returncode == 0) == goes_on
