"""How much work exact replay does."""

from .._analysis import _checks as checks
from .._analysis._methods import CONVERGED
from .._analysis._numbers import figures, percent, times
from .._analysis._report import Report
from .._render._table import Table
from .._render._text import Text, count
from ._cells import per_dataset, speedup_grid
from ._phrases import span, speedups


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
        "A recheck finds one row's nearest centre in one iteration. Plain Lloyd makes rows × iterations of "
        "them.",
    )


def replay_finding(report: Report) -> Text:
    shares = checks.refit_share(report, "kmeans").dropna()
    above = list(shares.index[shares >= checks.REFIT_SHARE])
    target = (
        f"reaches {checks.REFIT_SHARE:.0%} on {report.listing(above)}"
        if above
        else f"is under {checks.REFIT_SHARE:.0%} throughout"
    )
    refits, seeds = (
        int(report.deletion("kmeans", column).sum().sum()) for column in ("refits", "seeds_deleted")
    )
    return Text(
        f"The refit rate {target}: it is {span(report, shares, lambda share: percent(share, 2))}. Together "
        f"the runs made {count(refits, 'refit')}, and {count(seeds, 'request')} erased a seed. Replay's "
        "speed-up over our own refit, whose time is projected, is "
        f"{span(report, speedups(report, 'kmeans', 'kmeans_refit'), times)}."
    )


def default_speedups_table(report: Report) -> Table:
    return speedup_grid(
        report,
        "default_speedups",
        f"Amortized speed-up of exact replay when all fits run at their defaults, over {report.requests}.",
        {
            "Over scikit-learn's refit": ("kmeans", "sklearn_refit"),
            "Over our refit": ("kmeans", "kmeans_refit"),
        },
        "Our default is to run until no label changes. scikit-learn's stops earlier, at a tolerance.",
        CONVERGED,
    )
