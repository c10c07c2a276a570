"""Five clustering estimators whose deletions equal retraining, bit for bit."""

from ._base import DeletionResult
from ._bisecting import BisectingKMeans
from ._divide import DCKMeans
from ._kmeans import KMeans
from ._mixture import GaussianMixture
from ._quantized import QKMeans
from ._storage._load import load

__all__ = ["BisectingKMeans", "DCKMeans", "DeletionResult", "GaussianMixture", "KMeans", "QKMeans", "load"]
