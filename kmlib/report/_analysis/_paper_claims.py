"""The paper's claims. Wherever it prints the values that a rule judges, they pass that rule."""

import math
from functools import partial

import numpy as np

from .._render._text import count, listing, share_of
from . import _checks as checks
from . import _published as published
from ._judging import NOT_REPRODUCED, NOT_TESTABLE, REPRODUCED, TALLY, Case, Claim, Judgement, tally
from ._methods import AS_PUBLISHED, PAPER_METHODS, SHORT, VARIANTS
from ._numbers import MISSING, difference, estimate, excess, fixed, higher, ratio, times
from ._report import Report

_STEADIER = 2  # a smaller factor between two spreads of timings can be noise


def _exact(report: Report, sets: list[str]) -> Judgement:
    audits, (_, shortcuts) = checks.our_audits(report), checks.audits(report)
    variants = audits[audits["method"].isin([*VARIANTS, "dckmeans_paper"])]
    caught = (~shortcuts["exact"]).groupby(shortcuts["method"]).any()
    if variants.empty or not caught.any():
        return Judgement(NOT_TESTABLE, "Either Q and DC were not audited, or the audit caught no shortcut.")
    exact = variants["exact"].all()
    return Judgement(
        REPRODUCED if exact else NOT_REPRODUCED,
        f"{'Every' if exact else 'Not every'} audit of Q and DC found the bits of a fresh fit. The same "
        f"audit catches {share_of(caught.sum(), len(caught), 'faulty shortcut')}. This tests our "
        "implementation, and not the authors' code.",
    )


def _speedups(measure: str, report: Report, sets: list[str]) -> Judgement:
    cases = []
    for speedup in checks.published_speedups(report, sets):
        ours, printed, who = getattr(speedup, measure), times(speedup.published), SHORT[speedup.method]
        miss = f"For {who} on {report.name(speedup.dataset)} it is {times(ours.value)}, against {printed}."
        cases.append(Case(speedup.dataset, who, ours.text(times), printed, speedup.reaches(ours), miss))
    return tally(cases, "Our speed-up reaches half of the paper's")


def _is_similar(loss_ratio: float, nmi_gain: float) -> bool:
    return loss_ratio <= checks.SIMILAR_LOSS and not nmi_gain < -checks.NMI_TOLERANCE


def _similar_quality(report: Report, sets: list[str]) -> Judgement:
    losses, scores = (published.table(published.PAPER, number) for number in (1, 3))
    cases, exceptions = [], []
    for dataset in sets:
        for method in VARIANTS:
            loss = report.loss_ratio(method, dataset).value
            nmi = difference(report.quality(method, "nmi")[dataset], report.converged("nmi")[dataset]).value
            printed = MISSING
            if cell := losses.get((dataset, method)):
                gain = scores[dataset, method].mean - scores[dataset, "kmeans"].mean
                printed = f"loss {excess(cell.mean)}, NMI {gain:+.3f}"
                exceptions += [(dataset, SHORT[method])] * (not _is_similar(cell.mean, gain))
            faults = [f"a loss {higher(loss)}"] * (loss > checks.SIMILAR_LOSS)
            faults += [f"an NMI {fixed(-nmi)} lower"] * (nmi < -checks.NMI_TOLERANCE)
            miss = f"{SHORT[method]} on {report.name(dataset)} has {listing(faults)} than k-means."
            ours = f"loss {excess(loss)}" + (f", NMI {nmi:+z.3f}" if math.isfinite(nmi) else "")
            passed = None if math.isnan(loss) else _is_similar(loss, nmi)
            cases.append(Case(dataset, SHORT[method], ours, printed, passed, miss))
    expected = [(case.dataset, case.subject) in exceptions for case in cases if case.passed is False]
    remark = f"The paper's own tables show {share_of(sum(expected), len(expected), 'exception')}."
    return tally(cases, "Q and DC come close to k-means", remark * bool(expected), REPRODUCED * all(expected))


def _loss_ratios(report: Report, sets: list[str]) -> Judgement:
    cases = []
    for check in checks.loss_ratios(report):
        if check.dataset in sets:
            who, ours, printed = SHORT[check.method], check.ours, check.printed
            miss = (
                f"For {who} on {report.name(check.dataset)} it is {fixed(ours.value)}, against "
                f"{printed.printed_mean}."
            )
            cases.append(Case(check.dataset, who, ours.text(fixed), printed.text(), check.passed, miss))
    return tally(cases, "Our loss ratio agrees with the paper's")


def _dimensions(report: Report, sets: list[str]) -> Judgement:
    log_d = np.log(report.datasets.loc[sets, "n_features"].to_numpy(dtype=float))
    if np.ptp(log_d) == 0:
        return Judgement(NOT_TESTABLE, "It needs data sets with different numbers of columns.")

    def slope(speedups: np.ndarray) -> float:
        return np.polyfit(log_d, np.log(speedups), 1)[0]

    def spread(speedups: np.ndarray) -> float:
        return np.max(speedups) / np.min(speedups)

    refit, *variants = (report.deletion(AS_PUBLISHED[method])[sets] for method in PAPER_METHODS)
    ours = estimate(lambda slow, fast: slope(slow / fast), refit, variants[0])
    q, dc = (estimate(lambda slow, fast: spread(slow / fast), refit, fast).value for fast in variants)
    printed = [MISSING, MISSING]
    if set(sets) <= set(published.PAPER_ROWS):
        of_q, of_dc = (np.array(published.paper_speedups(sets, method)) for method in VARIANTS)
        printed = [fixed(slope(of_q)), f"Q {times(spread(of_q))}, DC {times(spread(of_dc))}"]
    falling = Case(
        "",
        "Slope of Q's speed-up against the columns, both on log scales",
        ours.text(fixed),
        printed[0],
        None if math.isnan(ours.high) else ours.high < 0,
        f"Q's speed-up does not clearly fall as columns are added: the slope is {ours.text(fixed)}.",
    )
    steady = Case(
        "",
        "Highest speed-up divided by the lowest",
        f"Q {times(q)}, DC {times(dc)}",
        printed[1],
        None if math.isnan(q + dc) else _STEADIER * dc <= q,
        f"DC is not clearly steadier than Q: its highest speed-up is {times(dc)} its lowest, and Q's is "
        f"{times(q)} its lowest.",
    )
    return tally([falling, steady], "We see what the paper expects")


