"""From measurements to the finished report: executing the notebooks, the page, and publishing."""

from ._notebooks import NotebookError
from ._run import render_results, run_report

__all__ = ["NotebookError", "render_results", "run_report"]
