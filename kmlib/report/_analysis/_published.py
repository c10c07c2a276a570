"""The figures printed in the paper (Ginart et al.) and in the report on it (Patel, Son and Zhang)."""

import math
from decimal import Decimal
from functools import cache
from typing import NamedTuple

import pandas as pd

from ..._resources import data_dir

PAPER, REPORT = "ginart2019", "patel2019"
SOURCES = {PAPER: "Paper", REPORT: "Report"}
PAPER_REQUESTS = 1000

PAPER_ROWS = {
    "celltype": 12_009,
    "covtype": 15_120,
    "mnist": 60_000,
    "postures": 74_975,
    "botnet": 1_018_298,
    "gaussian": 100_000,
}

# The report's table of each measure: for its own four baselines, and for its rerun of the authors' code.
BASELINE_TABLES = {"amortized_seconds": 3, "loss": 5, "silhouette": 7, "nmi": 9}
RERUN_TABLES = {"amortized_seconds": 2, "loss": 4, "silhouette": 6, "nmi": 8}


class Printed(NamedTuple):
    """One cell with its digits as printed. Both are empty where it reads NA."""

    printed_mean: str
    printed_sd: str

    @property
    def mean(self) -> float:
        return float(self.printed_mean or math.nan)

    @property
    def sd(self) -> float:
        return float(self.printed_sd or math.nan)

    def text(self, power_of_ten: int = 0) -> str:
        if not self.printed_mean:
            return "NA"
        return " ± ".join(f"{Decimal(digits).scaleb(power_of_ten):,f}" for digits in self)


@cache
def cells() -> pd.DataFrame:
    return pd.read_csv(data_dir() / "published.csv", dtype=str, keep_default_na=False)


@cache
def table(source: str, number: int, max_iter: int | None = None) -> dict[tuple[str, str], Printed]:
    """A table's cells by (data set, method). Only the report's Table 1 needs `max_iter`."""
    return {
        (cell.dataset, cell.method): Printed(cell.mean, cell.sd)
        for cell in cells().itertuples()
        if (cell.source, cell.table) == (source, str(number)) and max_iter in (None, int(cell.max_iter or 0))
    }


def paper_speedups(datasets: list[str], method: str) -> list[float]:
    """The speed-ups that follow from the paper's Table 4."""
    seconds = table(PAPER, 4)
    return [seconds[dataset, "kmeans"].mean / seconds[dataset, method].mean for dataset in datasets]