def _lasting(report: Report, method: str, dataset: str) -> Case:
    losses = {after: ratio(*pair) for after, pair in checks.drift(report, method, "loss", dataset).items()}
    losses = {after: loss for after, loss in losses.items() if not math.isnan(loss.value)}
    if not losses:
        return Case(dataset, SHORT[method], MISSING, "", None, "")
    worst, last = max(losses, key=lambda after: losses[after].value), losses[max(losses)].value
    gains = [difference(*pair).value for pair in checks.drift(report, method, "nmi", dataset).values()]
    nmi = min((gain for gain in gains if not math.isnan(gain)), default=math.nan)
    faults = []
    if losses[worst].value > 1 + checks.LOSS_TOLERANCE:
        fault = f"its loss is {higher(losses[worst].value)} after {count(worst, 'request')}"
        faults.append(fault + f" ({higher(last)} at the end)" * (worst < max(losses)))
    if nmi < -checks.NMI_TOLERANCE:
        faults.append(f"its NMI falls by up to {fixed(-nmi)}")
    ours = f"loss {losses[worst].text(excess)} after {count(worst, 'request')}, {excess(last)} at the end"
    ours += f"; NMI {nmi:+z.3f} at worst" if math.isfinite(nmi) else ""
    miss = f"{SHORT[method]} on {report.name(dataset)} gets worse: {listing(faults)}."
    if losses[worst].low <= 1 < losses[worst].value - checks.LOSS_TOLERANCE:
        miss += " The replicates differ so widely that this rise in loss may be chance."
    return Case(dataset, SHORT[method], ours, "", not faults, miss)


def _quality_holds(report: Report, sets: list[str]) -> Judgement:
    cases = [_lasting(report, method, dataset) for dataset in sets for method in VARIANTS]
    return tally(cases, "Quality stays close to that of the first fit")


_SPEEDUPS = "10_deletion_timing.ipynb#The-published-speed-ups"
_QUALITY = "11_comparison.ipynb#The-deletion-methods"

CLAIMS = (
    Claim(
        "exact",
        "Paper",
        "Deletion in Q and DC is exact",
        "The claim is reproduced if every audit finds the bits of a fresh fit. An audit that compares a "
        "refit with a refit does not count. The claim is not testable if the audit catches no faulty "
        "shortcut.",
        _exact,
        "09_exactness_audit.ipynb#The-audit",
        needs_papers_sets=False,
    ),
    Claim(
        "timed",
        "Paper",
        "Q and DC have the published speed-ups, by the clock",
        "A case is one method on one data set, deleting by the paper's procedure. It passes if its speed-up "
        f"over our own refit is at least half of that in the paper's Table 4. {TALLY}",
        partial(_speedups, "timed"),
        _SPEEDUPS,
        needs_requests=published.PAPER_REQUESTS,
    ),
    Claim(
        "counted",
        "Paper",
        "Q and DC have the published speed-ups, in counted distances",
        "We divide the distances that refitting computes by those that the paper's procedure computes. A "
        f"case passes if that is at least half of the speed-up in the paper's Table 4. {TALLY}",
        partial(_speedups, "counted"),
        _SPEEDUPS,
        needs_requests=published.PAPER_REQUESTS,
    ),
    Claim(
        "dimensions",
        "Paper",
        "Q gains most with few columns, while DC gains about the same everywhere",
        "There are two cases. Q's speed-up must fall as columns are added, with the slope's whole interval "
        "below zero. And between the data sets, DC's speed-up must vary by at most half the factor that Q's "
        f"does. {TALLY}",
        _dimensions,
        "10_deletion_timing.ipynb#Few-columns-or-many",
        needs_requests=published.PAPER_REQUESTS,
    ),
    Claim(
        "similar",
        "Paper",
        "Q and DC cluster about as well as k-means, with exceptions",
        f"A method passes on a data set if its mean loss is at most {checks.SIMILAR_LOSS - 1:.0%} above that "
        f"of converged k-means, and its NMI at most {checks.NMI_TOLERANCE} below. The claim is reproduced if "
        "a case fails only where the paper's own values fail too. Otherwise it is partly reproduced if at "
        "least half of the cases pass.",
        _similar_quality,
        _QUALITY,
    ),
    Claim(
        "ratios",
        "Paper",
        "Q and DC have the published losses",
        "A method's loss ratio is its loss divided by that of converged k-means. A case passes if ours is "
        f"within {checks.RATIO_SDS} published standard deviations of the paper's. {TALLY}",
        _loss_ratios,
        _QUALITY,
    ),
    Claim(
        "lasting",
        "Paper",
        "Quality holds through the deletions",
        "A method fails on a data set if, at any point where it was scored, its mean loss has risen by "
        f"more than {checks.LOSS_TOLERANCE:.0%} or its NMI has fallen by more than {checks.NMI_TOLERANCE}. "
        f"{TALLY}",
        _quality_holds,
        "11_comparison.ipynb#Quality-after-deletions",
        needs_requests=published.PAPER_REQUESTS,
    ),
)
