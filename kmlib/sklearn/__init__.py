"""Replacements for scikit-learn's classes that can forget."""

from ._kmeans import KMeans

__all__ = ["KMeans"]
