"""Presenting a study: tables, plots, findings and verdicts. This package never fits a model.

Each function of `tables`, `plots`, `toys` and `findings` makes one exhibit from a `Report`. `demo` draws
the notebooks' demonstrations.
"""

from . import demo, findings, plots, tables, toys
from ._analysis._report import Report

__all__ = ["Report", "demo", "findings", "plots", "tables", "toys"]
