"""How much work exact replay does."""

from .._analysis import _checks as checks
from .._analysis._numbers import figures, percent, times
from .._analysis._report import Report
from .._render._table import Table
from .._render._text import Text, count
from ._cells import per_dataset
from ._phrases import NOT_MEASURED, said, span, speedups


def replay_work_table(report: Report) -> Table:
    def rows_of(dataset: str) -> list[list[str]]:
        requests, refits, seeds, rechecked, steps = (
            report.deletion("kmeans", column)[dataset]
            for column in ("n_deletions", "refits", "seeds_deleted", "rechecked", "n_iter")
        )
        share = rechecked / (steps * report.datasets.at[dataset, "n_rows"])
        totals = [f"{int(column.sum()):,}" for column in (requests, seeds, refits)]
        refit_share = checks.refit_share(report, "kmeans")[dataset]
        return [[*totals, percent(refit_share, 2), figures(rechecked.mean()), percent(share.mean(), 2)]]

    return per_dataset(
        report,
        "replay_work",
        "The work of exact replay at ten iterations, over all replicates.",
        ["Requests", "Seeds deleted", "Refits", "Refit rate", "Rechecks a request", "Of a full fit's"],
        rows_of,
        "A recheck finds one row's nearest centre in one iteration. A plain fit makes rows × iterations of "
        "them.",
    )


def replay_finding(report: Report) -> Text:
    shares = checks.refit_share(report, "kmeans").dropna()
    if shares.empty:
        return NOT_MEASURED
    above = list(shares.index[shares >= checks.REFIT_SHARE])
    requests, refits, seeds = (
        int(report.deletion("kmeans", column).sum().sum())
        for column in ("n_deletions", "refits", "seeds_deleted")
    )
    often = (
        f"The share of requests that end in a refit reaches {checks.REFIT_SHARE:.0%} on "
        f"{report.listing(above)}."
        if above
        else f"On every data set, fewer than {checks.REFIT_SHARE:.0%} of the requests end in a refit."
    )
    return Text(
        said(
            f"Of {count(requests, 'request')} in all, {seeds:,} erased a seed and {refits:,} counted as a "
            "refit.",
            often,
            "At ten iterations, replay's speed-up over our own refit, whose time is projected, is "
            f"{span(report, speedups(report, 'kmeans', 'kmeans_refit'), times)}.",
        )
    )
