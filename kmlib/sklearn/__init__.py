"""Replacements for scikit-learn's classes that can forget."""

from .._model._step_error import StepError
from ._kmeans import KMeans
from ._pipeline import Pipeline, make_pipeline
from ._scaler import StableScaler

__all__ = ["KMeans", "Pipeline", "StableScaler", "StepError", "make_pipeline"]
