import shlex
from typing import NamedTuple

import pytest

from kmlib.cli import main


class Done(NamedTuple):
    out: str
    err: str


@pytest.fixture
def kmlib_command(tmp_path, monkeypatch, capsys):
    """Run a command in an empty folder, and insist on its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        found = main(shlex.split(command))
        done = Done(*capsys.readouterr())
        assert found == status, done.err
        if status:
            assert done.err.splitlines()[-1].startswith("kmlib: ")
        return done

    return run
