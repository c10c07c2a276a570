"""The paper's claims. Wherever it prints the values that a rule judges, they pass that rule."""

import math
from functools import partial
from itertools import product

import numpy as np

from .. import published
from .._intervals import difference, estimate, ratio
from .._methods import AS_PUBLISHED, CONVERGED, PAPER_ITER, PAPER_METHODS, SHORT, VARIANTS
from .._results import Results
from ..fmt import MISSING, count, excess, fixed, times
from ._judging import (
    LOSS_TOLERANCE,
    NMI_TOLERANCE,
    NOT_REPRODUCED,
    NOT_TESTABLE,
    RATIO_SDS,
    REPRODUCED,
    SIMILAR_LOSS,
    SPEEDUP_SHARE,
    TALLY,
    Case,
    Claim,
    Verdict,
    tally,
)
from ._measures import audits, deletion, quality

_STEADIER = 2  # a smaller factor between two spreads of timings can be noise
_CHANCE = "the replicates differ so widely that the rise may be chance"


def _exact(results: Results, sets: list[str]) -> Verdict:
    rows = audits(results)
    variants = rows[rows["ours"] & rows["method"].isin([*VARIANTS, "dckmeans_paper"])]
    caught = ~rows[rows["shortcut"]].groupby("method")["exact"].all()
    if variants.empty or not caught.any():
        return Verdict(NOT_TESTABLE, "Either Q and DC were not audited, or the audit caught no shortcut.")
    exact = variants["exact"].all()
    return Verdict(
        REPRODUCED if exact else NOT_REPRODUCED,
        f"{'Every' if exact else 'Not every'} audit of Q and DC found the bits of a fresh fit. The same "
        f"audit catches {caught.sum()} of {count(len(caught), 'faulty shortcut')}. This tests our "
        "implementation, and not the authors' code.",
    )


def _speedups(column: str, results: Results, sets: list[str]) -> Verdict:
    cost, theirs, cases = deletion(results, column), published.speedups(), []
    for dataset, method in product(sets, VARIANTS):
        if dataset in theirs.index:
            ours = ratio(cost["kmeans_refit", dataset], cost[AS_PUBLISHED[method], dataset])
            printed = theirs.at[dataset, method]
            passed = None if math.isnan(ours.value) else bool(ours.value >= SPEEDUP_SHARE * printed)
            cases.append(Case(dataset, SHORT[method], ours.text(times), times(printed), passed))
    return tally(results, cases)


def _is_similar(loss_ratio: float, nmi_gain: float) -> bool:
    return loss_ratio <= SIMILAR_LOSS and not nmi_gain < -NMI_TOLERANCE


def _similar_quality(results: Results, sets: list[str]) -> Verdict:
    their_loss, their_nmi = (published.table("paper", number)["mean"] for number in (1, 3))
    losses, scores = (quality(results, metric, PAPER_ITER) for metric in ("loss", "nmi"))
    plain_loss, plain_score = (quality(results, metric, CONVERGED)["kmeans"] for metric in ("loss", "nmi"))
    cases, expected = [], []
    for dataset, method in product(sets, VARIANTS):
        loss = ratio(losses[method, dataset], plain_loss[dataset]).value
        nmi = difference(scores[method, dataset], plain_score[dataset]).value
        printed, is_exception = MISSING, False
        if (method, dataset) in their_loss:
            gain = their_nmi[method, dataset] - their_nmi["kmeans", dataset]
            printed = f"loss {excess(their_loss[method, dataset])}, NMI {gain:+.3f}"
            is_exception = not _is_similar(their_loss[method, dataset], gain)
        ours = f"loss {excess(loss)}" + (f", NMI {nmi:+z.3f}" if math.isfinite(nmi) else "")
        passed = None if math.isnan(loss) else _is_similar(loss, nmi)
        cases.append(Case(dataset, SHORT[method], ours, printed, passed))
        if passed is False:
            expected.append(is_exception)
    remark = f"The paper's own values miss it in {sum(expected)} of those." if expected else ""
    return tally(results, cases, remark, REPRODUCED if all(expected) else "")


def _loss_ratios(results: Results, sets: list[str]) -> Verdict:
    loss, plain = quality(results, "loss", PAPER_ITER), quality(results, "loss", CONVERGED)["kmeans"]
    theirs, cases = published.table("paper", 1), []
    for dataset, method in product(sets, VARIANTS):
        if (method, dataset) in theirs.index:
            ours = ratio(loss[method, dataset], plain[dataset])
            mean, sd, printed = theirs.loc[(method, dataset), ["mean", "sd", "text"]]
            passed = None if math.isnan(ours.value) else bool(abs(ours.value - mean) <= RATIO_SDS * sd)
            cases.append(Case(dataset, SHORT[method], ours.text(fixed), printed, passed))
    return tally(results, cases)


