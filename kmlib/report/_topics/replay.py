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
        ["Requests", "Seeds erased", "Refits", "Share refitted", "Rechecks", "Share of a fit"],
        rows_of,
        'A recheck finds one row\'s nearest centre in one iteration. "Rechecks" is their mean number for one '
        'request, and "Share of a fit" divides it by the rows × iterations that a plain fit checks.',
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
    limit = f"{checks.REFIT_SHARE:.0%}"
    often = f"reaches {limit} on {report.listing(above)}" if above else f"is below {limit} on every data set"
    cause = f"{'Just as many' if seeds == refits else f'{seeds:,} of the requests'} erased a seed."
    return Text(
        said(
            f"Replay had to refit for {refits:,} of {count(requests, 'request')}. {cause} The share of "
            f"refits {often}.",
            "At ten iterations, replay's speed-up over our own refit, whose time is projected, is "
            f"{span(report, speedups(report, 'kmeans', 'kmeans_refit'), times)}.",
        )
    )
