"""The record that every loader returns, and the scaling that they share."""

import hashlib
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

Kind = Literal["whole", "sample", "synthetic", "own"]


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows that are ready to cluster.

    Attributes
    ----------
    name, title : the key in result files, and the name for captions.
    X : float64 array of shape (n_rows, n_features), already scaled.
    y : each row's class as an integer, or None without labels.
    k : the number of clusters to fit.
    ids : each row's id, all integers or all strings; None means row positions.
    kind : "whole" or "sample" of a public set, "synthetic", or the user's "own".
    digest : SHA-256 of X, y and ids. Equal contents give equal digests, whichever file held them.
    """

    name: str
    title: str
    X: np.ndarray = field(repr=False)
    y: np.ndarray | None = field(repr=False)
    k: int
    ids: np.ndarray | None = field(repr=False)
    kind: Kind
    digest: str


def make_dataset(
    name: str,
    title: str,
    X: np.ndarray,
    y: np.ndarray | None,
    k: int,
    kind: Kind,
    ids: np.ndarray | None = None,
) -> Dataset:
    """Give the arrays their fixed types and compute the digest."""
    X = np.ascontiguousarray(X, dtype="<f8")
    y = None if y is None else np.ascontiguousarray(y, dtype="<i8")
    digest = hashlib.sha256()
    for array in (X, y, ids):
        digest.update(b"none" if array is None else f"{array.dtype.str}{array.shape}".encode())
        if array is not None:
            digest.update(np.ascontiguousarray(array).view(np.uint8).data)
    return Dataset(name, title, X, y, k, ids, kind, digest.hexdigest())


def scale_columns(X: np.ndarray) -> np.ndarray:
    """Scale each column of a float array to [0, 1] in place; a constant column becomes 0."""
    X -= X.min(axis=0)
    span = X.max(axis=0)
    X /= np.where(span > 0, span, 1)
    return X
