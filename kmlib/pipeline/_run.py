"""The whole report in one call: measure, execute the notebooks, and join them into one page."""

import os
from pathlib import Path
from typing import Any

from tqdm import tqdm

from .. import _resources
from .._files import write_atomically
from ..report._html import render_report
from ..study import Study
from . import _notebooks
from ._ledger import Ledger, exclusive
from ._notebooks import NotebookError

__all__ = ["NotebookError", "run_report"]


def run_report(
    profile: str = "quick",
    out_dir: str | os.PathLike[str] = "kmlib-report",
    *,
    data: str | os.PathLike[str] | None = None,
    k: int | None = None,
    label: str | None = None,
    id: str | None = None,
    scale: str = "minmax",
    jobs: int = 1,
    scheduler: str | None = None,
    progress: bool = True,
) -> Path:
    """Write the report into `out_dir`, and return the path of its `report.html`.

    The arguments are those of `kmlib.study.Study`. A second call does only what is missing or out of date,
    so it resumes an interrupted run. Raises `NotebookError` if a notebook fails.
    """
    out_dir = Path(out_dir).resolve()
    _check_folder(out_dir)
    sources = _notebooks.series()
    # papermill takes no Path. Absolute paths let the executed notebooks be run again from their own folder.
    parameters: dict[str, Any] = {"profile": profile, "out_dir": str(out_dir)}
    parameters |= {"data": None if data is None else os.path.abspath(data)}
    parameters |= {"k": k, "label": label, "id": id, "scale": scale}
    study = Study(**parameters, jobs=jobs, scheduler=scheduler)

    out_dir.mkdir(parents=True, exist_ok=True)
    with exclusive(out_dir):
        # Measuring comes first and alone, so that no kernel competes with a timed run.
        study.measure_all(progress=progress)
        page = out_dir / "report.html"
        page.unlink(missing_ok=True)  # Its presence says that the notebooks beside it are all finished.
        executed = _execute_outdated(sources, Ledger(out_dir), parameters, progress)
        subject = f"{profile} profile" if data is None else f"{Path(data).name}, {profile} profile"
        write_atomically(page, render_report(executed, subject).encode(errors="replace"))
    return page


def _check_folder(out_dir: Path) -> None:
    if out_dir.exists() and not out_dir.is_dir():
        raise NotADirectoryError(f"{out_dir} is a file: the report needs a folder.")
    if out_dir in (_resources.notebooks_dir().parent, _resources.data_dir()):
        raise ValueError(f"A report in {out_dir} would overwrite kmlib's own files: choose another folder.")


def _execute_outdated(
    sources: list[Path], ledger: Ledger, parameters: dict[str, Any], progress: bool
) -> list[Path]:
    current = [source for source in sources if ledger.is_current(source)]
    outdated = [source for source in sources if source not in current]
    ledger.keep_only(current)
    with tqdm(desc="Notebooks", total=len(sources), initial=len(current), disable=not progress) as bar:
        for source in outdated:
            bar.set_postfix_str(source.stem)
            with ledger.recording(source):
                _notebooks.execute(source, ledger.executed(source), parameters)
            bar.update()
    return [ledger.executed(source) for source in sources]
