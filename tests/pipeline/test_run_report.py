"""Executing, resuming and failing, on the toy project."""

import errno
import json
import os
import sys

import nbformat
import numpy as np
import pytest
from toy_project import contents, executions, write_notebook

from kmlib._files import exclusive
from kmlib.pipeline import NotebookError, run_report


def rerun(run):
    """Run again, and return the notebooks that this executed."""
    before = len(executions(run))
    run_report("paper", run, progress=False)
    return sorted(executions(run)[before:])


def test_a_run_writes_executed_notebooks_and_the_page(run):
    assert sorted(executions(run)) == ["first", "second"]
    page = (run / "report.html").read_text()
    assert page.index("About 00_first") < page.index("<pre>42</pre>") < page.rindex("About 01_second")


def test_an_executed_notebook_names_the_runs_folder_and_leaves_no_drafts(_toy_run):
    notebook = nbformat.read(_toy_run / "notebooks" / "00_first.ipynb", as_version=4)
    (injected,) = (cell for cell in notebook.cells if "injected-parameters" in cell.metadata.tags)
    exec(injected.source, parameters := {})
    assert parameters["out_dir"] == str(_toy_run)
    assert not [path for path in (_toy_run / "notebooks").iterdir() if path.is_dir()]


def test_a_quick_run_also_writes_the_full_runs_page_from_the_committed_notebooks(run, checkout, tmp_path):
    assert not (run / "full-report.html").exists()
    for path in (checkout / "notebooks").glob("01_*"):
        path.unlink()
    committed = nbformat.read(run / "notebooks" / "00_first.ipynb", as_version=4)
    committed.cells[-1].source = "'measured here'"
    nbformat.write(committed, checkout / "notebooks" / "00_first.ipynb")

    page = run_report("quick", tmp_path / "quick", progress=False)

    assert "<pre>42</pre>" in page.with_name("full-report.html").read_text()
    assert "<pre>42</pre>" not in page.read_text()


def test_a_users_table_gets_its_own_page_alone(checkout, tmp_path):
    page = run_report("quick", tmp_path / "own", data="people.csv", k=np.int64(3), progress=False)
    assert executions(page.parent) == ["own"]
    assert "people.csv" in page.read_text() and not page.with_name("full-report.html").exists()


def test_a_finished_run_is_left_as_it_is(run):
    before = contents(run)
    assert rerun(run) == []
    assert contents(run) == before


def test_only_an_edited_notebook_runs_again_and_its_old_figure_goes(run, checkout):
    write_notebook(checkout, "01_second", "draw('redrawn')")
    (run / "figures" / "mine.png").write_text("not the pipeline's")

    assert rerun(run) == ["redrawn"]
    assert sorted(contents(run / "figures")) == ["first.png", "mine.png", "redrawn.png"]


def test_a_removed_notebook_leaves_the_report(run, checkout):
    (checkout / "notebooks" / "01_second.ipynb").unlink()
    assert rerun(run) == []
    assert not list(run.rglob("*second*"))
    assert "01_second" not in (run / "report.html").read_text()


def test_a_lost_figure_and_a_damaged_notebook_are_made_again(run):
    (run / "figures" / "first.png").unlink()
    (run / "notebooks" / "01_second.ipynb").write_text('{"cells": [')
    assert rerun(run) == ["first", "second"]


def test_a_damaged_record_only_costs_executing_again(run):
    (run / "notebooks" / ".executed.json").write_text('{"00_')
    assert rerun(run) == ["first", "second"]


def test_a_failing_notebook_is_named_and_the_others_are_kept(run, checkout):
    write_notebook(checkout, "01_second", "draw('unfinished')\n1 / 0")
    with pytest.raises(NotebookError, match="01_second.ipynb failed with ZeroDivisionError"):
        rerun(run)
    assert "ZeroDivisionError" in (run / "notebooks" / "01_second.ipynb").read_text()
    assert not (run / "report.html").exists()

    write_notebook(checkout, "01_second", "draw('mended')")
    assert rerun(run) == ["mended"]
    assert not list(run.rglob("unfinished.png"))


def test_a_kernel_that_dies_is_named(run, checkout):
    write_notebook(checkout, "01_second", "import os\nos._exit(1)")
    with pytest.raises(NotebookError, match="kernel died in 01_second"):
        rerun(run)


def test_a_full_disk_names_the_file_and_spoils_nothing(run, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = contents(run)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(OSError, match="No space left") as failure:
            rerun(run)
    assert failure.value.filename.startswith(str(run))
    assert rerun(run) == []
    assert contents(run) == before


def test_two_runs_cannot_share_a_folder(run):
    with exclusive(run), pytest.raises(OSError, match="Another run is using"):
        rerun(run)


def test_a_report_may_not_overwrite_the_source_notebooks(checkout):
    before = contents(checkout)
    with pytest.raises(ValueError, match="would overwrite"):
        run_report("quick", checkout)
    assert contents(checkout) == before


def test_stale_kernelspec_other_working_directory_and_awkward_path(checkout, tmp_path, monkeypatch):
    stale = tmp_path / "jupyter" / "kernels" / "python3"
    stale.mkdir(parents=True)
    argv = [str(tmp_path / "removed" / "python"), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (stale / "kernel.json").write_text(
        json.dumps({"argv": argv, "display_name": "Old", "language": "python"})
    )
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
    elsewhere = tmp_path / "some other place"
    elsewhere.mkdir()
    (elsewhere / "pooch.py").write_text("raise SystemError('a file of the user, not the library')")
    monkeypatch.chdir(elsewhere)
    write_notebook(checkout, "01_second", "import sys, pooch\ndraw('second')\nprint(sys.executable)")

    page = run_report("quick", "Zoë's {new} report", progress=False)

    assert page == elsewhere / "Zoë's {new} report" / "report.html"
    assert sorted(executions(page.parent)) == ["first", "second"]
    assert sys.executable in page.read_text()
