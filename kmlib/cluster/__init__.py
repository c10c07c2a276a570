"""Five clustering estimators whose deletions equal retraining, bit for bit."""

from ._numeric import _threads  # noqa: F401 (it must load OpenMP before scikit-learn does)

# isort: split
from ._bisecting import BisectingKMeans
from ._data._points import LARGEST_VALUE
from ._divide import DCKMeans
from ._engine._settings import settings
from ._kmeans import KMeans
from ._mixture import GaussianMixture
from ._quantized import QKMeans
from ._requests import DeletionResult, UpdateResult
from ._storage._load import edit, load

__all__ = [
    "BisectingKMeans",
    "DCKMeans",
    "DeletionResult",
    "GaussianMixture",
    "KMeans",
    "LARGEST_VALUE",
    "QKMeans",
    "UpdateResult",
    "edit",
    "load",
    "settings",
]
