"""The claims of both publications, each with the rule that decides it."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from .._render._text import count, listing
from . import _checks as checks
from . import _published as published
from ._methods import AS_PUBLISHED, BASELINES, CONVERGED, METRICS, PAPER_METHODS, REPORT_ITER, VARIANTS, name
from ._numbers import difference, estimate, excess, figures, fixed, geometric_mean, ratio, times
from ._report import Report

REPRODUCED, PARTLY, NOT_REPRODUCED, NOT_TESTABLE = (
    "reproduced",
    "partly",
    "not reproduced",
    "not testable here",
)

_CLAIMED_SPEEDUP = 100
_SIMILAR_LOSS = 1.10
_NEGLIGIBLE_GAIN = 1.001
_FEWEST_SETS = 2
_SHORT_CAP = 11  # (a fit and ten refits) over one fit
_TALLY = "Reproduced if all pass, partly if at least half do."

Judgement = tuple[str, str]  # the outcome and its evidence


class Claim(NamedTuple):
    source: str
    statement: str
    rule: str
    judge: Callable[[Report, list[str]], Judgement]
    link: str
    needs_papers_sets: bool = True
    needs_all_requests: bool = False


class Verdict(NamedTuple):
    claim: Claim
    outcome: str
    evidence: str


def verdicts(report: Report, notebook: str = "") -> list[Verdict]:
    """All verdicts, or those whose evidence is in the notebook of this number."""
    return [_decide(report, claim) for claim in CLAIMS if claim.link.startswith(notebook)]


def _decide(report: Report, claim: Claim) -> Verdict:
    sets = report.comparable if claim.needs_papers_sets else report.names
    if claim.needs_papers_sets and len(sets) < _FEWEST_SETS:
        obstacle = f"Needs {_FEWEST_SETS} or more of the paper's sets at full size."
    elif (
        claim.needs_all_requests and report.datasets.loc[sets, "n_deletions"].min() < published.PAPER_REQUESTS
    ):
        obstacle = f"Needs {published.PAPER_REQUESTS:,} requests."
    else:
        return Verdict(claim, *claim.judge(report, sets))
    outcome, evidence = claim.judge(report, report.names)
    if outcome != NOT_TESTABLE:
        obstacle += f" For illustration, on {report.listing(report.names)}: {evidence}"
    return Verdict(claim, NOT_TESTABLE, obstacle)


def _tally(passed: Iterable[bool]) -> str:
    results = list(passed)
    if not results:
        return NOT_TESTABLE
    return REPRODUCED if all(results) else PARTLY if 2 * sum(results) >= len(results) else NOT_REPRODUCED


def _cases(cases: list[tuple[bool, str]], noun: str) -> Judgement:
    """Tally cases, each a result with its description, and list those that fail."""
    failing = [description for passed, description in cases if not passed]
    evidence = f"{len(cases) - len(failing)} of {count(len(cases), noun)} pass."
    return _tally(passed for passed, _ in cases), evidence + (
        f" Not: {'; '.join(failing)}." if failing else ""
    )


_NO_MEASUREMENT = (NOT_TESTABLE, "The runs that it needs failed or are missing.")


def _mean_speedup(refit: np.ndarray, *variants: np.ndarray) -> float:
    return float(np.mean(refit / np.array(variants)))


def _hundredfold(report: Report, sets: list[str]) -> Judgement:
    seconds = [report.deletion(AS_PUBLISHED[method])[sets] for method in PAPER_METHODS]
    mean = estimate(_mean_speedup, *seconds, log=True)
    if math.isnan(mean.value):
        return _NO_MEASUREMENT
    each = np.concatenate([seconds[0].mean() / variant.mean() for variant in seconds[1:]])
    above = int(np.sum(each > _CLAIMED_SPEEDUP))
    evidence = (
        f"Mean {mean.text(times)}, geometric mean {times(geometric_mean(each))}; {above} of {len(each)} "
        f"exceed {_CLAIMED_SPEEDUP}×. Refit and Q times are projected."
    )
    usual = estimate(_mean_speedup, report.deletion("sklearn_refit")[sets], *seconds[1:], log=True)
    evidence += f" Over scikit-learn's refit, the mean is {usual.text(times)}."
    if set(sets) <= set(published.PAPER_ROWS):
        printed = [published.paper_speedups(sets, method) for method in VARIANTS]
        evidence += (
            f" The paper's mean on these sets, over its own baseline, is {times(float(np.mean(printed)))}."
        )
    return REPRODUCED if mean.low > _CLAIMED_SPEEDUP else PARTLY if above else NOT_REPRODUCED, evidence


def _similar_quality(report: Report, sets: list[str]) -> Judgement:
    cases = []
    for dataset in sets:
        for method in VARIANTS:
            loss = report.loss_ratio(method, dataset)
            nmi = difference(report.quality(method, "nmi")[dataset], report.converged("nmi")[dataset])
            faults = [] if loss.value <= _SIMILAR_LOSS else [f"loss {loss.text(excess)}"]
            faults += [f"NMI {nmi.text(fixed)}"] if nmi.value < -checks.NMI_TOLERANCE else []
            cases.append((not faults, f"{name(method)} on {report.name(dataset)}, {listing(faults)}"))
    return _cases(cases, "pair")


def _agreement(report: Report, found: list[checks.Check], sets: list[str]) -> Judgement:
    def describe(check: checks.Check) -> str:
        subject = METRICS.get(check.metric, name(check.method))
        printed = check.printed.printed_mean
        return f"{subject} on {report.name(check.dataset)}, {check.ours.text()} against {printed}"

    return _cases([(check.passed, describe(check)) for check in found if check.dataset in sets], "figure")


def _dimensions(report: Report, sets: list[str]) -> Judgement:
    log_d = np.log(report.datasets.loc[sets, "n_features"].to_numpy(dtype=float))
    if np.ptp(log_d) == 0:
        return NOT_TESTABLE, "Needs sets of different dimension."
    refit, quantized, divided = (report.deletion(AS_PUBLISHED[method])[sets] for method in PAPER_METHODS)
    slope = estimate(lambda slow, fast: np.polyfit(log_d, np.log(slow / fast), 1)[0], refit, quantized)
    q_spread, dc_spread = (
        estimate(lambda slow, fast: np.max(slow / fast) / np.min(slow / fast), refit, variant, log=True)
        for variant in (quantized, divided)
    )
    if math.isnan(slope.value + dc_spread.value):
        return _NO_MEASUREMENT
    return _tally([slope.high < 0, dc_spread.value < q_spread.value]), (
        f"Q's slope is {slope.text(fixed)}. Best over worst speed-up: Q {q_spread.text(times)}, "
        f"DC {dc_spread.text(times)}. Refit and Q times are projected."
    )


def _quality_holds(report: Report, sets: list[str]) -> Judgement:
    cases, changes = [], []
    for method in VARIANTS:
        losses, scores = checks.drift(report, method, "loss"), checks.drift(report, method, "nmi")
        for dataset in sets:
            loss = ratio(*(stage[dataset] for stage in losses))
            nmi = difference(*(stage[dataset] for stage in scores))
            rose = math.isnan(loss.value) or (loss.value > 1 + checks.LOSS_TOLERANCE and not loss.low <= 1)
            fell = nmi.value < -checks.NMI_TOLERANCE and not nmi.high >= 0
            faults = [f"loss {loss.text(excess)}"] * rose + [f"NMI {nmi.text(fixed)}"] * fell
            cases.append((not faults, f"{name(method)} on {report.name(dataset)}, {listing(faults)}"))
            changes += [] if math.isnan(loss.value) else [loss]
    if not changes:
        return _NO_MEASUREMENT
    outcome, evidence = _cases(cases, "pair")
    return outcome, f"{evidence} The worst change in loss is {max(changes).text(excess)}."


def _exact(report: Report, sets: list[str]) -> Judgement:
    audits, shortcuts = checks.audits(report)
    variants = audits[audits["method"].isin([*VARIANTS, "dckmeans_paper"])]
    caught = (~shortcuts["exact"]).groupby(shortcuts["method"]).any()
    evidence = (
        f"{variants['exact'].sum()} of {count(len(variants), 'audit')} of Q and DC are exact, and the audit "
        f"catches {caught.sum()} of {count(len(caught), 'faulty shortcut')}. This tests our implementation, "
        "not the authors' code."
    )
    if variants.empty or not caught.any():
        return NOT_TESTABLE, evidence
    return REPRODUCED if variants["exact"].all() else NOT_REPRODUCED, evidence


def _faster_baseline(report: Report, sets: list[str]) -> Judgement:
    authors, theirs = (published.table(published.REPORT, number) for number in (2, 3))
    wins = [theirs[cell].mean < authors[cell].mean for cell in theirs if cell[1] == "kmeans"]
    evidence = (
        f"By the report's Tables 2 and 3, its baseline is the faster on {sum(wins)} of {len(wins)} sets."
    )
    if shared := [dataset for dataset in report.comparable if (dataset, "kmeans") in theirs]:
        printed = np.array([theirs[dataset, "kmeans"].mean for dataset in shared])
        ours = report.as_baseline("kmeans", "amortized_seconds")[shared]
        factor = estimate(lambda seconds: geometric_mean(printed / seconds), ours, log=True)
        evidence += f" Its times are {factor.text(times)} those of our refit, on another machine."
    return NOT_TESTABLE, evidence


def _smaller_speedups(report: Report, sets: list[str]) -> Judgement:
    cases, ours = [], []
    for dataset in sets:
        for method in VARIANTS:
            few, many = (
                report.speedup(AS_PUBLISHED[method], "kmeans_refit", [dataset], short=short)
                for short in (True, False)
            )
            ours += [] if math.isnan(few.value) else [(few, many)]
            description = f"{name(method)} on {report.name(dataset)}, {few.text(times)}"
            cases.append((few.value < _SHORT_CAP, description))
    if not ours:
        return _NO_MEASUREMENT
    outcome, evidence = _cases(cases, "pair")
    few, many = max(ours, key=lambda pair: pair[1])
    return outcome, (
        f"{evidence} The pair with the best speed-up, {many.text(times)} over "
        f"{report.requests}, shows {few.text(times)} over the first ten (projected)."
    )


def _twenty_iterations(report: Report, sets: list[str]) -> Judgement:
    loss = {limit: report.quality("kmeans", "loss", limit)[sets] for limit in (5, 10, REPORT_ITER, CONVERGED)}
    gains = {dataset: ratio(loss[REPORT_ITER][dataset], loss[CONVERGED][dataset]) for dataset in sets}
    if any(math.isnan(gain.value) for gain in gains.values()):
        return _NO_MEASUREMENT
    lowest = loss[REPORT_ITER].mean() <= np.minimum(loss[5].mean(), loss[10].mean())
    short_of = [dataset for dataset in sets if gains[dataset].value > _NEGLIGIBLE_GAIN]
    worst = max(sets, key=lambda dataset: gains[dataset].value)
    outcome = NOT_REPRODUCED if not lowest.all() else PARTLY if short_of else REPRODUCED
    return outcome, (
        f"Twenty is the best of the three on {lowest.sum()} of {count(len(sets), 'set')}, and stops short on "
        f"{len(short_of)}. Its largest excess over convergence is {gains[worst].text(excess)}, on "
        f"{report.name(worst)}."
    )


def _best_baseline(report: Report, sets: list[str]) -> Judgement:
    cases, outright = [], 0
    for metric in [*report.metrics, "amortized_seconds"]:
        better = 1 if metric in ("silhouette", "nmi") else -1
        scores = {method: better * report.as_baseline(method, metric) for method in BASELINES}
        for dataset in sets:
            ours = scores["kmeans"][dataset]
            leads = {method: difference(scores[method][dataset], ours) for method in BASELINES[1:]}
            ahead = [
                f"{name(method)} leads by {lead.text(figures)}"
                for method, lead in leads.items()
                if lead.low > 0
            ]
            subject = METRICS.get(metric, "seconds")
            if ours.notna().any():
                outright += not any(lead.value > 0 for lead in leads.values())
                cases.append((not ahead, f"{subject} on {report.name(dataset)}, where {listing(ahead)}"))
    outcome, evidence = _cases(cases, "comparison")
    return outcome, f"{evidence} Plain k-means has the best mean in {outright}."


CLAIMS = (
    Claim(
        "Paper",
        f"Q and DC delete over {_CLAIMED_SPEEDUP} times faster than retraining, on average",
        "The arithmetic mean of the speed-ups of Q and DC, by the paper's procedures, over our own refit, "
        f"so that all sides share one code base. Reproduced if its interval lies above {_CLAIMED_SPEEDUP}, "
        "partly if any one speed-up does.",
        _hundredfold,
        "10_deletion_timing.ipynb#Code-or-algorithm",
        needs_all_requests=True,
    ),
    Claim(
        "Paper",
        "Q and DC cluster about as well as k-means",
        f"A method passes on a set if its mean loss is at most {_SIMILAR_LOSS - 1:.0%} above that of "
        f"converged k-means, and its NMI at most {checks.NMI_TOLERANCE} below. {_TALLY}",
        _similar_quality,
        "11_comparison.ipynb#The-deletion-methods",
    ),
    Claim(
        "Paper",
        "Q and DC have the loss ratios of its Table 1",
        f"Our mean passes within {checks.RATIO_SDS} published standard deviations plus {checks.RATIO_SLACK}. "
        f"{_TALLY}",
        lambda report, sets: _agreement(report, checks.loss_ratios(report), sets),
        "11_comparison.ipynb#The-deletion-methods",
    ),
    Claim(
        "Paper",
        "Q suits low dimensions, while DC is steady",
        "By the paper's procedures, Q's log speed-up falls with log d (the slope's interval lies below "
        "zero), and DC's best over worst speed-up is less than Q's. Reproduced if both hold, partly if one "
        "does.",
        _dimensions,
        "10_deletion_timing.ipynb#Code-or-algorithm",
        needs_all_requests=True,
    ),
    Claim(
        "Paper",
        f"Quality holds through {published.PAPER_REQUESTS:,} deletions",
        "Q or DC fails on a set if, over the requests, its mean loss rises by more than "
        f"{checks.LOSS_TOLERANCE:.0%} or its NMI falls by more than {checks.NMI_TOLERANCE}, with an interval "
        f"that excludes no change. {_TALLY}",
        _quality_holds,
        "11_comparison.ipynb#Quality-after-deletions",
        needs_all_requests=True,
    ),
    Claim(
        "Paper",
        "Deletion in Q and DC is exact",
        "Reproduced if every audit, on any data, finds the bits of a fresh fit. Not testable if the audit "
        "catches no faulty shortcut.",
        _exact,
        "09_exactness_audit.ipynb#The-audit",
        needs_papers_sets=False,
    ),
    Claim(
        "Report",
        "The baseline's quality reproduces",
        f"Our k-means passes within {checks.LOSS_TOLERANCE:.0%} of the report's loss, and within "
        f"{checks.NMI_TOLERANCE} of its NMI. {_TALLY}",
        lambda report, sets: _agreement(report, checks.baseline(report), sets),
        "02_baseline_tuning.ipynb#Does-the-baseline-reproduce",
    ),
    Claim(
        "Report",
        "Its baseline is faster than the authors'",
        "This compares two programs, and the study runs neither.",
        _faster_baseline,
        "10_deletion_timing.ipynb#Ten-requests",
        needs_papers_sets=False,
    ),
    Claim(
        "Report",
        "With ten requests, the speed-ups are far below the paper's",
        f"Q or DC passes on a set if its speed-up over ten requests is under {_SHORT_CAP}, the cap for a "
        f"method whose one fit costs as much as a refit. {_TALLY}",
        _smaller_speedups,
        "10_deletion_timing.ipynb#Ten-requests",
    ),
    Claim(
        "Report",
        "Twenty iterations are best",
        "Reproduced if twenty give the lowest mean loss of 5, 10 and 20 on every set, and stop within "
        f"{_NEGLIGIBLE_GAIN - 1:.1%} of the converged loss. Partly if only the first holds.",
        _twenty_iterations,
        "02_baseline_tuning.ipynb#How-many-iterations",
    ),
    Claim(
        "Report",
        "Plain k-means is the best of the four baselines",
        "Loss, silhouette, NMI and time on each set. A comparison passes unless another baseline leads by an "
        f"interval that excludes zero. {_TALLY}",
        _best_baseline,
        "11_comparison.ipynb#The-four-baselines",
    ),
)
