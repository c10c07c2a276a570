"""Estimates from replicates, with their intervals."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from .fmt import Style, figures

# With fewer replicates, a t interval is too wide to say anything, and their range takes its place.
FEWEST_FOR_INTERVAL = 5


def gmean(values: Any) -> float:
    """The geometric mean. It is NaN if a value is, or if there are none."""
    logs = np.log(np.asarray(values, dtype=float))
    return float(np.exp(logs.mean())) if logs.size else math.nan


@dataclass(frozen=True)
class Estimate:
    """A statistic with its 95% interval or, from few replicates, their range. Both are NaN from one."""

    value: float
    low: float
    high: float
    is_range: bool = False

    def spread(self, style: Style = figures) -> str:
        if not math.isfinite(self.value + self.low + self.high) or self.low == self.high:
            return ""
        low, high = style(self.low), style(self.high)
        return f"({low} to {high})" if self.is_range else f"[{low}, {high}]"

    def text(self, style: Style = figures) -> str:
        return f"{style(self.value)} {self.spread(style)}".strip()


def estimate(
    statistic: Callable[..., Any],
    *samples: pd.Series | pd.DataFrame,
    log: bool = False,
    without: int | None = None,
) -> Estimate:
    """A statistic of the samples' means over their rows, the replicates, with a jackknife t interval.

    One replicate is left out of all samples together, which keeps the pairing: methods share their random
    states and requests. For a plain mean this is Student's interval. `log` suits ratios.
    `without` drops that replicate altogether, and keeps the kind of interval.
    """
    arrays = [sample.to_numpy(dtype=float) for sample in samples]
    complete = np.all([np.isfinite(array).reshape(len(array), -1).all(axis=1) for array in arrays], axis=0)
    seeds = np.flatnonzero(complete)
    is_range, seeds = len(seeds) < FEWEST_FOR_INTERVAL, seeds[seeds != without]

    def over(rows: np.ndarray) -> float:
        value = statistic(*(array[rows].mean(axis=0) for array in arrays))
        return float(np.log(value) if log else value)

    with np.errstate(all="ignore"):
        value = over(seeds) if len(seeds) else math.nan
        bounds = [value, math.nan, math.nan]
        if not is_range:
            left_out = [over(seeds[seeds != seed]) for seed in seeds]
            margin = stdtrit(len(seeds) - 1, 0.975) * np.std(left_out) * math.sqrt(len(seeds) - 1)
            bounds = [value, value - margin, value + margin]
        elif len(seeds) > 1:
            singles = [value, *(over(seeds[seeds == seed]) for seed in seeds)]
            bounds = [value, np.min(singles), np.max(singles)]
        value, low, high = map(float, np.exp(bounds) if log else bounds)
        return Estimate(value, low, high, is_range)


def ratio(numerator: pd.Series | pd.DataFrame, denominator: pd.Series | pd.DataFrame) -> Estimate:
    """The ratio of means; over several data sets, which are the columns, its geometric mean."""
    return estimate(lambda above, below: gmean(above / below), numerator, denominator, log=True)


def difference(first: pd.Series, second: pd.Series) -> Estimate:
    return estimate(np.subtract, first, second)


def ratios(above: pd.DataFrame, below: pd.DataFrame) -> tuple[pd.Series, pd.DataFrame]:
    """For a plot: the ratio of the means in each column, and that within each replicate.

    One side has a column for each (method, data set), and the other a column for each data set.
    """
    return above.mean().div(below.mean(), level="dataset"), above.div(below, level="dataset")
