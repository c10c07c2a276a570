"""The page for a user's table: its columns, its clusters in its own units, and code that reproduces them."""

import re

import numpy as np
import pandas as pd

from .._analysis import _advice as advice
from .._analysis import _checks as checks
from .._analysis._numbers import figures, percent
from .._analysis._report import Report
from .._render._figure import Figure, literal
from .._render._table import Table
from .._render._text import Text, bullets, escape_markdown, listing
from ._phrases import NOT_MEASURED, busy_notice
from .audit import audit_outcome
from .choice import recommendation
from .data import data_finding

# The page stays short however large the table is. The results folder has every value.
_MOST_COLUMNS, _MOST_NAMES, _MOST_CLUSTERS = 20, 60, 16
_TABULATED, _PICTURED = 6, 12
_LONGEST_NAME = 24


def own_summary_finding(report: Report) -> Text:
    audits = checks.our_audits(report)
    exact = "**Deletion was exact.** " * bool(len(audits) and audits["exact"].all())
    points = [
        data_finding(report).markdown,
        recommendation(report, report.names[0])[0],
        exact + audit_outcome(report, audits, "of our deletions"),
    ]
    return Text(busy_notice(report), bullets(filter(None, points)))


def _columns(report: Report, used: bool) -> pd.DataFrame:
    return report.runs("columns", used=used)


def _names(columns: pd.DataFrame) -> str:
    names = [f"*{escape_markdown(name)}*" for name in columns["column"][:_MOST_NAMES]]
    return listing(names + [f"{len(columns) - _MOST_NAMES:,} more"] * (len(columns) > _MOST_NAMES))


def own_columns_finding(report: Report) -> Text:
    used, left_out = _columns(report, True), _columns(report, False)
    own = report.study.manifest["own_table"]
    notes = [note for note in own.get("notes", []) if " is left out: " not in note]  # listed apart below
    roles = {"id": "says whose row it is", "label": "serves only to score the clusters"}
    others = [
        f"Column *{escape_markdown(str(own[role]))}* {does}."
        for role, does in roles.items()
        if own.get(role) is not None
    ]
    remarks = ["Reading the table gave these notes.", bullets(map(escape_markdown, notes))] if notes else []
    if used.empty:
        return Text("*The names of the columns were not recorded in this run.*", *remarks)
    reasons = [
        f"{_names(group)}: {escape_markdown(str(why))}"
        for why, group in left_out.groupby("reason", sort=False)
    ]
    return Text(
        " ".join([f"The rows were clustered by {_names(used)}.", *others]),
        *(["These columns were left out.", bullets(reasons)] if reasons else []),
        *remarks,
    )


def own_columns_table(report: Report) -> Table | Text:
    used = _columns(report, True)
    if used.empty:
        return NOT_MEASURED
    rows = [
        [column["column"], *(figures(column[part], 4) for part in ("low", "mean", "high", "sd"))]
        for column in used[:_MOST_COLUMNS].to_dict("records")
    ]
    header = ["Column", "Lowest", "Mean", "Highest", "Standard deviation"]
    note = f"These are the first {len(rows)} of {len(used):,}. results/columns.csv has them all."
    caption = "The clustered columns, in their own units."
    return report.keep(Table("own_columns", caption, header, rows, note * (len(rows) < len(used))))


def _clusters(report: Report) -> tuple[pd.Series, pd.DataFrame, pd.DataFrame]:
    """Sizes, centres, and centres in standard deviations from the mean.

    The largest cluster comes first, and so does the column in which the clusters differ most.
    """
    runs, columns = report.runs("clusters"), _columns(report, True)
    sizes = runs.groupby("cluster")["size"].first().sort_values(ascending=False, kind="stable")
    # By position, since two columns can share a name.
    centres = pd.DataFrame(
        [runs.loc[runs["cluster"] == one, "centre"].to_numpy() for one in sizes.index], sizes.index
    )
    scores = ((centres - columns["mean"].to_numpy()) / columns["sd"].replace(0, np.nan).to_numpy()).fillna(0)
    order = scores.pow(2).mul(sizes, axis=0).sum().sort_values(ascending=False, kind="stable").index
    names = list(columns["column"].iloc[order])
    return sizes, centres[order].set_axis(names, axis=1), scores[order].set_axis(names, axis=1)


