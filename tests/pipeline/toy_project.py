"""A checkout with two tiny notebooks and a study that measures nothing, so that a run takes seconds."""

import json
from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from kmlib import _resources
from kmlib.pipeline import _run
from kmlib.study import Study

NAMES = ["results", "out_dir"]
PARAMETERS = "\n".join(f"{name} = None" for name in NAMES)
# Each execution adds a line to a file, which lets a test see which notebooks ran.
# While a notebook runs, its out_dir lies two levels below the run's.
SETUP = """from pathlib import Path
def draw(name):
    if out_dir:
        with Path(out_dir).parents[1].joinpath("executions.txt").open("a") as log:
            print(name, file=log)
        Path(out_dir, "figures").mkdir(exist_ok=True)
        Path(out_dir, "figures", name + ".png").write_text(name)"""


class InstantStudy:
    read = Study.read

    def __init__(self, profile, out_dir, data, **_):
        self.results = Path(out_dir, "results")
        self.manifest = {"profile": profile, "own_table": data and {"file": Path(data).name}}

    def measure_all(self, progress):
        self.results.mkdir(exist_ok=True)
        parts = {"settings": {}, "tables": {}, "seconds": {}, "code": ""}
        (self.results / "manifest.json").write_text(json.dumps(self.manifest | parts))
        (self.results / "quality.csv").write_text("loss\n1.5\n")


def write_notebook(checkout, name, code):
    cells = [
        new_markdown_cell(f"# About {name}", id="title"),
        new_code_cell(PARAMETERS, metadata={"tags": ["parameters"]}, id="parameters"),
        new_code_cell(SETUP, metadata={"tags": ["setup"]}, id="setup"),
        new_code_cell(code, id="work"),
    ]
    kernelspec = {"display_name": "Python 3", "language": "python", "name": "python3"}
    notebook = new_notebook(cells=cells, metadata={"kernelspec": kernelspec})
    nbformat.write(notebook, checkout / "notebooks" / f"{name}.ipynb")


def create(checkout):
    for folder in ("notebooks", "data"):
        (checkout / folder).mkdir(parents=True)
    (checkout / "pyproject.toml").touch()
    (checkout / "data" / "published.csv").write_text("mean\n1\n")
    write_notebook(checkout, "00_first", "draw('first')\n6 * 7")
    write_notebook(checkout, "01_second", "draw('second')")
    write_notebook(checkout, "own_table", "draw('own')")


def use(checkout, monkeypatch):
    monkeypatch.setattr(_resources, "_PACKAGE", checkout / "kmlib")
    monkeypatch.setattr(_run, "Study", InstantStudy)


def executions(run):
    return (run / "executions.txt").read_text().split()


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
