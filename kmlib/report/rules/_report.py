"""The claims of Patel, Son and Zhang's report."""

import math
from functools import partial
from itertools import product

import pandas as pd

from .. import published
from .._intervals import difference, ratio
from .._methods import AS_PUBLISHED, BASELINES, CONVERGED, METRICS, REPORT_ITER, RIVALS, SHORT, VARIANTS
from .._results import Results
from ..fmt import MISSING, figures, marked, percent, score_style, times
from ._judging import (
    LOSS_TOLERANCE,
    NMI_TOLERANCE,
    NOT_REPRODUCED,
    NOT_TESTABLE,
    PARTLY,
    REPRODUCED,
    TALLY,
    Case,
    Claim,
    Verdict,
    tally,
)
from ._measures import deletion, quality

_NEGLIGIBLE_GAIN, _SMALL_GAIN = 0.001, 0.01
_SAME_SPEEDUP = 2
_REQUESTS = 10
_LEADS = "which leads by"


def _baseline_quality(results: Results, sets: list[str]) -> Verdict:
    theirs = {"loss": published.table("report", 5), "nmi": published.table("report", 9)}
    means = {metric: quality(results, metric, REPORT_ITER)["kmeans"].mean() for metric in theirs}
    cases = []
    for dataset, metric in product(sets, theirs):
        if ("kmeans", dataset) in theirs[metric].index:
            mean, printed = theirs[metric].loc[("kmeans", dataset), ["mean", "text"]]
            ours, slack = means[metric][dataset], LOSS_TOLERANCE * mean if metric == "loss" else NMI_TOLERANCE
            passed = None if math.isnan(ours) else bool(abs(ours - mean) <= slack)
            cases.append(Case(dataset, METRICS[metric], score_style(metric)(ours), printed, passed))
    return tally(results, cases)


def _twenty_iterations(results: Results, sets: list[str]) -> Verdict:
    twenty, converged = (quality(results, "loss", limit)["kmeans"] for limit in (REPORT_ITER, CONVERGED))
    gains = pd.Series({dataset: ratio(twenty[dataset], converged[dataset]).value - 1 for dataset in sets})
    cases = [
        Case(dataset, "", percent(gain, 2), "", None if math.isnan(gain) else gain < _NEGLIGIBLE_GAIN)
        for dataset, gain in gains.items()
    ]
    worst = gains.max()
    outcome = REPRODUCED if worst < _NEGLIGIBLE_GAIN else PARTLY if worst <= _SMALL_GAIN else NOT_REPRODUCED
    return tally(results, cases, f"At most {percent(worst, 2)} of the loss is left to gain.", outcome)


def _against_others(metric: str, dataset: str, scores: pd.DataFrame) -> Case:
    subject, style = (METRICS[metric], score_style(metric)) if metric in METRICS else ("time (ms)", figures)
    sign = 1 if metric in ("silhouette", "nmi") else -1
    leads = {one: difference(sign * scores[one, dataset], sign * scores["kmeans", dataset]) for one in RIVALS}
    known = [one for one, lead in leads.items() if not math.isnan(lead.low)]
    if not known:
        return Case(dataset, subject, MISSING, "", None)
    rival = max(known, key=lambda one: (leads[one].low > 0, leads[one].value))
    ours, theirs = (style(scores[one, dataset].mean()) for one in ("kmeans", rival))
    shown = f"k-means {ours}, {RIVALS[rival]} {theirs}"
    if leads[rival].value > 0:
        shown += f", {_LEADS} {leads[rival].text(partial(figures, digits=2))}"
    return Case(dataset, subject, shown, "", leads[rival].low <= 0)


def _best_baseline(results: Results, sets: list[str]) -> Verdict:
    scores = {metric: quality(results, metric, REPORT_ITER) for metric in results.metrics}
    seconds = deletion(results, max_iter=REPORT_ITER, short=True)
    scores["time"] = pd.concat({one: 1000 * seconds[AS_PUBLISHED[one]] for one in BASELINES}, axis=1)
    cases = [_against_others(metric, dataset, scores[metric]) for dataset, metric in product(sets, scores)]
    close = sum(bool(case.passed) and _LEADS in case.ours for case in cases)
    remark = f"In {close} of the cases that pass, a rival leads by a margin that may be chance."
    return tally(results, cases, remark if close else "")


def _ten_requests(results: Results, sets: list[str]) -> Verdict:
    seconds, projected = (deletion(results, one, short=True) for one in ("amortized_seconds", "projected"))
    theirs, cases = published.speedups("report"), []
    for dataset, method in product(sets, VARIANTS):
        if dataset in theirs.index:
            slow, fast = ("kmeans_refit", dataset), (AS_PUBLISHED[method], dataset)
            ours, printed = ratio(seconds[slow], seconds[fast]), theirs.at[dataset, method]
            agrees = bool(1 / _SAME_SPEEDUP <= ours.value / printed <= _SAME_SPEEDUP)
            text = marked(ours.text(times), projected[[slow, fast]].any(axis=None))
            passed = None if math.isnan(ours.value) else agrees
            cases.append(Case(dataset, SHORT[method], text, times(printed), passed))
    return tally(results, cases)


def _faster_baseline(results: Results, sets: list[str]) -> Verdict:
    authors, theirs = (published.table("report", number)["mean"]["kmeans"] for number in (2, 3))
    wins = f"{(theirs < authors).sum()} of {len(theirs)} data sets"
    return Verdict(NOT_TESTABLE, f"By the report's own times, its k-means is the faster on {wins}.")


CLAIMS = {
    "baseline": Claim(
        "Report",
        "Plain k-means has the published quality",
        f"On each data set, our k-means must come within {LOSS_TOLERANCE:.0%} of the report's loss, "
        f"and within {NMI_TOLERANCE} of its NMI. {TALLY}",
        _baseline_quality,
        "02_baseline_tuning.ipynb#Does-the-baseline-reproduce",
    ),
    "twenty": Claim(
        "Report",
        "Twenty iterations give the best loss",
        "The report's only other limits are five and ten, and a shorter run cannot win. So we compare "
        f"with a converged run. A data set passes if less than {_NEGLIGIBLE_GAIN:.1%} of the loss is left "
        "to gain. The claim is reproduced if all pass, and partly reproduced if none has more than "
        f"{_SMALL_GAIN:.0%} left.",
        _twenty_iterations,
        "02_baseline_tuning.ipynb#How-many-iterations",
    ),
    "best": Claim(
        "Report",
        "Plain k-means is the best of its four baselines",
        "The cases are the loss, silhouette, NMI and time on each data set. A case fails if another baseline "
        f"leads, with the whole interval of its lead above zero. {TALLY}",
        _best_baseline,
        "11_comparison.ipynb#The-four-baselines",
    ),
    "ten": Claim(
        "Report",
        "Over ten requests, Q and DC have the published speed-ups",
        "A method passes on a data set if its speed-up over the first ten requests is within a factor of "
        f"{_SAME_SPEEDUP} of that in the report's Table 2. {TALLY}",
        _ten_requests,
        "10_deletion_timing.ipynb#Ten-requests",
        needs_requests=_REQUESTS,
    ),
    "faster": Claim(
        "Report",
        "Its own k-means code is faster than the paper's",
        "This compares two programs, and we run neither.",
        _faster_baseline,
        "10_deletion_timing.ipynb#Ten-requests",
        needs_papers_sets=False,
    ),
}
