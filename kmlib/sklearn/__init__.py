"""Replacements for scikit-learn's classes that can forget."""

from ._kmeans import KMeans
from ._pipeline import Pipeline, make_pipeline
from ._scaler import StableScaler

__all__ = ["KMeans", "Pipeline", "StableScaler", "make_pipeline"]
