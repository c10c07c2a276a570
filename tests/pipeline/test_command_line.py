import subprocess
import sys

import pytest

import kmlib.datasets
import kmlib.pipeline
from kmlib.cli import main


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KMLIB_DATA", str(tmp_path / "no data"))
    rows = "".join(f"p{row},{row},{row % 7}.5,{'ab'[row % 2]}\n" for row in range(20))
    (tmp_path / "people.csv").write_text("person,age,score,group\n" + rows)
    (tmp_path / "holes.csv").write_text("age,score\n1,2\n3,\n5,6\n7,8\n")


@pytest.mark.parametrize(
    ("command", "status", "named"),
    [
        ("", 2, "report"),
        ("data", 2, "fetch"),
        ("repotr", 2, "repotr"),
        ("report --profile slow", 2, "slow"),
        ("report --jobs 0", 2, "--jobs"),
        ("report --data people.csv --k 2.5", 2, "2.5"),
        ("report --k 3", 2, "--data"),
        ("report --out=", 2, "empty"),
        ("report --data people.csv --scale log", 2, "log"),
        ("report --out people.csv", 1, "people.csv"),
        ("report --out people.csv/below", 1, "people.csv"),
        ("report --profile paper", 1, "kmlib data fetch"),
        ("report --data absent.csv --k 2", 1, "absent.csv"),
        ("report --data people.csv --id person --label group --k 50", 1, "50"),
        ("report --data people.csv --k 2 --label colour", 1, "colour"),
        ("data show holes.csv", 1, "score"),
        ("data fetch imagenet", 1, "imagenet"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(capsys, command, status, named):
    assert main(command.split()) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("kmlib: error: ")
    assert named in line


def test_the_module_exits_with_the_status_and_no_traceback():
    done = subprocess.run([sys.executable, "-m", "kmlib", "data", "show", "absent.csv"], capture_output=True)
    assert done.returncode == 1
    assert len(done.stderr.splitlines()) == 1


def test_report_passes_on_every_option_after_showing_the_table(monkeypatch, capsys):
    calls = []
    monkeypatch.setattr(kmlib.pipeline, "run_report", lambda *a, **kw: calls.append((a, kw)) or "the page")

    assert main(["report"]) == 0
    options = "--data people.csv --k 3 --label group --id person --scale none --jobs 2 --scheduler cluster"
    options += " --exclude age --missing drop"
    assert main(["report", "--profile", "paper", "--out", "there", *options.split()]) == 0

    table = {"k": 3, "label": "group", "id": "person", "scale": "none", "exclude": ["age"], "missing": "drop"}
    assert calls == [
        (("quick", "kmlib-report"), {"data": None, "jobs": 1, "scheduler": None}),
        (("paper", "there"), table | {"data": "people.csv", "jobs": 2, "scheduler": "cluster"}),
    ]
    printed = capsys.readouterr().out
    assert "score" in printed and printed.endswith("the page\n")


def test_an_interruption_says_how_to_go_on(monkeypatch, capsys):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(kmlib.pipeline, "run_report", interrupted)
    assert main(["report"]) == 130
    assert "the same command" in capsys.readouterr().err


def test_data_list_gives_the_state_of_each_set(capsys):
    assert main(["data", "list"]) == 0
    folder, *lines = capsys.readouterr().out.splitlines()
    states = dict(line.split()[:2] for line in lines)
    assert "no data" in folder
    assert (states["mnist"], states["gaussian"], states["digits"]) == ("missing", "synthetic", "whole")


def test_data_show_prints_the_table_as_read_with_its_options(capsys):
    assert main(["data", "show", "people.csv", "--label", "group", "--id", "person", "--scale", "none"]) == 0
    table = kmlib.datasets.read_table("people.csv", label="group", id="person", scale="none")
    assert capsys.readouterr().out == table.describe() + "\n"


def test_data_fetch_passes_on_the_names(monkeypatch):
    calls = []
    monkeypatch.setattr(kmlib.datasets, "fetch", calls.append)
    assert main(["data", "fetch"]) == main(["data", "fetch", "mnist", "covtype"]) == 0
    assert calls == [[], ["mnist", "covtype"]]
