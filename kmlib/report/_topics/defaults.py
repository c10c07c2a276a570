"""Like against like: `kmlib.sklearn.KMeans` and scikit-learn's, both at their defaults."""

import math

import pandas as pd

from .._analysis._methods import CONVERGED
from .._analysis._numbers import Estimate, excess, figures, higher, ratio, times
from .._analysis._report import Report
from .._render._figure import Figure
from .._render._table import Table, marked
from .._render._text import Text
from ._cells import speedup_grid
from ._marks import speed_and_loss
from ._phrases import NOT_MEASURED, as_fast, averaging, best_and_worst, each_set, said, span, speedups
from .timing import methods_plot

_OURS, _OUR_REFIT, _THEIRS = "kmeans_default", "kmeans_default_refit", "sklearn_refit"


def _seconds(report: Report, method: str, column: str = "amortized_seconds") -> pd.DataFrame:
    return report.deletion(method, column, CONVERGED)


def _loss(report: Report, method: str) -> pd.DataFrame:
    return report.quality(method, "loss", CONVERGED)


def loss_against_sklearn(report: Report, sets: list[str]) -> Estimate:
    return ratio(_loss(report, _OURS)[sets], _loss(report, _THEIRS)[sets])


def _with_labels(report: Report, sets: list[str]) -> Estimate:
    """The speed-up for a user who reads every row's label after every request."""
    ours = _seconds(report, _OURS) + _seconds(report, _OURS, "labels_seconds")
    return ratio(_seconds(report, _THEIRS)[sets], ours[sets])


def headline_plot(report: Report) -> Figure:
    """Results that lack the comparison at the defaults get the one at ten iterations."""
    speedup = report.speedup(_OURS, _THEIRS, report.names, CONVERGED).value
    loss = loss_against_sklearn(report, report.names).value
    if math.isnan(speedup + loss):
        return methods_plot(report, "headline")
    names = {_OURS: "kmlib.sklearn.KMeans, by exact replay", _OUR_REFIT: "The same, refitted each time"}
    series = {
        report.look(method)._replace(name=name): (_seconds(report, method), _loss(report, _OURS))
        for method, name in names.items()
    }
    for method, label in report.own_methods.items():
        look = report.look(method)._replace(name=f"{label}, ten iterations")
        series[look] = report.deletion(method), report.quality(method)
    title = (
        f"With both at their defaults, exact replay is {figures(speedup)} times as fast as refitting "
        f"scikit-learn, and its loss is {higher(loss)}"
    )
    refit = _seconds(report, _THEIRS), _loss(report, _THEIRS)
    return speed_and_loss(report, "headline", title, series, "scikit-learn's", refit)


def defaults_table(report: Report) -> Table | Text:
    if _seconds(report, _OURS).isna().all(axis=None):
        return NOT_MEASURED
    projected = pd.DataFrame({one: report.projected(one, CONVERGED) for one in (_OURS, _THEIRS)})

    def comparison(sets: list[str]) -> list[Estimate]:
        speedup = report.speedup(_OURS, _THEIRS, sets, CONVERGED)
        return [speedup, _with_labels(report, sets), loss_against_sklearn(report, sets)]

    def compared(sets: list[str]) -> list[str]:
        *gains, loss = comparison(sets)
        either = projected.loc[sets].any(axis=None)
        return [*(marked(times(gain.value), either) for gain in gains), excess(loss.value)]

    def row(dataset: str) -> list[str]:
        waits = [
            marked(figures(1000 * _seconds(report, one)[dataset].mean()), projected[one][dataset])
            for one in (_OURS, _THEIRS)
        ]
        losses = [figures(_loss(report, one)[dataset].mean(), 4) for one in (_OURS, _THEIRS)]
        return [report.label(dataset), *compared([dataset]), *waits, *losses]

    rows, blank = list(map(row, report.names)), [""] * 4
    rows += [["Geometric mean", *compared(report.names), *blank]] if len(report.names) > 1 else []
    speedup, with_labels, loss = comparison(report.names)
    spreads = [speedup.spread(), with_labels.spread(), loss.spread(excess)]
    rows += [["Uncertainty", *spreads, *blank]] if any(spreads) else []
    header = ["Data set", "Speed-up", "With labels", "Our extra loss"]
    header += ["Our time", "Their time", "Our loss", "Their loss"]
    return report.keep(
        Table(
            "defaults",
            "kmlib.sklearn.KMeans against a refit of scikit-learn's, both at their defaults, over "
            f"{report.requests}.",
            header,
            rows,
            '"Their" means scikit-learn\'s. Times are amortized milliseconds. "With labels" is the speed-up '
            "if every row's label is read after every request, and not only the centres.",
        )
    )


def defaults_finding(report: Report) -> Text:
    losses = each_set(report, lambda dataset: loss_against_sklearn(report, [dataset]).value)
    several = len(report.names) > 1
    gain = report.speedup(_OURS, _THEIRS, report.names, CONVERGED).value
    if math.isnan(gain):
        return NOT_MEASURED
    return Text(
        said(
            f"Exact replay is {as_fast(report, _OURS, _THEIRS, CONVERGED)} refitting scikit-learn.",
            "That is the product of two gains. Our code refits "
            f"{as_fast(report, _OUR_REFIT, _THEIRS, CONVERGED)} scikit-learn does, and replaying is "
            f"{as_fast(report, _OURS, _OUR_REFIT, CONVERGED)} our own refit.",
            "For a user who also reads every row's label after every request, the speed-up is "
            f"{times(_with_labels(report, report.names).value)}.",
            averaging(report),
        ),
        said(
            f"The speed-up is {span(report, speedups(report, _OURS, _THEIRS, CONVERGED), times)}." * several,
            f"Compared with scikit-learn's loss, ours is {best_and_worst(report, losses)}. Replay plays no "
            "part in that. The two libraries draw their seeds by the same rule but with different random "
            "numbers, so they can end in different local minima.",
        ),
    )


def default_speedups_table(report: Report) -> Table:
    return speedup_grid(
        report,
        "default_speedups",
        f"Amortized speed-up of exact replay when every fit runs at its defaults, over {report.requests}.",
        [
            ("kmlib.KMeans, over its own refit", "kmeans", "kmeans_refit"),
            ("kmlib.sklearn.KMeans, over its own refit", _OURS, _OUR_REFIT),
        ],
        "Replay and refit give the same model, and so the same loss. kmlib.KMeans runs until no label "
        "changes. kmlib.sklearn.KMeans seeds and stops as scikit-learn does.",
        CONVERGED,
    )
