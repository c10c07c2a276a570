"""What several topics' findings share."""

from collections.abc import Callable

import pandas as pd

from .._analysis import _checks as checks
from .._analysis._methods import METRICS, PAPER_ITER
from .._analysis._numbers import Style, excess, figures, times
from .._analysis._report import Report
from .._render._text import listing


def span(report: Report, values: pd.Series, style: Style) -> str:
    """The range of a figure over the data sets, as a phrase."""
    known = values.dropna()
    if known.empty:
        return "not available"
    low, high = (f"{style(known[end])} on {report.name(end)}" for end in (known.idxmin(), known.idxmax()))
    if report.is_own:
        return style(known.iloc[0])
    if len(known) > 1 and style(known.min()) == style(known.max()):
        return f"{style(known.min())} on every set"
    return low if len(known) == 1 else f"between {low} and {high}"


def each_set(report: Report, measure: Callable[[str], float]) -> pd.Series:
    return pd.Series({dataset: measure(dataset) for dataset in report.names}, dtype=float)


def speedups(report: Report, method: str, over: str) -> pd.Series:
    return report.deletion(over).mean() / report.deletion(method).mean()


def overall(report: Report, method: str, over: str, max_iter: int = PAPER_ITER) -> str:
    return report.speedup(method, over, report.names, max_iter).text(times)


def averaging(report: Report) -> str:
    mean = (
        "Speed-ups are geometric means over the sets, and brackets" if len(report.names) > 1 else "Brackets"
    )
    return f"{mean} hold 95% intervals. Beyond the first requests, the refit baselines' times are projected."


def miss(report: Report, check: checks.Check, single: pd.Series) -> str:
    """How a mean misses its accepted range, and whether the `single` replicates can account for it."""
    subject = METRICS.get(check.metric, "loss ratio")
    side = "lower" if check.ours.value < check.low else "higher"
    overlaps = check.ours.low <= check.high and check.ours.high >= check.low
    return (
        f"**On {report.name(check.dataset)} our {subject} is {side} than the accepted range:** "
        f"{check.ours.text()} against {check.printed.text()} as published. The seeds give "
        f"{listing(map(figures, single.dropna()))}, of which {single.between(check.low, check.high).sum()} "
        "would pass alone. "
        + (
            "Our interval overlaps the range, so the seeds' local minima can account for the gap."
            if overlaps
            else "Our interval misses the range, so the draw of seeds does not account for the gap."
        )
    )


def weighting(report: Report) -> str:
    weighted, plain = (
        report.by_seed(
            report.runs("sweep", parameter="n_leaves", factor=1, weight_leaves=flag), "loss"
        ).mean()
        for flag in (True, False)
    )
    return span(report, weighted / plain, excess)
