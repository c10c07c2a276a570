"""The report's tables. Each function saves its table with `Report.keep` and returns it."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import pandas as pd

from ..study import EXPERIMENTS
from . import _advice as advice
from . import _checks as checks
from . import _published as published
from ._methods import (
    AS_PUBLISHED,
    BASELINES,
    CONVERGED,
    METRICS,
    PAPER_ITER,
    PAPER_METHODS,
    REPORT_ITER,
    STREAMED,
    VARIANTS,
    deletion_name,
    name,
)
from ._numbers import MISSING, Style, excess, figures, fixed, mean_sd, percent, setting, times
from ._published import PAPER, REPORT
from ._report import Report
from ._table import PROJECTED, Cell, Link, Table
from ._text import Text
from ._verdicts import verdicts as _verdicts

_SPREAD = "Ours: mean ± standard deviation over the replicates."
_INTERVALS = "Brackets hold 95% intervals from the replicates."
_SAMPLES = "A sample's figure cannot be compared with one published for the whole set."
_MACHINES = "Published times come from other code on other machines."
_RERUN = "The report ran the authors' code. We run ours, with the paper's ten iterations and rounded epsilon."
_WITHOUT_LABELS = Text("*The table of NMI is left out, because your table has no labels.*")


def _score(replicates: pd.Series, metric: str) -> str:
    return mean_sd(replicates, 4 if metric == "loss" else None)


def _style(metric: str) -> Style:
    return partial(figures, digits=4) if metric == "loss" else fixed


def _mark(text: str, projected: bool) -> str:
    return text + PROJECTED if projected and text != MISSING else text


def _time(report: Report, method: str, dataset: str, max_iter: int = PAPER_ITER, short: bool = False) -> str:
    seconds = report.deletion(method, max_iter=max_iter, short=short)[dataset]
    return _mark(mean_sd(1000 * seconds, 3), report.projected(method, max_iter, short)[dataset])


def _per_dataset(
    report: Report,
    stem: str,
    caption: str,
    header: Sequence[str],
    rows_of: Callable[[str], Iterable[Sequence[Cell]]],
    note: str = "",
) -> Table:
    rows = [[report.label(dataset), *row] for dataset in report.names for row in rows_of(dataset)]
    return report.keep(Table(stem, caption, ["Data set", *header], rows, note))


def _beside_published(
    report: Report,
    source: str,
    number: int,
    caption: str,
    methods: Sequence[str],
    ours: Callable[[str, str], str],
    *,
    seconds: bool = False,
    note: str = "",
) -> Table:
    """A published table with our row above each of its own. Times are shown in milliseconds."""
    cells, origin = published.table(source, number), published.SOURCES[source]

    def rows_of(dataset: str) -> Iterable[list[str]]:
        yield ["Ours", *(ours(method, dataset) for method in methods)]
        if (dataset, methods[0]) in cells:
            yield [origin, *(cells[dataset, method].text(3 if seconds else 0) for method in methods)]

    notes = [_SPREAD, note, _MACHINES if seconds and not report.is_own else "", _sample_note(report)]
    return _per_dataset(
        report,
        f"{origin.lower()}_table_{number}",
        f"{origin}'s Table {number}. {caption}",
        ["Source", *map(name, methods)],
        rows_of,
        " ".join(filter(None, notes)),
    )


def _sample_note(report: Report) -> str:
    return _SAMPLES if (report.datasets["kind"] == "sample").any() else ""


def datasets(report: Report) -> Table:
    def rows_of(dataset: str) -> list[list[str]]:
        facts = report.datasets.loc[dataset]
        counts = [
            facts["n_rows"],
            published.PAPER_ROWS.get(dataset, math.nan),
            facts["n_features"],
            facts["k"],
        ]
        counts += [facts["n_deletions"], facts["n_leaves"]]
        cells = [figures(number, 1) for number in counts]
        return [[*cells, setting("epsilon", facts["epsilon"])]]

    return _per_dataset(
        report,
        "datasets",
        "The data sets, and the settings that the paper's heuristics give for their shapes.",
        ["Rows n", "In the paper", "Columns d", "Clusters k", "Requests", "DC's leaves", "Q's epsilon"],
        rows_of,
    )


def conditions(report: Report) -> Table:
    """How and where the study ran and, for a user's table, what was read."""
    manifest = report.study.manifest
    rows = []
    if own := manifest["own_table"]:
        scaling = {"minmax": "minmax: each column to [0, 1]", "none": "none: the values as they are"}
        rows += [
            ["File", own["file"]],
            ["Label column", str(own["label"] or "none, so NMI is left out")],
            ["Id column", str(own["id"] or "none, so each row is its own id")],
            ["Scaling", scaling[own["scale"]]],
            ["Notes on reading", report.datasets["notes"].iloc[0] or "none"],
        ]
    rows += [
        ["Profile", manifest["profile"]],
        ["Replicates", str(report.profile.replicates)],
        ["Number type", manifest["dtype"]],
        ["Processor", manifest["processor"]],
        ["Threads", str(manifest["threads"])],
        [
            "Software",
            ", ".join(f"{library} {version}" for library, version in sorted(manifest["versions"].items())),
        ],
        ["Hash of the measuring code", manifest["code"][:16]],
    ]
    return report.keep(Table("conditions", "The conditions of measurement.", ["Condition", "Value"], rows))


