"""Readers that turn each public set's files into scaled rows and their classes."""

import gzip
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ._dataset import scale_columns

Labelled = tuple[np.ndarray, np.ndarray]

_COVTYPE_ROWS = 15_120
_COVTYPE_CONSTANT_COLUMNS = [20, 28]  # Soil_Type7 and Soil_Type15 are all zero in these rows
_POSTURES_MARKERS = [f"{axis}{marker}" for marker in range(5) for axis in "XYZ"]


class _ArrayUnpickler(pickle.Unpickler):
    """Admits NumPy arrays and nothing else, so that a pickle cannot name code to run."""

    def find_class(self, module: str, name: str) -> Any:
        if module == "numpy" and name in ("ndarray", "dtype"):
            return getattr(np, name)
        if module in ("numpy.core.multiarray", "numpy._core.multiarray") and name == "_reconstruct":
            return np.empty(0).__reduce__()[0]  # the function's module differs between NumPy versions
        raise ValueError(f"the pickle asks for {module}.{name}, which is not part of a NumPy array")


def read_celltype(path: Path) -> Labelled:
    with path.open("rb") as file:
        content = _ArrayUnpickler(file).load()
    return _scaled(content["full_data"], content["true_label"])


def read_covtype(path: Path) -> Labelled:
    """Kaggle's file has a header and numbers its rows. UCI's has neither, and goes on after those rows."""
    layout = {"index_col": "Id"} if path.suffix == ".csv" else {"header": None, "nrows": _COVTYPE_ROWS}
    values = pd.read_csv(path, **layout).to_numpy(np.float64)
    return _scaled(np.delete(values[:, :-1], _COVTYPE_CONSTANT_COLUMNS, axis=1), values[:, -1])


def read_mnist(images: Path, labels: Path) -> Labelled:
    pixels = _read_idx(images, n_dimensions=3)
    return pixels.reshape(len(pixels), -1) / 255, _read_idx(labels, n_dimensions=1)


def _read_idx(path: Path, n_dimensions: int) -> np.ndarray:
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    if content[:4] != bytes([0, 0, 8, n_dimensions]):
        raise ValueError(f"{path.name} is not an IDX file of bytes in {n_dimensions} dimensions")
    shape = np.frombuffer(content, ">u4", count=n_dimensions, offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape)


def read_postures(path: Path) -> Labelled:
    frame = pd.read_csv(path, na_values="?", usecols=["Class", *_POSTURES_MARKERS])
    # Class 0 is the all-zero dummy row that opens the file. The paper keeps rows with five markers or more.
    frame = frame[frame["Class"] != 0].dropna()
    return _scaled(frame[_POSTURES_MARKERS], frame["Class"])


def read_botnet(*paths: Path) -> Labelled:
    """Stack one CSV file for each class."""
    frames = [pd.read_csv(path, engine="pyarrow", dtype=np.float64) for path in paths]
    for path, frame in zip(paths, frames, strict=True):
        if not frame.columns.equals(frames[0].columns):
            raise ValueError(f"the columns of {path.name} differ from those of {paths[0].name}")
    y = np.repeat(np.arange(len(frames)), [len(frame) for frame in frames])
    X = np.concatenate(frames, out=np.empty((len(y), frames[0].shape[1])))
    return scale_columns(X), y


def read_sample(path: Path) -> Labelled:
    with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        return _scaled(arrays["X"], arrays["y"])


def _scaled(X: Any, y: Any) -> Labelled:
    return scale_columns(np.array(X, dtype=np.float64, order="C")), np.asarray(y)
