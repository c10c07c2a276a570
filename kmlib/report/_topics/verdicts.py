"""The verdicts: one line each, in full, and case by case."""

from .._analysis._judging import NOT_TESTABLE
from .._analysis._report import Report
from .._analysis._verdicts import Verdict, verdict, verdicts
from .._render._table import Cell, Link, Table
from .._render._text import Text
from ._cells import result

FULL_PAGE = "../full-report.html"


def judged(report: Report) -> Report:
    """The run whose verdicts are shown. A short check borrows those of the full run that comes with kmlib."""
    return report.full_run if report.is_short_check else report


def _address(report: Report, found: Verdict) -> str:
    link = found.claim.link
    return f"{FULL_PAGE}#{link.replace('.ipynb#', '--')}" if report.is_short_check else link


def _whose(report: Report) -> str:
    return "The full run's verdicts" if report.is_short_check else "The verdicts"


def verdict_summary_table(report: Report) -> Table:
    rows: list[list[Cell]] = [
        [Link(f"{found.claim.source}: {found.claim.statement}", _address(report, found)), found.outcome]
        for found in verdicts(judged(report))
    ]
    caption = f"{_whose(report)}. Each claim links to its evidence."
    return report.keep(Table("verdict_summary", caption, ["Claim", "Verdict"], rows))


def verdicts_table(report: Report) -> Table:
    rows: list[list[Cell]] = [
        [
            found.claim.source,
            Link(found.claim.statement, _address(report, found)),
            found.outcome,
            found.evidence,
            found.claim.rule,
        ]
        for found in verdicts(judged(report))
    ]
    caption = f"{_whose(report)} on the claims of both publications, each decided by the rule beside it."
    return report.keep(Table("verdicts", caption, ["From", "Claim", "Verdict", "Evidence", "Rule"], rows))


def verdicts_finding(report: Report, notebook: str) -> Text:
    """The verdicts whose evidence is in the notebook of this number."""

    def paragraphs(found: Verdict) -> str:
        decision = f"Verdict: {found.outcome}.** {found.evidence}"
        if found.obstacle and report.is_short_check:
            full = verdict(report.full_run, found.claim.key)
            decision = (
                f"Verdict of [the full run]({_address(report, found)}): {full.outcome}.** "
                "This short check is too small to judge it."
            )
        return f"**{found.claim.source}: {found.claim.statement}. {decision}\n\n> {found.claim.rule}"

    return Text(*map(paragraphs, verdicts(report, notebook)))


def evidence_table(report: Report, claim: str) -> Table | Text:
    """The cases behind the verdict on one claim, which is named by its key, such as "lasting"."""
    found = verdict(report, claim)
    if not found.cases:
        return Text("*This run has none of the data sets that this comparison needs.*")
    columns = {
        "Data set": [report.label(case.dataset) if case.dataset else "" for case in found.cases],
        "Case": [case.subject for case in found.cases],
        "Ours": [case.ours for case in found.cases],
        "Published": [case.published for case in found.cases],
        "Result": [result(case.passed, found.outcome != NOT_TESTABLE) for case in found.cases],
    }
    columns = {title: cells for title, cells in columns.items() if any(cells)}
    caption = f"The {found.claim.source.lower()}'s claim, case by case: {found.claim.statement}."
    note = f"{found.claim.rule} {'This run gives no verdict. ' * bool(found.obstacle)}{found.obstacle}"
    rows = list(zip(*columns.values(), strict=True))
    return report.keep(Table(f"evidence_{claim}", caption, list(columns), rows, note))
