"""What a claim is, and how its cases add up to a verdict."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from .._results import FEWEST_SETS, Results
from ..fmt import count, listing

REPRODUCED, PARTLY, NOT_REPRODUCED = "reproduced", "partly reproduced", "not reproduced"
NOT_TESTABLE = "not testable here"
TALLY = "The claim is reproduced if all cases pass, and partly reproduced if at least half do."

LOSS_TOLERANCE, NMI_TOLERANCE = 0.05, 0.05
RATIO_SDS = 2
SIMILAR_LOSS = 1.10
SPEEDUP_SHARE = 0.5


class Case(NamedTuple):
    """One comparison. `passed` is None if it was not measured."""

    dataset: str
    subject: str
    ours: str
    published: str
    passed: bool | None


class Verdict(NamedTuple):
    """With an `obstacle` the run cannot judge the claim, and its cases only illustrate the rule."""

    outcome: str
    evidence: str
    cases: Sequence[Case] = ()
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
        return Verdict(NOT_TESTABLE, obstacle, verdict.cases, obstacle)


def tally(results: Results, cases: list[Case], remark: str = "", outcome: str = "") -> Verdict:
    """Decide on the measured cases: by `TALLY`, unless the claim's own rule has given an `outcome`.

    A claim with an unmeasured case is at best partly reproduced.
    """
    measured = [case for case in cases if case.passed is not None]
    if not measured:
        return Verdict(NOT_TESTABLE, "What this needs was not measured, or its runs failed.", cases)
    misses = [
        " on ".join(filter(None, [case.subject, case.dataset and results.title(case.dataset)]))
        for case in measured
        if not case.passed
    ]
    passed = len(measured) - len(misses)
    outcome = outcome or (REPRODUCED if not misses else PARTLY if passed >= len(misses) else NOT_REPRODUCED)
    evidence = f"The rule is met in {passed} of {count(len(measured), 'case')}."
    if misses:
        evidence += f" The misses: {listing(misses)}."
    if unmeasured := len(cases) - len(measured):
        evidence += f" Another {unmeasured} could not be measured."
        outcome = PARTLY if outcome == REPRODUCED else outcome
    return Verdict(outcome, f"{evidence} {remark}".strip(), cases)


def result(passed: bool | None, binding: bool = True) -> str:
    """A case's outcome in a word. One that is not `binding` has no bearing on a verdict."""
    if passed is None:
        return "not measured"
    return "no verdict" if not binding else "passes" if passed else "fails"
