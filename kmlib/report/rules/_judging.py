"""What a claim is, how noise is treated, and how cases add up to a verdict."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._intervals import Estimate, estimate, gmean
from .._results import FEWEST_SETS, Results
from ..fmt import count, listing

REPRODUCED, PARTLY, NOT_REPRODUCED = "reproduced", "partly reproduced", "not reproduced"
REPAIRED, NOT_TESTABLE = "reproduced after our repairs", "not testable here"

LOSS_TOLERANCE, NMI_TOLERANCE = 0.05, 0.05
RATIO_SDS = 2
SIMILAR_LOSS = 1.10
SPEEDUP_SHARE = 0.5


class Reading(NamedTuple):
    """One way to apply a rule. The default gives the verdict, and the others show how firm that is."""

    leniency: float = 1.0  # multiplies every tolerance
    without: int | None = None  # a replicate
    by_means: bool = False


_OURS = Reading()


def may_lie_within(found: Estimate, lowest: float = -math.inf, highest: float = math.inf) -> bool | None:
    """The one rule for noise: a value fails only if its whole interval lies outside. None if unmeasured."""
    if math.isnan(found.value):
        return None
    return bool(np.fmax(found.value, found.high) >= lowest and np.fmin(found.value, found.low) <= highest)


@dataclass(frozen=True)
class Condition:
    """A statistic of the replicates, as for `estimate`, and the range that a leniency accepts for it."""

    accepted: Callable[[float], tuple[float, float]]
    statistic: Callable[..., Any]
    samples: tuple
    log: bool = False
    printed: float = math.nan  # the publication's own value, if failing where that fails is excused

    @classmethod
    def on_ratio(cls, accepted: Callable, above: Any, below: Any, printed: float = math.nan) -> "Condition":
        return cls(accepted, lambda top, bottom: gmean(top / bottom), (above, below), True, printed)

    @cached_property
    def found(self) -> Estimate:
        return estimate(self.statistic, *self.samples, log=self.log)

    def holds(self, reading: Reading) -> bool | None:
        found = self.found
        if reading.without is not None:
            found = estimate(self.statistic, *self.samples, log=self.log, without=reading.without)
        if reading.by_means:
            found = Estimate(found.value, math.nan, math.nan)
        return may_lie_within(found, *self.accepted(reading.leniency))


class Case(NamedTuple):
    """One comparison, which passes if all its measured conditions hold."""

    dataset: str
    subject: str
    ours: str
    published: str
    conditions: Sequence[Condition]

    def passes(self, reading: Reading = _OURS) -> bool | None:
        known = [holds for one in self.conditions if (holds := one.holds(reading)) is not None]
        return all(known) if known else None

    def is_excused(self, reading: Reading) -> bool:
        ranges = ((one.printed, *one.accepted(reading.leniency)) for one in self.conditions)
        return any(printed < lowest or printed > highest for printed, lowest, highest in ranges)


class Verdict(NamedTuple):
    """`flips` names the other readings that give another outcome.

    With an `obstacle` the run cannot judge the claim, and its cases only illustrate the rule.
    """

    outcome: str
    evidence: str
    cases: Sequence[Case] = ()
    flips: Sequence[str] = ()
    obstacle: str = ""


class Claim(NamedTuple):
    """Every value in the evidence is shown under the heading that `link` names."""

    source: str
    statement: str
    rule: str
    judge: Callable[[Results, list[str]], Verdict]
    link: str
    needs_papers_sets: bool = True
    needs_requests: int = 0  # this many, in the paper's uniform order

    def decide(self, results: Results) -> Verdict:
        enough = len(results.comparable) >= FEWEST_SETS
        sets = results.comparable if self.needs_papers_sets and enough else list(results.datasets.index)
        verdict = self.judge(results, sets)
        if self.needs_papers_sets and not enough:
            obstacle = f"It needs {FEWEST_SETS} or more of the paper's data sets at full size."
        elif results.datasets.loc[sets, "n_deletions"].min() < self.needs_requests:
            obstacle = f"It needs {self.needs_requests:,} requests."
        elif self.needs_requests and results.study.requests != "uniform":
            obstacle = "It needs requests in uniformly random order."
        else:
            return verdict
        return Verdict(NOT_TESTABLE, obstacle, verdict.cases, obstacle=obstacle)


def _outcome(cases: list[Case], reading: Reading) -> str:
    """A claim with an unmeasured case is at best partly reproduced."""
    passes = [case.passes(reading) for case in cases]
    misses = [case for case, passed in zip(cases, passes, strict=True) if passed is False]
    if all(case.is_excused(reading) for case in misses):
        return PARTLY if None in passes else REPRODUCED
    return PARTLY if passes.count(True) >= len(misses) else NOT_REPRODUCED


def tally(results: Results, cases: list[Case], remark: str = "") -> Verdict:
    """Decide on the measured cases, and try the other readings."""
    measured = [case for case in cases if case.passes() is not None]
    if not measured:
        return Verdict(NOT_TESTABLE, "What this needs was not measured, or its runs failed.", cases)
    misses = [case for case in measured if not case.passes()]
    evidence = f"The rule is met in {len(measured) - len(misses)} of {count(len(measured), 'case')}"
    if doubtful := sum(not case.passes(Reading(by_means=True)) for case in measured) - len(misses):
        evidence += f", in {doubtful} of them only because the shortfall may be chance"
    names = [filter(None, [case.subject, case.dataset and results.title(case.dataset)]) for case in misses]
    evidence += f". The misses: {listing(map(' on '.join, names))}." if misses else "."
    if excused := sum(case.is_excused(_OURS) for case in misses):
        evidence += f" The paper's own values miss it in {excused} of those."
    if unmeasured := len(cases) - len(measured):
        evidence += f" Another {unmeasured} could not be measured."
    others = {
        "half the tolerance": [Reading(leniency=0.5)],
        "twice the tolerance": [Reading(leniency=2.0)],
        "one replicate fewer": [Reading(without=seed) for seed in range(results.replicates)],
        "means alone": [Reading(by_means=True)],
    }
    if results.replicates == 1:
        del others["one replicate fewer"]
    outcome = _outcome(cases, _OURS)
    flips = [name for name, ways in others.items() if any(_outcome(cases, way) != outcome for way in ways)]
    return Verdict(outcome, f"{evidence} {remark}".strip(), cases, flips)


def result(passed: bool | None, binding: bool = True) -> str:
    """A case's outcome in a word. One that is not `binding` has no bearing on a verdict."""
    if passed is None:
        return "not measured"
    return "no verdict" if not binding else "passes" if passed else "fails"
