"""nbval passes over a cell that was never run, so the committed notebooks must hold their outputs."""

import nbformat
import pytest

from kmlib.pipeline._notebooks import series


@pytest.mark.parametrize("path", series(), ids=lambda path: path.stem)
def test_a_committed_notebook_is_as_make_publish_leaves_it(path):
    notebook = nbformat.read(path, as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]

    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert any("image/png" in output.get("data", {}) for cell in cells for output in cell.outputs)
    assert not any("papermill" in part.metadata for part in [notebook, *cells])
    assert sum("parameters" in cell.metadata.get("tags", []) for cell in cells) == 1