def incidents(report: Report) -> Table:
    """Every failed run and every warning of the study."""
    rows = []
    for experiment in EXPERIMENTS[1:]:
        runs = report.results(experiment)
        for kind in ("error", "warning"):
            for (dataset, method, message), _ in runs[runs[kind] != ""].groupby(["dataset", "method", kind]):
                where = report.label(dataset) if experiment != "scaling" else "Generated (synthetic)"
                rows.append(
                    (
                        where,
                        deletion_name(method) if experiment == "deletion" else name(method),
                        kind,
                        message,
                    )
                )
    distinct = sorted(set(rows)) or [("All", "All", "none", "No run failed or warned.")]
    return report.keep(
        Table("incidents", "Failures and warnings.", ["Data set", "Method", "Kind", "Message"], distinct)
    )


def iterations(report: Report) -> Table:
    limits = (5, 10, REPORT_ITER)

    def rows_of(dataset: str) -> Iterable[list[str]]:
        losses = (report.quality("kmeans", "loss", limit)[dataset] for limit in (*limits, CONVERGED))
        yield ["Ours", *(_score(loss, "loss") for loss in losses)]
        cells = [published.table(REPORT, 1, limit).get((dataset, "kmeans")) for limit in limits]
        if any(cells):
            yield ["Report", *map(published.text, cells), MISSING]

    return _per_dataset(
        report,
        "report_table_1",
        "Report's Table 1. The loss of k-means by its limit on iterations.",
        ["Source", *(f"{limit} iterations" for limit in limits), "Converged"],
        rows_of,
        f"{_SPREAD} {_sample_note(report)}",
    )


def tolerances(report: Report) -> Table:
    runs = report.runs("convergence", parameter="tol")
    values = sorted(runs["tol"].unique(), reverse=True)
    loss, steps = (
        {tol: report.by_seed(runs[runs["tol"] == tol], column).mean() for tol in values}
        for column in ("loss", "n_iter")
    )

    def rows_of(dataset: str) -> Iterable[list[str]]:
        yield ["Iterations", *(figures(steps[tol][dataset]) for tol in values)]
        yield ["Extra loss", *(excess((loss[tol] / loss[0])[dataset]) for tol in values)]

    return _per_dataset(
        report,
        "tolerances",
        "Stopping by tol: the mean iterations used, and the mean loss against that at tol = 0.",
        ["Measure", *(f"tol = {tol:g}" for tol in values)],
        rows_of,
    )


def _checked(report: Report, stem: str, caption: str, found: list[checks.Check]) -> Table | Text:
    def result(check: checks.Check) -> str:
        return ("within" if check.passed else "outside") if check.binding else "no verdict"

    rows = [
        [
            report.label(check.dataset),
            METRICS.get(check.metric, name(check.method)),
            check.ours.text(_style(check.metric)),
            check.printed.text(),
            " to ".join(map(_style(check.metric), (check.low, check.high))),
            result(check),
        ]
        for check in found
    ]
    if not rows:
        return Text("*No figure was published for these data, so there is no table to check.*")
    header = ["Data set", "Figure", "Ours", "Published", "Accepted", "Result"]
    return report.keep(Table(stem, caption, header, rows, f"{_INTERVALS} {_sample_note(report)}"))


def baseline_check(report: Report) -> Table | Text:
    caption = "Our k-means at twenty iterations against the report's Tables 5 and 9."
    return _checked(report, "check_baseline", caption, checks.baseline(report))


