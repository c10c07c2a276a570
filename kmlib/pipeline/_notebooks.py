"""Finding the report's notebooks, and executing one through papermill."""

import os
from pathlib import Path
from typing import Any

import nbformat
import papermill
import zmq
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient.exceptions import DeadKernelError
from papermill.translators import PythonTranslator

from .. import _resources
from .._files import write_atomically


class NotebookError(ChildProcessError):
    """A notebook did not run to its end."""


class _ThisPython(AsyncKernelManager):
    """Runs the kernel in this interpreter, whatever kernelspecs the user has installed."""

    def __init__(self, **options: Any) -> None:
        super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)
        if zmq.has("curve"):
            self.transport_encryption = "auto"  # Without it, recent kernels each print a warning.


def series() -> list[Path]:
    """The report's notebooks, in reading order."""
    folder = _resources.notebooks_dir()
    notebooks = sorted(folder.glob("[0-9][0-9]_*.ipynb"))
    if not notebooks:
        raise FileNotFoundError(f"No notebooks in {folder}: reinstall kmlib.")
    return notebooks


def own_table() -> Path:
    """The one notebook of the report on a user's table."""
    return _resources.notebooks_dir() / "own_table.ipynb"


def execute(source: Path, target: Path, parameters: dict[str, Any], drafts: Path) -> None:
    """Run `source` and save it as `target`, which after a failure holds the traceback.

    This run writes its files into `drafts`. The saved notebook has the `out_dir` of `parameters`.
    """
    try:
        notebook = papermill.execute_notebook(
            _literal(source),
            _literal(target),
            parameters=parameters | {"out_dir": str(drafts)},
            kernel_name="python3",
            kernel_manager_class=_ThisPython,
            # A seaborn.py in the user's working directory must not shadow the library.
            extra_arguments=["--InteractiveShellApp.ignore_cwd=True"],
            shutdown_kernel="immediate",  # A graceful one is slower, and can log a stray KeyboardInterrupt.
            progress_bar=False,
            request_save_on_cell_execute=False,
        )
    except papermill.PapermillExecutionError as error:
        raise NotebookError(
            f"{source.name} failed with {error.ename}: {error.evalue} (the traceback is in {target})"
        ) from error
    except DeadKernelError as error:
        raise NotebookError(f"The kernel died in {source.name}, perhaps for lack of memory.") from error
    for cell in notebook.cells:
        if "injected-parameters" in cell.metadata.tags:
            cell.source = PythonTranslator.codify(parameters)
    notebook.metadata.papermill.parameters = parameters
    write_atomically(target, nbformat.writes(notebook).encode())


def _literal(path: Path) -> str:
    # papermill fills in {names} in its paths.
    return os.fspath(path.absolute()).replace("{", "{{").replace("}", "}}")
