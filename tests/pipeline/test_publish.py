import json
import subprocess
import sys

import nbformat
import pytest
from toy_project import contents, write_notebook

from kmlib import _resources
from kmlib.pipeline import _publish, render_results, run_report


def publish(run):
    return _publish.publish(run, run / "results")


def test_publishing_replaces_notebooks_figures_and_results(run, checkout):
    for outdated in ("figures/old.png", "data/results/old.csv"):
        (checkout / outdated).parent.mkdir()
        (checkout / outdated).touch()
    (run / "figures" / "stray.png").touch()

    publish(run)

    assert sorted(contents(checkout / "figures")) == ["first.png", "second.png"]
    assert contents(checkout / "data" / "results") == contents(run / "results")
    path = checkout / "notebooks" / "00_first.ipynb"
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    assert [cell.get("execution_count") for cell in notebook.cells] == [None, 1, 2, 3]
    assert notebook.cells[-1].outputs[0].data["text/plain"] == "42"
    assert "papermill" not in path.read_text()


def test_published_notebooks_pass_nbval_and_another_run_publishes_the_same_bytes(run, checkout, tmp_path):
    publish(run)
    published = contents(checkout)
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--nbval", "--nbval-current-env"]
    nbval = subprocess.run([*command, "notebooks"], cwd=checkout, capture_output=True, text=True)
    assert nbval.returncode == 0, nbval.stdout
    assert contents(checkout) == published

    publish(run)  # Publishing has not made the run stale.
    publish(run_report("paper", tmp_path / "another run", progress=False).parent)
    assert contents(checkout) == published


def assert_refused(run, checkout, reason):
    before = contents(checkout)
    with pytest.raises(ValueError, match=reason):
        publish(run)
    assert contents(checkout) == before


def test_an_unfinished_or_absent_run_is_refused(run, checkout, tmp_path):
    (run / "report.html").unlink()
    assert_refused(run, checkout, "no finished run")
    assert_refused(tmp_path / "nowhere", checkout, "no finished run")


@pytest.mark.parametrize(
    "change",
    [{"profile": "quick"}, {"own_table": {"file": "customers.csv"}}, {"requests": {"name": "seeds"}}],
)
def test_another_study_is_refused(run, checkout, change):
    manifest = run / "results" / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    assert_refused(run, checkout, "Only the paper profile")


@pytest.mark.parametrize(
    "edited", ["run/results/quality.csv", "run/notebooks/00_first.ipynb", "checkout/data/published.csv"]
)
def test_a_run_whose_files_changed_is_refused(run, checkout, tmp_path, edited):
    with (tmp_path / edited).open("a") as file:
        file.write("\n")
    assert_refused(run, checkout, "out of date")


@pytest.mark.parametrize("name", ["01_second", "02_new"])
def test_a_run_from_before_a_notebook_changed_is_refused(run, checkout, name):
    write_notebook(checkout, name, "draw('newer')")
    assert_refused(run, checkout, f"out of date for {name}")


def test_a_run_from_before_the_code_changed_is_refused(run, checkout, monkeypatch):
    publish(run)
    monkeypatch.setattr(_resources, "source_digest", lambda: "other")
    assert_refused(run, checkout, "out of date")


def test_an_output_with_a_path_of_this_machine_is_refused(run, checkout):
    write_notebook(checkout, "01_second", "print('Wrote', out_dir)")
    run_report("paper", run, progress=False)
    assert_refused(run, checkout, "01_second.ipynb holds the path")


def test_stale_results_are_refused(run, checkout):
    manifest = run / "results" / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"behaviour": {"datasets": "other"}}))
    assert_refused(run, checkout, "no longer gives the datasets")


def test_an_edited_plot_is_republished_from_the_committed_results(run, checkout, tmp_path):
    publish(run)
    measured = contents(checkout / "data")
    write_notebook(checkout, "01_second", "draw('recoloured')")
    _publish.publish(render_results(None, tmp_path / "again", progress=False).parent, None)
    assert sorted(contents(checkout / "figures")) == ["first.png", "recoloured.png"]
    assert contents(checkout / "data") == measured
    with pytest.raises(ValueError, match="holds the report of other results"):
        render_results(None, run)
