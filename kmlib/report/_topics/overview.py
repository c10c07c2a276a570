"""The opening: what was found, and its limits."""

import math

from .._analysis import _checks as checks
from .._analysis._judging import NOT_REPRODUCED, NOT_TESTABLE, PARTLY, REPRODUCED
from .._analysis._methods import CONVERGED
from .._analysis._numbers import FEWEST_FOR_INTERVAL, figures, higher
from .._analysis._report import Report
from .._analysis._verdicts import verdict
from .._render._text import Text, bullets, count, spelled
from ._phrases import as_fast, busy_notice, said
from .data import data_finding
from .defaults import loss_against_sklearn
from .own_table import own_summary_finding
from .speedups import typical_speedups
from .verdicts import FULL_PAGE, judged

_CLUSTER = {
    REPRODUCED: "have the losses that",
    PARTLY: "have only some of the losses that",
    NOT_REPRODUCED: "do not have the losses that",
    NOT_TESTABLE: "could not be checked against the losses that",
}
_HOLD = {
    REPRODUCED: "hold",
    PARTLY: "hold in part",
    NOT_REPRODUCED: "do not hold",
    NOT_TESTABLE: "could not be tested",
}


def abstract_finding(report: Report) -> Text:
    """The findings in plain words, with at most five numbers."""
    if report.is_own:
        return own_summary_finding(report)
    short = (
        "**This is a short check on this machine**, too small to judge the publications. The findings and "
        f"verdicts just below are those of [the full run]({FULL_PAGE}). "
        "All other tables and figures were measured here."
    )
    full = judged(report)
    order = "" if full.stream == "uniform" else f"The order of the requests was {full.order}."
    here = checks.our_audits(report)["exact"].all()
    return Text(
        short if report.is_short_check else "",
        "**An audit failed on this machine.** [The audit](09_exactness_audit.ipynb#The-audit) says which."
        * (report.is_short_check and not here),
        busy_notice(report) or busy_notice(full).replace("this run", "the full run"),
        bullets([_exactness(full), _replay(full), _papers_methods(full)]),
        order,
    )


def _exactness(report: Report) -> str:
    audits = checks.our_audits(report)
    if audits.empty:
        return "**Exactness was not measured.**"
    if audits["exact"].all():
        return (
            "**Deletion is exact.** Every time we checked, the model equalled one that never saw the erased "
            "rows, bit for bit."
        )
    return "**Not every audit passed.** Some models differed from a fresh fit, or could not be checked."


def _replay(report: Report) -> str:
    method, over = "kmeans_default", "kmeans_default_refit"
    if report.deletion(method, max_iter=CONVERGED).isna().all(axis=None):
        method, over = "kmeans", "kmeans_refit"
    gain = report.speedup(method, over, report.names, CONVERGED).value
    lead = "can forget without a refit" if gain > 1 else "gains nothing here from replay"
    return f"**Plain k-means {'was not timed' if math.isnan(gain) else lead}.** " + said(
        f"On average, exact replay is {as_fast(report, method, over, CONVERGED)} refitting with our own "
        "code, and gives the same model.",
        f"It is {as_fast(report, 'kmeans_default', 'sklearn_refit', CONVERGED)} refitting scikit-learn's "
        "k-means, with both at their defaults. The two libraries start from different random centres, and "
        f"our loss is {higher(loss_against_sklearn(report, report.names).value)}.",
        "We timed only the first few refits, and projected the rest from them." * (not math.isnan(gain)),
    )


def _papers_methods(report: Report) -> str:
    losses, timed, counted = (verdict(report, key).outcome for key in ("ratios", "timed", "counted"))
    published, ours, _ = typical_speedups(report)
    typical = said(
        f"Deleting as the paper describes, they are typically {figures(ours)} times as fast as a refit, "
        f"where the paper has {figures(published)} times."
    )
    return (
        f"**Q and DC {_CLUSTER[losses]} the paper gives. By the clock, its speed-ups {_HOLD[timed]}.** "
        f"{typical} If we count the distances that are computed, which leaves the speed of the code aside, "
        f"the paper's speed-ups {_HOLD[counted]}."
    )


def limits_finding(report: Report) -> Text:
    manifest, replicates = report.study.manifest, report.profile.replicates
    requests = report.datasets["n_deletions"].min()
    failed = sum((report.results(table)["error"] != "").sum() for table in ("quality", "deletion", "audit"))
    spread = (
        "Intervals show"
        if replicates >= FEWEST_FOR_INTERVAL
        else "That is too few for an interval, so tables give their range. It shows"
    )
    order = (
        "Requests come in uniformly random order. [Many clusters](12_many_clusters.ipynb) tries hostile "
        "orders."
        if report.stream == "uniform"
        else f"The order of the requests is {report.order}. Both publications draw them uniformly."
    )
    points = [
        busy_notice(report),
        data_finding(report).markdown,
        f"All times come from one machine, with {count(manifest['threads'], 'thread')}, in "
        f"{manifest['dtype']}. They assume a model that stays in memory between requests.",
        f"There are {spelled(replicates)} replicates. {spread} the effect of the random state and of the "
        "requests, and not that of other data or another machine."
        if replicates > 1
        else "There is one replicate, so nothing here shows how much the results vary.",
        "Times vary from run to run, so a verdict by the clock can change if a case lies near its threshold. "
        "Losses, audits and counted distances do not depend on the clock.",
        f"The first fit is counted. With {count(requests, 'request')}, even free deletions could be only "
        f"about {requests + 1:,} times as fast as refitting with the same code.",
        "A request is timed until the centres are ready, while a refit also labels every row. "
        "[Like against like](10_deletion_timing.ipynb#Like-against-like) gives the speed-up with labels too.",
        order,
        "These results cover the clustering alone. A scaler in front of it has to forget too, and "
        "[the chapter on pipelines](13_pipelines.ipynb) shows what that costs.",
        f"{count(failed, 'measurement')} failed. [The data](01_data.ipynb#The-conditions) gives the reasons."
        * bool(failed),
    ]
    return Text(bullets(filter(None, points)))
