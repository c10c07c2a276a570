import shutil
from unittest import mock

import pytest
from study_support import TINY

from kmlib.study import Study, _clock


def _without_pauses():
    """The pauses that keep a timing fair took most of these tests' time, and no test reads a real clock."""
    return mock.patch.multiple(_clock, sleep=lambda seconds: None, _TURN_SECONDS=0, _ROUNDS=1)


@pytest.fixture(scope="module", autouse=True)
def no_pauses():
    with _without_pauses():
        yield


@pytest.fixture(scope="session")
def measured_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("measured")
    with _without_pauses():
        Study(TINY, folder).measure_all(progress=False)
    return folder


@pytest.fixture(scope="session")
def measured(measured_folder):
    return Study.read(measured_folder / "results")


@pytest.fixture
def folder(measured_folder, tmp_path):
    """A finished run that a test may spoil."""
    return shutil.copytree(measured_folder, tmp_path / "a run")
