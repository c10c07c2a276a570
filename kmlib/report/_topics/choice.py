"""Which method to use."""

from collections.abc import Iterable

from .._analysis import _advice as advice
from .._analysis._numbers import excess, figures
from .._analysis._report import Report
from .._render._table import Table
from .._render._text import Text, bullets
from ._cells import INTERVALS, marked, per_dataset


def options_table(report: Report) -> Table:
    """Which method suits each data set: every option for a single set, and the choices for several."""

    def rows_of(dataset: str) -> Iterable[list[str]]:
        ranked = advice.options(report, dataset)
        best = advice.choose(ranked)
        for option in ranked:
            role = "recommended" if option is best else "fastest" if option is ranked[0] else ""
            if role or len(report.names) == 1:
                time = marked(option.seconds.text(lambda seconds: figures(1000 * seconds)), option.projected)
                yield [role, option.name, time, option.loss_ratio.text(excess)]

    return per_dataset(
        report,
        "recommendation",
        f"Which method suits the data, for one fit and {report.requests}.",
        ["Choice", "Method", "Amortized ms", "Loss against converged k-means"],
        rows_of,
        f"{advice.RULE} {INTERVALS}",
    )


def recommendation_finding(report: Report) -> Text:
    if len(report.names) == 1:
        return Text(" ".join(advice.recommendation(report, report.names[0])))
    suited: dict[str, list[str]] = {}
    for dataset in report.names:
        best = advice.choose(advice.options(report, dataset))
        suited.setdefault(best.name if best else "No method could be measured", []).append(dataset)
    return Text(
        "By the rule under the table, the choice falls as follows.",
        bullets(f"**{method}:** {report.listing(sets)}." for method, sets in suited.items()),
    )
