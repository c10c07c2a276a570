"""Whether a model after deletions equals a fresh fit."""

import numpy as np
import pandas as pd

from .._analysis import _checks as checks
from .._analysis._methods import METHODS, deletion_name
from .._analysis._numbers import figures
from .._analysis._report import Report
from .._render._figure import Figure
from .._render._table import Table
from .._render._text import Text, count, listing
from ._marks import panel_titles


def audit_table(report: Report, shortcuts: bool = False) -> Table:
    audits = checks.audits(report)[shortcuts]
    methods = list(audits["method"].unique())

    def row(method: str) -> list[str]:
        runs = audits[audits["method"] == method]
        return [
            deletion_name(method),
            str(runs["dataset"].nunique()),
            figures(runs["n_deletions"].max(), 1),
            f"{runs['exact'].sum()} of {len(runs)}",
            figures(runs["max_center_difference"].max()),
            figures(runs["labels_differing"].max(), 1),
        ]

    subject = "Faulty shortcuts" if shortcuts else "Models after deletions"
    return report.keep(
        Table(
            "audit_shortcuts" if shortcuts else "audit",
            f"{subject} against fresh fits on the remaining rows.",
            [
                "Method",
                "Data sets",
                "Most ids erased",
                "Exact audits",
                "Largest centre gap",
                "Most labels changed",
            ],
            list(map(row, methods)),
            f"Audited on {', '.join(map(report.label, report.names))}.",
        )
    )


def audit_plot(report: Report) -> Figure:
    audits, shortcuts = checks.audits(report)
    figure = Figure(
        "audit",
        f"The estimators pass {audits['exact'].sum()} of {count(len(audits), 'audit')}, and the faulty "
        f"shortcuts {shortcuts['exact'].sum()} of {len(shortcuts)}",
        height=3.0,
        note=f"One mark for each audit, on {', '.join(panel_titles(report))}.",
    )
    (axes,) = figure.axes
    groups = list(pd.concat([audits, shortcuts]).groupby("method", sort=False))
    for band, (method, runs) in enumerate(groups):
        gaps = runs["max_center_difference"]
        axes.scatter(
            gaps, np.full(len(gaps), band), color=METHODS[method].colour, marker=METHODS[method].marker
        )
    axes.set_yticks(range(len(groups)), [f"{deletion_name(method)} ({len(runs)})" for method, runs in groups])
    axes.invert_yaxis()
    gaps = pd.concat([audits, shortcuts])["max_center_difference"]
    if (gaps > 0).any():
        smallest, largest = 10 ** np.floor(np.log10(gaps[gaps > 0].min())), gaps.max()
        axes.set_xscale("symlog", linthresh=smallest)
        axes.set_xlim(-smallest / 3, 3 * largest)
    axes.set_xlabel("Largest gap to the fresh fit's centres (0 is exact)")
    figure.legend()
    return report.keep(figure)


def audit_finding(report: Report) -> Text:
    audits, _ = checks.audits(report)
    faulty = audits[~audits["exact"]]
    if faulty.empty:
        return Text(
            f"All {count(len(audits), 'audit')} find the centres and labels of the fresh fit, bit for bit."
        )
    cases = sorted(
        {f"{deletion_name(run.method)} on {report.name(run.dataset)}" for run in faulty.itertuples()}
    )
    return Text(
        f"**{len(faulty)} of {count(len(audits), 'audit')} differ from the fresh fit or failed to run:** "
        f"{listing(cases)}."
    )
