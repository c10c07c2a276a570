"""The measurements that the rules judge. Frames have a row per replicate and a column per (method, set)."""

import pandas as pd

from ...study import SHORTCUTS
from .._methods import PAPER_ITER
from .._results import Results


def quality(results: Results, metric: str, max_iter: int) -> pd.DataFrame:
    """A score of single fits."""
    return results.by_seed(results.runs("quality", max_iter=max_iter), metric, results.datasets.index)


def deletion(
    results: Results, column: str = "amortized_seconds", max_iter: int = PAPER_ITER, short: bool = False
) -> pd.DataFrame:
    """A measure of the whole deletion benchmark, or with `short` of its first ten requests."""
    runs = results.runs("deletion", max_iter=max_iter).sort_values("n_deletions")
    runs = runs.drop_duplicates(["method", "dataset", "seed"], keep="first" if short else "last")
    return results.by_seed(runs, column, results.datasets.index)


def audits(results: Results) -> pd.DataFrame:
    """The audits, with three more columns. A run that failed counts against an estimator.

    `shortcut` marks a method that is wrong on purpose. `counts` is False where a refit agreed with a refit,
    which says nothing about deletion. `ours` marks those that bear on whether kmlib's deletions are exact.
    """
    rows = results.runs("audit", failed=True)
    shortcut, counts = rows["method"].isin(list(SHORTCUTS)), ~(rows["refitted"] & rows["exact"])
    ours = counts & ~shortcut & ~rows["method"].isin(list(results.own_methods))
    return rows.assign(shortcut=shortcut, counts=counts, ours=ours)[~shortcut | (rows["error"] == "")]
