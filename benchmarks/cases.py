"""The data that the benchmarks run on, titled so that samples and generated rows are marked."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from sklearn.decomposition import PCA

from kmlib import KMeans
from kmlib.datasets import data_home, load_dataset
from kmlib.datasets._upstream import read_sample

from .embeddings import load_embeddings

REAL_SETS = ("celltype", "covtype", "mnist", "postures", "botnet")
SETS = (*REAL_SETS, "gaussian")
# Further cases are named SET:COLUMNS:K. Fewer columns than the set has are its principal components.
MANY_CLUSTERS = ("mnist:64:100", "mnist:64:1000", "mnist:256:300")
HUNDRED_CLUSTERS = tuple("mnist:64:100" if name == "mnist" else f"{name}::100" for name in SETS)
EMBEDDINGS = ("embeddings::100", "embeddings::500")
_BOTNET_ROWS = 71_200
_MARKS = {"sample": " (sample)", "synthetic": " (generated)"}


@dataclass(frozen=True)
class Case:
    """One benchmark set, in float64, and its number of clusters."""

    title: str
    X: np.ndarray
    k: int

    def shrunk(self, factor: int) -> "Case":
        if factor == 1:
            return self
        X = self.X[: max(len(self.X) // factor, 400)]
        return Case(f"{self.title}, first {len(X):,} rows", X, min(self.k, len(X) // 10))


def load_case(name: str) -> Case:
    base, _, shape = name.partition(":")
    columns, _, k = shape.partition(":")
    case = _components(base, int(columns)) if columns else _load_set(base)
    return replace(case, k=int(k)) if k else case


@cache
def _components(name: str, count: int) -> Case:
    case = _load_set(name)
    X = PCA(count, svd_solver="covariance_eigh").fit_transform(case.X)
    return Case(f"{case.title}, {count} components", np.ascontiguousarray(X), case.k)


@cache
def _load_set(name: str) -> Case:
    """Botnet is the nine-device sample, or else as many rows of the usual set."""
    if name == "embeddings":
        X = load_embeddings()
        return Case(f"{len(X):,} texts, {X.shape[1]} columns", X.astype(np.float64), 1)
    nine_devices = data_home() / "botnet" / "nine_devices.npz"
    if name == "botnet" and nine_devices.exists():
        return Case("Botnet (nine-device sample)", read_sample(nine_devices)[0], 11)
    dataset = load_dataset(name)
    if name == "botnet" and len(dataset.X) > _BOTNET_ROWS:
        rows = np.linspace(0, len(dataset.X) - 1, _BOTNET_ROWS).astype(int)
        return Case("Botnet (sample)", dataset.X[rows], dataset.k)
    return Case(dataset.title + _MARKS.get(dataset.kind, ""), dataset.X, dataset.k)


def seed_centers(X: np.ndarray, k: int) -> np.ndarray:
    """The k-means++ seeds from which the contestants start."""
    return X[KMeans(k, max_iter=1, random_state=0).fit(X, ids=np.arange(len(X))).seed_ids_]
