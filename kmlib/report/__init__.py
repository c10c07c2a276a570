"""What the notebooks share: published figures, intervals, the verdicts' rules, and showing an exhibit.

The arithmetic behind each table and plot is in the notebooks. This package never fits a model.
"""

from . import demo, findings, fmt, plots, published, rules, tables
from ._analysis._report import Report
from ._chapter import Chapter
from ._figure import Figure, literal, log_scale
from ._intervals import Estimate, difference, estimate, gmean, ratio, ratios
from ._table import Link

__all__ = [
    "Chapter",
    "Estimate",
    "Figure",
    "Link",
    "Report",
    "demo",
    "difference",
    "estimate",
    "findings",
    "fmt",
    "gmean",
    "literal",
    "log_scale",
    "plots",
    "published",
    "ratio",
    "ratios",
    "rules",
    "tables",
]