def loss_ratio_check(report: Report, method: str) -> Table | Text:
    caption = f"The loss of {name(method)} over that of converged k-means, against the paper's Table 1."
    return _checked(report, f"check_{method}", caption, checks.loss_ratios(report, (method,)))


def baseline(report: Report, method: str) -> Table:
    """One of the report's further baselines by every score, beside plain k-means."""

    def rows_of(dataset: str) -> Iterable[list[str]]:
        for shown in ("kmeans", method):
            scores = (_score(report.as_baseline(shown, metric)[dataset], metric) for metric in report.metrics)
            yield [f"{name(shown)}, ours", *scores]
        tables = [published.table(REPORT, published.BASELINE_TABLES[metric]) for metric in report.metrics]
        if (dataset, method) in tables[0]:
            yield [f"{name(method)}, report", *(cells[dataset, method].text() for cells in tables)]

    return _per_dataset(
        report,
        f"baseline_{method}",
        f"{name(method)} at twenty iterations. Lower is better for loss, and higher for the rest.",
        ["Method", *(METRICS[metric][0].upper() + METRICS[metric][1:] for metric in report.metrics)],
        rows_of,
        f"{_SPREAD} {_sample_note(report)}",
    )


def report_quality(report: Report, metric: str, rerun: bool = False) -> Table | Text:
    """The report's Table 5, 7 or 9 or, with `rerun`, its Table 4, 6 or 8."""
    number = (published.RERUN_TABLES if rerun else published.BASELINE_TABLES)[metric]
    if metric not in report.metrics:
        return _WITHOUT_LABELS
    max_iter = PAPER_ITER if rerun else REPORT_ITER
    return _beside_published(
        report,
        REPORT,
        number,
        f"The {METRICS[metric]} of "
        + ("the paper's methods." if rerun else "the four baselines, at twenty iterations."),
        PAPER_METHODS if rerun else BASELINES,
        lambda method, dataset: _score(report.quality(method, metric, max_iter)[dataset], metric),
        note=_RERUN if rerun else "",
    )


def report_times(report: Report, rerun: bool = False) -> Table:
    """The report's Table 3 or, with `rerun`, its Table 2."""
    max_iter = PAPER_ITER if rerun else REPORT_ITER
    procedure = "Q and DC delete by the paper's procedures" if rerun else "Twenty iterations"
    return _beside_published(
        report,
        REPORT,
        2 if rerun else 3,
        f"Amortized milliseconds over the first ten requests. {procedure}, and "
        f"{'k-means' if rerun else 'every method'} refits each time.",
        PAPER_METHODS if rerun else BASELINES,
        lambda method, dataset: _time(report, AS_PUBLISHED[method], dataset, max_iter, short=True),
        seconds=True,
        note=_RERUN if rerun else "",
    )


def paper_quality(report: Report, metric: str) -> Table | Text:
    """The paper's Table 1, 2 or 3."""
    number = list(METRICS).index(metric) + 1
    if metric not in report.metrics:
        return _WITHOUT_LABELS

    def ours(method: str, dataset: str) -> str:
        scores = report.quality(method, metric, CONVERGED if method == "kmeans" else PAPER_ITER)[dataset]
        return mean_sd(scores / report.converged()[dataset].mean() if metric == "loss" else scores)

    measure = "loss ratio" if metric == "loss" else METRICS[metric]
    caption = f"The {measure}, with k-means run to convergence, and Q and DC for ten iterations."
    return _beside_published(report, PAPER, number, caption, PAPER_METHODS, ours)


def paper_times(report: Report) -> Table:
    return _beside_published(
        report,
        PAPER,
        4,
        f"Amortized milliseconds over {report.requests}. Q and DC delete by the paper's procedures, and "
        "k-means refits each time.",
        PAPER_METHODS,
        lambda method, dataset: _time(report, AS_PUBLISHED[method], dataset),
        seconds=True,
        note=f"The paper's times are over {published.PAPER_REQUESTS:,} requests.",
    )


