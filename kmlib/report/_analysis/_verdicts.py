"""The verdict on each claim of both publications."""

from collections.abc import Sequence
from typing import NamedTuple

from .._render._text import spelled
from . import _paper_claims, _report_claims
from ._judging import NOT_TESTABLE, Case, Claim
from ._report import FEWEST_SETS, Report

CLAIMS = (*_paper_claims.CLAIMS, *_report_claims.CLAIMS)


class Verdict(NamedTuple):
    """With an `obstacle` the run cannot judge the claim, and its cases only illustrate the rule."""

    claim: Claim
    outcome: str
    evidence: str
    cases: Sequence[Case]
    obstacle: str = ""


def verdicts(report: Report, notebook: str = "") -> list[Verdict]:
    """All verdicts, or those whose evidence is in the notebook of this number."""
    return [verdict(report, claim.key) for claim in CLAIMS if claim.link.startswith(notebook)]


def verdict(report: Report, key: str) -> Verdict:
    claims = {claim.key: claim for claim in CLAIMS}
    if key not in claims:
        raise ValueError(f"Unknown claim {key!r}. Choose from {', '.join(claims)}.")
    claim = claims[key]
    sets = report.comparable if claim.needs_papers_sets and not report.too_few_sets else report.names
    judgement = claim.judge(report, sets)
    if obstacle := _obstacle(report, claim, sets):
        return Verdict(claim, NOT_TESTABLE, obstacle, judgement.cases, obstacle)
    return Verdict(claim, *judgement)


def _obstacle(report: Report, claim: Claim, sets: list[str]) -> str:
    if claim.needs_papers_sets and report.too_few_sets:
        return f"It needs {spelled(FEWEST_SETS)} or more of the paper's data sets at full size."
    if report.datasets.loc[sets, "n_deletions"].min() < claim.needs_requests:
        return f"It needs {claim.needs_requests:,} requests."
    if claim.needs_requests and report.stream != "uniform":
        return "It needs requests in uniformly random order."
    return ""
