"""`make publish`: copy a finished `paper` run into the checkout's notebooks/, figures/ and data/results/."""

import json
import re
import sys
from pathlib import Path

import nbformat

from .. import _resources
from .._files import write_atomically
from ..study import Study
from . import _notebooks
from ._ledger import Ledger, exclusive, measurement_files

_KERNELSPEC = {"display_name": "Python 3", "language": "python", "name": "python3"}


def publish(run: Path) -> int:
    """Publish the run in the folder `run`, and return the number of files. A refusal changes nothing."""
    run = run.resolve()
    checkout = _resources.notebooks_dir().parent
    if not (checkout / "pyproject.toml").is_file():
        raise ValueError("Publishing needs a checkout of kmlib, not an installed wheel.")
    if not (run / "report.html").is_file():
        raise ValueError(f"{run} holds no finished run: run `make paper` first.")

    with exclusive(run):
        _check_measurements(run)
        files = _collect(run)
    for name, content in files.items():
        _check_no_local_path(name, content, [run, checkout, Path.home(), Path(sys.prefix)])

    for name, content in files.items():
        write_atomically(checkout / name, content)
    for path in [*checkout.glob("figures/*"), *checkout.glob("data/results/*")]:
        if path.is_file() and path.relative_to(checkout).as_posix() not in files:
            path.unlink()
    return len(files)


def _check_measurements(run: Path) -> None:
    manifest = Study.read(run / "results").manifest
    if manifest["profile"] != "paper" or manifest["own_table"]:
        raise ValueError(f"Only the paper profile on the paper's data is published, and {run} is not that.")


def _collect(run: Path) -> dict[str, bytes]:
    """The content to publish, by path in the checkout."""
    ledger = Ledger(run)
    files = {f"data/results/{path.name}": path.read_bytes() for path in measurement_files(run)}
    for source in _notebooks.series():
        if not ledger.is_current(source):
            raise ValueError(
                f"{run} is out of date for {source.name}: the notebook, the code or the results have "
                "changed since it ran. Run `make paper` again."
            )
        files[f"notebooks/{source.name}"] = _without_run_metadata(ledger.executed(source))
        figures = [path for path in ledger.products(source.name) if path.parent.name == "figures"]
        files |= {f"figures/{path.name}": path.read_bytes() for path in figures}
    return files


def _without_run_metadata(path: Path) -> bytes:
    """The notebook as if run by hand with its default parameters, the same bytes on every run."""
    notebook = nbformat.read(path, as_version=4)
    notebook.metadata = {"kernelspec": _KERNELSPEC, "language_info": {"name": "python"}}
    notebook.cells = [c for c in notebook.cells if "injected-parameters" not in c.metadata.get("tags", [])]
    for cell in notebook.cells:
        cell.metadata.pop("papermill", None)
        cell.metadata.pop("execution", None)
        if not cell.metadata.get("tags"):
            cell.metadata.pop("tags", None)
    for count, cell in enumerate((c for c in notebook.cells if c.cell_type == "code"), start=1):
        for counted in [cell, *cell.outputs]:
            if "execution_count" in counted:
                counted.execution_count = count
    return (nbformat.writes(notebook) + "\n").encode()


def _check_no_local_path(name: str, content: bytes, folders: list[Path]) -> None:
    if name.startswith("figures/"):
        return
    text = content.decode()
    for folder in folders:
        for spelling in (str(folder), json.dumps(str(folder), ensure_ascii=False)[1:-1]):
            # The look-behind spares web addresses and the base64 of an image.
            if folder.name and re.search(rf"(?:(?<![\w+/])|(?<=\\n)){re.escape(spelling)}(?![\w+])", text):
                raise ValueError(f"{name} holds the path {folder}, which must not be committed.")


if __name__ == "__main__":
    try:
        print(f"Published {publish(Path(sys.argv[1]))} files.")
    except (OSError, ValueError) as error:
        sys.exit(f"Cannot publish: {error}")
