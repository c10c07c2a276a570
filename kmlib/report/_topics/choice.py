"""Which method to use."""

import math
from collections.abc import Iterable

from .._analysis import _advice as advice
from .._analysis._methods import CONVERGED
from .._analysis._numbers import excess, figures, higher, milliseconds
from .._analysis._report import Report
from .._render._table import Table, marked
from .._render._text import Text, bullets, escape_markdown
from ._cells import per_dataset


def options_table(report: Report) -> Table:
    """Every option for a single set. For several sets, the choices and a researcher's own methods."""

    def rows_of(dataset: str) -> Iterable[list[str]]:
        ranked = advice.options(report, dataset)
        best = advice.acceptable(ranked)[:1]
        for option in ranked:
            role = "recommended" if option in best else "fastest" if option is ranked[0] else ""
            role = "fails an audit" if option.inexact else role
            if role or len(report.names) == 1 or option.method in report.own_methods:
                time = marked(option.seconds.text(lambda seconds: figures(1000 * seconds)), option.projected)
                yield [option.name, role, time, option.loss_ratio.text(excess)]

    return per_dataset(
        report,
        "recommendation",
        f"Which method suits the data, for one fit and {report.requests}.",
        ["Method", "Choice", "Amortized ms", "Loss above converged k-means"],
        rows_of,
        advice.RULE,
    )


def recommendation_finding(report: Report) -> Text:
    if len(report.names) == 1:
        return Text(" ".join(recommendation(report, report.names[0])))
    suited: dict[str, list[str]] = {}
    for dataset in report.names:
        best = advice.acceptable(advice.options(report, dataset))
        suited.setdefault(escape_markdown(best[0].name) if best else "No measured method", []).append(dataset)
    return Text(bullets(f"**{method}** suits {report.listing(sets)}." for method, sets in suited.items()))


def _named(option: advice.Option) -> str:
    return f"**{escape_markdown(option.name)}**" + (f", `{option.call}`" if option.call else "")


def _cost(option: advice.Option) -> str:
    return (
        f"It takes {milliseconds(option.seconds.value)} a request{' (projected)' * option.projected}, and "
        f"its loss is {higher(option.loss_ratio.value, 'that of k-means run to convergence')}."
    )


def recommendation(report: Report, dataset: str) -> list[str]:
    """The choice and its cost, and then sentences on the alternatives."""
    ranked = [option for option in advice.options(report, dataset) if not option.inexact]
    if not (acceptable := advice.acceptable(ranked)):
        return [f"No method can be recommended for {report.name(dataset)}: the runs needed for that failed."]
    best, *rivals = acceptable
    sentences = [f"For {report.name(dataset)} we recommend {_named(best)}. {_cost(best)}"]
    refit = report.deletion("sklearn_refit", max_iter=CONVERGED)[dataset].mean()
    if math.isfinite(refit):
        loss = report.loss_ratio("sklearn_refit", dataset, CONVERGED).value
        sentences.append(
            f"Refitting scikit-learn at its defaults takes {milliseconds(refit)}"
            + " (projected)" * bool(report.projected("sklearn_refit", CONVERGED)[dataset])
            + "."
            + f" Its loss is {higher(loss, 'that of our converged k-means')}." * math.isfinite(loss)
        )
    if best is ranked[0]:
        sentences.append("No other exact method is faster on average.")
    else:
        sentences.append(
            f"If more loss is acceptable, the fastest is {_named(ranked[0])}. {_cost(ranked[0])}"
        )
    if rivals and not best.seconds.high < rivals[0].seconds.low:
        sentences.append(
            f"The next method that meets our rule ({escape_markdown(rivals[0].name)}) may be as fast."
        )
    return sentences
