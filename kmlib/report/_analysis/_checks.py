"""Measures derived from the results, and whether they fall where the published values say they should."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...study import SHORTCUTS
from . import _published as published
from ._methods import AS_PUBLISHED, PAPER_ITER, VARIANTS
from ._numbers import Estimate, estimate, ratio
from ._report import Report

LOSS_TOLERANCE, NMI_TOLERANCE = 0.05, 0.05
RATIO_SDS = 2
SIMILAR_LOSS = 1.10
REFIT_SHARE = 0.02
SPEEDUP_SHARE = 0.5


class Check(NamedTuple):
    """Our mean against the range that counts as agreement."""

    dataset: str
    method: str
    metric: str
    ours: Estimate
    printed: published.Printed
    slack: float

    @property
    def accepted(self) -> tuple[float, float]:
        return self.printed.mean - self.slack, self.printed.mean + self.slack

    @property
    def passed(self) -> bool | None:
        low, high = self.accepted
        return None if math.isnan(self.ours.value) else low <= self.ours.value <= high


def binding(report: Report, checks: list[Check]) -> list[Check]:
    """The checks that bear on a verdict."""
    return [check for check in checks if check.dataset in report.comparable]


def baseline(report: Report) -> list[Check]:
    """k-means at twenty iterations against the report's Tables 5 and 9."""
    checks = []
    for dataset in report.names:
        for metric in ("loss", "nmi"):
            cells = published.table(published.REPORT, published.BASELINE_TABLES[metric])
            if cell := cells.get((dataset, "kmeans")):
                slack = LOSS_TOLERANCE * cell.mean if metric == "loss" else NMI_TOLERANCE
                ours = estimate(float, report.quality("kmeans", metric)[dataset])
                checks.append(Check(dataset, "kmeans", metric, ours, cell, slack))
    return checks


def loss_ratios(report: Report, methods: tuple[str, ...] = VARIANTS) -> list[Check]:
    """Loss over that of converged k-means, against the paper's Table 1."""
    checks = []
    for dataset in report.names:
        for method in methods:
            if cell := published.table(published.PAPER, 1).get((dataset, method)):
                ours, slack = report.loss_ratio(method, dataset), RATIO_SDS * cell.sd
                checks.append(Check(dataset, method, "loss_ratio", ours, cell, slack))
    return checks


def bisecting(report: Report) -> list[tuple[str, str, float]]:
    """Where the report prints an NMI for bisecting k-means: the data set, that NMI, and ours or NaN."""
    ours = report.quality("bisecting", "nmi").mean()
    return [
        (dataset, cell.printed_mean, ours.get(dataset, math.nan))
        for (dataset, method), cell in published.table(published.REPORT, 9).items()
        if method == "bisecting" and cell.printed_mean
    ]


class Gap(NamedTuple):
    """A cell that the report printed as NA, with our replicates: none if its set is not in this run."""

    table: int
    dataset: str
    method: str
    metric: str
    ours: pd.Series


def gaps(report: Report) -> list[Gap]:
    found = []
    for metric, number in published.BASELINE_TABLES.items():
        for (dataset, method), cell in published.table(published.REPORT, number).items():
            if math.isnan(cell.mean):
                ours = report.as_baseline(method, metric).get(dataset, pd.Series(dtype=float))
                found.append(Gap(number, dataset, method, metric, ours))
    return found


def refit_share(report: Report, method: str) -> pd.Series:
    """For each data set, the share of all requests that ended in a refit."""
    requests = report.deletion(method, "n_deletions").sum().replace(0, np.nan)
    return report.deletion(method, "refits").sum() / requests


def drift(report: Report, method: str, metric: str, dataset: str) -> dict[int, tuple[pd.Series, pd.Series]]:
    """For each number of requests at which a score was taken: that score, and the one before any request."""
    runs = report.runs("quality_after", method=method, dataset=dataset)
    if runs.empty:
        return {}
    scores = runs.pivot(index="seed", columns="n_deletions", values=metric)
    return {int(after): (scores[after], scores.iloc[:, 0]) for after in scores.columns[1:]}


