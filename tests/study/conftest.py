import shutil

import pytest
from study_support import TINY

from kmlib.study import Study


@pytest.fixture(scope="session")
def measured_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("measured")
    Study(TINY, folder).measure_all(progress=False)
    return folder


@pytest.fixture(scope="session")
def measured(measured_folder):
    return Study.read(measured_folder / "results")


@pytest.fixture
def folder(measured_folder, tmp_path):
    """A finished run that a test may spoil."""
    return shutil.copytree(measured_folder, tmp_path / "a run")
