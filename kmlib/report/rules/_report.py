"""The claims of Patel, Son and Zhang's report."""

from functools import partial
from itertools import product
from math import inf, isfinite

import numpy as np
import pandas as pd

from .. import published
from .._methods import AS_PUBLISHED, BASELINES, METRICS, REPORT_ITER, RIVALS, SHORT, VARIANTS
from .._results import Results
from ..fmt import MISSING, figures, marked, score_style, times
from ._judging import LOSS_TOLERANCE, NMI_TOLERANCE, NOT_TESTABLE, Case, Claim, Condition, Verdict, tally
from ._measures import deletion, quality

_SAME_SPEEDUP = 2
_REQUESTS = 10


def _baseline_quality(results: Results, sets: list[str]) -> Verdict:
    theirs = {"loss": published.table("report", 5), "nmi": published.table("report", 9)}
    scores = {metric: quality(results, metric, REPORT_ITER)["kmeans"] for metric in theirs}

    def case(dataset: str, metric: str) -> Case:
        mean, printed = theirs[metric].loc[("kmeans", dataset), ["mean", "text"]]
        slack = LOSS_TOLERANCE * mean if metric == "loss" else NMI_TOLERANCE
        ours = Condition(
            lambda leniency: (mean - slack * leniency, mean + slack * leniency),
            float,
            (scores[metric][dataset],),
        )
        return Case(dataset, METRICS[metric], ours.found.text(score_style(metric)), printed, [ours])

    covered = [dataset for dataset in sets if ("kmeans", dataset) in theirs["loss"].index]
    return tally(results, [case(*one) for one in product(covered, theirs)])


def _twenty_iterations(results: Results, sets: list[str]) -> Verdict:
    *shorter, twenty = (quality(results, "loss", limit)["kmeans"] for limit in (5, 10, REPORT_ITER))
    cases = []
    for dataset in published.table("report", 1).index.unique("dataset").intersection(sets):
        lower = [Condition.on_ratio(lambda _: (0, 1), twenty[dataset], one[dataset]) for one in shorter]
        losses = ", ".join(score_style("loss")(one[dataset].mean()) for one in (*shorter, twenty))
        cases.append(Case(dataset, "", losses, "", lower))
    return tally(results, cases, "It is a mild claim, since an iteration never raises the loss.")


def _against_others(metric: str, dataset: str, scores: pd.DataFrame) -> Case:
    subject, style = (METRICS[metric], score_style(metric)) if metric in METRICS else ("time (ms)", figures)
    sign = 1 if metric in ("silhouette", "nmi") else -1
    plain = sign * scores["kmeans", dataset]
    leads = {
        one: Condition(lambda _: (-inf, 0), np.subtract, (sign * scores[one, dataset], plain))
        for one in RIVALS
    }
    known = {one: lead.found for one, lead in leads.items() if isfinite(lead.found.value)}
    if not known:
        return Case(dataset, subject, MISSING, "", [])
    rival = max(known, key=lambda one: (known[one].low > 0, known[one].value))
    ours, theirs = (style(scores[one, dataset].mean()) for one in ("kmeans", rival))
    shown = f"k-means {ours}, {RIVALS[rival]} {theirs}"
    if known[rival].value > 0:
        shown += f", which leads by {known[rival].text(partial(figures, digits=2))}"
    return Case(dataset, subject, shown, "", list(leads.values()))


def _best_baseline(results: Results, sets: list[str]) -> Verdict:
    scores = {metric: quality(results, metric, REPORT_ITER) for metric in results.metrics}
    seconds = deletion(results, max_iter=REPORT_ITER, short=True)
    scores["time"] = pd.concat({one: 1000 * seconds[AS_PUBLISHED[one]] for one in BASELINES}, axis=1)
    cases = [_against_others(metric, dataset, scores[metric]) for dataset, metric in product(sets, scores)]
    return tally(results, cases)


def _ten_requests(results: Results, sets: list[str]) -> Verdict:
    seconds, projected = (deletion(results, one, short=True) for one in ("amortized_seconds", "projected"))
    theirs = published.speedups("report")

    def case(dataset: str, method: str) -> Case:
        slow, fast = ("kmeans_refit", dataset), (AS_PUBLISHED[method], dataset)
        printed = theirs[method][dataset]
        ours = Condition.on_ratio(
            lambda leniency: (printed / _SAME_SPEEDUP**leniency, printed * _SAME_SPEEDUP**leniency),
            seconds[slow],
            seconds[fast],
        )
        text = marked(ours.found.text(times), projected[[slow, fast]].any(axis=None))
        return Case(dataset, SHORT[method], text, times(printed), [ours])

    return tally(results, [case(*one) for one in product(sets, VARIANTS) if one[0] in theirs.index])


def _faster_baseline(results: Results, sets: list[str]) -> Verdict:
    authors, theirs = (published.table("report", number)["mean"]["kmeans"] for number in (2, 3))
    wins = f"{(theirs < authors).sum()} of {len(theirs)} data sets"
    return Verdict(NOT_TESTABLE, f"By the report's own times, its k-means is the faster on {wins}.")


CLAIMS = {
    "baseline": Claim(
        "Report",
        "Plain k-means has the published quality",
        f"On each data set, our k-means must come within {LOSS_TOLERANCE:.0%} of the report's loss, "
        f"and within {NMI_TOLERANCE} of its NMI.",
        _baseline_quality,
        "02_baseline_tuning.ipynb#Does-the-baseline-reproduce",
    ),
    "twenty": Claim(
        "Report",
        "Of 5, 10 and 20 iterations, 20 give the best loss",
        "On those of the report's five data sets that we have whole, neither shorter run may do better.",
        _twenty_iterations,
        "02_baseline_tuning.ipynb#How-many-iterations",
    ),
    "best": Claim(
        "Report",
        "Plain k-means is the best of its four baselines",
        "The cases are the loss, silhouette, NMI and time on each data set. No other baseline may lead.",
        _best_baseline,
        "11_comparison.ipynb#The-four-baselines",
    ),
    "ten": Claim(
        "Report",
        "Over ten requests, Q and DC have the published speed-ups",
        f"A method's speed-up over our refit must lie within a factor of {_SAME_SPEEDUP} of that in the "
        "report's Table 2.",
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
