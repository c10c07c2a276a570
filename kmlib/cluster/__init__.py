"""Five clustering estimators whose deletions equal retraining, bit for bit."""

from ._base import DeletionResult
from ._bisecting import BisectingKMeans
from ._divide import DCKMeans
from ._kmeans import KMeans
from ._load import load
from ._mixture import GaussianMixture
from ._quantized import QKMeans

__all__ = ["BisectingKMeans", "DCKMeans", "DeletionResult", "GaussianMixture", "KMeans", "QKMeans", "load"]
