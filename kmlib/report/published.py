"""The figures printed in the paper (Ginart et al.) and in the report on it (Patel, Son and Zhang)."""

from decimal import Decimal
from functools import cache

import pandas as pd

from .._resources import data_dir
from ..datasets._catalogue import PUBLIC_SETS

REQUESTS = 1000
ROWS = {name: entry.shape[0] for name, entry in PUBLIC_SETS.items()} | {"gaussian": 100_000}
CLUSTERS = {name: entry.k for name, entry in PUBLIC_SETS.items()} | {"gaussian": 5}

_SOURCES = {"paper": "ginart2019", "report": "patel2019"}
_CELLS = pd.read_csv(data_dir() / "published.csv", dtype={"mean": str, "sd": str})


def table(source: str, number: int) -> pd.DataFrame:
    """A table of the "paper" or the "report", with a row for each cell, indexed by method and data set.

    `mean` and `sd` are numbers, and NaN where the cell reads NA. `text` has both with their digits as
    printed, but times in milliseconds. `max_iter` tells apart the cells of the report's Table 1.
    """
    return _table(source, number).copy()


@cache
def _table(source: str, number: int) -> pd.DataFrame:
    cells = _CELLS[(_CELLS["source"] == _SOURCES[source]) & (_CELLS["table"] == number)]
    texts = [_as_printed(*cell) for cell in zip(cells["metric"], cells["mean"], cells["sd"], strict=True)]
    cells = cells.assign(text=texts).astype({"mean": float, "sd": float})
    return cells.set_index(["method", "dataset"])[["metric", "max_iter", "mean", "sd", "text"]]


def speedups(source: str = "paper") -> pd.DataFrame:
    """Q's and DC's speed-ups by the paper's Table 4 or the report's Table 2, with a row for each data set."""
    seconds = table(source, 4 if source == "paper" else 2)["mean"].unstack("method")
    return seconds[["qkmeans", "dckmeans"]].rdiv(seconds["kmeans"], axis=0)


def _as_printed(metric: str, mean: str, sd: str) -> str:
    if pd.isna(mean):
        return "NA"
    power_of_ten = 3 if metric == "amortized_seconds" else 0
    return " ± ".join(f"{Decimal(digits).scaleb(power_of_ten):,f}" for digits in (mean, sd))
