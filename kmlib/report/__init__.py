"""Presenting a study: tables, plots, findings and verdicts. This package never fits a model.

Each function of `tables`, `plots`, `toys` and `findings` makes one exhibit of the notebooks from a `Report`.
"""

import warnings

with warnings.catch_warnings():
    # In a notebook, importing pooch warns that a progress widget is missing. Nothing here uses one.
    warnings.filterwarnings("ignore", "IProgress not found")
    from . import findings, plots, tables, toys
    from ._analysis._report import Report

__all__ = ["Report", "findings", "plots", "tables", "toys"]
