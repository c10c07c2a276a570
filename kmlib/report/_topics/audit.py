"""Whether a model after deletions equals a fresh fit."""

import numpy as np
import pandas as pd

from .._analysis import _checks as checks
from .._analysis._numbers import figures
from .._analysis._report import Report
from .._render._figure import Figure, literal
from .._render._table import Table
from .._render._text import Text, count, listing
from ._phrases import subject


def audit_table(report: Report, shortcuts: bool = False) -> Table:
    audits = checks.audits(report)[shortcuts]

    def row(method: str) -> list[str]:
        runs = audits[audits["method"] == method]
        counted = runs if shortcuts else runs[runs["counts"]]
        return [
            report.look(method, deleting=True).name,
            f"{counted['exact'].sum()} of {len(counted)}" if len(counted) else "none counted",
            *([] if shortcuts else [str(len(runs) - len(counted))]),
            figures(runs["n_deletions"].max(), 1),
            figures(runs["max_center_difference"].max()),
            figures(runs["labels_differing"].max(), 1),
        ]

    header = ["Method", "Audits passed", *([] if shortcuts else ["Refits, not counted"])]
    header += ["Most ids erased", "Largest centre gap", "Most labels changed"]
    return report.keep(
        Table(
            "audit_shortcuts" if shortcuts else "audit",
            f"{'Faulty shortcuts' if shortcuts else 'Models after deletions'} against fresh fits on the "
            "remaining rows.",
            header,
            list(map(row, audits["method"].unique())),
            f"The audits ran on {listing(map(report.label, report.names))}.",
        )
    )


def audit_plot(report: Report) -> Figure:
    audits, shortcuts = checks.audits(report)
    ours, shown = checks.our_audits(report), pd.concat([audits[audits["counts"]], shortcuts])
    groups = list(shown.groupby("method", sort=False))
    figure = Figure(
        "audit",
        f"Our deletions pass {ours['exact'].sum()} of {count(len(ours), 'audit')}, and the faulty shortcuts "
        f"pass {shortcuts['exact'].sum()} of {len(shortcuts)}",
        height=0.3 * max(len(groups), 8),
        note="There is one mark for each audit, and brackets count them. Audits of a refit are left out.",
    )
    (axes,) = figure.axes
    labels = []
    for band, (method, runs) in enumerate(groups):
        name, colour, marker = report.look(str(method), deleting=True)
        axes.scatter(runs["max_center_difference"], np.full(len(runs), band), color=colour, marker=marker)
        labels.append(literal(f"{name} ({len(runs)})"))
    axes.set_yticks(range(len(groups)), labels)
    axes.invert_yaxis()
    gaps = shown["max_center_difference"]
    if (gaps > 0).any():
        smallest, largest = 10 ** np.floor(np.log10(gaps[gaps > 0].min())), gaps.max()
        axes.set_xscale("symlog", linthresh=smallest)
        axes.set_xlim(-smallest / 3, 3 * largest)
    axes.set_xlabel("Largest gap to the fresh fit's centres (0 is exact)")
    figure.legend()
    return report.keep(figure)


def audit_finding(report: Report) -> Text:
    (audits, _), ours = checks.audits(report), checks.our_audits(report)
    own = [
        audit_outcome(report, runs[runs["counts"]], f"of {subject(report, str(method))}")
        for method, runs in audits[audits["method"].isin(list(report.own_methods))].groupby(
            "method", sort=False
        )
    ]
    refits = (~audits["counts"]).sum()
    uncounted = f"We leave out {count(refits, 'audit')} that only compared a refit with a refit."
    return Text(audit_outcome(report, ours, "of our deletions"), *own, uncounted * bool(refits))


def audit_outcome(report: Report, audits: pd.DataFrame, whose: str) -> str:
    faulty = audits[~audits["exact"]]
    if audits.empty:
        return f"No audit {whose} counts as evidence."
    if faulty.empty:
        return (
            f"In {count(len(audits), 'audit')} {whose}, the centres and labels were always those of the "
            "fresh fit, bit for bit."
        )
    cases = {
        f"{subject(report, one)} on {report.name(where)}"
        for one, where in faulty[["method", "dataset"]].to_numpy()
    }
    return (
        f"**{len(faulty)} of {count(len(audits), 'audit')} {whose} found a difference or failed to run:** "
        f"{listing(sorted(cases))}."
    )
