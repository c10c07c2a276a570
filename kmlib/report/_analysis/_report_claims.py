"""The claims of Patel, Son and Zhang's report."""

import math
from functools import partial

from .._render._table import marked
from .._render._text import share_of, spelled
from . import _checks as checks
from . import _published as published
from ._judging import NOT_REPRODUCED, NOT_TESTABLE, PARTLY, REPRODUCED, TALLY, Case, Claim, Judgement, tally
from ._methods import AS_PUBLISHED, BASELINES, METRICS, RIVALS, SHORT, VARIANTS
from ._numbers import MISSING, difference, figures, percent, score_style, times
from ._report import Report

_NEGLIGIBLE_GAIN, _SMALL_GAIN = 0.001, 0.01
_SAME_SPEEDUP = 2
_REQUESTS = 10
_LEADS = "which leads by"


def _baseline_quality(report: Report, sets: list[str]) -> Judgement:
    cases = []
    for check in checks.baseline(report):
        if check.dataset in sets:
            subject, printed = METRICS[check.metric], check.printed.printed_mean
            ours = score_style(check.metric)(check.ours.value)
            miss = f"On {report.name(check.dataset)} our {subject} is {ours}, where the report has {printed}."
            cases.append(Case(check.dataset, subject, ours, printed, check.passed, miss))
    return tally(cases, "Our k-means comes close to the report's score")


def _twenty_iterations(report: Report, sets: list[str]) -> Judgement:
    cases, worst = [], 0.0
    for dataset in sets:
        gain = checks.left_to_gain(report, dataset)
        passed = None if math.isnan(gain) else gain < _NEGLIGIBLE_GAIN
        miss = f"On {report.name(dataset)}, {percent(gain, 2)} of the loss is left to gain."
        cases.append(Case(dataset, "Loss", percent(gain, 2), "", passed, miss))
        worst = gain if gain > worst else worst
    outcome = REPRODUCED if worst < _NEGLIGIBLE_GAIN else PARTLY if worst <= _SMALL_GAIN else NOT_REPRODUCED
    return tally(cases, "Twenty iterations are as good as a converged run", outcome=outcome)


def _against_others(report: Report, metric: str, dataset: str) -> Case:
    timed, sign = metric == "amortized_seconds", 1 if metric in ("silhouette", "nmi") else -1
    subject, style = ("time (ms)", figures) if timed else (METRICS[metric], score_style(metric))
    scores = {one: report.as_baseline(one, metric)[dataset] * (1000 if timed else 1) for one in BASELINES}
    leads = {one: difference(sign * scores[one], sign * scores["kmeans"]) for one in BASELINES[1:]}
    known = [one for one, lead in leads.items() if not math.isnan(lead.low)]
    if not known:
        return Case(dataset, subject, MISSING, "", None, "")
    rival = max(known, key=lambda one: (leads[one].low > 0, leads[one].value))
    ours, theirs = (style(scores[one].mean()) for one in ("kmeans", rival))
    miss = f"On {report.name(dataset)}, {RIVALS[rival]} has the better {subject}: {theirs} against {ours}."
    shown = f"k-means {ours}, {RIVALS[rival]} {theirs}"
    shown += f", {_LEADS} {leads[rival].text(partial(figures, digits=2))}" * (leads[rival].value > 0)
    return Case(dataset, subject, shown, "", leads[rival].low <= 0, miss)


def _best_baseline(report: Report, sets: list[str]) -> Judgement:
    metrics = [*report.metrics, "amortized_seconds"]
    cases = [_against_others(report, metric, dataset) for dataset in sets for metric in metrics]
    close = sum(bool(case.passed) and _LEADS in case.ours for case in cases)
    remark = f"In {spelled(close)} of the cases that pass, a rival leads by a margin that may be chance."
    return tally(cases, "Plain k-means holds its own against every rival", remark * bool(close))


def _ten_requests(report: Report, sets: list[str]) -> Judgement:
    seconds, cases = published.table(published.REPORT, 2), []
    for dataset in sets:
        for method in VARIANTS:
            if (dataset, method) in seconds:
                printed = seconds[dataset, "kmeans"].mean / seconds[dataset, method].mean
                ours = report.speedup(AS_PUBLISHED[method], "kmeans_refit", [dataset], short=True)
                agrees = 1 / _SAME_SPEEDUP <= ours.value / printed <= _SAME_SPEEDUP
                who, theirs = SHORT[method], times(printed)
                miss = f"For {who} on {report.name(dataset)} it is {times(ours.value)}, against {theirs}."
                passed = None if math.isnan(ours.value) else agrees
                projected = report.projected(AS_PUBLISHED[method], short=True)[dataset]
                projected |= report.projected("kmeans_refit", short=True)[dataset]
                cases.append(Case(dataset, who, marked(ours.text(times), projected), theirs, passed, miss))
    return tally(cases, "Our speed-up is within a factor of two of the report's")


def _faster_baseline(report: Report, sets: list[str]) -> Judgement:
    authors, theirs = (published.table(published.REPORT, number) for number in (2, 3))
    wins = [theirs[cell].mean < authors[cell].mean for cell in theirs if cell[1] == "kmeans"]
    return Judgement(
        NOT_TESTABLE,
        "By the report's own times, its k-means is the faster on "
        f"{share_of(sum(wins), len(wins), 'data set')}.",
    )


CLAIMS = (
    Claim(
        "baseline",
        "Report",
        "Plain k-means has the published quality",
        f"On each data set, our k-means must come within {checks.LOSS_TOLERANCE:.0%} of the report's loss, "
        f"and within {checks.NMI_TOLERANCE} of its NMI. {TALLY}",
        _baseline_quality,
        "02_baseline_tuning.ipynb#Does-the-baseline-reproduce",
    ),
    Claim(
        "twenty",
        "Report",
        "Twenty iterations give the best loss",
        "The report's only other limits are five and ten, and a shorter run cannot win. So we compare "
        f"with a converged run. A data set passes if less than {_NEGLIGIBLE_GAIN:.1%} of the loss is left "
        "to gain. The claim is reproduced if all pass, and partly reproduced if none has more than "
        f"{_SMALL_GAIN:.0%} left.",
        _twenty_iterations,
        "02_baseline_tuning.ipynb#How-many-iterations",
    ),
    Claim(
        "best",
        "Report",
        "Plain k-means is the best of its four baselines",
        "The cases are the loss, silhouette, NMI and time on each data set. A case fails if another baseline "
        f"leads, with the whole interval of its lead above zero. {TALLY}",
        _best_baseline,
        "11_comparison.ipynb#The-four-baselines",
    ),
    Claim(
        "ten",
        "Report",
        "Over ten requests, Q and DC have the published speed-ups",
        "A method passes on a data set if its speed-up over the first ten requests is within a factor of "
        f"{_SAME_SPEEDUP} of that in the report's Table 2. {TALLY}",
        _ten_requests,
        "10_deletion_timing.ipynb#Ten-requests",
        needs_requests=_REQUESTS,
    ),
    Claim(
        "faster",
        "Report",
        "Its own k-means code is faster than the paper's",
        "This compares two programs, and we run neither.",
        _faster_baseline,
        "10_deletion_timing.ipynb#Ten-requests",
        needs_papers_sets=False,
    ),
)
