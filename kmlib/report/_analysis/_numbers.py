"""Estimates from replicates, and how numbers are written."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

MISSING = "–"
# With fewer replicates, a t interval is too wide to say anything, and their range takes its place.
FEWEST_FOR_INTERVAL = 5
Style = Callable[[float], str]


def figures(value: float, digits: int = 3) -> str:
    """`value` to `digits` significant figures, with an exponent only where it would be unreadable without."""
    if not math.isfinite(value):
        return MISSING
    if value and not 1e-6 <= abs(value) < 1e9:
        return f"{value:.{digits - 1}e}"
    return f"{value:,.{_decimals(value, digits)}f}"


def _decimals(value: float, digits: int) -> int:
    exponent = int(f"{value:.{digits - 1}e}".partition("e")[2])
    return max(0, digits - 1 - exponent) if value else 0


def fixed(value: float) -> str:
    """A score or a ratio, to three decimals."""
    return f"{value:z.3f}" if math.isfinite(value) else MISSING


def score_style(metric: str) -> Style:
    return partial(figures, digits=4) if metric == "loss" else fixed


def times(value: float) -> str:
    return figures(value) + "×" if math.isfinite(value) else MISSING


def percent(share: float, decimals: int = 1) -> str:
    return f"{share:z,.{decimals}%}" if math.isfinite(share) else MISSING


def excess(ratio: float) -> str:
    """How far a ratio lies from one, as a signed percentage."""
    return f"{ratio - 1:+z,.1%}" if math.isfinite(ratio) else MISSING


def higher(ratio: float, than: str = "") -> str:
    """The same for a sentence: "3.0% higher", "3.0% lower" or "about the same", `than` something if given."""
    if not math.isfinite(ratio):
        return MISSING
    if excess(ratio) == excess(1):
        return "about the same" + f" as {than}" * bool(than)
    return f"{percent(abs(ratio - 1))} {'lower' if ratio < 1 else 'higher'}" + f" than {than}" * bool(than)


def milliseconds(seconds: float) -> str:
    return figures(1000 * seconds) + " ms" if math.isfinite(seconds) else MISSING


def setting(parameter: str, value: float) -> str:
    """A swept value. Epsilon is a power of two, and reads best as a fraction."""
    if math.isnan(value):
        return MISSING
    return f"1/{1 / value:,.0f}" if parameter == "epsilon" and value < 1 else f"{value:g}"


def mean_sd(replicates: pd.Series, digits: int | None = None) -> str:
    """Mean ± standard deviation: to `digits` significant figures, or else to three decimals."""
    mean, sd = replicates.mean(), replicates.std()
    if not math.isfinite(mean):
        return MISSING
    if digits and mean and not 1e-6 <= abs(mean) < 1e9:
        parts = [figures(value, digits) for value in (mean, sd)]
    else:
        decimals = _decimals(mean, digits) if digits else 3
        parts = [f"{value:z,.{decimals}f}" for value in (mean, sd)]
    return " ± ".join(parts) if math.isfinite(sd) else parts[0]


def geometric_mean(values: Any) -> float:
    return float(np.exp(np.mean(np.log(np.asarray(values, dtype=float)))))


class Estimate(NamedTuple):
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
    statistic: Callable[..., Any], *samples: pd.Series | pd.DataFrame, log: bool = False
) -> Estimate:
    """A statistic of the samples' means over their rows, the replicates, with a jackknife t interval.

    One replicate is left out of all samples together, which keeps the pairing: methods share their random
    states and requests. For a plain mean this is Student's interval. `log` suits ratios.
    """
    arrays = [sample.to_numpy(dtype=float) for sample in samples]
    complete = np.all([np.isfinite(array).reshape(len(array), -1).all(axis=1) for array in arrays], axis=0)
    seeds = np.flatnonzero(complete)

    def over(rows: np.ndarray) -> float:
        value = statistic(*(array[rows].mean(axis=0) for array in arrays))
        return float(np.log(value) if log else value)

    with np.errstate(all="ignore"):
        value = over(seeds) if len(seeds) else math.nan
        bounds = [value, math.nan, math.nan]
        if len(seeds) >= FEWEST_FOR_INTERVAL:
            left_out = [over(seeds[seeds != seed]) for seed in seeds]
            margin = stdtrit(len(seeds) - 1, 0.975) * np.std(left_out) * math.sqrt(len(seeds) - 1)
            bounds = [value, value - margin, value + margin]
        elif len(seeds) > 1:
            singles = [value, *(over(seeds[seeds == seed]) for seed in seeds)]
            bounds = [value, np.min(singles), np.max(singles)]
        value, low, high = map(float, np.exp(bounds) if log else bounds)
        return Estimate(value, low, high, is_range=len(seeds) < FEWEST_FOR_INTERVAL)


def ratio(numerator: pd.Series | pd.DataFrame, denominator: pd.Series | pd.DataFrame) -> Estimate:
    """The ratio of means; over several data sets, which are the columns, its geometric mean."""
    return estimate(lambda above, below: geometric_mean(above / below), numerator, denominator, log=True)


def difference(first: pd.Series, second: pd.Series) -> Estimate:
    return estimate(np.subtract, first, second)
