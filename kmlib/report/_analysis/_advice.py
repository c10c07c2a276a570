"""Which method suits a data set."""

import math
from typing import NamedTuple

from . import _checks as checks
from ._methods import CONVERGED, PAPER_ITER
from ._numbers import Estimate, estimate
from ._report import Report

ACCEPTED_LOSS = 1.01

RULE = (
    "We recommend the fastest method that passed its audits and whose mean loss is at most "
    f"{ACCEPTED_LOSS - 1:.0%} above that of converged k-means. Where scikit-learn's defaults give a lower "
    "loss than that, as their more careful choice of starting centres can, they set the standard."
)

# What a user would write, and the method and limit on iterations with which it was timed.
_CANDIDATES = (
    ("Exact replay, scikit-learn's defaults", "kmlib.sklearn.KMeans({k})", "kmeans_default", CONVERGED),
    ("Exact replay, to convergence", "kmlib.KMeans({k})", "kmeans", CONVERGED),
    ("Exact replay, ten iterations", "kmlib.KMeans({k}, max_iter=10)", "kmeans", PAPER_ITER),
    ("Q-k-means", "kmlib.QKMeans({k}, max_iter=10)", "qkmeans", PAPER_ITER),
    ("DC-k-means", "kmlib.DCKMeans({k}, max_iter=10)", "dckmeans", PAPER_ITER),
    ("A new fit for each request", "kmlib.KMeans({k})", "kmeans_refit", CONVERGED),
)


class Option(NamedTuple):
    """`call` is empty for a researcher's own method."""

    method: str
    name: str
    call: str
    seconds: Estimate
    projected: bool
    loss_ratio: Estimate
    inexact: bool


def options(report: Report, dataset: str) -> list[Option]:
    """The ways to delete from this set that could be measured, fastest first."""
    audits, _ = checks.audits(report)
    inexact = set(audits.loc[~audits["exact"], "method"])
    own = [(label, "", method, PAPER_ITER) for method, label in report.own_methods.items()]
    measured = [
        Option(
            timed,
            name,
            call.format(k=report.datasets.at[dataset, "k"]).replace(")", ", random_state=0)"),
            estimate(float, report.deletion(timed, max_iter=max_iter)[dataset], log=True),
            bool(report.projected(timed, max_iter)[dataset]),
            report.loss_ratio("kmeans" if timed == "kmeans_refit" else timed, dataset, max_iter),
            timed in inexact,
        )
        for name, call, timed, max_iter in (*_CANDIDATES, *own)
    ]
    usable = [option for option in measured if not math.isnan(option.seconds.value + option.loss_ratio.value)]
    return sorted(usable, key=lambda option: option.seconds.value)


def acceptable(ranked: list[Option]) -> list[Option]:
    """The options that meet the rule, with the recommended one first."""
    exact = [option for option in ranked if not option.inexact]
    best = min([1.0, *(option.loss_ratio.value for option in exact if option.method == "kmeans_default")])
    return [option for option in exact if option.loss_ratio.value <= ACCEPTED_LOSS * best]
