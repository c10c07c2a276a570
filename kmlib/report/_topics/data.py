"""The data, and the conditions of measurement."""

import math

import numpy as np

from .._analysis import _published as published
from .._analysis._numbers import figures, percent, setting
from .._analysis._report import Report
from .._render._figure import Figure
from .._render._table import Table
from .._render._text import Text, count
from ._cells import per_dataset
from ._marks import panel_titles


def datasets_table(report: Report) -> Table:
    def rows_of(dataset: str) -> list[list[str]]:
        facts = report.datasets.loc[dataset]
        counts = [
            facts["n_rows"],
            published.PAPER_ROWS.get(dataset, math.nan),
            facts["n_features"],
            facts["k"],
        ]
        counts += [facts["n_deletions"], facts["n_leaves"]]
        cells = [figures(number, 1) for number in counts]
        return [[*cells, setting("epsilon", facts["epsilon"])]]

    return per_dataset(
        report,
        "datasets",
        "The data sets, and the settings that the paper's rules of thumb give for them.",
        ["Rows n", "Rows in the paper", "Columns d", "Clusters k", "Requests", "DC's leaves", "Q's epsilon"],
        rows_of,
    )


def data_finding(report: Report) -> Text:
    """What kind of data the results rest on."""
    facts, sentences = report.datasets, []
    if own := report.study.manifest["own_table"]:
        table = facts.iloc[0]
        scaled = (
            "Each column was scaled to [0, 1]" if own["scale"] == "minmax" else "The columns were not scaled"
        )
        sentences.append(
            f"Your table has {count(table['n_rows'], 'row')} and {count(table['n_features'], 'column')}, "
            f"clustered with k = {table['k']}. {scaled} (`--scale {own['scale']}`)."
        )
        sentences.append(
            "" if table["labelled"] else "No column gives true classes to score the clusters by."
        )
    for dataset in facts.index[facts["kind"] == "sample"]:
        share = facts.at[dataset, "n_rows"] / published.PAPER_ROWS[dataset]
        sentences.append(
            f"{facts.at[dataset, 'title']} is a sample of {facts.at[dataset, 'n_rows']:,} rows, "
            f"{percent(share)} of the paper's."
        )
    if (facts["kind"] == "sample").any():
        sentences.append(
            "A sample need not resemble its whole set, so it supports no verdict on a published value."
        )
    sentences += [
        f"The {title} set is synthetic." for title in facts.loc[facts["kind"] == "synthetic", "title"]
    ]
    for dataset in facts.index[facts["n_deletions"] < report.profile.n_deletions]:
        sentences.append(
            f"Because {report.name(dataset)} is small, it gets "
            f"{count(facts.at[dataset, 'n_deletions'], 'request')} in place of "
            f"{report.profile.n_deletions:,}."
        )
    return Text(" ".join(filter(None, sentences)))


def class_balance_plot(report: Report) -> Figure | Text:
    if "nmi" not in report.metrics:
        return Text("*Your table has no labels, so there are no classes to show.*")
    sizes = {
        dataset: np.sort(np.array(classes.split(), dtype=int))[::-1]
        for dataset, classes in report.datasets["class_sizes"].items()
    }
    skew = {dataset: classes[0] / classes[-1] for dataset, classes in sizes.items()}
    worst = max(skew, key=skew.__getitem__)
    title = (
        f"The classes are least balanced in {report.name(worst)}, where the largest has "
        f"{figures(skew[worst])} times as many rows as the smallest"
    )
    figure = Figure("class_balance", title, height=0.2 + 0.45 * len(sizes))
    (axes,) = figure.axes
    for band, classes in enumerate(sizes.values()):
        shares = 100 * classes / classes.sum()
        if len(shares) > 50:  # the rest would be too thin to see
            shares = np.append(shares[:50], shares[50:].sum())
        axes.barh(band, shares, left=np.cumsum(shares) - shares, color=["0.45", "0.7"], edgecolor="white")
    axes.set_yticks(range(len(sizes)), panel_titles(report))
    axes.set(xlim=(0, 100), xlabel="Share of rows (%), one block for each class, largest first")
    axes.invert_yaxis()
    axes.grid(visible=False)
    return report.keep(figure)


def conditions_table(report: Report) -> Table:
    """How and where the study ran and, for a user's table, what was read."""
    manifest = report.study.manifest
    rows = []
    if own := manifest["own_table"]:
        scaling = {"minmax": "minmax: each column to [0, 1]", "none": "none: the values as they are"}
        rows += [
            ["File", own["file"]],
            ["Label column", str(own["label"] or "none")],
            ["Id column", str(own["id"] or "none, so each row is its own id")],
            ["Scaling", scaling[own["scale"]]],
            ["Notes on reading", report.datasets["notes"].iloc[0] or "none"],
        ]
    rows += [
        ["Profile", manifest["profile"]],
        ["Replicates", str(report.profile.replicates)],
        ["Requests", f"{report.datasets['n_deletions'].max():,}, {report.order}"],
        ["Number type", manifest["dtype"]],
        ["Processor", manifest["processor"]],
        ["Threads", str(manifest["threads"])],
        [
            "Software",
            ", ".join(f"{library} {version}" for library, version in sorted(manifest["versions"].items())),
        ],
    ]
    if report.own_methods:
        rows.append(["Your own methods", ", ".join(report.own_methods.values())])
    provenance = manifest.get("provenance", {})
    if loads := [table["other_load"] for table in provenance.values() if table.get("other_load") is not None]:
        busy = ": the machine was busy, so times may be far off" * report.study.busy
        rows.append(["Other programs' share of the cores", f"at most {percent(max(loads), 0)}{busy}"])
    if again := [f"{name} ({table['date']})" for name, table in provenance.items() if table.get("again")]:
        rows.append(["Measured again later, alone", ", ".join(again)])
    return report.keep(Table("conditions", "The conditions of measurement.", ["Condition", "Value"], rows))


def incidents_table(report: Report) -> Table:
    """Every failed run and every warning of the study."""
    rows = []
    for experiment in report.study.experiments:
        runs = report.results(experiment)
        if "method" not in runs:
            continue
        for kind in ("error", "warning"):
            for (dataset, method, message), _ in runs[runs[kind] != ""].groupby(["dataset", "method", kind]):
                where = report.label(dataset) if dataset in report.names else str(dataset)
                look = report.look(method, deleting=experiment == "deletion")
                rows.append(
                    ("Synthetic blobs" if experiment == "scaling" else where, look.name, kind, message)
                )
    distinct = sorted(set(rows)) or [("All", "All", "none", "No run failed or warned.")]
    return report.keep(
        Table("incidents", "Failures and warnings.", ["Data set", "Method", "Kind", "Message"], distinct)
    )
