"""Where replay stops paying: many clusters, long runs, a person's many rows, and hostile orders."""

from typing import Any

import pandas as pd

from .._analysis._numbers import Estimate, excess, figures, percent, ratio, times
from .._analysis._report import Report
from .._render._figure import Figure, log_scale
from .._render._table import Table, marked
from .._render._text import Text, bullets, count, listing
from ._marks import HOLLOW, RANGE, curve
from ._phrases import NOT_MEASURED

_AXES = {
    "k": "Clusters",
    "max_iter": "Limit on iterations",
    "rows_per_id": "Rows per person",
    "order": "Order of requests",
}
_ORDERS = {  # as a label, and in a sentence
    "uniform": ("random", "requests in random order"),
    "outliers": ("farthest first", "the farthest rows erased first"),
    "cluster": ("by cluster", "one cluster erased first"),
    "seeds": ("seeds only", "requests that each erase a seed"),
}
_REPLAY, _OURS, _THEIRS = "kmeans", "kmeans_refit", "sklearn_plain_refit"
_DRAWN_AS = {_THEIRS: "sklearn_refit", _OURS: _OURS, _REPLAY: _REPLAY}


class _Case:
    """The runs at one setting of one axis."""

    def __init__(self, axis: str, setting: Any, runs: pd.DataFrame) -> None:
        self.axis, self.runs = axis, runs
        if axis == "order":
            self.setting, self.phrase = _ORDERS[setting]
        else:
            self.setting = f"{int(setting):,}"
            self.phrase = count(setting, {"k": "cluster", "max_iter": "iteration"}.get(axis, "row"))
            self.phrase += " per person" if axis == "rows_per_id" else ""

    def values(self, method: str, column: str) -> pd.Series:
        """One value for each replicate, NaN where this method's run failed."""
        own = self.runs[self.runs["method"] == method].set_index("seed")[column]
        return own.reindex(self.runs["seed"].unique()).astype(float)

    def speedup(self, over: str) -> Estimate:
        return ratio(self.values(over, "mean_seconds"), self.values(_REPLAY, "mean_seconds"))

    def projected(self, *methods: str) -> bool:
        return bool(self.runs.loc[self.runs["method"].isin(methods), "projected"].any())


def _cases(report: Report) -> list[_Case]:
    """Every setting at which replay and our refit were both timed, in the order of presentation."""
    runs = report.runs("many_clusters")
    if runs.empty:
        return []
    cases = [
        _Case(axis, setting, group)
        for axis in _AXES
        for setting, group in runs[runs["axis"] == axis].groupby(axis, sort=axis != "order")
    ]
    return [case for case in cases if case.speedup(_OURS).value > 0]


def _conditions(report: Report) -> str:
    runs = report.runs("many_clusters")
    first = runs.iloc[0]
    dataset = first["dataset"]
    rows = f"{count(first['n_rows'], 'row')} of {report.name(dataset)}"
    if first["n_features"] < report.datasets.at[dataset, "n_features"]:
        rows += f", reduced to {count(first['n_features'], 'principal component')}"
    # Every axis but one holds a column at its base value.
    base = [
        _Case(axis, held.iloc[0], runs).phrase
        for axis in _AXES
        if len(held := runs.loc[runs["axis"] != axis, axis])
    ]
    return f"Measured on {rows}. Unless varied: {listing(base)}."


def many_clusters_plot(report: Report) -> Figure | Text:
    """The time of one request as each condition gets harder, by replay and by the two refits."""
    if not (cases := _cases(report)):
        return NOT_MEASURED
    speedups = [case.speedup(_OURS).value for case in cases]
    best, worst = times(max(speedups)), times(min(speedups))
    title = f"Replay's speed-up over our refit is at best {best}, and at worst {worst}"
    varied = list(dict.fromkeys(case.axis for case in cases))
    note = f"{_conditions(report)} {RANGE} {HOLLOW}"
    figure = Figure("many_clusters", title, [""] * len(varied), height=2.6, note=note)
    for axes, axis in zip(figure.axes, varied, strict=True):
        shown = [case for case in cases if case.axis == axis]
        runs = pd.concat(case.runs.assign(place=place) for place, case in enumerate(shown))
        runs["ms"] = 1000 * runs["mean_seconds"]
        for method, drawn_as in _DRAWN_AS.items():
            own, look = runs[runs["method"] == method], report.look(drawn_as, deleting=True)
            x, style = ("place", "none") if axis == "order" else (axis, "-")  # orders lie on no scale
            curve(axes, own, x, "ms", look, style)
        if axis == "order":
            axes.set_xticks(range(len(shown)), [case.setting.replace(" ", "\n") for case in shown])
            axes.set_xlim(-0.5, len(shown) - 0.5)
        else:
            log_scale(axes.xaxis)
            axes.set_xticks(sorted(runs[axis].unique()))
        log_scale(axes.yaxis)
        axes.set(xlabel=_AXES[axis], ylabel="One request (ms)")
    figure.legend()
    return report.keep(figure)


def many_clusters_table(report: Report) -> Table | Text:
    if not (cases := _cases(report)):
        return NOT_MEASURED

    def row(case: _Case) -> list[str]:
        seeds, requests = (case.values(_REPLAY, column).sum() for column in ("seeds_deleted", "n_timed"))
        return [
            _AXES[case.axis],
            case.setting,
            marked(figures(1000 * case.values(_REPLAY, "mean_seconds").mean()), case.projected(_REPLAY)),
            *(
                marked(case.speedup(over).text(times), case.projected(_REPLAY, over))
                for over in (_OURS, _THEIRS)
            ),
            excess(ratio(case.values(_REPLAY, "loss"), case.values(_THEIRS, "loss")).value),
            percent(seeds / requests, 0),
        ]

    header = [
        "Varied",
        "Setting",
        "One replay (ms)",
        "Speed-up over our refit",
        "Speed-up over scikit-learn",
        "Loss above scikit-learn",
        "Requests that erase a seed",
    ]
    note = f"{_conditions(report)} Replay and our refit have the same loss."
    return report.keep(
        Table("many_clusters", "Exact replay under harder conditions.", header, list(map(row, cases)), note)
    )


def many_clusters_finding(report: Report) -> Text:
    if not (cases := _cases(report)):
        return NOT_MEASURED

    def sentence(axis: str) -> str:
        shown = [case for case in cases if case.axis == axis]
        ends = dict.fromkeys(shown if axis == "order" else [shown[0], shown[-1]])
        parts = (f"{times(case.speedup(_OURS).value)} with {case.phrase}" for case in ends)
        return f"**{_AXES[axis]}:** {listing(parts)}."

    def comparison(over: str) -> str:
        refit = "our own refit" if over == _OURS else "scikit-learn's refit"
        timed = [case for case in cases if case.speedup(over).value > 0]
        if not timed:
            return ""
        if slower := dict.fromkeys(case.phrase for case in timed if case.speedup(over).value <= 1):
            return f"With {', or with '.join(slower)}, replay is no faster than {refit}."
        worst = min(timed, key=lambda case: case.speedup(over).value)
        if worst.speedup(over).low <= 1:
            return f"With {worst.phrase}, replay is not clearly faster than {refit}."
        return (
            f"Replay is faster than {refit} in every case. Its lead is smallest with {worst.phrase}, "
            f"at {times(worst.speedup(over).value)}."
        )

    return Text(
        " ".join(filter(None, map(comparison, (_OURS, _THEIRS)))),
        "Each condition changes its speed-up over our own refit:",
        bullets(map(sentence, dict.fromkeys(case.axis for case in cases))),
    )