def missing_cells(report: Report) -> Table | Text:
    found = [gap for gap in checks.gaps(report) if gap.dataset in report.names]
    if not found:
        return Text("*None of those cells belongs to the data of this run.*")

    def row(gap: checks.Gap) -> list[str]:
        timed = gap.metric == "amortized_seconds"
        measure = "amortized ms" if timed else METRICS[gap.metric]
        if timed:
            value = _time(report, AS_PUBLISHED[gap.method], gap.dataset, REPORT_ITER, short=True)
        else:
            value = _score(gap.ours, gap.metric)
        return [str(gap.table), report.label(gap.dataset), name(gap.method), measure, value]

    header = ["Table", "Data set", "Method", "Measure", "Ours"]
    caption = "The cells that the report printed as NA."
    return report.keep(Table("missing_cells", caption, header, list(map(row, found)), _SPREAD))


def latency(report: Report) -> Table:
    def rows_of(dataset: str) -> Iterable[list[str]]:
        for method in STREAMED:
            waits = [
                report.deletion(method, f"{column}_seconds")[dataset].mean()
                for column in ("fit", "median", "p99")
            ]
            cells = [figures(1000 * seconds) for seconds in waits]
            if method == "qkmeans_paper":
                cells[1:] = [_mark(cell, True) for cell in cells[1:]]
            yield [
                deletion_name(method),
                *cells,
                _time(report, method, dataset),
                percent(checks.refit_share(report, method)[dataset]),
            ]

    return _per_dataset(
        report,
        "latency",
        f"Milliseconds for the fit and for a request, over {report.requests} at ten iterations.",
        ["Method", "Fit", "Median", "99th percentile", "Amortized", "Refits"],
        rows_of,
        "Means over the replicates. The refit baselines time only their first few requests, so their 99th "
        "percentile is close to their slowest.",
    )


def _speedups(
    report: Report,
    stem: str,
    caption: str,
    pairs: dict[str, tuple[str, str]],
    note: str,
    max_iter: int = PAPER_ITER,
) -> Table:
    """`pairs` gives, for each column, a method and the baseline that it is measured against."""

    def cells(sets: list[str], interval: bool = False) -> Iterable[str]:
        for method, over in pairs.values():
            speedup = report.speedup(method, over, sets, max_iter)
            projected = (report.projected(method, max_iter) | report.projected(over, max_iter))[sets].any()
            yield _mark(
                f"[{figures(speedup.low)}, {figures(speedup.high)}]" if interval else times(speedup.value),
                projected,
            )

    rows = [[report.label(dataset), *cells([dataset])] for dataset in report.names]
    rows += [["Geometric mean", *cells(report.names)]] if len(report.names) > 1 else []
    rows += [["Its 95% interval", *cells(report.names, interval=True)]]
    return report.keep(Table(stem, caption, ["Data set", *pairs], rows, note))


def speedups(report: Report) -> Table:
    """What a user gains over the usual practice."""
    return _speedups(
        report,
        "speedups",
        f"Amortized speed-up over a scikit-learn refit for each request, over {report.requests} at ten "
        "iterations.",
        {
            deletion_name(method): (method, "sklearn_refit")
            for method in ("kmeans_refit", *VARIANTS, "kmeans")
        },
        "Our refit shows what faster code alone gains. The other columns multiply that by the algorithm's "
        "gain.",
    )


def algorithm_speedups(report: Report) -> Table:
    """What the algorithms gain, with the speed of the code held equal."""
    return _speedups(
        report,
        "algorithm_speedups",
        f"Amortized speed-up over our own refit, over {report.requests} at ten iterations.",
        {deletion_name(method): (method, "kmeans_refit") for method in STREAMED[2:]},
        "The paper's procedures are the test of its claims. The plain Q and DC columns add our shortcuts.",
    )


