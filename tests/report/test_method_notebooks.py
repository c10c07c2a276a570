"""The notebooks' demonstrations, run as plain scripts with other parameters than the committed ones."""

import nbformat
import numpy as np
import pandas as pd
import pytest

import kmlib
from kmlib._resources import notebooks_dir
from kmlib.report import demo

NOTEBOOKS = {
    path.stem[:2]: [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    for path in sorted(notebooks_dir().glob("*.ipynb"))
    if path.stem[:2] in {"02", "03", "04", "05", "06", "07", "08", "09", "12", "13"}
}
STORED = ("tables.", "plots.", "findings.", "report.")
each_notebook = pytest.mark.parametrize("number", NOTEBOOKS)


def run(number, **parameters):
    """Run all but the stored exhibits, and return the notebook's variables."""
    variables = {}
    for cell in NOTEBOOKS[number]:
        if not cell.source.startswith(STORED):
            exec(cell.source, variables)
        if "parameters" in cell.metadata.get("tags", []):
            assert parameters.keys() <= variables.keys()
            variables |= parameters
    return variables


def settings(number):
    variables = {}
    exec(NOTEBOOKS[number][0].source, variables)
    return [name for name in variables if name.startswith("demo_")]


@each_notebook
@pytest.mark.parametrize(("k", "deletions"), [(1, 0), (2, 30), (9, 5)])
@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
def test_other_parameters_pass_the_notebooks_own_checks(number, k, deletions):
    variables = run(number, demo_k=k, demo_deletions=deletions)

    assert (variables["demo_k"], variables["demo_deletions"]) == (k, deletions)
    assert "nan" not in variables["figure"].title.split()
    if not deletions:  # empty panels are the likeliest to fail in drawing
        assert variables["figure"].png.startswith(b"\x89PNG")


@each_notebook
def test_a_senseless_parameter_is_refused_by_name(number):
    assert len(settings(number)) == 3
    for name in settings(number):
        with pytest.raises(ValueError, match=f"{name} must be a .*number from .* but is -1000"):
            run(number, **{name: -1000})


@each_notebook
def test_the_checks_notice_a_deletion_that_does_nothing(number, monkeypatch):
    for estimator in ("KMeans", "QKMeans", "DCKMeans", "BisectingKMeans", "GaussianMixture"):
        monkeypatch.setattr(getattr(kmlib, estimator), "delete", lambda self, ids: None)
    with pytest.raises(AssertionError, match=r"\w+ \w+"):
        run(number)


@pytest.mark.parametrize("value", [0, 11, 2.0, True, "3", None, float("nan")])
def test_a_count_must_be_a_whole_number_in_its_range(value):
    demo.require("demo_k", np.int64(10), 1, 10)
    with pytest.raises(ValueError, match="demo_k must be a whole number from 1 to 10"):
        demo.require("demo_k", value, 1, 10)


def test_a_frame_is_shown_whole_and_without_pandas_formatting():
    frame = pd.DataFrame({"Rows": 12_000, "Loss": np.arange(100) / 3}).rename_axis("Run")
    table = demo.table(frame, "Runs.")

    assert table.header == ["Run", "Rows", "Loss"]
    assert [table.rows[0], table.rows[50]] == [["0", "12,000", "0"], ["50", "12,000", "16.67"]]
    assert len(table.rows) == 100


def test_a_lattices_walls_lie_midway_between_its_points():
    (axes,) = demo.plane("lattice", "A lattice").axes
    axes.set(xlim=(0, 1), ylim=(0, 1))
    demo.lattice(axes, np.array([0.1, -0.1]), 0.5)

    upright, level = (np.array(walls.get_segments())[:, 0] for walls in axes.collections)
    assert upright[:, 0] == pytest.approx([0.35, 0.85]) and level[:, 1] == pytest.approx([0.15, 0.65])
