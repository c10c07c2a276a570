"""What several topics' findings share."""

from collections.abc import Callable

import pandas as pd

from .._analysis import _checks as checks
from .._analysis._methods import METRICS, PAPER_ITER
from .._analysis._numbers import MISSING, Style, figures, higher
from .._analysis._report import Report
from .._render._text import Text, escape_markdown, share_of

_UNKNOWN = "not measured"
NOT_MEASURED = Text(f"*This was {_UNKNOWN} in this run.*")


def said(*sentences: str) -> str:
    """A paragraph of those sentences whose values are all known. It says so if others were left out."""
    known = [sentence for sentence in sentences if MISSING not in sentence and _UNKNOWN not in sentence]
    if len(known) < len(sentences):
        known.append(f"*The rest was {_UNKNOWN} in this run.*" if any(known) else NOT_MEASURED.markdown)
    return " ".join(filter(None, known))


def span(report: Report, values: pd.Series, style: Style, phrase: str = "between {} and {}") -> str:
    """The range of a value over the data sets, as a phrase."""
    known = values.dropna()
    if known.empty:
        return _UNKNOWN
    low, high = (f"{style(known[end])} on {report.name(end)}" for end in (known.idxmin(), known.idxmax()))
    if report.is_own:
        return style(known.iloc[0])
    if len(known) > 1 and style(known.min()) == style(known.max()):
        return f"{style(known.min())} on every data set"
    return low if len(known) == 1 else phrase.format(low, high)


def best_and_worst(report: Report, ratios: pd.Series) -> str:
    """The range of a ratio of two losses, as in "at best 1.0% lower on A, and at worst 2.0% higher on B"."""
    return span(report, ratios, higher, "at best {}, and at worst {}")


def how_many(holds: pd.Series) -> str:
    """The data sets of which something holds, as in "two of the six data sets"."""
    if holds.empty:
        return f"a number of data sets that was {_UNKNOWN}"
    return share_of(holds.sum(), len(holds), "data set")


def each_set(report: Report, measure: Callable[[str], float]) -> pd.Series:
    return pd.Series({dataset: measure(dataset) for dataset in report.names}, dtype=float)


def speedups(report: Report, method: str, over: str, max_iter: int = PAPER_ITER) -> pd.Series:
    return each_set(report, lambda dataset: report.speedup(method, over, [dataset], max_iter).value)


def as_fast(report: Report, method: str, over: str, max_iter: int = PAPER_ITER) -> str:
    """A speed-up's geometric mean over the data sets, as in "25.5 times as fast as"."""
    return f"{figures(report.speedup(method, over, report.names, max_iter).value)} times as fast as"


def averaging(report: Report) -> str:
    mean = "Averages over the data sets are geometric means. " if len(report.names) > 1 else ""
    return f"{mean}The times of refits, and of other runs that were cut short, are projected."


def subject(report: Report, method: str) -> str:
    """A method's name as a deleter, safe for Markdown."""
    return escape_markdown(report.look(method, deleting=True).name)


def busy_notice(report: Report) -> str:
    notice = (
        "**The machine was busy.** Other programs ran while times were taken, so the times and speed-ups of "
        "this run may be far off. Losses and audits are not affected."
    )
    return notice if report.study.busy else ""


def miss(report: Report, check: checks.Check, single: pd.Series) -> str:
    """How a mean misses its accepted range, and whether the `single` replicates can account for it."""
    low, high = check.accepted
    side = "lower" if check.ours.value < low else "higher"
    overlaps = check.ours.low <= high and check.ours.high >= low
    alone = share_of(single.between(low, high).sum(), single.count(), "replicate")
    return (
        f"**On {report.name(check.dataset)} our {METRICS.get(check.metric, 'loss ratio')} is {side} than the "
        f"accepted range:** it is {figures(check.ours.value)}, and the published one is "
        f"{check.printed.text()}. Taken alone, {alone} would pass. "
        + (
            "The replicates vary enough that chance in the seeding can account for the gap."
            if overlaps
            else "The replicates vary so little that chance in the seeding does not account for the gap."
        )
    )
