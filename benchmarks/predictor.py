"""What two predictors, from before and after an erasure, tell of the erased row. Nothing is timed.

The observer is given more than a predictor holds: the clusters' sizes at both times, and the row's cluster.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kmlib.sklearn import KMeans
from kmlib.study._tables import Row
from kmlib.study._workload import Workload

from .benchmark import Benchmark
from .cases import SETS, Case

ERASURES = {"random": 100, "farthest": 20}
RECOVERED = 0.1  # the largest error that counts, as a share of the row's distance to its centre


class Published(NamedTuple):
    centres: np.ndarray
    sizes: np.ndarray


def _published(model: Any) -> dict[str, Published]:
    sizes = np.bincount(model.labels_, minlength=model.n_clusters)
    kinds = {"exact": model.predictor(exact=True), "rounded": model.predictor()}
    return {kind: Published(plain.cluster_centers_, sizes) for kind, plain in kinds.items()}


def _attack(
    before: Published,
    after: Published,
    label: int,
    members: np.ndarray,
    row: np.ndarray,
    rng: np.random.Generator,
) -> dict:
    """Errors are shares of the row's distance to its centre, so that guessing the centre scores 1."""
    centre = before.centres[label]
    offset, shift = row - centre, centre - after.centres[label]
    by_sums = before.sizes @ before.centres - after.sizes @ after.centres - centre
    # No observer could do as well as this blend of three clues, whose weights are fitted to the true row.
    clues = np.column_stack([by_sums, shift, np.sign(shift) * members.std(axis=0)])

    def blend_error(target: np.ndarray) -> float:
        return float(
            np.linalg.norm(clues @ np.linalg.lstsq(clues, target)[0] - target) / np.linalg.norm(target)
        )

    # One who holds every row, and asks which has left, takes the one that lies most nearly along the shift.
    offsets = members - centre
    alignment = offsets @ shift / np.maximum(np.linalg.norm(offsets, axis=1), 1e-300)
    return {
        "sums": np.linalg.norm(by_sums - offset) / np.linalg.norm(offset),
        "blend": blend_error(offset),
        # Fitted weights come near some rows by chance, as they do for a row that was not erased.
        "bystander": blend_error(offsets[rng.integers(len(offsets))]),
        "picked": bool(shift.any()) and np.array_equal(members[alignment.argmax()], row),
    }


def erasures(model: Any, X: np.ndarray, doomed: np.ndarray) -> pd.DataFrame:
    """Erase these rows of X in turn from a model whose ids are their positions, and attack each erasure."""

    def attacks() -> Iterator[dict]:
        after, rng = _published(model), np.random.default_rng(0)
        for erased in doomed:
            labels, ids = model.labels_, model.ids_
            label = labels[ids == erased][0]
            model.delete(erased)
            before, after = after, _published(model)
            members = X[ids[labels == label]]
            for kind in before:
                yield {"centres": kind, **_attack(before[kind], after[kind], label, members, X[erased], rng)}

    return pd.DataFrame(attacks())


def price(model: Any, X: np.ndarray) -> Row:
    """What rounding costs on the model's own rows."""
    plain = model.predictor()
    return {
        "loss_rise": -plain.score(X) / model.inertia_ - 1,
        "same": np.mean(plain.predict(X) == model.labels_),
    }


def measure(data: Workload, budget: float) -> Iterator[Row]:
    X = data.X
    for whom, count in ERASURES.items():
        model = KMeans(data.k, random_state=0).fit(X, ids=np.arange(len(X)))
        cost, order = price(model, X), np.random.default_rng(0).permutation(len(X))
        if whom == "farthest":
            order = np.argsort(-model.transform(X).min(axis=1), kind="stable")
        for centres, found in erasures(model, X, order[:count]).groupby("centres"):
            yield {
                "erased": whom,
                "centres": centres,
                "n_erasures": len(found),
                "by_sums": int((found["sums"] < RECOVERED).sum()),
                "by_blend": int((found["blend"] < RECOVERED).sum()),
                "within_half": int((found["blend"] < 0.5).sum()),
                "bystanders_within_half": int((found["bystander"] < 0.5).sum()),
                "picked_out": int(found["picked"].sum()),
                "median_error": found["blend"].median(),
                **(cost if centres == "rounded" else {"loss_rise": 0.0, "same": 1.0}),
            }


def _show(rows: pd.DataFrame) -> pd.DataFrame:
    counts = rows.groupby(["erased", "centres"], sort=False).sum(numeric_only=True).reset_index()
    return pd.DataFrame(
        {
            "Erased rows": counts["n_erasures"].astype(str) + " " + counts["erased"],
            "Centres": counts["centres"],
            "Recovered by sums": counts["by_sums"],
            "By the blend": counts["by_blend"],
            "Picked out": counts["picked_out"],
        }
    )


_CASES = tuple(Case(name, dtype="float64") for name in SETS)
BENCHMARKS = {"predictor": Benchmark(measure, _CASES, {"predictor": _show}, by_default=False)}
