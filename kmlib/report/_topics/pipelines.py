"""What a pipeline's scaler gives away after a deletion, and what it costs to make it forget."""

import pandas as pd

from .._analysis._methods import BLUE, RED, SKY, Look
from .._analysis._numbers import figures, fixed, percent, ratio, times
from .._analysis._report import Report
from .._render._figure import Figure, log_scale
from .._render._table import Table, marked
from .._render._text import Text
from ._marks import RANGE, dots
from ._phrases import NOT_MEASURED, best_and_worst, each_set, how_many, said, span

_REFIT, _LEAKY = "sklearn_pipeline_refit", "last_step_only"
_STANDARD, _STABLE = "pipeline_standard", "pipeline_stable"
_WAYS = {
    _REFIT: Look("Refit scikit-learn's pipeline", "#000000", "X"),
    _LEAKY: Look("Erase from the model alone", RED, "s"),
    _STANDARD: Look("kmlib with StandardScaler", SKY, "D"),
    _STABLE: Look("kmlib with StableScaler", BLUE, "o"),
}
_RECOVERY = (
    "A recovery error of 0 means that the trick finds the erased row. "
    "At 1 or more, it does no better than guessing the mean row."
)
_FOUND, _HIDDEN = 0.01, 0.99  # recovery errors that count as 0 and as 1


def _values(report: Report, method: str, column: str) -> pd.DataFrame:
    return report.by_seed(report.runs("pipelines", method=method), column)


def _measured(report: Report) -> list[str]:
    found = set(report.runs("pipelines")["dataset"])
    return [dataset for dataset in report.names if dataset in found]


def _over_refit(report: Report, method: str, column: str) -> pd.Series:
    """For each data set, a method's mean as a multiple of that of scikit-learn's refit."""
    ours, theirs = _values(report, method, column), _values(report, _REFIT, column)
    return each_set(report, lambda dataset: ratio(ours[dataset], theirs[dataset]).value)


def _speedups(report: Report, method: str) -> pd.Series:
    return 1 / _over_refit(report, method, "amortized_seconds")


def _error(value: float) -> str:
    """Fixed decimals keep an exact recovery from showing as rounding noise."""
    return fixed(value) if value < 10 else figures(value)


def pipelines_plot(report: Report) -> Figure | Text:
    """Each way's time beside how well the erased row can be recovered from it."""
    if not (datasets := _measured(report)):
        return NOT_MEASURED
    speedups = span(report, _speedups(report, _STABLE), times)
    figure = Figure(
        "pipelines",
        f"With StableScaler, the speed-up over refitting scikit-learn's pipeline is {speedups}",
        ["What a request costs", "How far the trick misses the erased row"],
        height=1.3 + 0.6 * len(datasets),
        note=f"{_RECOVERY} The table marks projected times. {RANGE}",
    )
    measures = [("amortized_seconds", 1000, "Amortized time (ms)"), ("recovery_error", 1, "Recovery error")]
    for axes, (column, unit, label) in zip(figure.axes, measures, strict=True):
        ways = {look: unit * _values(report, method, column)[datasets] for method, look in _WAYS.items()}
        dots(report, axes, {look: (values.mean(), values) for look, values in ways.items()})
        axes.set_xlabel(label)
    log_scale(figure.axes[0].xaxis, most_ticks=5)
    errors = figure.axes[1]
    errors.set_xscale("symlog", linthresh=1)
    errors.set_xticks([0, 1, 1e2, 1e4, 1e6])
    errors.set_xlim(-0.2, 2 * max(1, report.runs("pipelines")["recovery_error"].max()))
    errors.xaxis.set_major_formatter("{x:,.0f}")
    figure.legend(columns=2)
    return report.keep(figure)


def pipelines_table(report: Report) -> Table | Text:
    if not (datasets := _measured(report)):
        return NOT_MEASURED

    def row(dataset: str, method: str) -> list[str]:
        def of(column: str, way: str = method) -> pd.Series:
            return _values(report, way, column)[dataset]

        projected = of("projected").sum() > 0
        return [
            report.label(dataset),
            _WAYS[method].name,
            marked(figures(1000 * of("amortized_seconds").mean()), projected),
            marked(times(_speedups(report, method)[dataset]), projected or of("projected", _REFIT).sum() > 0),
            percent((of("refits") / (of("unchanged") + of("updated") + of("refits"))).mean()),
            figures(of("loss").mean(), 4),
            _error(of("recovery_error").mean()),
        ]

    header = [
        "Data set",
        "Way to erase",
        "Amortized ms",
        "Speed-up",
        "Requests refitted",
        "Loss",
        "Recovery error",
    ]
    rows = [row(dataset, method) for dataset in datasets for method in _WAYS]
    note = f"Means over the replicates. Every loss is in the units of StandardScaler. {_RECOVERY}"
    return report.keep(Table("pipelines", "Four ways to erase a row behind a scaler.", header, rows, note))


def pipelines_finding(report: Report) -> Text:
    if not _measured(report):
        return NOT_MEASURED

    def errors(method: str) -> pd.Series:
        return _values(report, method, "recovery_error").mean().dropna()

    def speedup(method: str) -> str:
        return span(report, _speedups(report, method), times)

    left_out = [dataset for dataset in report.names if dataset not in _measured(report)]
    return Text(
        said(
            "**What leaks.** When only the model forgets, the trick finds the erased row on "
            f"{how_many(errors(_LEAKY) < _FOUND)}.",
            *(
                f"In kmlib's pipeline with `{scaler}`, it does no better than guessing on "
                f"{how_many(errors(method) > _HIDDEN)}."
                for method, scaler in ((_STANDARD, "StandardScaler"), (_STABLE, "StableScaler"))
            ),
            f"This experiment leaves out {report.listing(left_out)}." * bool(left_out),
        ),
        said(
            "**What the cure costs.** With `StandardScaler`, the speed-up of kmlib's pipeline over "
            f"refitting scikit-learn's is {speedup(_STANDARD)}.",
            f"With `StableScaler`, it is {speedup(_STABLE)}.",
            "Compared with scikit-learn's loss, ours is then "
            f"{best_and_worst(report, _over_refit(report, _STABLE, 'loss'))}.",
            f"Erasing from the model alone, which is not enough, has a speed-up of {speedup(_LEAKY)}.",
        ),
    )
