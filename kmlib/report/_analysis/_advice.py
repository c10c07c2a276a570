"""Which method suits a data set."""

import math
from typing import NamedTuple

from ._methods import CONVERGED, PAPER_ITER
from ._numbers import Estimate, estimate, excess, milliseconds, times
from ._report import Report

ACCEPTED_LOSS = 1.01

RULE = (
    f"The recommended method is the one with the lowest mean amortized time among those whose mean loss is "
    f"within {ACCEPTED_LOSS - 1:.0%} of that of k-means run to convergence."
)

# What a user would write, the method whose time counts, and the one whose loss counts.
_CANDIDATES = (
    ("Exact replay, to convergence", "KMeans({k})", "kmeans", "kmeans", CONVERGED),
    ("Exact replay, ten iterations", "KMeans({k}, max_iter=10)", "kmeans", "kmeans", PAPER_ITER),
    ("Q-k-means", "QKMeans({k}, max_iter=10)", "qkmeans", "qkmeans", PAPER_ITER),
    ("DC-k-means", "DCKMeans({k}, max_iter=10)", "dckmeans", "dckmeans", PAPER_ITER),
    ("A new fit for each request", "KMeans({k})", "kmeans_refit", "kmeans", CONVERGED),
)


class Option(NamedTuple):
    name: str
    call: str
    seconds: Estimate
    projected: bool
    loss_ratio: Estimate

    def cost(self) -> str:
        time = milliseconds(self.seconds.value) + (" (projected)" if self.projected else "")
        return f"{time} a request, with a loss of {self.loss_ratio.text(excess)} against converged k-means"


def options(report: Report, dataset: str) -> list[Option]:
    """The ways to delete from this set that could be measured, fastest first."""
    measured = [
        Option(
            name,
            call.format(k=report.datasets.at[dataset, "k"]),
            estimate(float, report.deletion(timed, max_iter=max_iter)[dataset], log=True),
            bool(report.projected(timed, max_iter)[dataset]),
            report.loss_ratio(scored, dataset, max_iter),
        )
        for name, call, timed, scored, max_iter in _CANDIDATES
    ]
    usable = [option for option in measured if not math.isnan(option.seconds.value + option.loss_ratio.value)]
    return sorted(usable, key=lambda option: option.seconds.value)


def choose(ranked: list[Option]) -> Option | None:
    return next((option for option in ranked if option.loss_ratio.value <= ACCEPTED_LOSS), None)


def recommendation(report: Report, dataset: str) -> list[str]:
    """The choice and its cost, and then sentences on the alternatives."""
    ranked = options(report, dataset)
    best = choose(ranked)
    if best is None:
        return [f"No method can be recommended for {report.name(dataset)}: the runs needed for that failed."]
    sentences = [
        f"**Recommended for {report.name(dataset)}: {best.name}**, `{best.call}`. It takes {best.cost()}."
    ]
    refit = report.deletion("sklearn_refit", max_iter=CONVERGED)[dataset].mean()
    if math.isfinite(refit):
        mark = " (projected)" if report.projected("sklearn_refit", CONVERGED)[dataset] else ""
        sentences.append(
            f"Refitting scikit-learn at its defaults takes {milliseconds(refit)}{mark}, "
            f"{times(refit / best.seconds.value)} as long."
        )
    if best is ranked[0]:
        sentences.append("No other method is faster in the mean.")
    else:
        sentences.append(
            f"If more loss is acceptable, the fastest is `{ranked[0].call}`: {ranked[0].cost()}."
        )
    rival = choose([option for option in ranked if option is not best])
    if rival and not best.seconds.high < rival.seconds.low:
        sentences.append(
            f"The choice is close: its interval for time overlaps that of the next ({rival.name})."
        )
    return sentences
