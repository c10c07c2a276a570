"""k-means that forgets: deleting rows gives the model that retraining would, bit for bit."""

from .cluster import (
    BisectingKMeans,
    DCKMeans,
    DeletionResult,
    GaussianMixture,
    KMeans,
    QKMeans,
    UpdateResult,
    edit,
    load,
    settings,
)

__all__ = [
    "BisectingKMeans",
    "DCKMeans",
    "DeletionResult",
    "GaussianMixture",
    "KMeans",
    "QKMeans",
    "UpdateResult",
    "edit",
    "load",
    "settings",
]
