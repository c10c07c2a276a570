"""Markdown tables of the stored measurements, and each figure beside its target."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Literal

import pandas as pd

from .peers import PEERS
from .timing import N_REQUESTS

_DELETION_TARGETS = {"KMeans": 150, "QKMeans": 100, "DCKMeans": 50}
_PROJECTED = "\n\n\\* Projected: a run met its time limit, and its other requests count at the mean so far."


@dataclass(frozen=True)
class Target:
    """A measured figure and the bound that it should keep."""

    measure: str
    value: float
    side: Literal["at least", "at most"]
    bound: float
    unit: str = "x"
    projected: bool = False

    def cells(self) -> list[str]:
        met = self.value >= self.bound if self.side == "at least" else self.value <= self.bound
        measured = _number(self.value) + self.unit + (" (partly projected)" if self.projected else "")
        return [
            self.measure,
            f"{self.side} {self.bound:g}{self.unit}",
            measured,
            "met" if met else "**missed**",
        ]


Summary = tuple[str, list[Target]]


def markdown(header: Iterable[str], rows: Iterable[Sequence[str]]) -> str:
    header = list(header)
    return "\n".join("| " + " | ".join(row) + " |" for row in [header, ["---"] * len(header), *rows])


def targets(all_targets: list[Target]) -> str:
    return markdown(["Measure", "Target", "Measured", "Result"], (target.cells() for target in all_targets))


def hardware(rows: pd.DataFrame) -> str:
    setups = rows[["processor", "threads", "versions"]].drop_duplicates().itertuples(index=False)
    lines = [
        f"Measured on {processor} with {threads} threads; {versions}."
        for processor, threads, versions in setups
    ]
    if rows.code.nunique() > 1:
        lines.append(f"The figures come from {rows.code.nunique()} versions of the code.")
    return "\n".join(lines)


def fit(rows: pd.DataFrame) -> Summary:
    peers = {name: rows[f"{peer}_seconds"] for peer, name in PEERS.items() if f"{peer}_seconds" in rows}
    fastest = pd.DataFrame(peers).min(axis=1)
    speedups = fastest / rows.kmlib_seconds
    reading = rows.read_seconds * (rows.n_iter + 1)  # one pass is the copy
    columns = {
        "Iterations": rows.n_iter,
        "kmlib": rows.kmlib_seconds.map(_time),
        **{name: times.map(_time) for name, times in peers.items()},
        "Over the fastest peer": speedups.map(_times),
        **_with_labels(rows, fastest),
        "Reading once per pass": reading.map(_time),
        "Fit over reading": (rows.kmlib_seconds / reading).map(_times),
    }
    return _table(rows, columns), _spread(
        "`KMeans.fit` from given centres, over the fastest peer", speedups, 2, 1.2
    )


def seeding(rows: pd.DataFrame) -> Summary:
    table, speedups = _duel(rows, {"Iterations (kmlib, scikit-learn)": _iterations(rows)})
    return table, _spread("`KMeans.fit` with seeding, over scikit-learn", speedups, 3)


def agreement(rows: pd.DataFrame) -> Summary:
    table, speedups = _duel(rows, {"Relative gap in loss": rows.loss_gap.map(_number)})
    measure = f"float64 `KMeans` and scikit-learn from the same centres, worst of {len(rows)} sets"
    return table, [
        Target(f"{measure}: relative gap in loss", rows.loss_gap.max(), "at most", 1e-5, ""),
        Target(f"{measure}: speed-up", speedups.min(), "at least", 1),
    ]


def bisecting(rows: pd.DataFrame) -> Summary:
    table, speedups = _duel(rows, {"Rounds timed": rows.rounds})
    return table, _spread("`BisectingKMeans` over scikit-learn's", speedups, 2, 2)


def mixture(rows: pd.DataFrame) -> Summary:
    extra = {
        "Input": rows["dtype"],
        "EM steps": rows.n_iter,
        "Rounds timed": rows.rounds,
        "Relative gap in log-likelihood": rows.likelihood_gap.map(_number),
    }
    table, speedups = _duel(rows, extra)
    measure = "`GaussianMixture` over scikit-learn's"
    on_mnist = [Target(f"{measure}: MNIST", value, "at least", 4) for value in speedups[rows.set == "mnist"]]
    return table, _spread(measure, speedups, 2, 2) + on_mnist


def deletion(rows: pd.DataFrame) -> Summary:
    rows = _over_seeds(rows)
    found = []
    for method, group in rows.groupby("method", sort=False):
        measure = f"`{method}`, one fit and 1,000 requests, over a scikit-learn refit per request"
        worst = 30 if method == "KMeans" else None
        found += _spread(measure, group.over_sklearn, _DELETION_TARGETS[method], worst, group.projected.any())
    return _deletion_table(rows, {"Method": rows.method}), found


def defaults(rows: pd.DataFrame) -> Summary:
    rows = _over_seeds(rows)
    measure, projected = "`KMeans` replay run to convergence", rows.projected.any()
    return _deletion_table(rows, {"Iterations (kmlib, scikit-learn)": _iterations(rows)}), [
        *_spread(f"{measure}, over scikit-learn at its defaults", rows.over_sklearn, 20, None, projected),
        Target(
            f"{measure}, over our own refit: worst set", rows.over_own.min(), "at least", 1, "x", projected
        ),
    ]


def batch(rows: pd.DataFrame) -> Summary:
    ratios = rows[["first_seconds", "later_seconds"]].max(axis=1) / rows.fit_seconds
    columns = {
        "Method": rows.method,
        "Fit": rows.fit_seconds.map(_time),
        "Batch as the first request": rows.first_seconds.map(_time),
        "Batch as the second": rows.later_seconds.map(_time),
        "Slower batch over fit": ratios.map(_times),
    }
    return _table(rows, columns), [
        Target(f"`{method}`, one batch of 1,000 ids over its fit: worst set", worst, "at most", 1.5)
        for method, worst in ratios.groupby(rows.method, sort=False).max().items()
    ]


def file(rows: pd.DataFrame) -> Summary:
    steps = {step.title(): rows[f"{step}_seconds"] for step in ("load", "delete", "save")}
    columns = {
        "File": rows.file_bytes.map(_megabytes),
        **{step: times.map(_time) for step, times in steps.items()},
        "Fit": rows.fit_seconds.map(_time),
        "All three over fit": (pd.DataFrame(steps).sum(axis=1) / rows.fit_seconds).map(_times),
    }
    return _table(rows, columns), []


def scale(rows: pd.DataFrame) -> Summary:
    ratios, measure = rows.peak_bytes / rows.input_bytes, "a fit at Botnet's shape (generated) and"
    return _scale_table(rows, {"Peak over input": ratios.map(_times)}), [
        Target(f"`{method}`, {measure} {n:,} requests: peak memory over the input", ratio, "at most", 3)
        for method, n, ratio in zip(rows.method, rows.n_timed, ratios, strict=True)
    ]


def growth(rows: pd.DataFrame) -> Summary:
    used = rows.peak_bytes - rows.idle_bytes
    bounds = [
        ("fit time", rows.fit_seconds, 12),
        ("memory", used, 12),
        ("median deletion", rows.median_seconds, 3),
    ]
    return _scale_table(rows, {"Peak less the idle process": used.map(_megabytes)}), [
        Target(f"From 100,000 to 1,000,000 generated rows: {name}", of.iloc[1] / of.iloc[0], "at most", bound)
        for name, of, bound in bounds
    ]


def iterations(rows: pd.DataFrame) -> Summary:
    columns = {
        "Iterations used": rows.n_iter,
        "Fit and 20 requests, `max_iter=300`": rows.default_seconds.map(_time),
        "With just enough": rows.enough_seconds.map(_time),
        "Memory held, `max_iter=300`": rows.default_bytes.map(_megabytes),
        "Memory with just enough": rows.enough_bytes.map(_megabytes),
        "Bytes per row and iteration": rows.bytes_per_row_and_iteration.map(_number),
    }
    row, measure = rows.iloc[0], "`max_iter=300` over just enough iterations"
    return _table(rows, columns), [  # "no more", with a fifth for noise
        Target(f"{measure}: time", row.default_seconds / row.enough_seconds, "at most", 1.2),
        Target(f"{measure}: memory", row.default_bytes / row.enough_bytes, "at most", 1.2),
    ]


def startup(rows: pd.DataFrame) -> Summary:
    columns = {
        "Import and fit, cached": rows.cached_seconds.map(_time),
        "The first time, compiling": rows.compile_fit_seconds.map(_time),
        "Then compiling deletion and the other four estimators": rows.compile_rest_seconds.map(_time),
    }
    row = rows.iloc[0]
    compiling = row.compile_fit_seconds + row.compile_rest_seconds
    return _table(rows, columns), [
        Target(
            "`import kmlib` and a small fit, compiled code cached", row.cached_seconds, "at most", 3, " s"
        ),
        Target(
            "First-time compilation of all five estimators, one data type", compiling, "at most", 60, " s"
        ),
    ]


def _spread(
    measure: str, speedups: pd.Series, mean: float, worst: float | None = None, projected: bool = False
) -> list[Target]:
    figures = [("geometric mean", geometric_mean(speedups), mean), ("worst", speedups.min(), worst)]
    return [
        Target(f"{measure}: {name} of {len(speedups)} sets", value, "at least", bound, "x", projected)
        for name, value, bound in figures
        if bound
    ]


def _over_seeds(rows: pd.DataFrame) -> pd.DataFrame:
    """Reduce the seeds to their median, and count refits over all of them."""
    rows = rows.assign(
        over_sklearn=rows.sklearn_seconds / rows.amortized_seconds,
        over_own=rows.kmlib_seconds / rows.amortized_seconds,
    )
    groups = rows.groupby(["title", "method"], sort=False)
    totals = groups[["refits", "n_timed"]].sum()
    projected = groups.n_timed.min() < N_REQUESTS
    return groups.median(numeric_only=True).assign(**totals, projected=projected).reset_index()


def _deletion_table(rows: pd.DataFrame, first: dict[str, pd.Series]) -> str:
    columns = {
        **first,
        "Amortized": rows.amortized_seconds.map(_time) + rows.projected.map({True: "\\*", False: ""}),
        "Median request": rows.median_seconds.map(_time),
        "Refits": [f"{refits:,} of {n:,}" for refits, n in zip(rows.refits, rows.n_timed, strict=True)],
        "scikit-learn refit": rows.sklearn_seconds.map(_time),
        "Over scikit-learn": rows.over_sklearn.map(_times),
        "Our refit": rows.kmlib_seconds.map(_time),
        "Over our refit": rows.over_own.map(_times),
    }
    note = "\n\nA refit per request is projected from the median time of a fit."
    return _table(rows, columns) + note + (_PROJECTED if rows.projected.any() else "")


def _scale_table(rows: pd.DataFrame, last: dict[str, pd.Series]) -> str:
    columns = {
        "Method": rows.method,
        "Fit": rows.fit_seconds.map(_time),
        "Requests run": rows.n_timed.map("{:,}".format),
        "Median request": rows.median_seconds.map(_time),
        "Input": rows.input_bytes.map(_megabytes),
        "Peak of the process": rows.peak_bytes.map(_megabytes),
    }
    return _table(rows, columns | last)


def _duel(rows: pd.DataFrame, extra: dict) -> tuple[str, pd.Series]:
    speedups = rows.sklearn_seconds / rows.kmlib_seconds
    columns = {
        "kmlib": rows.kmlib_seconds.map(_time),
        "scikit-learn": rows.sklearn_seconds.map(_time),
        "Speed-up": speedups.map(_times),
    }
    return _table(rows, columns | _with_labels(rows, rows.sklearn_seconds) | extra), speedups


def _with_labels(rows: pd.DataFrame, rival: pd.Series) -> dict[str, pd.Series]:
    if "labelled_seconds" not in rows:
        return {}
    times = rows.labelled_seconds
    return {"With `labels_` and `inertia_` read": times.map(_time) + " (" + (rival / times).map(_times) + ")"}


def _table(rows: pd.DataFrame, columns: dict) -> str:
    frame = pd.DataFrame({"Data": rows.title, **columns}).astype(str)
    return markdown(frame.columns, frame.to_numpy().tolist())


def _iterations(rows: pd.DataFrame) -> list[str]:
    return [f"{ours:g}, {theirs:g}" for ours, theirs in zip(rows.n_iter, rows.sklearn_n_iter, strict=True)]


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _times(ratio: float) -> str:
    return f"{_number(ratio)}x"


def _time(seconds: float) -> str:
    if pd.isna(seconds):
        return "not run"
    return f"{_number(seconds)} s" if seconds >= 1 else f"{_number(seconds * 1e3)} ms"


def _megabytes(n_bytes: float) -> str:
    return f"{_number(n_bytes / 1e6)} MB"
