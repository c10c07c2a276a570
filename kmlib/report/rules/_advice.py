"""Which method suits a data set."""

import math

import pandas as pd

from .._intervals import estimate, ratio
from .._methods import CONVERGED, PAPER_ITER
from .._results import Results
from ._measures import audits, deletion, quality

_ACCEPTED_LOSS = 1.01

ADVICE = (
    "We recommend the fastest method that passed its audits and whose mean loss is at most "
    f"{_ACCEPTED_LOSS - 1:.0%} above that of converged k-means. Where scikit-learn's defaults give a lower "
    "loss than that, they set the standard."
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
_COLUMNS = ["dataset", "method", "name", "call", "seconds", "projected", "loss_ratio", "exact", "choice"]


def options(results: Results, datasets: list[str]) -> pd.DataFrame:
    """The ways to delete from each set that could be measured, fastest first.

    `seconds` (amortized) and `loss_ratio` are estimates. `choice` says which is "recommended" by `ADVICE`,
    which is "fastest", and which "fails an audit". `call` is empty for a researcher's own method.
    """
    seconds, projected, loss = {}, {}, {}
    for limit in (PAPER_ITER, CONVERGED):
        seconds[limit], loss[limit] = deletion(results, max_iter=limit), quality(results, "loss", limit)
        projected[limit] = deletion(results, "projected", limit).sum() > 0
    inexact = set(audits(results).query("not exact and not shortcut")["method"])
    own = [(label, "", method, PAPER_ITER) for method, label in results.own_methods.items()]
    rows = []
    for dataset in datasets:
        found = []
        for name, call, method, limit in (*_CANDIDATES, *own):
            time = estimate(float, seconds[limit][method, dataset], log=True)
            fitted = "kmeans" if method == "kmeans_refit" else method
            extra = ratio(loss[limit][fitted, dataset], loss[CONVERGED]["kmeans", dataset])
            call = call.format(k=results.datasets.at[dataset, "k"]).replace(")", ", random_state=0)")
            if not math.isnan(time.value + extra.value):
                values = dataset, method, name, call, time, projected[limit][method, dataset], extra
                found.append(dict(zip(_COLUMNS, [*values, method not in inexact, ""], strict=True)))
        rows += _ranked(found)
    return pd.DataFrame(rows, columns=_COLUMNS)


def _ranked(found: list[dict]) -> list[dict]:
    found = sorted(found, key=lambda option: option["seconds"].value)
    exact = [option for option in found if option["exact"]]
    best = min([1.0, *(one["loss_ratio"].value for one in exact if one["method"] == "kmeans_default")])
    acceptable = [option for option in exact if option["loss_ratio"].value <= _ACCEPTED_LOSS * best]
    inexact = [option for option in found if not option["exact"]]
    for chosen, choice in (
        (found[:1], "fastest"),
        (acceptable[:1], "recommended"),
        (inexact, "fails an audit"),
    ):
        for option in chosen:
            option["choice"] = choice
    return found
