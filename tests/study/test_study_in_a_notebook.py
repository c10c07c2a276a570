"""A researcher measures from a notebook, with a method that is defined there and an awkward table."""

import numpy as np
import pandas as pd
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook
from study_support import TINY, blobs

from kmlib.study import Study

METHOD = """
import kmlib
from kmlib.study import Method, Profile, Study

class Centred(kmlib.KMeans):
    def fit(self, X, ids):
        return super().fit(X - X.mean(axis=0), ids=ids)
"""
MEASURE = f"""
methods = {{"centred": Method(Centred, label="Centred rows")}}
study = Study({TINY!r}, "run", data="table.csv", label="group", id="person", missing="drop", methods=methods)
study.results("deletion")
print(len(study.results("audit")))
"""


def test_an_own_method_and_table_reach_the_results_and_the_cells_can_be_run_again(tmp_path):
    X, y = blobs(120)
    names = [f"how much was spent in department {number}, summed over the year" for number in range(60)]
    table = pd.DataFrame(np.tile(X, 20) + np.random.default_rng(0).normal(0, 0.01, (120, 60)), columns=names)
    table.iloc[[3, 50], [0, 7]] = np.nan
    people = [f"p{row // 2}" for row in range(120)]
    table.assign(group=y, person=people, town="Ely").to_csv(tmp_path / "table.csv", index=False)

    notebook = new_notebook(cells=[new_code_cell(source) for source in (METHOD, MEASURE) * 2])
    NotebookClient(notebook, kernel_name="python3").execute(cwd=str(tmp_path))

    study = Study.read(tmp_path / "run" / "results")
    deletion, audit = study.results("deletion"), study.results("audit")
    outputs = [[output.text for output in cell.outputs] for cell in notebook.cells]
    assert outputs == [[], [f"{len(audit)}\n"]] * 2
    assert set(deletion["error"]) == {""} and set(deletion["n_rows"]) == {118}
    assert deletion.query("method == 'centred'")["n_timed"].max() == 12
    # Its mean remembers the erased rows, and the audit notices.
    assert not audit.query("method == 'centred'")["exact"].any()
    assert audit.query("method == 'kmeans'")["exact"].all()

    own = study.manifest["own_table"]
    assert study.labels == {"centred": "Centred rows"} and list(own["left_out"]) == ["town"]
    assert own["notes"] and not any("town" in note for note in own["notes"])
