"""The opening: what was found, the verdicts, and the limits."""

from collections import Counter

from .._analysis import _advice as advice
from .._analysis import _checks as checks
from .._analysis._methods import PAPER_ITER, VARIANTS, deletion_name
from .._analysis._numbers import excess, times
from .._analysis._report import Report
from .._analysis._verdicts import NOT_REPRODUCED, NOT_TESTABLE, PARTLY, REPRODUCED
from .._analysis._verdicts import verdicts as _verdicts
from .._render._figure import Figure, log_scale
from .._render._table import Cell, Link, Table
from .._render._text import Text, bullets, count, listing
from ._cells import INTERVALS
from ._marks import RANGE, bands_height, dots, extra_loss, ratios
from ._phrases import averaging, overall, span, weighting
from .baselines import missing_cells_finding
from .data import data_finding


def abstract_finding(report: Report) -> Text:
    audits, _ = checks.audits(report)
    loss = report.quality("kmeans", "loss", PAPER_ITER).mean()
    q_loss, dc_loss = (span(report, report.quality(method).mean() / loss, excess) for method in VARIANTS)
    outcomes = Counter(verdict.outcome for verdict in _verdicts(report))
    tally = listing(
        f"{outcomes[outcome]} {outcome}{' reproduced' * (outcome == PARTLY)}"
        for outcome in (REPRODUCED, PARTLY, NOT_REPRODUCED, NOT_TESTABLE)
        if outcomes[outcome]
    )
    points = [
        f"**Exact replay**, our deletion for unmodified k-means, runs at "
        f"{overall(report, 'kmeans', 'sklearn_refit')} the speed of refitting scikit-learn on every "
        f"request. Of that, the algorithm gives {overall(report, 'kmeans', 'kmeans_refit')} and our code "
        f"{overall(report, 'kmeans_refit', 'sklearn_refit')}.",
        f"**The paper's methods**, by its own procedures and over our own refit, reach "
        f"{overall(report, 'qkmeans_paper', 'kmeans_refit')} (Q, projected) and "
        f"{overall(report, 'dckmeans_paper', 'kmeans_refit')} (DC). With our shortcuts and over "
        f"scikit-learn, they reach {overall(report, 'qkmeans', 'sklearn_refit')} and "
        f"{overall(report, 'dckmeans', 'sklearn_refit')}.",
        f"**Their price in loss**, against k-means at the same ten iterations, is {q_loss} for Q, and "
        f"{dc_loss} for DC.",
        f"**Exactness.** {audits['exact'].sum()} of {count(len(audits), 'audit')} find a model after "
        "deletions equal, bit for bit, to one that never saw the rows.",
    ]
    points.append(
        f"**Weighting DC's leaves**, which the paper leaves untried, changes its loss by {weighting(report)}."
    )
    if not report.is_own:
        points.append(f"**The claims.** We examine {outcomes.total()}, and find {tally}.")
    if any(gap.filled for gap in checks.gaps(report)):
        points.append(f"**The gaps.** {missing_cells_finding(report).markdown}")
    return Text(
        _own_table(report) if report.is_own else "",
        f"We ran one fit and {report.requests} on {report.listing(report.names)}, with "
        f"{count(report.profile.replicates, 'replicate')}. {averaging(report)}",
        bullets(points),
    )


def _own_table(report: Report) -> str:
    return f"{advice.recommendation(report, 'own')[0]}\n\n{data_finding(report).markdown}"


def headline_plot(report: Report) -> Figure:
    replay = report.speedup("kmeans", "sklearn_refit", report.names)
    exact = checks.audits(report)[0].query("method == 'kmeans'")["exact"].all()
    cost = "at no cost in loss" if exact else "but it failed an audit"
    over = (
        f"The title gives the geometric mean of {len(report.names)} sets. " if len(report.names) > 1 else ""
    )
    figure = Figure(
        "headline",
        f"Exact replay deletes at {times(replay.value)} the speed of refitting scikit-learn, {cost}",
        ["Speed: further right is better", "Loss: further left is better"],
        height=bands_height(report) + 0.2,
        note=f"{over}One fit and {report.requests}, ten iterations. Beyond the first requests, refit "
        f"times are projected. Q and DC include our shortcuts. {RANGE}",
    )
    speed, loss = figure.axes
    methods = ("kmeans", *VARIANTS, "kmeans_refit")
    labels = [deletion_name(method) for method in methods]
    baseline = report.deletion("sklearn_refit")
    dots(report, speed, {method: ratios(baseline, report.deletion(method)) for method in methods}, labels)
    speed.plot([1, 1], speed.get_ylim(), color="black", linewidth=0.8)
    log_scale(speed.xaxis)
    speed.set_xlabel("Speed-up over scikit-learn refit (×)")
    plain = report.quality("kmeans", "loss", PAPER_ITER)
    losses = {
        method: extra_loss(report.quality(method.removesuffix("_refit"), "loss", PAPER_ITER), plain)
        for method in methods
    }
    dots(report, loss, losses, labels, first=False)
    loss.axvline(0, color="black", linewidth=0.8, zorder=1)
    loss.set_xlabel("Loss over k-means at ten iterations (%)")
    figure.legend(4)
    return report.keep(figure)


def verdicts_table(report: Report) -> Table:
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
            INTERVALS,
        )
    )


def verdicts_finding(report: Report, notebook: str) -> Text:
    """The verdicts whose evidence is in the notebook of this number."""
    return Text(
        *(
            f"**{claim.source}: {claim.statement}. Verdict: {outcome}.** {evidence}\n\n> Rule: {claim.rule}"
            for claim, outcome, evidence in _verdicts(report, notebook)
        )
    )


def limits_finding(report: Report) -> Text:
    manifest = report.study.manifest
    requests = report.datasets["n_deletions"].min()
    failed = sum(
        (report.results(experiment)["error"] != "").sum() for experiment in ("quality", "deletion", "audit")
    )
    return Text(
        bullets(
            filter(
                None,
                [
                    data_finding(report).markdown,
                    f"All times come from one machine, with {count(manifest['threads'], 'thread')}, in "
                    f"{manifest['dtype']}. They assume a model that stays in memory between requests.",
                    f"Intervals rest on {count(report.profile.replicates, 'replicate')}. They cover the "
                    "choice of seed and of requests, and not that of data or machine.",
                    f"With {count(requests, 'request')}, the one fit caps a speed-up over our refit near "
                    f"{requests + 1:,}×.",
                    "Requests are uniformly random. Someone who asks to delete the k-means++ seeds can "
                    "force a refit each time.",
                    f"{count(failed, 'measurement')} failed; [the data notebook](01_data.ipynb) gives the "
                    "reasons."
                    if failed
                    else "",
                ],
            )
        )
    )
