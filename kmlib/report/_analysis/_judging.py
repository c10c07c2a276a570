"""What a claim is, and how its cases add up to a verdict."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from .._render._text import share_of, spelled
from ._report import Report

REPRODUCED, PARTLY, NOT_REPRODUCED = "reproduced", "partly reproduced", "not reproduced"
NOT_TESTABLE = "not testable here"
TALLY = "The claim is reproduced if all cases pass, and partly reproduced if at least half do."

_MISSES_TOLD = 3


class Case(NamedTuple):
    """One comparison. `passed` is None if it was not measured, and `miss` is the sentence for a failure."""

    dataset: str
    subject: str
    ours: str
    published: str
    passed: bool | None
    miss: str


class Judgement(NamedTuple):
    outcome: str
    evidence: str
    cases: Sequence[Case] = ()


class Claim(NamedTuple):
    """Every value in the evidence is shown under the heading that `link` names."""

    key: str
    source: str
    statement: str
    rule: str
    judge: Callable[[Report, list[str]], Judgement]
    link: str
    needs_papers_sets: bool = True
    needs_requests: int = 0  # this many, in the paper's uniform order


def tally(cases: list[Case], finding: str, remark: str = "", outcome: str = "") -> Judgement:
    """Decide on the measured cases: by `TALLY`, unless the claim's own rule has given an `outcome`.

    `finding` says in plain words what holds in a case that passes. A claim with an unmeasured case is at
    best partly reproduced.
    """
    measured = [case for case in cases if case.passed is not None]
    if not measured:
        return Judgement(NOT_TESTABLE, "What this needs was not measured, or its runs failed.", cases)
    misses = [case.miss for case in measured if not case.passed]
    passed = len(measured) - len(misses)
    outcome = outcome or (REPRODUCED if not misses else PARTLY if passed >= len(misses) else NOT_REPRODUCED)
    sentences = [f"{finding} in {share_of(passed, len(measured), 'case')}.", *misses[:_MISSES_TOLD]]
    if len(misses) > _MISSES_TOLD:
        sentences.append(f"Another {spelled(len(misses) - _MISSES_TOLD)} failed too.")
    if unmeasured := len(cases) - len(measured):
        sentences.append(f"Another {spelled(unmeasured)} could not be measured.")
        outcome = PARTLY if outcome == REPRODUCED else outcome
    return Judgement(outcome, " ".join([*sentences, remark]).strip(), cases)
