"""Opening a saved model."""

import os
from typing import Any

from .._bisecting import BisectingKMeans
from .._divide import DCKMeans
from .._kmeans import KMeans
from .._mixture import GaussianMixture
from .._quantized import QKMeans
from . import _file

_ESTIMATORS: dict[str, Any] = {
    kind.__name__: kind for kind in (KMeans, QKMeans, DCKMeans, BisectingKMeans, GaussianMixture)
}


def load(path: str | os.PathLike) -> Any:
    """Read a model written by `save`. This runs no code from the file, and fits nothing."""
    try:
        header, arrays = _file.read(path)
        starts = {k.removeprefix("param."): v.copy() for k, v in arrays.items() if k.startswith("param.")}
        model = _ESTIMATORS[header["estimator"]](**header["params"], **starts)
        model._restore(header, arrays)
        centres, X = model.cluster_centers_, arrays["X"]
        if X.dtype.kind != "f" or centres.shape != (getattr(model, model._size_parameter), X.shape[1]):
            raise ValueError(f"{path} is not a valid kmlib model: its centres do not match its rows.")
    except (KeyError, TypeError, AttributeError, IndexError) as error:
        raise ValueError(f"{path} is not a valid kmlib model ({type(error).__name__}: {error}).") from error
    return model