def _selection(shown: pd.DataFrame, whole: pd.DataFrame) -> str:
    parts = [f"the {len(shown)} largest of {len(whole):,} clusters"] * (len(shown) < len(whole))
    parts += [f"the {shown.shape[1]} columns that set the clusters apart most"] * (
        shown.shape[1] < whole.shape[1]
    )
    return f"This shows {listing(parts)}. results/clusters.csv has them all." if parts else ""


def own_clusters_table(report: Report) -> Table | Text:
    if report.runs("clusters").empty:
        return NOT_MEASURED
    sizes, centres, _ = _clusters(report)
    shown = centres.iloc[:_MOST_CLUSTERS, :_TABULATED]
    rows = [
        [str(cluster), f"{size:,}", percent(size / sizes.sum()), *(figures(value, 4) for value in centre)]
        for cluster, size, centre in zip(shown.index, sizes, shown.to_numpy(), strict=False)
    ]
    caption = "Each cluster's size and centre, in the table's own units."
    header = ["Cluster", "Rows", "Share", *shown.columns]
    return report.keep(Table("own_clusters", caption, header, rows, _selection(shown, centres)))


def own_clusters_plot(report: Report) -> Figure | Text:
    if report.runs("clusters").empty:
        return NOT_MEASURED
    sizes, _, scores = _clusters(report)
    shown = scores.iloc[:_MOST_CLUSTERS, :_PICTURED]
    figure = Figure(
        "own_clusters",
        "What sets each cluster apart",
        height=0.6 + 0.27 * shown.shape[1],
        note=(
            "Each number is the distance from a column's mean to a cluster's centre, in standard "
            f"deviations. Red is above the mean, and blue below. {_selection(shown, scores)}"
        ),
    )
    (axes,) = figure.axes
    reach = float(np.clip(shown.abs().to_numpy().max(), 1, 3))
    axes.imshow(shown.T, cmap="RdBu_r", vmin=-reach, vmax=reach, aspect="auto")
    for (x, y), score in np.ndenumerate(shown.to_numpy()):
        colour = "white" if abs(score) > 0.6 * reach else "black"
        axes.text(x, y, f"{score:+z.1f}", ha="center", va="center", fontsize=9, color=colour)
    shares = (percent(sizes[cluster] / sizes.sum(), 0) for cluster in shown.index)
    axes.set_xticks(
        range(len(shown)), [f"{one}\n{share}" for one, share in zip(shown.index, shares, strict=True)]
    )
    axes.set_yticks(range(shown.shape[1]), [literal(_shortened(name)) for name in shown.columns])
    axes.set_xlabel("Cluster, and its share of the rows")
    axes.grid(visible=False)
    figure.legend()
    return report.keep(figure)


def _shortened(name: str) -> str:
    name = " ".join(name.split())
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"


def own_code_finding(report: Report) -> Text:
    """Code that reads and scales the table as the study did, and fits the models that the page shows."""
    own, dtype = report.study.manifest["own_table"], report.study.manifest["dtype"]
    options = ("k", "label", "id", "scale", "columns", "exclude", "missing")
    in_memory = own["file"] in ("DataFrame", "array")
    arguments = ["data" if in_memory else repr(own["file"])]
    arguments += [f"{option}={own[option]!r}" for option in options if own.get(option) is not None]
    lines = [
        "import kmlib.sklearn",
        "from kmlib.datasets import read_table",
        "",
        f"table = read_table({', '.join(arguments)})",
        f"X, ids = table.dataset.X.astype({dtype!r}), table.dataset.ids",
        "",
        "# The clusters on this page",
        f"model = kmlib.sklearn.KMeans({own['k']}, random_state=0).fit(X, ids=ids)",
        "centres = table.unscale(model.cluster_centers_)",
        "",
    ]
    best = advice.acceptable(advice.options(report, report.names[0]))
    if best and best[0].call and best[0].method != "kmeans_default":
        lines += ["# The recommended method", f"model = {best[0].call}.fit(X, ids=ids)", ""]
    lines += ["model.delete(model.ids_[:1])  # erases the first id", "assert model.verify()"]
    code = "\n".join(lines)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    where = (
        f"Here `data` is your {own['file']}." if in_memory else "Run this in the folder that holds your file."
    )
    return Text(
        f"{where} It reads and scales the table as the measurements did.", f"{fence}python\n{code}\n{fence}"
    )