def default_speedups(report: Report) -> Table:
    return _speedups(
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


def sweep(report: Report, parameter: str) -> Table:
    """The numbers behind `plots.sweep`, with a column for each multiple of the paper's setting."""
    factors = sorted(report.runs("sweep", parameter=parameter)["factor"].unique())

    def rows_of(dataset: str) -> Iterable[list[str]]:
        for weighted, group in checks.sweep(report, parameter, dataset).groupby("weight_leaves"):
            points = list(group.set_index("factor").reindex(factors).itertuples())
            prefix = "Weighted: " if weighted else ""
            if not weighted:
                yield [parameter, *(setting(parameter, point.value) for point in points)]
            yield [
                prefix + "ms",
                *(_mark(figures(1000 * point.seconds), point.projected) for point in points),
            ]
            yield [prefix + "loss", *(excess(point.loss) for point in points)]

    return _per_dataset(
        report,
        f"sweep_{parameter}",
        f"Mean amortized milliseconds, and mean loss against converged k-means, as {parameter} goes through "
        "multiples of the paper's setting.",
        ["Measure", *(f"{factor:g}×" for factor in factors)],
        rows_of,
    )


def replay_work(report: Report) -> Table:
    def rows_of(dataset: str) -> list[list[str]]:
        requests, refits, seeds, rechecked, steps = (
            report.deletion("kmeans", column)[dataset]
            for column in ("n_deletions", "refits", "seeds_deleted", "rechecked", "n_iter")
        )
        share = rechecked / (steps * report.datasets.at[dataset, "n_rows"])
        totals = [f"{int(column.sum()):,}" for column in (requests, seeds, refits)]
        refit_share = checks.refit_share(report, "kmeans")[dataset]
        return [[*totals, percent(refit_share, 2), figures(rechecked.mean()), percent(share.mean(), 2)]]

    return _per_dataset(
        report,
        "replay_work",
        "The work of exact replay at ten iterations, over all replicates.",
        ["Requests", "Seeds deleted", "Refits", "Refit rate", "Rechecks a request", "Of a full fit's"],
        rows_of,
        "A recheck finds one row's nearest centre in one iteration. Plain Lloyd makes rows × iterations of "
        "them.",
    )


def audit(report: Report, shortcuts: bool = False) -> Table:
    audits = checks.audits(report)[shortcuts]
    methods = list(audits["method"].unique())

    def row(method: str) -> list[str]:
        runs = audits[audits["method"] == method]
        return [
            deletion_name(method),
            str(runs["dataset"].nunique()),
            figures(runs["n_deletions"].max(), 1),
            f"{runs['exact'].sum()} of {len(runs)}",
            figures(runs["max_center_difference"].max()),
            figures(runs["labels_differing"].max(), 1),
        ]

    subject = "Faulty shortcuts" if shortcuts else "Models after deletions"
    return report.keep(
        Table(
            "audit_shortcuts" if shortcuts else "audit",
            f"{subject} against fresh fits on the remaining rows.",
            [
                "Method",
                "Data sets",
                "Most ids erased",
                "Exact audits",
                "Largest centre gap",
                "Most labels changed",
            ],
            list(map(row, methods)),
            f"Audited on {', '.join(map(report.label, report.names))}.",
        )
    )


def quality_after(report: Report) -> Table:
    counts = sorted(report.runs("quality_after")["n_deletions"].unique())
    means = report.runs("quality_after").groupby(["dataset", "method", "n_deletions"])[report.metrics].mean()

    def rows_of(dataset: str) -> Iterable[list[str]]:
        for method in PAPER_METHODS:
            for metric in report.metrics:
                scores = (means[metric].get((dataset, method, number), math.nan) for number in counts)
                yield [name(method), METRICS[metric], *map(_style(metric), scores)]

    return _per_dataset(
        report,
        "quality_after",
        "Mean quality on the remaining rows, by the number of deletions so far, at ten iterations.",
        ["Method", "Score", *(f"{int(number):,}" for number in counts)],
        rows_of,
    )


def options(report: Report) -> Table:
    """Which method suits each data set: every option for a single set, and the choices for several."""

    def rows_of(dataset: str) -> Iterable[list[str]]:
        ranked = advice.options(report, dataset)
        best = advice.choose(ranked)
        for option in ranked:
            role = "recommended" if option is best else "fastest" if option is ranked[0] else ""
            if role or len(report.names) == 1:
                time = _mark(option.seconds.text(lambda seconds: figures(1000 * seconds)), option.projected)
                yield [role, option.name, time, option.loss_ratio.text(excess)]

    return _per_dataset(
        report,
        "recommendation",
        f"Which method suits the data, for one fit and {report.requests}.",
        ["Choice", "Method", "Amortized ms", "Loss against converged k-means"],
        rows_of,
        f"{advice.RULE} {_INTERVALS}",
    )


def verdicts(report: Report) -> Table:
    rows: list[list[Cell]] = [
        [claim.source, Link(claim.statement, claim.link), outcome, evidence, claim.rule]
        for claim, outcome, evidence in _verdicts(report)
    ]
    return report.keep(
        Table(
            "verdicts",
            "The claims of both publications, each decided by the rule beside it.",
            ["From", "Claim", "Verdict", "Evidence", "Rule"],
            rows,
            _INTERVALS,
        )
    )