def _dimensions(results: Results, sets: list[str]) -> Verdict:
    log_d = np.log(results.datasets.loc[sets, "n_features"].to_numpy(dtype=float))
    if np.ptp(log_d) == 0:
        return Verdict(NOT_TESTABLE, "It needs data sets with different numbers of columns.")

    def slope(speedups: np.ndarray) -> float:
        return np.polyfit(log_d, np.log(speedups), 1)[0]

    def spread(speedups: np.ndarray) -> float:
        return np.max(speedups) / np.min(speedups)

    seconds = deletion(results)
    refit, *variants = (seconds[AS_PUBLISHED[method]][sets] for method in PAPER_METHODS)
    ours = estimate(lambda slow, fast: slope(slow / fast), refit, variants[0])
    q, dc = (estimate(lambda slow, fast: spread(slow / fast), refit, fast).value for fast in variants)
    printed = [MISSING, MISSING]
    if set(sets) <= set(published.ROWS):
        of_q, of_dc = published.speedups().loc[sets].to_numpy().T
        printed = [fixed(slope(of_q)), f"Q {times(spread(of_q))}, DC {times(spread(of_dc))}"]
    falling = Case(
        "",
        "Slope of Q's speed-up against the columns, both on log scales",
        ours.text(fixed),
        printed[0],
        None if math.isnan(ours.high) else ours.high < 0,
    )
    steady = Case(
        "",
        "Highest speed-up divided by the lowest",
        f"Q {times(q)}, DC {times(dc)}",
        printed[1],
        None if math.isnan(q + dc) else _STEADIER * dc <= q,
    )
    return tally(results, [falling, steady])


def _lasting(results: Results, method: str, dataset: str) -> Case:
    runs = results.runs("quality_after", method=method, dataset=dataset)
    loss, nmi = (runs.pivot(index="seed", columns="n_deletions", values=one) for one in ("loss", "nmi"))
    rises = {after: ratio(loss[after], loss.iloc[:, 0]) for after in loss.columns[1:]}
    rises = {after: rise for after, rise in rises.items() if not math.isnan(rise.value)}
    if not rises:
        return Case(dataset, SHORT[method], MISSING, "", None)
    when = max(rises, key=lambda after: rises[after].value)
    worst, last = rises[when], rises[max(rises)]
    gain = nmi.iloc[:, 1:].sub(nmi.iloc[:, 0], axis=0).mean().min()
    ours = f"loss {worst.text(excess)} after {count(when, 'request')}, {excess(last.value)} at the end"
    ours += f"; NMI {gain:+z.3f} at worst" if math.isfinite(gain) else ""
    if worst.low <= 1 < worst.value - LOSS_TOLERANCE:
        ours += f"; {_CHANCE}"
    passed = worst.value <= 1 + LOSS_TOLERANCE and not gain < -NMI_TOLERANCE
    return Case(dataset, SHORT[method], ours, "", passed)


def _quality_holds(results: Results, sets: list[str]) -> Verdict:
    cases = [_lasting(results, method, dataset) for dataset, method in product(sets, VARIANTS)]
    unsure = sum(_CHANCE in case.ours for case in cases)
    return tally(results, cases, f"In {unsure} of those, {_CHANCE}." if unsure else "")


_SPEEDUPS = "10_deletion_timing.ipynb#The-published-speed-ups"
_QUALITY = "11_comparison.ipynb#The-deletion-methods"

CLAIMS = {
    "exact": Claim(
        "Paper",
        "Deletion in Q and DC is exact",
        "The claim is reproduced if every audit finds the bits of a fresh fit. An audit that compares a "
        "refit with a refit does not count. The claim is not testable if the audit catches no faulty "
        "shortcut.",
        _exact,
        "09_exactness_audit.ipynb#The-audit",
        needs_papers_sets=False,
    ),
    "timed": Claim(
        "Paper",
        "Q and DC have the published speed-ups, by the clock",
        "A case is one method on one data set, deleting by the paper's procedure. It passes if its speed-up "
        f"over our own refit is at least half of that in the paper's Table 4. {TALLY}",
        partial(_speedups, "amortized_seconds"),
        _SPEEDUPS,
        needs_requests=published.REQUESTS,
    ),
    "counted": Claim(
        "Paper",
        "Q and DC have the published speed-ups, in counted distances",
        "We divide the distances that refitting computes by those that the paper's procedure computes. A "
        f"case passes if that is at least half of the speed-up in the paper's Table 4. {TALLY}",
        partial(_speedups, "distances"),
        _SPEEDUPS,
        needs_requests=published.REQUESTS,
    ),
    "dimensions": Claim(
        "Paper",
        "Q gains most with few columns, while DC gains about the same everywhere",
        "There are two cases. Q's speed-up must fall as columns are added, with the slope's whole interval "
        "below zero. And between the data sets, DC's speed-up must vary by at most half the factor that Q's "
        f"does. {TALLY}",
        _dimensions,
        "10_deletion_timing.ipynb#Few-columns-or-many",
        needs_requests=published.REQUESTS,
    ),
    "similar": Claim(
        "Paper",
        "Q and DC cluster about as well as k-means, with exceptions",
        f"A method passes on a data set if its mean loss is at most {SIMILAR_LOSS - 1:.0%} above that "
        f"of converged k-means, and its NMI at most {NMI_TOLERANCE} below. The claim is reproduced if "
        "a case fails only where the paper's own values fail too. Otherwise it is partly reproduced if at "
        "least half of the cases pass.",
        _similar_quality,
        _QUALITY,
    ),
    "ratios": Claim(
        "Paper",
        "Q and DC have the published losses",
        "A method's loss ratio is its loss divided by that of converged k-means. A case passes if ours is "
        f"within {RATIO_SDS} published standard deviations of the paper's. {TALLY}",
        _loss_ratios,
        _QUALITY,
    ),
    "lasting": Claim(
        "Paper",
        "Quality holds through the deletions",
        "A method fails on a data set if, at any point where it was scored, its mean loss has risen by "
        f"more than {LOSS_TOLERANCE:.0%} or its NMI has fallen by more than {NMI_TOLERANCE}. "
        f"{TALLY}",
        _quality_holds,
        "11_comparison.ipynb#Quality-after-deletions",
        needs_requests=published.REQUESTS,
    ),
}
