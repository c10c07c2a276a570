import shutil

import pytest
import toy_project

from kmlib.pipeline import run_report


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """The toy project, standing in for kmlib's own notebooks and study."""
    toy_project.create(tmp_path / "checkout")
    toy_project.use(tmp_path / "checkout", monkeypatch)
    return tmp_path / "checkout"


@pytest.fixture(scope="session")
def _toy_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toy")
    toy_project.create(folder / "checkout")
    with pytest.MonkeyPatch.context() as monkeypatch:
        toy_project.use(folder / "checkout", monkeypatch)
        return run_report("paper", folder / "run", progress=False).parent


@pytest.fixture
def run(_toy_run, checkout, tmp_path):
    """The folder of a finished run of the toy project."""
    return shutil.copytree(_toy_run, tmp_path / "run")
