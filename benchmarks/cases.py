"""The data that the benchmarks run on, titled so that samples and generated rows are marked."""

from dataclasses import dataclass

import numpy as np

from kmlib import KMeans
from kmlib.datasets import data_home, load_dataset
from kmlib.datasets._upstream import read_sample

REAL_SETS = ("celltype", "covtype", "mnist", "postures", "botnet")
SETS = (*REAL_SETS, "gaussian")
_BOTNET_ROWS = 71_200
_MARKS = {"sample": " (sample)", "synthetic": " (generated)"}


@dataclass(frozen=True)
class Case:
    """One benchmark set, in float64."""

    title: str
    X: np.ndarray
    k: int


def load_case(name: str) -> Case:
    """Load a set. Botnet is the nine-device sample, or else as many rows of the usual set."""
    nine_devices = data_home() / "botnet" / "nine_devices.npz"
    if name == "botnet" and nine_devices.exists():
        return Case("Botnet (nine-device sample)", read_sample(nine_devices)[0], 11)
    dataset = load_dataset(name)
    if name == "botnet" and len(dataset.X) > _BOTNET_ROWS:
        rows = np.linspace(0, len(dataset.X) - 1, _BOTNET_ROWS).astype(int)
        return Case("Botnet (sample)", dataset.X[rows], dataset.k)
    return Case(dataset.title + _MARKS.get(dataset.kind, ""), dataset.X, dataset.k)


def seed_centers(X: np.ndarray, k: int) -> np.ndarray:
    """The k-means++ seeds from which all contestants start."""
    return X[KMeans(k, max_iter=1, random_state=0).fit(X).seed_ids_]
