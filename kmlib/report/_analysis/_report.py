"""A study's results, arranged for presentation."""

import hashlib
import os
import re
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ..._files import write_atomically
from ...study import Profile, Study
from .._render._figure import Figure
from .._render._table import Table
from .._render._text import Text, count, escape_markdown, listing
from ._methods import (
    AS_PUBLISHED,
    CONVERGED,
    METHODS,
    OWN_STYLES,
    PAPER_ITER,
    REPLAYING,
    REPORT_ITER,
    VARIANTS,
    Look,
)
from ._numbers import Estimate, ratio
from ._published import PAPER_ROWS

Exhibit = TypeVar("Exhibit", Table, Figure)

FEWEST_SETS = 2
_ORDERS = {
    "uniform": "in random order",
    "outliers": "farthest rows first",
    "cluster": "one cluster's rows first",
    "seeds": "the seeds first",
}


class Report:
    """What the tables, plots and findings draw on. They are saved under `out_dir`, if one is given.

    Measurements come as frames with one row per replicate and one column per data set. A failed run is NaN.
    """

    def __init__(self, study: Study, out_dir: str | os.PathLike | None = None) -> None:
        self.study = study
        self.out_dir = None if out_dir is None else Path(out_dir)
        self._results: dict[str, pd.DataFrame] = {}
        self._quality: dict[tuple[str, str, int], pd.DataFrame] = {}
        self._deletion: dict[tuple[str, str, int, bool], pd.DataFrame] = {}

    def has(self, experiment: str) -> bool:
        """Whether the results hold this table. Older folders and a user's table lack some."""
        return experiment in self._results or experiment in self.study.experiments

    def results(self, experiment: str) -> pd.DataFrame:
        """One of the study's tables, failed runs included."""
        if experiment not in self._results:
            self._results[experiment] = self.study.results(experiment)
        return self._results[experiment]

    def runs(self, experiment: str, **conditions: Any) -> pd.DataFrame:
        """The runs that succeeded and have the given values in the given columns."""
        if not self.has(experiment):
            return pd.DataFrame(columns=list(dict.fromkeys(["dataset", "method", "seed", *conditions])))
        runs = self.results(experiment)
        matches = [runs[column].to_numpy() == value for column, value in (conditions | {"error": ""}).items()]
        return runs[np.all(matches, axis=0)]

    @cached_property
    def profile(self) -> Profile:
        return self.study.profile

    @cached_property
    def datasets(self) -> pd.DataFrame:
        return self.results("datasets").set_index("dataset")

    @property
    def names(self) -> list[str]:
        return list(self.datasets.index)

    @property
    def is_own(self) -> bool:
        """Whether this is the study of a user's table."""
        return bool((self.datasets["kind"] == "own").any())

    @cached_property
    def comparable(self) -> list[str]:
        """The sets that can speak to a published value: the paper's, at their full size."""
        return [
            dataset
            for dataset, facts in self.datasets.iterrows()
            if facts["kind"] in ("whole", "synthetic") and facts["n_rows"] == PAPER_ROWS.get(dataset)
        ]

    @property
    def metrics(self) -> list[str]:
        return ["loss", "silhouette", "nmi"] if self.datasets["labelled"].any() else ["loss", "silhouette"]

    @property
    def requests(self) -> str:
        """The length of the deletion benchmark in words, with the requests' order unless it is uniform."""
        fewest, most = self.datasets["n_deletions"].min(), self.datasets["n_deletions"].max()
        length = count(most, "request") if fewest == most else f"{fewest:,} to {most:,} requests"
        return length if self.stream == "uniform" else f"{length} ({self.order})"

    @cached_property
    def stream(self) -> str:
        """The name of the order in which the requests came."""
        return self.study.requests

    @property
    def order(self) -> str:
        """The order of the requests in words, with its name."""
        name = re.sub(r"[^\w .-]", "", self.stream)  # a callable's name must not be read as markup
        return f'"{name}": {_ORDERS.get(name, "in an order of your own")}'

    @cached_property
    def own_methods(self) -> dict[str, str]:
        """The labels of the methods that a researcher added to the study."""
        return self.study.labels

    def look(self, method: str, deleting: bool = False) -> Look:
        """How a method is named and drawn; with `deleting`, where deletion is the subject."""
        if method in self.own_methods:
            turn = list(self.own_methods).index(method) % len(OWN_STYLES)
            return Look(self.own_methods[method], *OWN_STYLES[turn])
        look = METHODS.get(method, Look(method, "#777777", "o"))
        return look._replace(name=REPLAYING[method]) if deleting and method in REPLAYING else look

    @property
    def too_few_sets(self) -> bool:
        """Whether this run has too few of the paper's sets at full size to judge a published value."""
        return len(self.comparable) < FEWEST_SETS

    @cached_property
    def is_short_check(self) -> bool:
        """Whether this is a run like the quick profile's, whose page points to that of the full run."""
        return self.too_few_sets and not self.is_own and self.study.manifest["profile"] != "paper"

    @cached_property
    def full_run(self) -> "Report":
        """The results of the paper profile that come with kmlib."""
        return Report(Study())

    def name(self, dataset: str) -> str:
        """A data set's name in a sentence. A user's file name appears in escaped table cells only."""
        title, kind = self.datasets.at[dataset, "title"], self.datasets.at[dataset, "kind"]
        return {"own": "your table", "whole": title}.get(kind, f"{title} ({kind})")

    def label(self, dataset: str) -> str:
        """A data set's name in a table or plot, where a sample also shows its size."""
        facts = self.datasets.loc[dataset]
        if facts["kind"] == "sample":
            return f"{facts['title']} (sample, {facts['n_rows']:,} rows)"
        return "Your table" if facts["kind"] == "own" else self.name(dataset)

    def listing(self, datasets: list[str]) -> str:
        return listing(map(self.name, datasets))

    def by_seed(self, runs: pd.DataFrame, column: str) -> pd.DataFrame:
        values = pd.DataFrame()
        if column in runs and len(runs):
            values = runs.pivot(index="seed", columns="dataset", values=column)
        return values.reindex(index=range(self.profile.replicates), columns=self.names).astype(float)

    def quality(self, method: str, metric: str = "loss", max_iter: int | None = None) -> pd.DataFrame:
        """A score of single fits, by default at the iteration limit that the method was published with."""
        max_iter = max_iter or (PAPER_ITER if method in (*VARIANTS, *self.own_methods) else REPORT_ITER)
        key = (method, metric, max_iter)
        if key not in self._quality:
            self._quality[key] = self.by_seed(self.runs("quality", method=method, max_iter=max_iter), metric)
        return self._quality[key]

    def converged(self, metric: str = "loss") -> pd.DataFrame:
        """A score of the paper's baseline for quality."""
        return self.quality("kmeans", metric, CONVERGED)

    def deletion(
        self, method: str, column: str = "amortized_seconds", max_iter: int = PAPER_ITER, short: bool = False
    ) -> pd.DataFrame:
        """A measure of the whole deletion benchmark, or with `short` of its first ten requests."""
        key = (method, column, max_iter, short)
        if key not in self._deletion:
            runs = self.runs("deletion", method=method, max_iter=max_iter).sort_values("n_deletions")
            runs = runs.drop_duplicates(["dataset", "seed"], keep="first" if short else "last")
            self._deletion[key] = self.by_seed(runs, column)
        return self._deletion[key]

    def as_baseline(self, method: str, metric: str) -> pd.DataFrame:
        """A score or the amortized time of one of the report's four baselines, under its protocol."""
        if metric == "amortized_seconds":
            return self.deletion(AS_PUBLISHED[method], max_iter=REPORT_ITER, short=True)
        return self.quality(method, metric, REPORT_ITER)

    def speedup(
        self, method: str, over: str, datasets: list[str], max_iter: int = PAPER_ITER, short: bool = False
    ) -> Estimate:
        """The amortized time of `over` as a multiple of a method's; over several sets, its geometric mean."""
        slow, fast = (self.deletion(one, max_iter=max_iter, short=short)[datasets] for one in (over, method))
        return ratio(slow, fast)

    def loss_ratio(self, method: str, dataset: str, max_iter: int | None = None) -> Estimate:
        """A method's loss as a multiple of that of k-means run to convergence, as the paper gives it."""
        return ratio(self.quality(method, "loss", max_iter)[dataset], self.converged()[dataset])

    def projected(self, method: str, max_iter: int = PAPER_ITER, short: bool = False) -> pd.Series:
        """For each data set, whether a replicate's amortized time is projected."""
        return self.deletion(method, "projected", max_iter, short).sum() > 0

    def keep(self, exhibit: Exhibit) -> Exhibit:
        """Save a table or figure in all its formats, and return it for display."""
        if self.out_dir is not None:
            for name, content in exhibit.files().items():
                write_atomically(self.out_dir / name, content)
        return exhibit

    def sources(self) -> Text:
        """The measurements read so far, with a digest that changes if any of their values does."""
        used = sorted(self._results)
        if not used:
            return Text("*No stored results were read.*")
        manifest = self.study.manifest
        digest = hashlib.sha256("".join(manifest["tables"][name] for name in used).encode()).hexdigest()
        return Text(
            f"*The stored results above come from {listing(f'`{name}.csv`' for name in used)} of the "
            f"{escape_markdown(manifest['profile'])} profile (digest `{digest[:16]}`).*"
        )