def audits(report: Report) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The audits of the estimators, and those of the shortcuts. A failed run counts against an estimator.

    `counts` is False where a refit agreed with a refit, which says nothing about deletion.
    """
    rows = report.results("audit")
    rows = rows.assign(counts=~(rows["refitted"] & rows["exact"]))
    wrong_on_purpose = rows["method"].isin(list(SHORTCUTS))
    return rows[~wrong_on_purpose], rows[wrong_on_purpose & (rows["error"] == "")]


def our_audits(report: Report) -> pd.DataFrame:
    """The audits that bear on whether kmlib's own deletions are exact."""
    rows, _ = audits(report)
    return rows[rows["counts"] & ~rows["method"].isin(list(report.own_methods))]


def left_to_gain(report: Report, dataset: str) -> float:
    """The share by which the loss at twenty iterations exceeds that at convergence."""
    return report.loss_ratio("kmeans", dataset).value - 1


class Speedup(NamedTuple):
    """Q's or DC's gain over a refit by the paper's procedure: as published, timed and counted."""

    dataset: str
    method: str
    published: float
    timed: Estimate
    counted: Estimate

    def reaches(self, ours: Estimate) -> bool | None:
        return None if math.isnan(ours.value) else ours.value >= SPEEDUP_SHARE * self.published


def published_speedups(report: Report, sets: list[str]) -> list[Speedup]:
    def gain(method: str, dataset: str, column: str) -> Estimate:
        return ratio(
            *(report.deletion(one, column)[dataset] for one in ("kmeans_refit", AS_PUBLISHED[method]))
        )

    return [
        Speedup(
            dataset,
            method,
            published.paper_speedups([dataset], method)[0],
            gain(method, dataset, "amortized_seconds"),
            gain(method, dataset, "distances"),
        )
        for dataset in sets
        if dataset in published.PAPER_ROWS
        for method in VARIANTS
    ]


class Retrains(NamedTuple):
    """Q's retrains in 1,000 requests: predicted, observed, and allowed by the paper's times."""

    steps: float
    predicted: Estimate
    observed: Estimate
    allowed: float


def retrains(report: Report, dataset: str) -> Retrains:
    def column(name: str) -> pd.Series:
        return report.by_seed(report.runs("lattice"), name)[dataset]

    predicted, observed = (
        estimate(float, published.PAPER_REQUESTS * column(name) / column("n_deletions"))
        for name in ("predicted_retrains", "observed_retrains")
    )
    steps, allowed = column("n_steps").mean(), math.nan
    if dataset in report.comparable and report.stream == "uniform":
        # Generous to the paper: other requests are free, and a fit of Q costs only the steps that it takes.
        (speedup,) = published.paper_speedups([dataset], "qkmeans")
        allowed = published.PAPER_REQUESTS / speedup * PAPER_ITER / np.clip(steps, 1, PAPER_ITER) - 1
    return Retrains(steps, predicted, observed, allowed)


def sweep(report: Report, parameter: str, dataset: str) -> pd.DataFrame:
    """One row per setting: amortized seconds, and loss over converged k-means in the same replicates."""
    runs = report.runs("sweep", parameter=parameter, dataset=dataset)
    baseline = runs["seed"].map(report.converged()[dataset])
    runs = runs.assign(baseline=baseline, paired=runs["loss"] / baseline, factor=runs["factor"].fillna(1))
    settings = runs.groupby(["weight_leaves", "factor"], as_index=False).agg(
        value=("value", "first"),
        seconds=("amortized_seconds", "mean"),
        fastest=("amortized_seconds", "min"),
        slowest=("amortized_seconds", "max"),
        projected=("projected", "any"),
        heuristic=("heuristic", "any"),
        loss=("loss", "mean"),
        baseline=("baseline", "mean"),
        lowest=("paired", "min"),
        highest=("paired", "max"),
    )
    return settings.assign(loss=settings["loss"] / settings["baseline"])


def growth(report: Report, axis: str, method: str, column: str) -> Estimate:
    """A column of the scaling runs at the largest size over that at the smallest."""
    runs = report.runs("scaling", axis=axis, method=method)
    if runs.empty:
        return Estimate(math.nan, math.nan, math.nan)
    sizes = runs.assign(measure=runs[column]).pivot(index="seed", columns="value", values="measure")
    return ratio(sizes.iloc[:, -1], sizes.iloc[:, 0])
